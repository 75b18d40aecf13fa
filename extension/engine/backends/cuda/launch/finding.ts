// Finds the launch of a CUDA kernel whose annotation has none: from its capture, or else by inference.
import { annotationOf } from '../../../../core/capture/annotation';
import { usesCapture } from '../../../../core/launch/checking';
import { Captures } from '../../../store/captures';
import { codeDependency } from '../../../store/dependencies';
import type { PrepareRequest } from '../../prepared';
import type { CudaBenchmark } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { captureFromProgram } from '../capture/capturing';
import { withFoundAnnotation } from './foundLaunch';
import { infer } from './inference';

export function wantsCudaLaunch({ case: target, inference, capture, origin }: CudaBenchmark): boolean {
  if (target.errors.length > 0 || capture || inference) return false;
  return target.launch ? usesCapture(target) : origin !== 'annotation';
}

/** A benchmark that asks for a capture and has none stays without a launch. */
export async function withCudaLaunch(
  benchmark: CudaBenchmark,
  request: PrepareRequest,
): Promise<CudaBenchmark> {
  if (!wantsCudaLaunch(benchmark)) return benchmark;
  const { source, kernel, case: target, command, origin } = benchmark;
  // A missing compiler is reported before a missing capture.
  await CudaBuildContext.of(request);
  const saved = command
    ? await captureFromProgram(benchmark, command, request)
    : origin === 'inferred' || (benchmark.instance !== undefined && !target.launch)
      ? undefined
      : new Captures(request.services.platform.environment).find(source.file, kernel.qualifiedName);
  if (saved && target.launch) return { ...benchmark, capture: { saved, variables: [] } };
  if (saved) {
    const { case: found, ...text } = withFoundAnnotation(
      benchmark,
      annotationOf(kernel, saved.launch),
      'captured',
    );
    return { ...benchmark, case: found, capture: { saved, ...text } };
  }
  if (target.launch || origin === 'captured') return benchmark;
  request.onProgress?.('Finding the launch', 'finding-launch');
  return withInferredLaunch(benchmark, request);
}

/** Gives the benchmark with an inferred launch, or with the reason why it has none. */
async function withInferredLaunch(benchmark: CudaBenchmark, request: PrepareRequest): Promise<CudaBenchmark> {
  const { source, kernel } = benchmark;
  const found = await infer(benchmark, request);
  const { instance, isInstanceAssumed, files, offers, reachedCode } = found;
  const dependencies = files.flatMap(({ path, text }) =>
    path === source.file ? [] : codeDependency(path, text),
  );
  const common = { instance: instance && kernel.qualifiedName + instance, isInstanceAssumed, ...offers };
  if ('reason' in found)
    return {
      ...benchmark,
      dependencies,
      inference: { ...common, reason: found.reason, assumptions: [], variables: [] },
    };

  const isFixed = found.isFixed && benchmark.case.definitions.size === 0 && !benchmark.overrides?.length;
  const { case: target, ...text } = withFoundAnnotation(
    { ...benchmark, reachedCode },
    found.annotation,
    'inferred',
  );
  return {
    ...benchmark,
    reachedCode,
    case: target,
    dependencies,
    inference: {
      ...common,
      ...text,
      site: found.site,
      assumptions: found.assumptions,
      ...(isFixed && { isFixed }),
    },
  };
}
