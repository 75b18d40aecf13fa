// Whether a kernel has become faster or slower between two results.
import { listWords } from '../result/format';
import type { ResultsDocument } from '../result/document';
import { checksOf, type Baseline, type Result } from '../result/result';
import { flawOf } from '../result/wording';
import { judgeChange, LEAST_CHANGE_APART_US, placementUs } from '../statistics/comparison';
import { changesBetween, conditionsOf, differencesOf, disturbancesOf } from './differences';
import type { Pair } from './pairing';

export interface Comparison {
  readonly kernel: string;
  readonly case: string | undefined;
  readonly file: string;
  /** In a sweep, the value of each axis. */
  readonly at: NonNullable<Result['point']>['at'] | undefined;
  /**
   * Only `compared` has a verdict other than `unclear`. `untimed` means no valid time now, and none before.
   */
  readonly status: 'compared' | 'incomparable' | 'vanished' | 'fails' | 'added' | 'untimed';
  readonly verdict: 'faster' | 'slower' | 'same' | 'unclear';
  readonly oldUs: number | undefined;
  readonly newUs: number | undefined;
  /** New over old, and its 95% interval. */
  readonly ratio?: number;
  readonly ratioInterval?: [number, number];
  readonly notes: string[];
}

/** Why a result has no time that counts, if it has none. */
export function failureOf(result: Result): string | undefined {
  return result.timing ? flawOf(result) : (result.problem?.cause.replace(/\.$/, '') ?? 'not timed');
}

/** Whether the result may lack a time because of the machine and not because of the kernel. */
function wasNotTried({ timing, status, problem }: Result): boolean {
  return (
    !timing && (status === 'not-timed' || ['cancelled', 'crash', 'timeout'].includes(problem?.kind ?? ''))
  );
}

/** The reason why a document may be missing some of its code's kernels, or undefined if it is complete. */
export function gapIn({ results, sweep, unreadable = [] }: ResultsDocument): string | undefined {
  const isCancelled = (result: Result): boolean =>
    [result, ...checksOf(result)].some(({ problem }) => problem?.kind === 'cancelled');
  if ((sweep && sweep.state !== 'finished') || results.some(isCancelled)) return 'was interrupted';
  return unreadable[0] && `could not read ${unreadable[0].path}`;
}

/** `oldGap` is what `gapIn` says of the older document. */
export function compareResults({ older, newer }: Pair, oldGap?: string): Comparison {
  const { kernel, case: name, file, point } = older ? (newer ?? older) : newer;
  const head = {
    kernel,
    case: name,
    file,
    at: point?.at,
    oldUs: older?.timing?.medianUs,
    newUs: newer?.timing?.medianUs,
  };
  const without = (status: Comparison['status'], ...notes: string[]): Comparison => ({
    ...head,
    status,
    verdict: 'unclear',
    notes,
  });
  if (!newer) return without('vanished');
  const [before, now] = [older && failureOf(older), failureOf(newer)];
  const isRunnable = now === undefined || wasNotTried(newer);
  if (isRunnable && older && wasNotTried(older))
    return without('incomparable', `the old run has no time: ${before ?? ''}`);
  if (isRunnable && !older && oldGap !== undefined) return without('incomparable', `the old run ${oldGap}`);
  // A kernel that never had a launch does not count as broken by this change.
  const isNewFailure =
    older && !wasNotTried(older)
      ? before === undefined
      : newer.status === 'failed' || newer.timing !== undefined;
  if (now !== undefined) return without(isNewFailure ? 'fails' : 'untimed', now);
  if (!older?.timing || !newer.timing || before !== undefined)
    return without('added', ...(before === undefined ? [] : [`before: ${before}`]));
  const differences = differencesOf(conditionsOf(older), conditionsOf(newer));
  if (differences.length > 0) return without('incomparable', `other ${listWords(differences)}`);
  return {
    ...head,
    status: 'compared',
    ...judgeChange(older.timing, newer.timing, LEAST_CHANGE_APART_US, placementUs(older.timing)),
    notes: [
      ...disturbancesOf(older, newer),
      ...changesBetween(older, newer).map((change) => `${change.name} ${change.old} → ${change.new}`),
    ],
  };
}

export function isRegression(
  { verdict, ratio = Infinity }: Pick<Baseline, 'verdict' | 'ratio'>,
  percent: number,
): boolean {
  return verdict === 'slower' && ratio > 1 + percent / 100;
}
