// Makes the traces of a job's ranks from one real recording. Each rank replays the recorded operators with a
// host thread, a compute stream and a stream for each process group, and a collective ends once all have arrived.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { digestOf } from '../../extension/core/trace/ranks/digest';
import { reportRanks, type RanksReport } from '../../extension/core/trace/ranks/report';
import { ROOT } from '../../scripts/project';
import { readTrace } from './traces';

export interface TraceEvent {
  ph: string;
  cat: string;
  name: string;
  pid: number;
  tid: number;
  ts: number;
  dur: number;
  args: Record<string, unknown>;
}

export interface RankJson {
  distributedInfo?: { rank: number; world_size: number };
  traceEvents: TraceEvent[];
}

/** A recorded kernel, with the operator that launched it and the host's time since the launch before. */
export interface Launch {
  operator: string;
  kernel: string;
  hostUs: number;
  gpuUs: number;
}

export function launchesIn(path: string): Launch[] {
  const bytes = readFileSync(path);
  const events: TraceEvent[] = JSON.parse(
    String(path.endsWith('.gz') ? gunzipSync(bytes) : bytes),
  ).traceEvents;
  const by = (key: string, category: RegExp) =>
    new Map(events.filter(({ cat }) => category.test(cat)).map((event) => [event.args?.[key], event]));
  const [calls, operators] = [by('correlation', /^cuda_/), by('External id', /^cpu_op$/)];
  const kernels = events.filter(({ cat, args }) => cat === 'kernel' && calls.has(args.correlation));
  const launchedUs = ({ args }: TraceEvent): number => calls.get(args.correlation)!.ts;
  return kernels
    .sort((a, b) => a.ts - b.ts)
    .map((kernel, i) => ({
      operator: operators.get(kernel.args['External id'])?.name ?? 'unknown',
      kernel: kernel.name,
      hostUs: Math.min(Math.max(launchedUs(kernel) - launchedUs(kernels[i - 1] ?? kernel), 10), 300),
      gpuUs: kernel.dur,
    }));
}

/** The last of the fixture's three training steps. */
export const RECORDED = launchesIn(join(ROOT, 'test/fixtures/traces/conv-train.json.gz')).slice(-36);

/** What is planted in one rank in one step. */
export interface Fault {
  /** Multiplies a kernel's time. */
  gpu?: (launch: Launch) => number;
  /** Multiplies the host's time. */
  host?: number;
  loadingUs?: number;
  /** The host reads a value from the GPU after each of these launches. */
  synchronisesAfter?: (index: number) => boolean;
}

export interface Job {
  ranks: number;
  steps?: number;
  launches?: readonly Launch[];
  /** Multiplies every kernel's time, as a larger batch does. The recording itself is launch-bound. */
  gpuScale?: number;
  /** The sizes of the tensor-parallel groups and of the pipeline. The other ranks are data-parallel. */
  tensor?: number;
  stages?: number;
  /** A stage sends and receives on one stream, whichever its neighbour, as `batch_isend_irecv` does. */
  hasOneSendStream?: boolean;
  /** `overlapped` reduces buckets during the backward pass, and `hidden` waits for none in the same step. */
  gradients?: 'after' | 'overlapped' | 'hidden';
  hasArguments?: boolean;
  hasSteps?: boolean;
  /** Each time varies by up to this share. */
  noise?: number;
  seed?: number;
  fault?: (rank: number, step: number) => Fault | undefined;
  /** How long after the others a rank begins. */
  lateStartUs?: (rank: number) => number;
}

const [LAUNCH_US, TRANSFER_US, LOADING_US, MICROBATCHES] = [4, 120, 100, 4];

function randomNumbers(seed: number): () => number {
  let state = Math.imul(seed + 1, 2654435761);
  return () => (state = (Math.imul(state, 1664525) + 1013904223) >>> 0) / 2 ** 32;
}

type Running<Value = void> = Generator<void, Value>;

class Rank {
  readonly events: TraceEvent[] = [];
  private hostUs: number;
  private computeUs = 0;
  private readonly streams = new Map<string, { id: number; freeUs: number }>();
  private readonly counts = new Map<string, number>();
  private readonly random: () => number;
  private correlation = 0;
  private fault: Fault = {};

