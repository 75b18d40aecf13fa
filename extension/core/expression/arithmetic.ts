import { integerRange, isFloat, readScalar, writeScalar, type Scalar } from '../compile/scalars';
import type { Span } from '../source/tokens';
import { AnnotationError } from './errors';
import type { Numeric, Typed } from './syntax';

export function isTrue(value: Numeric): boolean {
  return value !== 0 && value !== 0n;
}

/** Integers cover both 64-bit types. Leaving that range is an error, where C would go on quietly. */
function checked(value: bigint, span: Span): bigint {
  if (value < -(2n ** 63n) || value >= 2n ** 64n)
    throw new AnnotationError('The result does not fit in 64 bits.', span);
  return value;
}

/** A double that is whole, such as `1e6`, counts as an integer. */
export function toInteger(value: Numeric, what: string, span: Span): bigint {
  if (typeof value === 'bigint') return value;
  if (!Number.isInteger(value))
    throw new AnnotationError(`${what} must be a whole number, not ${value}.`, span);
  return checked(BigInt(value), span);
}

export function applyUnary(operator: string, value: Numeric, span: Span): Numeric {
  if (operator === '~')
    return checked(~BigInt.asIntN(64, toInteger(value, 'The operand of `~`', span)), span);
  if (operator === '+') return value;
  return typeof value === 'bigint' ? checked(-value, span) : -value;
}

const COMPARISONS = new Map<string, (a: Numeric, b: Numeric) => boolean>([
  ['<', (a, b) => a < b],
  ['<=', (a, b) => a <= b],
  ['>', (a, b) => a > b],
  ['>=', (a, b) => a >= b],
  ['==', (a, b) => a <= b && a >= b],
  ['!=', (a, b) => !(a <= b && a >= b)],
]);

const ON_DOUBLES = new Map<string, (a: number, b: number) => number>([
  ['+', (a, b) => a + b],
  ['-', (a, b) => a - b],
  ['*', (a, b) => a * b],
  ['/', (a, b) => a / b],
]);

const ON_INTEGERS = new Map<string, (a: bigint, b: bigint) => bigint>([
  ['+', (a, b) => a + b],
  ['-', (a, b) => a - b],
  ['*', (a, b) => a * b],
  ['/', (a, b) => a / b],
  ['%', (a, b) => a % b],
  ['<<', (a, b) => a << b],
  ['>>', (a, b) => a >> b],
  ['&', (a, b) => a & b],
  ['|', (a, b) => a | b],
  ['^', (a, b) => a ^ b],
]);

export function applyBinary(operator: string, left: Numeric, right: Numeric, span: Span): Numeric | boolean {
  const compare = COMPARISONS.get(operator);
  if (compare) return compare(left, right);
  const onDoubles = ON_DOUBLES.get(operator);
  if (onDoubles && (typeof left === 'number' || typeof right === 'number'))
    return onDoubles(Number(left), Number(right));

  const [a, b] = [left, right].map((value) => toInteger(value, `An operand of \`${operator}\``, span)) as [
    bigint,
    bigint,
  ];
  if (/[/%]/.test(operator) && b === 0n) throw new AnnotationError('Division by zero.', span);
  if (/<<|>>/.test(operator) && (b < 0n || b > 63n))
    throw new AnnotationError(`A shift must be by 0 to 63, not ${b}.`, span);
  const onIntegers = ON_INTEGERS.get(operator);
  if (!onIntegers) throw new AnnotationError(`\`${operator}\` is not an operator.`, span);
  return checked(onIntegers(a, b), span);
}

/**
 * The result of an operator, in the type that C would give it. A float stays a float. An integer
 * keeps its suffix, but never wraps, except that `~0u` and `-1u` are masks as wide as they say.
 */
export function withTypeOf(operands: readonly Typed[], value: Numeric): Typed {
  if (typeof value === 'number') {
    const isSingle = operands.every((operand) => typeof operand.value === 'bigint' || operand.suffix === 'f');
    return isSingle ? { value: Math.fround(value), suffix: 'f' } : { value };
  }
  const suffix = ['ull', 'll', 'u'].find((wanted) => operands.some((operand) => operand.suffix === wanted));
  if (value >= 0n || !suffix?.startsWith('u')) return { value, suffix };
  return operands.length === 1
    ? { value: BigInt.asUintN(suffix === 'u' ? 32 : 64, value), suffix }
    : { value };
}

export function suffixOf(scalar: Scalar): string | undefined {
  const suffixes: Partial<Record<Scalar, string>> = { u32: 'u', i64: 'll', u64: 'ull', f32: 'f' };
  return suffixes[scalar];
}

export function divideRoundingUp(a: bigint, b: bigint, span: Span): bigint {
  if (b === 0n) throw new AnnotationError('Division by zero.', span);
  return a / b + (a % b !== 0n && a < 0n === b < 0n ? 1n : 0n);
}

/** An explicit cast, which truncates and wraps as in C. */
export function castNumber(value: Numeric, scalar: Scalar, span: Span): Numeric {
  if (scalar === 'bool') return isTrue(value) ? 1n : 0n;
  if (isFloat(scalar)) {
    const view = new DataView(new ArrayBuffer(8));
    if (!writeScalar(view, 0, scalar, value))
      throw new AnnotationError(`${value} is too large for this type.`, span);
    return readScalar(view, 0, scalar);
  }
  const whole = toInteger(typeof value === 'number' ? Math.trunc(value) : value, 'The value', span);
  const [low, high] = integerRange(scalar);
  const values = high - low + 1n;
  return ((((whole - low) % values) + values) % values) + low;
}
