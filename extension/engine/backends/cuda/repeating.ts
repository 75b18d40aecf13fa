// Finds out whether identical launches give identical output.
import { variesByDesign } from '../../../core/counts/confirming';
import * as protocol from '../../../core/protocol/worker';
import { problemOf } from '../../../core/result/failure';
import type { Timing, Warning } from '../../../core/result/result';
import { quoted, warnings } from '../../../core/result/warnings';
import { DRIVER_LIMIT, launchLimits } from '../../gpu/limits';
import type { StageRequest } from '../../gpu/services';
import { holdingGpu } from '../../gpu/worker';
import type { Build } from './build';

const LONGEST_REPEATED_US = 1e6;

/** It never throws: a failure is only logged, because the time stands and memcheck comes next. */
export async function repeatWarnings(
  { plan, ptx, replay, hostFunction }: Build,
  { medianUs }: Timing,
  request: StageRequest,
): Promise<Warning[]> {
  // The code of a host function's other kernels is not known, and may have atomics.
  if (hostFunction && hostFunction.steps.length > 1) return [];
  // A capture was repeated when it was made, and a kernel that prints would fill the log again.
  if (replay || ptx.includes('vprintf') || variesByDesign(ptx) || medianUs > LONGEST_REPEATED_US) return [];
  const { services, settings, signal } = request;
  try {
    const { child } = await services.worker.openFor(plan, settings.gpu, signal);
    const { differs } = await holdingGpu(child, request, 0, async () => {
      await child.call(
        protocol.prepare,
        { plan, leaveEmptyUnwritten: false },
        { signal, limit: DRIVER_LIMIT },
      );
      return child.call(protocol.repeat, {}, launchLimits(settings, signal).forLaunches(2, DRIVER_LIMIT.ms));
    });
    const names = plan.allocations.flatMap(({ name }, i) => (differs[i] ? name : []));
    return warnings([
      names.length,
      'nondeterministic',
      `Two identical launches left different values in ${quoted(names)}, although the kernel has no atomics.`,
      'Look for a missing barrier, two threads that write one place, or a read of memory that nothing wrote.',
    ]);
  } catch (error) {
    if (!signal?.aborted)
      services.platform.log(`The launch could not be repeated. ${problemOf(error).cause}\n`);
    return [];
  }
}
