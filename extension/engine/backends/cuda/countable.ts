// A CUDA launch as the stage that counts its work runs it.
import { variablesUsedBy } from '../../../core/compile/ptx';
import { volume } from '../../../core/launch/plan';
import { countPlan } from '../../../core/protocol/counting';
import { Failure } from '../../../core/result/failure';
import { holdingGpu } from '../../gpu/worker';
import type { Countable } from '../prepared';
import type { CompiledLaunch } from './prepared';

const HAS_VARIABLES = new Failure(
  'launch',
  'The kernel uses a `__device__` or `__constant__` variable, and a copy would not see what its host function stores there.',
  'Capture its launch, or declare `flops` and `bytes`.',
);

export function countableLaunch({ build, gpu, context }: CompiledLaunch): Countable {
  const { plan, ptx, binaryDigest, hostFunction } = build;
  const replaces = hostFunction?.symbol;
  // An empty object of a library takes one byte, and holds nothing.
  if (
    plan.call?.swaps.length === 0 &&
    variablesUsedBy(ptx, plan.symbol).some(({ sizeBytes }) => sizeBytes > 1)
  )
    throw HAS_VARIABLES;
  return {
    gpu,
    identity: { ...plan, binaryPath: binaryDigest },
    blockCount: volume(plan.grid),
    blockThreads: volume(plan.block),
    buffersBytes: plan.allocations.map(({ sizeBytes }) => sizeBytes),
    isPartOfCall: (hostFunction?.steps.length ?? 1) > 1,
    // The copy runs in the function's first call, which may launch it more often than the timed ones do.
    threadCount: hostFunction && volume(plan.grid) * volume(plan.block),
    beside: context.search.beside,
    async run(copy, request, options) {
      const { child } = await request.services.worker.openFor(plan, request.settings.gpu, request.signal);
      return holdingGpu(child, request, 0, () => child.call(countPlan, { plan, replaces, copy }, options));
    },
  };
}
