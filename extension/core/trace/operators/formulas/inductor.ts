// The kernels that `torch.compile` generated. A trace has their tensors, but not how they use them.
import { sum } from '../../../aggregation';
import type { SliceArguments } from '../../sliceArguments';
import { isTensor, product, type Input } from '../inputs';
import { distinctBytes, expectThat, Unknown, type Work } from '../operatorCall';

export const GENERATED_KERNEL = /^triton_(?:poi|red|per|tem|for|spl|mix)_/;

function templateWork(name: string, inputs: readonly Input[], flops: number | undefined): Work {
  // Inductor's count for attention ignores the mask.
  if (!flops || name.includes('attention')) throw new Unknown('no-formula');
  const tensors = inputs.filter(isTensor);
  const [narrowest] = tensors
    .filter(({ dims }) => dims.length > 1)
    .sort((a, b) => a.type.bytes - b.type.bytes);
  return { flops, operand: narrowest?.type, bytes: sum(tensors.map(distinctBytes)) };
}

/** Inductor's own figures are used where it recorded them. */
export function generatedWork(name: string, inputs: readonly Input[], recorded: SliceArguments): Work {
  expectThat(inputs.every(({ kind }) => kind !== 'unreadable'));
  if (name.startsWith('triton_tem_')) return templateWork(name, inputs, recorded.kernelFlops);
  if (recorded.kernelGigabytes) return { bytes: Math.round(recorded.kernelGigabytes * 1e9) };
  // The kernel's last arguments are the lengths of its loops. It may touch no more of a larger tensor.
  const lengths = inputs.flatMap((input) => (input.kind === 'integer' ? input.value : []));
  if (lengths.length === 0) throw new Unknown(name.startsWith('triton_for_') ? 'no-formula' : 'no-values');
  const touched = inputs
    .filter(isTensor)
    .map((tensor) => Math.min(distinctBytes(tensor), product(lengths) * tensor.type.bytes));
  return { bytes: sum(touched), caveat: 'least-bytes' };
}
