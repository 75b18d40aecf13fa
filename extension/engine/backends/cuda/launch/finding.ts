// Finds the launch of a CUDA kernel whose annotation has none: from its capture, or else by inference.
import { annotationOf } from '../../../../core/capture/annotation';
import { usesCapture } from '../../../../core/launch/checking';
import { captureFromProgram, type CaptureConditions } from '../capture/capturing';
import { Captures } from '../../../store/captures';
import { withFoundAnnotation } from './foundLaunch';
import type { Platform } from '../../../system/platform';
import { withInferredLaunch } from './inferredLaunch';
import type { CudaBenchmark } from '../benchmark';
import type { CudaBuildContext } from '../buildContext';

export function wantsCudaLaunch({ case: target, inference, capture, origin }: CudaBenchmark): boolean {
  if (target.errors.length > 0 || capture || inference) return false;
  return target.launch ? usesCapture(target) : origin !== 'annotation';
}

/** It stays without a launch if it asks for a capture and has none. */
export async function withCudaLaunch(
  platform: Platform,
  benchmark: CudaBenchmark,
  context: CudaBuildContext,
  conditions: CaptureConditions,
): Promise<CudaBenchmark> {
  const { source, kernel, case: target, command, origin } = benchmark;
  const saved = command
    ? await captureFromProgram(platform, benchmark, command, context, conditions)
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
  conditions.onProgress?.('Finding the launch');
  return withInferredLaunch(benchmark, context, platform, conditions.signal);
}
