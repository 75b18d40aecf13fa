import { DIMMED, HOST_COLOUR, HOST_COLOURS, type Boxes, type QueryOf } from '../../protocol/trace';
import { formatBytes } from '../../result/format';
import { CLASSES } from '../kernelNames';
import { endOf, firstWhere, memoise, type Layout, type TimeRange, type Track } from '../model';
import type { Labels } from './labels';
import type { Matches } from './search';

const HASHED_CHARACTERS = 120;

/** The index in the row after the small slices that share a bucket with the one at `first`. */
function bucketEnd(
  { startUs, durationUs }: Layout,
  row: Uint32Array,
  first: number,
  bucketUs: number,
): number {
  if (durationUs[row[first]!]! >= bucketUs) return first + 1;
  // Buckets lie on a fixed grid, so that panning does not make the boxes shimmer.
  const endUs = (Math.floor(startUs[row[first]!]! / bucketUs) + 1) * bucketUs;
  const end = first + 1 + firstWhere(row.length - first - 1, (i) => startUs[row[first + 1 + i]!]! >= endUs);
  // Only the last slice can be large, since a large one would push later slices out of the bucket.
  return end > first + 1 && durationUs[row[end - 1]!]! >= bucketUs ? end - 1 : end;
}

/** The host's slices, and then each class of GPU work. */
const KINDS = 1 + CLASSES.length;

/** Adds up the slices of one bucket after another, without allocating for each. */
class BucketTotals {
  busyUs = 0;
  isMatch = false;
  /**
   * The longest slice of the class with the most time. If a search has matches, only matches are considered.
   */
  representative = 0;
  /** These three have an entry for each kind, and then one for each kind's matches. */
  private readonly totalUs = new Float64Array(2 * KINDS);
  private readonly longestUs = new Float64Array(2 * KINDS);
  private readonly longest = new Uint32Array(2 * KINDS);

  constructor(
    private readonly layout: Layout,
    private readonly matches: Matches | undefined,
  ) {}

  measure(row: Uint32Array, first: number, end: number): void {
    const { totalUs, longestUs, longest, matches } = this;
    const { durationUs, name, workClass } = this.layout;
    // Zoomed in, nearly every box is one slice.
    if (end === first + 1) {
      const slice = (this.representative = row[first]!);
      this.busyUs = durationUs[slice]!;
      this.isMatch = matches?.names[name[slice]!] === 1 && matches.isInScope(slice);
      return;
    }
    for (let key = 0; key < 2 * KINDS; key++) {
      totalUs[key] = 0;
      longestUs[key] = -1;
    }
    let busyUs = 0;
    let base = 0;
    for (let i = first; i < end; i++) {
      const slice = row[i]!;
      const us = durationUs[slice]!;
      let key = workClass[slice]!;
      if (matches !== undefined && matches.names[name[slice]!] === 1 && matches.isInScope(slice))
        key += base = KINDS;
      busyUs += us;
      totalUs[key] = totalUs[key]! + us;
      if (us <= longestUs[key]!) continue;
      longestUs[key] = us;
      longest[key] = slice;
    }
    let best = -1;
    for (let key = base; key < base + KINDS; key++)
      if (longestUs[key]! >= 0 && (best < 0 || totalUs[key]! > totalUs[best]!)) best = key;
    this.busyUs = busyUs;
    this.isMatch = base > 0;
    this.representative = longest[best]!;
  }
}

function hashOf(text: string): number {
  let hash = 0;
  for (let i = 0; i < Math.min(text.length, HASHED_CHARACTERS); i++)
    hash = (hash * 31 + text.charCodeAt(i)) >>> 0;
  return hash;
}

class BoxList {
  readonly startUs: number[] = [];
  readonly endUs: number[] = [];
  readonly slice: number[] = [];
  readonly label: number[] = [];
  readonly colour: number[] = [];
  readonly level: number[] = [];
  readonly labels: string[] = [];

  add(startUs: number, endUs: number, slice: number, label: number, colour: number, level: number): void {
    this.startUs.push(startUs);
    this.endUs.push(endUs);
    this.slice.push(slice);
    this.label.push(label);
    this.colour.push(colour);
    this.level.push(level);
  }
}

/** Each value holds until the next. A bucket shows its largest. */
function addCounter(
  list: BoxList,
  { timesUs, values, least, most, unit }: NonNullable<Track['counter']>,
  range: TimeRange,
  bucketUs: number,
  lastUs: number,
): void {
  let i = Math.max(firstWhere(timesUs.length, (index) => timesUs[index]! > range.startUs) - 1, 0);
  while (i < timesUs.length && timesUs[i]! <= range.endUs) {
    const startUs = timesUs[i]!;
    let value = values[i]!;
    while (++i < timesUs.length && (timesUs[i + 1] ?? lastUs) < startUs + bucketUs)
      value = Math.max(value, values[i]!);
    list.add(
      startUs,
      timesUs[i] ?? lastUs,
      0,
      list.labels.push(
        unit === 'bytes' ? `${value < 0 ? '−' : ''}${formatBytes(Math.abs(value))}` : String(value),
      ) - 1,
      HOST_COLOUR,
      (value - least) / (most - least || 1),
    );
  }
}

/** At most about two boxes for each bucket of each row. */
export function boxesOf(
  layout: Layout,
  query: QueryOf<'slices'>,
  labels: Labels,
  matches: Matches | undefined,
): Omit<Boxes, 'arrows' | 'moreArrows'> {
  const { range, buckets } = query;
  const { startUs, name, workClass } = layout;
  const bucketUs = (range.endUs - range.startUs) / buckets;
  const list = new BoxList();
  const bucket = new BucketTotals(layout, matches);
  const listed = new Map<number, number>();
  const hostColour = memoise((id) => HOST_COLOUR + (hashOf(layout.names[id] ?? '') % HOST_COLOURS));

  const rowEnds = Uint32Array.from(query.rows, ([trackIndex, depth]) => {
    const track = layout.tracks[trackIndex];
    if (track?.counter) addCounter(list, track.counter, range, bucketUs, layout.endUs);
    const row = track?.rows[depth] ?? new Uint32Array(0);
    let i = firstWhere(row.length, (index) => endOf(layout, row[index]!) >= range.startUs);
    while (i < row.length && startUs[row[i]!]! <= range.endUs) {
      const end = bucketEnd(layout, row, i, bucketUs);
      bucket.measure(row, i, end);
      const longest = bucket.representative;
      const fromUs = startUs[row[i]!]!;
      const toUs = endOf(layout, row[end - 1]!);
      i = end;
      const own = workClass[longest]!;
      const key = 2 * name[longest]! + Number(own > 0);
      let label = listed.get(key);
      if (label === undefined) listed.set(key, (label = list.labels.push(labels.of(layout, longest)) - 1));
      const colour =
        (own > 0 ? own - 1 : hostColour(name[longest]!)) + (matches && !bucket.isMatch ? DIMMED : 0);
      const level = toUs > fromUs ? Math.min(bucket.busyUs / (toUs - fromUs), 1) : 0;
      list.add(fromUs, toUs, longest, label, colour, level);
    }
    return list.slice.length;
  });
  return {
    rowEnds,
    startUs: new Float64Array(list.startUs),
    endUs: new Float64Array(list.endUs),
    slice: new Uint32Array(list.slice),
    label: new Uint32Array(list.label),
    colour: new Uint8Array(list.colour),
    level: new Float32Array(list.level),
    labels: list.labels,
  };
}
