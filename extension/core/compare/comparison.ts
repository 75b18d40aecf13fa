// Whether a kernel has become faster or slower between two results.
import { listWords } from '../result/format';
import type { Result, Timing, Warning } from '../result/result';
import { flawOf } from '../result/wording';
import { marginUs } from '../statistics/comparison';
import type { Pair } from './pairing';

/** A change counts once its whole interval is beyond both of these. */
const LEAST_SHARE = 0.01;
/** Two processes can read a small kernel this far apart, which neither one's interval shows. */
const LEAST_CHANGE_US = 0.15;

/** Under one of these, a difference may be the machine's doing. */
const DISTURBANCES: Partial<Record<Warning['kind'], string>> = {
  throttled: 'the clock was low',
  'shared-gpu': 'another process was on the GPU',
};

export interface Comparison {
  readonly kernel: string;
  readonly case: string | undefined;
  readonly file: string;
  /** In a sweep, the value of each axis. */
  readonly at: NonNullable<Result['point']>['at'] | undefined;
  /** Only `compared` has a verdict other than `unclear`. `untimed` had no sound time before either. */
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
function failureOf(result: Result): string | undefined {
  return result.timing ? flawOf(result) : (result.problem?.cause.replace(/\.$/, '') ?? 'not timed');
}

/** The grid, the block and names are an edit's to change. The GPU, the mode and the problem are not. */
function differencesOf(older: Result, newer: Result): string[] {
  const aspects: Record<string, (result: Result) => unknown> = {
    GPU: ({ environment }) => environment.gpu?.name,
    mode: ({ timing }) => timing?.mode,
    'origin of the launch': ({ launch }) => launch?.origin,
    capture: ({ capture }) => capture && [capture.command, capture.number],
    arguments: ({ launch }) => launch?.arguments.map(({ value, sizeBytes }) => sizeBytes ?? value),
  };
  return Object.entries(aspects).flatMap(([name, of]) =>
    JSON.stringify(of(older)) === JSON.stringify(of(newer)) ? [] : [name],
  );
}

function judge(older: Timing, newer: Timing): Pick<Comparison, 'verdict' | 'ratio' | 'ratioInterval'> {
  const [changeUs, errorUs] = [newer.medianUs - older.medianUs, Math.hypot(marginUs(older), marginUs(newer))];
  const leastUs = Math.max(LEAST_SHARE * older.medianUs, LEAST_CHANGE_US);
  const isClear = Math.abs(changeUs) - errorUs > leastUs;
  const verdict = isClear
    ? changeUs > 0
      ? 'slower'
      : 'faster'
    : Math.abs(changeUs) + errorUs <= leastUs
      ? 'same'
      : 'unclear';
  // A time within the timer's resolution is only a bound.
  if ((older.belowUs ?? newer.belowUs) !== undefined) return { verdict };
  const ratio = newer.medianUs / older.medianUs;
  const error = ratio * Math.hypot(marginUs(older) / older.medianUs, marginUs(newer) / newer.medianUs);
  return { verdict, ratio, ratioInterval: [Math.max(ratio - error, 0), ratio + error] };
}

function notesOn(older: Result, newer: Result): string[] {
  const changed = (name: string, of: (result: Result) => number | string | undefined): string[] => {
    const [before, after] = [of(older), of(newer)];
    return before === undefined || after === undefined || before === after
      ? []
      : [`${name} ${before} → ${after}`];
  };
  return [
    ...new Set([...older.warnings, ...newer.warnings].flatMap(({ kind }) => DISTURBANCES[kind] ?? [])),
    ...changed('registers', ({ resources }) => resources?.registers),
    ...changed('spilled bytes', ({ resources }) => resources?.spillStoreBytes),
    ...changed('blocks per SM', ({ resources }) => resources?.occupancy?.blocksPerSm),
    ...changed('output', ({ output }) => output.verdict),
    ...changed('compiler', ({ environment }) => environment.compiler?.version),
    ...changed('driver', ({ environment }) => environment.driverVersion),
  ];
}

export function compareResults({ older, newer }: Pair): Comparison {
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
  // A kernel that never had a launch is no failure of this change.
  const isNewFailure = older ? before === undefined : newer.status === 'failed' || newer.timing !== undefined;
  if (now !== undefined) return without(isNewFailure ? 'fails' : 'untimed', now);
  if (!older?.timing || !newer.timing || before !== undefined)
    return without('added', ...(before === undefined ? [] : [`before: ${before}`]));
  const differences = differencesOf(older, newer);
  if (differences.length > 0) return without('incomparable', `other ${listWords(differences)}`);
  return { ...head, status: 'compared', ...judge(older.timing, newer.timing), notes: notesOn(older, newer) };
}

export function isRegression({ verdict, ratio = Infinity }: Comparison, percent: number): boolean {
  return verdict === 'slower' && ratio > 1 + percent / 100;
}
