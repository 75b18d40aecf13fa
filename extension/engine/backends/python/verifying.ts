// After a Python call has been timed: whether its timed calls gave the right output, and did the work for it.
import { existsSync } from 'node:fs';
import { CACHED_RESULT } from '../../../core/call/warnings';
import * as protocol from '../../../core/protocol/runner';
import {
  hasChanged,
  testInTurn,
  unchecked,
  uncheckedWarning,
  type Judgement,
} from '../../../core/reference/judging';
import { tryNeutralInputs } from '../../../core/reference/neutralInputs';
import { tryNeutralNumbers } from '../../../core/reference/neutralNumbers';
import { unlessInPadding } from '../../../core/reference/padding';
import { withPrecision } from '../../../core/reference/precision';
import { secondCallDiffers } from '../../../core/reference/verdict';
import type { Warning } from '../../../core/result/result';
import { experiment, type Comparing } from '../../gpu/outputs';
import type { Child } from '../../system/child';
import type { TritonCapture } from './captures';
import { allowingCompile, compareCall, type Comparison, type Trial } from './comparing';
import { tryExactProducts } from './exactProducts';
import { whileLoading } from './runners';
import { bringInStep } from './steps';

/** What the reference's first runs showed. */
interface RanReference {
  readonly products: protocol.Products;
  readonly carriesMemory: boolean;
  readonly changesPython: boolean;
  /** Whether the call that it is compared with is one Triton launch. */
  readonly isLaunch: boolean;
}

export interface Verification {
  readonly plan: protocol.CallPlan;
  readonly outcome: protocol.CallOutcome;
  readonly sample: protocol.TimedCall['sample'];
  readonly comparing: Comparing;
  readonly reference: RanReference | undefined;
  readonly result: TritonCapture['result'] | undefined;
  /** Present if the reference has to start from its first Python state. */
  readonly steps?: number | undefined;
}

/** The numbers of the input variants. The second set only scales the inputs, for code that refuses others. */
const VARIANTS = [
  { forCache: 1, checked: 2, timed: 3 },
  { forCache: -1, checked: -2, timed: -3 },
] as const;
type Variants = (typeof VARIANTS)[number];
/** A call is cached if repeating its inputs is quicker by `share` plus `us`, `trials` times in a row. */
const SHORTCUT = { trials: 5, share: 0.2, us: 2 };

const NO_VERDICT: Judgement = { output: { verdict: 'unchecked' }, warnings: [] };

const BRIEF = { isBrief: true };

const LATER_CALL = unchecked(
  "The output differs from the reference's, but it is that of a later call, which changes what the first one made.",
  'Make the first call in the set-up, with `_ = ...`, and give a reference for the next. If it keeps a workspace, see that each call clears it.',
);

const IGNORES_INPUTS: Warning = {
  ...CACHED_RESULT,
  message:
    "Its output stays the same when its inputs change, and the reference's does not. It is cached, or is not computed from them.",
};

const FROM_SET_UP: Warning = {
  ...CACHED_RESULT,
  message:
    'It does not read all its inputs, and uses what the set-up made from them instead. That work is not in the time.',
  remedy:
    'Benchmark the function behind the cache, or give the call the prepared tensor in place of the input.',
};

const OTHER_INPUTS: Warning = {
  kind: 'other-inputs-differ',
  message: "With other values in its inputs, the output no longer matched the reference's.",
  remedy:
    'Unless it relies on a property of these inputs, such as their sum, look for a cache or a case that depends on the data.',
};

const UNTRIED = uncheckedWarning(
  'It keeps memory from call to call, and failed on other inputs. So a cached result is not ruled out.',
  'Benchmark the function behind any cache.',
);

/** Both samples of a trial follow the same steps, and differ only in whether the values are new to the call. */
async function isQuickerOnRepeat(
  child: Child,
  { sample, comparing }: Verification,
  first: number,
): Promise<boolean> {
  for (let trial = 0; trial < SHORTCUT.trials; trial++) {
    const variant = first + Math.sign(first) * trial;
    const time = async (): Promise<number> =>
      (await child.call(protocol.timeVariant, { variant, sample }, comparing.options)).timeUs ?? NaN;
    const [firstUs, repeatUs] = [await time(), await time()];
    if (!(firstUs - repeatUs > SHORTCUT.share * firstUs + SHORTCUT.us)) return false;
  }
  return true;
}

