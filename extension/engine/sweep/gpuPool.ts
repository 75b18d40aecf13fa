// The GPUs that share a sweep. They are all of the model that it was compiled for.
import type { Gpu } from '../../core/gpu/gpu';
import { problemOf, type Failure } from '../../core/result/failure';
import { Series } from '../../core/statistics/series';
import type { Device } from '../backends/session';
import { Services } from '../gpu/services';
import { remember } from '../system/remembering';

export class PooledGpu {
  private readonly series = new WeakMap<Device, Series>();

  constructor(
    readonly services: Services,
    readonly ordinal: number,
  ) {}

  /** Why its job has ended, if it had begun. */
  get loss(): Failure | undefined {
    const { job } = this.services;
    return job?.node === undefined ? undefined : job.ended;
  }

  /** Each process has a floor of its own, and so a series of its own. */
  readonly seriesOn = (device: Device): Series => remember(this.series, device, () => new Series());
}

/** A MIG slice may have the name of the whole GPU. */
const isSameModel = (a: Gpu, b: Gpu): boolean => a.name === b.name && a.smCount === b.smCount;

export class GpuPool {
  /** Why there are fewer GPUs than were asked for. */
  readonly notes = new Set<string>();
  /** The GPUs that were accepted, and those that the pool has asked for and must give back. */
  private accepted: PooledGpu[];
  private further: PooledGpu[] = [];
  private readonly uuids = new Set<string>();

  constructor(readonly first: PooledGpu) {
    this.accepted = [first];
  }

  /** The first GPU whose job has not ended. */
  get living(): PooledGpu | undefined {
    return this.accepted.find(({ loss }) => !loss);
  }

  /** Why the last GPU's job has ended. */
  get loss(): Failure | undefined {
    return this.accepted.at(-1)?.loss;
  }

  /** Calls `use` with each further GPU as it becomes ready, and waits for all those calls. */
  async addMore(count: number, signal: AbortSignal, use: (gpu: PooledGpu) => Promise<void>): Promise<void> {
    const { services, ordinal } = this.first;
    // If there is no GPU at all, each point reports that.
    const opened = count > 0 ? await services.worker.open(ordinal, signal).catch(() => undefined) : undefined;
    if (!opened) return;
    const { gpu } = opened;
    this.uuids.add(gpu.uuid);
    const ordinals = services.job
      ? Array<number>(count).fill(ordinal)
      : Array.from({ length: gpu.gpuCount }, (_, i) => i).filter((each) => each !== ordinal);
    if (ordinals.length < count)
      this.notes.add(`${count + 1} jobs were asked for, and this machine has GPUs for ${gpu.gpuCount}.`);
    const tryEach = async (): Promise<void> => {
      for (let next; !signal.aborted && (next = ordinals.shift()) !== undefined;) {
        const pooled = await this.open(next, gpu, signal);
        if (pooled) return use(pooled);
      }
    };
    await Promise.all(Array.from({ length: count }, tryEach));
  }

  private async open(ordinal: number, model: Gpu, signal: AbortSignal): Promise<PooledGpu | undefined> {
    const services = new Services(this.first.services.shared, this.first.services.launcher);
    const pooled = new PooledGpu(services, ordinal);
    this.further.push(pooled);
    try {
      await services.job?.wait(signal, undefined);
      const { gpu } = await services.worker.open(ordinal, signal);
      const name = services.job ? `A job on ${services.job.node ?? ''}` : `GPU ${ordinal}`;
      if (!isSameModel(gpu, model))
        this.notes.add(`${name} was left out: it is another model, ${gpu.name} with ${gpu.smCount} SMs.`);
      else if (this.uuids.has(gpu.uuid))
        this.notes.add(
          `${name} was left out: it got the same GPU as another. Have the launcher ask for one.`,
        );
      else {
        this.uuids.add(gpu.uuid);
        this.accepted.push(pooled);
        return pooled;
      }
    } catch (error) {
      const { kind, cause } = problemOf(error);
      if (kind !== 'cancelled') this.notes.add(`One GPU was left out. ${cause}`);
    }
    await services.dispose();
    return undefined;
  }

  /** Gives back the further GPUs, except `kept`. */
  async dispose(kept?: PooledGpu): Promise<void> {
    const leaving = this.further.filter((gpu) => gpu !== kept);
    this.further = this.further.filter((gpu) => gpu === kept);
    this.accepted = this.accepted.filter((gpu) => !leaving.includes(gpu));
    await Promise.all(leaving.map(({ services }) => services.dispose()));
  }
}
