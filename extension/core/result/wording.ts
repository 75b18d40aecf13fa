import {
  baselineBrief,
  baselineSentences,
  isBaselineInDoubt,
  statedDoubts,
} from '../compare/baselineWording';
import { profileSentences } from '../profile/wording';
import { briefRateText, isNearLimit, limitSentence, rateTexts } from '../roofline/wording';
import type { Problem } from './failure';
import {
  capitalised,
  formatCount,
  formatNumber,
  formatPercent,
  formatSmall,
  formatTime,
  listWords,
  plural,
} from './format';
import { isWrong, precisionText, type Compared, type Output } from './output';
import { checksOf, type Check, type Mode, type Reference, type Result, type Timing } from './result';
import { effectsOf } from './warningKinds';

/** How a result is worded. Lens, panel and terminal all show this. */
export interface Wording {
  /** The kernel, with its case. */
  readonly title: string;
  /** The answer as a sentence or two. */
  readonly headline: string;
  /** The answer in a few words. */
  readonly brief: string;
  readonly tone: 'good' | 'doubtful' | 'bad' | 'neutral';
}

const MODE_PHRASES: Record<Mode, string> = {
  cold: 'with a cold L2 cache',
  hot: 'with a hot L2 cache',
  batch: 'per launch, back to back',
  graph: 'per launch, in a CUDA graph',
};

export const doubtsOf = ({ warnings }: Result): string[] => effectsOf(warnings, 'doubt');

/** The doubts that the comparison with the baseline has not given already. */
function furtherDoubtsOf(result: Result): string[] {
  const stated = result.baseline && !flawOf(result) ? statedDoubts(result.baseline) : [];
  const unsaid = result.warnings.filter(
    (warning) => !effectsOf([warning], 'disturbance').some((text) => stated.includes(text)),
  );
  return effectsOf(unsaid, 'doubt');
}

export function timeText({ belowUs, medianUs }: Pick<Timing, 'belowUs' | 'medianUs'>): string {
  return belowUs === undefined ? formatTime(medianUs) : `< ${Number(belowUs.toFixed(2))} µs`;
}

export function verdictText({ tool, verdict, findings }: Check): string {
  if (verdict === 'errors') return plural(findings.length, `${tool} error`);
  return `${tool} ${verdict === 'pending' ? 'running…' : verdict}`;
}

/** Says how much was checked, if that is less than the timed launch. Each part is empty or ends a clause. */
export function checkedPart({ blocks, sizes = {} }: Check): { part: string; size: string } {
  const smaller = Object.entries(sizes).map(([variable, value]) => `${variable} = ${value}`);
  return {
    part: blocks === undefined ? '' : ` in the first ${blocks === 1 ? 'block' : plural(blocks, 'block')}`,
    size: smaller.length > 0 ? `, with ${smaller.join(', ')}` : '',
  };
}

function verdictSentence(check: Check): string {
  const { tool, verdict, findings } = check;
  const name = capitalised(tool);
  const { part, size } = checkedPart(check);
  if (verdict === 'errors') return `${name} found ${plural(findings.length, 'error')}${size}.`;
  if (verdict === 'clean') return `${name} is clean${part}${size}.`;
  return `${name} ${{ pending: 'is running', skipped: 'was skipped', inconclusive: 'is inconclusive' }[verdict]}.`;
}

/** The reason why a result's time does not count, such as wrong output. Undefined if it counts. */
export function flawOf(result: Result): string | undefined {
  if (result.output.verdict === 'mismatch') return 'wrong output';
  const [flaw] = effectsOf(result.warnings, 'flaw');
  if (flaw !== undefined) return flaw;
  return checksOf(result).some(({ verdict }) => verdict === 'errors') ? 'faulty launch' : undefined;
}

const gainText = (gain: number): string =>
  `${formatPercent(Math.abs(gain))} too ${gain > 0 ? 'large' : 'small'}`;

