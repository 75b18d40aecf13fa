import type { Combination } from './space';
import type { Effect } from './tuning';

/**
 * How much each axis mattered: how close any point with another value of it came to the winner. Only measured
 * times are used, so an axis that was never varied is left out.
 */
export function effectsOf(
  names: readonly string[],
  winner: Combination,
  timed: readonly { combination: Combination; us: number }[],
): Effect[] {
  const leastUs = (keep: (combination: Combination) => boolean): number =>
    Math.min(...timed.filter(({ combination }) => keep(combination)).map(({ us }) => us));
  return names
    .map((name, axis) => ({
      name,
      slowdown:
        leastUs((each) => each[axis] !== winner[axis]) / leastUs((each) => each[axis] === winner[axis]),
    }))
    .filter(({ slowdown }) => Number.isFinite(slowdown) && slowdown > 0)
    .sort((a, b) => b.slowdown - a.slowdown);
}
