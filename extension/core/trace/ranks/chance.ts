// Estimates how far one rank's total wait differs from the others' by chance alone.
import { groupBy, sum } from '../../aggregation';
import { ascending, median } from '../../statistics/quantiles';
import type { StepWaits } from './rankWait';

/** Pairs of steps are compared among this many. */
const MAX_STEPS = 200;
/** Turns the lower quartile of the distances between normal values into their standard deviation. */
const QUARTILE_TO_DEVIATION = 2.2;

const mean = (values: readonly number[]): number => sum(values) / values.length;
const squares = (values: readonly number[]): number => {
  const centre = mean(values);
  return sum(values.map((value) => (value - centre) ** 2));
};

const freedomOf = (steps: readonly StepWaits[], others: number): number =>
  Math.max(steps.length - 1, 1) * Math.max(others - 1, 1);

/** How the ranks that are not late vary among themselves. A steady difference between them is not chance. */
function amongOthersUs(steps: readonly StepWaits[], late: readonly number[], others: number): number {
  const excesses = steps.flatMap(({ ranks }) => {
    const own = ranks.filter(({ trace }) => !late.includes(trace.rank));
    const centreUs = mean(own.map(({ spareUs }) => spareUs));
    return own.map(({ trace, spareUs }) => ({ rank: trace.rank, us: spareUs - centreUs }));
  });
  const sets = steps.length > 1 ? [...groupBy(excesses, ({ rank }) => rank).values()] : [excesses];
  const variance = sum(sets.map((set) => squares(set.map(({ us }) => us)))) / freedomOf(steps, others);
  return Math.sqrt(variance * (1 + 1 / others));
}

/** How the difference between two ranks varies from step to step, leaving aside a few unusual steps. */
function betweenTwoUs(steps: readonly StepWaits[], late: readonly number[]): number {
  const leadsUs = steps.slice(0, MAX_STEPS).flatMap(({ ranks }) => {
    const [own = NaN, other = NaN] = [true, false].map((isLate) =>
      median(ranks.filter(({ trace }) => late.includes(trace.rank) === isLate).map(({ spareUs }) => spareUs)),
    );
    return Number.isNaN(other - own) ? [] : other - own;
  });
  const distances = ascending(
    leadsUs.flatMap((us, i) => leadsUs.slice(0, i).map((other) => Math.abs(us - other))),
  );
  // Two steps give one distance, which is no quartile.
  if (distances.length < 2) return (distances[0] ?? 0) / Math.SQRT2;
  return QUARTILE_TO_DEVIATION * distances[distances.length >> 2]!;
}

/**
 * The longest total wait that may be chance. It is three standard deviations, and more where few values give the
 * deviation, much as with Student's t. It is 0 for two ranks in one step, which show nothing of it.
 */
export function chanceUs(steps: readonly StepWaits[], late: readonly number[]): number {
  const all = new Set(steps.flatMap(({ ranks }) => ranks.map(({ trace }) => trace.rank)));
  const others = all.size - late.length;
  const deviationUs = others > 1 ? amongOthersUs(steps, late, others) : betweenTwoUs(steps, late);
  return (3 + 6 / freedomOf(steps, others)) * Math.sqrt(steps.length) * deviationUs;
}
