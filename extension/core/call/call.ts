// What a result says of a Python call, beyond what it says of any launch.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { problemSchema } from '../result/failure';

const amount = optional(number());

/** Calls of one operator on the same shapes. What is not known is absent, never 0. */
const operatorSchema = object({
  name: string(),
  shapes: string(),
  count: number(),
  /** Totals over the count. */
  flops: amount,
  readBytes: amount,
  writtenBytes: amount,
  /** At 75% of the arithmetic peak, at the memory's peak, and the larger of those that are known. */
  computeUs: amount,
  transferUs: amount,
  estimateUs: amount,
  /** From the profiler's records. */
  measuredUs: amount,
});
export type Operator = z.infer<typeof operatorSchema>;

export const lostSchema = z.enum(['overflow', 'not finite']);

const metricSchema = object({
  name: string(),
  /** Summed over the scope's calls. A scalar has one. */
  values: optional(array(number())),
  total: amount,
  /** Over the scope's GPU time. */
  perSecond: amount,
  lost: optional(lostSchema),
});
export type Metric = z.infer<typeof metricSchema>;

const scopeSchema = object({
  /** Outermost first. Empty for the whole call. */
  path: array(string()),
  count: number(),
  gpuUs: amount,
  metrics: array(metricSchema),
});
export type Scope = z.infer<typeof scopeSchema>;

/** For one call. */
const kernelRowSchema = object({
  name: string(),
  fullName: string(),
  count: number(),
  totalUs: number(),
  share: number(),
});
export type ProfiledKernel = z.infer<typeof kernelRowSchema>;

export const callSchema = object({
  /** Whether it is one Triton launch and nothing else. */
  isLaunch: boolean(),
  /** The Triton kernel that the launch's shape and the resources are of. */
  kernel: optional(string()),
  configuration: optional(z.record(string(), z.union([number(), boolean(), string()]))),
  /** How many configurations its autotuner chose from. */
  tunedAmong: amount,
  /** Where a captured launch was made, and by which command. */
  site: optional(object({ file: string(), line: number() })),
  command: optional(array(string())),
  /** The most that it had allocated at once, beyond its inputs. */
  peakBytes: amount,
  /** Whether the host takes longer to queue it than the GPU to run it. */
  isHostBound: optional(boolean()),
  synchronises: optional(boolean()),
  /** Work on other streams: `joined` by the call itself, or `left` there. The time includes it. */
  sideStreams: optional(z.enum(['joined', 'left'])),
  operators: array(operatorSchema),
  /** Whether the profiler saw kernels that belong to no operator, as an extension's do. */
  hasOtherKernels: optional(boolean()),
  scopes: array(scopeSchema),
  kernels: optional(array(kernelRowSchema)),
  /** Why there are no kernels. */
  profileProblem: optional(problemSchema),
});
export type Call = z.infer<typeof callSchema>;
