// An operator's recorded inputs, checked. Only numbers and known types come out, and no text of the trace.
import type { Sizes, SliceArguments } from '../sliceArguments';
import { typeOfCppName, type ElementType } from './elementTypes';

export interface Shape {
  readonly dims: readonly number[];
  /** In elements. PyTorch records them since 2.4. */
  readonly strides?: readonly number[] | undefined;
}

export interface Tensor extends Shape {
  readonly kind: 'tensor';
  readonly type: ElementType;
}

export interface Scalar {
  readonly kind: 'bool' | 'integer' | 'float';
  /** 0 or 1 for a `bool`. */
  readonly value: number;
}

export type Input =
  | Tensor
  | Scalar
  | { readonly kind: 'scalars'; readonly items: readonly Scalar[] }
  /** A trace has no element types for a list, and no shapes either if it has over 30 tensors. */
  | { readonly kind: 'tensors'; readonly items: readonly Shape[] }
  /** The indices of `x[indices]`, for adjacent dimensions from `firstAxis` on. */
  | { readonly kind: 'indices'; readonly firstAxis: number; readonly items: readonly Tensor[] }
  /** `None`, or something that PyTorch does not record: a string, a generator or a list of indices. */
  | { readonly kind: 'absent' }
  /** A number or a list of numbers whose value was not recorded. */
  | { readonly kind: 'unrecorded' }
  | { readonly kind: 'unreadable' };

/** No operator comes near these. They bound the work and the text that a made-up trace can cause. */
const MAX_INPUTS = 256;
const MAX_RANK = 32;
const MAX_ITEMS = 1024;
const MAX_SHOWN_TENSORS = 6;
const MAX_SHOWN_ITEMS = 3;

const SCALAR_TYPE = /^(?:Scalar|ScalarList|Int|Double|Bool|GenericList)$/;
const NUMBER = /^-?\d{1,25}(?:\.\d{0,25})?(?:e[-+]?\d{1,3})?$/;
const WORDS = new Map<string, Scalar>([
  ['True', { kind: 'bool', value: 1 }],
  ['False', { kind: 'bool', value: 0 }],
  ['inf', { kind: 'float', value: Infinity }],
  ['-inf', { kind: 'float', value: -Infinity }],
  ['nan', { kind: 'float', value: NaN }],
  ['-nan', { kind: 'float', value: NaN }],
]);

export const product = (values: readonly number[]): number => values.reduce((all, value) => all * value, 1);

export const isTensor = (input: Input | undefined): input is Tensor => input?.kind === 'tensor';

export const isScalar = (input: Input | undefined): input is Scalar =>
  input !== undefined && 'value' in input;

const isCounts = (sizes: Sizes | number | undefined): sizes is readonly number[] =>
  Array.isArray(sizes) &&
  sizes.length <= MAX_RANK &&
  sizes.every((size) => Number.isSafeInteger(size) && size >= 0);

function shapeOf(dims: Sizes | number | undefined, strides: Sizes | number | undefined): Shape | undefined {
  if (!isCounts(dims) || !Number.isSafeInteger(product(dims))) return undefined;
  // A sparse tensor has sizes but no strides, and its sizes do not say how much it holds.
  if (isCounts(strides) && strides.length === 0 && dims.length > 0) return undefined;
  return { dims, strides: isCounts(strides) && strides.length === dims.length ? strides : undefined };
}

function scalarOf(text: string): Scalar | undefined {
  if (!NUMBER.test(text)) return WORDS.get(text);
  return { kind: /[.e]/.test(text) ? 'float' : 'integer', value: Number(text) };
}

function valueOf(text: string): Input {
  if (!text.startsWith('[') || !text.endsWith(']')) return scalarOf(text) ?? { kind: 'unrecorded' };
  const parts = text === '[]' ? [] : text.slice(1, -1).split(',', MAX_ITEMS + 1);
  const items = parts.flatMap((part) => scalarOf(part.trim()) ?? []);
  const isWhole = items.length === parts.length && items.length <= MAX_ITEMS;
  return isWhole ? { kind: 'scalars', items } : { kind: 'unrecorded' };
}

