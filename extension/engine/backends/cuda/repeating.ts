// Finds out whether identical launches give identical output.
import * as protocol from '../../../core/protocol/worker';
import type { Warning } from '../../../core/result/result';
import { quoted, warnings } from '../../../core/result/warnings';
import type { Settings } from '../../../core/settings';
import type { Build } from './build';
import { DRIVER_LIMIT, type OpenWorker } from '../../gpu/worker';
import { launchLimits, usingWorker } from './timing';

export const LONGEST_REPEATED_US = 1e6;

/** Atomics, the order of the device's heap, and what a kernel learns of the time or of its place on the GPU. */
const VARIES_BY_DESIGN =
  /\b(?:atom|red|cp\.reduce|multimem)\.|\bmalloc\b|%(?:clock|globaltimer|smid|warpid|gridid)/;

/** A capture's own reruns have told already, and a kernel that prints would fill the log again. */
export const mustRepeat = ({ ptx, replay }: Build): boolean =>
  !replay && !ptx.includes('vprintf') && !VARIES_BY_DESIGN.test(ptx);

/** On a worker that holds the GPU's lock, which it releases. */
export function repeatWarnings(
  worker: OpenWorker,
  { plan }: Build,
  settings: Settings,
  signal: AbortSignal,
): Promise<Warning[]> {
  return usingWorker(worker, async () => {
    const { child } = worker;
    await child.call(protocol.prepare, { plan, leaveEmptyUnwritten: false }, { signal, limit: DRIVER_LIMIT });
    const forLaunches = launchLimits(settings, signal);
    const { differs } = await child.call(protocol.repeat, {}, forLaunches(2, DRIVER_LIMIT.ms));
    const names = plan.allocations.flatMap(({ name }, i) => (differs[i] ? name : []));
    return warnings([
      names.length,
      'nondeterministic',
      `Two identical launches left different values in ${quoted(names)}, although the kernel has no atomics.`,
      'Look for a missing barrier, two threads that write one place, or a read of memory that nothing wrote.',
    ]);
  });
}
