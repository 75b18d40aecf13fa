// Finds out, without the profiler, whether a call leaves work on a stream that its samples do not wait for.
import * as protocol from '../../../core/protocol/runner';
import type { Timing } from '../../../core/result/result';
import { summarise } from '../../../core/statistics/summary';
import type { CallOptions, Child } from '../../system/child';

/** If joining every stream adds less than the sum of these, the first measurement missed no work. */
const JOIN_SLACK = { share: 0.05, us: 2 };
const TRIAL_SAMPLES = 3;
/** One sample of a slower call is precise enough. */
const SLOW_US = 10_000;

export const exceeds = (us: number, medianUs: number): boolean =>
  us > medianUs * (1 + JOIN_SLACK.share) + JOIN_SLACK.us;

/** `undecided` needs the profiler. */
export type StreamTrial = 'covered' | 'longer' | 'undecided';

/** Takes a few samples that wait for every stream, and compares them with the time. */
export async function tryJoiningStreams(
  child: Child,
  { streams, observation }: protocol.CallOutcome,
  { mode, gated, launchesPerSample, medianUs }: Timing,
  options: CallOptions,
): Promise<StreamTrial> {
  if (mode === 'graph' || streams === 'left') return 'covered';
  // JAX's callback to the host would be in such samples, and would hide any shorter work.
  if (streams === 'joined') return observation.libraries.includes('jax') ? 'undecided' : 'covered';
  const sampleCount = launchesPerSample * medianUs > SLOW_US ? 1 : TRIAL_SAMPLES;
  const request = { of: 'kernel', mode, gated, launchesPerSample, sampleCount, samplesPerFloor: 1 } as const;
  const samples = await child.call(protocol.sample, { request, joinsStreams: true }, options);
  // A driver before CUDA 12.5 cannot join streams behind a gate.
  if (samples.length === 0) return 'undecided';
  return exceeds(summarise(samples, launchesPerSample).medianUs, medianUs) ? 'longer' : 'covered';
}
