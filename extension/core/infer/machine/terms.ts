// Numbers that remember their formula, so that a launch can be written in the program's own variables.
import type { Buffer } from './values';

/** A value in the program that another run may set differently. */
export interface Choice {
  readonly key: string;
  /** `open` has no value in the code, `default` has one that input may replace, and `fixed` is a constant. */
  readonly kind: 'open' | 'default' | 'fixed';
}

export interface Term {
  readonly kind: 'number';
  readonly value: number;
  readonly isFloat: boolean;
  /** An operator, a function or cast of the annotation language, or `literal`, `text` or `variable`. */
  readonly op: string;
  readonly args: readonly Term[];
  /**
   * A variable's name, or the whole of a `text`. An open size is named after the first variable that holds
   * it.
   */
  name?: string;
  isNameless?: boolean;
  readonly choice?: Choice;
  /** For a `sizeof`, whether its value is only a placeholder. The compiler evaluates the text. */
  readonly isEstimate?: boolean;
  /** The buffers of integers that it was loaded from. */
  readonly sources?: readonly Buffer[] | undefined;
}

export function literal(value: number, isFloat = false): Term {
  return { kind: 'number', value, isFloat, op: 'literal', args: [] };
}

/** Such as `SM_COUNT` or `sizeof(float)`. */
export function spelled(name: string, value: number): Term {
  return { ...literal(value), op: 'text', name };
}

export function variable(name: string, definition: Term, choice?: Choice): Term {
  return {
    ...literal(definition.value, definition.isFloat),
    op: 'variable',
    name,
    args: [definition],
    ...(choice && { choice }),
  };
}

const onBits =
  (apply: (a: bigint, b: bigint) => bigint) =>
  (a: number, b: number): number =>
    Number(BigInt.asIntN(64, apply(BigInt(Math.trunc(a)), BigInt(Math.trunc(b)))));

const OPERATIONS: Record<string, (...args: [number, number, number]) => number | boolean> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
  '%': (a, b) => a % b,
  '<<': (a, b) => a * 2 ** b,
  '>>': (a, b) => Math.floor(a / 2 ** b),
  '&': onBits((a, b) => a & b),
  '|': onBits((a, b) => a | b),
  '^': onBits((a, b) => a ^ b),
  '<': (a, b) => a < b,
  '<=': (a, b) => a <= b,
  '>': (a, b) => a > b,
  '>=': (a, b) => a >= b,
  '==': (a, b) => a === b,
  '!=': (a, b) => a !== b,
  '&&': (a, b) => a !== 0 && b !== 0,
  '||': (a, b) => a !== 0 || b !== 0,
  '?': (condition, a, b) => (condition === 0 ? b : a),
  '!': (a) => a === 0,
  '~': (a) => -a - 1,
  negate: (a) => -a,
  '(long)': Math.trunc,
  '(double)': (a) => a,
  cdiv: (a, b) => Math.ceil(a / b),
  min: (a, b) => Math.min(a, b),
  max: (a, b) => Math.max(a, b),
  sqrt: Math.sqrt,
  ceil: Math.ceil,
  floor: Math.floor,
  log2: Math.log2,
  pow: Math.pow,
};

export const isCondition = ({ op }: Term): boolean => /^(?:[<>]=?|[=!]=|&&|\|\||!)$/.test(op);

function compute(op: string, values: readonly number[], isFloat: boolean): number {
  const [a = NaN, b = NaN, c = NaN] = values;
  const value =
    isFloat || values.every(Number.isFinite) || op.includes('=') || op === '<' || op === '>'
      ? Number(OPERATIONS[op]?.(a, b, c) ?? NaN)
      : NaN;
  return (isFloat ? value : Math.trunc(value)) + 0;
}

/** A formula with more parts is replaced by its value, since one such as a hash's doubles at each step. */
const MAX_PARTS = 5000;
const parts = new WeakMap<Term, number>();

