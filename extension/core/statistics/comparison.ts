import type { Timing } from '../result/result';
import { LEAST_DETECTABLE_US } from './summary';

/** Two runs of one launch differ by up to this, however narrow their intervals. */
const LEAST_SHARE = 0.01;

export function marginUs({ medianIntervalUs, minUs, maxUs }: Timing): number {
  const [low, high] = medianIntervalUs ?? [minUs, maxUs];
  return (high - low) / 2;
}

/** Whether the two times are too close to say which is shorter. */
export function isWithinNoise(a: Timing, b: Timing): boolean {
  const noiseUs = Math.max(
    LEAST_DETECTABLE_US,
    LEAST_SHARE * Math.min(a.medianUs, b.medianUs),
    Math.hypot(marginUs(a), marginUs(b)),
  );
  return Math.abs(a.medianUs - b.medianUs) <= noiseUs;
}
