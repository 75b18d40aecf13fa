// Compares a run with its baseline: in alternation if that can run now, and else with its stored samples.
import { failureOf } from '../../core/compare/comparison';
import {
  changesBetween,
  conditionsOf,
  differencesOf,
  diffOf,
  disturbancesOf,
} from '../../core/compare/differences';
import type { Code } from '../../core/history/record';
import { cancelled, Failure, problemOf } from '../../core/result/failure';
import { listWords } from '../../core/result/format';
import {
  distributionOf,
  type Baseline,
  type Distribution,
  type Output,
  type Result,
} from '../../core/result/result';
import { judgeChange, LEAST_CHANGE_APART_US } from '../../core/statistics/comparison';
import type { AnySubject } from '../anySubject';
import type { Services } from '../workshop';
import { findKeptRun, readKeptRun } from './keptRivals';
import { prepareKernel, prepareRevision } from './liveRivals';

/** `latest` is the pinned run, or else the previous one, or else nothing. */
export type BaselineChoice =
  | { readonly kind: 'latest' | 'previous' | 'pinned' }
  | { readonly kind: 'run'; readonly id: string }
  | { readonly kind: 'revision'; readonly revision: string }
  | { readonly kind: 'kernel'; readonly subject: AnySubject };

/** A baseline that has been found. */
export interface Rival {
  readonly result: Result;
  readonly code: Code;
  /** From the history, and not made just now. */
  readonly isKept: boolean;
  readonly notes: readonly string[];
}

export interface Alternation {
  readonly old: Distribution;
  readonly new: Distribution;
  /** A smaller change may be the method's doing. */
  readonly leastChangeUs: number;
  readonly output?: Output | undefined;
  readonly notes?: readonly string[];
}

/** A run, as far as comparing needs it. */
export interface Contender {
  readonly subject: AnySubject;
  readonly result: Result;
  code(): Code;
  /** Undefined if the other cannot be run as it was. */
  alternateWith(rival: Rival, signal: AbortSignal): Promise<Alternation | undefined>;
  /** Another subject, as far as it must get to be alternated with. */
  contenderOf(subject: AnySubject, signal: AbortSignal): Promise<Contender>;
}

type Judged = Omit<Baseline, 'kind' | 'name' | 'changes' | 'diff'>;

function incomparable(differences: readonly string[]): Failure {
  return new Failure(
    'input',
    `The two differ in ${listWords(differences)}.`,
    'Run both under the same conditions, or choose another baseline.',
  );
}

const judged = (
  { leastChangeUs, output, notes = [], ...times }: Alternation,
  isAlternated: boolean,
): Judged => ({
  ...judgeChange(times.old, times.new, leastChangeUs),
  times: { old: distributionOf(times.old), new: distributionOf(times.new), isAlternated },
  output,
  notes: [...notes],
});

async function judgeKept(run: Contender, rival: Rival, signal: AbortSignal): Promise<Judged> {
  const [older, newer] = [rival.result, run.result];
  const differences = differencesOf(conditionsOf(older), conditionsOf(newer));
  if (differences.length > 0 || !older.timing || !newer.timing) throw incomparable(differences);
  let why = 'Its code cannot be run again as it was.';
  try {
    const alternation = await run.alternateWith(rival, signal);
    if (alternation) return judged(alternation, true);
  } catch (error) {
    const { kind, cause } = problemOf(error);
    why = kind === 'cancelled' ? 'Running it again was cancelled.' : `Running it again failed. ${cause}`;
  }
  const disturbances = disturbancesOf(older, newer);
  const notes = [
    `The baseline's time is from its own run, so drift counts as a change. ${why}`,
    ...(disturbances.length > 0 ? [`Take care: ${listWords(disturbances)}.`] : []),
  ];
  const times = { old: older.timing, new: newer.timing, leastChangeUs: LEAST_CHANGE_APART_US, notes };
  return { ...judged(times, false), ...(disturbances.length > 0 && { isDisturbed: true }) };
}

