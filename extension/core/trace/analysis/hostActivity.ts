import { memoise, selectBy, sortIndices, type Trace } from '../model';
import { Timelines, type Timeline } from './hostTimeline';
import { Intervals } from './intervals';

const SYNCHRONISES =
  /^(?:cuda|cu|hip)(?:\w*Synchronize\w*|Memcpy|Memcpy2D|MemcpyDtoH(?:_v2)?|MemcpyWithStream|Free|MemFree(?:_v2)?)$|BlockHostUntilDone|block_until_ready/;
const LOADS_DATA = /^enumerate\(DataLoader\)|dataloader\.py\(\d+\): (?:__next__|__iter__)|^IteratorGetNext/;
const NAME_KINDS = [
  ['sync', SYNCHRONISES],
  ['load', LOADS_DATA],
  ['wait', /StreamWait/],
] as const;
const NOTABLE = new RegExp(NAME_KINDS.map(([, pattern]) => pattern.source).join('|'));

/** What the host's threads were doing. Each answer is worked out when first asked for. */
export class HostActivity {
  private readonly timelines: Timelines;
  private readonly processLoading = new Map<string, Intervals>();
  private readonly blockingCopies = new Set<number>();
  /** It is 1 for the names of waits and loads, and of the calls that started a blocking copy. */
  private readonly isNotable: Uint8Array;

  constructor(private readonly trace: Trace) {
    const { names, name, devices, launch } = trace;
    this.timelines = new Timelines(trace);
    this.isNotable = new Uint8Array(names.length);
    const isPageable = new Uint8Array(names.length);
    names.forEach((text, id) => {
      // A copy to pageable memory waits for the GPU, whatever its call is named.
      isPageable[id] = Number(text.includes('Device -> Pageable'));
      this.isNotable[id] = Number(NOTABLE.test(text));
    });
    for (const { work } of devices) {
      for (const slice of selectBy(work, name, isPageable)) {
        if (launch[slice]! < 0) continue;
        this.blockingCopies.add(launch[slice]!);
        this.isNotable[name[launch[slice]!]!] = 1;
      }
    }
  }

  private readonly kindOfName = memoise(
    (name) => NAME_KINDS.find(([, pattern]) => pattern.test(this.trace.names[name] ?? ''))?.[0] ?? 'other',
  );

  private isA(kind: string, slice: number): boolean {
    return this.kindOfName(this.trace.name[slice]!) === kind;
  }

  /** The few slices of a thread that may be waits or loads. */
  private readonly slicesOf = memoise((track) =>
    selectBy(this.trace.tracks[track]?.slices ?? new Uint32Array(0), this.trace.name, this.isNotable),
  );

  /** When a thread was waiting for the GPU. */
  readonly synchronising = memoise((track) =>
    Intervals.of(
      this.trace,
      this.slicesOf(track),
      (slice) => this.isA('sync', slice) || this.blockingCopies.has(slice),
    ),
  );

  /** When a thread first told a stream to wait for an event. */
  readonly firstStreamWaitUs = memoise(
    (track) =>
      this.trace.startUs[this.slicesOf(track).find((slice) => this.isA('wait', slice)) ?? -1] ?? Infinity,
  );

  /** When a thread was waiting for data. */
  readonly loading = memoise((track) =>
    Intervals.of(this.trace, this.slicesOf(track), (slice) => this.isA('load', slice)),
  );

  /** When any thread in the same process was waiting for data. */
  loadingInProcess(track: number): Intervals {
    const { tracks, startUs } = this.trace;
    const group = tracks[track]?.group ?? '';
    let known = this.processLoading.get(group);
    if (!known) {
      const loads = tracks.flatMap((other, i) =>
        other.group === group ? Array.from(this.slicesOf(i)).filter((slice) => this.isA('load', slice)) : [],
      );
      known = Intervals.of(
        this.trace,
        sortIndices(Uint32Array.from(loads), (a, b) => startUs[a]! - startUs[b]!),
      );
      this.processLoading.set(group, known);
    }
    return known;
  }

  private readonly waitsAndLoads = memoise((track) =>
    Intervals.over(
      [...this.synchronising(track).ranges, ...this.loadingInProcess(track).ranges].sort(
        (a, b) => a.startUs - b.startUs,
      ),
    ),
  );

  /** Whether, in a range, a thread waited for the GPU or any thread of its process waited for data. */
  waitsOrLoadsIn(track: number, startUs: number, endUs: number): boolean {
    const intervals = this.waitsAndLoads(track);
    const i = intervals.firstEndingAfter(startUs);
    return i < intervals.starts.length && intervals.starts[i]! < endUs;
  }

  /** The name of the outermost operator around a slice, or else of the innermost Python line or range. */
  labelOf(slice: number): number {
    this.timeline(this.trace.track[slice]!);
    return this.trace.name[this.timelines.labels[slice]!]!;
  }

  readonly timeline = memoise((track): Timeline => this.timelines.of(track));
}
