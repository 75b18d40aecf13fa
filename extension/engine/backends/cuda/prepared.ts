// What can be done with a compiled CUDA launch.
import type { Gpu } from '../../../core/gpu/gpu';
import { annotationDiagnostic } from '../../../core/launch/checking';
import { AnnotationError } from '../../../core/expression/errors';
import { problemOf, type Problem } from '../../../core/result/failure';
import type { Result } from '../../../core/result/result';
import { launchesToRecord } from '../../../core/trace/recording';
import type { StageRequest } from '../../gpu/services';
import { findCupti, missingCupti } from '../../tools/toolchain';
import type { Source } from '../backend';
import type { Preparation, Prepared, Report } from '../prepared';
import { alternateBuilds } from './alternation';
import type { CudaBenchmark } from './benchmark';
import type { Build } from './build';
import type { CudaBuildContext } from './buildContext';
import { recordTrace } from './recorder';
import type { ReferenceBuild } from './reference';
import { repeatWarnings } from './repeating';
import { openSession } from './session';
import { checkedBuild, launchablePlan } from './underTool';

export interface CompiledLaunch {
  readonly benchmark: CudaBenchmark;
  readonly build: Build;
  readonly reference: ReferenceBuild | undefined;
  /** A GPU of the model that it was compiled for. */
  readonly gpu: Gpu;
  readonly context: CudaBuildContext;
}

export function withReferenceProblem(
  report: Report,
  { file, lines }: Source,
  { lowered: { reference } }: Build,
  problem: Problem,
): Report {
  if (!reference) return report;
  const message = `The reference did not run. ${problem.cause} ${problem.remedy}`;
  const diagnostic = annotationDiagnostic(new AnnotationError(message, reference.span), file, lines);
  const severity = problem.kind === 'machine' ? 'warning' : 'error';
  return {
    ...report,
    reference: { name: reference.name, call: report.reference?.call, problem },
    diagnostics: [...(report.diagnostics ?? []), { ...diagnostic, severity }],
  };
}

async function traceOf(
  { benchmark, build, gpu, context }: CompiledLaunch,
  medianUs: number,
  request: StageRequest,
): Promise<Result['trace']> {
  const { services, settings, onProgress } = request;
  onProgress?.('Recording', 'recording');
  try {
    const cupti = findCupti(context.search, services.platform.environment, gpu.driverCudaVersion)?.library;
    if (cupti === undefined) throw missingCupti(settings);
    const launches = launchesToRecord(medianUs);
    const path = await recordTrace({ ...request, kernel: benchmark.kernel.name, cupti, build, launches });
    return { path, launches };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}

export function preparedLaunch(preparation: Preparation, launch: CompiledLaunch): Prepared {
  const { benchmark, build, gpu, context } = launch;
  const prepared: Prepared = {
    ...preparation,
    open: (request) => openSession(prepared, launch, request),
    withoutReference({ problem }) {
      const report = withReferenceProblem(preparation.report, benchmark.source, build, problem);
      return preparedLaunch({ ...preparation, report }, { ...launch, reference: undefined });
    },
    async followUp(measurement, request) {
      const { timing, warnings = [] } = measurement.report;
      if (!timing) return measurement;
      const report = {
        ...measurement.report,
        warnings: [...(await repeatWarnings(build, timing, request)), ...warnings],
        ...(request.recordTrace && { trace: await traceOf(launch, timing.medianUs, request) }),
      };
      return { ...measurement, report };
    },
    alternate: ({ code }, { timing }, request) =>
      alternateBuilds(prepared, launch, code, timing?.medianUs ?? 0, request),
    checkable: ({ platform, worker }) => ({
      gpu,
      checked: checkedBuild(platform, build),
      ownFile: (path) => context.unitOf(benchmark.source, benchmark.kernel).ownFile(path),
      discard: () => void worker.discard(),
    }),
    profilable: ({ platform }, { roofline }) => ({
      launchable: launchablePlan(platform, build.plan),
      startsProfiler: false,
      neededBytes: roofline?.work.bytes,
    }),
  };
  return prepared;
}
