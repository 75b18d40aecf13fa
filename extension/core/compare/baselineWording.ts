// How a result's comparison with its baseline is worded.
import { formatNumber, formatPreciseTime, formatTime, listWords, plural } from '../result/format';
import { precisionText } from '../result/output';
import type { Baseline, Distribution } from '../result/result';

/** From this ratio on, a change is shown as a factor instead of a percentage. */
const LARGE_RATIO = 1.1;

export function changeText(ratio: number): string {
  const percent = (100 * (ratio - 1)).toFixed(1);
  return Number(percent) === 0 ? '0.0%' : `${ratio > 1 ? '+' : ''}${percent}%`;
}

export function baselineName({ kind, name }: Pick<Baseline, 'kind' | 'name'>): string {
  return (
    { previous: 'the previous run', pinned: 'the pinned run', run: 'the chosen run' }[kind as string] ?? name
  );
}

export function shortName({ kind, name }: Baseline): string {
  return { previous: 'before', pinned: 'pinned', run: 'the chosen run' }[kind as string] ?? name;
}

/** Such as `2.1%` or `1.40×`. */
export function changeAmount({ ratio }: Baseline): string | undefined {
  if (ratio === undefined) return undefined;
  const factor = Math.max(ratio, 1 / ratio);
  return factor < LARGE_RATIO ? changeText(ratio).slice(1) : `${formatNumber(factor, 2)}×`;
}

/** Such as `2.1% slower` or `1.40× faster`. */
export const amountOf = (baseline: Baseline): string =>
  [changeAmount(baseline), baseline.verdict].filter(Boolean).join(' ');

const relationOf = (baseline: Baseline): string => `${amountOf(baseline)} than`;

export const precisionOf = ({ output }: Baseline): string =>
  output?.precision ? ` ${precisionText(output) ?? ''}` : '';

const differs = ({ output }: Baseline): boolean => output?.verdict === 'mismatch';

export function isBaselineInDoubt(baseline: Baseline): boolean {
  return differs(baseline) || (baseline.doubts ?? []).length > 0;
}

/**
 * If the output has changed, that is shown instead of the ratio, so that wrong code does not look like a
 * speedup.
 */
export function baselineBrief(baseline: Baseline): string {
  const name = shortName(baseline);
  if (baseline.problem) return 'not compared';
  if (differs(baseline)) return `output differs from ${name}`;
  if (baseline.verdict === 'same') return `same as ${name}`;
  return baseline.verdict === 'unclear'
    ? `unclear against ${name}`
    : `${relationOf(baseline)} ${name}${precisionOf(baseline)}`;
}

/** The doubts that are given with a verdict. Without a verdict there is nothing to doubt. */
export function statedDoubts(baseline: Baseline): string[] {
  return baseline.problem || differs(baseline) ? [] : [...new Set(baseline.doubts)];
}

export function doubtSentences(baseline: Baseline, subject = 'That'): string[] {
  const doubts = statedDoubts(baseline);
  return doubts.length > 0 ? [`${subject} is in doubt: ${listWords(doubts)}.`] : [];
}

export function baselineSentences(baseline: Baseline): string[] {
  const { verdict, ratio, times, problem } = baseline;
  const name = baselineName(baseline);
  if (problem) return [`It was not compared with ${name}.`];
  if (differs(baseline))
    return [`Its output differs from that of ${name}, so the two do not compute the same.`];
  const time = times && times.old.belowUs === undefined ? ` (${formatTime(times.old.medianUs)})` : '';
  return [
    verdict === 'same'
      ? `It is as fast as ${name}${time}.`
      : verdict === 'unclear'
        ? `The change from ${name}${time} is unclear${ratio === undefined ? '' : `, at about ${changeText(ratio)}`}.`
        : `It is ${relationOf(baseline)} ${name}${time}${precisionOf(baseline)}.`,
    ...doubtSentences(baseline),
  ];
}

function distributionText({ belowUs, medianUs, samplesUs }: Distribution, typicalUs: number): string {
  const time = belowUs === undefined ? formatPreciseTime(medianUs, typicalUs) : `< ${formatTime(belowUs)}`;
  return `${time}, from ${plural(samplesUs.length, 'sample')}`;
}

export function baselineRows(baseline: Baseline): (readonly [string, string])[] {
  const { times, ratio, ratioInterval, verdict, output } = baseline;
  if (!times) return [];
  const interval = ratioInterval ? `, 95% interval ${ratioInterval.map(changeText).join(' to ')}` : '';
  const same = ['the same', output && precisionText(output)].filter(Boolean).join(', ');
  return [
    ['Change in time', ratio === undefined ? verdict : `${changeText(ratio)}${interval}: ${verdict}`],
    ['Baseline', distributionText(times.old, times.new.medianUs)],
    ['This one', distributionText(times.new, times.new.medianUs)],
    ['Measured', times.isAlternated ? 'in alternation, so that drift cancels' : 'each in its own run'],
    ['Output', output?.verdict === 'match' ? same : differs(baseline) ? 'differs' : 'not compared'],
  ];
}
