// What is stored of a kernel's last sweep.
import * as z from 'zod/mini';
import { runKernelSchema } from '../protocol/panel';
import { resultSchema } from '../result/result';

export const KEPT_SWEEP_VERSION = 1;

/** All that the lens needs, so that the points are read only when the sweep is opened. */
export const keptSweepSchema = z.object({
  version: z.literal(KEPT_SWEEP_VERSION),
  fingerprint: z.string(),
  /** The other kernels that it was swept against. */
  others: z.optional(z.array(runKernelSchema)),
  wording: z.object({
    title: z.string(),
    headline: z.string(),
    brief: z.string(),
    tone: z.enum(['good', 'doubtful', 'bad', 'neutral']),
  }),
  /** One of the kernel's points, whose dependencies tell whether the sweep is stale. */
  result: z.optional(resultSchema),
});
export type KeptSweep = Omit<z.infer<typeof keptSweepSchema>, 'version'>;
