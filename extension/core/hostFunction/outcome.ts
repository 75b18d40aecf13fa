// What a host function did when it ran. native/calls/recorded_call.cpp writes this.
import * as z from 'zod/mini';
import { array, number, object, optional, string } from 'zod/mini';
import { geometrySchema } from '../launch/plan';

const launchSchema = z.extend(geometrySchema, {
  symbol: string(),
  qualifiedName: string(),
  blocksPerSm: number(),
});
export type QueuedLaunch = z.infer<typeof launchSchema>;

/** A kernel, a copy, a memset or a call of cuBLAS. A kernel's name is its demangled symbol. */
export const stepSchema = object({ name: string(), launch: optional(launchSchema) });
export type Step = z.infer<typeof stepSchema>;

/** The address is in decimal. */
export const rangeSchema = object({ address: string(), sizeBytes: number() });

export const callOutcomeSchema = object({
  steps: array(stepSchema),
  /** What each tensor map covers. The size is 0 if it is not known. */
  tensorMaps: array(rangeSchema),
  /** The memory that the function has allocated. */
  allocations: array(rangeSchema),
  /** The function's own memory that its steps change. */
  restored: array(rangeSchema),
  /** An error of the native core, which stopped the function. */
  error: optional(object({ code: string(), message: string() })),
});
export type CallOutcome = z.infer<typeof callOutcomeSchema>;

export const recordedCallSchema = z.extend(callOutcomeSchema, {
  /** The steps of the first call, which may set things up or try several kernels. */
  firstSteps: array(stepSchema),
});
export type RecordedCall = z.infer<typeof recordedCallSchema>;
