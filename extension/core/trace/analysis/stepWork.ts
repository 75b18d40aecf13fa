// Gives each step its part of a device's time. The GPU may lag far behind the host.
import { endOf, type Device, type TimeRange, type Trace } from '../model';

export interface StepWork extends TimeRange {
  /** The work that the step launched, by start time. */
  readonly work: Uint32Array;
}

/**
 * A step starts on the device once its mark has begun and the earlier work has ended. It ends once both its
 * mark and its own work have ended. Steps that launched nothing on the device are left out.
 */
export function stepWorkOf(trace: Trace, { work }: Device): StepWork[] {
  const found = new Map<number, { freeUs: number; own: number[]; endUs: number }>();
  let freeUs = -Infinity;
  for (let i = 0; i < work.length && trace.steps.length > 0; i++) {
    const slice = work[i]!;
    const step = trace.step[slice]!;
    if (step >= 0) {
      let part = found.get(step);
      if (!part) found.set(step, (part = { freeUs, own: [], endUs: trace.steps[step]!.endUs }));
      part.own.push(slice);
      part.endUs = Math.max(part.endUs, endOf(trace, slice));
    }
    freeUs = Math.max(freeUs, endOf(trace, slice));
  }
  const parts = Array.from(found, ([step, { own, endUs, ...part }]) => ({
    startUs: Math.min(Math.max(trace.steps[step]!.startUs, part.freeUs), trace.startUs[own[0]!]!),
    endUs,
    work: Uint32Array.from(own),
  }));
  return parts.sort((a, b) => a.startUs - b.startUs);
}
