import type { Allocation, Plan } from '../core/launch/plan';
import {
  addon,
  NATIVE_SCALARS,
  type GpuHandle,
  type KernelHandle,
  type MappingHandle,
  type Region,
  type Survey,
  type Work,
} from './addon';

/** An allocation on the GPU. */
export interface LiveBuffer {
  readonly allocation: Allocation;
  readonly region: Region;
  /** Fills the buffer again. A `variant` other than 0 gives different random numbers. */
  readonly refill: (variant?: number) => void;
  /** Whether the kernel or its reference writes to the buffer. */
  needsRestoring: boolean;
}

export function surveyOf(gpu: GpuHandle, { allocation: { scalar }, region }: LiveBuffer): Survey {
  const isInWords = region.sizeBytes % 4 === 0 && region.address % 4n === 0n;
  return addon.survey(gpu, region, NATIVE_SCALARS[scalar ?? (isInWords ? 'u32' : 'u8')]);
}

/** Says for each buffer whether the run changed it. */
export function runAndFindWritten(gpu: GpuHandle, work: Work, buffers: readonly LiveBuffer[]): boolean[] {
  const before = buffers.map((buffer) => surveyOf(gpu, buffer).digest);
  addon.runOnce(gpu, work);
  return buffers.map((buffer, i) => surveyOf(gpu, buffer).digest !== before[i]);
}

/**
 * The GPU memory of the prepared launch. The next launch reuses the regions that fit it, so that a sweep's
 * points start sooner and are timed at the same addresses.
 */
export class Regions {
  private used: Region[] = [];
  private spare: Region[] = [];
  private mapping: MappingHandle | undefined;

  constructor(private readonly gpu: GpuHandle) {}

  /** Frees every region, except one of the right size for each of these allocations. */
  recycleFor(allocations: readonly Allocation[]): void {
    const { mapping } = this;
    this.mapping = undefined;
    if (mapping) addon.unmap(mapping);
    const all = [...this.used, ...this.spare];
    this.used = [];
    this.spare = allocations.flatMap(({ sizeBytes, symbol, saved }) =>
      symbol === undefined && !saved ? takeSized(all, sizeBytes) : [],
    );
    for (const region of all) addon.free(this.gpu, region);
  }

  allocate(sizeBytes: number): Region {
    const region = takeSized(this.spare, sizeBytes)[0] ?? addon.allocate(this.gpu, sizeBytes);
    this.used.push(region);
    return region;
  }

  copyOf(region: Region): Region {
    const copy = this.allocate(region.sizeBytes);
    addon.copy(this.gpu, region, copy);
    return copy;
  }

  /** Gives a function that frees whatever is allocated from now on. */
  mark(): () => void {
    const count = this.used.length;
    return () => {
      for (const region of this.used.splice(count)) addon.free(this.gpu, region);
    };
  }

  /** Gives a capture's memory its old addresses, if the plan wants them and they can be had. */
  mapFor({ addresses, allocations }: Plan): void {
    const regions = allocations.flatMap((allocation) => oldRegionOf(allocation) ?? []);
    try {
      if (addresses && regions.length > 0) this.mapping = addon.map(this.gpu, regions);
    } catch (error) {
      const isTaken = error instanceof Error && 'code' in error && error.code === 'KL_ADDRESS_TAKEN';
      if (!isTaken || addresses === 'required') throw error;
    }
  }

  /** The region for an allocation. A module's variable and mapped memory already have one. */
  place(allocation: Allocation, kernel: KernelHandle | undefined): Region {
    const { symbol, sizeBytes } = allocation;
    const mapped = this.mapping && oldRegionOf(allocation);
    if (mapped) return mapped;
    if (symbol === undefined || !kernel) return this.allocate(sizeBytes);
    const variable = addon.findVariable(kernel, symbol);
    return { address: variable.address, sizeBytes: Math.min(sizeBytes, variable.sizeBytes) };
  }
}

function oldRegionOf({ saved, sizeBytes }: Allocation): Region | undefined {
  return saved && !saved.mustMove ? { address: BigInt(saved.address), sizeBytes } : undefined;
}

function takeSized(regions: Region[], sizeBytes: number): Region[] {
  const index = regions.findIndex((region) => region.sizeBytes === sizeBytes);
  return index < 0 ? [] : regions.splice(index, 1);
}
