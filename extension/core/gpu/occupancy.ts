import type { Occupancy, Resources } from '../result/result';
import type { Limits } from './gpu';

export const WARP_THREADS = 32;
export const MAX_BLOCK_THREADS = 1024;
const REGISTER_GRANULARITY = 256;
const SM_PARTITIONS = 4;

function roundUp(value: number, step: number): number {
  return Math.ceil(value / step) * step;
}

/** How many blocks an SM holds at once, by the allocation rules of cuda_occupancy.h. */
export function computeOccupancy(
  limits: Limits,
  resources: Pick<Resources, 'registers' | 'barriers' | 'staticSharedBytes'>,
  blockThreads: number,
  dynamicSharedBytes: number,
): Occupancy {
  const warps = Math.ceil(blockThreads / WARP_THREADS);
  const warpRegisters = roundUp(resources.registers * WARP_THREADS, REGISTER_GRANULARITY);
  const warpsByRegisters = Math.floor(limits.registersPerSm / SM_PARTITIONS / warpRegisters) * SM_PARTITIONS;
  const sharedBytes = resources.staticSharedBytes + dynamicSharedBytes + limits.reservedSharedBytesPerBlock;
  const barriersPerSm = limits.maxBlocksPerSm * (limits.maxBlocksPerSm === 32 ? 2 : 1);
  const blocksBy: Record<Occupancy['limitedBy'][number], number> = {
    threads: Math.floor(limits.maxThreadsPerSm / WARP_THREADS / warps),
    registers: Math.floor(warpsByRegisters / warps),
    'shared memory': Math.floor(
      limits.sharedBytesPerSm / roundUp(sharedBytes, limits.major >= 8 ? 128 : 256),
    ),
    barriers:
      limits.major >= 9 && resources.barriers > 1 ? Math.floor(barriersPerSm / resources.barriers) : Infinity,
    blocks: limits.maxBlocksPerSm,
  };
  const blocksPerSm = Math.min(...Object.values(blocksBy));
  return {
    blocksPerSm,
    fraction: (blocksPerSm * warps * WARP_THREADS) / limits.maxThreadsPerSm,
    limitedBy: (Object.keys(blocksBy) as Occupancy['limitedBy']).filter(
      (limit) => blocksBy[limit] === blocksPerSm,
    ),
  };
}
