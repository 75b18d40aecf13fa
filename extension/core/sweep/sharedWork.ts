// Which points of a sweep to count, and the work that the points of one problem share.
import { groupBy } from '../aggregation';
import type { Result } from '../result/result';
import { countedWork } from '../roofline/counted';
import type { Totals } from '../roofline/roofline';
import { median } from '../statistics/quantiles';
import { isSound, kernelKey } from './points';
import { eligiblePointsOf } from './ranking';

/** An unchecked point that writes less than this share of what another does may have left work undone. */
const LEAST_WRITTEN_SHARE = 0.95;

const NEARLY_AS_FAST = 1.1;

const needsCounts = ({ roofline }: Result): boolean =>
  roofline?.bytesFrom !== 'declared' || roofline.flopsFrom !== 'declared';

/** The points that need counts. Each problem's fastest comes first, then each kernel's fastest, then the rest. */
export function countingOrder(groups: readonly (readonly Result[])[]): Result[] {
  const turns = groups.flatMap((group) => {
    const eligible = new Set(eligiblePointsOf(group));
    const wanted = [...eligible, ...group.filter((each) => isSound(each) && !eligible.has(each))].filter(
      needsCounts,
    );
    return [...groupBy(wanted, kernelKey).values()].flatMap((own) =>
      own.map((result, place) => ({ result, turn: result === wanted[0] ? -1 : place })),
    );
  });
  return turns.sort((a, b) => a.turn - b.turn).map(({ result }) => result);
}

/**
 * The least work that was counted among the points of one problem, so that none looks better for doing more. A
 * point that may have skipped work does not set it.
 */
export function leastWorkOf(group: readonly Result[]): Totals {
  const eligible = eligiblePointsOf(group).filter(({ counts }) => counts);
  const writtenBy = ({ counts }: Result): number => counts?.writtenBytes ?? 0;
  const mostWritten = Math.max(...eligible.map(writtenBy));
  const counted = eligible
    .filter((each) => each.output.verdict === 'match' || writtenBy(each) >= LEAST_WRITTEN_SHARE * mostWritten)
    .map(({ counts }) => countedWork(counts));
  const least = (side: keyof Totals): number | undefined => {
    const known = counted.flatMap((work) => work[side] ?? []);
    const positive = known.filter((amount) => amount > 0);
    // A point with no operations would leave the others without a rate.
    return positive.length > 0 ? Math.min(...positive) : known[0];
  };
  return { flops: least('flops'), bytes: least('bytes') };
}

/**
 * The points that are nearly as fast as a problem's fastest, and their median write-back. Its noise would
 * otherwise give equal points different shares of the limit.
 */
export function sharedWriteBackOf(
  group: readonly Result[],
): { points: Result[]; writeBackUs: number } | undefined {
  const timeOf = ({ timing }: Result): number => timing?.medianUs ?? Infinity;
  const measured = eligiblePointsOf(group).filter(({ timing }) => timing?.writeBackUs !== undefined);
  const fastestUs = Math.min(...measured.map(timeOf));
  const points = measured.filter((each) => timeOf(each) <= NEARLY_AS_FAST * fastestUs);
  if (points.length < 2) return undefined;
  return { points, writeBackUs: median(points.flatMap(({ timing }) => timing?.writeBackUs ?? [])) };
}
