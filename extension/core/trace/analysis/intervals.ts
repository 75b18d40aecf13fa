import { select, type Layout, type TimeRange } from '../model';

/** Disjoint intervals in order. They are added in the order of their starts, or come as finished lists. */
export class Intervals<List extends ArrayLike<number> = number[]> {
  constructor(
    readonly starts = [] as ArrayLike<number> as List,
    readonly ends = [] as ArrayLike<number> as List,
  ) {}

  static of(
    { startUs, durationUs }: Layout,
    slices: Uint32Array,
    keep?: (slice: number) => boolean,
  ): Intervals {
    const kept = keep ? select(slices, keep) : slices;
    const union = new Intervals();
    for (let i = 0; i < kept.length; i++)
      union.add(startUs[kept[i]!]!, startUs[kept[i]!]! + durationUs[kept[i]!]!);
    return union;
  }

  /** The ranges come in the order of their starts. */
  static over(ranges: readonly TimeRange[]): Intervals {
    const union = new Intervals();
    for (const { startUs, endUs } of ranges) union.add(startUs, endUs);
    return union;
  }

  get ranges(): TimeRange[] {
    return Array.from(this.starts, (startUs, i) => ({ startUs, endUs: this.ends[i]! }));
  }

  add(this: Intervals, startUs: number, endUs: number): void {
    const last = this.ends.length - 1;
    if (last >= 0 && startUs <= this.ends[last]!) {
      this.ends[last] = Math.max(this.ends[last]!, endUs);
    } else {
      this.starts.push(startUs);
      this.ends.push(endUs);
    }
  }

  /** A binary search without a closure, because it runs several times for every gap of a trace. */
  firstEndingAfter(timeUs: number): number {
    const { ends } = this;
    let low = 0;
    for (let high = ends.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (ends[middle]! > timeUs) high = middle;
      else low = middle + 1;
    }
    return low;
  }

  /** Whether one interval covers all of a range. */
  holds({ startUs, endUs }: TimeRange): boolean {
    const i = this.firstEndingAfter(startUs);
    return i < this.ends.length && this.starts[i]! <= startUs && endUs <= this.ends[i]!;
  }

  /** Calls back with each part of a range that the intervals cover, and its interval's index. */
  forEachIn(
    startUs: number,
    endUs: number,
    visit: (fromUs: number, toUs: number, index: number) => void,
  ): void {
    const { starts, ends } = this;
    for (let i = this.firstEndingAfter(startUs); i < starts.length && starts[i]! < endUs; i++) {
      visit(Math.max(starts[i]!, startUs), Math.min(ends[i]!, endUs), i);
    }
  }

  coveredUs({ startUs, endUs }: TimeRange): number {
    const { starts, ends } = this;
    let sum = 0;
    for (let i = this.firstEndingAfter(startUs); i < starts.length && starts[i]! < endUs; i++)
      sum += Math.min(ends[i]!, endUs) - Math.max(starts[i]!, startUs);
    return sum;
  }

  /** The covered share of each of `count` equal parts of a range. */
  shares({ startUs, endUs }: TimeRange, count: number): number[] {
    const stepUs = (endUs - startUs) / count;
    return Array.from({ length: count }, (_, i) =>
      stepUs > 0
        ? this.coveredUs({ startUs: startUs + i * stepUs, endUs: startUs + (i + 1) * stepUs }) / stepUs
        : 0,
    );
  }
}
