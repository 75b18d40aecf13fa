import type { Baseline, Distribution, Timing } from '../result/result';
import { sum } from '../aggregation';
import { ascending, medianInterval, quantile } from './quantiles';
import { unevennessOf } from './shape';
import { LEAST_DETECTABLE_US } from './summary';

/** Two runs of one launch differ by up to this, however narrow their intervals. */
const LEAST_SHARE = 0.01;

/** Two processes, or two placements of its buffers, can read a small kernel this far apart. No interval shows that. */
export const LEAST_CHANGE_APART_US = 0.15;

/**
 * The placement of its buffers moves a short kernel's time by up to 4%, which no interval shows. Between two
 * processes, a smaller change is at best unclear.
 */
export const placementUs = ({ medianUs }: Distribution): number => Math.min(0.04 * medianUs, 0.5);

export function marginUs({ medianIntervalUs, minUs, maxUs }: Distribution): number {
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

/** A change counts once its whole interval is beyond 1%, `leastChangeUs` and `doubtfulUs`. */
export function judgeChange(
  older: Distribution,
  newer: Distribution,
  leastChangeUs: number,
  doubtfulUs = 0,
): Pick<Baseline, 'verdict' | 'ratio' | 'ratioInterval'> {
  const [changeUs, errorUs] = [newer.medianUs - older.medianUs, Math.hypot(marginUs(older), marginUs(newer))];
  const leastUs = Math.max(LEAST_SHARE * older.medianUs, leastChangeUs);
  const isClear = Math.abs(changeUs) - errorUs > Math.max(leastUs, doubtfulUs);
  const isSame = Math.abs(changeUs) + errorUs <= leastUs;
  // A median leaves out uneven work, so the faster side, or both in a tie, must have even work.
  const trusted = isClear ? [changeUs > 0 ? older : newer] : [older, newer];
  if (trusted.some(unevennessOf)) return { verdict: 'unclear' };
  // A bound can show that its side is the faster one, but not that it is the slower.
  if (isClear && (changeUs > 0 ? newer : older).belowUs !== undefined) return { verdict: 'unclear' };
  const verdict = isClear ? (changeUs > 0 ? 'slower' : 'faster') : isSame ? 'same' : 'unclear';
  if ((older.belowUs ?? newer.belowUs) !== undefined) return { verdict };
  const ratio = newer.medianUs / older.medianUs;
  // With few samples, their range was used as the margin above, but it is not a 95% interval.
  if (!older.medianIntervalUs || !newer.medianIntervalUs) return { verdict, ratio };
  const error = ratio * Math.hypot(marginUs(older) / older.medianUs, marginUs(newer) / newer.medianUs);
  return { verdict, ratio, ratioInterval: [Math.max(ratio - error, 0), ratio + error] };
}

/** The median of all the samples, and the bounds of its interval. */
function pooledMedian(
  turns: readonly Distribution[],
  sorted: Float64Array,
  stepUs: number,
): [number, number[]] {
  if (!turns.some(({ isBetweenSteps }) => isBetweenSteps)) {
    const medianUs = Math.max(quantile(sorted, 0.5), 0);
    return [medianUs, [...(medianInterval(sorted) ?? []), medianUs - stepUs / 2, medianUs + stepUs / 2]];
  }
  // The samples of a coarse timer have no useful median, so the turns' own estimates are averaged.
  const meanUs = sum(turns.map((turn) => turn.medianUs)) / turns.length;
  const errorUs = Math.hypot(...turns.map(marginUs)) / turns.length;
  return [meanUs, [meanUs - errorUs, meanUs + errorUs]];
}

/** Combines several measurements of one launch. The combined interval also spans their medians. */
export function pooled(turns: readonly Distribution[]): Distribution {
  const samplesUs = turns.flatMap((turn) => turn.samplesUs);
  const sorted = ascending(samplesUs);
  const resolutionUs = Math.min(...turns.map((turn) => turn.resolutionUs));
  const [medianUs, own] = pooledMedian(turns, sorted, resolutionUs);
  const bounds = [...own, ...turns.map((turn) => turn.medianUs)];
  const belowUs = turns.flatMap((turn) => turn.belowUs ?? []);
  return {
    medianUs,
    medianIntervalUs: medianInterval(sorted) && [Math.min(...bounds), Math.max(...bounds)],
    belowUs: belowUs.length > 0 ? Math.max(...belowUs, medianUs) : undefined,
    minUs: quantile(sorted, 0),
    maxUs: quantile(sorted, 1),
    resolutionUs,
    samplesUs,
  };
}
