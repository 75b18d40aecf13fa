// Says what a comparison of outputs has proved.
import { isFloat } from '../compile/scalars';
import type { Part } from '../protocol/outputs';
import { plural } from '../result/format';
import type { Compared, Output } from '../result/output';
import type { Warning } from '../result/result';
import { quoted } from '../result/warnings';
import { differs, type PartOutcome } from './comparing';

export interface Judgement {
  readonly output: Output;
  readonly warnings: Warning[];
}

/** A judgement with the comparisons that it rests on. */
export interface Examined extends Judgement {
  readonly outcomes: readonly PartOutcome[];
}

/** Whether one side's output in `trial` is another than in `own`. */
export function hasChanged(side: 'digest' | 'expectedDigest', own: Examined, trial: Examined): boolean {
  const digestsOf = ({ outcomes }: Examined): string => String(outcomes.map(({ part }) => part[side]));
  return digestsOf(own) !== digestsOf(trial);
}

/**
 * Runs further tests of a match in turn, until one overturns it. A test that leaves it standing may add
 * notes, and facts about its output.
 */
export async function testInTurn(
  match: Judgement,
  tests: readonly (() => Promise<Judgement | undefined>)[],
): Promise<Judgement> {
  let { output, warnings } = match;
  for (const test of tests) {
    const found = await test();
    if (found && found.output.verdict !== 'match') return found;
    output = { ...output, ...found?.output };
    warnings = [...warnings, ...(found?.warnings ?? [])];
  }
  return { output, warnings };
}

/**
 * If at most this share of the differences is unexplained by the reference's own reruns, more reruns might
 * have explained those too.
 */
const UNEXPLAINED_SHARE = 0.01;

/** Fewer differences than this could all go one way by chance. */
const LEAST_ONE_SIDED = 16;

export const uncheckedWarning = (message: string, remedy: string): Warning => ({
  kind: 'output-unchecked',
  message,
  remedy,
});

export const unchecked = (message: string, remedy: string): Judgement => ({
  output: { verdict: 'unchecked' },
  warnings: [uncheckedWarning(message, remedy)],
});

export function comparedOf({ part: { name, scalar, count, isWritten }, ...outcome }: PartOutcome): Compared {
  const { mismatchCount, nonFiniteCount, explainedCount, worstError, worstMismatch, worstShare } =
    outcome.totals;
  const { atol, rtol, leastSpread } = outcome.limits;
  return {
    ...{ name, scalar, count, mismatchCount, nonFiniteCount, rtol },
    atol: leastSpread || atol,
    worstError: Math.max(mismatchCount > 0 ? worstMismatch : worstError, 0),
    first: outcome.first,
    isLeftAlone: (!isWritten && mismatchCount > 0) || undefined,
    toleranceUsed: worstShare < 0 ? undefined : Number(Math.min(worstShare, 1e9).toPrecision(3)),
    gain: outcome.gain && Number(outcome.gain.toPrecision(3)),
    unstableCount: explainedCount || undefined,
  };
}

/** A part that is missing, or has another shape, differs in every value. */
function unlikeOf({ name, scalar, count, isMissing, otherShapes }: Part): Compared[] {
  if (!isMissing && !otherShapes) return [];
  const unmeasured = { nonFiniteCount: 0, worstError: 0, atol: 0, rtol: 0 };
  return [{ name, scalar, count, mismatchCount: count, isMissing, otherShapes, ...unmeasured }];
}

/** Why a difference does not show that the output is wrong, if it does not. */
export function whyInconclusive({ part, totals, isUnrepeatable }: PartOutcome): Warning | undefined {
  const { mismatchCount, unstableCount, explainedCount } = totals;
  if (isUnrepeatable)
    return uncheckedWarning(
      `A rerun of the other side gives another \`${part.name}\`, so a difference there proves nothing.`,
      'Say what to compare with `output = ...`, or how closely with `atol` and `rtol`.',
    );
  const stableCount = mismatchCount - unstableCount;
  if (isFloat(part.scalar) || mismatchCount === 0) return undefined;
  return stableCount > UNEXPLAINED_SHARE * (explainedCount + unstableCount)
    ? undefined
    : uncheckedWarning(
        `\`${part.name}\` differs in ${plural(mismatchCount, 'value')}, of a kind that the other side itself changes when its inputs move by a rounding, as at a tie.`,
        'Compare the values that these integers select, or allow a step with `atol = 1`.',
      );
}

/** Roundings go both ways. Integers that are always one step off in the same direction follow another rule. */
function oneSidedWarning({ part, totals: { explainedCount, explainedSteps } }: PartOutcome): Warning[] {
  if (explainedCount < LEAST_ONE_SIDED || Math.abs(explainedSteps) < explainedCount) return [];
  return [
    uncheckedWarning(
      `\`${part.name}\` is 1 too ${explainedSteps > 0 ? 'large' : 'small'} in ${plural(explainedCount, 'value')}, all at ties or boundaries, and never the other way. The two sides treat those differently.`,
      'Check `>` against `>=`, and how halves are rounded. If either is right, allow it with `atol = 1`.',
    ),
  ];
}

