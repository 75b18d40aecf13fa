// Relates the ranks' clocks to each other, by the collectives that they share.
import { groupBy } from '../../aggregation';
import type { ClockReading, Group } from './collectives';

/** Turns a rank's own time into the time that all connected ranks share. */
export interface Clock {
  readonly offsetUs: number;
  readonly rate: number;
}

export const sharedUs = ({ offsetUs, rate }: Clock, ownUs: number): number => offsetUs + rate * ownUs;

/** `clock` turns the time of rank `from` into that of rank `to`. */
interface Link {
  readonly from: number;
  readonly to: number;
  readonly clock: Clock;
  readonly cost: number;
}

function clockThrough([head, tail]: readonly [ClockReading, ClockReading]): Clock {
  const drift = tail.timeUs > head.timeUs ? (tail.offsetUs - head.offsetUs) / (tail.timeUs - head.timeUs) : 0;
  // Over a short time, noise in the ends would pass for a large drift.
  const rate = 1 + Math.min(Math.max(drift, -0.01), 0.01);
  return { offsetUs: head.offsetUs + (1 - rate) * head.timeUs, rate };
}

/** The clocks of the largest set of connected ranks, by their indices. The links that fit best are used first. */
export function connectClocks(rankCount: number, groups: readonly Group[]): Map<number, Clock> {
  const links = groups.flatMap(({ members: [first, ...others] }): Link[] =>
    others.map(({ series, clock, cost }) => ({
      ...{ from: series.owner, to: first!.series.owner, cost },
      clock: clockThrough(clock),
    })),
  );
  const ranks = Array.from({ length: rankCount }, (_, set) => ({
    index: set,
    set,
    clock: { offsetUs: 0, rate: 1 },
  }));
  for (const { from, to, clock } of links.sort((a, b) => a.cost - b.cost)) {
    const [joining, joined] = [{ ...ranks[from]! }, ranks[to]!];
    if (joining.set === joined.set) continue;
    const convert = (us: number): number =>
      sharedUs(joined.clock, sharedUs(clock, (us - joining.clock.offsetUs) / joining.clock.rate));
    const rate = (joined.clock.rate * clock.rate) / joining.clock.rate;
    for (const rank of ranks) {
      if (rank.set !== joining.set) continue;
      rank.set = joined.set;
      rank.clock = { offsetUs: convert(rank.clock.offsetUs), rate: rate * rank.clock.rate };
    }
  }
  const [largest = []] = [...groupBy(ranks, ({ set }) => set).values()].sort((a, b) => b.length - a.length);
  return new Map(largest.length > 1 ? largest.map(({ index, clock }) => [index, clock]) : []);
}
