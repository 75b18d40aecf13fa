import { setTimeout as sleep } from 'node:timers/promises';
import type { Gpu, Health } from '../../core/gpu/gpu';
import { Probes } from '../../core/gpu/probes';
import type { Plan } from '../../core/launch/plan';
import * as protocol from '../../core/protocol/worker';
import { cancelled, Failure } from '../../core/result/failure';
import { maskText } from '../../core/result/secrets';
import { median } from '../../core/statistics/quantiles';
import { UNPROFILED_BURSTS } from '../../core/trace/recording';
import { Child, workerCommand, type CallOptions } from '../system/child';
import type { Conditions, OnProgress } from '../system/conditions';
import type { Platform } from '../system/platform';
import { DRIVER_LIMIT } from './limits';
import { spoilsProcess } from './outputs';

/** A wait for the GPU is reported only after this long, because short waits are routine. */
const UNSAID_WAIT_MS = 400;

const COPY_COUNT = 5;
/** The copy is this many times the size of L2, so that L2 serves little of it. */
const COPY_L2_MULTIPLE = 10;

/** An engine's workers and runners. They take turns, so they do not count as sharing the GPU. */
export type Contexts = Set<OpenWorker>;

/** A worker that has its GPU, and what is known of that GPU through it. */
export class OpenWorker {
  ranCooperative = false;
  hasContext = false;
  private probes = new Probes();
  private health: { value: Health; readMs: number } | undefined;
  private copy: { gbps: number | undefined } | undefined;

  constructor(
    readonly child: Child,
    readonly gpu: Gpu,
    readonly ordinal: number,
    private readonly contexts: Contexts,
  ) {
    for (const worker of contexts) if (!worker.child.alive) contexts.delete(worker);
    contexts.add(this);
  }

  /** Starts the probes of a measurement, which know the highest clock of the earlier ones. */
  startProbes(): Probes {
    this.probes = new Probes(Math.max(this.probes.earlierClockMhz, this.probes.highestClockMhz));
    return this.probes;
  }

  async readHealth(signal: AbortSignal | undefined, maxAgeMs: number): Promise<Health> {
    if (!this.health || performance.now() - this.health.readMs >= maxAgeMs) {
      const read = await this.child.call(protocol.readHealth, {}, { signal, limit: DRIVER_LIMIT });
      const idle = [...this.contexts].filter(
        (other) =>
          other !== this && other.hasContext && other.child.alive && other.gpu.uuid === this.gpu.uuid,
      );
      const withoutIdle = (count: number | undefined): number | undefined => count && count - idle.length;
      const value = {
        ...read,
        processCount: withoutIdle(read.processCount),
        mpsClientCount: withoutIdle(read.mpsClientCount),
      };
      this.health = { value, readMs: performance.now() };
    }
    return this.health.value;
  }

  /** The bandwidth of a copy, measured once under the GPU's lock. Undefined if there is no room for it. */
  async copyGbps(signal: AbortSignal | undefined): Promise<number | undefined> {
    if (this.copy) return this.copy.gbps;
    const sizeBytes = Math.max(
      COPY_L2_MULTIPLE * this.gpu.l2Bytes,
      Math.min(this.gpu.memoryBytes / 64, 256 << 20),
    );
    try {
      const request = { sizeBytes: sizeBytes - (sizeBytes % 256), count: COPY_COUNT };
      const timesUs = await this.child.call(protocol.timeCopies, request, { signal, limit: DRIVER_LIMIT });
      this.copy = { gbps: (2 * request.sizeBytes) / median(timesUs) / 1e3 };
    } catch (error) {
      if (!(error instanceof Failure) || error.problem.kind !== 'launch') throw error;
    }
    return this.copy?.gbps;
  }

  /** The machine that it runs on, if that is not this one. */
  get node(): string | undefined {
    return this.child.node;
  }
}

/** Frees the launch and gives up the lock. */
export async function releaseIn(child: Child): Promise<void> {
  await child.call(protocol.release, {}, { limit: DRIVER_LIMIT }).catch(() => child.kill());
}

export async function openGpuIn(
  child: Child,
  ordinal: number,
  contexts: Contexts,
  signal?: AbortSignal,
): Promise<OpenWorker> {
  const gpu = await child.call(protocol.open, { ordinal }, { signal, limit: DRIVER_LIMIT });
  if (gpu.major * 10 + gpu.minor < 75) {
    throw new Failure(
      'machine',
      `${gpu.name} has compute capability ${gpu.major}.${gpu.minor}.`,
      'Timing needs 7.5 or later.',
    );
  }
  return new OpenWorker(child, gpu, ordinal, contexts);
}

