import { MAX_EVENTS, MAX_NAMES, pastLimit } from '../limits';
import { memoise } from '../model';
import {
  CORRELATION,
  DURATION_US,
  EVENT_ID,
  FRACTION_US,
  MEMORY_ADDRESS,
  MEMORY_ALLOCATED,
  MEMORY_BYTES,
  MEMORY_DEVICE_ID,
  MEMORY_DEVICE_TYPE,
  MEMORY_RESERVED,
  WHOLE_US,
} from './bytes';
import type { EventSink } from './documentReader';
import type { EventKind, TraceEvent } from './event';
import { KeptArguments } from './keptArguments';
import { decodeUtf8, Names } from './names';
import { MARKER, roleOf, ROLES, type Role } from './places';
import { Table } from './table';

/** A process and thread of the file. Their ids are numbers of `Names`. */
export interface Thread {
  readonly process: number;
  readonly thread: number;
}

/** The slices of one thread, category and role. There are few of these, and each lies on one track. */
export interface Source {
  readonly index: number;
  readonly thread: number;
  readonly category: number;
  readonly role: Role;
  count: number;
}

/** The source of ends, and of slices that were left out. */
export const NO_TRACK_SOURCE = 0;

export interface Metadata {
  name?: string;
  label?: string;
  sortIndex?: number;
}

export interface Counter {
  readonly process: number;
  readonly name: string;
  readonly timesUs: number[];
  readonly values: number[];
}

const code = (phases: string): number[] => Array.from(phases, (phase) => phase.charCodeAt(0));
export const [COMPLETE, INSTANT, BEGIN, END, ASYNC_BEGIN, ASYNC_END, ASYNC_INSTANT] = code('XiBEben') as [
  number,
  number,
  number,
  number,
  number,
  number,
  number,
];
export const [FLOW_START, FLOW_STEP, FLOW_END, FLOW_END_NEXT] = code('stfg') as [
  number,
  number,
  number,
  number,
];
const [METADATA, COUNTER] = code('MC');

export const LEFT_OUT = 0;

/**
 * Times further apart than this, about a day, are on different clocks. Kineto has written kernels at time 0
 * among others timed from 1970.
 */
const FAR_US = 1e11;
const UNTIMED = 'left out for a time of 0, far from all others';

/** Each phase that becomes a slice, with its older spellings. */
const SLICE_PHASES = new Uint8Array(256);
for (const [phases, phase] of [
  ['X', COMPLETE],
  ['iIR', INSTANT],
  ['B', BEGIN],
  ['E', END],
  ['bS', ASYNC_BEGIN],
  ['eF', ASYNC_END],
  ['nTp', ASYNC_INSTANT],
] as const) {
  for (const spelling of code(phases)) SLICE_PHASES[spelling] = phase;
}

const SLICE_COLUMNS = {
  startUs: Float64Array,
  durationUs: Float64Array,
  name: Uint32Array,
  category: Uint32Array,
  thread: Uint32Array,
  source: Uint32Array,
  phase: Uint8Array,
  /** An async event's id, or any other's correlation. */
  id: Float64Array,
  offset: Float64Array,
  argumentsId: Uint32Array,
};
const FLOW_COLUMNS = {
  timeUs: Float64Array,
  id: Float64Array,
  category: Uint32Array,
  thread: Uint32Array,
  phase: Uint8Array,
};
const MEMORY_COLUMNS = {
  slice: Uint32Array,
  deviceType: Float64Array,
  deviceId: Float64Array,
  address: Float64Array,
  bytes: Float64Array,
  allocatedBytes: Float64Array,
  reservedBytes: Float64Array,
};

/**
 * Sorts events into columns as they are read. Nothing is matched up yet, since events may come in any order.
 */
export class Collector implements EventSink {
  readonly names = new Names();
  readonly keptArguments = new KeptArguments();
  readonly slices: Table<typeof SLICE_COLUMNS>;
  readonly flows: Table<typeof FLOW_COLUMNS>;
  readonly memory = new Table(MEMORY_COLUMNS, 0);
  readonly threads: Thread[] = [];
  readonly sources: Source[] = [{ index: NO_TRACK_SOURCE, thread: 0, category: 0, role: 'other', count: 0 }];
  /** The categories of the slices that have a correlation id. */
  readonly correlatedCategories = new Set<number>();
  /** Whether any event begins or ends a slice. */
  hasPairs = false;
  readonly counters = new Map<string, Counter>();
  /** By `process`, or by `process:thread`. */
  readonly metadata = new Map<string, Metadata>();
  /** How many events were left out or changed, keyed by the end of the sentence that reports it. */
  readonly notes = new Map<string, number>();
  /** The file's time that the collected times count from. */
  baseUs: number | undefined;

