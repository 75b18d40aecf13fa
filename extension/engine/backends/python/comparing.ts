// Compares a timed call's outputs with the expected ones, on the device.
import * as protocol from '../../../core/protocol/runner';
import { judgeParts, unchecked, uncheckedWarning, type Examined } from '../../../core/reference/judging';
import type { Output } from '../../../core/result/output';
import { quoted, warnings as warningsIf } from '../../../core/result/warnings';
import { compareCollected, type Comparing } from '../../gpu/outputs';
import type { Child } from '../../system/child';

const MAX_NAMED = 6;
const NAME_OUTPUTS =
  'Say which to compare, in the order of the reference: `output = y`, or `output = (x.grad, w.grad)`.';

const OTHER_DRAWS = uncheckedWarning(
  'The reference draws random numbers, and the call does not draw the same ones. So a difference proves nothing.',
  'Give both sides the random values, or the mask, as an input.',
);

export interface Comparison extends Examined {
  readonly collected: protocol.Collected;
}

/** Compares the call with its reference under other conditions. Undefined if either side then fails. */
export type Trial = (
  departure: protocol.Departure,
  how?: Partial<Comparing>,
) => Promise<Comparison | undefined>;

const COMPILE_MS = 60_000;

/** For a trial in which Triton or `torch.compile` may compile again. */
export function allowingCompile({ options }: Comparing): Pick<Comparing, 'options'> {
  const { limit } = options;
  return { options: limit ? { ...options, limit: { ...limit, ms: limit.ms + COMPILE_MS } } : options };
}

export async function compareCall(
  child: Child,
  call: protocol.TimedCall & { against: protocol.Against },
  comparing: Comparing,
): Promise<Comparison> {
  const collected = await child.call(protocol.collect, call, comparing.options);
  const { parts, unpaired } = collected;
  if (parts.length === 0) {
    const judgement =
      call.against.kind === 'saved'
        ? unchecked('The captured launch changed none of its tensors.', 'Capture another launch.')
        : unchecked("None of the call's outputs can be paired with the reference's.", NAME_OUTPUTS);
    return { ...judgement, collected, outcomes: [] };
  }
  const outcomes = await compareCollected(child, parts, {
    ...comparing,
    isSaved: call.against.kind === 'saved',
  });
  const judged = judgeParts(parts, outcomes);
  const output: Output =
    judged.output.verdict === 'match' && collected.isPartial ? { verdict: 'unchecked' } : judged.output;
  const isByChance = collected.drawsOtherwise && outcomes.some(({ isUnrepeatable }) => isUnrepeatable);
  const warnings = output.verdict === 'unchecked' && isByChance ? [OTHER_DRAWS] : judged.warnings;
  const names = `${quoted(unpaired.slice(0, MAX_NAMED))}${unpaired.length > MAX_NAMED ? ', and more' : ''}`;
  const left =
    unpaired.length > 0 ? [uncheckedWarning(`Nothing was compared with ${names}.`, NAME_OUTPUTS)] : [];
  const byValue = warningsIf([
    output.verdict === 'match' && collected.pairedByValue.length > 0,
    'paired-by-value',
    `Only their values say which of the reference's outputs go with ${quoted(collected.pairedByValue.slice(0, MAX_NAMED))}, so a swap would pass.`,
    NAME_OUTPUTS,
  ]);
  return { output, warnings: [...warnings, ...left, ...byValue], collected, outcomes };
}
