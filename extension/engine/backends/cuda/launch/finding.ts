// Finds the launch of a CUDA kernel whose annotation has none: from its capture, or else by inference.
import { annotationOf } from '../../../../core/capture/annotation';
import { usesCapture } from '../../../../core/launch/checking';
import { Captures } from '../../../store/captures';
import type { PrepareRequest } from '../../prepared';
import type { CudaBenchmark } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { captureFromProgram } from '../capture/capturing';
import { withFoundAnnotation } from './foundLaunch';
import { withInferredLaunch } from './inferredLaunch';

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
  const { platform } = request.services;
  const context = await CudaBuildContext.of(request);
  const saved = command
    ? await captureFromProgram(platform, benchmark, command, context, request)
    : origin === 'inferred'
      ? undefined
      : new Captures(platform.environment).find(source.file, kernel.qualifiedName);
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
  return withInferredLaunch(benchmark, context, platform, request.signal);
}