  private readonly threadIndex = new Map<number, Map<number, number>>();
  private readonly sourceIndex = new Map<number, number>();
  private readonly roleOfCategory = memoise((id) => roleOf(this.names.texts[id] ?? ''));
  private readonly isMarker = memoise((id) => MARKER.test(this.names.texts[id] ?? ''));
  private count = 0;

  constructor(expectedEvents: number) {
    this.slices = new Table(SLICE_COLUMNS, expectedEvents);
    this.flows = new Table(FLOW_COLUMNS, expectedEvents >> 2);
  }

  note(what: string, count = 1): void {
    if (count > 0) this.notes.set(what, (this.notes.get(what) ?? 0) + count);
  }

  readsArguments(phase: number): boolean {
    return phase === METADATA || phase === COUNTER;
  }

  accept(event: TraceEvent, bytes: Uint8Array, offset: number): void {
    if (++this.count > MAX_EVENTS) throw pastLimit(`over ${MAX_EVENTS} events`);
    const { kind, numbers } = event;
    const { phase } = kind;
    const wholeUs = numbers[WHOLE_US]!;
    if (phase === METADATA) return this.acceptMetadata(event, bytes);
    if (phase === 0 || Number.isNaN(wholeUs))
      return this.note(`left out for want of a ${phase === 0 ? 'phase' : 'time'}`);
    // A double holds a time since 1970 only to a quarter of a microsecond, so the first time is subtracted.
    this.baseUs ??= wholeUs;
    if (wholeUs - this.baseUs > FAR_US && this.baseUs < FAR_US) this.moveBase(this.baseUs, wholeUs);
    if (wholeUs === 0 && this.baseUs > FAR_US) return this.note(UNTIMED);
    const timeUs = wholeUs - this.baseUs + numbers[FRACTION_US]!;
    const slicePhase = SLICE_PHASES[phase]!;
    if (slicePhase !== 0) this.acceptSlice(event, slicePhase, timeUs, offset);
    else if (phase === COUNTER) this.acceptCounter(event, bytes, timeUs);
    else if (phase === FLOW_START || phase === FLOW_STEP || phase === FLOW_END)
      this.acceptFlow(event, timeUs);
    else this.note(`left out for the phase "${String.fromCharCode(phase)}", which is not drawn`);
  }

  /** Changes the time base, when the first events turn out to lie far from the trace's real clock. */
  private moveBase(fromUs: number, toUs: number): void {
    const { phase, source, startUs } = this.slices.view();
    startUs.forEach((timeUs, i) => {
      if (timeUs + fromUs !== 0) return;
      phase[i] = LEFT_OUT;
      this.sources[source[i]!]!.count--;
      source[i] = NO_TRACK_SOURCE;
      this.note(UNTIMED);
    });
    for (const times of [
      startUs,
      this.flows.view().timeUs,
      ...[...this.counters.values()].map(({ timesUs }) => timesUs),
    ]) {
      times.forEach((timeUs, i) => (times[i] = timeUs + fromUs === 0 ? 0 : timeUs + fromUs - toUs));
    }
    this.baseUs = toUs;
  }

  private threadOf(kind: EventKind): number {
    if (kind.threadIndex >= 0) return kind.threadIndex;
    const { process, thread } = kind;
    let ofProcess = this.threadIndex.get(process);
    if (!ofProcess) this.threadIndex.set(process, (ofProcess = new Map<number, number>()));
    let index = ofProcess.get(thread);
    if (index === undefined) ofProcess.set(thread, (index = this.threads.push({ process, thread }) - 1));
    return (kind.threadIndex = index);
  }

  private roleOf({ category, name }: EventKind, phase: number): Role {
    if (phase === ASYNC_BEGIN || phase === ASYNC_INSTANT) return 'async';
    const role = phase === INSTANT ? 'other' : this.roleOfCategory(category);
    return role === 'unmarked' && this.isMarker(name) ? 'other' : role;
  }

  /** Looks at the first slice of a kind, for what holds for them all. */
  private addKind(kind: EventKind, phase: number): void {
    const { category } = kind;
    const thread = this.threadOf(kind);
    this.hasPairs ||= phase !== COMPLETE && phase !== INSTANT;
    if (kind.hasCorrelation) this.correlatedCategories.add(category);
    kind.sourceIndex = NO_TRACK_SOURCE;
    if (phase === END || phase === ASYNC_END) return;
    const role = this.roleOf(kind, phase);
    const key = (thread * ROLES.length + ROLES.indexOf(role)) * MAX_NAMES + category;
    const index = this.sourceIndex.get(key) ?? this.sources.length;
    if (index === this.sources.length) {
      this.sources.push({ index, thread, category, role, count: 0 });
      this.sourceIndex.set(key, index);
    }
    kind.sourceIndex = index;
  }

