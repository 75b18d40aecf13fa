// Tensor cores round floats to TF32, half or bf16, and that error is as large as some mistakes. On inputs with
// short mantissas the rounding changes nothing, so float's tolerance applies.
import type { Warning } from '../result/result';
import { differs, type PartOutcome } from './comparing';
import type { Examined, Judgement } from './judging';
import { productOf, PRODUCT_PEAKS, slopeOf, type Arithmetic } from './tolerance';

/** Tensor cores also truncate their sums. With so few bits in each factor, most sums have none to lose. */
export const SHORT_MANTISSA_BITS = 3;
/** Truncation makes a very long sum too small by up to this share. */
const MOST_TRUNCATED = 5e-4;

/** Whether a match holds only within the tolerance of a type that floats are rounded to for a product. */
export function needsNarrowTolerance({ outcomes }: Examined, { given }: Arithmetic): boolean {
  return (given.atol ?? given.rtol) === undefined && outcomes.some(({ exceedsFloat }) => exceedsFloat);
}

export const withoutNarrowProducts = (peaks: readonly string[]): string[] =>
  peaks.filter((peak) => !PRODUCT_PEAKS.includes(peak));

function mayBeTruncated({ totals }: PartOutcome): boolean {
  const slope = slopeOf(totals);
  return slope < 0 && slope > -MOST_TRUNCATED && 4 * slope * totals.products > totals.errorSquares;
}

/** Whether a comparison on short inputs found a difference that the tensor cores' sums do not explain. */
export function showsError({ output, outcomes }: Examined): boolean {
  return output.verdict === 'mismatch' && outcomes.some((each) => differs(each) && !mayBeTruncated(each));
}

export function wrongWithExactProducts({ output }: Examined, arithmetic: Arithmetic): Judgement {
  const warning: Warning = {
    kind: 'other-inputs-differ',
    message: `The difference is about as small as the error of products in ${productOf(arithmetic) ?? ''}, but it is not that. The mismatch is with the products of both sides made exact.`,
    remedy:
      'Look at the code around the products, such as an activation. To allow it, set `atol` and `rtol`.',
  };
  return { output, warnings: [warning] };
}

/** The match stands, and says to what precision it was checked. */
export function checkedCoarsely({ output }: Examined, arithmetic: Arithmetic): Judgement {
  const checkedTo = productOf(arithmetic);
  const warning: Warning = {
    kind: 'coarse-check',
    message: `The output was checked only to the precision of ${checkedTo ?? ''}, because the products could not be made exact. An error as small as the tanh form of GELU in place of the exact one would pass.`,
    remedy: 'To check the code around the products, compare a version that multiplies in float.',
  };
  return { output: { ...output, checkedTo }, warnings: [warning] };
}
