import type { Result } from '../result/result';
import { totalFlops } from './limit';
import type { Totals } from './roofline';

/**
 * The work that a reference's rates rest on. A declared figure describes the problem, so it holds for the
 * reference too, unless the reference moves fewer bytes. What the kernel executes says nothing of it.
 */
export function referenceWorkOf({ reference, roofline }: Pick<Result, 'reference' | 'roofline'>): Totals {
  const { work = {}, flopsFrom = 'declared', bytesFrom = 'declared' } = roofline ?? {};
  const { estimate: own } = reference ?? {};
  const least = (...amounts: (number | undefined)[]): number | undefined => {
    const known = amounts.filter((amount) => amount !== undefined);
    return known.length > 0 ? Math.min(...known) : undefined;
  };
  // Whole buffers overstate a reference that touches a part of them, as the kernel may.
  const isCapped = bytesFrom === 'declared' || own?.from === 'buffers';
  return {
    flops: (flopsFrom === 'declared' ? totalFlops(work) : undefined) ?? own?.flops,
    bytes: least(own?.bytes, isCapped ? work.bytes : undefined),
  };
}
