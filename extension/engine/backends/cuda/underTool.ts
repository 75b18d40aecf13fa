// A CUDA launch as compute-sanitizer and Nsight Compute run it.
import { volume, type Plan } from '../../../core/launch/plan';
import { withFewBlocks, withoutRandomValues } from '../../../core/memcheck/plans';
import * as protocol from '../../../core/protocol/worker';
import { DRIVER_LIMIT } from '../../gpu/limits';
import { workerCommand } from '../../system/child';
import type { Platform } from '../../system/platform';
import type { Checked } from '../../tools/sanitizer';
import type { Launchable } from '../../tools/underTool';
import type { Build } from './build';

export function launchablePlan(platform: Platform, plan: Plan, leaveEmptyUnwritten = false): Launchable {
  return {
    server: workerCommand(platform, 'measure'),
    launch: async (child, options, { buffers }) => {
      const request = { plan, leaveEmptyUnwritten };
      const { addresses } = await child.call(protocol.prepare, request, { ...options, limit: DRIVER_LIMIT });
      buffers.push(
        ...plan.allocations.map((allocation, i) => ({ ...allocation, address: BigInt(addresses[i] ?? 0) })),
      );
      await child.call(protocol.check, { survey: 'none' }, options);
    },
  };
}

export function checkedBuild(
  platform: Platform,
  { plan: timed, binaryDigest, replay, ptx, report }: Build,
): Checked {
  const usesShared = report.resources.staticSharedBytes + timed.sharedBytes > 0;
  const checkedOf = (plan: Plan): Checked => ({
    identity: { ...plan, binaryPath: binaryDigest, doubt: replay?.doubt },
    doubt: replay?.doubt,
    launchableBy: (tool) => launchablePlan(platform, plan, tool === 'initcheck'),
    blocks: volume(plan.grid) < volume(timed.grid) ? volume(plan.grid) : undefined,
    forRaces: usesShared ? (mostBlocks) => checkedOf(withFewBlocks(plan, ptx, mostBlocks)) : undefined,
    onZeros: () => checkedOf(withoutRandomValues(plan)),
  });
  // The sanitizer sees no bounds inside a mapping, so each buffer gets its own allocation if possible.
  return checkedOf(timed.addresses === 'preferred' ? { ...timed, addresses: undefined } : timed);
}
