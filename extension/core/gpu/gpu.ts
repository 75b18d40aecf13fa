import * as z from 'zod/mini';

/** What decides whether a launch fits, and how many of its blocks share an SM. */
export const limitsSchema = z.object({
  major: z.number(),
  minor: z.number(),
  maxThreadsPerSm: z.number(),
  maxBlocksPerSm: z.number(),
  registersPerSm: z.number(),
  sharedBytesPerSm: z.number(),
  maxSharedBytesPerBlock: z.number(),
  reservedSharedBytesPerBlock: z.number(),
  smCount: z.number(),
  l2Bytes: z.number(),
});
export type Limits = z.infer<typeof limitsSchema>;

export const gpuSchema = z.extend(limitsSchema, {
  name: z.string(),
  uuid: z.string(),
  gpuCount: z.number(),
  /** The newest CUDA that the driver supports, as 1000 * major + 10 * minor. */
  driverCudaVersion: z.number(),
  /** The rated clocks. GeForce cards and laptops run above this SM clock. */
  smClockKhz: z.number(),
  memoryClockKhz: z.number(),
  memoryBusBits: z.number(),
  memoryBytes: z.number(),
});
export type Gpu = z.infer<typeof gpuSchema>;

/** The GPU's state according to NVML. Any field may be unavailable. */
export const healthSchema = z.object({
  driverVersion: z.optional(z.string()),
  memoryClockMhz: z.optional(z.number()),
  maxSmClockMhz: z.optional(z.number()),
  /** Compute processes, the worker included. Under MPS its clients are counted instead. */
  processCount: z.optional(z.number()),
  mpsClientCount: z.optional(z.number()),
  throttleBits: z.optional(z.number()),
  temperatureC: z.optional(z.number()),
  powerW: z.optional(z.number()),
  powerLimitW: z.optional(z.number()),
});
export type Health = z.infer<typeof healthSchema>;

export function driverCudaText({ driverCudaVersion }: Gpu): string {
  return `${Math.floor(driverCudaVersion / 1000)}.${(driverCudaVersion % 1000) / 10}`;
}
