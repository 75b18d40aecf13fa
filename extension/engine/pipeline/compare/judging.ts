// Judges a run against its baseline: by timing them in turns if possible, and else by stored samples.
import { failureOf } from '../../../core/compare/comparison';
import { conditionsOf, differencesOf, disturbancesOf } from '../../../core/compare/differences';
import { Failure, problemOf } from '../../../core/result/failure';
import { listWords } from '../../../core/result/format';
import { distributionOf, pythonCallOf, type Baseline, type Result } from '../../../core/result/result';
import { judgeChange, LEAST_CHANGE_APART_US, placementUs } from '../../../core/statistics/comparison';
import type { Alternation, BaselineRun, ComparedRun } from '../../backends/prepared';

type Judged = Omit<Baseline, 'kind' | 'name' | 'changes' | 'diff'>;

function incomparable(differences: readonly string[]): Failure {
  return new Failure(
    'input',
    `The two differ in ${listWords(differences)}.`,
    'Run both under the same conditions, or choose another baseline.',
  );
}

export const judged = (
  { leastChangeUs, output, notes = [], ...times }: Alternation,
  isAlternated: boolean,
): Judged => ({
  // If the outputs differ, the two did not do the same work.
  ...(output?.verdict === 'mismatch'
    ? { verdict: 'unclear' }
    : judgeChange(times.old, times.new, leastChangeUs, isAlternated ? 0 : placementUs(times.old))),
  times: { old: distributionOf(times.old), new: distributionOf(times.new), isAlternated },
  output,
  notes: [...notes],
});

async function judgeKept(run: ComparedRun, baseline: BaselineRun): Promise<Judged> {
  const [older, newer] = [baseline.result, run.result];
  const differences = differencesOf(conditionsOf(older), conditionsOf(newer));
  if (differences.length > 0 || !older.timing || !newer.timing) throw incomparable(differences);
  let why = 'Its code cannot be run again as it was.';
  try {
    const alternation = await run.prepared.alternate?.(baseline, run);
    if (alternation) return judged(alternation, true);
  } catch (error) {
    if (problemOf(error).kind === 'cancelled') throw error;
    why = `Running it again failed. ${problemOf(error).cause}`;
  }
  const notes = [`The baseline's time is from its own run, so drift counts as a change. ${why}`];
  const times = { old: older.timing, new: newer.timing, leastChangeUs: LEAST_CHANGE_APART_US, notes };
  return { ...judged(times, false), doubts: disturbancesOf(older, newer) };
}

/** Python calls each make their own inputs, so their outputs may not show that they solve one problem. */
function isSameWork(older: Result, newer: Result): boolean {
  const [theirs = [], ours = []] = [older, newer].map(({ launch }) => launch?.arguments);
  const tensorsOf = (all: typeof ours): string =>
    String(all.flatMap(({ value, sizeBytes }) => (sizeBytes ? value : [])).sort());
  const clashes = ours.some(({ name, value }) =>
    theirs.some((their) => their.name === name && their.value !== value),
  );
  return !clashes && tensorsOf(ours) !== '' && tensorsOf(ours) === tensorsOf(theirs);
}

/** Another kernel may take other parameters, and still solve the same problem. */
async function judgeLive(run: ComparedRun, baseline: BaselineRun): Promise<Judged> {
  const [older, newer] = [baseline.result, run.result];
  const { problem } = older;
  const failure = older.timing ? failureOf(older) : problem?.cause;
  if (failure !== undefined)
    throw new Failure(
      problem?.kind ?? 'input',
      `It did not run: ${failure}`,
      problem?.remedy ?? 'Choose another.',
    );
  const [theirs, ours] = [conditionsOf(older), conditionsOf(newer)];
  if (theirs.capture !== ours.capture) throw incomparable(['capture']);
  const differences = differencesOf(theirs, { ...theirs, arguments: ours.arguments, globals: ours.globals });
  const differs = differences.length > 0;
  if (differs && pythonCallOf(newer) && !isSameWork(older, newer)) throw incomparable(differences);
  const alternation = await run.prepared.alternate?.(baseline, run);
  if (!alternation) throw incomparable(['what they need in memory']);
  if (differs && !pythonCallOf(newer) && alternation.output?.verdict !== 'match')
    throw incomparable(differences);
  const given = [...(older.launch?.arguments.map(({ value }) => value) ?? []), ...(theirs.globals ?? [])];
  const notes = [
    ...(differs ? [`Its arguments are not the same: ${given.join(', ')}.`] : []),
    ...(older.inference ? ['Its launch is inferred.'] : []),
    ...(alternation.notes ?? []),
  ];
  return {
    ...judged({ ...alternation, notes }, true),
    doubts: differs && alternation.output?.verdict !== 'match' ? ['their arguments differ'] : [],
  };
}

/** It throws if the two cannot be compared. */
export async function judge(run: ComparedRun, baseline: BaselineRun): Promise<Judged> {
  const { doubts = [], ...outcome } = await (baseline.isKept ? judgeKept : judgeLive)(run, baseline);
  const remade = run.prepared.doubtsAbout?.(baseline.code) ?? [];
  const { gaps = [] } = baseline;
  return { ...outcome, doubts: [...doubts, ...remade, ...gaps], ...(gaps.length > 0 && { isPartial: true }) };
}
