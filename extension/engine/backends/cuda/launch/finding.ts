// Finds the launch of a CUDA kernel whose annotation has none: from its capture, or else by inference.
import { annotationOf } from '../../../../core/capture/annotation';
import { usesCapture } from '../../../../core/launch/checking';
import { captureFromProgram, type CaptureConditions } from '../capture/capturing';
import { Captures } from '../../../store/captures';
import { withFoundAnnotation } from './foundLaunch';
import type { Host } from '../../../system/host';
import { withInferredLaunch } from './inferredLaunch';
import type { Subject } from '../subject';
import type { Workshop } from '../buildContext';

export function wantsCudaLaunch({ case: target, inference, capture, origin }: Subject): boolean {
  if (target.errors.length > 0 || capture || inference) return false;
  return target.launch ? usesCapture(target) : origin !== 'annotation';
}

/** It stays without a launch if it asks for a capture and has none. */
export async function withCudaLaunch(
  host: Host,
  subject: Subject,
  workshop: Workshop,
  conditions: CaptureConditions,
): Promise<Subject> {
  const { source, kernel, case: target, command, origin } = subject;
  const saved = command
    ? await captureFromProgram(host, subject, command, workshop, conditions)
    : origin === 'inferred'
      ? undefined
      : new Captures(host.environment).find(source.file, kernel.qualifiedName);
  if (saved && target.launch) return { ...subject, capture: { saved, variables: [] } };
  if (saved) {
    const { case: found, ...text } = withFoundAnnotation(
      subject,
      annotationOf(kernel, saved.launch),
      'captured',
    );
    return { ...subject, case: found, capture: { saved, ...text } };
  }
  if (target.launch || origin === 'captured') return subject;
  conditions.onProgress?.('Finding the launch');
  return withInferredLaunch(subject, workshop, host, conditions.signal);
}
