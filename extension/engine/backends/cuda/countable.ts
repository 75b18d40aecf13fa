// A CUDA launch as the stage that counts its work runs it.
import { volume } from '../../../core/launch/plan';
import { countPlan } from '../../../core/protocol/counting';
import { holdingGpu } from '../../gpu/worker';
import type { Countable } from '../prepared';
import type { CompiledLaunch } from './prepared';

export function countableLaunch({ build, gpu, context }: CompiledLaunch): Countable {
  const { plan, binaryDigest, hostFunction } = build;
  const replaces = hostFunction?.symbol;
  return {
    gpu,
    identity: { ...plan, binaryPath: binaryDigest },
    blockCount: volume(plan.grid),
    blockThreads: volume(plan.block),
    buffersBytes: plan.allocations.map(({ sizeBytes }) => sizeBytes),
    isPartOfCall: hostFunction?.steps.some(({ launch }) => launch?.symbol !== replaces) ?? false,
    beside: context.search.beside,
    async run(copy, request, options) {
      const { child } = await request.services.worker.openFor(plan, request.settings.gpu, request.signal);
      return holdingGpu(child, request, 0, () => child.call(countPlan, { plan, replaces, copy }, options));
    },
  };
}