function partsIn(term: Term): number {
  if (term.args.length === 0) return 1;
  const count = parts.get(term) ?? term.args.reduce((sum, arg) => sum + partsIn(arg), 1);
  parts.set(term, count);
  return count;
}

/** Undefined where C++ gives no number, as in a division by zero. */
export function apply(op: string, ...args: Term[]): Term | undefined {
  const isFloat =
    /^(?:sqrt|ceil|floor|log2|pow|\(double\))$/.test(op) ||
    (/^(?:[-+*/?]|min|max|negate)$/.test(op) && args.slice(op === '?' ? 1 : 0).some((arg) => arg.isFloat));
  const value = compute(
    op,
    args.map((arg) => arg.value),
    isFloat,
  );
  if (isFloat ? Number.isNaN(value) : !Number.isFinite(value)) return undefined;
  const sources = args.some((arg) => arg.sources)
    ? [...new Set(args.flatMap((arg) => arg.sources ?? []))]
    : undefined;
  if (args.every((arg) => arg.op === 'literal') || args.some((arg) => partsIn(arg) > MAX_PARTS))
    return { ...literal(value, isFloat), sources };

  const [a, b] = args;
  if (/^[=!]=$/.test(op) && b && !sources && isSameTerm(a, b)) return literal(value);
  const is = (term: Term | undefined, number: number): boolean =>
    term?.op === 'literal' && term.value === number && !term.isFloat && !term.sources;
  if (a && ((/^[-+]$/.test(op) && is(b, 0)) || (/^[*/]$/.test(op) && is(b, 1)))) return a;
  if (b && ((op === '+' && is(a, 0)) || (op === '*' && is(a, 1)))) return b;
  const extreme = op === '?' ? extremeOf(args) : undefined;
  if (extreme) return { kind: 'number', value, isFloat, op: extreme, args: args.slice(1), sources };
  const remainder = op === '?' ? remainderRoundedUp(args) : undefined;
  if (remainder) return { ...remainder, op: 'cdiv', value };
  const dividend = op === '/' && !isFloat && a && b && roundedUp(a, b);
  return dividend
    ? { kind: 'number', value, isFloat, op: 'cdiv', args: [dividend, b], sources }
    : { kind: 'number', value, isFloat, op, args, sources };
}

/** Like `apply`, for operations that always give a number. */
export function combine(op: string, first: Term, ...rest: Term[]): Term {
  return rest.reduce((left, right) => apply(op, left, right) ?? literal(0), first);
}

function isSameTerm(a: Term | undefined, b: Term): boolean {
  if (a === b) return true;
  return (
    a?.op === b.op &&
    a.value === b.value &&
    a.op !== 'variable' &&
    a.name === b.name &&
    b.args.every((arg, i) => isSameTerm(a.args[i], arg))
  );
}

/** The `n` of `(n + d - 1) / d`. */
function roundedUp({ op, args: [left, right], value }: Term, divisor: Term): Term | undefined {
  if (value <= 0 || !right) return undefined;
  if (op === '-' && isSameTerm(right, literal(1)) && left?.op === '+' && isSameTerm(left.args[1], divisor))
    return left.args[0];
  if (
    op === '+' &&
    right.op === '-' &&
    isSameTerm(right.args[0], divisor) &&
    isSameTerm(right.args[1], literal(1))
  )
    return left;
  return op === '+' && divisor.op === 'literal' && isSameTerm(right, literal(divisor.value - 1))
    ? left
    : undefined;
}

/** `min` for `a < b ? a : b`, and so on. */
function extremeOf([condition, first, second]: readonly Term[]): string | undefined {
  const [left, right] = condition?.args ?? [];
  if (!condition || !first || !second || !/^[<>]=?$/.test(condition.op)) return undefined;
  const isStraight = isSameTerm(left, first) && isSameTerm(right, second);
  if (!isStraight && !(isSameTerm(left, second) && isSameTerm(right, first))) return undefined;
  return condition.op.startsWith('<') === isStraight ? 'min' : 'max';
}

