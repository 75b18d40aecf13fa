// One launch in a process of its own, under one of NVIDIA's tools.
import type { Plan } from '../../core/launch/plan';
import type { PlacedBuffer } from '../../core/memcheck/findings';
import type { Overclaim } from '../../core/memcheck/verdict';
import * as protocol from '../../core/protocol/worker';
import { problemOf, type Problem } from '../../core/result/failure';
import { Child, workerCommand, type CallOptions, type ServerCommand } from '../system/child';
import { acquireGpu, DRIVER_LIMIT, type Turn } from '../gpu/worker';
import type { Platform } from '../system/platform';

interface Seen {
  readonly buffers: PlacedBuffer[];
  readonly overclaims: Overclaim[];
}

export interface Launchable {
  readonly server: ServerCommand;
  /** What needs no lock on the GPU. */
  readonly load?: (child: Child, signal: AbortSignal | undefined) => Promise<void>;
  /** Adds to `seen` even if it then fails. */
  readonly launch: (child: Child, options: CallOptions, seen: Seen) => Promise<void>;
}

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

/** The tools expand % in the paths of their reports. */
export const toolPath = (path: string): string => path.replaceAll('%', '%%');

export interface Launched extends Seen {
  readonly problem: Problem | undefined;
  /** The end of what the process wrote to its log. */
  readonly output: string;
}

/** It returns once the tool has ended. `options` are those of the launch itself. */
export async function launchUnder(
  platform: Platform,
  tool: readonly string[],
  launchable: Launchable,
  ordinal: number,
  { onWait, ...options }: CallOptions & Pick<Turn, 'onWait'>,
): Promise<Launched> {
  const { signal } = options;
  // What the kernel prints is in the log already, from its timing.
  const child = new Child({ ...platform, log: () => undefined }, launchable.server, tool);
  const seen: Seen = { buffers: [], overclaims: [] };
  let problem: Problem | undefined;
  try {
    await child.call(protocol.open, { ordinal }, { signal, limit: DRIVER_LIMIT });
    await launchable.load?.(child, signal);
    await acquireGpu(child, { signal, onWait });
    await launchable.launch(child, options, seen);
  } catch (error) {
    problem = problemOf(error);
  }
  if (problem?.kind === 'cancelled' || problem?.kind === 'timeout') await child.kill();
  else await child.stop();
  return { ...seen, problem, output: child.lastOutput };
}
