// After a CUDA launch has been timed: whether its output is right.
import { judgeReplay } from '../../../core/capture/verdict';
import { isUnfilledVariable, type Allocation, type Expectation } from '../../../core/launch/plan';
import type { Part } from '../../../core/protocol/outputs';
import * as protocol from '../../../core/protocol/worker';
import {
  hasChanged,
  judgeParts,
  testInTurn,
  type Examined,
  type Judgement,
} from '../../../core/reference/judging';
import {
  checkedCoarsely,
  needsNarrowTolerance,
  SHORT_MANTISSA_BITS,
  showsError,
  withoutNarrowProducts,
  wrongWithExactProducts,
} from '../../../core/reference/narrowProducts';
import { fillForEmpty, neutralBufferOf } from '../../../core/reference/neutralFills';
import { tryNeutralInputs } from '../../../core/reference/neutralInputs';
import { tryNeutralNumbers } from '../../../core/reference/neutralNumbers';
import { withNumbers } from '../../../core/reference/neutralParameters';
import { unlessInPadding } from '../../../core/reference/padding';
import { withPrecision } from '../../../core/reference/precision';
import { multipliesOnlyInputs } from '../../../core/reference/productOperands';
import {
  secondCallDiffers,
  uncomparedWarnings,
  whyNotComparable,
  type Evidence,
} from '../../../core/reference/verdict';
import type { Warning } from '../../../core/result/result';
import { compareCollected, experiment, type Comparing } from '../../gpu/outputs';
import type { CallOptions, Child } from '../../system/child';
import type { Build } from './build';
import type { ReferenceBuild } from './reference';

export interface Verification {
  readonly build: Build;
  readonly outcome: protocol.Outcome;
  /** False for a host function that queues more than the kernel. */
  readonly isOneLaunch: boolean;
  readonly reference: (ReferenceBuild & Pick<Evidence, 'written'>) | undefined;
  /** For a request that fills the buffers again and runs both sides. */
  readonly options: CallOptions;
}

const ATOMICS = /\b(?:atom|red)\./;

const OTHER_VALUES: Warning = {
  kind: 'other-inputs-differ',
  message:
    "The output matches on the annotation's inputs. The mismatch is on other random values of the same kind.",
  remedy: 'Look for a case that depends on the data, or for a result that does not follow the inputs.',
};

async function verifyReplay(
  child: Child,
  expectations: readonly Expectation[],
  comparing: Comparing,
): Promise<Judgement> {
  const collect = (ofRerun: boolean): Promise<Part[]> =>
    child.call(protocol.collect, { variant: 0, expectations: [...expectations], ofRerun }, comparing.options);
  const varies = expectations.some(({ rerunPath }) => rerunPath !== undefined);
  const reruns = varies
    ? await compareCollected(child, await collect(true), { ...comparing, isFinal: true })
    : [];
  const outcomes = await compareCollected(child, await collect(false), { ...comparing, isSaved: true });
  return judgeReplay(expectations, outcomes, reruns);
}

/** Compares the two sides under other conditions. Undefined if either then fails. */
type Trial = (
  collection: Partial<protocol.Collection>,
  how?: Partial<Comparing>,
) => Promise<Examined | undefined>;

/** Each sample restores the module's variables, which hides a sum there that the kernel never clears. */
async function tryRepeat(
  own: Examined,
  { allocations, outcome }: Evidence,
  trial: Trial,
): Promise<Judgement | undefined> {
  const carried = allocations.filter((each, i) => isUnfilledVariable(each) && outcome.buffers[i]?.written);
  const repeat = carried.length > 0 ? await trial({ isRepeat: true }, { isFinal: true }) : undefined;
  return repeat?.output.verdict === 'mismatch' && hasChanged('digest', own, repeat)
    ? secondCallDiffers(carried.map(({ name }) => name))
    : undefined;
}

type BuiltEvidence = Evidence & ReferenceBuild;

/** The kernel's allocations that can be given other values on both sides, with whether either writes them. */
function replaceable({
  allocations,
  outcome,
  plan,
  written,
  ptx = '',
}: BuiltEvidence): [Allocation, number, boolean][] {
  return allocations.flatMap((allocation, i): [Allocation, number, boolean][] => {
    const paired = plan.allocations.findIndex(({ pairedWith }) => pairedWith === i);
    // A reference that adds to its output with atomics needs the zeros, and the kernel need not read them.
    if (paired < 0 || (written[paired] && ATOMICS.test(ptx))) return [];
    return [[allocation, i, written[paired] === true || !!outcome.buffers[i]?.written]];
  });
}

function tryNeutralBuffers(own: Examined, evidence: BuiltEvidence, trial: Trial): Promise<Judgement> {
  return tryNeutralInputs(own, {
    inputs: replaceable(evidence).flatMap((each) => neutralBufferOf(...each) ?? []),
    mayUseCopies: false,
    compare(chosen, values) {
      const fills = chosen.flatMap(({ allocation, fillWith }) => {
        const fill = fillWith(values);
        return fill ? [{ allocation, fill }] : [];
      });
      return fills.length === chosen.length ? trial({ fills }) : Promise.resolve(undefined);
    },
  });
}

