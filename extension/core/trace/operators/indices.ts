// Finds the indices of `x[indices]`, which a trace does not record, in the operators that it calls.
import { argumentsOf, endOf, firstWhere, nameOf, type Trace } from '../model';
import { inputsOf, isTensor, type Input } from './inputs';

export const TAKES_INDICES = /^aten::(?:index|_index_put_impl_)$/;

/** PyTorch makes a few calls for each index, of which a tensor has no more than dimensions. */
const MAX_CALLS = 256;
/** No operator that has a formula has more slices than this below it. */
const MAX_DESCENDANTS = 4096;

/** A track's rows are built only for the chart, so this walks its slices in their order. */
export function childrenOf(trace: Trace, slice: number): number[] {
  const { startUs, parent } = trace;
  const { slices } = trace.tracks[trace.track[slice]!]!;
  const first = firstWhere(slices.length, (i) => startUs[slices[i]!]! >= startUs[slice]!);
  const [last, endUs] = [Math.min(first + MAX_DESCENDANTS, slices.length), endOf(trace, slice)];
  const children: number[] = [];
  for (let i = first; i < last && startUs[slices[i]!]! <= endUs && children.length < MAX_CALLS; i++)
    if (parent[slices[i]!] === slice) children.push(slices[i]!);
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
