import { launcherWords } from '../../core/launcher';
import type { Cache } from '../store/cache';
import type { History } from '../store/history';
import type { Conditions } from '../system/conditions';
import type { Platform } from '../system/platform';
import { remember } from '../system/remembering';
import { Job } from './launcher/job';
import { GpuWorker, type Contexts } from './worker';

interface Resource {
  dispose?(): Promise<void>;
  /** Frees what only a sweep needed. */
  trim?(): void;
}

/** Holds what back ends create on first use and then reuse, such as warm processes. */
export class Scope {
  private readonly resources = new Map<unknown, Resource>();

  get<Value extends object>(key: unknown, create: () => Value): Value {
    return remember<unknown, Resource>(this.resources, key, create) as Value;
  }

  /** The instance that is kept under its own class, if there is one. */
  find<Value extends object>(key: abstract new (...args: never[]) => Value): Value | undefined {
    return this.resources.get(key) as Value | undefined;
  }

  trim(): void {
    for (const resource of this.resources.values()) resource.trim?.();
  }

  async dispose(): Promise<void> {
    await Promise.all([...this.resources.values()].map(async (resource) => resource.dispose?.()));
  }
}

/** What all the GPUs of an engine share. */
export interface Shared {
  readonly platform: Platform;
  readonly cache: Cache;
  readonly history: History;
  readonly scope: Scope;
}

/** What the runs on one GPU share. With a launcher, the constructor asks it for a job. */
export class Services {
  readonly platform: Platform;
  readonly cache: Cache;
  readonly job: Job | undefined;
  readonly worker: GpuWorker;
  readonly contexts: Contexts = new Set();
  readonly scope = new Scope();

  constructor(
    readonly shared: Shared,
    readonly launcher = '',
  ) {
    const words = launcherWords(launcher) ?? [];
    this.cache = shared.cache;
    this.job = words.length > 0 ? new Job(shared.platform, words, shared.cache.scratchPath()) : undefined;
    this.platform = { ...shared.platform, job: this.job };
    this.worker = new GpuWorker(this.platform, this.contexts);
  }

  async dispose(): Promise<void> {
    await Promise.all([this.job?.cancel(), this.worker.discard(), this.scope.dispose()]);
  }
}

/** What a stage of a run is given. */
export interface StageRequest extends Conditions {
  readonly services: Services;
  /** Also record the launches as a trace. */
  readonly recordTrace?: boolean | undefined;
}
