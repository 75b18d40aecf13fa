// Operators that compute each element by itself, with PyTorch's rules for broadcasting and for types.
import { sum } from '../../../aggregation';
import { BOOL, FLOAT32, INT64, promoted, rankOfKind, typeOfSize, type ElementType } from '../elementTypes';
import { isScalar, isTensor, product, type Tensor } from '../inputs';
import {
  distinctBytes,
  elementsOf,
  expectThat,
  type Definition,
  type Definitions,
  type OperatorCall,
  type Work,
} from '../operatorCall';

const TYPE_OF_NUMBER = { bool: BOOL, integer: INT64, float: FLOAT32 };
const TAKES_NUMBERS = /^(?:add|r?sub|mul|div|floor_divide|remainder|fmod|bitwise_(?:and|x?or))_?$/;

/** Arithmetic records a Python number as a tensor without dimensions, of the widest type of its kind. */
export function isPythonNumber(call: OperatorCall, name: string): boolean {
  const [input, other] = [call.input(name), call.input('other')];
  if (!TAKES_NUMBERS.test(call.name) || !isTensor(input) || input.dims.length > 0) return false;
  const isWidest = input.type.name === 'float64' || input.type === INT64;
  return isWidest && (name === 'other' || (isTensor(other) && other.dims.length > 0));
}

function broadcast(tensors: readonly Tensor[]): number[] {
  const rank = Math.max(...tensors.map(({ dims }) => dims.length));
  return Array.from({ length: rank }, (_, i) => {
    const sizes = tensors.map(({ dims }) => dims[dims.length - rank + i] ?? 1).filter((size) => size !== 1);
    expectThat(sizes.every((size) => size === sizes[0]));
    return sizes[0] ?? 1;
  });
}

/** A tensor without dimensions, and after it a number, decides the type only if it is of a higher kind. */
function commonType(tensors: readonly Tensor[], numbers: readonly ElementType[]): ElementType {
  const typesOf = (hasDims: boolean): ElementType[] =>
    tensors.filter(({ dims }) => dims.length > 0 === hasDims).map(({ type }) => type);
  return [typesOf(true), typesOf(false), numbers]
    .flatMap((types) => (types.length > 0 ? types.reduce(promoted) : []))
    .reduce((kept, next) => {
      if (rankOfKind(next) <= rankOfKind(kept)) return kept;
      return kept.kind === 'float' ? (typeOfSize('complex', 2 * kept.bytes) ?? next) : next;
    });
}

type ResultType = (common: ElementType) => ElementType;

function elementwise(call: OperatorCall, resultType: ResultType): Work {
  const [tensors, numbers]: [Tensor[], ElementType[]] = [[], []];
  for (const { name } of call.parameters.filter(({ takes }) => takes === 'anything')) {
    const input = call.input(name);
    if (isScalar(input)) numbers.push(TYPE_OF_NUMBER[input.kind]);
    else if (!isTensor(input)) continue;
    else if (isPythonNumber(call, name)) numbers.push(input.type === INT64 ? INT64 : FLOAT32);
    else tensors.push(input);
  }
  expectThat(tensors.length > 0);
  const type = call.isInPlace
    ? tensors[0]!.type
    : (call.out?.type ?? resultType(commonType(tensors, numbers)));
  return { bytes: sum(tensors.map(distinctBytes)) + product(broadcast(tensors)) * type.bytes };
}

const same: ResultType = (type) => type;
const floating: ResultType = (type) => (rankOfKind(type) < rankOfKind(FLOAT32) ? FLOAT32 : type);
const truth: ResultType = () => BOOL;
const real: ResultType = (type) => (type.kind === 'complex' && typeOfSize('float', type.bytes / 2)) || type;

/** Each of the names also gets its form that works in place. */
function family(names: string, resultType: ResultType, ...signatures: string[]): Definitions[number] {
  return [names.replace(/\w+/g, '$& $&_'), { signatures, work: (call) => elementwise(call, resultType) }];
}

/** Its result is like `x`, with `moreBytes` for each element. */
const mapping = (moreBytes: number, ...signatures: string[]): Definition => ({
  signatures,
  work: (call) => {
    const x = call.tensor('x');
    return { bytes: call.readBytes() + elementsOf(x) * (x.type.bytes + moreBytes) };
  },
});

/** It writes `x` without reading it, so every input counts once. */
const overwriting = (...signatures: string[]): Definition => ({
  signatures,
  work: (call) => ({ bytes: call.readBytes('x') + distinctBytes(call.tensor('x')) }),
});

export const ELEMENTWISE: Definitions = [
  family(
    'neg sign sgn floor ceil round trunc frac bitwise_not relu silu mish hardswish hardsigmoid',
    same,
    'x',
  ),
  family('abs', real, 'x'),
  family('exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal erf erfc erfinv sigmoid', floating, 'x'),
  family('sin cos tan asin acos atan sinh cosh tanh asinh atanh lgamma digamma', floating, 'x'),
  family('logical_not isnan isposinf isneginf signbit', truth, 'x'),
  family('eq ne lt le gt ge logical_and logical_or logical_xor', truth, 'x other'),
  family('add sub rsub', same, 'x other * alpha='),
  family(
    'mul pow remainder fmod floor_divide maximum minimum fmax fmin clamp_min clamp_max',
    same,
    'x other',
  ),
  family('bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift', same, 'x other'),
  ['__lshift__ __rshift__', { signatures: ['x other'], work: (call) => elementwise(call, same) }],
  family('atan2 hypot copysign xlogy logaddexp', floating, 'x other'),
  [
    'div div_',
    {
      signatures: ['x other', 'x other * rounding_mode?'],
      work: (call) => elementwise(call, call.parameters.length > 2 ? same : floating),
    },
  ],
  family('addcmul addcdiv', same, 'x first second * value='),
  family('lerp', same, 'x end weight'),
  family('clamp', same, 'x least most'),
  family('where', same, 'condition x other'),
  family('gelu', same, 'x * approximate?'),
  family('leaky_relu', same, 'x negative_slope='),
  family('hardtanh', same, 'x least= most='),
  family('elu', same, 'x alpha= scale= input_scale='),
  family('softplus', same, 'x beta= threshold='),
  family('threshold', same, 'x threshold= value='),
  family('nan_to_num', same, 'x nan= posinf= neginf='),
  family('_prelu_kernel', same, 'x weight'),
  family('silu_backward mish_backward hardswish_backward hardsigmoid_backward', same, 'grad x'),
  family('sigmoid_backward tanh_backward', same, 'grad y'),
  family('gelu_backward', same, 'grad x * approximate?'),
  family('threshold_backward', same, 'grad x threshold='),
  family('leaky_relu_backward', same, 'grad x negative_slope= is_result='),
  family('hardtanh_backward', same, 'grad x least= most='),
  family('elu_backward', same, 'grad alpha= scale= input_scale= is_result= x'),
  family('softplus_backward', same, 'grad x beta= threshold='),
  family('native_dropout_backward', same, 'grad mask scale='),
  ['native_dropout', mapping(BOOL.bytes, 'x p= train=')],
  ['masked_fill masked_fill_', mapping(0, 'x mask value')],
  ['flip', mapping(0, 'x dims=')],
  ['roll', mapping(0, 'x shifts= dims=')],
  ['copy_', overwriting('x source non_blocking=')],
  ['fill_', overwriting('x value')],
  ['zero_', overwriting('x')],
  ['normal_ uniform_', overwriting('x first= second=')],
  ['bernoulli_ exponential_', overwriting('x p')],
];
