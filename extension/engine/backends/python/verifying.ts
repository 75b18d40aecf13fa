// After a Python call has been timed: whether its timed calls gave the right output, and did the work for it.
import { existsSync } from 'node:fs';
import { CACHED_RESULT } from '../../../core/call/warnings';
import * as protocol from '../../../core/protocol/runner';
import { unchecked, uncheckedWarning, type Judgement } from '../../../core/reference/judging';
import { withPrecision, type Precisions } from '../../../core/reference/precision';
import { neutralInputWarnings } from '../../../core/result/constantInput';
import type { Warning } from '../../../core/result/result';
import { quoted, warnings } from '../../../core/result/warnings';
import { experiment, type Comparing } from '../../gpu/outputs';
import type { Child } from '../../system/child';
import type { TritonCapture } from './captures';
import { compareCall, type Comparison } from './comparing';
import { whileLoading } from './runners';

export interface Verification {
  readonly plan: protocol.CallPlan;
  readonly outcome: protocol.CallOutcome;
  readonly sample: protocol.TimedCall['sample'];
  readonly comparing: Comparing;
  readonly reference: (Pick<Precisions, 'own' | 'theirs'> & { readonly carriesMemory: boolean }) | undefined;
  readonly result: TritonCapture['result'] | undefined;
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
  const { outcome, sample, comparing } = verification;
  if (
    outcome.mayBeCached &&
    (await child.call(protocol.tryCache, { variant: forCache }, comparing.options)).isCached
  )
    return [CACHED_RESULT];
  if (!own && !outcome.remembers) return [];
  if (await isQuickerOnRepeat(child, verification, timed)) return [CACHED_RESULT];
  const call = { against: { kind: 'reference' }, variant: checked, sample } as const;
  const unseen = own && (await compareCall(child, call, { ...comparing, isBrief: true }));
  const isWrong = unseen?.output.verdict === 'mismatch';
  if (unseen && isWrong && !outcome.hasOwnInputs && unseen.collected.digest === own.collected.digest)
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
async function tryRepeat(
  child: Child,
  { outcome, reference, sample, comparing }: Verification,
): Promise<Warning[]> {
  if (outcome.carried.length === 0 || reference?.carriesMemory !== false) return [];
  const call = { against: { kind: 'reference', isRepeat: true }, variant: 0, sample } as const;
  const repeat = await experiment(child, () => compareCall(child, call, { ...comparing, isBrief: true }));
  return warnings([
    repeat?.output.verdict === 'mismatch',
    'second-call-differs',
    `Only the first call matches. A second one finds ${quoted(outcome.carried.slice(0, 4))} as the first has left it, and differs from the reference.`,
    'Clear that memory in the call, unless it is meant to carry over.',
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

export async function verifyCall(child: Child, verification: Verification): Promise<Judgement> {
  const { outcome, reference, sample, comparing } = verification;
  if (!reference && verification.result) return compareWithCapture(child, verification);
  // A thread that works after the call returns races with the check, so a verdict would be chance.
  if (outcome.isLate) return NO_VERDICT;
  const own =
    reference &&
    (await compareCall(child, { against: { kind: 'reference' }, variant: 0, sample }, comparing));
  if (own?.output.verdict === 'mismatch')
    return outcome.hasState
      ? unchecked(
          "The output differs from the reference's, but it is that of a later call, which changes what the first one made.",
          'Make the first call in the set-up, with `_ = ...`, and give a reference for the next. If it keeps a workspace, see that each call clears it.',
        )
      : own;
  const judgement = own ? withPrecision(own, own.outcomes, { ...comparing, ...reference }) : NO_VERDICT;
  const isMatch = judgement.output.verdict === 'match';
  const found = [
    ...(isMatch
      ? [...(await tryRepeat(child, verification)), ...neutralInputWarnings(outcome.neutralInputs)]
      : []),
    ...(await tryUnseenInputs(child, verification, own)),
  ];
  const isCached = found.some(({ kind }) => kind === 'cached-result');
  return isCached
    ? { ...NO_VERDICT, warnings: found }
    : { output: judgement.output, warnings: [...found, ...judgement.warnings] };
}
