// Takes a CUDA benchmark as far as it goes without timing: its launch, its code and its reference.
import { AnnotationError } from '../../../core/expression/errors';
import { tooNewFor } from '../../../core/gpu/driverErrors';
import { boundedSources, type Code } from '../../../core/history/record';
import { usesCapture } from '../../../core/launch/checking';
import { Dropped } from '../../../core/launch/points';
import { isCall } from '../../../core/launch/statements';
import { cancelled, Failure, messageOf, problemOf } from '../../../core/result/failure';
import type { Result } from '../../../core/result/result';
import { needsTemplateArguments } from '../../../core/source/kernels';
import { joined } from '../../store/dependencies';
import { mergeReports, type Preparation, type PrepareRequest, type Report } from '../prepared';
import type { CudaBenchmark, KernelCase } from './benchmark';
import { buildKernelAlone, rooflineFactsOf, type Build } from './build';
import { CudaBuildContext } from './buildContext';
import { buildReplayReference } from './capture/reference';
import type { KernelUnit, OnCompiled } from './compile/kernelUnit';
import { inspectHostFunction } from './hostFunction/building';
import { buildLaunch } from './launch/building';
import { withCudaLaunch } from './launch/finding';
import { preparedLaunch, type CompiledLaunch } from './prepared';
import { buildReference, withoutReference } from './reference';

/** What is known so far. Whatever a failing step leaves here is still reported. */
interface Draft {
  benchmark: CudaBenchmark;
  report: Report;
  compiled: Omit<Code, 'sources'>;
  unit?: KernelUnit;
}

function note(draft: Draft, report: Report): void {
  draft.report = mergeReports(draft.report, report);
}

const noteCompile =
  (draft: Draft): OnCompiled =>
  ({ diagnostics, compiler }) =>
    note(draft, { diagnostics, environment: { compiler } });

function captureReport({ saved, ...text }: NonNullable<KernelCase['capture']>): Result['capture'] {
  const { command, main, number, createdAt, sizeBytes } = saved;
  return { command, main, number, createdAt, sizeBytes, ...text };
}

function needsLaunch(draft: Draft, reason = draft.benchmark.inference?.reason): Failure {
  const { kernel, case: target, inference, origin } = draft.benchmark;
  note(draft, { suggestion: draft.benchmark.annotationTemplate(inference?.instance) });
  if (usesCapture(target) || origin === 'captured')
    return new Failure(
      'needs-launch',
      `\`${kernel.name}\` has no saved capture.`,
      'Capture it from its program.',
    );
  if (inference?.needsInstance)
    return new Failure(
      'needs-launch',
      `\`${kernel.name}\` is a template, and needs an instance. ${reason ?? ''}`,
      'Give its template arguments in a `@bench` launch above it, or capture it from a program that launches it.',
      'needs-instance',
    );
  return new Failure(
    'needs-launch',
    reason === undefined
      ? `Nothing says how to launch \`${kernel.name}\`.`
      : `No launch could be inferred for \`${kernel.name}\`. ${reason}`,
    'Write its launch in a `@bench` comment above it, or capture it from its program.',
  );
}

/** Compiles a kernel that has no launch, for its resources. */
async function buildAlone(draft: Draft, context: CudaBuildContext): Promise<undefined> {
  const { benchmark } = draft;
  try {
    const { resources, ...compiled } = await buildKernelAlone(benchmark, context, noteCompile(draft));
    draft.compiled = compiled;
    note(draft, { resources, warnings: context.unitOf(benchmark.source, benchmark.kernel).warnings });
  } catch (error) {
    const { inference } = benchmark;
    const isAssumed = inference?.isInstanceAssumed && problemOf(error).kind === 'compile';
    if (!isAssumed && !(error instanceof AnnotationError && inference?.instance)) throw error;
    note(draft, { diagnostics: [] });
    throw needsLaunch(draft, `\`${inference.instance ?? ''}\` was tried. ${messageOf(error)}`);
  }
}

