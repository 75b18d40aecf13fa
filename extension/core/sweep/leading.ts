// Decides which point leads a group, or which point has to be measured again before that is known.
import type { Result } from '../result/result';
import { eligiblePointsOf, isTie } from './ranking';

/** Two GPUs of one model may differ by this share, so points that are closer are ranked on the same GPU. */
const GPU_SPREAD = 0.05;

export interface MeasuredPoint {
  readonly result: Result;
  /** Identifies the GPU that took the point's latest measurement. */
  readonly gpu: unknown;
  /** Whether the point has been measured in full. */
  readonly isConfirmed: boolean;
}

export type RankingStep<Point> =
  | { readonly again: Point; readonly isBrief: boolean }
  | { readonly leader: Point | undefined; readonly ranks: Map<Point, 'best' | 'fastest' | 'tie'> };

/**
 * The fastest of many points may be so by chance, so it leads only if a full measurement confirms it. `gpu`
 * is where points can be measured again, and is undefined if none can.
 */
export function nextRankingStep<Point extends MeasuredPoint>(
  group: readonly Point[],
  gpu: unknown,
): RankingStep<Point> {
  const byResult = new Map(group.map((point) => [point.result, point]));
  const eligible = eligiblePointsOf([...byResult.keys()]).flatMap((result) => byResult.get(result) ?? []);
  const [fastest] = eligible;
  const ranks = new Map<Point, 'best' | 'fastest' | 'tie'>();
  if (!fastest || group.length === 1) return { leader: fastest, ranks };

  const leader = eligible.find((point) => point.isConfirmed && isTie(point.result, fastest.result));
  const nearUs = (1 + GPU_SPREAD) * (fastest.result.timing?.medianUs ?? 0);
  const elsewhere = eligible.find(
    (point) => point.gpu !== (gpu ?? (leader ?? point).gpu) && (point.result.timing?.medianUs ?? 0) <= nearUs,
  );
  if (elsewhere || !leader) {
    const again = elsewhere ?? fastest;
    return gpu === undefined ? { leader: undefined, ranks } : { again, isBrief: again !== fastest };
  }
  for (const point of eligible) if (isTie(point.result, leader.result)) ranks.set(point, 'tie');
  return {
    leader,
    ranks: ranks.set(leader, leader.result.memcheck.verdict === 'clean' ? 'best' : 'fastest'),
  };
}
