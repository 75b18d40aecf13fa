// Estimates how far one rank's total wait differs from the others' by chance alone.
import { groupBy, mean, squaredDeviations, sum } from '../../aggregation';
import { ascending, median } from '../../statistics/quantiles';
import { activityOf } from './differences';
import type { StepWaits } from './rankWait';

/** Pairs of steps are compared among this many. */
const MAX_STEPS = 200;
/** Turns the lower quartile of the distances between normal values into their standard deviation. */
const QUARTILE_TO_DEVIATION = 2.2;

/** The kernels' variation is taken from the longest kernels, if there are enough, and from a few other ranks. */
const [LEAST_KERNELS, MAX_KERNELS, MAX_OTHERS] = [6, 20, 8];
/** More than the usual three, because the latest of all ranks is tested, and the deviation is an estimate. */
const KERNEL_DEVIATIONS = 5;
/** From this many steps, a wait of this many times the steps' own limit is no chance, whatever the kernels show. */
const [MANY_STEPS, CLEAR_FACTOR] = [5, 2];

/** A standard deviation that up to half of the values cannot change, however far off they are. */
function robustDeviation(values: readonly number[]): number {
  const distances = ascending(
    values.flatMap((value, i) => values.slice(0, i).map((other) => Math.abs(value - other))),
  );
  // Two values give one distance, which is no quartile.
  if (distances.length < 2) return (distances[0] ?? 0) / Math.SQRT2;
  return QUARTILE_TO_DEVIATION * distances[distances.length >> 2]!;
}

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
  const variance =
    sum(sets.map((set) => squaredDeviations(set.map(({ us }) => us)))) / freedomOf(steps, others);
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
  return robustDeviation(leadsUs);
}

/**
 * The longest total wait that the steps' variation may explain. It is three standard deviations, and more where few values give the
 * deviation, much as with Student's t. It is 0 for two ranks in one step, which show nothing of it.
 */
function stepChanceUs(steps: readonly StepWaits[], late: readonly number[]): number {
  const all = new Set(steps.flatMap(({ ranks }) => ranks.map(({ trace }) => trace.rank)));
  const others = all.size - late.length;
  const deviationUs = others > 1 ? amongOthersUs(steps, late, others) : betweenTwoUs(steps, late);
  return (3 + 6 / freedomOf(steps, others)) * Math.sqrt(steps.length) * deviationUs;
}

function kernelTimesOf(steps: readonly StepWaits[], rank: number): Map<string, number> {
  const work = activityOf(steps, rank).filter(({ kind, us }) => kind === 'work' && us > 0);
  const rows = groupBy(work, ({ name, operator }) => `${name}\n${operator ?? ''}`);
  return new Map(Array.from(rows, ([key, totals]) => [key, sum(totals.map(({ us }) => us))]));
}

/**
 * The longest total wait that the kernels' variation may explain. A few steps show little of chance, but each
 * has many kernels. A slow GPU changes all their times by one factor, and a slow kernel changes only a few, so
 * the spread of those factors is chance.
 */
function kernelChanceUs(steps: readonly StepWaits[], late: readonly number[]): number {
  const all = new Set(steps.flatMap(({ ranks }) => ranks.map(({ trace }) => trace.rank)));
  const others = [...all]
    .filter((rank) => !late.includes(rank))
    .slice(0, MAX_OTHERS)
    .map((rank) => kernelTimesOf(steps, rank));
  const longest = Array.from(kernelTimesOf(steps, late[0]!), ([key, ownUs]) => ({
    ownUs,
    othersUs: median(others.flatMap((times) => times.get(key) ?? [])),
  }))
    .filter(({ othersUs }) => othersUs > 0)
    .sort((a, b) => b.othersUs - a.othersUs)
    .slice(0, MAX_KERNELS);
  if (longest.length < LEAST_KERNELS) return 0;
  const share = robustDeviation(longest.map(({ ownUs, othersUs }) => Math.log(ownUs / othersUs)));
  return KERNEL_DEVIATIONS * share * Math.hypot(...longest.map(({ othersUs }) => othersUs));
}

/** The longest total wait that may be chance. `isThroughout` says that the only step's quarters all show it. */
export function chanceUs(
  steps: readonly StepWaits[],
  late: readonly number[],
  isThroughout: boolean,
): number {
  const byStepsUs = isThroughout ? 0 : stepChanceUs(steps, late);
  const byKernelsUs = kernelChanceUs(steps, late);
  // A larger batch also changes each kernel by its own factor, but it does so in every step.
  const mostUs = steps.length >= MANY_STEPS ? CLEAR_FACTOR * byStepsUs : Infinity;
  return Math.max(byStepsUs, Math.min(byKernelsUs, mostUs));
}