/**
 * Whether the same code, loaded anew, answers these inputs otherwise than the timed call does. Varied
 * inputs may break what the code relies on, but then they do so for both.
 */
async function dependsOnEarlierCalls(
  child: Child,
  verification: Verification,
  variant: number,
): Promise<boolean> {
  const { plan, outcome, sample, comparing } = verification;
  const { options } = comparing;
  await child.call(protocol.keep, { variant, sample }, options);
  const tuned = { ...plan, choices: outcome.observation.choices };
  await child.call(protocol.prepareAnew, { plan: tuned, variant }, whileLoading(options.signal));
  const call = { against: { kind: 'kept' }, variant, sample: { mode: 'hot', gated: false } } as const;
  const { output, collected } = await compareCall(child, call, { ...comparing, isBrief: true });
  return output.verdict === 'mismatch' && collected.hasSameInputs === true;
}

/** `own` is the comparison with the reference on the annotation's inputs. */
async function tryVariants(
  child: Child,
  verification: Verification,
  own: Comparison | undefined,
  { forCache, checked, timed }: Variants,
): Promise<Warning[]> {
  const { outcome, sample, comparing, steps } = verification;
  if (
    outcome.mayBeCached &&
    (await child.call(protocol.tryCache, { variant: forCache }, comparing.options)).isCached
  )
    return [CACHED_RESULT];
  if (!own && !outcome.remembers) return [];
  if (await isQuickerOnRepeat(child, verification, timed)) return [CACHED_RESULT];
  const call = { against: { kind: 'reference', steps }, variant: checked, sample } as const;
  const unseen = own && (await compareCall(child, call, { ...comparing, isBrief: true }));
  const isWrong = unseen?.output.verdict === 'mismatch';
  if (unseen && isWrong && !outcome.hasOwnInputs && !hasChanged('digest', own, unseen))
    return [IGNORES_INPUTS];
  if (isWrong && !outcome.hasOwnInputs && outcome.hasHiddenInputs && outcome.skipsInputs)
    return [FROM_SET_UP];
  // Without a reference, a replayed graph is not worth the seconds that compiling it again would take.
  const isSuspect = unseen ? isWrong : outcome.observation.replays === 0;
  if (
    isSuspect &&
    outcome.remembers &&
    !outcome.hasState &&
    (await dependsOnEarlierCalls(child, verification, checked))
  )
    return [CACHED_RESULT];
  return isWrong && !outcome.hasOwnInputs && !outcome.referenceHasOwnInputs ? [OTHER_INPUTS] : [];
}

/** Gives the warnings that arise on inputs which the call has never seen. */
async function tryUnseenInputs(
  child: Child,
  verification: Verification,
  own: Comparison | undefined,
): Promise<Warning[]> {
  for (const variants of VARIANTS) {
    const found = await experiment(child, () => tryVariants(child, verification, own, variants));
    if (found) return found;
  }
  return verification.outcome.remembers ? [UNTRIED] : [];
}

/** Each sample restores all memory, which hides a sum or a counter that the call forgets to clear. */
async function tryRepeat({ outcome, reference }: Verification, trial: Trial): Promise<Judgement | undefined> {
  if (outcome.carried.length === 0 || reference?.carriesMemory !== false) return undefined;
  const repeat = await trial({ isRepeat: true }, BRIEF);
  return repeat?.output.verdict === 'mismatch' ? secondCallDiffers(outcome.carried) : undefined;
}

async function tryNeutralTensors(
  child: Child,
  { outcome, comparing }: Verification,
  own: Comparison,
  trial: Trial,
): Promise<Judgement> {
  const inputs = await experiment(child, () => child.call(protocol.neutralInputs, {}, comparing.options));
  return tryNeutralInputs(own, {
    inputs: inputs ?? [],
    mayUseCopies: outcome.remembers || outcome.hasOwnInputs || outcome.hasHiddenInputs,
    compare: (chosen, values) => trial({ neutral: { names: chosen.map(({ name }) => name), values } }, BRIEF),
  });
}

