import type { SliceArguments } from './sliceArguments';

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
  readonly counter?:
    | undefined
    | Readonly<
        Record<'timesUs' | 'values', Float64Array> & Record<'least' | 'most', number> & { unit?: 'bytes' }
      >;
}

/** An entry of the file's `deviceProperties`. */
export interface Gpu {
  readonly id: number;
  readonly name: string;
  readonly computeCapability: { readonly major: number; readonly minor: number } | undefined;
  readonly smCount: number | undefined;
  readonly memoryBytes: number | undefined;
  readonly clockKhz: number | undefined;
  readonly memoryClockKhz: number | undefined;
  readonly memoryBusBits: number | undefined;
}

/** PyTorch's `[memory]` events as columns, by time. A value that an event lacks is NaN. */
export interface MemoryEvents {
  /** The instant slice, which gives the event's time, its thread and the operators around it. */
  readonly slice: Uint32Array;
  /** PyTorch's `c10::DeviceType`: 0 for the CPU, and 1 for CUDA. */
  readonly deviceType: Float64Array;
  readonly deviceId: Float64Array;
  /** The index into the trace's devices, or -1 if the memory is not known to be of one of them. */
  readonly device: Int32Array;
  readonly address: Float64Array;
  /** Negative when memory is freed. It is never NaN. */
  readonly bytes: Float64Array;
  /** The totals of that process on that device, after the event. */
  readonly allocatedBytes: Float64Array;
  readonly reservedBytes: Float64Array;
}

export interface Device {
  readonly name: string;
  readonly gpu: Gpu | undefined;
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
  /** Slices with the same kept arguments have the same id. It is 0 for a slice with none. */
  readonly argumentsId: Uint32Array;
  /** Parses an id's arguments, the first time that they are asked for. */
  readonly argumentsById: (id: number) => SliceArguments;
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
  readonly memory: MemoryEvents;
  /** The first event's time as the file gives it. A time since 1970 is exact only to 0.25 µs. */
  readonly originUs: number;
  /** The process's place in a distributed job, and the job's size, if the file says. */
  readonly rank: number | undefined;
  readonly worldSize: number | undefined;
  readonly hostName: string | undefined;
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

export function argumentsOf(
  trace: Pick<Trace, 'argumentsId' | 'argumentsById'>,
  slice: number,
): SliceArguments {
  return trace.argumentsById(trace.argumentsId[slice] ?? 0);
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

/** The indices whose entry in a column is wanted, such as the slices with one of some names. */
export function selectBy(list: Uint32Array, column: Uint32Array, isWanted: Uint8Array): Uint32Array {
  const kept = new Uint32Array(list.length);
  return kept.slice(0, copyWanted(list, column, isWanted, kept));
}

function copyWanted(list: Uint32Array, column: Uint32Array, isWanted: Uint8Array, kept: Uint32Array): number {
  let count = 0;
  for (let i = 0; i < list.length; i++) {
    kept[count] = list[i]!;
    count += isWanted[column[list[i]!]!]! > 0 ? 1 : 0;
  }
  return count;
}

export function concatenate(lists: readonly Uint32Array[]): Uint32Array {
  const all = new Uint32Array(lists.reduce((count, { length }) => count + length, 0));
  let filled = 0;
  for (const list of lists) {
    all.set(list, filled);
    filled += list.length;
  }
  return all;
}

/** Several times faster than a typed array's own `filter`. */
export function select(list: Uint32Array, keep: (index: number) => boolean): Uint32Array {
  const kept: number[] = [];
  for (let i = 0; i < list.length; i++) if (keep(list[i]!)) kept.push(list[i]!);
  return new Uint32Array(kept);
}
