import { endOf, memoise, select, sortIndices, type Trace } from '../model';
import { Intervals } from './intervals';

const SYNCHRONISES =
  /^(?:cuda|cu|hip)(?:\w*Synchronize\w*|Memcpy|Memcpy2D|MemcpyDtoH(?:_v2)?|MemcpyWithStream|Free|MemFree(?:_v2)?)$|BlockHostUntilDone|block_until_ready/;
const LOADS_DATA = /^enumerate\(DataLoader\)|dataloader\.py\(\d+\): (?:__next__|__iter__)|^IteratorGetNext/;
const NAME_KINDS = [
  ['sync', SYNCHRONISES],
  ['load', LOADS_DATA],
  ['wait', /StreamWait/],
] as const;
const PYTHON_LINE = /\.py[(:]\d+/;

/** What a thread was doing at each moment, as adjacent intervals with a name each. */
export interface Timeline {
  readonly parts: Intervals;
  readonly names: number[];
}

/** What the host's threads were doing. Each answer is worked out when first asked for. */
export class HostActivity {
  private readonly labels: Int32Array;
  private readonly processLoading = new Map<string, Intervals>();
  private readonly blockingCopies = new Set<number>();

  constructor(private readonly trace: Trace) {
    this.labels = new Int32Array(trace.startUs.length).fill(-1);
    // A copy to pageable memory waits for the GPU, whatever its call is named.
    const isPageable = memoise((name) => (trace.names[name] ?? '').includes('Device -> Pageable'));
    for (const { work } of trace.devices)
      for (const slice of work)
        if (isPageable(trace.name[slice]!)) this.blockingCopies.add(trace.launch[slice]!);
  }

  private readonly kindOfName = memoise(
    (name) => NAME_KINDS.find(([, pattern]) => pattern.test(this.trace.names[name] ?? ''))?.[0] ?? 'other',
  );

  private isA(kind: string, slice: number): boolean {
    return this.kindOfName(this.trace.name[slice]!) === kind;
  }

  /** A thread's waits and loads, which are few, found in one pass. */
  private readonly slicesOf = memoise((track) => {
    const { tracks, name } = this.trace;
    const isNotable = (slice: number): boolean =>
      this.kindOfName(name[slice]!) !== 'other' ||
      (this.blockingCopies.size > 0 && this.blockingCopies.has(slice));
    return select(tracks[track]?.slices ?? new Uint32Array(0), isNotable);
  });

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

  /** The name of the outermost operator around a slice, or else of the innermost Python line or range. */
  labelOf(slice: number): number {
    this.timeline(this.trace.track[slice]!);
    return this.trace.name[this.labels[slice]!]!;
  }

  readonly timeline = memoise((track): Timeline => {
    const { trace, labels } = this;
    const kindOf = memoise(
      (category) =>
        /^(?:(cpu_op|Operator)|(python_function)|(cuda_\w+|Runtime|overhead))?/
          .exec(trace.names[category] ?? '')
          ?.slice(1)
          .findIndex(Boolean) ?? -1,
    );
    const [OPERATOR, PYTHON, CALL] = [0, 1, 2];
    const hasLine = memoise((name) => PYTHON_LINE.test(trace.names[name] ?? ''));
    // Older traces put the user's ranges in the operators' category.
    const isRange = memoise((name) => /#/.test(trace.names[name] ?? ''));
    const isOperator = (slice: number): boolean =>
      kindOf(trace.category[slice]!) === OPERATOR && !isRange(trace.name[slice]!);

    const timeline: Timeline = { parts: new Intervals(), names: [] };
    const { starts, ends } = timeline.parts;
    const open: number[] = [];
    let reachedUs = -Infinity;
    const advanceTo = (timeUs: number): void => {
      for (; open.length > 0; open.pop()) {
        const slice = open[open.length - 1]!;
        const last = ends.length - 1;
        const endUs = Math.min(endOf(trace, slice), timeUs);
        const name = trace.name[labels[slice]!]!;
        if (endUs > reachedUs && last >= 0 && ends[last] === reachedUs && timeline.names[last] === name) {
          ends[last] = endUs;
        } else if (endUs > reachedUs) {
          starts.push(reachedUs);
          ends.push(endUs);
          timeline.names.push(name);
        }
        reachedUs = Math.max(reachedUs, endUs);
        if (endOf(trace, slice) > timeUs) break;
      }
      reachedUs = timeUs;
    };
    const slices = trace.tracks[track]?.slices ?? [];
    for (let i = 0; i < slices.length; i++) {
      const slice = slices[i]!;
      const inherited = trace.parent[slice]! < 0 ? -1 : labels[trace.parent[slice]!]!;
      const kind = kindOf(trace.category[slice]!);
      const saysLittle = kind === CALL || (kind === PYTHON && !hasLine(trace.name[slice]!));
      labels[slice] = inherited >= 0 && (saysLittle || isOperator(inherited)) ? inherited : slice;
      if (labels[slice] === inherited || trace.durationUs[slice]! === 0) continue;
      advanceTo(trace.startUs[slice]!);
      open.push(slice);
    }
    advanceTo(Infinity);
    return timeline;
  });
}
