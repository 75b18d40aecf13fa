import type { LaunchListing } from '../core/capture/launches';
import { Failure } from '../core/result/failure';
import type { Result } from '../core/result/result';
import type { SetupItem } from '../core/result/setup';
import type { Sweep } from '../core/sweep/sweep';
import type { FileEdit } from '../core/tuning/applying/edits';
import type { Benchmark, ListingRequest } from './backends/backend';
import { measureAccuracy } from './doctor/accuracy';
import { examineSetup } from './doctor/setup';
import { Scope, Services, type Shared } from './gpu/services';
import { runBenchmark, type RunRequest } from './pipeline/run';
import { Cache, cacheFolder } from './store/cache';
import { History } from './store/history';
import { SweepRun, type SweepRequest } from './sweep/sweep';
import type { Conditions, OnProgress } from './system/conditions';
import { announce, type Platform } from './system/platform';
import { recordProgram, type ProgramRecording, type RecordingRequest } from './trace/programRecording';
import { editsForTuning } from './tuning/applying';
import { TuningRun, type TuningRequest } from './tuning/tuning';

type Asking = Omit<Conditions, 'folder'>;

/** Runs one thing at a time, and keeps its processes warm in between. It starts none until asked. */
export class Engine {
  readonly history: History;
  private readonly shared: Shared;
  private readonly local: Services;
  /** The services in the launcher's job. */
  private remote: Services | undefined;
  private sweeping: SweepRun | undefined;
  private queue: Promise<unknown> = Promise.resolve();
  private queuedCount = 0;
  /** Cancels the stages that follow the last run's time. */
  private laterStages = new AbortController();
  private idleTimer: NodeJS.Timeout | undefined;

  constructor(platform: Platform) {
    const cache = new Cache(cacheFolder(platform.environment));
    this.history = new History(platform.environment, (sentence) => announce(platform, sentence));
    this.shared = { platform, history: this.history, cache, scope: new Scope() };
    this.local = new Services(this.shared);
  }

  /** Cancels the sanitizer of any earlier run, since the two must not share the GPU. */
  run(request: RunRequest): Promise<Result> {
    this.laterStages.abort();
    const { signal } = (this.laterStages = new AbortController());
    return this.enqueue(request, (services) => runBenchmark({ ...request, services }, signal));
  }

  sweep(request: SweepRequest): Promise<Sweep> {
    this.laterStages.abort();
    const onProgress: OnProgress = (text, code) =>
      request.onUpdate?.({ axes: [], planned: 0, state: 'measuring', results: [] }, [], text, code);
    return this.enqueue({ ...request, onProgress }, (services) => {
      this.sweeping = new SweepRun(services, request);
      return this.sweeping.execute().finally(() => (this.sweeping = undefined));
    });
  }

  tune(request: TuningRequest): Promise<Sweep> {
    this.laterStages.abort();
    const onProgress: OnProgress = (text, code) =>
      request.onUpdate?.({ axes: [], planned: 0, state: 'measuring', results: [] }, [], text, code);
    return this.enqueue({ ...request, onProgress }, (services) => new TuningRun(services, request).execute());
  }

  /** The changes that write a tuning's winners into the files. */
  editsForTuning(benchmark: Benchmark, sweep: Sweep, conditions: Conditions): Promise<FileEdit[]> {
    return this.enqueue(conditions, (services) =>
      editsForTuning(benchmark, sweep, { ...conditions, services, role: 'single', scope: new Scope() }),
    );
  }

  /**
   * The benchmark with a captured or inferred launch, if it needs one. It disturbs no other work. A back end
   * that compiles ahead finds the launch beside that work, since it needs no turn on the GPU.
   */
  async withLaunch(benchmark: Benchmark, conditions: Conditions): Promise<Benchmark> {
    if (!benchmark.abilities().wantsLaunch) return benchmark;
    const needsGpu = benchmark.source.backend.compilesAtLaunch === true;
    const own = needsGpu ? conditions : { ...conditions, inspectOnly: true };
    const find = (services: Services): Promise<Benchmark> =>
      benchmark.findLaunch({ ...own, services, role: 'single', scope: new Scope() });
    if (this.queuedCount === 0) return this.enqueue(own, find);
    if (needsGpu) {
      conditions.onProgress?.('Waiting for the current run to end', 'waiting');
      return this.enqueue(own, find);
    }
    const services = new Services(this.shared);
    return find(services).finally(() => services.dispose());
  }

  /** Runs a program, and groups its launches of a kernel, for the user to choose which to capture. */
  listLaunches(benchmark: Benchmark, request: Conditions & ListingRequest): Promise<LaunchListing> {
    this.laterStages.abort();
    return this.enqueue(request, (services) => {
      const listing = benchmark.listLaunches?.({ ...request, services, role: 'single', scope: new Scope() });
      if (listing) return listing;
      throw new Failure(
        'input',
        `The launches of ${benchmark.kernel.name} cannot be listed.`,
        'Choose one by its number.',
      );
    });
  }

  record(request: RecordingRequest): Promise<ProgramRecording> {
    this.laterStages.abort();
    return this.enqueue(request, (services) => recordProgram({ ...request, services }));
  }

  /** Throws if this machine has no GPU to use. It waits neither for a cluster's queue nor for other work. */
  async requireGpu(request: Asking): Promise<void> {
    const { launcher, gpu } = request.settings;
    if (launcher.trim() !== '' || this.queuedCount > 0) return;
    await this.enqueue(request, ({ worker }) => worker.open(gpu, request.signal));
  }

  examineSetup(request: Asking & { readonly folder?: string | undefined }): Promise<SetupItem[]> {
    const { folder = process.cwd() } = request;
    return this.enqueue(request, (services) => examineSetup({ ...request, services, folder }));
  }

  measureAccuracy(request: Asking): Promise<SetupItem[]> {
    // No project's flags apply in the cache's folder.
    return measureAccuracy((wait) => this.run(wait), { ...request, folder: this.shared.cache.folder });
  }

  /** Ends the processes and the jobs. A later run starts new ones. */
  async dispose(): Promise<void> {
    clearTimeout(this.idleTimer);
    this.laterStages.abort();
    const parts = [this.local, this.remote, this.sweeping, this.shared.scope];
    await Promise.all([...parts.map(async (part) => part?.dispose()), this.history.settled()]);
  }

  /** A job that has ended is replaced here, and never in the middle of a task. */
  private async servicesFor({ settings, signal, inspectOnly, onProgress }: Asking): Promise<Services> {
    const { launcher } = settings;
    if (this.remote && (this.remote.launcher !== launcher || this.remote.job?.ended)) {
      await this.remote.dispose();
      this.remote = undefined;
    }
    // A request that only compiles does not wait in a cluster's queue.
    if (launcher.trim() === '' || signal?.aborted || (inspectOnly && !this.remote?.job?.isRunning))
      return this.local;
    const services = (this.remote ??= new Services(this.shared, launcher));
    await services.job?.wait(signal, onProgress);
    return services;
  }

  private enqueue<Value>(asking: Asking, task: (services: Services) => Promise<Value>): Promise<Value> {
    const { idleSeconds } = asking.settings;
    clearTimeout(this.idleTimer);
    this.queuedCount++;
    const done = this.queue
      .then(async () => task(await this.servicesFor(asking)))
      .finally(() => {
        // An idle worker still holds GPU memory.
        if (--this.queuedCount === 0)
          this.idleTimer = setTimeout(() => void this.dispose(), idleSeconds * 1000).unref();
      });
    this.queue = done.catch(() => undefined);
    return done;
  }
}
