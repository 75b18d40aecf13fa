// The kernels that `torch.compile` generated. A trace has their tensors, but not how they use them.
import { sum } from '../../../aggregation';
import type { SliceArguments } from '../../sliceArguments';
import { isTensor, product, type Input } from '../inputs';
import { distinctBytes, elementsOf, expectThat, Unknown, type Work } from '../operatorCall';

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

/** A kernel's last arguments are the lengths of its loops. A reduction has two, and so has a tiled kernel. */
function iterationsOf(name: string, inputs: readonly Input[]): number {
  const lengths = inputs.flatMap((input) => (input.kind === 'integer' ? input.value : [])).slice(-2);
  if (lengths.length === 0) throw new Unknown(name.startsWith('triton_for_') ? 'no-formula' : 'no-values');
  const isTiled = inputs.some((input) => isTensor(input) && elementsOf(input) === product(lengths));
  return isTiled || !name.startsWith('triton_poi_') ? product(lengths) : lengths.at(-1)!;
}

/** Inductor's own figures are used where it recorded them. */
export function generatedWork(name: string, inputs: readonly Input[], recorded: SliceArguments): Work {
  expectThat(inputs.every(({ kind }) => kind !== 'unreadable'));
  if (name.startsWith('triton_tem_')) return templateWork(name, inputs, recorded.kernelFlops);
  if (recorded.kernelGigabytes) return { bytes: Math.round(recorded.kernelGigabytes * 1e9) };
  const tensors = inputs.filter(isTensor);
  const iterations = iterationsOf(name, inputs);
  // Of a larger tensor, such as an embedding's table, it may touch no more elements than that.
  const touched = tensors.map((tensor) => Math.min(distinctBytes(tensor), iterations * tensor.type.bytes));
  return { bytes: sum(touched), caveat: 'least-bytes' };
}
