// Chooses values for an operator's tensors that it accepts, and for which it has one right answer.
import { product, type Tensor } from '../inputs';
import { elementsOf, expectThat, type OperatorCall } from '../operatorCall';
import { ON_GPU, tensorCode, tupleCode, type Values } from './expressions';

/** Operators that give NaN, or divide by almost nothing, for some of the usual values. */
const NEEDS_POSITIVE =
  /^(?:_foreach_)?(?:log(?:2|10|1p)?|r?sqrt|reciprocal|pow|div|addcdiv|floor_divide|remainder|fmod|xlogy|asin|acos|atanh|erfinv|lgamma|digamma|bernoulli|binary_cross_entropy\w*)_?$/;
const POSITIVE_PARAMETERS =
  /^(?:scale\w*|\w*squares|state_steps|rstd|running_var|total_weight|lr|grad_scale)$/;
/** Where an index is repeated, these keep whichever value is written last. */
const NEEDS_DISTINCT = /^(?:scatter|index_copy)_?$/;
/** Grouped products need each group to start at a multiple of 16 bytes, and FP8 has one byte. */
const GROUP_ALIGNMENT = 16;

const counting = (count: number, { type }: Tensor): string =>
  `torch.arange(${count}, dtype=torch.${type.name}, ${ON_GPU})`;

function indexBound(call: OperatorCall): number {
  if (call.has('num_weights')) return call.number('num_weights');
  const x = call.tensor('x');
  return x.dims[call.has('dim') ? call.dimension('dim', x) : 0] ?? 1;
}

function distinctIndex(call: OperatorCall, index: Tensor): string {
  const axis = call.name.startsWith('scatter') ? call.dimension('dim', index) : 0;
  const [bound, count] = [indexBound(call), index.dims[axis] ?? 1];
  expectThat(bound > 0);
  const drawn =
    count <= bound
      ? `torch.randperm(${bound}, dtype=torch.${index.type.name}, ${ON_GPU})[:${count}]`
      : `(${counting(count, index)} % ${bound})`;
  if (index.dims.length === 1) return drawn;
  const alone = index.dims.map((size, i) => (i === axis ? size : 1));
  const packed = index.strides?.includes(0) ? '' : '.contiguous()';
  return `${drawn}.view(${tupleCode(alone)}).expand(${tupleCode(index.dims)})${packed}`;
}

/** Groups of about equal size, which end where the operand does. */
function offsets(call: OperatorCall, offs: Tensor): string {
  const [a, b] = [call.tensor('a').dims, call.tensor('b').dims];
  const total = a.length === 3 ? b[1]! : b.length === 3 ? a[0]! : a[1]!;
  const groups = elementsOf(offs);
  expectThat(groups > 0);
  const size = GROUP_ALIGNMENT * Math.floor(total / groups / GROUP_ALIGNMENT);
  return `${total} - ${size} * ${counting(groups, offs)}.flip(0)`;
}

/** The `nth` index of `x[indices]`. To write, the indices together count through the elements. */
function listedIndex(call: OperatorCall, index: Tensor, nth: number): string {
  const indices = call.input('indices');
  expectThat(indices.kind === 'indices');
  const [below = 0, ...later] = call
    .tensor('x')
    .dims.slice(indices.firstAxis + nth, indices.firstAxis + indices.items.length);
  if (call.name === 'index') return tensorCode(index, { below });
  return `(${counting(elementsOf(index), index)} // ${product(later)} % ${below}).view(${tupleCode(index.dims)})`;
}

function valuesOf(call: OperatorCall, name: string): Values {
  if (name === 'index') return { below: indexBound(call) };
  if (name === 'found_inf') return 'zero';
  if (call.name.startsWith('nll_loss')) {
    const { dims } = call.tensor('x');
    if (name === 'target') return { below: dims[1] ?? dims[0] ?? 0 };
    if (name === 'weight') return 'positive';
  }
  return NEEDS_POSITIVE.test(call.name) || POSITIVE_PARAMETERS.test(name) ? 'positive' : 'any';
}

/** An expression for a parameter's tensor, or for the `nth` of its list. */
export function argumentCode(call: OperatorCall, name: string, tensor: Tensor, nth: number): string {
  if (name === 'offs') return offsets(call, tensor);
  if (name === 'indices') return listedIndex(call, tensor, nth);
  if (name === 'index' && NEEDS_DISTINCT.test(call.name)) return distinctIndex(call, tensor);
  return tensorCode(tensor, valuesOf(call, name));
}
