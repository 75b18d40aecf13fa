// Finds the indices of `x[indices]`, which a trace does not record, in the operators that it calls.
import { argumentsOf, firstWhere, nameOf, type Trace } from '../model';
import { inputsOf, isTensor, type Input } from './inputs';

export const TAKES_INDICES = /^aten::(?:index|_index_put_impl_)$/;

/** PyTorch makes a few calls for each index, of which a tensor has no more than dimensions. */
const MAX_CALLS = 256;

export function childrenOf(trace: Trace, slice: number): number[] {
  const row = trace.tracks[trace.track[slice]!]?.rows[trace.depth[slice]! + 1] ?? new Uint32Array(0);
  const first = firstWhere(row.length, (i) => trace.startUs[row[i]!]! >= trace.startUs[slice]!);
  const children: number[] = [];
  for (let i = first; trace.parent[row[i] ?? -1] === slice && children.length < MAX_CALLS; i++)
    children.push(row[i]!);
  return children;
}

/**
 * PyTorch views `x` in the result's shape, with a stride of 0 for the dimensions that come from the indices. It
 * then reshapes each index. Where the indices were not adjacent, it has reordered `x` first.
 */
export function withIndices(trace: Trace, operator: number, inputs: readonly Input[]): readonly Input[] {
  const children = childrenOf(trace, operator);
  const view = children.findLast((child) => nameOf(trace, child) === 'aten::as_strided');
  if (view === undefined) return inputs;
  const inputsAt = (slice: number): Input[] => inputsOf(argumentsOf(trace, slice)) ?? [];
  const [x, , strides] = inputsAt(view);
  const items = children
    .slice(children.indexOf(view))
    .filter((child) => nameOf(trace, child) === 'aten::reshape')
    .map((child) => inputsAt(child)[0])
    .filter(isTensor);
  if (!isTensor(x) || strides?.kind !== 'scalars' || items.length === 0) return inputs;
  const firstAxis = strides.items.findIndex(({ value }, i) => value === 0 && x.strides?.[i] !== 0);
  const isWhole =
    items.every(({ type }) => type.kind === 'integer') && firstAxis + items.length <= x.dims.length;
  return firstAxis >= 0 && isWhole ? [x, { kind: 'indices', firstAxis, items }, ...inputs.slice(2)] : inputs;
}
