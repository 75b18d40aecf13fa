// The requests that run a kernel and then its instrumented copy, on the same inputs.
import * as z from 'zod/mini';
import { array, number, object, optional, string } from 'zod/mini';
import { SCALARS } from '../compile/scalars';
import { planSchema } from '../launch/plan';
import { method } from './method';

/** An output's digest, and some of its values. One that is not finite is null. */
const outputSampleSchema = object({
  digest: string(),
  scalar: optional(z.enum(SCALARS)),
  values: array(z.nullable(number())),
});
export type OutputSample = z.infer<typeof outputSampleSchema>;

/** `path` is a cubin or PTX. Its variable `sums` has `rowCount` rows of 64-bit counters. */
const copySchema = object({ path: string(), sums: object({ symbol: string(), rowCount: number() }) });
export type Copy = z.infer<typeof copySchema>;

/** `sums` has the sum of each column of counters. */
const countedRunSchema = object({
  real: array(outputSampleSchema),
  copy: array(outputSampleSchema),
  sums: array(number()),
});
export type CountedRun = z.infer<typeof countedRunSchema>;

/** For the worker. With a host function, the copy runs in place of the kernel of the symbol `replaces`. */
export const countPlan = method(
  'count',
  object({ plan: planSchema, replaces: optional(string()), copy: copySchema }),
  countedRunSchema,
);

/** For the runner, after `warm`. The copy runs in place of the Triton kernel with this hash. */
export const countCall = method(
  'count',
  object({ kernelHash: string(), copy: copySchema }),
  countedRunSchema,
);
