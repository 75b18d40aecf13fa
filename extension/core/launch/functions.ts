import type { Span } from '../source/tokens';
import { divideRoundingUp, toInteger, withTypeOf } from '../expression/arithmetic';
import { AnnotationError } from '../expression/errors';
import type { Dim3 } from './plan';
import { describeValue, type Buffer, type Content, type Value } from './values';
import type { Numeric, Typed } from '../expression/syntax';

export const MAX_AXIS_VALUES = 100_000;

export function tooManyValues(span: Span): AnnotationError {
  return new AnnotationError(`An axis may have ${MAX_AXIS_VALUES} values at most.`, span);
}

/** Takes a value whose symbols the compiler has already resolved. */
export function toNumeric(value: Value): Numeric {
  if (value.kind === 'number') return value.value;
  if (value.kind === 'boolean') return BigInt(value.value);
  throw new AnnotationError(`Expected a number, not \`${describeValue(value)}\`.`, value.span);
}

export function toTyped(value: Value): Typed {
  return value.kind === 'number' ? value : { value: toNumeric(value) };
}

export function toCount(value: Value, what: string, least: number): number {
  const count = toInteger(toNumeric(value), what, value.span);
  if (count < least)
    throw new AnnotationError(`${what} must be at least ${least}, not ${count}.`, value.span);
  if (count > Number.MAX_SAFE_INTEGER)
    throw new AnnotationError(`${what} is too large: ${count}.`, value.span);
  return Number(count);
}

export function toDim3(value: Value, what: string): Dim3 {
  if (value.kind === 'dim3') return value.sizes;
  const items = value.kind === 'list' && !value.names ? value.items : [value];
  if (items.length > 3) throw new AnnotationError(`${what} has at most three dimensions.`, value.span);
  const [x = 1, y = 1, z = 1] = items.map((item) => toCount(item, what, 1));
  return [x, y, z];
}

export interface Builtin<Result> {
  readonly usage: string;
  readonly arity: readonly [least: number, most: number];
  readonly apply: (args: readonly [Value, Value, Value, ...Value[]], span: Span) => Result;
}

export function callBuiltin<Result>(builtin: Builtin<Result>, args: readonly Value[], span: Span): Result {
  const [least, most] = builtin.arity;
  if (args.length < least || args.length > most)
    throw new AnnotationError(`Write this as \`${builtin.usage}\`.`, span);
  return builtin.apply(args as [Value, Value, Value], span);
}

function whole(value: Value): bigint {
  return toInteger(toNumeric(value), 'This argument', value.span);
}

function extreme(name: string, beats: (a: Numeric, b: Numeric) => boolean): [string, Builtin<Content>] {
  const apply = (args: readonly Value[]): Content => {
    const numbers = args.map(toNumeric);
    const best = numbers.reduce((a, b) => (beats(b, a) ? b : a));
    const hasFraction = numbers.some((number) => typeof number === 'number');
    return { kind: 'number', ...withTypeOf(args.map(toTyped), hasFraction ? Number(best) : best) };
  };
  return [name, { usage: `${name}(a, b)`, arity: [2, Infinity], apply }];
}

function real(name: string, compute: (...args: number[]) => number): [string, Builtin<Content>][] {
  const builtin = (round: (value: number) => number, suffix?: string): Builtin<Content> => ({
    usage: `${name}(${compute.length === 1 ? 'x' : 'x, y'})`,
    arity: [compute.length, compute.length],
    apply: (args) => ({
      kind: 'number',
      suffix,
      value: round(compute(...args.map((arg) => Number(toNumeric(arg))))),
    }),
  });
  return [
    [name, builtin(Number)],
    [`${name}f`, builtin(Math.fround, 'f')],
  ];
}

function bufferMaker(maker: Buffer['maker'], parameters: string): [string, Builtin<Content>] {
  const arity = parameters.split(',').length;
  const apply = (args: readonly [Value, ...Value[]], { start, end }: Span): Content => {
    const text = `${maker}(${args.map(describeValue).join(', ')})`;
    const count = maker === 'load' ? undefined : toCount(args[0], "A buffer's length", 1);
    const buffer = { maker, count, args: maker === 'load' ? args : args.slice(1), text, start, end };
    return { kind: 'pointer', buffer, view: undefined, steps: [] };
  };
  return [maker, { usage: `${maker}(${parameters})`, arity: [arity, arity], apply }];
}

export const FUNCTIONS: ReadonlyMap<string, Builtin<Content>> = new Map<string, Builtin<Content>>([
  [
    'cdiv',
    {
      usage: 'cdiv(a, b)',
      arity: [2, 2],
      apply: ([a, b], span) => ({ kind: 'number', value: divideRoundingUp(whole(a), whole(b), span) }),
    },
  ],
  [
    'dim3',
    {
      usage: 'dim3(x, y, z)',
      arity: [1, 3],
      apply: (items, span) => ({
        kind: 'dim3',
        sizes: toDim3(items[0].kind === 'dim3' ? items[0] : { kind: 'list', items, span }, 'A dimension'),
      }),
    },
  ],
  extreme('min', (a, b) => a < b),
  extreme('max', (a, b) => a > b),
  ...real('sqrt', Math.sqrt),
  ...real('ceil', Math.ceil),
  ...real('floor', Math.floor),
  ...real('log2', Math.log2),
  ...real('pow', Math.pow),
  ...(['rand', 'randn', 'zeros', 'ones', 'iota', 'empty'] as const).map((maker) => bufferMaker(maker, 'n')),
  bufferMaker('randint', 'n, low, high'),
  bufferMaker('full', 'n, value'),
  bufferMaker('load', '"file.npy"'),
]);

function steps(low: Numeric, high: Numeric, step: Numeric, span: Span): Numeric[] {
  const exact = typeof low === 'bigint' && typeof high === 'bigint' && typeof step === 'bigint';
  // The slack keeps the end of steps(0.1, 0.3, 0.1), which doubles fall just short of.
  const last = Math.floor((Number(high) - Number(low)) / Number(step) + (exact ? 0 : 1e-9));
  if (!Number.isFinite(last) || last < 0) throw new AnnotationError('This range has no values.', span);
  if (last >= MAX_AXIS_VALUES) throw tooManyValues(span);
  return Array.from({ length: last + 1 }, (_, i) =>
    exact ? low + BigInt(i) * step : Number(low) + i * Number(step),
  );
}

/** The functions that expand to several values inside `sweep`. */
export const RANGES: ReadonlyMap<string, Builtin<Numeric[]>> = new Map<string, Builtin<Numeric[]>>([
  [
    'pow2',
    {
      usage: 'pow2(lowExponent, highExponent)',
      arity: [2, 2],
      apply: ([low, high], span) => {
        const exponents = [whole(low), whole(high)] as const;
        if (exponents.some((exponent) => exponent < 0n || exponent > 62n)) {
          throw new AnnotationError('`pow2` takes exponents from 0 to 62, as in `pow2(10, 20)`.', span);
        }
        return steps(...exponents, exponents[0] <= exponents[1] ? 1n : -1n, span).map(
          (exponent) => 1n << BigInt(exponent),
        );
      },
    },
  ],
  [
    'steps',
    {
      usage: 'steps(low, high, step)',
      arity: [3, 3],
      apply: ([low, high, step], span) => steps(toNumeric(low), toNumeric(high), toNumeric(step), span),
    },
  ],
]);
