// Tells output that is as exact as the reference's from output that is only close.
import { isFloat, scalarBytes, type Scalar } from '../compile/scalars';
import type { PartOutcome } from './comparing';
import type { Judgement } from './judging';
import { bitsOf, productOf } from './tolerance';

export interface Precisions {
  /** The kinds of arithmetic that the kernel does, and those of the reference. */
  readonly own: readonly string[];
  readonly theirs: readonly string[];
  /** The types of the buffers that the kernel only reads. */
  readonly inputs: readonly Scalar[];
  readonly referenceInputs?: readonly Scalar[] | undefined;
}

/** A match gets the `lower-precision` warning if the kernel is narrower than both its inputs and the reference. */
export function withPrecision(
  judgement: Judgement,
  outcomes: readonly PartOutcome[],
  { own, theirs, inputs, referenceInputs }: Precisions,
): Judgement {
  const { output, warnings } = judgement;
  const widths = inputs.filter(isFloat).map(scalarBytes);
  if (output.verdict !== 'match' || widths.length === 0) return judgement;
  const inputBytes = Math.min(...widths);
  const narrowed = outcomes.find(
    ({ part: { scalar, expectedScalar } }) =>
      isFloat(scalar) &&
      isFloat(expectedScalar) &&
      scalarBytes(scalar) < Math.min(inputBytes, scalarBytes(expectedScalar)),
  );
  const [product, other = 'f32'] = [own, theirs].map((peaks) =>
    productOf({ inputs, referenceInputs, peaks }),
  );
  // Three narrow products can emulate one in float exactly enough, so the error must also exceed float's.
  const isNarrowProduct =
    product !== undefined &&
    bitsOf(product) < bitsOf(other) &&
    Math.max(...widths) >= scalarBytes('f32') &&
    outcomes.some(({ exceedsFloat }) => exceedsFloat);
  const precision = narrowed?.part.scalar ?? (isNarrowProduct ? product : undefined);
  if (precision === undefined) return judgement;
  const message = `It ${narrowed ? `returns \`${narrowed.part.name}\`` : 'multiplies'} in ${precision}, which is narrower than both its inputs and the reference. The output matches only that closely.`;
  const remedy = 'For a fair ratio, give the reference the same precision.';
  return {
    output: { ...output, precision },
    warnings: [{ kind: 'lower-precision', message, remedy }, ...warnings],
  };
}
