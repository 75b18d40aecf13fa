// Times from an event timer whose readings lie on a coarse grid, as those of most GPUs other than Hopper do.
//
// A launch starts anywhere between two ticks. So a time of 3.3 steps reads as 3 steps in seven samples of
// ten, and as 4 in the others. The median of such readings is up to half a step off, but their mean is right.
import { groupBy, sum } from '../aggregation';
import { median, quantile, smoothMedian } from './quantiles';

/** For finer steps than this, the usual estimate is good enough. */
const LEAST_STEP_US = 0.5;
/**
 * Some timers mix fine readings with coarse ones. These are the least shares on the grid: of each series, and
 * of the readings that are far from the commonest. A fine timer has one reading in 32 there by chance.
 */
const LEAST_ON_GRID = { series: 0.15, far: 0.4 };
/** The step is looked for between this many of the most frequent readings. */
const FREQUENT_READINGS = 4;
/** The driver gives a reading as a float of milliseconds. */
const roundingOf = (us: number): number => 0.008 + us * 2 ** -22;

/** The readings that occur more than once, to the nanosecond, with the most frequent first. */
function repeatedIn(readings: Float64Array): number[] {
  return [...groupBy(readings, (us) => Math.round(us * 1000))]
    .filter(([, same]) => same.length > 1)
    .sort((a, b) => b[1].length - a[1].length)
    .map(([ns]) => ns / 1000);
}

function shareOnGrid(readings: readonly number[], stepUs: number): number {
  const onGrid = readings.filter((us) => Math.abs(us - stepUs * Math.round(us / stepUs)) <= roundingOf(us));
  return onGrid.length / readings.length;
}

function gapsBetween(values: readonly number[]): number[] {
  return values.flatMap((us, i) =>
    values.slice(0, i).map((other) => Math.round(1000 * Math.abs(us - other)) / 1000),
  );
}

/** The coarse step that readings of each series are multiples of, if they were seen to take it. */
export function learnGrid(...series: Float64Array[]): number | undefined {
  const found = series.map((readings) => ({ readings: [...readings], repeated: repeatedIn(readings) }));
  const isGrid = (stepUs: number): boolean => {
    const far = found.flatMap(({ readings, repeated: [commonest = 0] }) =>
      readings.filter((us) => Math.abs(us - commonest) > stepUs / 2),
    );
    return (
      shareOnGrid(far, stepUs) >= LEAST_ON_GRID.far &&
      found.every(({ readings }) => shareOnGrid(readings, stepUs) >= LEAST_ON_GRID.series)
    );
  };
  const steps = found.flatMap(({ repeated }) => gapsBetween(repeated.slice(0, FREQUENT_READINGS)));
  return steps.filter((stepUs) => stepUs >= LEAST_STEP_US).find(isGrid);
}

export interface Estimate {
  readonly us: number;
  /** Half the width of the estimate's 95% interval. */
  readonly marginUs: number;
}

/**
 * Drops outliers if the readings span few steps. The estimate is then their mean, which one far reading would
 * shift.
 */
function withoutOutliers(sorted: Float64Array, stepUs: number): Float64Array {
  const centreUs = smoothMedian(sorted, stepUs);
  const spreadUs = median([...sorted].map((us) => Math.abs(us - centreUs)));
  const reachUs = spreadUs > stepUs ? Infinity : 1.25 * stepUs + 3 * spreadUs;
  return sorted.filter((us) => Math.abs(us - centreUs) <= reachUs);
}

/**
 * The typical time behind the readings: their mean if they span two steps, and their median if they span
 * many.
 */
export function estimateOnGrid(sorted: Float64Array, stepUs: number): Estimate {
  const kept = withoutOutliers(sorted, stepUs);
  const reachUs = stepUs + roundingOf(quantile(kept, 0.5));
  const us = smoothMedian(kept, reachUs);

  // This is the standard error of Huber's estimator.
  const errors = [...kept].map((each) => Math.min(Math.abs(each - us), reachUs));
  const nearCount = Math.max(errors.filter((error) => error < reachUs).length, 1);
  const standardErrorUs = Math.sqrt(sum(errors.map((error) => error ** 2))) / nearCount;
  // A neighbouring step with a chance of up to 3 in n may not have appeared in n readings, so the margin
  // allows for it.
  return { us, marginUs: Math.hypot(1.96 * standardErrorUs, (3 * stepUs) / kept.length) };
}
