import type { Result } from '../core/result/result';
import type { SetupItem } from '../core/result/setup';
import type { Settings } from '../core/settings';
import type { Sweep } from '../core/sweep/sweep';
import { isPythonSubject, wantsLaunch, type AnySubject } from './anySubject';
import { Cache, cacheFolder } from './cache';
import { recordProgram, type ProgramRecording, type RecordingRequest } from './capture/recording';
import { Compiler } from './compile/compiler';
import { withCudaLaunch } from './cudaLaunch';
import { CudaRun } from './cudaRun';
import { examineSetup } from './doctor';
import { GpuWorker, type Contexts } from './gpuWorker';
import { History } from './history/store';
import type { Host } from './host';
import { withPythonLaunch } from './python/finding';
import { PythonRun } from './python/run';
import { Runners } from './python/runners';
import type { RunRequest } from './run';
import { SweepRun, type SweepRequest } from './sweep';
import { Workshop, type Conditions, type Services } from './workshop';

/** Runs one thing at a time, and keeps its processes warm in between. It starts none until asked. */
export class Engine {
  readonly history: History;
  private readonly services: Services;
  private queue: Promise<unknown> = Promise.resolve();
  private waiting = 0;
  private checks = new AbortController();
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(host: Host) {
    const cache = new Cache(cacheFolder(host.environment));
    const contexts: Contexts = new Set();
    this.history = new History(host.environment);
    this.services = {
      host,
      history: this.history,
      cache,
      compiler: new Compiler(host, cache),
      worker: new GpuWorker(host, contexts),
      runners: new Runners(host, contexts),
    };
  }

  /** Cancels the sanitizer of any earlier run, since the two must not share the GPU. */
  run(request: RunRequest): Promise<Result> {
    this.checks.abort();
    const { signal } = (this.checks = new AbortController());
    const { subject } = request;
    const run = isPythonSubject(subject)
      ? new PythonRun(this.services, { ...request, subject })
      : new CudaRun(this.services, { ...request, subject });
    return this.enqueue(request.settings, () => run.execute(signal));
  }

  sweep(request: SweepRequest): Promise<Sweep> {
    this.checks.abort();
    return this.enqueue(request.settings, () => new SweepRun(this.services, request).execute());
  }

  /** The subject with a captured or inferred launch, if it needs one. */
  async withLaunch(subject: AnySubject, conditions: Conditions): Promise<AnySubject> {
    if (!wantsLaunch(subject)) return subject;
    this.checks.abort();
    return this.enqueue(conditions.settings, async () => {
      if (isPythonSubject(subject)) return withPythonLaunch(this.services, subject, conditions);
      const workshop = await Workshop.open(this.services, { ...conditions, inspectOnly: true });
      return withCudaLaunch(this.services.host, subject, workshop, conditions);
    });
  }

  record(request: RecordingRequest): Promise<ProgramRecording> {
    this.checks.abort();
    return this.enqueue(request.settings, () => recordProgram(this.services, request));
  }

  examineSetup(settings: Settings, folder = process.cwd()): Promise<SetupItem[]> {
    return this.enqueue(settings, () => examineSetup(this.services, settings, folder));
  }

  /** Ends the processes. A later run starts new ones. */
  async dispose(): Promise<void> {
    clearTimeout(this.idleTimer);
    this.checks.abort();
    const { worker, runners, compiler } = this.services;
    await Promise.all([worker.discard(), runners.discard(), compiler.dispose(), this.history.settled()]);
  }

  private enqueue<Value>({ idleSeconds }: Settings, task: () => Promise<Value>): Promise<Value> {
    clearTimeout(this.idleTimer);
    this.waiting++;
    const done = this.queue.then(task).finally(() => {
      // An idle worker still holds GPU memory.
      if (--this.waiting === 0)
        this.idleTimer = setTimeout(() => void this.dispose(), idleSeconds * 1000).unref();
    });
    this.queue = done.catch(() => undefined);
    return done;
  }
}
