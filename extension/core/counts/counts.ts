// What an instrumented copy of a kernel counted in one launch. What is not known is absent, never 0.
import * as z from 'zod/mini';
import { array, boolean, number, optional, string } from 'zod/mini';
import { accessesSchema } from '../profile/profile';
import { problemSchema } from '../result/failure';
import { PEAK_NAMES } from '../roofline/peaks';

const amount = optional(number());

const countedLineSchema = z.extend(accessesSchema, {
  file: string(),
  line: number(),
  text: string(),
  /** The line's share of the PTX instructions that the warps ran. */
  instructionShare: number(),
  /** The share of a warp's 32 lanes that had branched away when it ran the line. */
  idleLaneShare: number(),
  /** The warps' accesses to global memory, over which `sectors` is summed. */
  requests: amount,
  /** The bytes read from and written to arrays in local memory. */
  localBytes: amount,
});
export type CountedLine = z.infer<typeof countedLineSchema>;

export const countsSchema = z.extend(accessesSchema, {
  /** The operations that were executed, useful or not. A multiply-add counts as two. */
  flops: amount,
  /** The same by the peak that applies to them. It is present with `flops`. */
  flopsByPeak: optional(z.partialRecord(z.enum(PEAK_NAMES), number())),
  /** The distinct 32-byte sectors of global memory, in bytes. Both are present, or neither. */
  readBytes: amount,
  writtenBytes: amount,
  /** Why some figures are unknown, although the copy ran. Each is a sentence. */
  gaps: optional(array(string())),
  loadSectorsPerRequest: amount,
  storeSectorsPerRequest: amount,
  /** The user's lines that ran, in source order. Of a very long kernel, only the costliest. */
  lines: optional(array(countedLineSchema)),
  /** Whether the timed call does other work on the GPU too, so that these are not the counts of its time. */
  isPartOfCall: optional(boolean()),
  /** Whether the copy's output could not be confirmed, because the kernel's own varies between launches. */
  isOutputUnchecked: optional(boolean()),
  /** Why nothing was counted. */
  problem: optional(problemSchema),
});
export type Counts = z.infer<typeof countsSchema>;
