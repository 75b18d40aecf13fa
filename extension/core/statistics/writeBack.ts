import { sum } from '../aggregation';
import type { Sample } from '../protocol/worker';
import { ascending } from './quantiles';

/**
 * How much longer L2 takes to evict after the launch than after an empty kernel. It is the mean of the middle
 * half, which ignores a delayed reading and still resolves a coarse timer's steps.
 */
export function writeBackOf(samples: readonly Sample[]): number | undefined {
  const extrasUs = ascending(
    samples.flatMap(({ flushUs, floorFlushUs }) =>
      flushUs === undefined || floorFlushUs === undefined ? [] : flushUs - floorFlushUs,
    ),
  );
  if (extrasUs.length === 0) return undefined;
  const dropped = Math.floor((extrasUs.length + 1) / 4);
  const middle = [...extrasUs.subarray(dropped, extrasUs.length - dropped)];
  return Math.max(Math.round((1000 * sum(middle)) / middle.length) / 1000, 0);
}
