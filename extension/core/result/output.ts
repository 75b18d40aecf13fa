// What a result says of the kernel's output.
import * as z from 'zod/mini';
import { array, boolean, number, object, optional, string } from 'zod/mini';
import { SCALARS } from '../compile/scalars';

/** Each value may be `atol + rtol * |expected|` off, and more where the reference itself moves more. */
const comparedSchema = object({
  name: string(),
  scalar: z.enum(SCALARS),
  count: number(),
  mismatchCount: number(),
  /** The mismatches in which either value is NaN or infinite. */
  nonFiniteCount: number(),
  /** The largest finite difference among the mismatches, or among all values if there is none. */
  worstError: number(),
  /** The largest share of its own tolerance that any value uses. Absent if the values must be equal. */
  toleranceUsed: optional(number()),
  /** The share by which the whole output is too large, if that is more than rounding explains. */
  gain: optional(number()),
  /** The integers that differ, but have a value that the reference gave on inputs one rounding away. */
  unstableCount: optional(number()),
  /** Whether the kernel changes this part although the reference does not. */
  isLeftAlone: optional(boolean()),
  /** Whether only the reference has this result. */
  isMissing: optional(boolean()),
  /** The part's type and shape, and the reference's, if they cannot be compared. */
  otherShapes: optional(z.tuple([string(), string()])),
  /** The first mismatch. Its values are text, since JSON has no NaN. */
  first: optional(object({ index: number(), actual: string(), expected: string() })),
  atol: number(),
  rtol: number(),
});
export type Compared = z.infer<typeof comparedSchema>;

export const isWrong = ({ mismatchCount, gain }: Compared): boolean =>
  mismatchCount > 0 || gain !== undefined;

export const outputSchema = object({
  /** `pending` occurs in updates only, never in a finished result. */
  verdict: z.enum(['match', 'mismatch', 'unchecked', 'pending']),
  /** With the `lower-precision` warning: the narrower type. */
  precision: optional(z.enum([...SCALARS, 'tf32'])),
  /** With the `coarse-check` warning: the type to whose precision the output was checked. */
  checkedTo: optional(z.enum([...SCALARS, 'tf32'])),
  /** One for each buffer, or for each field of a buffer of structs. */
  compared: optional(array(comparedSchema)),
});
export type Output = z.infer<typeof outputSchema>;

/** The note beside a ratio if the kernel used less precision than the other side, or was checked to less. */
export function precisionText({ precision, checkedTo }: Output): string | undefined {
  const checked = checkedTo && `(checked only to ${checkedTo})`;
  if (!precision) return checked;
  return `in lower precision (${precision}${checkedTo ? ', and checked only to that' : ''})`;
}
