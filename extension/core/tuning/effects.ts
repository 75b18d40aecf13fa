import type { Combination } from './space';
import type { Effect } from './tuning';

/**
 * How much each axis mattered: how close any point with another value of it came to the winner. An axis is left out
 * unless a timed point differs from the winner in it alone, since other axes may have caused the loss.
 */
export function effectsOf(
  names: readonly string[],
  winner: Combination,
  timed: readonly { combination: Combination; us: number }[],
): Effect[] {
  const leastUs = (keep: (combination: Combination) => boolean): number =>
    Math.min(...timed.filter(({ combination }) => keep(combination)).map(({ us }) => us));
  const wasVariedAlone = (axis: number): boolean =>
    timed.some(
      ({ combination, us }) =>
        us < Infinity && combination.every((index, i) => (index === winner[i]) !== (i === axis)),
    );
  return names
    .map((name, axis) => ({
      name,
      slowdown:
        leastUs((each) => each[axis] !== winner[axis]) / leastUs((each) => each[axis] === winner[axis]),
    }))
    .filter(({ slowdown }, axis) => wasVariedAlone(axis) && Number.isFinite(slowdown) && slowdown > 0)
    .sort((a, b) => b.slowdown - a.slowdown);
}
