/** Slices as columns, laid out in rows. The timeline is a layout, and so is each merged view. */
export interface Layout {
  readonly names: readonly string[];
  readonly startUs: Float64Array;
  readonly durationUs: Float64Array;
  readonly name: Uint32Array;
  /** The enclosing slice, or -1. */
  readonly parent: Int32Array;
  readonly track: Uint32Array;
  readonly depth: Uint16Array;
  /** 0 for what is not GPU work, else 1 + its index in `CLASSES`. */
  readonly workClass: Uint8Array;
  readonly tracks: readonly Track[];
  readonly endUs: number;
}

export interface Track {
  /** The process or device. */
  readonly group: string;
  readonly label: string;
  readonly kind: 'work' | 'host' | 'other' | 'counter';
  /** Its slices by start, each parent ahead of its children. */
  readonly slices: Uint32Array;
  /** The same slices, in rows by depth. The slices of a row do not overlap. */
  readonly rows: readonly Uint32Array[];
  /** `least` and `most` include 0. */
  readonly counter?: Readonly<Record<'timesUs' | 'values', Float64Array> & Record<'least' | 'most', number>>;
}

export interface Device {
  readonly name: string;
  /** Its kernels, copies and memsets, by start. */
  readonly work: Uint32Array;
}

export interface TimeRange {
  readonly startUs: number;
  readonly endUs: number;
}

/** A step's range is that of its mark, which is usually on the host. */
export interface Step extends TimeRange {
  readonly name: string;
  /** The step's name, with its process if other steps have that name too, as in a trace that merges ranks. */
  readonly label: string;
  /** How many earlier steps of the same process have the same name. */
  readonly turn: number;
  /** When both the step and the work that it launched have ended. */
  readonly workEndUs: number;
}

/**
 * With `step`, an index into the steps, the GPU work is what that step launched, instead of all in the range.
 */
export interface Selection extends TimeRange {
  readonly step?: number | undefined;
}

export function selectionOfStep(steps: readonly Step[], step: number): Selection | undefined {
  const found = steps[step];
  return found && { startUs: found.startUs, endUs: found.workEndUs, step };
}

/** Whether a slice of GPU work is of that step, or of another rank's step of the same name. */
export function isOfStep(
  { steps, step: column }: Pick<Trace, 'steps' | 'step'>,
  slice: number,
  step: number,
): boolean {
  const [own, wanted] = [steps[column[slice] ?? -1], steps[step]];
  return own === wanted || (own?.name === wanted?.name && own?.turn === wanted?.turn);
}

/** Times count from the trace's first event. */
export interface Trace extends Layout {
  readonly category: Uint32Array;
  /** Where each slice's JSON is in the unpacked text. */
  readonly offset: Float64Array;
  /** For GPU work, the host's call that launched it. Else -1. */
  readonly launch: Int32Array;
  /** Every arrow, launches included. */
  readonly links: { readonly from: Uint32Array; readonly to: Uint32Array };
  readonly devices: readonly Device[];
  readonly steps: readonly Step[];
  /** For GPU work, the index of the step that launched it. Else -1. It is empty without steps. */
  readonly step: Int32Array;
  /** The host's launches whose kernels the trace lacks, by start. */
  readonly lostLaunches: Uint32Array;
  /** Why the trace has no GPU work. Undefined if it has some. */
  readonly whyNoWork: string | undefined;
  readonly events: number;
  readonly warnings: readonly string[];
  /** The wall time of the same launches without a profiler, if the file has it. */
  readonly unprofiledWallUs: number | undefined;
}

export function endOf(
  { startUs, durationUs }: Pick<Layout, 'startUs' | 'durationUs'>,
  slice: number,
): number {
  return startUs[slice]! + durationUs[slice]!;
}

/** Whether a slice lies at least partly in a range. */
export function touches(trace: Trace, slice: number, { startUs, endUs }: TimeRange): boolean {
  return trace.startUs[slice]! < endUs && (endOf(trace, slice) > startUs || trace.startUs[slice]! >= startUs);
}

/** For each of a trace's names, 1 if any GPU work has it. */
export function workNames({ names, name, devices }: Trace): Uint8Array {
  const isWork = new Uint8Array(names.length);
  for (const { work } of devices) for (let i = 0; i < work.length; i++) isWork[name[work[i]!]!] = 1;
  return isWork;
}

export function nameOf({ names, name }: Pick<Layout, 'names' | 'name'>, slice: number): string {
  return names[name[slice]!] ?? '';
}

/** The first index below `length` for which a condition holds, given that it holds from there on. */
export function firstWhere(length: number, holds: (index: number) => boolean): number {
  let low = 0;
  for (let high = length; low < high;) {
    const middle = (low + high) >>> 1;
    if (holds(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Computes a value for each small whole key once, as for each of a trace's names. */
export function memoise<Value>(compute: (key: number) => Value): (key: number) => Value {
  const known: (Value | undefined)[] = [];
  return (key) => (known[key] ??= compute(key));
}

/** The indices whose key is each of `0` to `groups - 1`, in their given order. Other keys are left out. */
export function groupBy(indices: Uint32Array, keys: ArrayLike<number>, groups: number): Uint32Array[] {
  const ends = new Uint32Array(groups + 1);
  for (let i = 0; i < indices.length; i++) {
    const key = keys[indices[i]!]!;
    if (key < groups) ends[key + 1]!++;
  }
  for (let key = 0; key < groups; key++) ends[key + 1] = ends[key + 1]! + ends[key]!;
  const grouped = new Uint32Array(ends[groups]!);
  const parts = Array.from({ length: groups }, (_, key) => grouped.subarray(ends[key], ends[key + 1]));
  for (let i = 0; i < indices.length; i++) {
    const key = keys[indices[i]!]!;
    if (key < groups) grouped[ends[key]!++] = indices[i]!;
  }
  return parts;
}

/** 0, 1, 2 and so on. */
export function indices(length: number): Uint32Array {
  const all = new Uint32Array(length);
  for (let i = 0; i < length; i++) all[i] = i;
  return all;
}

/**
 * Sorts in place by way of a plain array, whose sort merges sorted runs. A trace consists mostly of long
 * runs.
 */
export function sortIndices(list: Uint32Array, compare: (a: number, b: number) => number): Uint32Array {
  const plain = new Array<number>(list.length);
  for (let i = 0; i < list.length; i++) plain[i] = list[i]!;
  list.set(plain.sort(compare));
  return list;
}

/** Several times faster than a typed array's own `filter`. */
export function select(list: Uint32Array, keep: (index: number) => boolean): Uint32Array {
  const kept: number[] = [];
  for (let i = 0; i < list.length; i++) if (keep(list[i]!)) kept.push(list[i]!);
  return new Uint32Array(kept);
}
