// The combinations that a search chooses from. There may be millions, so they are never listed in full.
import type { Variable } from '../result/result';

/** An index into each axis. */
export type Combination = readonly number[];

export interface Space {
  /** Each axis's values. */
  readonly axes: readonly (readonly Variable[])[];
  /** Says of each combination whether `where` keeps it. */
  readonly keeps: (combinations: readonly Combination[]) => Promise<boolean[]>;
}

export const keyOf = (combination: Combination): string => combination.join();

export const sizeOf = (axes: Space['axes']): number => axes.reduce((size, { length }) => size * length, 1);

/** Every combination, with the first axis changing slowest. */
export function* combinationsOf(axes: Space['axes']): Generator<Combination> {
  const combination = axes.map(() => 0);
  for (let axis = 0; axis >= 0;) {
    yield [...combination];
    for (axis = axes.length - 1; axis >= 0; axis--) {
      combination[axis] = ((combination[axis] ?? 0) + 1) % (axes[axis]?.length ?? 1);
      if (combination[axis] !== 0) break;
    }
  }
}

/** On a longer axis, only this many values to either side count as neighbours. */
const NEIGHBOUR_REACH = 16;

/** The combinations that differ from one in a single axis. */
export function neighboursOf(axes: Space['axes'], combination: Combination): Combination[] {
  return combination.flatMap((own, axis) =>
    Array.from({ length: 2 * NEIGHBOUR_REACH + 1 }, (_, i) => own - NEIGHBOUR_REACH + i)
      .filter((index) => index !== own && index >= 0 && index < (axes[axis]?.length ?? 0))
      .map((index) => combination.with(axis, index)),
  );
}
