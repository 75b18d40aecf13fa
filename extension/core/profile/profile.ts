// What Nsight Compute counted for one launch. A number that it did not give is absent, never 0.
import * as z from 'zod/mini';
import { array, number, object, optional, string } from 'zod/mini';
import { problemSchema } from '../result/failure';

const amount = optional(number());

/** What the accesses took, and what they would have taken at best. */
const accessesSchema = object({
  /** Of 32 bytes, in global memory. */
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
  /** Of the warps that were sampled in the whole kernel, those that stood at this line. */
  share: amount,
  /** What most of them waited for. */
  stall: optional(string()),
});
export type CostlyLine = z.infer<typeof costlyLineSchema>;

const countersSchema = z.extend(accessesSchema, {
  dramReadBytes: amount,
  dramWrittenBytes: amount,
  /** Between the SMs and L2. */
  l2Bytes: amount,
  loadSectorsPerRequest: amount,
  storeSectorsPerRequest: amount,
  /** Resident warps over the most that an SM can hold, while it has any. */
  occupancy: amount,
  /** Of the cycles, those in which the tensor cores worked, and those in which a scheduler issued. */
  tensorShare: amount,
  issueShare: amount,
  /** By NVIDIA's names, largest first, as shares of all that warps did. */
  stalls: array(object({ reason: string(), share: number() })),
});
export type Counters = z.infer<typeof countersSchema>;

export const profileSchema = object({
  /** The report for NVIDIA's own viewer. */
  reportPath: optional(string()),
  counters: optional(countersSchema),
  /** The roofline's bytes, where they are those of this one kernel. */
  neededBytes: amount,
  /** Whether the call that was timed runs more than this one launch. */
  isPartOfCall: optional(z.boolean()),
  lines: optional(array(costlyLineSchema)),
  /** Why there are no counters, or no lines. */
  problem: optional(problemSchema),
});
export type Profile = z.infer<typeof profileSchema>;
