// Models as much of a torch tensor as an extension's wrapper needs. It is contiguous, and its sizes may be
// open.
import type { Syntax } from '../parsing/syntax';
import { combine, literal, type Term } from '../machine/terms';
import {
  ANY,
  asNumber,
  newBuffer,
  startOf,
  UNKNOWN,
  type Callable,
  type Contents,
  type Tensor,
  type Value,
} from '../machine/values';
import { filledWith } from './contents';
import type { HostInterpreter } from './interpreter';

/** The size of the dimensions in front of a matrix, such as the batch and the heads. */
const OUTER_SIZE = 8;
const MAX_RANK = 8;

export function openTensor(name: string, key: string): Tensor {
  return { kind: 'tensor', name, key, buffer: newBuffer(undefined, { kind: 'unknown' }), sizes: undefined };
}

const known = new WeakMap<Tensor, { rank: Term; sizes: readonly Term[] }>();

/** A tensor has the least rank that the code has asked of it. */
function shapeOf(
  host: HostInterpreter,
  tensor: Tensor,
  leastRank = 1,
): { rank: Term; sizes: readonly Term[] } {
  const { name, key, sizes } = tensor;
  if (sizes) return { rank: literal(sizes.length), sizes };
  const rank = known.get(tensor)?.rank ?? host.chosen(`${name}_rank`, `${key} rank`, 'default', literal(1));
  if (rank.value < leastRank && leastRank <= MAX_RANK) host.choices.set(`${key} rank`, leastRank);
  const shape = known.get(tensor) ?? {
    rank,
    sizes: Array.from({ length: Math.min(rank.value, MAX_RANK) }, (_, i): Term => {
      const size = literal(i < rank.value - 2 ? OUTER_SIZE : host.choices.size);
      return {
        ...host.chosen(rank.value === 1 ? `${name}_size` : `${name}_size${i}`, `${key} ${i}`, 'open', size),
        isNameless: true,
      };
    }),
  };
  known.set(tensor, shape);
  return shape;
}

const productOf = (sizes: readonly Term[]): Term => combine('*', literal(1), ...sizes);

function sizesIn(value: Value | undefined): readonly Term[] | undefined {
  const items = value?.kind === 'list' ? value.items : value ? [value] : [];
  const sizes = items.flatMap((item) => asNumber(item) ?? []);
  return sizes.length === items.length && sizes.every(({ value: size }) => size > 0) ? sizes : undefined;
}

function made(sizes: readonly Term[] | undefined, maker: string, key: string): Value {
  const contents: Contents = maker.includes('zeros')
    ? filledWith(literal(0), 1)
    : { kind: maker.includes('empty') ? 'unset' : 'unknown' };
  return sizes
    ? {
        kind: 'tensor',
        name: 'out',
        key,
        sizes,
        buffer: { ...newBuffer(undefined, contents), count: productOf(sizes) },
      }
    : UNKNOWN;
}

function callMethod(
  host: HostInterpreter,
  tensor: Tensor,
  { name, templateArguments: [type] = [] }: Callable,
  args: readonly Value[],
  node: Syntax,
): Value {
  const [first] = args;
  const index = asNumber(first)?.value;
  if (/^(?:mutable_|const_)?data(?:_ptr)?$/.test(name))
    return startOf(tensor.buffer, type?.kind === 'type' ? type : ANY);
  if (/^(?:contiguous|to|cuda|detach|value)$/.test(name)) return tensor;
  if (/^(?:is_cuda|is_contiguous|defined|has_value)$/.test(name)) return literal(1);
  if (name === 'dim' || name === 'ndimension') return shapeOf(host, tensor).rank;
  if (name === 'numel') return (tensor.buffer.count = productOf(shapeOf(host, tensor).sizes));
  if ((name === 'size' || name === 'stride') && index !== undefined) {
    const { sizes } = shapeOf(host, tensor, index < 0 ? Math.max(-index, 2) : index + 1);
    return (
      (name === 'size'
        ? sizes.at(index)
        : productOf(sizes.slice((index < 0 ? sizes.length + index : index) + 1))) ?? UNKNOWN
    );
  }
  if (name === 'sizes') return { kind: 'list', items: shapeOf(host, tensor, 2).sizes };
  if (name === 'zero_') tensor.buffer.contents = filledWith(literal(0), 1);
  if (/^new_(?:zeros|empty|ones|full)$/.test(name)) return made(sizesIn(first), name, host.keyOf(node, name));
  return name === 'clone' ? made(shapeOf(host, tensor).sizes, name, host.keyOf(node, name)) : UNKNOWN;
}

export function callTorch(
  host: HostInterpreter,
  callee: Callable,
  args: readonly Value[],
  node: Syntax,
): Value | undefined {
  const { name, self } = callee;
  const [first] = args;
  if (self?.kind === 'tensor') return callMethod(host, self, callee, args, node);
  if (self || !/^(?:zeros|empty|ones|full|randn?)(?:_like)?$/.test(name) || !first) return undefined;
  return made(
    first.kind === 'tensor' ? shapeOf(host, first).sizes : sizesIn(first),
    name,
    host.keyOf(node, name),
  );
}
