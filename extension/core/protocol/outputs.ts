// The requests that compare outputs, which both the worker and the Python runner serve. Each has its own
// `collect`, which returns the parts that these requests refer to.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { SCALARS } from '../compile/scalars';
import { method } from './method';

/** One tensor, one buffer, or one field of a buffer of structs, as both sides have it. */
export const partSchema = object({
  name: string(),
  scalar: z.enum(SCALARS),
  expectedScalar: z.enum(SCALARS),
  count: number(),
  /** False if the part is expected to stay unchanged. */
  isWritten: boolean(),
  /** The shapes of the output and of the expected output, if they cannot be compared. */
  otherShapes: optional(z.tuple([string(), string()])),
  /** Whether only the expected output has this part. */
  isMissing: optional(boolean()),
  /** What the reference's buffer held before the run, if that was no data. */
  blank: optional(z.enum(['poison', 'zeros'])),
  /** Digests of the output and of the expected output, which show whether either follows an input. */
  digest: optional(string()),
  expectedDigest: optional(string()),
  /** In Python, the furthest that a sample of the reference's values is from those of its first runs. */
  drift: optional(number()),
});
export type Part = z.infer<typeof partSchema>;

/** As in `kl_comparison` of native/include/kernel_lens.h. */
const limitsSchema = object({
  atol: number(),
  rtol: number(),
  leastSpread: number(),
  movementFactor: number(),
  changeFactor: number(),
  mostSpreadLog: number(),
});
export type Limits = z.infer<typeof limitsSchema>;

/** The fields of `kl_differences` in their order. The largest doubles stand for the infinities. */
export const TOTALS = [
  'mismatchCount',
  'nonFiniteCount',
  'unstableCount',
  'explainedCount',
  'explainedSteps',
  'hashDifference',
  'untouchedCount',
  'finiteCount',
  'movedCount',
  'spreadCount',
  'spreadLogs',
  'spreadSquares',
  'changeSquares',
  'errorSquares',
  'products',
  'productSquares',
  'initialSquares',
  'initialProducts',
  'worstError',
  'worstMismatch',
  'worstShare',
  'negatedFirstIndex',
  'leastConstant',
  'negatedMostConstant',
] as const;

const totalsSchema = z.record(z.enum(TOTALS), number());
export type Totals = z.infer<typeof totalsSchema>;

const differencesSchema = object({
  totals: totalsSchema,
  /** Whether the memory held meaningful values before the output was written to it. */
  hasInitial: boolean(),
  /** The first mismatch. */
  first: optional(object({ index: number(), actual: string(), expected: string() })),
});
export type Differences = z.infer<typeof differencesSchema>;

const requestSchema = object({ index: number(), limits: limitsSchema });
export type PartRequest = z.infer<typeof requestSchema>;

export const compare = method('compare', requestSchema, differencesSchema);

/** Each floating-point input moves by at most one step of its type, or of one with this mantissa. */
const ditherSchema = object({
  seed: number(),
  mantissaBits: number(),
  /**
   * In Python, each operator's result also moves by one rounding, if its elements have at least this many
   * bytes.
   */
  leastOperatorBytes: optional(number()),
});
export type Dither = z.infer<typeof ditherSchema>;

/**
 * Computes the expected output again, notes how far each value has moved, and compares the new
 * output with the first. Against a saved result, it is the kernel itself that runs.
 */
export const redo = method(
  'redo',
  object({ dither: optional(ditherSchema), parts: array(requestSchema) }),
  array(totalsSchema),
);
