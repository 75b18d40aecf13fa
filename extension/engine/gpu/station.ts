import { launcherWords } from '../../core/launcher';
import { GpuWorker, type Contexts } from './worker';
import { Job } from './launcher/job';
import { Runners } from '../backends/python/runners';
import type { Services } from '../backends/cuda/buildContext';

export type Shared = Omit<Services, 'worker' | 'runners'>;

/** The warm processes on one GPU: on this machine, or in a job that `launcher` is asked for at once. */
export class GpuProcesses {
  readonly services: Services;
  readonly job: Job | undefined;

  constructor(
    shared: Shared,
    readonly launcher = '',
  ) {
    const contexts: Contexts = new Set();
    const words = launcherWords(launcher) ?? [];
    this.job = words.length > 0 ? new Job(shared.platform, words, shared.cache.scratchPath()) : undefined;
    const platform = { ...shared.platform, job: this.job };
    this.services = {
      ...shared,
      platform,
      worker: new GpuWorker(platform, contexts),
      runners: new Runners(platform, contexts),
    };
  }

  async dispose(): Promise<void> {
    const { worker, runners } = this.services;
    await Promise.all([this.job?.cancel(), worker.discard(), runners.discard()]);
  }
}
