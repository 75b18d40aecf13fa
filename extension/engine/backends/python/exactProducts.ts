// TF32 widens the tolerance enough to hide an error beside the product, such as the wrong form of GELU. So a
// match that needs that tolerance is checked again, with PyTorch's products made exact on both sides.
import type { Products } from '../../../core/protocol/runner';
import { unchecked, type Examined, type Judgement } from '../../../core/reference/judging';
import { productOf } from '../../../core/reference/tolerance';
import type { Warning } from '../../../core/result/result';
import type { Comparing } from '../../gpu/outputs';
import type { Trial } from './comparing';

const WITHOUT_TF32: Warning = {
  kind: 'other-inputs-differ',
  message:
    "The difference is about as small as TF32's error, but it is not that. The mismatch is with the products of both sides made exact.",
  remedy: 'Look at the code around the products, such as an activation. To allow it, set `atol` and `rtol`.',
};

const UNSEEN_PRODUCTS = unchecked(
  "With PyTorch's TF32 products made exact, the two differ by more than float explains. One side multiplies in code that cannot be seen, so this may be its own TF32, or an error.",
  'Switch TF32 off on both sides for this check, or allow the difference with `atol` and `rtol`.',
);

export interface BothProducts {
  readonly ours: Products;
  readonly theirs: Products;
  /** Whether the call is one Triton launch, all of whose instructions are known. */
  readonly isLaunch: boolean;
}

/** Undefined if the match stands. */
export async function tryExactProducts(
  own: Examined,
  { ours, theirs, isLaunch }: BothProducts,
  comparing: Comparing,
  trial: Trial,
): Promise<Judgement | undefined> {
  const { atol, rtol } = comparing.given;
  const needsTf32 = productOf(comparing) === 'tf32' && own.outcomes.some(({ exceedsFloat }) => exceedsFloat);
  // A Triton kernel's own products cannot be made exact.
  if (!needsTf32 || (atol ?? rtol) !== undefined || ours.areInKernels || theirs.areInKernels)
    return undefined;
  const peaks = comparing.peaks.filter((peak) => peak !== 'tf32');
  const exact = await trial({ hasExactProducts: true }, { peaks, isBrief: true });
  if (exact?.output.verdict !== 'mismatch') return undefined;
  const areAllSeen = isLaunch || ours.flops === theirs.flops;
  return areAllSeen ? { output: exact.output, warnings: [WITHOUT_TF32] } : UNSEEN_PRODUCTS;
}