  constructor(
    private readonly job: Required<Job>,
    private readonly rank: number,
    /** By collective, when each of its ranks arrived. */
    private readonly arrivals: Map<string, number[]>,
  ) {
    this.hostUs = job.lateStartUs(rank);
    this.random = randomNumbers(1000 * job.seed + rank);
  }

  private vary = (us: number): number => us * (1 + this.job.noise * (2 * this.random() - 1));

  private add(cat: string, name: string, ts: number, endUs: number, args = {}, stream?: number): void {
    const [pid, tid] = stream === undefined ? [100, 100] : [0, stream];
    this.events.push({ ph: 'X', cat, name, pid, tid, ts, dur: endUs - ts, args });
  }

  private launch(operator: string, hostUs: number): { correlation: number } {
    const [fromUs, args] = [this.hostUs, { correlation: ++this.correlation }];
    this.hostUs += this.vary(hostUs) * (this.fault.host ?? 1);
    this.add('cpu_op', operator, fromUs, this.hostUs - 0.5);
    this.add('cuda_runtime', 'cudaLaunchKernel', this.hostUs - 1 - LAUNCH_US, this.hostUs - 1, args);
    return args;
  }

  private compute(launch: Launch, index: number): void {
    const args = this.launch(launch.operator, launch.hostUs);
    const startUs = Math.max(this.hostUs + 3, this.computeUs + 1);
    this.computeUs = startUs + this.vary(launch.gpuUs * this.job.gpuScale) * (this.fault.gpu?.(launch) ?? 1);
    this.add('kernel', launch.kernel, startUs, this.computeUs, args, 7);
    if (this.fault.synchronisesAfter?.(index)) this.synchronise();
  }

  private synchronise(): void {
    const [fromUs, doneUs] = [this.hostUs, Math.max(this.hostUs + 5, this.computeUs + 2)];
    this.hostUs = doneUs + 20;
    this.add('cpu_op', 'aten::item', fromUs, this.hostUs - 0.5);
    this.add('cuda_runtime', 'cudaStreamSynchronize', fromUs + 1, doneUs);
  }

  /** Gives the time at which the collective ends. */
  private *communicate(group: string, ranks: number[], name: string, size: number): Running<number> {
    const isSend = name === 'send' || name === 'recv';
    const channel = `${group} ${ranks.join()}`;
    const streamKey = isSend && this.job.hasOneSendStream ? group : channel;
    const stream = this.streams.get(streamKey) ?? { id: 20 + this.streams.size, freeUs: 0 };
    this.streams.set(streamKey, stream);
    const count = this.counts.get(channel) ?? 0;
    this.counts.set(channel, count + 1);

    const launched = this.launch('c10d::collective', 20);
    const startUs = Math.max(this.hostUs + 3, this.computeUs + 1, stream.freeUs + 1);
    const arrived = this.arrivals.get(`${channel} ${count}`) ?? [];
    this.arrivals.set(`${channel} ${count}`, arrived);
    arrived.push(startUs);
    while (arrived.length < ranks.length) yield;
    stream.freeUs = Math.max(...arrived) + this.vary(TRANSFER_US);

    const args = { 'Collective name': name, 'In msg nelems': size, 'Process Group Name': group };
    const kernel = isSend ? 'ncclDevKernel_SendRecv' : 'ncclDevKernel_AllReduce_Sum_f32_RING_LL';
    this.add(
      'kernel',
      kernel,
      startUs,
      stream.freeUs,
      { ...launched, ...(this.job.hasArguments && args) },
      stream.id,
    );
    return stream.freeUs;
  }

  private *waitFor(running: Running<number>): Running {
    this.computeUs = Math.max(yield* running, this.computeUs);
  }

  /** The ranks that differ from this one in one coordinate, whose step is `stride`. */
  private along(stride: number, count: number): number[] {
    const first = this.rank - (Math.floor(this.rank / stride) % count) * stride;
    return Array.from({ length: count }, (_, i) => first + i * stride);
  }

  private *pass(from: number, to: number, afterEach?: (index: number) => Running): Running {
    const partners = this.along(1, this.job.tensor);
    for (let i = from; i < to; i++) {
      this.compute(this.job.launches[i]!, i);
      if (partners.length > 1 && i % 6 === 5)
        yield* this.waitFor(this.communicate(`tp${partners[0]}`, partners, 'allreduce', 4096));
      if (afterEach) yield* afterEach(i);
    }
  }

