// The time that a cold launch's output still needs to get from L2 to memory.
import { sum } from '../aggregation';
import type { Sample } from '../protocol/worker';
import { ascending, median } from './quantiles';

/** The samples that were followed by a timed eviction, by the state in which their launch found L2. */
export interface FlushedSamples {
  readonly clean: Sample[];
  readonly dirty: Sample[];
}

/** The overlap is a difference of four readings, so it is lost in their noise for a smaller write-back. */
const LEAST_OVERLAPPED = { us: 3, share: 0.02 };

/** It ignores a delayed reading, and still resolves a coarse timer's steps. */
function meanOfMiddleHalf(values: readonly number[]): number | undefined {
  const dropped = Math.floor((values.length + 1) / 4);
  const middle = [...ascending(values).subarray(dropped, values.length - dropped)];
  return middle.length > 0 ? sum(middle) / middle.length : undefined;
}

/** How much longer L2 took to evict after the launch than after an empty kernel. */
const extraFlushUs = ({ flushUs, floorFlushUs }: Sample): number[] =>
  flushUs === undefined || floorFlushUs === undefined ? [] : [flushUs - floorFlushUs];

/** Whether the write-back is large enough to find out how much of it a following launch would hide. */
export function mayOverlap(clean: readonly Sample[]): boolean {
  const launchUs = median(clean.map(({ deviceUs }) => deviceUs));
  const aloneUs = meanOfMiddleHalf(clean.flatMap(extraFlushUs)) ?? 0;
  return aloneUs >= Math.max(LEAST_OVERLAPPED.us, LEAST_OVERLAPPED.share * launchUs);
}

/**
 * What the write-back adds to a launch's time. From a clean L2, that is the extra time of the eviction after it.
 * But memory is partly idle while an empty L2 absorbs the output, and among other launches it would spend that
 * time on their write-back. A launch that starts from a dirty L2 shows this: its time and the change in the
 * eviction's are together the cost of all its traffic.
 */
export function writeBackOf({ clean, dirty }: FlushedSamples, medianUs: number): number | undefined {
  const aloneUs = meanOfMiddleHalf(clean.flatMap(extraFlushUs));
  if (aloneUs === undefined) return undefined;
  const wholeUs = meanOfMiddleHalf(
    dirty.flatMap((sample) => extraFlushUs(sample).map((us) => us + sample.deviceUs - (sample.floorUs ?? 0))),
  );
  const addedUs = Math.min(aloneUs, (wholeUs ?? Infinity) - medianUs);
  return Math.max(Math.round(1000 * addedUs) / 1000, 0);
}
