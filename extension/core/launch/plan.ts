import * as z from 'zod/mini';
import { SCALARS } from '../compile/scalars';

export const dim3Schema = z.tuple([z.number(), z.number(), z.number()]);
export type Dim3 = z.infer<typeof dim3Schema>;

export function volume([x, y, z]: Dim3): number {
  return x * y * z;
}

export const geometrySchema = z.object({
  grid: dim3Schema,
  block: dim3Schema,
  /** Dynamic shared memory. */
  sharedBytes: z.number(),
  cluster: z.optional(dim3Schema),
  cooperative: z.boolean(),
});
export type Geometry = z.infer<typeof geometrySchema>;

/** A value's bytes. Each pointer is written into them once its allocation has an address. */
export const packedSchema = z.object({
  hex: z.string(),
  pointers: z.array(z.object({ at: z.number(), allocation: z.number(), offsetBytes: z.number() })),
});
export type Packed = z.infer<typeof packedSchema>;

export const PATTERNS = ['constant', 'uniform', 'normal', 'integers', 'iota'] as const;

/** `lanes` adjacent scalars at `offsetBytes` in every element. */
const lanesSchema = z.object({ offsetBytes: z.number(), lanes: z.number(), scalar: z.enum(SCALARS) });
export type Lanes = z.infer<typeof lanesSchema>;

/** How to fill a group of lanes. 64-bit values are decimal text. */
const runSchema = z.extend(lanesSchema, {
  pattern: z.enum(PATTERNS),
  /** A constant's bits, or the lowest of the integers. */
  first: z.string(),
  /** How many integers there are. */
  span: z.string(),
});
export type Run = z.infer<typeof runSchema>;

export const fillSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('zeros') }),
  /** Every bit set, which is NaN in each floating-point type. */
  z.object({ kind: z.literal('poison') }),
  z.object({ kind: z.literal('generated'), seed: z.number(), runs: z.array(runSchema) }),
  z.object({ kind: z.literal('value'), value: packedSchema }),
  /** What a module's variable holds when it is loaded. */
  z.object({ kind: z.literal('initial') }),
  /** A capture's file. Pointers in it are relocated if their allocations move. */
  z.object({ kind: z.literal('saved'), path: z.string(), hasPointers: z.boolean() }),
  z.object({
    kind: z.literal('file'),
    path: z.string(),
    /** Changes with the file, so that the plan changes too. */
    stamp: z.optional(z.string()),
    offsetBytes: z.number(),
    /** Absent when the file's bytes are used as they are. */
    convertFrom: z.optional(z.object({ scalar: z.enum(SCALARS), littleEndian: z.boolean() })),
  }),
]);
export type Fill = z.infer<typeof fillSchema>;

const allocationSchema = z.object({
  name: z.string(),
  sizeBytes: z.number(),
  elementBytes: z.number(),
  /** Present when every element consists of this one scalar type. */
  scalar: z.optional(z.enum(SCALARS)),
  /** Present when the memory is a variable of the module. */
  symbol: z.optional(z.string()),
  /** The allocation's address in the program that it was captured from, in decimal. */
  saved: z.optional(z.object({ address: z.string(), mustMove: z.boolean() })),
  fill: fillSchema,
});
export type Allocation = z.infer<typeof allocationSchema>;

/** Whether the memory is a variable of the module that the annotation does not fill, and so has no type. */
export const isUnfilledVariable = ({ symbol, scalar, elementBytes }: Allocation): boolean =>
  symbol !== undefined && scalar === undefined && elementBytes === 1;

/** A host function that launches the kernel. The plan's parameters are then those of the function. */
const callPlanSchema = z.object({
  /** The shared object with the function, and the CUDA libraries that it may call. */
  library: z.string(),
  runtime: z.string(),
  /** The libraries of packages that it is linked with, such as PyTorch's c10. */
  packages: z.array(z.string()),
  cublas: z.optional(z.string()),
  cublasLt: z.optional(z.string()),
  /** The kernels that run in place of the library's own. One without a path is in the plan's binary. */
  swaps: z.array(z.object({ replaces: z.string(), symbol: z.string(), binaryPath: z.optional(z.string()) })),
  /** If the library's device code is out of date, the symbols of its kernels that are still current. */
  current: z.optional(z.array(z.string())),
  /** Under a tool, the function ends after its first launch of this kernel, which gets the plan's grid. */
  endsAt: z.optional(z.string()),
});
export type CallPlan = z.infer<typeof callPlanSchema>;

const kernelSchema = z.extend(geometrySchema, {
  kind: z.literal('cuda'),
  binaryPath: z.string(),
  symbol: z.string(),
  /** The share of L1 that is preferred as shared memory. */
  carveoutPercent: z.optional(z.number()),
  call: z.optional(callPlanSchema),
});
export type KernelCode = z.infer<typeof kernelSchema>;

/** Everything that a worker needs to run a launch. It holds recipes for buffers, never buffers. */
export const planSchema = z.extend(kernelSchema, {
  parameters: z.array(packedSchema),
  allocations: z.array(allocationSchema),
  /**
   * Whether captured memory gets its old addresses. It is relocated if this is absent, or if the addresses
   * are only `preferred` and are taken.
   */
  addresses: z.optional(z.enum(['required', 'preferred'])),
  /** A capture's tensor maps and their old addresses, in decimal. They move with their memory. */
  tensorMaps: z.optional(z.array(z.object({ hex: z.string(), address: z.string() }))),
});
export type Plan = z.infer<typeof planSchema>;

const partSchema = z.extend(lanesSchema, { name: z.string() });
export type NamedLanes = z.infer<typeof partSchema>;

/** What an allocation held after the captured launch, and after a rerun that gave something else. */
export const expectationSchema = z.object({
  allocation: z.number(),
  path: z.string(),
  rerunPath: z.optional(z.string()),
  isWritten: z.boolean(),
  hasPointers: z.boolean(),
  /** Whether the allocation has a type. If not, it is compared as bytes. */
  isTyped: z.boolean(),
  parts: z.array(partSchema),
});
export type Expectation = z.infer<typeof expectationSchema>;

/** A baseline that runs beside a plan. */
export const referencePlanSchema = z.object({
  /** A kernel or a host call. The host call is in the last library, which depends on the earlier ones. */
  code: z.discriminatedUnion('kind', [
    kernelSchema,
    z.object({ kind: z.literal('host'), libraries: z.array(z.string()), hasUserCode: z.boolean() }),
  ]),
  parameters: z.array(packedSchema),
  /** An allocation may be paired with one of the kernel's. If `isShared`, the two are the same memory. */
  allocations: z.array(
    z.extend(allocationSchema, { pairedWith: z.optional(z.number()), isShared: z.boolean() }),
  ),
  /** The kernel's allocations to compare: those that the annotation names always, the others if written. */
  outputs: z.array(z.object({ allocation: z.number(), isNamed: z.boolean(), parts: z.array(partSchema) })),
});
export type ReferencePlan = z.infer<typeof referencePlanSchema>;
