// A timed result in the pieces that the panel shows first: how fast, better or worse, right or wrong, and how
// far from the limit. They say what the headline says, and leave out none of its caveats.
import {
  amountOf,
  baselineName,
  changeText,
  doubtSentences,
  isBaselineInDoubt,
  precisionOf,
  shortName,
} from '../compare/baselineWording';
import { isNearLimit, limitWords, rateTexts, shareOf } from '../roofline/wording';
import { capitalised, formatTime } from './format';
import type { NextStep } from './nextStep';
import { precisionText } from './output';
import { checksOf, type Baseline, type Check, type Result, type Timing } from './result';
import {
  callerOf,
  callSentences,
  cautionSentences,
  checkedPart,
  conditionsText,
  doubtsOf,
  flawOf,
  isCpuBound,
  isReplay,
  ratioText,
  timeText,
  verdictText,
  type Wording,
} from './wording';

type Tone = Wording['tone'];

export interface Change {
  /** Such as `1.40× faster`. */
  readonly amount: string;
  /** Such as `than the previous run (79.0 µs)`. */
  readonly against: string;
  /** Present only if the change is established. */
  readonly direction?: 'faster' | 'slower';
  readonly tone: Tone;
}

export interface Badge {
  readonly text: string;
  readonly tone: Tone | 'pending';
  /** More about it, for a tooltip. */
  readonly detail?: string | undefined;
}

export interface Glance {
  readonly time: string;
  /** What was timed, and how. */
  readonly conditions: string;
  /** Why the time does not count. It then has no change, share or rate. */
  readonly flaw: string | undefined;
  /** Against the baseline, and then against the reference. */
  readonly changes: readonly Change[];
  /** The share of the hardware's limit, and the words that follow it. */
  readonly limit: { readonly share: number; readonly of: string } | undefined;
  readonly rates: readonly string[];
  readonly badges: readonly Badge[];
  readonly caveats: readonly string[];
}

const toneOf = (direction: 'faster' | 'slower', isInDoubt: boolean): Tone =>
  isInDoubt ? 'doubtful' : direction === 'faster' ? 'good' : 'bad';

function baselineChange(baseline: Baseline, isTimeInDoubt: boolean): Change {
  const { verdict, ratio, times, problem, output } = baseline;
  const name = baselineName(baseline);
  if (problem) return { amount: 'Not compared', against: `with ${name}`, tone: 'neutral' };
  if (output?.verdict === 'mismatch')
    return { amount: 'Output differs', against: `from that of ${name}`, tone: 'doubtful' };
  const old = times && times.old.belowUs === undefined ? `${name} (${formatTime(times.old.medianUs)})` : name;
  if (verdict === 'same') return { amount: 'Same speed', against: `as ${old}`, tone: 'neutral' };
  if (verdict === 'unclear') {
    const about = ratio === undefined ? '' : `, at about ${changeText(ratio)}`;
    return { amount: 'Unclear change', against: `from ${old}${about}`, tone: 'neutral' };
  }
  const precision = precisionOf(baseline);
  return {
    amount: capitalised(amountOf(baseline)),
    against: `than ${old}${precision}`,
    direction: verdict,
    tone: toneOf(verdict, isTimeInDoubt || isBaselineInDoubt(baseline) || precision !== ''),
  };
}

function referenceChanges({ reference, output }: Result, isTimeInDoubt: boolean): Change[] {
  // A ratio waits for the output's verdict, so that a wrong kernel never looks like a win.
  if (!reference?.timing || reference.problem || output.verdict === 'pending') return [];
  const { name, timing, speedup = 1, verdict } = reference;
  const [ratio, time] = [ratioText(reference), timeText(timing)];
  if (!ratio) return [{ amount: 'No ratio', against: `to ${name} (${time})`, tone: 'neutral' }];
  if (verdict === 'same') return [{ amount: 'Same speed', against: `as ${name} (${time})`, tone: 'neutral' }];
  const direction = speedup > 1 ? 'faster' : 'slower';
  const isInDoubt = isTimeInDoubt || output.precision !== undefined;
  return [
    { amount: ratio, against: `than ${name} (${time})`, direction, tone: toneOf(direction, isInDoubt) },
  ];
}

