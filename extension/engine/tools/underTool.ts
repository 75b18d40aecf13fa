// One launch in a process of its own, under one of NVIDIA's tools.
import type { PlacedBuffer } from '../../core/memcheck/findings';
import type { OversizedDescriptor } from '../../core/memcheck/verdict';
import * as protocol from '../../core/protocol/worker';
import { problemOf, type Problem } from '../../core/result/failure';
import { DRIVER_LIMIT } from '../gpu/limits';
import type { StageRequest } from '../gpu/services';
import { acquireGpu } from '../gpu/worker';
import { Child, type CallOptions, type Limit, type ServerCommand } from '../system/child';

interface Seen {
  readonly buffers: PlacedBuffer[];
  readonly oversized: OversizedDescriptor[];
}

export interface Launchable {
  readonly server: ServerCommand;
  /** Does the set-up that needs no lock on the GPU. */
  readonly load?: (child: Child, signal: AbortSignal | undefined) => Promise<void>;
  /** Adds to `seen` even if it then fails. */
  readonly launch: (child: Child, options: CallOptions, seen: Seen) => Promise<void>;
}

/** The tools expand % in the paths of their reports. */
export const toolPath = (path: string): string => path.replaceAll('%', '%%');

export interface Launched extends Seen {
  readonly problem: Problem | undefined;
  /** The end of what the process wrote to its log. */
  readonly output: string;
}

/** Lets two tools start up side by side, and launch in a given order. */
export interface LaunchOrder {
  /** The launch waits for this. It is cancelled if the request's signal has been aborted by then. */
  readonly launchesAfter?: Promise<unknown>;
  readonly onLaunched?: () => void;
}

/** It returns once the tool has ended. `limit` is for the launch itself. */
export async function launchUnder(
  tool: readonly string[],
  launchable: Launchable,
  limit: Limit,
  request: StageRequest & LaunchOrder,
): Promise<Launched> {
  const {
    services: { platform },
    settings,
    signal,
  } = request;
  // What the kernel prints is in the log already, from its timing.
  const child = new Child({ ...platform, log: () => undefined }, launchable.server, tool);
  const seen: Seen = { buffers: [], oversized: [] };
  let problem: Problem | undefined;
  try {
    await child.call(protocol.open, { ordinal: settings.gpu }, { signal, limit: DRIVER_LIMIT });
    await launchable.load?.(child, signal);
    await request.launchesAfter;
    await acquireGpu(child, request);
    await launchable.launch(child, { signal, limit }, seen);
    if (request.onLaunched) {
      // The next tool need not wait for this process to end.
      await child.call(protocol.release, {}, { signal, limit: DRIVER_LIMIT });
      request.onLaunched();
    }
  } catch (error) {
    problem = problemOf(error);
  }
  if (problem?.kind === 'cancelled' || problem?.kind === 'timeout') await child.kill();
  else await child.stop();
  return { ...seen, problem, output: child.lastOutput };
}
