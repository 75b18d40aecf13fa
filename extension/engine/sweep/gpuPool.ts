// The GPUs that share a sweep. They are all of the model that it was compiled for.
import type { Gpu } from '../../core/gpu/gpu';
import { problemOf, type Failure } from '../../core/result/failure';
import type { Settings } from '../../core/settings';
import { Series } from '../../core/statistics/series';
import type { OpenWorker } from '../gpu/worker';
import { GpuProcesses, type Shared } from '../gpu/station';
import type { Services } from '../backends/cuda/buildContext';

export class Lane {
  private series = new Series();
  private seriesWorker: OpenWorker | undefined;

  constructor(
    readonly services: Services,
    readonly ordinal: number,
  ) {}

  /** Why its job has gone, if it had begun. */
  get loss(): Failure | undefined {
    const { job } = this.services.platform;
    return job?.node === undefined ? undefined : job.ended;
  }

  /** Another process has another floor. */
  seriesOn(worker: OpenWorker): Series {
    if (worker !== this.seriesWorker) [this.series, this.seriesWorker] = [new Series(), worker];
    return this.series;
  }
}

/** A slice of a GPU may have the whole one's name. */
const isSameModel = (a: Gpu, b: Gpu): boolean => a.name === b.name && a.smCount === b.smCount;

export class Lanes {
  /** Why there are fewer than were asked for. */
  readonly notes = new Set<string>();
  private readonly lanes: Lane[];
  private readonly stations = new Map<GpuProcesses, Lane>();
  private readonly uuids = new Set<string>();

  constructor(
    private readonly shared: Shared,
    readonly first: Lane,
    private readonly settings: Settings,
  ) {
    this.lanes = [first];
  }

  /** The first that still has its GPU. */
  get living(): Lane | undefined {
    return this.lanes.find(({ loss }) => !loss);
  }

  /** Why the last of them has gone. */
  get loss(): Failure | undefined {
    return this.lanes.at(-1)?.loss;
  }

  /** Calls `use` with each further lane as it becomes ready, and waits for all of that. */
  async addMore(count: number, signal: AbortSignal, use: (lane: Lane) => Promise<void>): Promise<void> {
    const { services, ordinal } = this.first;
    // Without a GPU, each point says so.
    const opened = count > 0 ? await services.worker.open(ordinal, signal).catch(() => undefined) : undefined;
    if (!opened) return;
    const { gpu } = opened;
    this.uuids.add(gpu.uuid);
    const ordinals = services.platform.job
      ? Array<number>(count).fill(ordinal)
      : Array.from({ length: gpu.gpuCount }, (_, i) => i).filter((each) => each !== ordinal);
    if (ordinals.length < count)
      this.notes.add(`${count + 1} jobs were asked for, and this machine has GPUs for ${gpu.gpuCount}.`);
    const tryEach = async (): Promise<void> => {
      for (let next; !signal.aborted && (next = ordinals.shift()) !== undefined;) {
        const lane = await this.open(next, gpu, signal);
        if (lane) return use(lane);
      }
    };
    await Promise.all(Array.from({ length: count }, tryEach));
  }

  private async open(ordinal: number, model: Gpu, signal: AbortSignal): Promise<Lane | undefined> {
    const station = new GpuProcesses(this.shared, this.settings.launcher);
    const lane = new Lane(station.services, ordinal);
    this.stations.set(station, lane);
    try {
      await station.job?.wait(signal, undefined);
      const { gpu } = await station.services.worker.open(ordinal, signal);
      const name = station.job ? `A job on ${station.job.node ?? ''}` : `GPU ${ordinal}`;
      if (!isSameModel(gpu, model))
        this.notes.add(`${name} was left out: it is another model, ${gpu.name} with ${gpu.smCount} SMs.`);
      else if (this.uuids.has(gpu.uuid))
        this.notes.add(
          `${name} was left out: it got the same GPU as another. Have the launcher ask for one.`,
        );
      else {
        this.uuids.add(gpu.uuid);
        this.lanes.push(lane);
        return lane;
      }
    } catch (error) {
      const { kind, cause } = problemOf(error);
      if (kind !== 'cancelled') this.notes.add(`One GPU was left out. ${cause}`);
    }
    await station.dispose();
    return undefined;
  }

  /** Gives back the further GPUs, except that of `kept`. */
  async dispose(kept?: Lane): Promise<void> {
    const others = [...this.stations].filter(([, lane]) => lane !== kept);
    for (const [station, lane] of others) {
      this.stations.delete(station);
      if (this.lanes.includes(lane)) this.lanes.splice(this.lanes.indexOf(lane), 1);
    }
    await Promise.all(others.map(([station]) => station.dispose()));
  }
}
