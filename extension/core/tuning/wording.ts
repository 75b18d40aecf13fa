// Says what a tuning has found. The editor and the terminal both show this.
import { formatCount, formatNumber, formatPercent, listWords, plural } from '../result/format';
import { precisionText } from '../result/output';
import { checksOf, type Result, type Variable } from '../result/result';
import { checkedPart, doubtsOf, timeText, type Wording } from '../result/wording';
import { configurationText, isSound, kernelsOf, problemText, timeUs } from '../sweep/points';
import type { Sweep } from '../sweep/sweep';
import type { Lead, Tuning } from './tuning';

/** An axis is named as mattering if its other values cost at least this much. */
const LEAST_SLOWDOWN = 1.03;
const MAX_NAMED_EFFECTS = 4;

export interface Best {
  /** The values of all the launch's variables. */
  readonly variables: Record<string, Variable>;
  /** The values of the axes that set the problem, and of those that were tuned. */
  readonly problem: Record<string, Variable>;
  readonly values: Record<string, Variable>;
  readonly medianUs: number | undefined;
  /** The start's time over the winner's, in alternation, and its 95% interval. It is 1 if the start has won. */
  readonly speedup: number | undefined;
  readonly speedupInterval: [number, number] | undefined;
  readonly isStart: boolean;
  /** Its index in the results. */
  readonly result: number;
}

function bestOf({ results }: Sweep, { leader = -1, start, problem }: Lead): Best[] {
  const result = results[leader];
  // A leader's fault shows in its result before the next leader is named.
  if (!result || !isSound(result)) return [];
  const { ratio, ratioInterval } = result.baseline ?? {};
  const at = result.point?.at ?? {};
  return [
    {
      variables: { ...result.variables, ...at },
      problem,
      values: Object.fromEntries(Object.entries(at).filter(([name]) => !Object.hasOwn(problem, name))),
      medianUs: timeUs(result),
      speedup: leader === start ? 1 : ratio && 1 / ratio,
      speedupInterval: ratioInterval?.[0] ? [1 / ratioInterval[1], 1 / ratioInterval[0]] : undefined,
      isStart: leader === start,
      result: leader,
    },
  ];
}

/** The winner of each problem that was tuned to its end. */
export const winnersOf = (sweep: Sweep): Best[] =>
  (sweep.tuning?.leads ?? []).filter(({ isFinal }) => isFinal).flatMap((lead) => bestOf(sweep, lead));

/** Whether every problem has a winner, and at least one of those is not its start. */
export function canApply(sweep: Sweep): boolean {
  const winners = winnersOf(sweep);
  return (
    sweep.state === 'finished' &&
    winners.length === sweep.tuning?.leads.length &&
    !sweep.tuning.unreachedCount &&
    winners.some(({ isStart }) => !isStart)
  );
}

const timeOf = (result: Result | undefined): string => (result?.timing ? timeText(result.timing) : '');

function gainText({ speedup, speedupInterval }: Best): string {
  if (speedup === undefined) return '';
  const interval = speedupInterval?.map((each) => each.toFixed(2)).join(' to ');
  return `${speedup.toFixed(2)}× as fast as the start${interval ? ` (${interval})` : ''}`;
}

function matchText({ output, baseline }: Result): string | undefined {
  const [compared, other] =
    output.verdict === 'match' ? [output, 'the reference'] : [baseline?.output, "the start's"];
  if (compared?.verdict !== 'match') return undefined;
  const isPartial = compared !== output && baseline?.notes.length;
  return [`its output matches ${other}`, isPartial && 'as far as it was compared', precisionText(compared)]
    .filter(Boolean)
    .join(' ');
}

function checksSentence(result: Result): string {
  const checks = checksOf(result).map((check) => {
    const { tool, verdict } = check;
    const { part, size } = checkedPart(check);
    return `${tool} ${verdict === 'skipped' ? 'was' : 'is'} ${verdict}${verdict === 'clean' ? part + size : ''}`;
  });
  const sentence = listWords([matchText(result) ?? [], checks].flat());
  return sentence && `${sentence.charAt(0).toUpperCase()}${sentence.slice(1)}.`;
}

function passedOverSentence({ rejectedCount }: Lead, start: Result | undefined): string {
  if (rejectedCount === 0) return '';
  const isTrusted = start && isSound(start) && start.output.verdict !== 'match';
  return (
    `${plural(rejectedCount, 'faster point')} ${rejectedCount === 1 ? 'was' : 'were'} passed over, as wrong, faulty or not comparable.` +
    (isTrusted ? " No reference has checked the start's output, which was taken to be right." : '')
  );
}

/** Such as `At n = 1024, no point`, or `No point` if there is one problem. */
function noPointAt(result: Result | undefined, { axes }: Sweep): string {
  const problem = result && problemText(result, axes);
  return problem ? `At ${problem}, no point` : 'No point';
}

function noWinnerSentence(sweep: Sweep, lead: Lead): string {
  const start = sweep.results[lead.start];
  const why = start && !isSound(start) ? ` The start does not count: ${start.message}` : '';
  return `${noPointAt(start, sweep)} was shown to be both right and free of faults.${why}`;
}

