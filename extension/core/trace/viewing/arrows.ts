import type { Anchor, Boxes } from '../../protocol/trace';
import { endOf, type TimeRange, type Trace } from '../model';

/** More arrows than this would hide the slices. */
const MAX_ARROWS = 60;

function isWithin(trace: Trace, slice: number, outer: number): boolean {
  if (trace.track[slice] !== trace.track[outer] || trace.startUs[slice]! > endOf(trace, outer)) return false;
  let inner = slice;
  while (inner >= 0 && inner !== outer && trace.startUs[inner]! >= trace.startUs[outer]!)
    inner = trace.parent[inner]!;
  return inner === outer;
}

/** The links that end at a slice, or start at it or inside it. */
export function linksOf(trace: Trace, slice: number): number[] {
  const { from, to } = trace.links;
  const found: number[] = [];
  for (let i = 0; i < from.length; i++)
    if (to[i] === slice || isWithin(trace, from[i]!, slice)) found.push(i);
  return found;
}

/** The selected slice's arrows, and all launches in the range once there are few. */
export function arrowsIn(
  trace: Trace,
  range: TimeRange,
  selectedLinks: readonly number[],
): Pick<Boxes, 'arrows' | 'moreArrows'> {
  const { startUs, links } = trace;
  const { from, to } = links;
  const isInRange = (link: number): boolean =>
    startUs[from[link]!]! <= range.endUs && startUs[to[link]!]! >= range.startUs;
  const launches: number[] = [];
  for (let i = 0; i < from.length && launches.length <= MAX_ARROWS; i++) {
    if (trace.launch[to[i]!] === from[i] && isInRange(i)) launches.push(i);
  }
  const inRange = selectedLinks.filter(isInRange);
  const selected = inRange.slice(0, 4 * MAX_ARROWS);
  const others = launches.length > MAX_ARROWS ? [] : launches.filter((link) => !selected.includes(link));
  const anchor = (slice: number): Anchor => ({
    timeUs: startUs[slice]!,
    track: trace.track[slice]!,
    depth: trace.depth[slice]!,
  });
  const arrows = [...others, ...selected].map((link, i) => ({
    from: anchor(from[link]!),
    to: anchor(to[link]!),
    isSelected: i >= others.length,
  }));
  return { arrows, moreArrows: inRange.length - selected.length };
}
