import { annotationDiagnostic, usesCapture } from '../../../core/launch/checking';
import { AnnotationError } from '../../../core/launch/errors';
import { Dropped } from '../../../core/launch/points';
import { annotationTemplate } from '../../../core/launch/template';
import { isAddressClash, MAX_CLASHES, tooNewFor } from '../../../core/gpu/driverErrors';
import type { Gpu } from '../../../core/gpu/gpu';
import { boundedSources, type Code } from '../../../core/history/record';
import { cancelled, Failure, messageOf, problemOf, type Problem } from '../../../core/result/failure';
import type { Result, Timing } from '../../../core/result/result';
import { needsTemplateArguments } from '../../../core/source/kernels';
import { launchesToRecord } from '../../../core/trace/recording';
import { isPythonSubject, type Benchmark } from '../anySubject';
import { buildKernelAlone, buildLaunch, rooflineOf, type Build } from './build';
import type { Alternation, Contender, BaselineRun } from '../../pipeline/compare/comparing';
import { alternateBuilds } from './alternation';
import type { OnCompiled, KernelUnit } from './compile/kernelUnit';
import { wantsCudaLaunch, withCudaLaunch } from './launch/finding';
import { joined } from '../../store/dependencies';
import { acquireGpu } from '../../gpu/worker';
import type { Profilable } from '../../tools/profiling';
import { recordTrace } from './recorder';
import { buildReference, withoutReference, type ReferenceBuild } from './reference';
import { LONGEST_REPEATED_US, mustRepeat, repeatWarnings } from './repeating';
import { Run, type Checkable, type Pace, type RunRequest } from '../../pipeline/run';
import { checkedBuild } from '../../tools/sanitizer';
import type { CudaBenchmark } from './benchmark';
import { ReferenceFailure, timeBuild, type Timed } from './timing';
import { findCupti, missingCupti } from '../../tools/toolchain';
import { launchablePlan } from '../../tools/underTool';
import { CudaBuildContext, type Services } from './buildContext';

function captureReport({ saved, ...text }: NonNullable<CudaBenchmark['capture']>): Result['capture'] {
  const { command, number, createdAt, sizeBytes } = saved;
  return { command, number, createdAt, sizeBytes, ...text };
}

export class CudaRun extends Run<CudaBenchmark> {
  /** Present once it is compiled and has a GPU to run on. */
  private ready: { build: Build; gpu: Gpu; context: CudaBuildContext } | undefined;
  private reference: ReferenceBuild | undefined;
  private clashes = 0;
  private compiled: Omit<Code, 'sources'> = {};
  private unit: KernelUnit | undefined;

  constructor(
    services: Services,
    request: RunRequest<CudaBenchmark>,
    private readonly openContext = (): Promise<CudaBuildContext> => CudaBuildContext.open(services, request),
  ) {
    super(services, request);
  }

  async compile(): Promise<void> {
    try {
      if (!this.result.problem) await this.build();
    } catch (error) {
      if (error instanceof Dropped) this.isDropped = true;
      else this.fail(error);
    }
    this.update({ dependencies: joined(this.benchmark.dependencies, this.unit?.dependencies) });
  }

  private async build(): Promise<void> {
    const { inspectOnly, signal, onProgress } = this.request;
    if (signal?.aborted) throw cancelled();
    if (wantsCudaLaunch(this.benchmark))
      this.benchmark = await withCudaLaunch(
        this.services.platform,
        this.benchmark,
        await this.openContext(),
        this.request,
      );
    const { benchmark } = this;
    const { inference, capture } = benchmark;
    this.update({ inference, capture: capture && captureReport(capture) });
    const [error] = benchmark.case.errors;
    if (error) throw error;
    const statement = usesCapture(benchmark.case) && !capture ? undefined : benchmark.case.launch;
    if (!statement && (!inspectOnly || (needsTemplateArguments(benchmark.kernel) && !inference?.instance)))
      throw this.needsLaunch();

    onProgress?.('Compiling');
    const context = await this.openContext();
    const { gpu, target } = context;
    this.unit = context.unitOf(benchmark.source, benchmark.kernel);
    this.update({
      environment: { gpu: gpu instanceof Failure ? undefined : gpu, assumedGpu: target.standsFor },
    });
    const onCompiled: OnCompiled = ({ diagnostics, compiler }) => {
      this.update({ diagnostics, environment: { compiler } });
    };
    if (!statement) return this.buildAlone(context, onCompiled);
    let build: Build;
    try {
      build = await buildLaunch(benchmark, statement, context, onCompiled);
      if (build.misfit && inference) throw build.misfit.failure;
    } catch (failure) {
      const isGuessWrong = failure instanceof AnnotationError || problemOf(failure).kind === 'launch';
      if (!inspectOnly || !inference || !isGuessWrong || benchmark.overrides?.length) throw failure;
      // The kernel's resources need no launch.
      const reason = `The inferred launch cannot run. ${messageOf(failure)}`;
      this.update({
        inference: {
          ...inference,
          annotation: undefined,
          site: undefined,
          assumptions: [],
          variables: [],
          reason,
        },
      });
      return this.buildAlone(context, onCompiled);
    }
    const { plan, ptx } = build;
    this.compiled = { plan, ptx, symbol: plan.symbol, binaryPath: plan.binaryPath };
    this.update({ ...build.report, roofline: rooflineOf(build, target.hardware) });
    if (build.misfit) {
      this.update({ diagnostics: [build.misfit.diagnostic, ...this.result.diagnostics] });
      throw build.misfit.failure;
    }
    if (inspectOnly || !gpu) return;
    if (gpu instanceof Failure) throw gpu;
    const { name = '', version = '0' } = this.result.environment.compiler ?? {};
    const mismatch = tooNewFor(gpu, name, version);
    if (mismatch) throw mismatch;
    await this.buildReference(build, context);
    this.ready = { build, gpu, context };
  }

