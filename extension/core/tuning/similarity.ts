// The ways in which two combinations can differ, each with a weight that the search learns.
import type { Variable } from '../result/result';
import type { Combination, Space } from './space';

export interface Feature {
  readonly axis: number;
  /** From 0 to 1, between two of the axis's values. */
  readonly distance: (a: number, b: number) => number;
  /** The weight before anything has been measured. */
  readonly usualWeight: number;
}

const USUAL_WEIGHTS = { choice: 0.35, size: 0.5, identity: 0.075, powerOfTwo: 0.2 };
/** On a shorter axis, each value is learned by itself. */
const LONG_AXIS = 5;

const isPowerOfTwo = (value: number): boolean => Number.isInteger(Math.log2(Math.max(value, 1)));
const differs = (a: number, b: number): number => Number(a !== b);
const isNumeric = (values: readonly Variable[]): values is number[] =>
  values.every((value) => typeof value === 'number');

/** Whether an axis has both powers of two and other sizes, which GPUs often treat differently. */
export const mixesPowersOfTwo = (values: readonly Variable[]): values is number[] =>
  isNumeric(values) && values.length >= LONG_AXIS && new Set(values.map(isPowerOfTwo)).size === 2;

/** How many of a combination's sizes are not a power of two, on axes that offer one. */
export function oddSizeCounter(axes: Space['axes']): (combination: Combination) => number {
  const isOdd = axes.map((values) =>
    mixesPowersOfTwo(values) ? values.map((value) => !isPowerOfTwo(value)) : [],
  );
  return (combination) => combination.filter((index, axis) => isOdd[axis]?.[index]).length;
}

function featuresOfAxis(values: readonly Variable[], axis: number): Feature[] {
  if (values.length < 2) return [];
  if (values.length === 2 || !isNumeric(values))
    return [{ axis, distance: differs, usualWeight: USUAL_WEIGHTS.choice }];
  // Sizes act by their ratios, so they are compared on a logarithmic scale.
  const least = Math.min(...values);
  const logs = values.map((value) => Math.log(least > 0 ? value : value - least + 1));
  const range = Math.max(...logs) - Math.min(...logs) || 1;
  const powers = values.map((value) => Number(isPowerOfTwo(value)));
  return [
    { axis, distance: (a, b) => Math.abs(logs[a]! - logs[b]!) / range, usualWeight: USUAL_WEIGHTS.size },
    { axis, distance: differs, usualWeight: USUAL_WEIGHTS.identity },
    ...(mixesPowersOfTwo(values)
      ? [
          {
            axis,
            distance: (a: number, b: number) => differs(powers[a]!, powers[b]!),
            usualWeight: USUAL_WEIGHTS.powerOfTwo,
          },
        ]
      : []),
  ];
}

export const featuresOf = (axes: Space['axes']): Feature[] => axes.flatMap(featuresOfAxis);

/** Gives a function that writes one combination's similarity, from 0 to 1, to each of some others. */
export function similarityUnder(
  axes: Space['axes'],
  features: readonly Feature[],
  weights: readonly number[],
): (combination: Combination, others: readonly Combination[]) => Float64Array {
  return (combination, others) => {
    const distances = axes.map((values) => new Float64Array(values.length));
    for (const [i, { axis, distance }] of features.entries()) {
      const own = distances[axis]!;
      for (let index = 0; index < own.length; index++)
        own[index]! += weights[i]! * distance(combination[axis]!, index);
    }
    const factors = distances.map((own) => own.map((distance) => Math.exp(-distance)));
    const similarities = new Float64Array(others.length);
    for (let i = 0; i < others.length; i++) {
      const other = others[i]!;
      let product = 1;
      for (let axis = 0; axis < factors.length; axis++) product *= factors[axis]![other[axis]!]!;
      similarities[i] = product;
    }
    return similarities;
  };
}
