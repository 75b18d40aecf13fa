// Python expressions for recorded values. They are built from numbers and known types, never from a trace's text.
import { orderInMemory, type Scalar, type Tensor } from '../inputs';
import { expectThat } from '../operatorCall';

/** A tensor's values: any, between 0 and 1, all zero, or indices below a bound. */
export type Values = 'any' | 'positive' | 'zero' | { readonly below: number };

export const ON_GPU = 'device="cuda"';
const LARGEST_INTEGER = 2n ** 63n - 1n;

export function scalarCode({ kind, value }: Scalar): string {
  if (kind === 'bool') return value ? 'True' : 'False';
  // The largest integer has been rounded up on its way here.
  if (kind === 'integer') return String(value < 2 ** 63 ? BigInt(value) : LARGEST_INTEGER);
  if (Number.isNaN(value)) return 'torch.nan';
  if (!Number.isFinite(value)) return value > 0 ? 'torch.inf' : '-torch.inf';
  return String(value).replace(/^-?\d+$/, '$&.0');
}

export const tupleCode = (numbers: readonly number[]): string =>
  `(${numbers.join(', ')}${numbers.length === 1 ? ',' : ''})`;

function contiguousCode({ type }: Tensor, dims: readonly number[], values: Values): string {
  const sizes = dims.length > 0 ? dims.join(', ') : '()';
  const [dtype, placed] = [`torch.${type.name}`, `dtype=torch.${type.name}, ${ON_GPU}`];
  if (values === 'zero') return `torch.zeros(${sizes}, ${placed})`;
  if (typeof values === 'object') {
    expectThat(type.kind === 'integer' && values.below > 0);
    return `torch.randint(${values.below}, ${tupleCode(dims)}, ${placed})`;
  }
  if (type.kind === 'bool') return `(torch.rand(${sizes}, ${ON_GPU}) < 0.5)`;
  if (type.kind === 'integer') return `torch.randint(1, 100, ${tupleCode(dims)}, ${placed})`;
  if (type.name.startsWith('float4'))
    return `torch.randint(256, ${tupleCode(dims)}, dtype=torch.uint8, ${ON_GPU}).view(${dtype})`;
  // PyTorch draws no random numbers of one byte.
  const [drawn, converted] = type.bytes > 1 ? [placed, ''] : [ON_GPU, `.to(${dtype})`];
  return values === 'positive'
    ? `torch.empty(${sizes}, ${drawn}).uniform_(0.1, 0.9)${converted}`
    : `torch.randn(${sizes}, ${drawn})${converted}`;
}

/** A new tensor with the recorded sizes, strides and type. */
export function tensorCode(tensor: Tensor, values: Values): string {
  const { dims, strides = [] } = tensor;
  const order = orderInMemory(tensor);
  if (!order) {
    const span = dims.reduce((last, size, axis) => last + (size - 1) * strides[axis]!, 1);
    expectThat(Number.isSafeInteger(span));
    return `${contiguousCode(tensor, [span], values)}.as_strided(${tupleCode(dims)}, ${tupleCode(strides)})`;
  }
  const inMemory = order.map((axis) => dims[axis]!);
  const stored = contiguousCode(tensor, inMemory, values);
  if (order.every((axis, i) => axis === i)) return stored;
  return order.length === 2
    ? `${stored}.t()`
    : `${stored}.permute${tupleCode(dims.map((_, axis) => order.indexOf(axis)))}`;
}
