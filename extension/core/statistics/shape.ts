import { ascending, quantile } from './quantiles';

const MIN_SAMPLES_FOR_PEAKS = 20;
const MIN_PEAK_SHARE = 0.15;

/**
 * The medians of two groups of values, if the gap between them is wider than either group and than
 * `leastGap`.
 */
export function findTwoPeaks(values: readonly number[], leastGap: number): [number, number] | undefined {
  if (values.length < MIN_SAMPLES_FOR_PEAKS) return undefined;
  const sorted = ascending(values);
  let best: { gap: number; peaks: [number, number] } | undefined;
  const step = Math.ceil(sorted.length / 200);
  for (
    let split = Math.ceil(MIN_PEAK_SHARE * sorted.length);
    split <= (1 - MIN_PEAK_SHARE) * sorted.length;
    split += step
  ) {
    const [low, high] = [sorted.subarray(0, split), sorted.subarray(split)];
    const gap = quantile(high, 0.1) - quantile(low, 0.9);
    const width = Math.max(
      quantile(low, 0.9) - quantile(low, 0.1),
      quantile(high, 0.9) - quantile(high, 0.1),
    );
    if (gap > Math.max(width, leastGap, best?.gap ?? 0))
      best = { gap, peaks: [quantile(low, 0.5), quantile(high, 0.5)] };
  }
  return best?.peaks;
}

/** Fewer slow samples than this, or a smaller share, may be other work on the machine. */
const LEAST_SLOW = { count: 3, share: 0.01 };
/** Launch jitter does not reach this far above twice the median. */
const SLOW_MARGIN_US = 2;
const UNEVEN_MEAN = 1.2;

/** If a few calls do extra work that the median leaves out, gives their share and the mean of all calls. */
export function unevennessOf({
  samplesUs,
  medianUs,
}: {
  readonly samplesUs: readonly number[];
  readonly medianUs: number;
}): { share: number; meanUs: number } | undefined {
  const count = samplesUs.filter((us) => us > 2 * medianUs + SLOW_MARGIN_US).length;
  const share = count / samplesUs.length;
  const meanUs = samplesUs.reduce((sum, us) => sum + us, 0) / samplesUs.length;
  const recurs = count >= LEAST_SLOW.count && share >= LEAST_SLOW.share;
  return recurs && meanUs > UNEVEN_MEAN * medianUs + SLOW_MARGIN_US ? { share, meanUs } : undefined;
}

export interface Histogram {
  readonly start: number;
  readonly width: number;
  readonly counts: number[];
  /** Values too far out to draw without squashing the rest. */
  readonly outliers: number;
}

const MAX_BINS = 40;

function withoutOutliers(values: readonly number[], step: number): Float64Array {
  const sorted = ascending(values);
  const reach = Math.max(3 * (quantile(sorted, 0.9) - quantile(sorted, 0.1)), 10 * step);
  return sorted.filter(
    (value) => value >= quantile(sorted, 0.1) - reach && value <= quantile(sorted, 0.9) + reach,
  );
}

/**
 * Bins are whole multiples of the timer's `step`, since otherwise some bins would be empty by construction.
 */
function binned(
  sorted: Float64Array,
  step: number,
  wanted: number,
  counted = sorted,
): Omit<Histogram, 'outliers'> {
  const range = quantile(sorted, 1) - quantile(sorted, 0);
  const width = step * Math.max(Math.ceil(range / step / wanted), 1);
  const start = quantile(sorted, 0) - step / 2;
  const counts = new Array<number>(Math.floor((range + step / 2) / width) + 1).fill(0);
  for (const value of counted) {
    const bin = Math.min(Math.floor((value - start) / width), counts.length - 1);
    counts[bin] = (counts[bin] ?? 0) + 1;
  }
  return { start, width, counts };
}

export function histogram(values: readonly number[], step: number): Histogram {
  const kept = withoutOutliers(values, step);
  const wanted = Math.min(Math.max(Math.ceil(2 * Math.sqrt(kept.length)), 5), MAX_BINS);
  return { ...binned(kept, step, wanted), outliers: values.length - kept.length };
}

/** Several sets in the same bins, each as shares of its own size. */
export function sharedHistograms(
  sets: readonly (readonly number[])[],
  step: number,
): { start: number; width: number; shares: number[][] } {
  const kept = sets.map((values) => withoutOutliers(values, step));
  const all = ascending(kept.flatMap((values) => [...values]));
  const { start, width } = binned(all, step, MAX_BINS);
  const shares = kept.map((values, i) =>
    binned(all, step, MAX_BINS, values).counts.map((count) => count / (sets[i]?.length ?? 1)),
  );
  return { start, width, shares };
}