/** The `n % d` of `n % d != 0 ? n / d + 1 : n / d`. */
function remainderRoundedUp([condition, ...sides]: readonly Term[]): Term | undefined {
  const [up, down] = condition?.op === '==' ? sides.toReversed() : sides;
  const remainder =
    /^[=!]=$/.test(condition?.op ?? '') && condition && isSameTerm(condition.args[1], literal(0))
      ? condition.args[0]
      : condition;
  const isQuotient = (term: Term | undefined): boolean =>
    term?.op === '/' && term.args.every((arg, i) => isSameTerm(remainder?.args[i], arg));
  const isOneMore = up?.op === '+' && isQuotient(up.args[0]) && isSameTerm(up.args[1], literal(1));
  return remainder?.op === '%' && remainder.value >= 0 && isOneMore && isQuotient(down)
    ? remainder
    : undefined;
}

/** Turns a number of bytes into a number of elements, cancelling the element size where it is a factor. */
export function dividedBy(bytes: Term, size: Term): Term {
  const cancel = (term: Term): Term | undefined => {
    const [a, b] = term.args;
    const isSame = term.isEstimate || size.isEstimate ? term.name === size.name : term.value === size.value;
    if (term.op === 'text' && isSame && term.name?.startsWith('sizeof')) return literal(1);
    if (term.op === 'variable' && a) return cancel(a);
    if (!a || !b || !/^[+*]$/.test(term.op)) return undefined;
    const [left, right] = [a, b].map((part) =>
      part.op === 'literal' && part.value === 0 ? part : cancel(part),
    );
    if (term.op === '+') return left && right && combine('+', left, right);
    return right ? combine('*', a, right) : left && combine('*', left, b);
  };
  const isNumber = !size.isEstimate && (bytes.op === 'literal' || size.value === 1);
  const divisor = isNumber ? literal(size.value) : size;
  if (bytes.op === 'literal' && bytes.value === 0) return bytes;
  return cancel(bytes) ?? combine('/', bytes, divisor);
}

const leaves = new WeakMap<Term, readonly Term[]>();

/** The variables in a term that are not derived from other variables. */
export function choicesIn(term: Term): readonly Term[] {
  if (term.choice) return [term];
  if (term.args.length === 0) return [];
  const found = leaves.get(term) ?? [...new Set(term.args.flatMap(choicesIn))];
  leaves.set(term, found);
  return found;
}

/** Whether the choice is a divisor anywhere in the term, such as a width that splits a flat index. */
export function dividesBy(term: Term, key: string, seen = new Set<Term>()): boolean {
  const has = (part: Term | undefined): boolean =>
    part !== undefined && choicesIn(part).some(({ choice }) => choice?.key === key);
  if (seen.has(term) || !has(term)) return false;
  seen.add(term);
  return (
    (/^(?:[/%]|cdiv)$/.test(term.op) && has(term.args[1])) ||
    term.args.some((arg) => dividesBy(arg, key, seen))
  );
}

const estimates = new WeakMap<Term, readonly Term[]>();

/** The sizes in a term that only the compiler knows. */
export function estimatesIn(term: Term): readonly Term[] {
  if (term.isEstimate) return [term];
  if (term.args.length === 0) return [];
  const found = estimates.get(term) ?? [...new Set(term.args.flatMap(estimatesIn))];
  estimates.set(term, found);
  return found;
}

/** The value that a term would have with the given values for its choices. */
export function valueWith(
  term: Term,
  choices: ReadonlyMap<string, number>,
  known = new Map<Term, number>(),
): number {
  if (term.choice) return choices.get(term.choice.key) ?? term.value;
  if (choicesIn(term).length === 0) return term.value;
  const values = known.has(term) ? [] : term.args.map((arg) => valueWith(arg, choices, known));
  const value =
    known.get(term) ?? (term.op === 'variable' ? (values[0] ?? NaN) : compute(term.op, values, term.isFloat));
  known.set(term, value);
  return value;
}