/** Gives undefined if there is nothing to time, as when only a report was asked for. */
async function compile(draft: Draft, request: PrepareRequest): Promise<CompiledLaunch | undefined> {
  const { inspectOnly, signal, onProgress } = request;
  if (signal?.aborted) throw cancelled();
  const benchmark = (draft.benchmark = await withCudaLaunch(draft.benchmark, request));
  const { source, kernel, inference, capture } = benchmark;
  note(draft, { inference, capture: capture && captureReport(capture) });
  const [error] = benchmark.case.errors;
  if (error) throw error;
  const statement = usesCapture(benchmark.case) && !capture ? undefined : benchmark.case.launch;
  if (!statement && (!inspectOnly || (needsTemplateArguments(kernel) && !inference?.instance)))
    throw needsLaunch(draft);

  onProgress?.('Compiling', 'compiling');
  const context = await CudaBuildContext.of(request);
  const { gpu, target } = context;
  draft.unit = context.unitOf(source, kernel);
  note(draft, {
    environment: { gpu: gpu instanceof Failure ? undefined : gpu, assumedGpu: target.standsFor },
  });
  if (!statement) return buildAlone(draft, context);
  if (isCall(statement) && (inspectOnly || gpu instanceof Failure)) {
    const onCompiled = noteCompile(draft);
    const { resources, report, ...compiled } = await inspectHostFunction({
      ...benchmark,
      statement,
      context,
      onCompiled,
    });
    draft.compiled = compiled;
    note(draft, { ...report, resources });
    if (gpu instanceof Failure && !inspectOnly) throw gpu;
    return undefined;
  }
  let build: Build;
  try {
    build = await buildLaunch({ ...benchmark, statement, context, onCompiled: noteCompile(draft) });
    if (build.violation && inference) throw build.violation.failure;
  } catch (failure) {
    const isGuessWrong = failure instanceof AnnotationError || problemOf(failure).kind === 'launch';
    if (!inspectOnly || !inference || !isGuessWrong || benchmark.overrides?.length) throw failure;
    const reason = `The inferred launch cannot run. ${messageOf(failure)}`;
    const withdrawn = { annotation: undefined, site: undefined, assumptions: [], variables: [] };
    note(draft, { inference: { ...inference, ...withdrawn, reason } });
    return buildAlone(draft, context);
  }
  const { plan, ptx, violation, hostFunction } = build;
  if (hostFunction) draft.benchmark = { ...benchmark, dependencies: hostFunction.dependencies };
  draft.compiled = { plan, ptx, symbol: plan.symbol, binaryPath: plan.binaryPath };
  note(draft, { ...build.report, rooflineFacts: rooflineFactsOf(build, target.hardware) });
  if (violation) {
    note(draft, { diagnostics: [violation.diagnostic, ...(draft.report.diagnostics ?? [])] });
    throw violation.failure;
  }
  if (inspectOnly || !gpu) return undefined;
  if (gpu instanceof Failure) throw gpu;
  const { name = '', version = '0' } = draft.report.environment?.compiler ?? {};
  const mismatch = tooNewFor(gpu, name, version);
  if (mismatch) throw mismatch;
  return { benchmark, build, gpu, context, reference: undefined };
}

function preparationOf({ benchmark, report, compiled, unit }: Draft): Preparation {
  const { file, text } = benchmark.source;
  return {
    benchmark,
    report: { ...report, dependencies: joined(benchmark.dependencies, unit?.dependencies) },
    flagFiles: unit?.translationUnit.flagFiles ?? [],
    code: () => ({ ...compiled, sources: boundedSources(unit?.sources ?? [[file, text]]) }),
  };
}

export async function prepareCuda(given: CudaBenchmark, request: PrepareRequest): Promise<Preparation> {
  const target = request.role === 'baseline' ? withoutReference(given.case) : given.case;
  const draft: Draft = { benchmark: { ...given, case: target }, report: {}, compiled: {} };
  let launch: CompiledLaunch | undefined;
  try {
    launch = await compile(draft, request);
    const wanted = launch?.build.lowered.reference;
    if (launch && wanted) {
      request.onProgress?.('Compiling the reference', 'compiling');
      const { captured } = launch.build.lowered;
      const built = captured
        ? buildReplayReference(wanted, captured, launch)
        : buildReference(wanted, launch);
      launch = { ...launch, reference: await built };
      note(draft, { reference: { name: wanted.name, call: launch.reference?.call } });
    }
    return launch ? preparedLaunch(preparationOf(draft), launch) : preparationOf(draft);
  } catch (failure) {
    const problem = problemOf(failure);
    // If the launch is compiled, it was the reference that failed.
    if (launch && problem.kind !== 'cancelled')
      return preparedLaunch(preparationOf(draft), launch).withoutReference({ problem, cause: failure });
    return { ...preparationOf(draft), ...(failure instanceof Dropped ? { isDropped: true } : { failure }) };
  }
}