/** At a tie either index is right, but a sort must not give the same one twice. */
function otherValuesWarning({ part, totals, isOnlyReordered }: PartOutcome): Warning[] {
  if (!isOnlyReordered || totals.hashDifference === 0) return [];
  return [
    uncheckedWarning(
      `\`${part.name}\` differs only at ties. The other side always gives the same values there, in some order, and this one does not: an index may be repeated.`,
      'Check how equal values are treated, or compare the values that these integers select.',
    ),
  ];
}

function keptGainWarning({ part, keptGain }: PartOutcome): Warning[] {
  if (keptGain === undefined) return [];
  return [
    uncheckedWarning(
      `\`${part.name}\` keeps ${Math.abs(keptGain).toExponential(0)} too ${keptGain > 0 ? 'much' : 'little'} of its earlier values throughout. That is too small to tell a wrong term, such as a weight decay, from the rounding of a factor.`,
      'Make that term larger for this check, or allow the difference with `rtol`.',
    ),
  ];
}

const UNTOUCHED = 'leaving it as it was';

/** A trivial output that would have passed too, such as zeros. Undefined if there is none. */
function idleOutputOf({ totals, hasInitial }: PartOutcome): string | undefined {
  const [least, most] = [totals.leastConstant, -totals.negatedMostConstant];
  if (hasInitial && totals.untouchedCount === 0) return UNTOUCHED;
  if (least <= 0 && most >= 0) return 'zeros';
  return least <= most && totals.finiteCount > 1 ? 'one constant' : undefined;
}

const coarseWarning = ({ part }: PartOutcome): Warning =>
  uncheckedWarning(
    `\`${part.name}\` is only ${plural(part.count, 'value')} of 16 bits or fewer. An error in a mean or a sum can hide in its rounding.`,
    'Return it in float, or compare the values before they are reduced. To accept this precision, set `rtol`.',
  );

/**
 * Output that matches is `unchecked` if most of it would also have matched without being computed, or if a
 * part of it is too coarse to show an error.
 */
export function judgeSensitivity(outcomes: readonly PartOutcome[]): {
  isEmpty: boolean;
  warnings: Warning[];
} {
  const written = outcomes.filter(({ part }) => part.isWritten);
  const idle = written.filter(idleOutputOf);
  const countOf = (some: readonly PartOutcome[]): number =>
    some.reduce((sum, { totals }) => sum + totals.finiteCount, 0);
  const [first] = idle;
  const isMostlyIdle = 2 * countOf(idle) > countOf(written);
  const coarse = written.find(({ isCoarse }) => isCoarse);
  if (coarse && !isMostlyIdle) return { isEmpty: true, warnings: [coarseWarning(coarse)] };
  if (!first) return { isEmpty: false, warnings: [] };
  const way = idleOutputOf(first);
  const names = idle.filter((each) => idleOutputOf(each) === way).map(({ part }) => part.name);
  // An output that never repeats has so wide a tolerance that anything would pass.
  const warning =
    whyInconclusive(first) ??
    uncheckedWarning(
      `For ${quoted(names)}, ${way ?? ''} would pass the comparison too, so it proves nothing.`,
      `Choose inputs whose results differ by more than the tolerance, such as \`randn\`, or tighten \`atol\` and \`rtol\`.${way === UNTOUCHED ? ' See that no earlier call has left the answer there.' : ''}`,
    );
  return { isEmpty: isMostlyIdle, warnings: [warning] };
}

export function judgeParts(parts: readonly Part[], outcomes: readonly PartOutcome[]): Judgement {
  const unlike = parts.flatMap(unlikeOf);
  if (unlike.length === 0 && outcomes.every(({ totals }) => totals.finiteCount === 0))
    return unchecked(
      "The reference's output is all NaN or infinite.",
      'Check the range of the inputs, and use `zeros` for a buffer that it adds to.',
    );
  const differing = outcomes.filter(differs);
  const excuses = differing.flatMap((outcome) => whyInconclusive(outcome) ?? []);
  const decided = outcomes.filter((outcome) => !differs(outcome) || !whyInconclusive(outcome));
  const compared = [...unlike, ...decided.map(comparedOf)];
  if (unlike.length > 0 || differing.length > excuses.length)
    return { output: { verdict: 'mismatch', compared }, warnings: [] };
  const doubts = [oneSidedWarning, otherValuesWarning, keptGainWarning].flatMap((find) =>
    outcomes.flatMap(find),
  );
  const [doubt] = [...excuses, ...doubts];
  if (doubt) return { output: { verdict: 'unchecked' }, warnings: [doubt] };
  const { isEmpty, warnings } = judgeSensitivity(outcomes);
  return { output: isEmpty ? { verdict: 'unchecked' } : { verdict: 'match', compared }, warnings };
}
