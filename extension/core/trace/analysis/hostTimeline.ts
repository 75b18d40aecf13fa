// What a host thread was doing at each moment. These loops pass over every slice of the thread.
import type { Trace } from '../model';
import { Intervals } from './intervals';

/** Adjacent intervals with the number of a name each. */
export interface Timeline {
  readonly parts: Intervals<Float64Array>;
  readonly names: Uint32Array;
}

// What a text says as a category, and as a name. One that has been looked at is never 0.
const [KNOWN, OPERATORS, PYTHON, CALLS, HAS_LINE, RANGE] = [1, 2, 4, 8, 16, 32];
const MEANINGS: readonly (readonly [RegExp, number])[] = [
  [/^(?:cpu_op|Operator)/, OPERATORS],
  [/^python_function/, PYTHON],
  [/^(?:cuda_\w|Runtime|overhead)/, CALLS],
  [/\.py[(:]\d/, HAS_LINE],
  // Older traces put the user's ranges in the operators' category.
  [/#/, RANGE],
];

export class Timelines {
  /**
   * For each slice of the threads so far, the slice that names it: the outermost operator around it, or else
   * the innermost Python line or range.
   */
  readonly labels: Int32Array;
  private readonly isInOperator: Uint8Array;
  private readonly meanings: Uint8Array;

  constructor(private readonly trace: Trace) {
    this.labels = new Int32Array(trace.startUs.length);
    this.isInOperator = new Uint8Array(trace.startUs.length);
    this.meanings = new Uint8Array(trace.names.length);
  }

  of(track: number): Timeline {
    const slices = this.trace.tracks[track]?.slices ?? new Uint32Array(0);
    const naming = new Uint32Array(slices.length);
    const count = this.label(slices, naming);
    // Each slice begins a part, and so does the return to the slice around it.
    const [starts, ends] = [new Float64Array(2 * count), new Float64Array(2 * count)];
    const names = new Uint32Array(2 * count);
    const length = flatten(this.trace, naming.subarray(0, count), starts, ends, names);
    return { parts: new Intervals(starts.subarray(0, length), ends.subarray(0, length)), names };
  }

  private lookAt(id: number): number {
    const text = this.trace.names[id] ?? '';
    return (this.meanings[id] = MEANINGS.reduce(
      (all, [pattern, bit]) => (pattern.test(text) ? all | bit : all),
      KNOWN,
    ));
  }

  /** Labels the slices. Those that name themselves and take time are put in `naming`, and counted. */
  private label(slices: Uint32Array, naming: Uint32Array): number {
    const { labels, isInOperator, meanings } = this;
    const { parent, category, name, durationUs } = this.trace;
    let count = 0;
    for (let i = 0; i < slices.length; i++) {
      const slice = slices[i]!;
      const outer = parent[slice]!;
      // A slice without a parent reads its own entries, which are still 0.
      const inherited = outer < 0 ? slice : outer;
      const ofCategory = meanings[category[slice]!]! || this.lookAt(category[slice]!);
      const ofName = meanings[name[slice]!]! || this.lookAt(name[slice]!);
      const kind = (ofCategory & (OPERATORS | PYTHON | CALLS)) | (ofName & (HAS_LINE | RANGE));
      const saysLittle = (kind & (PYTHON | HAS_LINE)) === PYTHON || (kind & CALLS) !== 0;
      if (isInOperator[inherited] === 1 || (saysLittle && outer >= 0)) {
        labels[slice] = labels[inherited]!;
        isInOperator[slice] = isInOperator[inherited]!;
      } else {
        labels[slice] = slice;
        isInOperator[slice] = (kind & (OPERATORS | RANGE)) === OPERATORS ? 1 : 0;
        if (durationUs[slice]! > 0) naming[count++] = slice;
      }
    }
    return count;
  }
}

/** Writes the parts in which each slice is the latest one that is open, and returns their number. */
function flatten(
  { startUs, durationUs, name }: Trace,
  slices: Uint32Array,
  starts: Float64Array,
  ends: Float64Array,
  names: Uint32Array,
): number {
  const open = new Uint32Array(slices.length + 1);
  let length = 0;
  // After the last slice comes one more round, which closes all that is open.
  for (let i = 0, openCount = 0, reachedUs = -Infinity; i <= slices.length; i++) {
    const next = i < slices.length ? slices[i]! : 0;
    const timeUs = i < slices.length ? startUs[next]! : Infinity;
    for (; openCount > 0; openCount--) {
      const slice = open[openCount - 1]!;
      const ownEndUs = startUs[slice]! + durationUs[slice]!;
      const endUs = Math.min(ownEndUs, timeUs);
      if (endUs > reachedUs) {
        if (length === 0 || ends[length - 1] !== reachedUs || names[length - 1] !== name[slice]) {
          starts[length] = reachedUs;
          names[length++] = name[slice]!;
        }
        ends[length - 1] = reachedUs = endUs;
      }
      if (ownEndUs > timeUs) break;
    }
    reachedUs = timeUs;
    open[openCount++] = next;
  }
  return length;
}