function inputOf(typeName: string, dims: Sizes, strides: Sizes | undefined, concrete: string): Input {
  if (typeName === '') return { kind: 'absent' };
  if (SCALAR_TYPE.test(typeName)) return valueOf(concrete);
  if (typeName === 'TensorList') {
    const items = dims.slice(0, MAX_ITEMS).flatMap((own, i) => shapeOf(own, strides?.[i]) ?? []);
    return { kind: 'tensors', items: items.length === dims.length ? items : [] };
  }
  const [type, shape] = [typeOfCppName(typeName), shapeOf(dims, strides)];
  return type && shape ? { kind: 'tensor', type, ...shape } : { kind: 'unreadable' };
}

/** Undefined if the trace was recorded without shapes. */
export function inputsOf(recorded: SliceArguments): Input[] | undefined {
  const { inputTypes, inputDims, inputStrides, concreteInputs } = recorded;
  if (!inputTypes || inputTypes.length !== inputDims?.length) return undefined;
  if (inputTypes.length > MAX_INPUTS) return [{ kind: 'unreadable' }];
  return inputTypes.map((type, i) =>
    inputOf(type, inputDims[i]!, inputStrides?.[i], concreteInputs?.[i] ?? ''),
  );
}

function shortened(parts: readonly string[], most: number): string {
  return [...parts.slice(0, most), ...(parts.length > most ? [`${parts.length - most} more`] : [])].join(
    ', ',
  );
}

const dimsText = ({ dims }: Shape): string => `[${dims.join(', ')}]`;

/**
 * The tensors among the inputs, as in `bfloat16[8, 512], float32[512]`. A tensor without dimensions is left out
 * beside others, since it is usually a Python number or a seed.
 */
export function shapesText(inputs: readonly Input[]): string {
  const hasDims = inputs.some((input) => isTensor(input) && input.dims.length > 0);
  const parts = inputs.flatMap((input) => {
    if (isTensor(input)) return hasDims && input.dims.length === 0 ? [] : input.type.name + dimsText(input);
    if (input.kind === 'indices') return input.items.map((index) => index.type.name + dimsText(index));
    if (input.kind !== 'tensors' || input.items.length === 0) return [];
    return `(${shortened(input.items.map(dimsText), MAX_SHOWN_ITEMS)})`;
  });
  return shortened(parts, MAX_SHOWN_TENSORS);
}

/** The dimensions from the outermost in memory to the innermost. Undefined if the elements are not packed. */
export function orderInMemory({ dims, strides }: Shape): number[] | undefined {
  const axes = dims.map((_, axis) => axis);
  const isPackedIn = (order: readonly number[]): boolean =>
    order.every(
      (axis, i) =>
        dims[axis] === 1 || strides?.[axis] === product(order.slice(i + 1).map((inner) => dims[inner]!)),
    );
  if (!strides || dims.includes(0) || isPackedIn(axes)) return axes;
  const order = axes.sort((a, b) => strides[b]! - strides[a]!);
  return isPackedIn(order) ? order : undefined;
}

function layoutOf(shape: Shape): string {
  const order = orderInMemory(shape);
  if (!order)
    return shape.strides?.some((stride, i) => stride === 0 && shape.dims[i] !== 1) ? 'broadcast' : 'strided';
  if (order.every((axis, i) => axis === i)) return 'contiguous';
  return order.length === 2 ? 'transposed' : 'permuted';
}

/** A word for each tensor's layout, as in `contiguous, transposed`. Undefined if all are contiguous. */
export function layoutText(inputs: readonly Input[]): string | undefined {
  const words = inputs.flatMap((input) => (isTensor(input) && input.dims.length > 0 ? layoutOf(input) : []));
  return words.every((word) => word === 'contiguous') ? undefined : shortened(words, MAX_SHOWN_TENSORS);
}