  private *pipeline(): Running {
    const { ranks, stages, launches } = this.job;
    const line = this.along(ranks / stages, stages);
    const [before, after] = [-1, 1].map((by) => line[line.indexOf(this.rank) + by]);
    const half = launches.length >> 1;
    const exchange = (name: string, other: number) =>
      this.communicate(`pp${line[0]}`, [Math.min(other, this.rank), Math.max(other, this.rank)], name, 8192);
    for (const [source, target, from, to] of [
      [before, after, 0, half],
      [after, before, half, launches.length],
    ]) {
      for (let batch = 0; batch < MICROBATCHES; batch++) {
        if (source !== undefined) yield* this.waitFor(exchange('recv', source));
        yield* this.pass(from!, to!);
        if (target !== undefined) yield* this.waitFor(exchange('send', target));
      }
    }
  }

  *run(): Running {
    const { ranks, tensor, stages, steps, launches, gradients, hasSteps } = this.job;
    const replicas = this.along(tensor, ranks / tensor / stages);
    const reduce = (size: number) => this.communicate(`dp${replicas[0]}`, replicas, 'allreduce', size);
    const hasBuckets = replicas.length > 1 && gradients !== 'after';
    for (let step = 1; step <= steps; step++) {
      this.fault = this.job.fault(this.rank, step) ?? {};
      const fromUs = this.hostUs;
      this.hostUs += 1 + LOADING_US + (this.fault.loadingUs ?? 0);
      const loader = 'enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__';
      this.add('user_annotation', loader, fromUs + 0.5, this.hostUs - 0.5);
      if (stages > 1) yield* this.pipeline();
      else
        yield* this.pass(0, launches.length, function* (i) {
          if (hasBuckets && [0.5, 0.65].some((share) => i === Math.floor(share * launches.length)))
            yield* reduce(i);
        });
      if (replicas.length > 1 && gradients !== 'hidden') yield* this.waitFor(reduce(1 << 20));
      this.compute(launches.at(-1)!, -1);
      this.synchronise();
      if (hasSteps) this.add('user_annotation', `ProfilerStep#${step}`, fromUs, this.hostUs - 0.25);
    }
  }
}

/** The traces of all ranks, on one clock. */
export function simulate(given: Job): RankJson[] {
  const job: Required<Job> = {
    ...{ steps: 3, launches: RECORDED, gpuScale: 10, tensor: 1, stages: 1, gradients: 'after' },
    ...{ hasOneSendStream: false, hasArguments: true, hasSteps: true, noise: 0.03, seed: 1 },
    ...{ fault: () => undefined, lateStartUs: () => 0 },
    ...given,
  };
  const arrivals = new Map<string, number[]>();
  const ranks = Array.from({ length: job.ranks }, (_, rank) => new Rank(job, rank, arrivals));
  for (let running = ranks.map((rank) => rank.run()); running.length > 0;)
    running = running.filter((own) => !own.next().done);
  return ranks.map(({ events }, rank) => ({
    distributedInfo: { rank, world_size: job.ranks },
    traceEvents: events,
  }));
}

/** The same trace as a host with another clock records it. */
export function onClock(trace: RankJson, offsetUs: number, drift = 0): RankJson {
  const traceEvents = trace.traceEvents.map((event) => ({
    ...event,
    ts: offsetUs + event.ts * (1 + drift),
    dur: event.dur * (1 + drift),
  }));
  return { ...trace, traceEvents };
}

export function keeping(trace: RankJson, keep: (event: TraceEvent) => boolean): RankJson {
  return { ...trace, traceEvents: trace.traceEvents.filter(keep) };
}

/** Reads traces as files of these names, or else as `0.json` and so on. */
export function reportOf(traces: readonly object[] | Record<string, object>, step?: string): RanksReport {
  const files = Object.entries(traces).map(([key, trace]) => {
    const name = key.includes('.') ? key : `${key}.json`;
    return { file: `/${name}`, name, digest: digestOf(readTrace(trace)) };
  });
  return reportRanks(files, [], step);
}
