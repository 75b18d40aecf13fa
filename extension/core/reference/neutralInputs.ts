// Code can ignore a bias of zeros or a scale of ones and still match. Other values in such inputs show that.
import type { Warning } from '../result/result';
import { quoted } from '../result/warnings';
import { hasChanged, unchecked, type Examined, type Judgement } from './judging';

/** An input whose values change nothing: all 0, all 1, or indices that count up from 0. */
export interface NeutralInput {
  readonly name: string;
  readonly holds: 'floats' | 'flags' | 'indices';
  /** Whether either side writes to it. */
  readonly isWritten: boolean;
}

/**
 * | Input   | `mild`                     | `extreme`                       |
 * | ------- | -------------------------- | ------------------------------- |
 * | Floats  | Fractions between 0 and 1  | 0 for 1, and -infinity for 0    |
 * | Flags   | A mixture of 0 and 1       | The opposite value              |
 * | Indices | Still sorted, with repeats | The same ones, in reverse order |
 */
export const OTHER_VALUES = ['mild', 'extreme'] as const;
export type OtherValues = (typeof OTHER_VALUES)[number];

export interface Trials<Input extends NeutralInput> {
  readonly inputs: readonly Input[];
  /** Compares the two sides with other values in these inputs. Undefined if either side fails on them. */
  readonly compare: (inputs: readonly Input[], values: OtherValues) => Promise<Examined | undefined>;
  /** Whether the kernel may read a copy of an input that was made earlier, and that keeps its values. */
  readonly mayUseCopies: boolean;
}

/** Up to this many inputs are tried one by one from the start. More are first tried together. */
const FEW_INPUTS = 4;
const MOST_TRIED_ALONE = 16;
const MOST_NAMED = 4;
/** A reference's range of values counts as unchanged within this share, which covers the tolerance. */
const RANGE_SLACK = 0.1;

const isWrong = ({ output }: Judgement): boolean => output.verdict === 'mismatch';

/**
 * Whether the reference's values lie where they did, although a buffer began as -infinity. Unlike a digest,
 * this allows for atomics, and for values that the reference leaves alone, which are then the lowest.
 */
function hasSameRange(own: Examined, extreme: Examined): boolean {
  return own.outcomes.every(({ totals }, i) => {
    const other = extreme.outcomes[i]?.totals;
    const slack =
      RANGE_SLACK * Math.max(Math.abs(totals.leastConstant), Math.abs(totals.negatedMostConstant));
    return (
      other !== undefined &&
      Math.abs(other.leastConstant - totals.leastConstant) <= slack &&
      (other.finiteCount < totals.finiteCount ||
        Math.abs(other.negatedMostConstant - totals.negatedMostConstant) <= slack)
    );
  });
}

function untested(inputs: readonly NeutralInput[], finding: string): Judgement {
  const more = inputs.length > MOST_NAMED ? `, and ${inputs.length - MOST_NAMED} more` : '';
  return unchecked(
    `The values of ${quoted(inputs.slice(0, MOST_NAMED).map(({ name }) => name))}${more} are all 0, all 1, or 0, 1, 2 and so on, so code that ignores them matches too. ${finding}`,
    'Give it values like the real ones, also for weights and biases. Use a permutation for a table of indices.',
  );
}

const overwritten = ({ name }: NeutralInput): Judgement =>
  unchecked(
    `The reference depends on what \`${name}\` holds before the run, and the kernel does not. That is hidden while it has one value throughout.`,
    'If the kernel must use those values, make them random. If it may overwrite them, give the reference its own buffer of zeros, and the kernel an empty one.',
  );

const ignored = ({ name }: NeutralInput): Warning => ({
  kind: 'other-inputs-differ',
  message: `It ignores \`${name}\`, which the reference uses. The annotation's values hide that, so the mismatch is on other values there.`,
  remedy: `Use \`${name}\`, or leave it out on both sides.`,
});

const reliesOn = ({ name }: NeutralInput): Warning => ({
  kind: 'neutral-input',
  message: `It relies on what \`${name}\` holds before the run, which the reference overwrites. The time does not include clearing it.`,
  remedy: 'Clear it before each run in your program.',
});

/** What other values in one input show. A `match` may carry a note. */
async function tryInput<Input extends NeutralInput>(
  own: Examined,
  input: Input,
  { compare, mayUseCopies }: Trials<Input>,
): Promise<Judgement> {
  const passed = (...warnings: Warning[]): Judgement => ({ output: own.output, warnings });
  const follows = (trial: Examined): boolean => hasChanged('digest', own, trial);
  const matters = (trial: Examined): boolean => hasChanged('expectedDigest', own, trial);
  const failed = untested([input], 'One side failed on other values.');
  const unclear = untested([input], 'On other values the two differ, but those may not be valid.');

  const mild = await compare([input], 'mild');
  if (!mild) return failed;
  const asOverwritten = isWrong(mild) && follows(mild) ? passed(reliesOn(input)) : passed();
  if (input.isWritten && !matters(mild)) return asOverwritten;
  if (follows(mild) && !(matters(mild) && isWrong(mild))) return passed();

  // Mild values can mean the same as the annotation's, as any number other than 0 does in a mask.
  const extreme = await compare([input], 'extreme');
  if (!extreme) return failed;
  if (input.isWritten && hasSameRange(own, extreme)) return asOverwritten;
  // A scatter needs indices without repeats.
  if (follows(mild))
    return input.holds === 'indices' && extreme.output.verdict === 'match' ? passed() : unclear;
  if (follows(extreme)) return isWrong(mild) ? unclear : passed();
  if (!isWrong(mild) && (!matters(extreme) || extreme.output.verdict === 'match')) return passed();
  if (input.isWritten) return overwritten(input);
  return isWrong(mild) && !mayUseCopies ? { output: mild.output, warnings: [ignored(input)] } : unclear;
}

/** `own` is the match on the annotation's inputs. If it stands, the result has its output, and only notes. */
export async function tryNeutralInputs<Input extends NeutralInput>(
  own: Examined,
  trials: Trials<Input>,
): Promise<Judgement> {
  const { inputs, compare } = trials;
  if (inputs.length > FEW_INPUTS) {
    const together = await compare(inputs, 'mild');
    if (together?.output.verdict === 'match' && hasChanged('digest', own, together))
      return { output: own.output, warnings: [] };
  }
  const found: Judgement[] = [];
  for (const input of inputs.slice(0, MOST_TRIED_ALONE)) {
    const judgement = await tryInput(own, input, trials);
    if (isWrong(judgement)) return judgement;
    found.push(judgement);
  }
  if (inputs.length > MOST_TRIED_ALONE)
    found.push(untested(inputs.slice(MOST_TRIED_ALONE), 'There are too many such inputs to try each.'));
  const open = found.find(({ output }) => output.verdict === 'unchecked');
  return open ?? { output: own.output, warnings: found.flatMap(({ warnings }) => warnings) };
}
