// A Python call as compute-sanitizer runs it.
import type { Limits } from '../../core/gpu/gpu';
import * as protocol from '../../core/protocol/runner';
import { DRIVER_LIMIT } from '../gpuWorker';
import type { Host } from '../host';
import type { Checked } from '../sanitizer';
import { runnerProgram } from './interpreter';
import { whileLoading } from './runners';

const UNCACHED = {
  // Inside one of the allocator's large blocks, a write past a tensor passes.
  PYTORCH_NO_CUDA_MEMORY_CACHING: '1',
  PYTORCH_CUDA_ALLOC_CONF: undefined,
  PYTORCH_ALLOC_CONF: undefined,
};

export interface CheckedCall {
  /** The interpreter itself, since the sanitizer does not follow a launcher such as pyenv's. */
  readonly python: string;
  readonly plan: protocol.CallPlan;
  readonly limits: Limits;
  readonly identity: unknown;
}

export function checkedCall(host: Host, { python, plan, limits, identity }: CheckedCall): Checked {
  return {
    identity,
    program: { ...runnerProgram(host, python, UNCACHED), cancelGraceMs: 0 },
    load: async (child, signal) => {
      await child.call(protocol.begin, { limits, role: 'check' }, whileLoading(signal));
    },
    launch: async (child, options, buffers) => {
      try {
        await child.call(protocol.runOnce, { plan }, options);
      } finally {
        const placed = child.alive ? await child.call(protocol.buffers, {}, { limit: DRIVER_LIMIT }) : [];
        buffers.push(...placed.map((buffer) => ({ ...buffer, address: BigInt(buffer.address) })));
      }
    },
  };
}
