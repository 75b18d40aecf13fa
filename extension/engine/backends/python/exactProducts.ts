// TF32 widens the tolerance enough to hide an error beside the product, such as the wrong form of GELU. So a
// match that needs that tolerance is checked again, with the products of both sides made exact.
import type { CallOutcome, Products } from '../../../core/protocol/runner';
import { unchecked, type Examined, type Judgement } from '../../../core/reference/judging';
import {
  checkedCoarsely,
  needsNarrowTolerance,
  SHORT_MANTISSA_BITS,
  showsError,
  withoutNarrowProducts,
  wrongWithExactProducts,
} from '../../../core/reference/narrowProducts';
import { multipliesOnlyInputs } from '../../../core/reference/productOperands';
import { productOf } from '../../../core/reference/tolerance';
import type { Comparing } from '../../gpu/outputs';
import { allowingCompile, type Trial } from './comparing';

const UNSEEN_PRODUCTS = unchecked(
  "With PyTorch's TF32 products made exact, the two differ by more than float explains. One side multiplies in code that cannot be seen, so this may be its own TF32, or an error.",
  'Switch TF32 off on both sides for this check, or allow the difference with `atol` and `rtol`.',
);

export interface BothProducts {
  readonly outcome: CallOutcome;
  readonly theirs: Products;
  /** Whether the call is one Triton launch, all of whose instructions are known. */
  readonly isLaunch: boolean;
}

/** Whether both sides start from the same tensors. What was derived from one would not follow its short values. */
const haveSameInputs = (outcome: CallOutcome): boolean =>
  !(outcome.hasOwnInputs || outcome.referenceHasOwnInputs || outcome.hasHiddenInputs || outcome.remembers);

/** Whether short inputs make every product exact: one kernel multiplies the very tensors that both sides get. */
function areExactOnShortInputs({ outcome, theirs }: BothProducts, { peaks }: Comparing): boolean {
  const { observation } = outcome;
  return (
    haveSameInputs(outcome) &&
    !theirs.areInKernels &&
    // PyTorch's products are made exact only where they are of floats.
    !theirs.peaks.some((peak) => peak !== 'tf32' && !withoutNarrowProducts(peaks).includes(peak)) &&
    observation.regions.filter(({ kind }) => kind === 'operator').length === 1 &&
    multipliesOnlyInputs(observation.kernel?.ptx ?? '')
  );
}

/** Undefined if the match holds within float's tolerance. */
export async function tryExactProducts(
  own: Examined,
  products: BothProducts,
  comparing: Comparing,
  trial: Trial,
): Promise<Judgement | undefined> {
  if (!needsNarrowTolerance(own, comparing)) return undefined;
  const { outcome, theirs, isLaunch } = products;
  const how = { peaks: withoutNarrowProducts(comparing.peaks), isBrief: true };
  const areInKernels = outcome.products.areInKernels || theirs.areInKernels;
  const isTf32 = productOf(comparing) === 'tf32';
  // Short inputs come first, because they need no compile.
  if (areInKernels || !isTf32) {
    const short = await trial({ hasExactProducts: true, mantissaBits: SHORT_MANTISSA_BITS }, how);
    if (short?.output.verdict === 'match') return undefined;
    if (short && showsError(short) && areExactOnShortInputs(products, comparing))
      return wrongWithExactProducts(short, comparing);
  }
  // Short inputs also undo any rounding that a wrapper does for its kernel.
  const mantissaBits = areInKernels && haveSameInputs(outcome) ? SHORT_MANTISSA_BITS : undefined;
  const exact = isTf32
    ? await trial(
        { hasExactProducts: true, hasExactKernels: areInKernels, mantissaBits },
        { ...how, ...allowingCompile(comparing) },
      )
    : undefined;
  if (exact?.output.verdict === 'match') return undefined;
  if (exact?.output.verdict !== 'mismatch' || exact.collected.hasNarrowKernels)
    return checkedCoarsely(own, comparing);
  const hasProducts = (side: Products): boolean => side.areInKernels || side.flops > 0;
  const areAllSeen =
    isLaunch ||
    (areInKernels ? [outcome.products, theirs].every(hasProducts) : outcome.products.flops === theirs.flops);
  return areAllSeen ? wrongWithExactProducts(exact, comparing) : UNSEEN_PRODUCTS;
}