/** The request's signal ends a wait for the GPU, and its progress says who has the GPU. */
export type Turn = Pick<Conditions, 'signal' | 'onProgress'>;

/** Removes secrets and folders from a command, and shortens it to fit a line. */
const shortened = (holder: string): string =>
  maskText(holder)
    .replace(/(?<=[( ])\/\S*\//g, '')
    .replace(/(?<=\(.{60}).{3,}\)$/s, '…)');

/** Names each holder of a wait once. */
function waitReporter(onProgress: OnProgress | undefined): (holder: string) => void {
  let wait = { startMs: 0, lastMs: -Infinity, said: '' };
  return (holder) => {
    const nowMs = performance.now();
    if (nowMs - wait.lastMs > UNSAID_WAIT_MS) wait = { startMs: nowMs, lastMs: nowMs, said: '' };
    wait.lastMs = nowMs;
    const stage = `Waiting for the GPU, which ${holder ? shortened(holder) : 'another benchmark'} is using`;
    // The holder is empty for a moment between two holders, which is not reported.
    const isNews = wait.said === '' || (holder !== '' && stage !== wait.said);
    if (isNews && nowMs - wait.startMs >= UNSAID_WAIT_MS) onProgress?.((wait.said = stage), 'waiting');
  };
}

/** Waits until no other worker on the machine is using this GPU. `clockMhz` is the SM clock to hold, if not 0. */
export async function acquireGpu(child: Child, { signal, onProgress }: Turn, clockMhz = 0): Promise<void> {
  const options = { signal, limit: DRIVER_LIMIT };
  const onWaiting = (child.onWaiting = waitReporter(onProgress));
  for (let turn; !(turn = await child.call(protocol.acquire, { clockMhz }, options)).isOurs;) {
    onWaiting(turn.holder);
    await sleep(protocol.LOCK_POLL_MS);
    if (signal?.aborted) throw cancelled();
  }
}

/** Holds the GPU's lock during `use`, and ends the process after an error that may have left it unusable. */
export async function holdingGpu<Value>(
  child: Child,
  turn: Turn,
  clockMhz: number,
  use: () => Promise<Value>,
): Promise<Value> {
  try {
    await acquireGpu(child, turn, clockMhz);
    return await use();
  } catch (error) {
    if (spoilsProcess(error)) await child.kill();
    throw error;
  } finally {
    await releaseIn(child);
  }
}

/** The host's median time for so many launches in a row, which a trace of them is compared with. */
export async function timeBursts(child: Child, launches: number, options: CallOptions): Promise<number> {
  const wallsUs: number[] = [];
  while (wallsUs.length < UNPROFILED_BURSTS)
    wallsUs.push((await child.call(protocol.burst, { launches }, options)).wallUs);
  return median(wallsUs);
}

/** Keeps one measuring worker warm, and starts another when that one has gone. */
export class GpuWorker {
  private current: OpenWorker | undefined;
  private leaving: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly platform: Platform,
    private readonly contexts: Contexts = new Set(),
  ) {}

  async open(ordinal: number, signal?: AbortSignal): Promise<OpenWorker> {
    if (this.current?.child.alive && this.current.ordinal === ordinal) return this.current;
    // The previous worker must have ended, or it would count as another process on the GPU.
    await this.discard();
    const child = new Child(this.platform, workerCommand(this.platform, 'measure'));
    try {
      this.current = await openGpuIn(child, ordinal, this.contexts, signal);
      return this.current;
    } catch (error) {
      await child.kill();
      throw error;
    }
  }

  /** Has the context made and NVML loaded while the compiler runs. The run itself reports any error. */
  warm(worker: OpenWorker): void {
    const { child } = worker;
    worker.hasContext = true;
    child.call(protocol.start, {}).catch(() => undefined);
    child.call(protocol.readHealth, {}).catch(() => undefined);
  }

  /**
   * The worker for a plan. A cooperative launch leaves state in its context with which a later
   * grid-wide sync works by accident, so a launch that is not cooperative gets a new one.
   */
  async openFor(
    { cooperative }: Pick<Plan, 'cooperative'>,
    ordinal: number,
    signal?: AbortSignal,
  ): Promise<OpenWorker> {
    if (this.current?.ranCooperative && !cooperative) await this.discard();
    const worker = await this.open(ordinal, signal);
    worker.ranCooperative = cooperative;
    worker.hasContext = true;
    return worker;
  }

  async release(): Promise<void> {
    if (this.current) await releaseIn(this.current.child);
  }

  async discard(): Promise<void> {
    this.leaving = Promise.all([this.leaving, this.current?.child.kill()]);
    this.current = undefined;
    await this.leaving;
  }
}
