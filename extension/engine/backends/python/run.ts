import { reportCall, type CallFacts } from '../../../core/call/report';
import { SIDE_STREAM } from '../../../core/call/warnings';
import { boundedSources, type Code } from '../../../core/history/record';
import * as protocol from '../../../core/protocol/runner';
import { burst } from '../../../core/protocol/worker';
import { pythonTemplate } from '../../../core/python/suggesting';
import { cancelled, Failure, PlacedFailure, problemOf } from '../../../core/result/failure';
import type { Diagnostic, Launch, Result, Timing, Warning } from '../../../core/result/result';
import { median } from '../../../core/statistics/quantiles';
import { launchesToRecord, UNPROFILED_BURSTS } from '../../../core/trace/recording';
import { isPythonSubject, type Benchmark } from '../anySubject';
import type { Child } from '../../system/child';
import type { Alternation, Contender, BaselineRun } from '../../pipeline/compare/comparing';
import { alternateCalls, identityOf } from './alternation';
import { joined } from '../../store/dependencies';
import { acquireGpu, OpenWorker, releaseIn } from '../../gpu/worker';
import { spoilsProcess } from '../../gpu/outputs';
import type { Profilable } from '../../tools/profiling';
import { Run, type Checkable, type Pace, type RunRequest } from '../../pipeline/run';
import { ReferenceFailure } from '../cuda/timing';
import type { Services } from '../cuda/buildContext';
import { withPythonLaunch } from './finding';
import { followedFiles, importedModules } from './imports';
import { profileCall, type ProfileRequest } from './profiling';
import { awaitRunner, whileLoading, type Runner } from './runners';
import { hasOwnLaunch, planOf, type PythonBenchmark } from './benchmark';
import { NO_GPU_WORK, reportWarnings, timeCall } from './timing';
import { checkedCall, countedCall, ownFileOf } from './underTool';
import { verifyCall } from './verifying';

/** A time that grows by less than both of these with every stream joined had missed nothing. */
const JOIN_SLACK = { share: 0.05, us: 2 };

const UNSAVED: Warning = {
  kind: 'capture-outdated',
  message: 'The arguments come from the file as it is saved, without your changes outside the kernels.',
  remedy: 'Save it, and the command runs again.',
};

const GUESSED_TYPES =
  'Its launch is inferred, so the guessed types and constants may be the cause. Correct the kernel, or write the launch above it.';

function diagnosticsOf(error: unknown): Diagnostic[] {
  if (!(error instanceof PlacedFailure)) return [];
  const { kind, cause } = error.problem;
  const source = kind === 'input' ? 'annotation' : kind === 'compile' ? 'compiler' : 'python';
  return error.places.slice(0, 1).map((place) => ({ ...place, severity: 'error', source, message: cause }));
}

/** A Triton kernel or a Python call. Its runner serves one call at a time, so all of it happens in `time`. */
export class PythonRun extends Run<PythonBenchmark> {
  private ready: { runner: Runner; worker: OpenWorker; plan: protocol.CallPlan } | undefined;
  private facts: CallFacts | undefined;
  private observation: protocol.Observation | undefined;
  private trace: ProfileRequest['trace'];
  private skipsReference = false;

  constructor(
    services: Services,
    request: RunRequest<PythonBenchmark>,
    /** A sweep's points get no profile. */
    private readonly isAlone = true,
  ) {
    super(services, request);
  }

  compile(): Promise<void> {
    return Promise.resolve();
  }

  private get origin(): Launch['origin'] {
    return this.benchmark.capture ? 'captured' : this.benchmark.inference ? 'inferred' : 'annotation';
  }

  async time(pace?: Pace): Promise<void> {
    if (this.result.problem) return;
    try {
      const runner = await this.findLaunch();
      const plan = planOf(this.benchmark, this.request.folder);
      if (runner.worker instanceof OpenWorker) {
        this.ready = { runner, worker: runner.worker, plan };
        this.update({ status: 'ok', ...(await this.measure(pace, false)) });
      } else {
        await this.inspect(runner, plan);
      }
    } catch (error) {
      if (error instanceof ReferenceFailure) {
        const { name = '' } = this.result.reference ?? {};
        this.skipsReference = true;
        this.update({ reference: { name, problem: error.problem }, diagnostics: diagnosticsOf(error.cause) });
        return this.time(pace);
      }
      // A point that fails when it is measured again keeps no time.
      this.update({ timing: undefined, roofline: this.result.timing ? undefined : this.result.roofline });
      this.fail(error);
    }
  }

