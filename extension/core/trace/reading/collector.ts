import { MAX_EVENTS, pastLimit } from '../limits';
import { Column } from './column';
import type { EventSink } from './documentReader';
import type { EventScanner } from './eventScanner';
import { KeptArguments } from './keptArguments';
import { decodeUtf8, type Names } from './names';

/** A process and thread of the file. Their ids are numbers of `Names`. */
export interface Thread {
  readonly process: number;
  readonly thread: number;
}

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

/**
 * Sorts events into columns as they are read. Nothing is matched up yet, since events may come in any order.
 */
export class Collector implements EventSink {
  readonly slices = {
    startUs: new Column(Float64Array),
    durationUs: new Column(Float64Array),
    name: new Column(Uint32Array),
    category: new Column(Uint32Array),
    thread: new Column(Uint32Array),
    phase: new Column(Uint8Array),
    /** An async event's id, or any other's correlation. */
    id: new Column(Float64Array),
    offset: new Column(Float64Array),
    argumentsId: new Column(Uint32Array),
  };
  readonly keptArguments = new KeptArguments();
  readonly memory = {
    slice: new Column(Uint32Array),
    deviceType: new Column(Float64Array),
    deviceId: new Column(Float64Array),
    address: new Column(Float64Array),
    bytes: new Column(Float64Array),
    allocatedBytes: new Column(Float64Array),
    reservedBytes: new Column(Float64Array),
  };
  readonly flows = {
    timeUs: new Column(Float64Array),
    id: new Column(Float64Array),
    category: new Column(Uint32Array),
    thread: new Column(Uint32Array),
    phase: new Column(Uint8Array),
  };
  readonly threads: Thread[] = [];
  readonly counters = new Map<string, Counter>();
  /** By `process`, or by `process:thread`. */
  readonly metadata = new Map<string, Metadata>();
  /** How many events were left out or changed, keyed by the end of the sentence that reports it. */
  readonly notes = new Map<string, number>();
  /** The file's time that the collected times count from. */
  baseUs: number | undefined;

  private readonly threadIndex = new Map<number, Map<number, number>>();
  private count = 0;

  constructor(readonly names: Names) {}

  note(what: string, count = 1): void {
    if (count > 0) this.notes.set(what, (this.notes.get(what) ?? 0) + count);
  }

  accept(event: EventScanner, bytes: Uint8Array, offset: number): void {
    if (++this.count > MAX_EVENTS) throw pastLimit(`over ${MAX_EVENTS} events`);
    const { phase, wholeUs } = event;
    if (phase === METADATA) return this.acceptMetadata(event, bytes);
    if (phase === 0 || Number.isNaN(wholeUs))
      return this.note(`left out for want of a ${phase === 0 ? 'phase' : 'time'}`);
    // A double holds a time since 1970 only to a quarter of a microsecond, so the first time is subtracted.
    this.baseUs ??= wholeUs;
    if (wholeUs - this.baseUs > FAR_US && this.baseUs < FAR_US) this.moveBase(this.baseUs, wholeUs);
    if (wholeUs === 0 && this.baseUs > FAR_US) return this.note(UNTIMED);
    const timeUs = wholeUs - this.baseUs + event.fractionUs;
    const slicePhase = SLICE_PHASES[phase]!;
    if (slicePhase !== 0) this.acceptSlice(event, bytes, slicePhase, timeUs, offset);
    else if (phase === COUNTER) this.acceptCounter(event, bytes, timeUs);
    else if (phase === FLOW_START || phase === FLOW_STEP || phase === FLOW_END)
      this.acceptFlow(event, timeUs);
    else this.note(`left out for the phase "${String.fromCharCode(phase)}", which is not drawn`);
  }

  /** Changes the time base, when the first events turn out to lie far from the trace's real clock. */
  private moveBase(fromUs: number, toUs: number): void {
    const phase = this.slices.phase.view();
    this.slices.startUs.view().forEach((timeUs, i) => {
      if (timeUs + fromUs !== 0) return;
      phase[i] = LEFT_OUT;
      this.note(UNTIMED);
    });
    for (const times of [
      this.slices.startUs.view(),
      this.flows.timeUs.view(),
      ...[...this.counters.values()].map(({ timesUs }) => timesUs),
    ]) {
      times.forEach((timeUs, i) => (times[i] = timeUs + fromUs === 0 ? 0 : timeUs + fromUs - toUs));
    }
    this.baseUs = toUs;
  }

