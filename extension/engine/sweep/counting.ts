// Counts the work of a sweep's points, after all their times and verdicts are shown.
import { isSound } from '../../core/sweep/points';
import { countingOrder, leastWorkOf, sharedWriteBackOf } from '../../core/sweep/sharedWork';
import { isPrepared } from '../backends/prepared';
import type { StageRequest } from '../gpu/services';
import { latestPreparation } from '../pipeline/assemble';
import { countWork } from '../pipeline/count';
import { awakeMs } from '../system/awakeClock';
import type { PointRecord } from './points';

/** Counting takes about this long, or this share of the time that the sweep has taken if that is more. */
const BUDGET = { ms: 500, share: 0.1 };
/** An instrumented launch may take this many times as long as the plain one. */
const SLOWDOWN = 10;

export interface CountRequest {
  /** The points, by the problem that they solve. */
  readonly groups: readonly (readonly PointRecord[])[];
  /** Gives undefined once the sweep is cancelled, or has no GPU. */
  readonly request: () => StageRequest | undefined;
  readonly onProgress: () => void;
}

async function countPoint(point: PointRecord, request: StageRequest): Promise<void> {
  const prepared = latestPreparation(point.stages);
  const counts =
    prepared && isPrepared(prepared) ? await countWork(prepared, point.result, request) : undefined;
  if (counts) point.add({ counts });
}

/** Counts points that are benchmarks of their own. Each keeps its own work, as it would in a run. */
export async function countEach({ groups, request, onProgress }: CountRequest): Promise<void> {
  for (const point of groups.flat().filter(({ result }) => isSound(result))) {
    const next = request();
    if (!next) return;
    onProgress();
    await countPoint(point, next);
  }
}

/** Counts as many points as the budget allows, and gives the points of each problem the same work. */
export async function countWithinBudget(
  { groups, request, onProgress }: CountRequest,
  sweepMs: number,
): Promise<void> {
  const deadlineMs = awakeMs() + Math.max(BUDGET.ms, BUDGET.share * sweepMs);
  const byResult = new Map(groups.flat().map((point) => [point.result, point]));
  const order = countingOrder(groups.map((group) => group.map(({ result }) => result)));
  for (const [i, result] of order.entries()) {
    const [point, next] = [byResult.get(result), request()];
    const neededMs = (SLOWDOWN * (result.timing?.medianUs ?? 0)) / 1000;
    if (!point || !next) break;
    if (i > 0 && awakeMs() + neededMs > deadlineMs) continue;
    if (i === 0) onProgress();
    await countPoint(point, next);
  }
  for (const group of groups.filter((points) => points.some(({ stages }) => stages.counts))) {
    const sharedWork = leastWorkOf(group.map(({ result }) => result));
    for (const point of group) point.add({ sharedWork });
  }
}

export function shareWriteBacks(groups: CountRequest['groups']): void {
  for (const group of groups) {
    const { points = [], writeBackUs } = sharedWriteBackOf(group.map(({ result }) => result)) ?? {};
    for (const point of group.filter(({ result }) => points.includes(result)))
      point.add({ sharedWriteBackUs: writeBackUs });
  }
}