/** Agreeing with a baseline does not show that the output is right, so it earns no tick. */
function unreferencedBadge({ baseline }: Result): Badge {
  const detail = 'Give the annotation a reference to check that it is right.';
  const isSame = baseline?.output?.verdict === 'match' && !precisionText(baseline.output);
  return {
    text: isSame ? `Same output as ${shortName(baseline)}` : 'Output unchecked',
    tone: 'neutral',
    detail,
  };
}

function outputBadge(result: Result): Badge {
  const { output, reference } = result;
  const other = isReplay(result) ? 'the captured result' : (reference?.name ?? 'the reference');
  switch (output.verdict) {
    case 'pending':
      return { text: 'Checking the output…', tone: 'pending' };
    case 'mismatch':
      return { text: 'Wrong output', tone: 'bad', detail: `It differs from ${other}.` };
    case 'match': {
      const text = ['Output matches', isReplay(result) && 'the capture', precisionText(output)];
      const tone = precisionText(output) ? 'doubtful' : 'good';
      return { text: text.filter(Boolean).join(' '), tone, detail: `It was compared with ${other}.` };
    }
    case 'unchecked':
      return reference ? { text: 'Output unchecked', tone: 'doubtful' } : unreferencedBadge(result);
  }
}

const CHECK_TONES: Record<Check['verdict'], Badge['tone']> = {
  clean: 'good',
  errors: 'bad',
  inconclusive: 'doubtful',
  skipped: 'neutral',
  pending: 'pending',
};

export function checkBadge(check: Check): Badge {
  const { part, size } = checkedPart(check);
  const extent = check.verdict === 'clean' ? part + size : check.verdict === 'errors' ? size : '';
  return {
    text: capitalised(verdictText(check)) + extent,
    tone: CHECK_TONES[check.verdict],
    detail: check.problem?.cause,
  };
}

const INFERRED: Badge = {
  text: 'Inferred launch',
  tone: 'neutral',
  detail: 'The kernel has no annotation, so its launch was worked out from the code.',
};

/** A warning that `step` spells out is not a caveat as well. */
export function glanceOf(result: Result, timing: Timing, step?: NextStep): Glance {
  const flaw = flawOf(result);
  const { roofline, baseline } = flaw ? { roofline: undefined, baseline: undefined } : result;
  const share = roofline && shareOf(roofline);
  const words = roofline && limitWords(roofline);
  const caller = callerOf(result);
  const isInDoubt = doubtsOf(result).length > 0;
  const { reference } = result;
  return {
    time: timeText(timing),
    conditions: `${caller === undefined ? '' : `for all of ${caller}, `}${conditionsText(result, timing)}`,
    flaw,
    changes: [
      ...(baseline ? [baselineChange(baseline, isInDoubt)] : []),
      ...(flaw ? [] : referenceChanges(result, isInDoubt)),
    ],
    limit:
      words && share !== undefined
        ? { share, of: `of the ${words.peak}${words.writeBack}${words.basis}` }
        : undefined,
    rates: roofline
      ? [
          ...rateTexts({ ...roofline, share: undefined }),
          ...(isNearLimit(roofline) && !isCpuBound(result) ? [`${roofline.bound}-bound`] : []),
        ]
      : [],
    badges: [
      outputBadge(result),
      ...checksOf(result).map(checkBadge),
      ...(result.inference ? [INFERRED] : []),
    ],
    caveats: [
      ...(baseline ? doubtSentences(baseline, 'The comparison') : []),
      ...callSentences(result, timing),
      ...(reference?.problem ? [`The reference ${reference.name} did not run.`] : []),
      ...(isReplay(result) && result.output.verdict === 'mismatch'
        ? ['If the new output is meant, capture it again.']
        : []),
      ...cautionSentences({
        ...result,
        baseline,
        warnings: result.warnings.filter(({ message }) => message !== step?.message),
      }),
    ],
  };
}