function tryNeutralParameters(
  own: Examined,
  { plan }: Build,
  evidence: BuiltEvidence,
  trial: Trial,
): Promise<Judgement> {
  const fills = replaceable(evidence).flatMap(([buffer, allocation, isWritten]) => {
    const neutral = neutralBufferOf(buffer, allocation, isWritten);
    const fill = neutral?.holds === 'floats' ? neutral.fillWith('mild') : fillForEmpty(buffer, allocation);
    return fill ? [{ allocation, fill }] : [];
  });
  return tryNeutralNumbers(own, evidence.numbers ?? [], (others, fillsBuffers) =>
    trial({
      fills: fillsBuffers ? fills : [],
      parameters: {
        ours: withNumbers(plan.parameters, 'ours', others),
        theirs: withNumbers(evidence.plan.parameters, 'theirs', others),
      },
    }),
  );
}

/** Whether every product of both sides is known to be exact once the inputs are short. */
function areProductsExact({ build, isOneLaunch }: Verification, reference: ReferenceBuild): boolean {
  const isNarrow = (peaks: readonly string[]): boolean => withoutNarrowProducts(peaks).length < peaks.length;
  const { code, allocations } = reference.plan;
  // Bytes and structs may hold floats that were not shortened.
  const areTyped = [...build.plan.allocations, ...allocations].every(
    ({ scalar, fill }) => (scalar ?? 'u8') !== 'u8' || fill.kind === 'zeros' || fill.kind === 'poison',
  );
  const isOursExact =
    isOneLaunch &&
    (!isNarrow([...build.arithmetic, build.lowered.peak ?? '']) || multipliesOnlyInputs(build.ptx));
  const isTheirsExact =
    !isNarrow(reference.peaks) ||
    (code.kind === 'host' ? !code.hasUserCode : !code.call && multipliesOnlyInputs(reference.ptx ?? ''));
  return areTyped && isOursExact && isTheirsExact;
}

async function tryShortInputs(
  own: Examined,
  comparing: Comparing,
  isConclusive: () => boolean,
  trial: Trial,
): Promise<Judgement | undefined> {
  if (!needsNarrowTolerance(own, comparing)) return undefined;
  const peaks = withoutNarrowProducts(comparing.peaks);
  const short = await trial({ mantissaBits: SHORT_MANTISSA_BITS }, { peaks, isBrief: true });
  if (short?.output.verdict === 'match') return undefined;
  return short && showsError(short) && isConclusive()
    ? wrongWithExactProducts(short, comparing)
    : checkedCoarsely(own, comparing);
}

export async function verifyLaunch(child: Child, verification: Verification): Promise<Judgement> {
  const { build, outcome, reference, options } = verification;
  const { plan, replay, lowered, arithmetic } = build;
  const inputs = plan.allocations.filter(({ fill }) => fill.kind !== 'poison' && fill.kind !== 'zeros');
  const comparing = {
    options,
    inputs: inputs.flatMap(({ scalar }) => scalar ?? []),
    peaks: [...arithmetic, ...(lowered.peak === 'tf32' ? ['tf32'] : []), ...(reference?.peaks ?? [])],
    given: lowered.tolerance,
  };
  if (replay && !reference) return verifyReplay(child, replay.expectations, comparing);
  if (!reference) return { output: { verdict: 'unchecked' }, warnings: [] };
  const evidence = { ...reference, allocations: plan.allocations, outcome };
  const refusal = whyNotComparable(evidence);
  if (refusal) return refusal;

  const judge = async (collection: protocol.Collection, how: Partial<Comparing>): Promise<Examined> => {
    const parts = await child.call(protocol.collect, collection, options);
    const outcomes = await compareCollected(child, parts, { ...comparing, ...how });
    const precisions = { inputs: comparing.inputs, own: arithmetic, theirs: reference.peaks };
    return { ...withPrecision(judgeParts(parts, outcomes), outcomes, precisions), outcomes };
  };
  const trial: Trial = (collection, how = { isBrief: true }) =>
    experiment(child, () => judge({ variant: 0, ...collection }, how));
  const own = await judge({ variant: 0 }, {});
  if (own.output.verdict !== 'match')
    return unlessInPadding(own, (isFinal) => trial({ skipsUnwritten: true }, { isFinal }));
  // Other random values are as valid as the annotation's, so a kernel that fails on them is wrong.
  const isRandom = inputs.some(
    ({ fill }) =>
      fill.kind === 'generated' &&
      fill.runs.some(({ pattern }) => pattern !== 'constant' && pattern !== 'iota'),
  );
  const other = isRandom ? await trial({ variant: 1 }) : undefined;
  if (other?.output.verdict === 'mismatch') return { output: other.output, warnings: [OTHER_VALUES] };
  return testInTurn({ output: own.output, warnings: [...own.warnings, ...uncomparedWarnings(evidence)] }, [
    () => tryRepeat(own, evidence, trial),
    () => tryShortInputs(own, comparing, () => areProductsExact(verification, reference), trial),
    () => tryNeutralParameters(own, build, evidence, trial),
    () => tryNeutralBuffers(own, evidence, trial),
  ]);
}