  private threadOf({ process, thread }: Thread): number {
    let ofProcess = this.threadIndex.get(process);
    if (!ofProcess) this.threadIndex.set(process, (ofProcess = new Map<number, number>()));
    let index = ofProcess.get(thread);
    if (index === undefined) ofProcess.set(thread, (index = this.threads.push({ process, thread }) - 1));
    return index;
  }

  private acceptSlice(
    event: EventScanner,
    bytes: Uint8Array,
    phase: number,
    timeUs: number,
    offset: number,
  ): void {
    const { slices } = this;
    const hasDuration = phase === COMPLETE && event.durationUs >= 0;
    if (phase === COMPLETE && !hasDuration) this.note('shown as instant for want of a valid duration');
    slices.startUs.push(timeUs);
    slices.durationUs.push(hasDuration ? event.durationUs : 0);
    slices.name.push(event.name);
    slices.category.push(event.category);
    slices.thread.push(this.threadOf(event));
    slices.phase.push(phase);
    slices.id.push(phase === ASYNC_BEGIN || phase === ASYNC_END ? event.id : event.correlation);
    slices.offset.push(offset);
    slices.argumentsId.push(this.keptArguments.idOf(bytes, event.members));
    if (phase === INSTANT && this.names.texts[event.name] === '[memory]') this.acceptMemory(event, bytes);
  }

  private acceptMemory(event: EventScanner, bytes: Uint8Array): void {
    const { memory } = this;
    const args = this.argsOf(event, bytes);
    const numberOf = (key: string): number => (Number.isFinite(args[key]) ? (args[key] as number) : NaN);
    if (['Bytes', 'Device Type', 'Device Id'].map(numberOf).some(Number.isNaN)) return;
    memory.slice.push(this.slices.phase.length - 1);
    memory.deviceType.push(numberOf('Device Type'));
    memory.deviceId.push(numberOf('Device Id'));
    memory.address.push(numberOf('Addr'));
    memory.bytes.push(numberOf('Bytes'));
    memory.allocatedBytes.push(numberOf('Total Allocated'));
    memory.reservedBytes.push(numberOf('Total Reserved'));
  }

  private acceptFlow(event: EventScanner, timeUs: number): void {
    const { flows } = this;
    flows.timeUs.push(timeUs);
    flows.id.push(event.id || 0);
    flows.category.push(event.category);
    flows.thread.push(this.threadOf(event));
    flows.phase.push(event.phase === FLOW_END && !event.bindsToEnclosing ? FLOW_END_NEXT : event.phase);
  }

  private argsOf({ argsStart, argsEnd }: EventScanner, bytes: Uint8Array): Record<string, unknown> {
    const text = decodeUtf8(bytes.subarray(argsStart, argsEnd));
    try {
      return JSON.parse(text) as Record<string, unknown>;
    } catch {
      return { name: /"name"\s*:\s*"([^]*)"/.exec(text)?.[1] };
    }
  }

  private acceptMetadata(event: EventScanner, bytes: Uint8Array): void {
    const [, scope, field] =
      /^(process|thread)_(name|labels|sort_index)$/.exec(this.names.texts[event.name] ?? '') ?? [];
    const value = field === undefined ? undefined : this.argsOf(event, bytes)[field];
    if (typeof value !== 'string' && typeof value !== 'number') return;
    const key = scope === 'process' ? `${event.process}` : `${event.process}:${event.thread}`;
    const changed =
      field === 'name'
        ? { name: String(value) }
        : field === 'labels'
          ? { label: String(value) }
          : { sortIndex: Number(value) || 0 };
    this.metadata.set(key, { ...this.metadata.get(key), ...changed });
  }

  private acceptCounter(event: EventScanner, bytes: Uint8Array, timeUs: number): void {
    const series = Object.entries(this.argsOf(event, bytes)).filter(
      ([, value]) => typeof value !== 'object' && Number.isFinite(Number(value)),
    );
    if (series.length === 0) this.note('left out as counters without a number');
    for (const [key, value] of series) {
      const own = this.names.texts[event.name] ?? '';
      const name = key.toLowerCase() === own.toLowerCase() ? own : `${own} ${key}`;
      const counter = this.counters.get(`${event.process}:${name}`) ?? {
        process: event.process,
        name,
        timesUs: [],
        values: [],
      };
      this.counters.set(`${event.process}:${name}`, counter);
      counter.timesUs.push(timeUs);
      counter.values.push(Number(value));
    }
  }
}