  private async buildAlone(context: CudaBuildContext, onCompiled: OnCompiled): Promise<void> {
    const { benchmark } = this;
    try {
      const { resources, ...compiled } = await buildKernelAlone(benchmark, context, onCompiled);
      this.compiled = compiled;
      this.update({ resources, warnings: context.unitOf(benchmark.source, benchmark.kernel).warnings });
    } catch (error) {
      const isAssumed = benchmark.inference?.isInstanceAssumed && problemOf(error).kind === 'compile';
      if (!isAssumed && !(error instanceof AnnotationError && benchmark.inference?.instance)) throw error;
      this.update({ diagnostics: [] });
      throw this.needsLaunch(`\`${benchmark.inference.instance ?? ''}\` was tried. ${messageOf(error)}`);
    }
  }

  private async buildReference(build: Build, context: CudaBuildContext): Promise<void> {
    const { benchmark } = this;
    const { onProgress } = this.request;
    const { reference } = build.lowered;
    if (!reference) return;
    onProgress?.('Compiling the reference');
    try {
      this.reference = await buildReference(reference, benchmark, build, context);
      this.update({ reference: { name: reference.name, call: this.reference.call } });
    } catch (error) {
      if (problemOf(error).kind === 'cancelled') throw error;
      this.dropReference(build, problemOf(error));
    }
  }

  private dropReference({ lowered: { reference } }: Build, problem: Problem): void {
    if (!reference) return;
    const { file, lines } = this.request.benchmark.source;
    const error = new AnnotationError(
      `The reference did not run. ${problem.cause} ${problem.remedy}`,
      reference.span,
    );
    const severity = problem.kind === 'machine' ? 'warning' : 'error';
    this.reference = undefined;
    this.update({
      reference: { name: reference.name, call: this.result.reference?.call, problem },
      diagnostics: [...this.result.diagnostics, { ...annotationDiagnostic(error, file, lines), severity }],
    });
  }

  private needsLaunch(reason = this.benchmark.inference?.reason): Failure {
    const { source, kernel, case: target, inference, origin } = this.benchmark;
    this.update({ suggestion: annotationTemplate(kernel, source.text, inference?.instance) });
    if (usesCapture(target) || origin === 'captured')
      return new Failure(
        'needs-launch',
        `\`${kernel.name}\` has no saved capture.`,
        'Capture it from its program.',
      );
    const cause =
      reason === undefined
        ? `Nothing says how to launch \`${kernel.name}\`.`
        : `No launch could be inferred for \`${kernel.name}\`. ${reason}`;
    return new Failure(
      'needs-launch',
      cause,
      'Write its launch in a `@bench` comment above it, or capture it from its program.',
    );
  }

  async time(pace?: Pace): Promise<void> {
    if (!this.ready) return;
    const { build } = this.ready;
    const { settings, signal, onProgress } = this.request;
    const { reference } = this;
    try {
      const cooperative = [build.plan, reference?.plan.code].some(
        (code) => code?.kind === 'cuda' && code.cooperative,
      );
      const worker = await this.services.worker.openFor({ cooperative }, settings.gpu, signal);
      await acquireGpu(worker.child, {
        signal,
        clockMhz: settings.lockClockMhz,
        onWait: pace?.onWait ?? onProgress,
      });
      onProgress?.('Timing');
      const timed = await timeBuild(worker, {
        ...{ build, reference, settings, signal },
        series: pace?.seriesOn(worker),
        isBrief: pace?.isBrief,
        onTimed: (early) => this.showTime(this.changesOf(early)),
      });
      this.update(this.changesOf(timed));
    } catch (error) {
      if (error instanceof ReferenceFailure) {
        this.dropReference(build, error.problem);
        return this.time(pace);
      }
      if (isAddressClash(error) && ++this.clashes <= MAX_CLASHES) return this.time(pace);
      // A point that fails when it is measured again keeps no time.
      this.update({ timing: undefined, roofline: rooflineOf(build, this.ready.gpu) });
      this.fail(error);
    }
  }