async function tryNeutralArguments(
  child: Child,
  { outcome, comparing }: Verification,
  own: Comparison,
  trial: Trial,
): Promise<Judgement> {
  const how = { ...BRIEF, ...allowingCompile(comparing) };
  const found = await experiment(child, () => child.call(protocol.neutralNumbers, {}, how.options));
  // A call that remembers may have kept the number from its first run, as a graph does.
  const mayUseCopies = outcome.remembers || outcome.observation.replays > 0;
  const numbers = (found ?? []).map((each) =>
    mayUseCopies && each.sharing === 'certain' ? { ...each, sharing: 'likely' as const } : each,
  );
  return tryNeutralNumbers(own, numbers, (others, fillsBuffers) => {
    const values = Object.fromEntries(others.map(({ number, value }) => [number.name, value]));
    return trial({ numbers: { values, fillsBuffers } }, how);
  });
}

/** Looks for what the annotation's inputs, the restored memory or TF32 may have hidden behind a match. */
async function testMatch(
  child: Child,
  verification: Verification,
  reference: RanReference,
  own: Comparison,
  trial: Trial,
): Promise<Judgement> {
  const { outcome, comparing } = verification;
  const products = { outcome, theirs: reference.products, isLaunch: reference.isLaunch };
  const precisions = { ...comparing, own: outcome.products.peaks, theirs: reference.products.peaks };
  return testInTurn(withPrecision(own, own.outcomes, precisions), [
    () => tryRepeat(verification, trial),
    () => tryExactProducts(own, products, comparing, trial),
    () => tryNeutralArguments(child, verification, own, trial),
    () => tryNeutralTensors(child, verification, own, trial),
  ]);
}

async function compareWithCapture(
  child: Child,
  { result, sample, comparing }: Verification,
): Promise<Judgement> {
  if (!result) return NO_VERDICT;
  const { path, isOfThisKernel } = result;
  if (!existsSync(path) && isOfThisKernel)
    await experiment(child, () =>
      child.call(protocol.saveResult, { path }, whileLoading(comparing.options.signal)),
    );
  if (!existsSync(path) || !child.alive) return NO_VERDICT;
  return compareCall(child, { against: { kind: 'saved', path }, variant: 0, sample }, comparing);
}

/** A call that takes its result from a cache gets no verdict. */
function withFindings({ output, warnings }: Judgement, found: Warning[]): Judgement {
  return found.some(({ kind }) => kind === 'cached-result')
    ? { ...NO_VERDICT, warnings: found }
    : { output, warnings: [...found, ...warnings] };
}

async function compareWithReference(
  child: Child,
  verification: Verification,
  reference: RanReference,
): Promise<Judgement> {
  const { outcome, sample, comparing } = verification;
  const compare = (departure: protocol.Departure, how?: Partial<Comparing>): Promise<Comparison> => {
    const against = { kind: 'reference', ...departure } as const;
    return compareCall(child, { against, variant: 0, sample }, { ...comparing, ...how });
  };
  const trialAfter =
    (steps?: number): Trial =>
    (departure, how) =>
      experiment(child, () => compare({ steps, ...departure }, how));
  const asTimed = await compare({});
  const inStep = await bringInStep(child, asTimed, reference.changesPython, trialAfter(), comparing.options);
  if ('output' in inStep) return withFindings(inStep, await tryUnseenInputs(child, verification, undefined));

  const { comparison: own, steps, restoresCall } = inStep;
  const trial = trialAfter(steps);
  if (own.output.verdict === 'mismatch')
    return outcome.hasState
      ? LATER_CALL
      : unlessInPadding(own, (isFinal) => trial({ skipsUnwritten: true }, { isFinal }));
  const isMatch = own.output.verdict === 'match';
  const judgement = isMatch ? await testMatch(child, verification, reference, own, trial) : own;
  if (judgement.output.verdict === 'mismatch') return judgement;
  // Restoring the call's Python objects would also empty a cache among them, and so hide it.
  const found = await tryUnseenInputs(child, { ...verification, steps }, restoresCall ? undefined : own);
  return withFindings(judgement, found);
}

export async function verifyCall(child: Child, verification: Verification): Promise<Judgement> {
  const { outcome, reference } = verification;
  if (!reference && verification.result) return compareWithCapture(child, verification);
  // A thread that works after the call returns races with the check, so a verdict would be chance.
  if (outcome.isLate) return NO_VERDICT;
  return reference
    ? compareWithReference(child, verification, reference)
    : withFindings(NO_VERDICT, await tryUnseenInputs(child, verification, undefined));
}