  private async findLaunch(): Promise<Runner> {
    const { runners } = this.services;
    const { signal, onProgress, recordTrace } = this.request;
    if (signal?.aborted) throw cancelled();
    const [error] = this.benchmark.case.errors;
    if (error) throw error;
    if (this.isAlone) await runners.discardIfOutdated();
    if (!runners.isWarm()) onProgress?.('Starting Python');
    const starting = await runners.open('time', this.request);
    starting.child.resetLog();
    const { launch } = this.benchmark.case;
    const isCall = launch !== undefined && !/^[\w.]+\[/.test(launch.text);
    // It imports PyTorch side by side with the other.
    if (this.isAlone && !starting.offline && (recordTrace || isCall || this.benchmark.kernel.isReport))
      runners
        .open('profile', this.request)
        .then(({ begin }) => begin())
        .catch(() => undefined);

    this.benchmark = await withPythonLaunch(this.services, this.benchmark, this.request);
    const { kernel, inference, capture } = this.benchmark;
    this.update({ inference, dependencies: joined(this.benchmark.dependencies) });
    if (!hasOwnLaunch(this.benchmark) && !capture && inference?.annotation === undefined) {
      this.update({ suggestion: pythonTemplate(kernel) });
      const remedy = kernel.language === 'triton' ? ', or capture it from a command or a test' : '';
      throw new Failure(
        'needs-launch',
        `No launch was found for \`${kernel.name}\`. ${inference?.reason ?? 'It has no annotation.'}`,
        `Write its launch in a \`@bench\` comment above it${remedy}.`,
      );
    }
    const runner = await awaitRunner(starting, signal);
    const { versions, worker, target } = runner;
    const gpu = worker instanceof OpenWorker ? worker.gpu : undefined;
    this.update({
      environment: {
        python: versions,
        gpu,
        assumedGpu: gpu ? undefined : (target.standsFor ?? target.hardware?.name),
      },
    });
    return runner;
  }

  private async noteFilesRead(child: Child): Promise<void> {
    const read = await this.services.runners.filesReadBy(
      child,
      followedFiles(this.benchmark.source, this.request.folder),
    );
    this.update({ dependencies: joined(this.benchmark.dependencies, read) });
  }

  /** What the capture and the compiler add to a report. */
  private completed(report: Partial<Result>, { versions, target }: Runner): Partial<Result> {
    const { capture } = this.benchmark;
    const { call, warnings = [], environment } = report;
    const compiler =
      call?.kernel === undefined
        ? undefined
        : { name: 'Triton' as const, version: versions.triton ?? '', arch: target.arch, flags: [] };
    return {
      ...report,
      call: call && { ...call, site: capture?.site, command: capture?.command },
      warnings: [...warnings, ...(capture?.isBehind ? [UNSAVED] : [])],
      environment: { ...environment, compiler },
    };
  }

  private async inspect(runner: Runner, plan: protocol.CallPlan): Promise<void> {
    const { child, target, worker } = runner;
    const options = whileLoading(this.request.signal);
    this.request.onProgress?.('Compiling');
    try {
      const prepared = await child.call(protocol.prepare, { plan, forGraph: false }, options);
      const observation = (this.observation = await child.call(protocol.inspect, {}, options));
      this.update(this.completed(reportCall({ prepared, observation, target, origin: this.origin }), runner));
    } catch (error) {
      // Code may well need a real GPU, which is then the thing to say.
      if (!(worker instanceof Failure) || problemOf(error).kind !== 'launch') throw error;
    } finally {
      await this.noteFilesRead(child);
      await releaseIn(child);
    }
    if (worker instanceof Failure) throw worker;
  }

  private async measure(pace: Pace | undefined, joinsStreams: boolean): Promise<Partial<Result>> {
    if (!this.ready) return {};
    const { runner, worker, plan } = this.ready;
    const { child } = runner;
    const { settings, signal, onProgress, recordTrace } = this.request;
    try {
      await acquireGpu(child, {
        signal,
        clockMhz: settings.lockClockMhz,
        onWait: pace?.onWait ?? onProgress,
      });
      const { facts, verification, changesWith } = await timeCall(runner, worker, {
        ...{ plan, settings, signal, onProgress, joinsStreams },
        origin: this.origin,
        skipsReference: this.skipsReference,
        series: pace?.seriesOn(worker),
        isBrief: pace?.isBrief,
        onPrepared: ({ reference: name, variables }) => {
          this.update({
            variables,
            reference: this.result.reference ?? (name === undefined ? undefined : { name }),
          });
        },
      });
      [this.facts, this.observation] = [facts, facts.observation];
      const result = this.benchmark.capture?.result;
      const { remembers, mayBeCached } = verification.outcome;
      if (!joinsStreams && (verification.reference || result || remembers || mayBeCached)) {
        await this.noteFilesRead(child);
        const early = changesWith({ output: { verdict: 'pending' }, warnings: [] });
        this.showTime({ status: 'ok', ...this.completed(early, runner) });
      }
      if (recordTrace && facts.timing) this.trace = await this.timeBursts(runner, facts.timing);
      return this.completed(changesWith(await verifyCall(child, { ...verification, result })), runner);
    } catch (error) {
      if (spoilsProcess(error instanceof ReferenceFailure ? error.cause : error)) await child.kill();
      throw error;
    } finally {
      await this.noteFilesRead(child);
      // It collects Python's garbage, which can take as long as the samples.
      this.releasing = releaseIn(child);
      if (!this.isAlone || joinsStreams) await this.releasing;
    }
  }

  private async timeBursts(
    { child }: Runner,
    { medianUs, hostUs }: Timing,
  ): Promise<ProfileRequest['trace']> {
    const launches = launchesToRecord(Math.max(medianUs, hostUs));
    const wallsUs: number[] = [];
    while (wallsUs.length < UNPROFILED_BURSTS)
      wallsUs.push((await child.call(burst, { launches }, whileLoading(this.request.signal))).wallUs);
    return { calls: launches, unprofiledWallUs: median(wallsUs) };
  }

  /** With the configurations that were timed. */
  private get tunedPlan(): protocol.CallPlan | undefined {
    return this.ready && { ...this.ready.plan, choices: this.facts?.observation.choices };
  }

  code(): Code {
    const { source } = this.benchmark;
    const { facts, tunedPlan: plan } = this;
    const { symbol, ptx, binaryPath } = this.observation?.kernel ?? {};
    const modules = importedModules(source, this.request.folder).map(
      ({ path, text }) => [path, text] as const,
    );
    const sources = boundedSources([[source.file, source.text], ...modules]);
    // Run again, it must see the modules as they are now, whatever the disk has by then.
    const imported = Object.fromEntries(Object.entries(sources).slice(1));
    const unsaved = { ...plan?.source.unsaved, ...imported };
    return {
      ...{ sources, symbol, ptx, binaryPath },
      plan: plan && { ...plan, source: { ...plan.source, unsaved } },
      identity: facts && identityOf(facts),
    };
  }

  async alternateWith(
    { result, code, isKept }: BaselineRun,
    signal: AbortSignal,
  ): Promise<Alternation | undefined> {
    const { ready, tunedPlan: own } = this;
    const other = protocol.planSchema.safeParse(code.plan).data;
    // An extension's code, or PyTorch's, may no longer be what it was then.
    if (!ready || !own || !other || (isKept && code.identity === undefined)) return undefined;
    const { settings, onProgress } = this.request;
    return alternateCalls(ready, {
      ...{ own, settings, signal, onProgress },
      // A kept run may do what today's may. A revision that has no launch of its own may do no more.
      other: isKept ? { ...other, project: own.project, isApproved: own.isApproved } : other,
      identity: code.identity,
      joinsStreams: [result, this.result].some(({ call }) => call?.sideStreams === 'left'),
    });
  }

  /** Only by running it are its arguments and its tuned configuration known. */
  async contenderOf(benchmark: Benchmark, signal: AbortSignal): Promise<Contender> {
    if (!isPythonSubject(benchmark))
      throw new Failure(
        'input',
        'Python cannot be compared with a CUDA kernel.',
        'Sweep them against each other.',
      );
    const { settings, folder } = this.request;
    const run = new PythonRun(this.services, { benchmark, settings, folder, signal }, false);
    run.skipsReference = true;
    await run.time();
    return run;
  }

  /** The kernel table and the trace. A failure leaves the time as it is. */
  protected async follow(timing: Timing, signal: AbortSignal): Promise<void> {
    const { facts, trace, tunedPlan: plan } = this;
    const wantsKernels = facts?.prepared.isLaunch === false;
    if (!facts || !plan || (!wantsKernels && !trace)) return;
    this.publish();
    this.request.onProgress?.(trace ? 'Recording' : 'Profiling its kernels');
    try {
      const request = { ...this.request, signal, plan, timing, wantsKernels, trace };
      const { kernels, regions, usesOtherStreams, tracePath } = await profileCall(this.services, request);
      if (trace) this.update({ trace: { path: tracePath, launches: trace.calls } });
      if (usesOtherStreams && !this.result.call?.sideStreams && timing.mode !== 'graph')
        await this.joinStreams(timing);
      if (kernels) this.addProfile(kernels, regions);
    } catch (error) {
      const { call } = this.result;
      const problem = problemOf(error);
      this.update({
        call: call && wantsKernels ? { ...call, profileProblem: problem } : call,
        ...(trace && { trace: { problem } }),
      });
    }
  }

  /** For streams that Python does not see, such as an extension's own. */
  private async joinStreams({ medianUs }: Timing): Promise<void> {
    const earlier = this.facts;
    const measured = await this.measure(undefined, true);
    const { call, timing, warnings = [] } = measured;
    if (call && timing && timing.medianUs > medianUs * (1 + JOIN_SLACK.share) + JOIN_SLACK.us)
      this.update({
        ...measured,
        call: { ...call, sideStreams: 'left' },
        warnings: [SIDE_STREAM, ...warnings],
      });
    else this.facts = earlier;
  }

  private addProfile(
    kernels: NonNullable<Result['call']>['kernels'] & object,
    profiled: CallFacts['profiled'],
  ): void {
    const { facts, ready } = this;
    const { call, warnings } = this.result;
    if (!facts || !ready || !call) return;
    if (kernels.length === 0 && !warnings.some(({ kind }) => kind === 'cached-result')) {
      this.update({ timing: undefined, roofline: undefined, reference: undefined, warnings: [] });
      return this.fail(NO_GPU_WORK);
    }
    const report = reportCall({ ...facts, ...(profiled && { profiled }) });
    const others = warnings.filter(({ kind }) => kind !== 'above-peak' && kind !== 'metrics-overflow');
    this.update({
      roofline: report.roofline,
      call: { ...call, ...report.call, kernels },
      warnings: [...others, ...reportWarnings(report, ready.worker.gpu.l2Bytes)],
    });
  }

  protected profilable(): Profilable {
    const { ready, observation, tunedPlan: plan } = this;
    if (!ready || !plan || !observation?.kernel)
      throw new Failure(
        'input',
        'The call has no one Triton kernel to profile.',
        'Profile one of its kernels, with the call as its annotation.',
      );
    const { executable: python } = ready.runner.versions;
    const isAlone = observation.regions.filter(({ kind }) => kind === 'operator').length === 1;
    return {
      launchable: countedCall(this.services.platform, { python, plan, limits: ready.worker.gpu }),
      startsProfiler: true,
      ...(isAlone
        ? { neededBytes: this.result.roofline?.work.bytes }
        : { neededBytes: undefined, isPartOfCall: true }),
      python,
    };
  }

  protected checkable(): Checkable | undefined {
    const { ready, facts, tunedPlan: plan } = this;
    if (!ready || !plan) return undefined;
    const { source } = this.benchmark;
    const { gpu } = ready.worker;
    const { executable, torch } = ready.runner.versions;
    const own = followedFiles(source, this.request.folder);
    // Only a lone launch's arguments are known in full. A call may also run an extension, which could
    // have been built again.
    const identity = facts?.prepared.isLaunch
      ? [
          plan,
          facts.prepared.digest,
          facts.observation.kernel?.hash,
          facts.observation.kernel?.grid,
          executable,
          torch,
        ]
      : undefined;
    return {
      gpu,
      checked: {
        identity,
        launchableBy: () => checkedCall(this.services.platform, { python: executable, plan, limits: gpu }),
      },
      ownFile: (path) => ownFileOf(path, own),
      discard: () => void ready.runner.child.kill(),
    };
  }

  override fail(error: unknown): void {
    this.update({ diagnostics: [...diagnosticsOf(error), ...this.result.diagnostics] });
    super.fail(error);
    const { problem, inference } = this.result;
    // Whether a Triton kernel compiles depends on its arguments' types and its constexprs.
    if (problem?.kind === 'compile' && inference?.annotation !== undefined)
      this.update({ problem: { ...problem, remedy: GUESSED_TYPES }, suggestion: inference.annotation });
  }
}
