// After a CUDA launch has been timed: whether its output is right.
import { judgeReplay } from '../../../core/capture/verdict';
import type { Expectation } from '../../../core/launch/plan';
import type { Part } from '../../../core/protocol/outputs';
import * as protocol from '../../../core/protocol/worker';
import { judgeParts, type Judgement } from '../../../core/reference/judging';
import { withPrecision } from '../../../core/reference/precision';
import { uncomparedWarnings, whyNotComparable, type Evidence } from '../../../core/reference/verdict';
import type { Warning } from '../../../core/result/result';
import { compareCollected, experiment, type Comparing } from '../../gpu/outputs';
import type { CallOptions, Child } from '../../system/child';
import type { Build } from './build';
import type { ReferenceBuild } from './reference';

export interface Verification {
  readonly build: Build;
  readonly outcome: protocol.Outcome;
  readonly reference: (ReferenceBuild & Pick<Evidence, 'written'>) | undefined;
  /** For a request that fills the buffers again and runs both sides. */
  readonly options: CallOptions;
}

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

export async function verifyLaunch(
  child: Child,
  { build, outcome, reference, options }: Verification,
): Promise<Judgement> {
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

  const judge = async (variant: number): Promise<Judgement> => {
    const parts = await child.call(protocol.collect, { variant }, options);
    const outcomes = await compareCollected(child, parts, { ...comparing, isBrief: variant > 0 });
    const precisions = { inputs: comparing.inputs, own: arithmetic, theirs: reference.peaks };
    return withPrecision(judgeParts(parts, outcomes), outcomes, precisions);
  };
  const own = await judge(0);
  if (own.output.verdict !== 'match') return own;
  // Other random values are as valid as the annotation's, so a kernel that fails on them is wrong.
  const isRandom = inputs.some(
    ({ fill }) =>
      fill.kind === 'generated' &&
      fill.runs.some(({ pattern }) => pattern !== 'constant' && pattern !== 'iota'),
  );
  const other = isRandom ? await experiment(child, () => judge(1)) : undefined;
  if (other?.output.verdict === 'mismatch') return { ...other, warnings: [OTHER_VALUES] };
  return { ...own, warnings: [...own.warnings, ...uncomparedWarnings(evidence)] };
}