  private changesOf({ reference: times, isMoved, ...timed }: Timed): Partial<Result> {
    const { capture, reference } = this.result;
    const { name = '', call, problem } = reference ?? {};
    return {
      status: 'ok',
      ...timed,
      capture: capture && { ...capture, isMoved },
      reference: reference && { name, call, problem, ...times },
    };
  }

  code(): Code {
    const { file, text } = this.benchmark.source;
    return { ...this.compiled, sources: boundedSources(this.unit?.sources ?? [[file, text]]) };
  }

  override flagFiles(): readonly string[] {
    return this.unit?.translationUnit.flagFiles ?? [];
  }

  async alternateWith({ code }: BaselineRun, signal: AbortSignal): Promise<Alternation | undefined> {
    const { ready, result, benchmark } = this;
    if (!ready || !result.timing) return undefined;
    const { settings, onProgress } = this.request;
    const { medianUs } = result.timing;
    const request = {
      build: ready.build,
      target: benchmark.case,
      code,
      medianUs,
      settings,
      signal,
      onProgress,
    };
    return alternateBuilds(this.services.worker, request);
  }

  /** It is only compiled, and its own reference is not even that. */
  async contenderOf(benchmark: Benchmark, signal: AbortSignal): Promise<Contender> {
    if (isPythonSubject(benchmark))
      throw new Failure(
        'input',
        'A CUDA kernel cannot be compared with Python.',
        'Sweep them against each other.',
      );
    const { settings, folder } = this.request;
    const run = new CudaRun(this.services, {
      benchmark: { ...benchmark, case: withoutReference(benchmark.case) },
      ...{ settings, folder, signal },
    });
    await run.compile();
    return run;
  }

  protected async follow(timing: Timing, signal: AbortSignal): Promise<void> {
    await this.repeat(timing, signal);
    await this.record(timing);
  }

  private async repeat({ medianUs }: Timing, signal: AbortSignal): Promise<void> {
    if (!this.ready || !mustRepeat(this.ready.build) || medianUs > LONGEST_REPEATED_US) return;
    const { build } = this.ready;
    const { settings, onProgress } = this.request;
    this.publish();
    try {
      const worker = await this.services.worker.openFor(build.plan, settings.gpu, signal);
      await acquireGpu(worker.child, { signal, onWait: onProgress });
      this.update({
        warnings: [...(await repeatWarnings(worker, build, settings, signal)), ...this.result.warnings],
      });
    } catch (error) {
      // The time stands, and memcheck comes next.
      if (!signal.aborted)
        this.services.platform.log(`The launch could not be repeated. ${problemOf(error).cause}\n`);
    }
  }

  /** The trace. A failure leaves the time as it is. */
  private async record({ medianUs }: Timing): Promise<void> {
    if (!this.ready || !this.request.recordTrace) return;
    const { build, gpu, context } = this.ready;
    const { settings, signal, onProgress } = this.request;
    const { platform, cache } = this.services;
    this.publish();
    onProgress?.('Recording');
    try {
      const cupti = findCupti(context.search, platform.environment, gpu.driverCudaVersion)?.library;
      if (cupti === undefined) throw missingCupti(settings);
      const launches = launchesToRecord(medianUs);
      const { kernel } = this.result;
      const path = await recordTrace(platform, cache, {
        kernel,
        cupti,
        build,
        launches,
        settings,
        signal,
        onProgress,
      });
      this.update({ trace: { path, launches } });
    } catch (error) {
      this.update({ trace: { problem: problemOf(error) } });
    }
  }

  protected profilable(): Profilable {
    if (!this.ready) throw new Error('Only a launch that was timed is profiled.');
    return {
      launchable: launchablePlan(this.services.platform, this.ready.build.plan),
      startsProfiler: false,
      neededBytes: this.result.roofline?.work.bytes,
    };
  }

  protected checkable(): Checkable | undefined {
    if (!this.ready) return undefined;
    const { build, gpu, context } = this.ready;
    const { source, kernel } = this.request.benchmark;
    const unit = context.unitOf(source, kernel);
    return {
      gpu,
      checked: checkedBuild(this.services.platform, build),
      ownFile: (path) => unit.ownFile(path),
      discard: () => void this.services.worker.discard(),
    };
  }
}
