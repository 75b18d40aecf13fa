// A Python call as compute-sanitizer and Nsight Compute run it.
import type { Limits } from '../../core/gpu/gpu';
import * as protocol from '../../core/protocol/runner';
import { DRIVER_LIMIT } from '../gpuWorker';
import type { Host } from '../host';
import type { Environment } from '../toolchain';
import type { Launchable } from '../underTool';
import { runnerProgram } from './interpreter';
import { whileLoading } from './runners';

const UNCACHED = {
  // Inside one of the allocator's large blocks, a write past a tensor passes.
  PYTORCH_NO_CUDA_MEMORY_CACHING: '1',
  PYTORCH_CUDA_ALLOC_CONF: undefined,
  PYTORCH_ALLOC_CONF: undefined,
};

export interface SingleCall {
  /** The interpreter itself, since the tools do not follow a launcher such as pyenv's. */
  readonly python: string;
  readonly plan: protocol.CallPlan;
  readonly limits: Limits;
}

function loading(
  host: Host,
  { python, limits }: SingleCall,
  environment: Environment,
): Omit<Launchable, 'launch'> {
  return {
    program: { ...runnerProgram(host, python, environment), cancelGraceMs: 0 },
    load: async (child, signal) => {
      await child.call(protocol.begin, { limits, role: 'check' }, whileLoading(signal));
    },
  };
}

export function checkedCall(host: Host, call: SingleCall): Launchable {
  return {
    ...loading(host, call, UNCACHED),
    launch: async (child, options, buffers) => {
      try {
        await child.call(protocol.runOnce, { plan: call.plan }, options);
      } finally {
        const placed = child.alive ? await child.call(protocol.buffers, {}, { limit: DRIVER_LIMIT }) : [];
        buffers.push(...placed.map((buffer) => ({ ...buffer, address: BigInt(buffer.address) })));
      }
    },
  };
}

export function countedCall(host: Host, call: SingleCall): Launchable {
  return {
    ...loading(host, call, {}),
    launch: async (child, options) => {
      await child.call(protocol.runCounted, { plan: call.plan }, options);
    },
  };
}
