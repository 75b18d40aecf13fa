// A reference that counts its steps in Python has run more or less often than the call, and so gives another
// output. Such a pair is compared from its first step.
import { isFloat } from '../../../core/compile/scalars';
import * as protocol from '../../../core/protocol/runner';
import { differs, type PartOutcome } from '../../../core/reference/comparing';
import { unchecked, type Judgement } from '../../../core/reference/judging';
import { experiment } from '../../gpu/outputs';
import type { CallOptions, Child } from '../../system/child';
import type { Comparison, Trial } from './comparing';

/** A call that counts steps too is compared after this many, since its first step may hide an error. */
const LATER_STEPS = 3;

/** The drift is that of a sample, and atomics cause some, so it is compared only within this factor. */
const MARGIN = 4;

const GIVE_STEP = 'Give the step to both sides as a number, or keep it in a tensor that the set-up makes.';
const KEEPS_STATE =
  'The reference gives another output than in its first runs, on the same inputs. It keeps state in Python, such as a count of steps';

const NOT_RESTORED = unchecked(`${KEEPS_STATE}, which cannot be restored.`, GIVE_STEP);
const DIFFERS_AT_FIRST = unchecked(
  `${KEEPS_STATE}. The two also differ when that is restored, so the call is at another step, or is wrong.`,
  GIVE_STEP,
);
const SKIPS_WORK = unchecked(
  `${KEEPS_STATE}. The call's first steps match, but the calls that were timed do less work than those.`,
  GIVE_STEP,
);

export interface InStep {
  readonly comparison: Comparison;
  /** How many steps each side takes from its first state. Absent if the two are in step as they are. */
  readonly steps?: number;
  /** Whether the call's own state had to be restored, so that it did not run as it was timed. */
  readonly restoresCall?: boolean;
}

/**
 * Whether the reference has moved since its first runs by about the difference, or by more than rounding. Its
 * steps also widen the measured tolerance, so a match that needs that tolerance is in doubt too.
 */
function isExplainedByDrift(outcome: PartOutcome): boolean {
  const { part, totals, exceededLimits } = outcome;
  const { drift = 0 } = part;
  const error = totals.mismatchCount > 0 ? totals.worstMismatch : totals.worstError;
  if (differs(outcome) && error > 0 && MARGIN * drift >= error) return true;
  if (!exceededLimits || !isFloat(part.scalar)) return false;
  const { atol, rtol, leastSpread } = exceededLimits;
  const largest = Math.max(Math.abs(totals.leastConstant), Math.abs(totals.negatedMostConstant));
  return drift > MARGIN * (atol + leastSpread + rtol * largest);
}

/**
 * Gives the comparison that counts, or the reason why there is none. `changesPython` says whether the
 * reference was seen to change a Python object.
 */
export async function bringInStep(
  child: Child,
  own: Comparison,
  changesPython: boolean,
  trial: Trial,
  options: CallOptions,
): Promise<InStep | Judgement> {
  const isOutOfStep = changesPython
    ? own.outcomes.some(({ part }) => part.drift)
    : own.outcomes.some(isExplainedByDrift);
  if (!isOutOfStep) return { comparison: own };
  const state = await experiment(child, () => child.call(protocol.examineState, {}, options));
  if (!changesPython || !state) return own.output.verdict === 'unchecked' ? own : NOT_RESTORED;
  let steps = 1;
  let comparison = await trial({ steps });
  if (comparison?.output.verdict === 'match' && state.callChangesPython)
    comparison = await trial({ steps: (steps = LATER_STEPS) });
  if (!comparison) return NOT_RESTORED;
  if (comparison.output.verdict === 'mismatch') return DIFFERS_AT_FIRST;
  return state.skipsWork ? SKIPS_WORK : { comparison, steps, restoresCall: state.callChangesPython };
}
