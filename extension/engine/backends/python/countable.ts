// A Python call's Triton kernel as the stage that counts its work runs it.
import { volume } from '../../../core/launch/plan';
import { countCall } from '../../../core/protocol/counting';
import * as protocol from '../../../core/protocol/runner';
import type { Result } from '../../../core/result/result';
import { holdingGpu } from '../../gpu/worker';
import type { Countable } from '../prepared';
import { tunedPlanOf } from './plan';
import type { ReadyCall } from './prepared';
import { awaitRunner, runnersOf, whileLoading } from './runners';
import { launchIdentityOf } from './underTool';

/** Counting repeats the set-up, and cancelling a long one ends its process. That must not be the runner that times. */
const LONGEST_SET_UP_MS = 1000;

/** Undefined unless the call has one Triton kernel, or launches the one that is benchmarked. */
export function countableCall(call: ReadyCall, result: Result): Countable | undefined {
  const { kernel, regions = [], replays = 0, libraries = [] } = call.facts?.observation ?? {};
  // A kernel with a block of its own is a CUDA kernel.
  if (!kernel || kernel.block) return undefined;
  const operators = regions.filter(({ kind, isFree }) => kind === 'operator' && !isFree);
  const hasOtherKernels = result.call?.hasOtherKernels ?? replays + libraries.length > 0;
  const role = (call.facts?.prepared.setUpMs ?? 0) > LONGEST_SET_UP_MS ? 'profile' : 'time';
  return {
    gpu: call.gpu,
    identity: launchIdentityOf(call),
    blockCount: volume(kernel.grid),
    blockThreads: kernel.threads,
    buffersBytes: kernel.arguments.flatMap(({ sizeBytes }) => sizeBytes ?? []),
    isPartOfCall: operators.length > 1 || hasOtherKernels,
    python: call.versions.executable,
    async run(copy, request, options) {
      const starting = await runnersOf(request.services).open(role, request);
      const { child } = await awaitRunner(starting, request.signal);
      return holdingGpu(child, request, 0, async () => {
        const loading = whileLoading(request.signal);
        await child.call(protocol.prepare, { plan: tunedPlanOf(call), forGraph: false }, loading);
        await child.call(protocol.warm, {}, loading);
        return child.call(countCall, { kernelHash: kernel.hash, copy }, options);
      });
    },
  };
}
