// What Profile found in one launch. A number that is not known is absent, never 0.
import * as z from 'zod/mini';
import { array, number, object, optional, string } from 'zod/mini';
import { problemSchema } from '../result/failure';

const amount = optional(number());

/** The cost of the memory accesses, and their ideal cost. */
export const accessesSchema = object({
  /** Sectors of 32 bytes, in global memory. */
  sectors: amount,
  idealSectors: amount,
  /** Passes through shared memory, of which a bank conflict needs several. */
  wavefronts: amount,
  idealWavefronts: amount,
});
export type Accesses = z.infer<typeof accessesSchema>;

const costlyLineSchema = z.extend(accessesSchema, {
  file: string(),
  line: number(),
  text: string(),
  /** The share of the kernel's sampled warps that were at this line. */
  share: amount,
  /** The most common stall reason of those warps. */
  stall: optional(string()),
});
export type CostlyLine = z.infer<typeof costlyLineSchema>;

const countersSchema = z.extend(accessesSchema, {
  dramReadBytes: amount,
  dramWrittenBytes: amount,
  /** The traffic between the SMs and L2. */
  l2Bytes: amount,
  loadSectorsPerRequest: amount,
  storeSectorsPerRequest: amount,
  /** Resident warps over the most that an SM can hold, while it has any. */
  occupancy: amount,
  /** The shares of cycles in which the tensor cores worked, and in which a scheduler issued. */
  tensorShare: amount,
  issueShare: amount,
  /** The stall reasons by NVIDIA's names, largest first, as shares of all warp states. */
  stalls: array(object({ reason: string(), share: number() })),
});
export type Counters = z.infer<typeof countersSchema>;

export const profileSchema = object({
  /** Where the numbers come from. The counts stand in when Nsight Compute cannot run. */
  from: optional(z.enum(['ncu', 'counts'])),
  /** Why Nsight Compute could not run, when the counts stand in. This is no failure. */
  ncuProblem: optional(problemSchema),
  /** The report for NVIDIA's own viewer. */
  reportPath: optional(string()),
  counters: optional(countersSchema),
  /** The roofline's bytes, if the roofline covers only this kernel. */
  neededBytes: amount,
  /** Whether the call that was timed runs more than this one launch. */
  isPartOfCall: optional(z.boolean()),
  lines: optional(array(costlyLineSchema)),
  /** Why there are no counters, or no lines. */
  problem: optional(problemSchema),
});
export type Profile = z.infer<typeof profileSchema>;
