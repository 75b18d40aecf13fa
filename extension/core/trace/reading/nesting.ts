import { MAX_ROWS_PER_TRACK } from '../limits';
import { endOf, groupBy, sortIndices, type Layout } from '../model';

/** Times are rounded to a nanosecond at best. */
const ROUNDING_US = 0.002;

/**
 * Sorts a track's slices, and gives each its parent and depth. A slice that only partly overlaps another is
 * not its child, and takes the next free row. Returns the rows.
 */
export function nest(
  slices: Uint32Array,
  layout: Pick<Layout, 'startUs' | 'durationUs' | 'parent' | 'depth'>,
): Uint32Array[] {
  const { startUs, durationUs, parent, depth } = layout;
  sortIndices(slices, (a, b) => startUs[a]! - startUs[b]! || durationUs[b]! - durationUs[a]!);
  // The latest slice of each row. A slice that is still open is always the latest of its row.
  const latest: number[] = [];
  let reached = -1;
  for (let i = 0; i < slices.length; i++) {
    const slice = slices[i]!;
    const start = startUs[slice]!;
    const duration = durationUs[slice]!;
    // Older traces round to microseconds, so a child may stick out by one.
    const end = start + duration - Math.max(ROUNDING_US, Math.min(1.001, duration / 10));
    while (reached >= 0 && endOf(layout, latest[reached]!) <= start + ROUNDING_US) reached--;
    let row = reached;
    while (row >= 0 && endOf(layout, latest[row]!) < Math.max(end, start + ROUNDING_US)) row--;
    parent[slice] = row < 0 ? -1 : latest[row]!;
    do row++;
    while (row <= reached && endOf(layout, latest[row]!) > start + ROUNDING_US);
    row = Math.min(row, MAX_ROWS_PER_TRACK - 1);
    depth[slice] = row;
    latest[row] = slice;
    reached = Math.max(reached, row);
  }
  return groupBy(slices, depth, latest.length);
}
