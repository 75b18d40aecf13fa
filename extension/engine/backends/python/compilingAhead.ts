// Fills Triton's cache with the kernels of calls that are about to be measured. The runner that times finds them
// there, and compiles whatever it does not find, so no result depends on this.
import { availableParallelism, freemem } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Limits } from '../../../core/gpu/gpu';
import * as protocol from '../../../core/protocol/runner';
import { Child } from '../../system/child';
import { remember } from '../../system/remembering';
import type { PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { findPython, runnerCommand } from './interpreter';
import { planOf } from './plan';
import { runnersOf, whileLoading, type CompileListener } from './runners';

/** The engine and the runner that times keep a core each. */
const RESERVED_CORES = 2;
/** A process ends itself once it has grown by this much. */
const MOST_GROWTH_BYTES = 1 << 30;
/** The free memory that each process needs, with PyTorch and a margin. */
const PROCESS_BYTES = 2 * MOST_GROWTH_BYTES;
/** Importing PyTorch takes about this long, so a process is started for each such amount of compiling. */
const START_MS = 4000;

const ENVIRONMENT = { CUDA_VISIBLE_DEVICES: '', OMP_NUM_THREADS: '1' };

export interface PoolSize {
  readonly mostProcesses: number;
  readonly compileMsPerProcess: number;
}

function sizeForMachine({ services }: PrepareRequest): PoolSize {
  // `availableMemory` knows a container's limit, and early versions of Node 20 lack it.
  const freeBytes = 'availableMemory' in process ? process.availableMemory() : freemem();
  const fitting = Math.min(availableParallelism() - RESERVED_CORES, Math.floor(freeBytes / PROCESS_BYTES));
  // A cluster ends a job that exceeds its memory, and the job's share of its node is not known here.
  return { mostProcesses: services.job ? 0 : fitting, compileMsPerProcess: START_MS };
}

/** What the runner that times has compiled for the points of one kernel and case. */
interface History {
  readonly limits: Limits;
  readonly kernels: Record<string, string>;
  pointCount: number;
  totalMs: number;
  longestMs: number;
}

interface Task {
  readonly benchmark: PythonBenchmark;
  readonly caseKey: string;
  readonly done: Promise<void>;
  readonly finish: () => void;
}

const caseKeyOf = ({ source, kernel, case: target }: PythonBenchmark): string =>
  JSON.stringify([source.file, kernel.start, target.name]);

const pointKeyOf = (benchmark: PythonBenchmark): string =>
  JSON.stringify([caseKeyOf(benchmark), benchmark.point, benchmark.overrides]);

/** The processes of one sweep or search. None starts before the runner that times has had to compile. */
export class CompilerPool implements CompileListener {
  /** By the point's key. A point is in `tasks` for good, and in `queued` until someone begins it. */
  private readonly tasks = new Map<string, Task>();
  private readonly queued = new Set<Task>();
  private readonly histories = new Map<string, History>();
  private readonly children = new Set<Child>();
  private readonly idle: Child[] = [];
  private mostProcesses: number;
  private isDisposed = false;

  constructor(
    private readonly request: PrepareRequest,
    private readonly size = sizeForMachine(request),
  ) {
    this.mostProcesses = size.mostProcesses;
    runnersOf(request.services).setCompileListener(this);
    request.signal?.addEventListener('abort', this.onAbort);
  }

  /** Resolves once the point is compiled, or is left to the runner that times. */
  add(benchmark: PythonBenchmark): Promise<void> {
    const isUsable = this.mostProcesses > 0 && !this.isDisposed && !this.request.signal?.aborted;
    if (!isUsable || !benchmark.abilities().hasLaunch) return Promise.resolve();
    const { done } = remember(this.tasks, pointKeyOf(benchmark), () => {
      let finish = (): void => undefined;
      const done = new Promise<void>((resolve) => (finish = resolve));
      const task = { benchmark, caseKey: caseKeyOf(benchmark), done, finish };
      this.queued.add(task);
      return task;
    });
    this.schedule();
    return done;
  }

  /** Leaves a point to the runner that times. If a process has begun it, this waits a limited time for that. */
  async handOver(benchmark: PythonBenchmark): Promise<void> {
    const task = this.tasks.get(pointKeyOf(benchmark));
    if (!task) return;
    if (this.queued.delete(task)) task.finish();
    const longestMs = this.histories.get(task.caseKey)?.longestMs ?? 0;
    await Promise.race([task.done, sleep(longestMs, undefined, { ref: false })]);
  }

  noteCompiled(benchmark: PythonBenchmark, { compileMs, kernels }: protocol.Compiled, limits: Limits): void {
    const empty = { limits, kernels: {}, pointCount: 0, totalMs: 0, longestMs: 0 };
    const history = remember(this.histories, caseKeyOf(benchmark), (): History => empty);
    for (const [key, digest] of Object.entries(kernels)) history.kernels[key] ??= digest;
    history.pointCount++;
    history.totalMs += compileMs;
    history.longestMs = Math.max(history.longestMs, compileMs);
    this.schedule();
  }

  async dispose(): Promise<void> {
    this.isDisposed = true;
    this.request.signal?.removeEventListener('abort', this.onAbort);
    this.dropQueued();
    await Promise.all([...this.children].map((child) => child.kill()));
  }

  private readonly onAbort = (): void => void this.dispose();

  private dropQueued(): void {
    for (const task of this.queued) task.finish();
    this.queued.clear();
  }

  private schedule(): void {
    const slow = new Map([...this.histories].filter(([, { totalMs }]) => totalMs > 0));
    if (slow.size === 0) return;
    // The time already spent counts too, since a search names only a few points at once.
    let compileMs = [...slow.values()].reduce((sum, { totalMs }) => sum + totalMs, 0);
    const waiting: History[] = [];
    for (const task of this.queued) {
      const history = slow.get(task.caseKey);
      if (!history) continue;
      const child = this.idle.pop();
      if (child) void this.compile(child, task, history);
      else waiting.push(history);
      compileMs += history.totalMs / history.pointCount;
    }
    const paidFor = Math.floor(compileMs / this.size.compileMsPerProcess);
    const wanted = Math.min(this.mostProcesses, paidFor, waiting.length);
    for (const { limits } of waiting.slice(this.children.size, wanted)) void this.start(limits);
  }

  private async start(limits: Limits): Promise<void> {
    const { services, settings, folder } = this.request;
    let child: Child | undefined;
    try {
      const python = findPython(settings, folder, services.platform.environment);
      // What the code prints reaches the log when it is timed.
      const platform = { ...services.platform, log: () => undefined };
      child = new Child(platform, runnerCommand(platform, python, ENVIRONMENT));
      this.children.add(child);
      await child.call(protocol.begin, { limits, role: 'ahead' }, whileLoading(undefined));
    } catch {
      await child?.kill();
    }
    this.takeBack(child);
  }

  private async compile(child: Child, task: Task, { kernels }: History): Promise<void> {
    this.queued.delete(task);
    try {
      // The user has agreed to one run of the code at a time, so these further runs may change no file.
      const plan = { ...planOf(task.benchmark, this.request.folder), isApproved: false };
      const params = { plan, kernels, mostGrowthBytes: MOST_GROWTH_BYTES };
      await child.call(protocol.compileAhead, params, whileLoading(undefined));
    } catch {
      // The runner that times reports the error, if it has it too.
    }
    task.finish();
    this.takeBack(child);
  }

  /** A process that has died is not replaced, since the next might die of the same cause. */
  private takeBack(child: Child | undefined): void {
    if (child?.alive) this.idle.push(child);
    else {
      if (child) this.children.delete(child);
      if (--this.mostProcesses <= 0) this.dropQueued();
    }
    this.schedule();
  }
}

/**
 * Queues a point that will be measured with the same `scope`. It never throws. The processes end when that scope
 * is disposed of, or the request is cancelled.
 */
export function compileCallAhead(benchmark: PythonBenchmark, request: PrepareRequest): Promise<void> {
  return request.scope.get(CompilerPool, () => new CompilerPool(request)).add(benchmark);
}
