import { launcherWords } from '../../core/launcher';
import { GpuWorker, type Contexts } from './worker';
import { Job } from './launcher/job';
import { Runners } from '../backends/python/runners';
import type { Services } from '../backends/cuda/buildContext';

export type Shared = Omit<Services, 'worker' | 'runners'>;

/** The warm processes on one GPU: on this machine, or in a job that `launcher` is asked for at once. */
export class Station {
  readonly services: Services;
  readonly job: Job | undefined;

  constructor(
    shared: Shared,
    readonly launcher = '',
  ) {
    const contexts: Contexts = new Set();
    const words = launcherWords(launcher) ?? [];
    this.job = words.length > 0 ? new Job(shared.host, words, shared.cache.scratchPath()) : undefined;
    const host = { ...shared.host, job: this.job };
    this.services = {
      ...shared,
      host,
      worker: new GpuWorker(host, contexts),
      runners: new Runners(host, contexts),
    };
  }

  async dispose(): Promise<void> {
    const { worker, runners } = this.services;
    await Promise.all([this.job?.cancel(), worker.discard(), runners.discard()]);
  }
}
