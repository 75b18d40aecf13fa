import { CLASSES, type WorkClass } from '../kernelNames';
import { nameOf } from '../model';
import type { Side } from './difference';
import type { Origin } from './origins';
import type { Period, Subject } from './periods';

/** One trace's calls of one kernel from one origin. Matching never divides a group. */
export interface CallGroup {
  readonly side: Side;
  /** The kernel's full name. */
  readonly kernel: string;
  readonly class: WorkClass;
  readonly origin: Origin | undefined;
  readonly slices: number[];
  gpuUs: number;
}

export function callGroupsOf(
  { trace, origins }: Subject,
  periods: readonly Period[],
  side: Side,
): CallGroup[] {
  const byOrigin = new Map<Origin | undefined, Map<number, CallGroup>>();
  for (const { work } of periods) {
    for (const slice of work) {
      const origin = origins.of(slice);
      let byName = byOrigin.get(origin);
      if (!byName) byOrigin.set(origin, (byName = new Map<number, CallGroup>()));
      let group = byName.get(trace.name[slice]!);
      if (!group) {
        const workClass = CLASSES[trace.workClass[slice]! - 1] ?? 'other';
        group = { side, kernel: nameOf(trace, slice), class: workClass, origin, slices: [], gpuUs: 0 };
        byName.set(trace.name[slice]!, group);
      }
      group.slices.push(slice);
      group.gpuUs += trace.durationUs[slice]!;
    }
  }
  return [...byOrigin.values()].flatMap((byName) => [...byName.values()]);
}
