// The fields that the result of a Python call or a host function has in addition to those of any launch.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { problemSchema } from '../result/failure';

const amount = optional(number());

/** The calls of one operator on the same shapes. An unknown amount is absent, never 0. */
const operatorSchema = object({
  name: string(),
  shapes: string(),
  count: number(),
  /** The amounts are totals over all `count` calls. */
  flops: amount,
  readBytes: amount,
  writtenBytes: amount,
  /**
   * Estimated times: at 75% of the arithmetic peak, at the memory's peak, and the larger of the two that is
   * known.
   */
  computeUs: amount,
  transferUs: amount,
  estimateUs: amount,
  /** The time measured by the profiler. */
  measuredUs: amount,
});
export type Operator = z.infer<typeof operatorSchema>;

export const lostSchema = z.enum(['overflow', 'not finite']);

const metricSchema = object({
  name: string(),
  /** The values, summed over the scope's calls. A scalar metric has one value. */
  values: optional(array(number())),
  total: amount,
  /** The value divided by the scope's GPU time. */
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

/** A kernel's launches and time within one call. */
const kernelRowSchema = object({
  name: string(),
  fullName: string(),
  count: number(),
  totalUs: number(),
  share: number(),
});
export type ProfiledKernel = z.infer<typeof kernelRowSchema>;

export const callSchema = object({
  /** Whether the call is one Triton launch and nothing else. */
  isLaunch: boolean(),
  /** For CUDA, the host function that launches the kernel. Absent for Python. */
  hostFunction: optional(string()),
  /** Whether a Python call is timed for a kernel that it launches. */
  isAroundKernel: optional(boolean()),
  /** The kernel that the result's launch shape and resources describe. */
  kernel: optional(string()),
  configuration: optional(z.record(string(), z.union([number(), boolean(), string()]))),
  /** How many configurations its autotuner chose from. */
  tunedAmong: amount,
  /** Where a captured launch was made, and by which command. */
  site: optional(object({ file: string(), line: number() })),
  command: optional(array(string())),
  /** The most memory that the call had allocated at once, beyond its inputs. */
  peakBytes: amount,
  /** Whether the host takes longer to queue the call than the GPU takes to run it. */
  isHostBound: optional(boolean()),
  synchronises: optional(boolean()),
  /**
   * Set if the call uses other streams: `joined` if it waits for them, else `left`. The time includes their
   * work.
   */
  sideStreams: optional(z.enum(['joined', 'left'])),
  operators: array(operatorSchema),
  /** Whether the profiler saw kernels that belong to no operator, as an extension's do. */
  hasOtherKernels: optional(boolean()),
  scopes: array(scopeSchema),
  kernels: optional(array(kernelRowSchema)),
  /** Why the profiler gave no list of kernels. */
  profileProblem: optional(problemSchema),
});
export type Call = z.infer<typeof callSchema>;