export function comparedText(compared: Compared, other = 'the reference'): string {
  const { name, count, mismatchCount, nonFiniteCount, worstError, first, atol, rtol } = compared;
  const { toleranceUsed, gain, unstableCount } = compared;
  if (compared.isMissing) return `\`${name}\` is missing, where ${other} has ${plural(count, 'value')}.`;
  if (compared.otherShapes)
    return `\`${name}\` is ${compared.otherShapes[0]}, where ${other} has ${compared.otherShapes[1]}.`;
  const tolerance =
    atol + rtol === 0 ? 'compared exactly' : `atol ${formatSmall(atol)}, rtol ${formatSmall(rtol)}`;
  if (!first && gain !== undefined)
    return `\`${name}\` is ${gainText(gain)} throughout. Each value alone could be a rounding, but roundings go both ways.`;
  if (unstableCount !== undefined && !first)
    return `\`${name}\` matches in ${plural(count, 'value')}. In ${formatCount(unstableCount)} it has a value that ${other} gives when its inputs move by a rounding.`;
  if (!first) {
    const share =
      toleranceUsed === undefined ? '' : `, using ${formatPercent(toleranceUsed)} of the tolerance`;
    const closeness = worstError === 0 ? 'no difference' : `worst error ${formatSmall(worstError)}${share}`;
    return `\`${name}\` matches in ${plural(count, 'value')}: ${closeness} (${tolerance}).`;
  }
  const errors = [
    ...(nonFiniteCount < mismatchCount ? [`worst error ${formatSmall(worstError)}`] : []),
    ...(toleranceUsed !== undefined && toleranceUsed > 1 && toleranceUsed < 1000
      ? [`up to ${formatNumber(toleranceUsed, 1)}× the tolerance`]
      : []),
    ...(nonFiniteCount > 0 ? [`${formatCount(nonFiniteCount)} with NaN or infinity`] : []),
  ];
  return `\`${name}\` differs in ${formatCount(mismatchCount)} of ${plural(count, 'value')}: ${errors.join(', ')} (${tolerance}). The first, at index ${first.index}, is ${first.actual} where ${other} has ${first.expected}.${compared.isLeftAlone ? ` It is overwritten, where ${other} leaves it alone. If that is meant, say what to compare with \`output = ...\`.` : ''}`;
}

/** Such as `1.40× faster`. */
export function ratioText({ speedup, verdict }: Reference): string | undefined {
  if (speedup === undefined) return undefined;
  if (verdict === 'same') return 'same speed';
  return `${formatNumber(Math.max(speedup, 1 / speedup), 2)}× ${speedup > 1 ? 'faster' : 'slower'}`;
}

/** Whether the result's output is compared with what the captured launch wrote. */
export const isReplay = ({ capture, launch, reference }: Result): boolean =>
  reference
    ? capture !== undefined && reference.problem !== undefined
    : capture !== undefined || launch?.origin === 'captured';

function differenceText({ compared = [] }: Output, other: string): string {
  const count = compared.reduce((sum, { mismatchCount }) => sum + mismatchCount, 0);
  const { gain = 0 } = compared.find(isWrong) ?? {};
  return count > 0
    ? `differs from ${other} in ${plural(count, 'value')}`
    : `is ${gainText(gain)} beside ${other}`;
}

/** A wrong or faulty launch is given no ratio. */
function referenceSentences(result: Result): string[] {
  const { reference, output } = result;
  if (output.verdict === 'pending') return ['Its output is being checked.'];
  if (isReplay(result) && output.verdict !== 'unchecked')
    return output.verdict === 'match'
      ? [
          'Its output matches the captured result.',
          ...(reference ? [`The reference ${reference.name} did not run.`] : []),
        ]
      : [
          `Its output is wrong: it ${differenceText(output, 'the captured result')}.`,
          'If that is meant, capture it again.',
        ];
  if (!reference) return [];
  const { name, timing, problem } = reference;
  if (problem) return [`The reference ${name} did not run, so the output is unchecked.`];
  if (output.verdict === 'mismatch')
    return [`Its output is wrong: it ${differenceText(output, `that of ${name}`)}.`];
  const outputText = `the output ${output.verdict === 'match' ? ['matches', precisionText(output)].filter(Boolean).join(' ') : 'is unchecked'}`;
  const time = timing ? timeText(timing) : 'no time';
  const ratio = flawOf(result) ? undefined : ratioText(reference);
  if (!ratio) return [`The reference ${name} takes ${time}, and ${outputText}.`];
  const relation = reference.verdict === 'same' ? 'as fast as' : `${ratio} than`;
  return [`It is ${relation} ${name} (${time}), and ${outputText}.`];
}

function referenceBriefs(result: Result): string[] {
  const { reference, output, capture } = result;
  if (output.verdict === 'pending') return ['checking the output…'];
  if (isReplay(result) && output.verdict === 'match') return ['matches the capture'];
  if (capture && !reference) return ['output unchecked'];
  if (!reference) return [];
  if (reference.problem) return ['reference failed'];
  const ratio = ratioText(reference);
  const said = [ratio, precisionText(output)].filter(Boolean).join(' ');
  return [...(said ? [said] : []), ...(output.verdict === 'unchecked' ? ['output unchecked'] : [])];
}

/** Such as `with a cold L2 cache`. */
export function conditionsText({ environment: { lockedClockMhz } }: Result, { mode }: Timing): string {
  const clock = lockedClockMhz ? ` and the clock locked at ${formatCount(lockedClockMhz)} MHz` : '';
  return MODE_PHRASES[mode] + clock;
}

/** The function that was timed, if its time covers all the GPU work that it queues and not only this kernel. */
export const callerOf = ({ call, launch }: Result): string | undefined =>
  call?.isAroundKernel ? launch?.instance : call?.hostFunction;

/** A single launch is never called CPU-bound, since Python is slower than any small kernel. */
export const isCpuBound = (result: Result): boolean =>
  result.call?.isHostBound === true && !result.call.isLaunch && !flawOf(result);

/** What a call's time includes or hides. */
export function callSentences(result: Result, { hostUs }: Timing): string[] {
  return [
    ...(isCpuBound(result) ? [`It is CPU-bound: the host takes ${formatTime(hostUs)} to queue it.`] : []),
    ...(result.call?.sideStreams === 'left'
      ? ['The time includes work that it leaves on a side stream.']
      : []),
  ];
}

export function cautionSentences(result: Result): string[] {
  const doubts = furtherDoubtsOf(result);
  return doubts.length > 0 ? [`Take care: ${listWords(doubts)}.`] : [];
}

export function wordResult(result: Result): Wording {
  const title = result.kernel + (result.case === undefined ? '' : ` [${result.case}]`);
  return { title, ...(result.timing ? wordTimed(result, result.timing, title) : wordUntimed(result, title)) };
}

/** The parts of a timed result's headline, by subject. The terminal gives each subject its own row. */
export interface Statements {
  /** The host function or call that was timed, if that is more than the kernel. */
  readonly caller: string | undefined;
  /** Such as `84.3 µs with a cold L2 cache`. */
  readonly time: string;
  /** Such as `1.59 TB/s (47.5% of peak)`, and what bounds it. Empty if no rate is known. */
  readonly rates: string;
  /** What the time is of. This and the following are lists of sentences. */
  readonly scope: readonly string[];
  readonly baseline: readonly string[];
  readonly reference: readonly string[];
  readonly profile: readonly string[];
  readonly checks: readonly string[];
  readonly cautions: readonly string[];
}

export function statementsOf(result: Result, timing: Timing): Statements {
  const checks = checksOf(result);
  const { roofline, baseline }: Partial<Result> = flawOf(result) ? {} : result;
  const bound =
    roofline && isNearLimit(roofline) && !isCpuBound(result) ? `, and is ${roofline.bound}-bound` : '';
  return {
    caller: callerOf(result),
    time: `${timeText(timing)} ${conditionsText(result, timing)}`,
    rates: listWords(roofline ? rateTexts(roofline) : []) + bound,
    scope: [...(result.inference ? ['The launch is inferred.'] : []), ...callSentences(result, timing)],
    baseline: baseline ? baselineSentences(baseline) : [],
    reference: referenceSentences(result),
    profile: profileSentences(result),
    checks: checks.map(verdictSentence),
    cautions: [
      ...(checks.some(({ verdict }) => verdict === 'errors') ? ['This is the time of a faulty launch.'] : []),
      ...cautionSentences(result),
    ],
  };
}

function timedHeadline(said: Statements, title: string): string {
  const subject = said.caller === undefined ? title : `${said.caller}, which launches ${title},`;
  const first = `${subject} takes ${said.time}${said.rates && `, at ${said.rates}`}.`;
  return [first, said.scope, said.baseline, said.reference, said.profile, said.checks, said.cautions]
    .flat()
    .join(' ');
}

function wordTimed(result: Result, timing: Timing, title: string): Omit<Wording, 'title'> {
  const checks = checksOf(result);
  const flaw = flawOf(result);
  const roofline = flaw ? undefined : result.roofline;
  const briefRate = roofline && briefRateText(roofline);
  const time = timeText(timing);
  const baseline = flaw ? undefined : result.baseline;
  const lockedMhz = result.environment.lockedClockMhz;
  const brief = [
    time +
      (timing.mode === 'cold' ? '' : ` ${timing.mode}`) +
      (lockedMhz ? ` at ${formatCount(lockedMhz)} MHz` : '') +
      (flaw ? ` (${flaw})` : ''),
    ...(baseline ? [baselineBrief(baseline)] : []),
    ...(result.inference ? ['inferred launch'] : []),
    ...(isCpuBound(result) ? ['CPU-bound'] : []),
    ...(briefRate === undefined ? [] : [briefRate]),
    ...(flaw ? [] : referenceBriefs(result)),
    ...checks.map(verdictText),
    ...(result.warnings.length > 0 ? [plural(result.warnings.length, 'warning')] : []),
  ];
  const unsure =
    doubtsOf(result).length > 0 ||
    result.output.precision !== undefined ||
    (baseline !== undefined && isBaselineInDoubt(baseline)) ||
    result.reference?.problem !== undefined ||
    checks.some(({ verdict }) => verdict === 'inconclusive');
  const { output, reference, capture } = result;
  const hasPassed =
    result.memcheck.verdict === 'clean' &&
    ![output, ...result.checks].some(({ verdict }) => verdict === 'pending') &&
    (output.verdict !== 'unchecked' || (reference ?? capture) === undefined);
  const tone = flaw ? 'bad' : unsure ? 'doubtful' : hasPassed ? 'good' : 'neutral';
  return { headline: timedHeadline(statementsOf(result, timing), title), brief: brief.join(' · '), tone };
}

const FAILURE_LABELS: Partial<Record<Problem['kind'], string>> = {
  compile: 'compile error',
  fault: 'faulted',
  timeout: 'timed out',
  launch: 'cannot launch',
};

/** Why a result has no time, in a few words. */
export function untimedLabel({ problem, status, diagnostics, resources, call }: Result): string {
  if (status === 'needs-launch') return 'needs a launch';
  if (problem?.kind === 'cancelled') return 'cancelled';
  if (status !== 'failed') return (resources ?? call) ? 'not timed' : 'not compiled';
  const source = diagnostics[0]?.source;
  if (problem?.kind === 'launch' && source === 'python') return 'exception';
  return (
    (problem && FAILURE_LABELS[problem.kind]) ?? (source === 'annotation' ? 'annotation error' : 'failed')
  );
}

function wordUntimed(result: Result, title: string): Omit<Wording, 'title'> {
  const { problem, resources, status } = result;
  const explanation = problem ? [problem.cause, problem.remedy] : [];
  const label = untimedLabel(result);
  if (status === 'needs-launch') return { headline: explanation.join(' '), brief: label, tone: 'doubtful' };
  if (problem?.kind === 'cancelled')
    return { headline: explanation.join(' '), brief: label, tone: 'neutral' };
  if (status === 'failed') {
    const checks = checksOf(result).filter(({ verdict }) => verdict === 'errors' || verdict === 'pending');
    return {
      headline: [...explanation, ...checks.map(verdictSentence)].join(' '),
      brief: [label, ...checks.map(verdictText)].join(' · '),
      tone: 'bad',
    };
  }
  const occupancy = resources?.occupancy ? [`${formatPercent(resources.occupancy.fraction)} occupancy`] : [];
  const facts = resources ? [plural(resources.registers, 'register'), ...occupancy] : [];
  const limit = result.roofline && limitSentence(result.roofline);
  const compiled = resources
    ? [
        `${result.inference?.instance ?? title} compiles for ${result.environment.compiler?.arch ?? ''} with ${listWords(facts)}.`,
      ]
    : [];
  return {
    headline: [
      ...compiled,
      ...(limit === undefined ? [] : [limit]),
      resources ? 'It was not timed.' : `${title} was not ${result.call ? 'timed' : 'compiled'}.`,
      ...(result.inference?.reason === undefined
        ? []
        : ['No launch could be inferred.', result.inference.reason]),
      ...explanation,
    ].join(' '),
    brief: [label, ...facts].join(' · '),
    tone: 'neutral',
  };
}
