import { MAX_ROWS_PER_TRACK } from '../limits';
import type { Layout } from '../model';

/** Times are rounded to a nanosecond at best. */
const ROUNDING_US = 0.002;

// The latest slice of each row and its end, by the row's level: its depth plus 1. A slice that is still open is
// always the latest of its row. Level 0 stands for the track itself, which never ends.
const latest = new Int32Array(MAX_ROWS_PER_TRACK + 2).fill(-1);
const latestEndUs = new Float64Array(MAX_ROWS_PER_TRACK + 2).fill(Infinity);

/**
 * Gives each of a track's slices its parent and depth. They come by start, the longer first. A slice that only
 * partly overlaps another is not its child, and takes the next free row. Returns the number of rows.
 */
export function nest(
  slices: Uint32Array,
  { startUs, durationUs, parent, depth }: Pick<Layout, 'startUs' | 'durationUs' | 'parent' | 'depth'>,
): number {
  let rowCount = 0;
  for (let i = 0, reached = 0; i < slices.length; i++) {
    const slice = slices[i]!;
    const begunUs = startUs[slice]! + ROUNDING_US;
    const endUs = startUs[slice]! + durationUs[slice]!;
    // Older traces round to microseconds, so a child may stick out by one.
    const leastEndUs = Math.max(
      endUs - Math.max(ROUNDING_US, Math.min(1.001, durationUs[slice]! / 10)),
      begunUs,
    );
    while (reached > 0 && latestEndUs[reached]! <= begunUs) reached--;
    let level = reached;
    // Steps are added and not branched on where they are rare, since V8 compiles a loop again at a new branch.
    for (let sticksOut = true; sticksOut; level -= Number(sticksOut))
      sticksOut = latestEndUs[level]! < leastEndUs;
    parent[slice] = latest[level]!;
    do level++;
    while (latestEndUs[level]! > begunUs && level <= reached);
    level = Math.min(level, MAX_ROWS_PER_TRACK);
    depth[slice] = level - 1;
    latest[level] = slice;
    latestEndUs[level] = endUs;
    reached = Math.max(reached, level);
    rowCount = Math.max(rowCount, level);
  }
  return rowCount;
}