function effectsSentence({ effects }: Lead): string {
  const named = effects
    .filter(({ slowdown }) => slowdown >= LEAST_SLOWDOWN)
    .slice(0, MAX_NAMED_EFFECTS)
    .map(
      ({ name, slowdown }) =>
        `${name} (${slowdown < 2 ? `+${formatPercent(slowdown - 1)}` : `${formatNumber(slowdown)}×`})`,
    );
  return named.length > 0
    ? `What mattered most, by the time lost with the next best value: ${listWords(named)}.`
    : '';
}

/** The sentences about one problem, and the few words for a lens. */
export function wordLead(sweep: Sweep, lead: Lead): { sentences: string[]; brief: string } {
  const [best] = bestOf(sweep, lead);
  const result = best && sweep.results[best.result];
  const passedOver = passedOverSentence(lead, sweep.results[lead.start]);
  if (!best || !result)
    return { sentences: [lead.isFinal ? noWinnerSentence(sweep, lead) : '', passedOver], brief: '' };
  const problem = problemText(result, sweep.axes);
  const [at, name] = [problem && `At ${problem}, `, configurationText(result, sweep.axes, kernelsOf(sweep))];
  const time = timeOf(result);
  if (!lead.isFinal) {
    const from = !best.isStart && timeOf(sweep.results[lead.start]);
    return {
      sentences: [`${at}${name} leads so far: ${time}${from ? `, from ${from}` : ''}.`, passedOver],
      brief: `best so far ${time}`,
    };
  }
  const faster = `${passedOver && 'shown to be both right and '}clearly faster than`;
  const outcome = lead.isUnsearched ? 'compared with' : faster;
  const gain = best.isStart ? '' : gainText(best);
  return {
    sentences: [
      best.isStart
        ? `${noPointAt(result, sweep)} was ${outcome} the start, ${name}: ${time}.`
        : `${at}${name} wins: ${time}${gain && `, ${gain}`}.`,
      checksSentence(result),
      effectsSentence(lead),
      passedOver,
    ],
    brief: best.isStart
      ? `${lead.isUnsearched ? 'only the start,' : 'nothing faster than'} ${time}`
      : `${time}${best.speedup ? `, ${best.speedup.toFixed(2)}× the start` : ''}`,
  };
}

function progressSentence(
  { results, state, problem }: Sweep,
  { combinations, earlierCount, leads, unreachedCount }: Tuning,
): string {
  const earlier = earlierCount > 0 ? `, after ${formatCount(earlierCount)} in earlier runs` : '';
  const failedCount = results.filter(({ timing }) => !timing).length;
  const failed = failedCount > 0 ? ` ${formatCount(failedCount)} of them did not compile or run.` : '';
  const tried = `It ${state === 'measuring' ? 'has tried' : 'tried'} ${formatCount(results.length)} of ${plural(combinations, 'combination')}${earlier}.${failed}`;
  if (problem) return `${problem.cause} ${problem.remedy}`;
  if (unreachedCount)
    return `${tried} The budget ran out before ${plural(unreachedCount, 'more problem size')}.`;
  return state === 'cancelled'
    ? `${tried} It was stopped before ${leads.some(({ isFinal }) => isFinal) ? 'every size had a winner' : 'a winner was checked'}. Tune again to go on from here.`
    : tried;
}

/** With several problems, it describes one that has no winner, or else the one that takes longest. */
export function wordTuning(sweep: Sweep, tuning: Tuning): Wording {
  const usOf = ({ leader = -1 }: Lead): number => sweep.results[leader]?.timing?.medianUs ?? Infinity;
  const lead =
    sweep.state === 'finished'
      ? tuning.leads.toSorted((a, b) => usOf(b) - usOf(a) || 0)[0]
      : tuning.leads.at(-1);
  const { sentences = [], brief = '' } = lead ? wordLead(sweep, lead) : {};
  const leader = sweep.results[lead?.leader ?? -1];
  const doubts = leader ? doubtsOf(leader) : [];
  const tuned = sweep.axes.filter(({ setsProblem }) => !setsProblem).map(({ name }) => name);
  const isGood = lead?.isFinal && leader?.memcheck.verdict === 'clean' && isSound(leader);
  return {
    title:
      `Tuning ${kernelsOf(sweep).titles[0] ?? ''}`.trim() +
      (tuned.length > 0 ? ` over ${listWords(tuned)}` : ''),
    headline: [
      ...sentences,
      leader?.inference && 'The launch is inferred.',
      doubts.length > 0 && `Take care: ${listWords(doubts)}.`,
      progressSentence(sweep, tuning),
    ]
      .filter(Boolean)
      .join(' '),
    brief: [
      brief || (sweep.problem && 'not tuned'),
      plural(sweep.results.length, 'point'),
      sweep.state === 'cancelled' && !sweep.problem && 'stopped',
    ]
      .filter(Boolean)
      .join(' · '),
    tone:
      sweep.problem || (lead?.isFinal && !leader)
        ? 'bad'
        : doubts.length > 0
          ? 'doubtful'
          : isGood
            ? 'good'
            : 'neutral',
  };
}