  private acceptSlice({ kind, numbers }: TraceEvent, phase: number, timeUs: number, offset: number): void {
    if (kind.sourceIndex < 0) this.addKind(kind, phase);
    this.sources[kind.sourceIndex]!.count++;
    const hasDuration = phase === COMPLETE && numbers[DURATION_US]! >= 0;
    if (phase === COMPLETE && !hasDuration) this.note('shown as instant for want of a valid duration');
    const row = this.slices.addRow();
    const { columns } = this.slices;
    columns.startUs[row] = timeUs;
    columns.durationUs[row] = hasDuration ? numbers[DURATION_US]! : 0;
    columns.name[row] = kind.name;
    columns.category[row] = kind.category;
    columns.thread[row] = kind.threadIndex;
    columns.source[row] = kind.sourceIndex;
    columns.phase[row] = phase;
    columns.id[row] =
      phase === ASYNC_BEGIN || phase === ASYNC_END ? numbers[EVENT_ID]! : numbers[CORRELATION]! || NaN;
    columns.offset[row] = offset;
    columns.argumentsId[row] = kind.argumentsId;
    if (phase === INSTANT && this.names.texts[kind.name] === '[memory]') this.acceptMemory(numbers, row);
  }

  private acceptMemory(numbers: Float64Array, slice: number): void {
    if (Number.isNaN(numbers[MEMORY_BYTES]! + numbers[MEMORY_DEVICE_TYPE]! + numbers[MEMORY_DEVICE_ID]!))
      return;
    const row = this.memory.addRow();
    const { columns } = this.memory;
    columns.slice[row] = slice;
    columns.deviceType[row] = numbers[MEMORY_DEVICE_TYPE]!;
    columns.deviceId[row] = numbers[MEMORY_DEVICE_ID]!;
    columns.address[row] = numbers[MEMORY_ADDRESS]!;
    columns.bytes[row] = numbers[MEMORY_BYTES]!;
    columns.allocatedBytes[row] = numbers[MEMORY_ALLOCATED]!;
    columns.reservedBytes[row] = numbers[MEMORY_RESERVED]!;
  }

  private acceptFlow({ kind, numbers }: TraceEvent, timeUs: number): void {
    const row = this.flows.addRow();
    const { columns } = this.flows;
    columns.timeUs[row] = timeUs;
    columns.id[row] = numbers[EVENT_ID]! || 0;
    columns.category[row] = kind.category;
    columns.thread[row] = this.threadOf(kind);
    columns.phase[row] = kind.phase === FLOW_END && !kind.bindsToEnclosing ? FLOW_END_NEXT : kind.phase;
  }

  private argsOf({ argsStart, argsEnd }: TraceEvent, bytes: Uint8Array): Record<string, unknown> {
    const text = decodeUtf8(bytes.subarray(argsStart, argsEnd));
    try {
      return JSON.parse(text) as Record<string, unknown>;
    } catch {
      return { name: /"name"\s*:\s*"([^]*)"/.exec(text)?.[1] };
    }
  }

  private acceptMetadata(event: TraceEvent, bytes: Uint8Array): void {
    const [, scope, field] =
      /^(process|thread)_(name|labels|sort_index)$/.exec(this.names.texts[event.kind.name] ?? '') ?? [];
    const value = field === undefined ? undefined : this.argsOf(event, bytes)[field];
    if (typeof value !== 'string' && typeof value !== 'number') return;
    const key = scope === 'process' ? `${event.kind.process}` : `${event.kind.process}:${event.kind.thread}`;
    const changed =
      field === 'name'
        ? { name: String(value) }
        : field === 'labels'
          ? { label: String(value) }
          : { sortIndex: Number(value) || 0 };
    this.metadata.set(key, { ...this.metadata.get(key), ...changed });
  }

  private acceptCounter(event: TraceEvent, bytes: Uint8Array, timeUs: number): void {
    const series = Object.entries(this.argsOf(event, bytes)).filter(
      ([, value]) => typeof value !== 'object' && Number.isFinite(Number(value)),
    );
    if (series.length === 0) this.note('left out as counters without a number');
    for (const [key, value] of series) {
      const own = this.names.texts[event.kind.name] ?? '';
      const name = key.toLowerCase() === own.toLowerCase() ? own : `${own} ${key}`;
      const counter = this.counters.get(`${event.kind.process}:${name}`) ?? {
        process: event.kind.process,
        name,
        timesUs: [],
        values: [],
      };
      this.counters.set(`${event.kind.process}:${name}`, counter);
      counter.timesUs.push(timeUs);
      counter.values.push(Number(value));
    }
  }
}
