// A Python call as compute-sanitizer and Nsight Compute run it.
import { basename } from 'node:path';
import type { Limits } from '../../../core/gpu/gpu';
import * as protocol from '../../../core/protocol/runner';
import { realPathOf } from '../../system/files';
import { DRIVER_LIMIT } from '../../gpu/worker';
import type { Platform } from '../../system/platform';
import type { Environment } from '../../tools/toolchain';
import type { Launchable } from '../../tools/underTool';
import { runnerCommand } from './interpreter';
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
  platform: Platform,
  { python, limits }: SingleCall,
  environment: Environment,
): Omit<Launchable, 'launch'> {
  return {
    server: { ...runnerCommand(platform, python, environment), cancelGraceMs: 0 },
    load: async (child, signal) => {
      await child.call(protocol.begin, { limits, role: 'check' }, whileLoading(signal));
    },
  };
}

export function checkedCall(platform: Platform, call: SingleCall): Launchable {
  return {
    ...loading(platform, call, UNCACHED),
    launch: async (child, options, { buffers, overclaims }) => {
      try {
        overclaims.push(...(await child.call(protocol.runOnce, { plan: call.plan }, options)));
      } finally {
        const placed = child.alive ? await child.call(protocol.buffers, {}, { limit: DRIVER_LIMIT }) : [];
        buffers.push(...placed.map((buffer) => ({ ...buffer, address: BigInt(buffer.address) })));
      }
    },
  };
}

export function countedCall(platform: Platform, call: SingleCall): Launchable {
  return {
    ...loading(platform, call, {}),
    launch: async (child, options) => {
      await child.call(protocol.prepareCounted, { plan: call.plan }, whileLoading(options.signal));
      await child.call(protocol.runCounted, {}, options);
    },
  };
}

/** The user's file that a tool means by a path. `own` has the kernel's file and the modules that it imports. */
export function ownFileOf(path: string, own: readonly string[]): string | undefined {
  const same = own.find((file) => realPathOf(file) === realPathOf(path));
  if (same !== undefined || !path.endsWith('.py') || /\/(?:site|dist)-packages\//.test(path)) return same;
  // Triton's cache may have the same kernel from a copy of the project.
  const [namesake, another] = own.filter((file) => basename(file) === basename(path));
  return another === undefined ? (namesake ?? path) : path;
}