/** Another kernel may take other parameters, and still solve the same problem. */
async function judgeLive(run: Contender, rival: Rival, signal: AbortSignal): Promise<Judged> {
  const [older, newer] = [rival.result, run.result];
  const failure = older.timing ? failureOf(older) : older.problem?.cause;
  if (failure !== undefined)
    throw new Failure(
      older.problem?.kind ?? 'input',
      `It did not run: ${failure}`,
      older.problem?.remedy ?? 'Choose another.',
    );
  const [theirs, ours] = [conditionsOf(older), conditionsOf(newer)];
  if (theirs.capture !== ours.capture) throw incomparable(['capture']);
  const hasOtherArguments =
    differencesOf({ arguments: theirs.arguments }, { arguments: ours.arguments }).length > 0;
  const buffersOf = ({ launch }: Result): string =>
    String(launch?.arguments.flatMap(({ value, sizeBytes }) => (sizeBytes ? value : [])).sort());
  const hasSameBuffers = buffersOf(older) === buffersOf(newer) && buffersOf(newer) !== '';
  // Python's outputs are not compared, so there the tensors are all the evidence.
  if (hasOtherArguments && newer.call && !hasSameBuffers) throw incomparable(['arguments']);
  const alternation = await run.alternateWith(rival, signal);
  if (!alternation) throw signal.aborted ? cancelled() : incomparable(['memory']);
  if (hasOtherArguments && !newer.call && alternation.output?.verdict !== 'match')
    throw incomparable(['arguments']);
  const notes = [
    ...(hasOtherArguments
      ? [
          `Its arguments are not the same: ${older.launch?.arguments.map(({ value }) => value).join(', ') ?? ''}.`,
        ]
      : []),
    ...(older.inference ? ['Its launch is inferred.'] : []),
    ...(alternation.notes ?? []),
  ];
  return {
    ...judged({ ...alternation, notes }, true),
    ...(hasOtherArguments && newer.call && { isDisturbed: true }),
  };
}

const textOf = ({ source, kernel }: AnySubject): string => `${source.text.slice(kernel.start, kernel.end)}\n`;

/** It never throws. Undefined when `latest` finds no earlier run. */
export async function compareWithBaseline(
  services: Services,
  run: Contender,
  choice: BaselineChoice,
  signal: AbortSignal,
): Promise<Baseline | undefined> {
  let known: Omit<Baseline, 'verdict'> = {
    kind: choice.kind === 'latest' ? 'previous' : choice.kind,
    name: nameOf(choice),
    ...{ changes: [], diff: [], notes: [] },
  };
  try {
    let rival: Rival;
    if (choice.kind === 'revision') rival = await prepareRevision(services, run, choice.revision, signal);
    else if (choice.kind === 'kernel') rival = await prepareKernel(run, choice.subject, signal);
    else {
      const found = await findKeptRun(services, run, choice);
      if (!found) return undefined;
      known = { ...known, kind: found.kind, name: found.id, notes: found.notices };
      rival = await readKeptRun(services, run, found.id);
      known.createdAt = rival.result.createdAt;
    }
    const { file } = run.subject.source;
    known = {
      ...known,
      changes: changesBetween(rival.result, run.result).filter(
        ({ name }) => rival.isKept || name !== 'output',
      ),
      diff:
        choice.kind === 'kernel'
          ? diffOf({ [file]: textOf(choice.subject) }, { [file]: textOf(run.subject) })
          : diffOf(rival.code.sources, run.code().sources),
      notes: [...known.notes, ...rival.notes],
    };
    const outcome = await (rival.isKept ? judgeKept : judgeLive)(run, rival, signal);
    return { ...known, ...outcome, notes: [...known.notes, ...outcome.notes] };
  } catch (error) {
    return { ...known, verdict: 'unclear', problem: problemOf(error) };
  }
}

function nameOf(choice: BaselineChoice): string {
  if (choice.kind === 'revision') return choice.revision;
  if (choice.kind !== 'kernel') return choice.kind === 'run' ? choice.id : '';
  const { kernel, case: target } = choice.subject;
  return kernel.name + (target.name === undefined ? '' : ` [${target.name}]`);
}
