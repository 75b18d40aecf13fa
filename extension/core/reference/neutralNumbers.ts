// Code can ignore a `beta` of 0 or an `alpha` of 1 and still match. Other values for those numbers show that.
import type { Warning } from '../result/result';
import { quoted } from '../result/warnings';
import { hasChanged, unchecked, type Examined, type Judgement } from './judging';

/** A number that the kernel gets by value, and that is 0 or 1. */
export interface NeutralNumber {
  readonly name: string;
  readonly value: number;
  /**
   * Whether the reference gets it too. That is `certain` if both sides name one variable, from which nothing
   * else is computed. It is `likely` if the reference only has a number of the same name or value.
   */
  readonly sharing: 'certain' | 'likely' | 'none';
  /** Whether it is given as an integer, so that code may refuse or cut off a fraction. */
  readonly isWhole?: boolean | undefined;
}

export interface OtherNumber<Given> {
  readonly number: Given;
  readonly value: number;
}

/**
 * Compares the two sides with other values for these numbers. Undefined if either side fails on them. With
 * `fillsBuffers`, floats that are all 0, all 1 or empty get values too, since `beta * c` hides behind either.
 */
export type NumberTrial<Given> = (
  others: readonly OtherNumber<Given>[],
  fillsBuffers: boolean,
) => Promise<Examined | undefined>;

/** These are exact in every floating-point type but e5m2, and are valid as a probability or a divisor. */
const OTHER_VALUES = [0.625, 0.75, 0.875, 0.5625, 0.6875, 0.8125, 0.9375];
const MOST_NAMED = 4;
/** Two right kernels may draw different random numbers once such a number is not 0 or 1. */
const PROBABILITY = /drop|keep|prob|(?:^|\.)p$/i;

const isMatch = (trial: Examined | undefined): boolean => trial?.output.verdict === 'match';

function stated(numbers: readonly NeutralNumber[]): string {
  const named = quoted(numbers.slice(0, MOST_NAMED).map(({ name, value }) => `${name} = ${value}`));
  return numbers.length > MOST_NAMED ? `${named}, and ${numbers.length - MOST_NAMED} more` : named;
}

const holdsOnlyFor = (numbers: readonly NeutralNumber[]): Warning => ({
  kind: 'neutral-input',
  message: `The match holds only for ${stated(numbers)}. Code that ignores such a number matches too, and the two sides could not be compared on other values.`,
  remedy: 'To check its use, give both sides one variable for it, with a value other than 0 and 1.',
});

const differsOnOthers = (numbers: readonly NeutralNumber[]): Judgement =>
  unchecked(
    `The two match for ${stated(numbers)}, which hides how each uses such a number. On other values they differ, but those may not be valid.`,
    'Give it a valid value other than 0 and 1. If there is none, write the number itself in the reference.',
  );

function ignored(number: NeutralNumber, { output }: Examined): Judgement {
  const remedy = `Use \`${number.name}\`, or leave it out of the kernel's arguments.`;
  if (number.sharing !== 'certain' || output.verdict !== 'mismatch')
    return unchecked(
      `The two match for ${stated([number])}. With another value there, the reference's output changes and the kernel's does not.`,
      remedy,
    );
  const message = `It ignores \`${number.name}\`, which the reference uses. The annotation's ${number.value} hides that, so the mismatch is on another value.`;
  return { output, warnings: [{ kind: 'other-inputs-differ', message, remedy }] };
}

const mustAgree = ({ name, sharing, isWhole }: NeutralNumber): boolean =>
  sharing === 'certain' && !isWhole && !PROBABILITY.test(name);

/** `filled` is the comparison with the annotation's numbers, on buffers that were given values. */
async function tryNumber<Given extends NeutralNumber>(
  other: OtherNumber<Given>,
  trial: Examined | undefined,
  filled: Examined | undefined,
  compare: NumberTrial<Given>,
): Promise<Judgement | 'agrees' | 'untested'> {
  if (isMatch(trial)) return 'agrees';
  const matters = trial && filled && hasChanged('expectedDigest', filled, trial);
  if (matters && !hasChanged('digest', filled, trial)) return ignored(other.number, trial);
  // The values in the buffers may be what one side cannot take, as when it adds to zeros.
  if (!isMatch(filled)) return isMatch(await compare([other], false)) ? 'agrees' : 'untested';
  return matters && trial.output.verdict === 'mismatch' && mustAgree(other.number)
    ? differsOnOthers([other.number])
    : 'untested';
}

/** `own` is the match on the annotation's numbers. If it stands, the result has its output, and only a note. */
export async function tryNeutralNumbers<Given extends NeutralNumber>(
  own: Examined,
  numbers: readonly Given[],
  compare: NumberTrial<Given>,
): Promise<Judgement> {
  const others = numbers
    .filter(({ sharing }) => sharing !== 'none')
    .flatMap((number, i) => OTHER_VALUES.slice(i, i + 1).map((value) => ({ number, value })));
  const untested = numbers.filter((each) => !others.some(({ number }) => number === each));
  const together = others.length > 0 ? await compare(others, true) : own;
  if (!isMatch(together)) {
    const filled = await compare([], true);
    const found: Judgement[] = [];
    for (const other of others) {
      const trial = others.length === 1 ? together : await compare([other], true);
      const finding = await tryNumber(other, trial, filled, compare);
      if (finding === 'untested') untested.push(other.number);
      else if (finding !== 'agrees') found.push(finding);
    }
    const worst = found.find(({ output }) => output.verdict === 'mismatch') ?? found[0];
    if (worst) return worst;
    // Each number alone can be right while one is applied to the other's term too.
    const varied = others.map(({ number }) => number);
    const differOnlyTogether = isMatch(filled) && !varied.some((each) => untested.includes(each));
    if (differOnlyTogether && together?.output.verdict === 'mismatch' && varied.every(mustAgree))
      return differsOnOthers(varied);
    if (differOnlyTogether) untested.push(...varied);
  }
  return { output: own.output, warnings: untested.length > 0 ? [holdsOnlyFor(untested)] : [] };
}
