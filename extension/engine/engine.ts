import type { Result } from '../core/result/result';
import type { SetupItem } from '../core/result/setup';
import type { Sweep } from '../core/sweep/sweep';
import { isPythonSubject, wantsLaunch, type Benchmark } from './backends/anySubject';
import { Cache, cacheFolder } from './store/cache';
import { recordProgram, type ProgramRecording, type RecordingRequest } from './trace/programRecording';
import { Compiler } from './backends/cuda/compile/compiler';
import { withCudaLaunch } from './backends/cuda/launch/finding';
import { CudaRun } from './backends/cuda/run';
import { measureAccuracy } from './doctor/accuracy';
import { examineSetup } from './doctor/setup';
import { History } from './store/history';
import { announce, type Platform } from './system/platform';
import { withPythonLaunch } from './backends/python/finding';
import { PythonRun } from './backends/python/run';
import type { RunRequest } from './pipeline/run';
import { GpuProcesses, type Shared } from './gpu/station';
import { SweepRun, type SweepRequest } from './sweep/sweep';
import { CudaBuildContext, type Conditions, type Services } from './backends/cuda/buildContext';

type Asking = Pick<Conditions, 'settings' | 'signal' | 'inspectOnly'> & {
  readonly onProgress?: ((stage: string) => void) | undefined;
};

/** Runs one thing at a time, and keeps its processes warm in between. It starts none until asked. */
export class Engine {
  readonly history: History;
  private readonly shared: Shared;
  private readonly here: GpuProcesses;
  private elsewhere: GpuProcesses | undefined;
  private sweeping: SweepRun | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private waiting = 0;
  private checks = new AbortController();
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(platform: Platform) {
    const cache = new Cache(cacheFolder(platform.environment));
    this.history = new History(platform.environment, (sentence) => announce(platform, sentence));
    this.shared = { platform, history: this.history, cache, compiler: new Compiler(platform, cache) };
    this.here = new GpuProcesses(this.shared);
  }

  /** Cancels the sanitizer of any earlier run, since the two must not share the GPU. */
  run(request: RunRequest): Promise<Result> {
    this.checks.abort();
    const { signal } = (this.checks = new AbortController());
    const { benchmark } = request;
    return this.enqueue(request, (services) =>
      (isPythonSubject(benchmark)
        ? new PythonRun(services, { ...request, benchmark })
        : new CudaRun(services, { ...request, benchmark })
      ).execute(signal),
    );
  }

  sweep(request: SweepRequest): Promise<Sweep> {
    this.checks.abort();
    const onProgress = (stage: string): void =>
      request.onUpdate?.({ axes: [], planned: 0, state: 'measuring', results: [] }, [], stage);
    return this.enqueue({ ...request, onProgress }, (services) => {
      this.sweeping = new SweepRun(this.shared, services, request);
      return this.sweeping.execute().finally(() => (this.sweeping = undefined));
    });
  }

  /** The subject with a captured or inferred launch, if it needs one. */
  async withLaunch(benchmark: Benchmark, conditions: Conditions & Asking): Promise<Benchmark> {
    if (!wantsLaunch(benchmark)) return benchmark;
    this.checks.abort();
    if (isPythonSubject(benchmark))
      return this.enqueue(conditions, (services) => withPythonLaunch(services, benchmark, conditions));
    const inspecting = { ...conditions, inspectOnly: true };
    return this.enqueue(inspecting, async (services) =>
      withCudaLaunch(services.platform, benchmark, await CudaBuildContext.open(services, inspecting), conditions),
    );
  }

  record(request: RecordingRequest): Promise<ProgramRecording> {
    this.checks.abort();
    return this.enqueue(request, (services) => recordProgram(services, request));
  }

  examineSetup(request: Asking & { readonly folder?: string | undefined }): Promise<SetupItem[]> {
    const { settings, signal, onProgress, folder = process.cwd() } = request;
    return this.enqueue(request, (services) =>
      examineSetup(services, { settings, folder, signal, onProgress }),
    );
  }

  measureAccuracy({ settings, signal, onProgress }: Asking): Promise<SetupItem[]> {
    // No project's flags apply in the cache's folder.
    const { folder } = this.shared.cache;
    return measureAccuracy((request) => this.run(request), { settings, folder, signal, onProgress });
  }

  /** Ends the processes and the jobs. A later run starts new ones. */
  async dispose(): Promise<void> {
    clearTimeout(this.idleTimer);
    this.checks.abort();
    const { here, elsewhere, sweeping, shared, history } = this;
    await Promise.all([
      here.dispose(),
      elsewhere?.dispose(),
      sweeping?.dispose(),
      shared.compiler.dispose(),
      history.settled(),
    ]);
  }

  /** A job that has ended is replaced here, and never in the middle of a task. */
  private async stationFor({
    settings: { launcher },
    signal,
    inspectOnly,
    onProgress,
  }: Asking): Promise<GpuProcesses> {
    if (this.elsewhere && (this.elsewhere.launcher !== launcher || this.elsewhere.job?.ended)) {
      await this.elsewhere.dispose();
      this.elsewhere = undefined;
    }
    // Compiling alone is not worth a place in the queue.
    if (launcher.trim() === '' || signal?.aborted || (inspectOnly && !this.elsewhere?.job?.isRunning))
      return this.here;
    const station = (this.elsewhere ??= new GpuProcesses(this.shared, launcher));
    await station.job?.wait(signal, onProgress);
    return station;
  }

  private enqueue<Value>(asking: Asking, task: (services: Services) => Promise<Value>): Promise<Value> {
    const { idleSeconds } = asking.settings;
    clearTimeout(this.idleTimer);
    this.waiting++;
    const done = this.queue
      .then(async () => task((await this.stationFor(asking)).services))
      .finally(() => {
        // An idle worker still holds GPU memory.
        if (--this.waiting === 0)
          this.idleTimer = setTimeout(() => void this.dispose(), idleSeconds * 1000).unref();
      });
    this.queue = done.catch(() => undefined);
    return done;
  }
}
