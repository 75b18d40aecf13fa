// Steers a run towards the launch, by changing values that the program's input could set and restarting.
import { choicesIn, literal, valueWith, type Term } from '../machine/terms';
import type { Type } from '../machine/values';

/** A choice has changed, and the run must start again. */
export class Retry extends Error {}

export interface Decision {
  readonly condition: Term;
  readonly holds: boolean;
}

const POWERS = Array.from({ length: 25 }, (_, i) => 2 ** i);

function valuesIn(term: Term, depth = 0): number[] {
  return [term.value, ...(depth < 4 ? term.args.flatMap((arg) => valuesIn(arg, depth + 1)) : [])];
}

/** Default values, by name, for integers that are not sizes of the data. */
const USUAL_VALUES: readonly (readonly [RegExp, number])[] = [
  [/offset|^(?:start|rank|pad(?:ding)?)$/i, 0],
  [/seed|flag|mode|stages?$|dir$|^id$|^inc_?[a-z]?$|gpus|devices|dilation|^(?:is|use)_/i, 1],
  [/radius|halo|window|(?:kernel|filter|mask)_?(?:size|width|height|rows|cols)|^[km]_?[wh]$|^channels$/i, 3],
  [/block_?(?:size|dim)|threads|tpb|bins|buckets/i, 256],
];

/** The default for a number that the code leaves open. Undefined for a size. */
export function usualValue(name: string, { form, sizeBytes = 4 }: Type): Term | undefined {
  if (form === 'float')
    return literal(
      /eps/i.test(name) ? 1e-5 : /^p$|prob|drop|thresh|beta\d|momentum/i.test(name) ? 0.5 : 1,
      true,
    );
  const value =
    form === 'bool' ? 0 : sizeBytes < 4 ? 1 : USUAL_VALUES.find(([pattern]) => pattern.test(name))?.[1];
  return value === undefined ? undefined : literal(value);
}

export class Choices {
  readonly values = new Map<string, number>();
  private readonly wanted: Decision[] = [];

  /** `size` is the default value of an open size. */
  constructor(readonly size: number) {}

  set(key: string, value: number): never {
    this.values.set(key, value);
    throw new Retry();
  }

  /**
   * Changes one choice so that the condition has the wanted value, and throws `Retry`. Returns if it has that
   * value already, or if no single choice can give it.
   */
  want(condition: Term, holds: boolean): void {
    if ((condition.value !== 0) === holds) return;
    const wanted = [...this.wanted, { condition, holds }];
    const free = choicesIn(condition).filter(({ choice, isFloat }) => choice?.kind !== 'fixed' && !isFloat);
    const nearby = valuesIn(condition).flatMap((value) => [value, value + 1, value - 1]);
    for (const { choice, value: now } of free
      .toReversed()
      .sort((a, b) => Number(b.choice?.kind === 'open') - Number(a.choice?.kind === 'open'))) {
      if (!choice) continue;
      const distance = (value: number): number => Math.abs(Math.log2((value + 0.5) / (Math.abs(now) + 0.5)));
      const byDistance = (values: number[]): number[] =>
        values
          .filter((value) => Number.isInteger(value) && value >= 0)
          .sort((a, b) => distance(a) - distance(b));
      // A size tries powers of two first. Any other choice first tries the values near those in the
      // condition.
      const candidates =
        choice.kind === 'open' && now > 4
          ? [...byDistance(POWERS), ...byDistance(nearby)]
          : byDistance([...nearby, 0, ...POWERS]);
      const found = candidates.find((value) => {
        const values = new Map([...this.values, [choice.key, value]]);
        return wanted.every((each) => {
          const outcome = valueWith(each.condition, values);
          return !Number.isNaN(outcome) && (outcome !== 0) === each.holds;
        });
      });
      if (found === undefined) continue;
      this.wanted.push({ condition, holds });
      this.set(choice.key, found);
    }
  }
}
