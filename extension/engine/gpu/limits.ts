// The time limits of calls to a process that uses the GPU.
import { Failure } from '../../core/result/failure';
import type { Settings } from '../../core/settings';
import type { CallOptions } from '../system/child';

/** The limit of every call that runs none of the user's code. */
export const DRIVER_LIMIT = {
  ms: 120_000,
  failure: new Failure(
    'machine',
    'The driver has not answered for two minutes.',
    'Check the GPU with `nvidia-smi`.',
  ),
};

interface LaunchLimits {
  /** Whether a sample has several launches. */
  readonly isBatched: boolean;
  /** The options for a call that runs `count` launches. */
  readonly forLaunches: (count: number, moreMs?: number) => CallOptions;
  /** The options for a round of samples. */
  readonly forRound: CallOptions;
}

export function launchLimits(
  { timeoutSeconds, mode }: Settings,
  signal: AbortSignal | undefined,
): LaunchLimits {
  const failure = new Failure(
    'timeout',
    `The kernel did not finish within the time limit of ${timeoutSeconds} s, and was stopped.`,
    'Look for a loop or a wait that never ends, or raise the time limit.',
    'launch-timeout',
  );
  const forLaunches = (count: number, moreMs = 0): CallOptions => ({
    signal,
    limit: { ms: count * timeoutSeconds * 1000 + moreMs, failure },
  });
  const isBatched = mode === 'batch' || mode === 'graph';
  // A slow kernel's round is one sample: a launch or two, and as many again to upload a graph.
  return { isBatched, forLaunches, forRound: forLaunches(isBatched ? 5 : 2) };
}
