import type { Questionnaire } from '../compile/questions';
import { builtinType, type Type } from '../compile/types';
import type { Limits } from '../gpu/gpu';
import { spanOf, spell, type Span, type Token } from '../source/tokens';
import type { Case, Definition } from './annotation';
import {
  applyBinary,
  applyUnary,
  castNumber,
  isTrue,
  suffixOf,
  toInteger,
  withTypeOf,
} from '../expression/arithmetic';
import { all, AnnotationError, mapAll, Pending } from '../expression/errors';
import {
  callBuiltin,
  FUNCTIONS,
  MAX_AXIS_VALUES,
  RANGES,
  toDim3,
  toNumeric,
  toTyped,
  tooManyValues,
} from './functions';
import { MAX_DEFINITION_DEPTH, MAX_OPERATION_DEPTH, requireBounded, tooDeep } from './limits';
import { calledName, type Expression, type Numeric } from '../expression/syntax';
import { describeValue, type Content, type Pointer, type Value } from './values';

type Of<Kind> = Extract<Expression, { kind: Kind }>;

export interface EvaluationContext {
  readonly questionnaire: Questionnaire;
  readonly limits: Limits | undefined;
}

/** The value chosen for each `sweep(...)`. */
export type Point = ReadonlyMap<Expression, Value>;

/** Thrown on meeting an axis that the point has no value for, with the values that it could take. */
export class UnchosenAxis extends Error {
  constructor(
    readonly axis: Expression,
    readonly values: readonly Value[],
  ) {
    super();
  }
}

const VECTOR_MAKERS =
  /^(?:make_(?:[a-z]+[1-4]|bfloat162|cu\w*Complex)|(?:__)?(?:half|nv_bfloat16)2|__floats2(?:half|bfloat16)2_rn)$/;

const CONSTANTS = new Map<string, Content>([
  ['true', { kind: 'boolean', value: true }],
  ['false', { kind: 'boolean', value: false }],
  ['nullptr', { kind: 'null' }],
  ['NULL', { kind: 'null' }],
  ['INFINITY', { kind: 'number', value: Infinity }],
  ['NAN', { kind: 'number', value: NaN }],
]);
const GPU_SIZES = new Map<string, keyof Limits>([
  ['SM_COUNT', 'smCount'],
  ['MAX_THREADS_PER_SM', 'maxThreadsPerSm'],
  ['L2_BYTES', 'l2Bytes'],
]);

/** These kinds of expression hand a variable's number on without computing with it. */
const PASSING_ON = new Set<Expression['kind']>(['name', 'braces', 'cast']);

/** Evaluates a case's expressions at one point. What it does not know, it asks the compiler. */
export class Evaluator {
  /** The names from which something else was computed, or that went into C++ text. */
  readonly computedWith = new Set<string>();
  private readonly values = new Map<Definition, Value>();
  private readonly resolved = new Map<string, Content>();
  private readonly active: Definition[] = [];
  /** The definitions that wait for the compiler. Retrying one at each use would take exponential time. */
  private readonly pending = new Set<Definition>();
  private depth = 0;

  constructor(
    private readonly target: Case,
    private readonly context: EvaluationContext,
    private readonly point: Point,
  ) {}

  /** The value of a name that the case assigns. */
  variable(name: string, span?: Span): Value | undefined {
    let definition = this.target.definitions.get(name);
    // Inside its own definition, a name means what it meant before.
    const current = this.active.at(-1);
    if (current?.name === name) definition = current.replaces;
    if (!definition) return undefined;
    const known = this.values.get(definition);
    if (known) return known;
    if (this.pending.has(definition)) throw new Pending();
    if (this.active.includes(definition) || this.active.length > MAX_DEFINITION_DEPTH) {
      throw new AnnotationError(
        `\`${name}\` depends on itself, or on over ${MAX_DEFINITION_DEPTH} others in a row.`,
        span ?? definition.nameSpan,
      );
    }
    this.active.push(definition);
    try {
      const value = this.heldBy(name, this.evaluate(definition.value));
      if (value.kind === 'pointer') value.buffer.variableName ??= name;
      this.values.set(definition, value);
      return value;
    } catch (error) {
      if (error instanceof Pending && this.depth > 0) this.pending.add(definition);
      throw error;
    } finally {
      this.active.pop();
    }
  }

  private heldBy(variable: string, value: Value): Value {
    if (value.kind !== 'number') return value;
    if (value.variable !== undefined) this.computedWith.add(value.variable);
    return { ...value, variable };
  }

  /** Evaluates an expression. A symbol is left unresolved, since it may be a type. */
  evaluate(node: Expression): Value {
    if (this.depth === MAX_OPERATION_DEPTH) throw tooDeep(node);
    this.depth++;
    try {
      if (!PASSING_ON.has(node.kind)) for (const { text } of node.tokens) this.computedWith.add(text);
      const content = this.contentOf(node);
      requireBounded(content, node);
      return { span: { start: node.start, end: node.end }, ...content };
    } finally {
      // Forget the pending definitions, since the compiler may answer before the next expression.
      if (--this.depth === 0 && this.pending.size > 0) this.pending.clear();
    }
  }

  /** The value, with the compiler's constant in place of each symbol. */
  resolve(value: Value): Value {
    if (value.kind === 'list') return { ...value, items: mapAll(value.items, (item) => this.resolve(item)) };
    if (value.kind !== 'symbol') return value;
    const { text, span } = value;
    if (builtinType(text)) throw new AnnotationError(`Expected a value, not the type \`${text}\`.`, span);
    const answer = this.context.questionnaire.ask({ kind: 'constant', text, span });
    const content: Content =
      'bytes' in answer
        ? objectContent(text, answer.typeName, answer.bytes)
        : { kind: 'number', value: answer.value, suffix: suffixOf(answer.scalar) };
    this.resolved.set(text, content);
    return { ...content, span };
  }

  /** Like `resolve`, but asks nothing new. */
  resolveIfKnown(value: Value): Content {
    return (value.kind === 'symbol' ? this.resolved.get(value.text) : undefined) ?? value;
  }

  valueOf(node: Expression): Value {
    return this.resolve(this.evaluate(node));
  }

  isTrue(node: Expression): boolean {
    return isTrue(this.number(node));
  }

  /** The value as C++, for a template argument or a macro. */
  toSource(value: Value): string {
    if (value.kind === 'number' && value.variable !== undefined) this.computedWith.add(value.variable);
    if (value.kind === 'pointer')
      throw new AnnotationError('A buffer cannot be used at compile time.', value.span);
    const hasSuffix = value.kind === 'number' && typeof value.value === 'bigint';
    return describeValue(value) + (hasSuffix ? (value.suffix ?? '') : '');
  }

  /** The value as an annotation in another file could write it. */
  spell(value: Value): string {
    if (value.kind === 'pointer') return describeValue(value);
    const known = { ...this.resolveIfKnown(value), span: value.span };
    return this.toSource(known.kind === 'number' ? { ...known, variable: undefined } : known);
  }

  /** An evaluator that sees the source's names and none of the annotation's variables. */
  withoutVariables(): Evaluator {
    return new Evaluator({ ...this.target, definitions: new Map() }, this.context, this.point);
  }

  typeOf(text: string, span: Span): Type {
    return builtinType(text) ?? this.context.questionnaire.ask({ kind: 'type', text, span });
  }

  private number(node: Expression): Numeric {
    return toNumeric(this.valueOf(node));
  }

  private contentOf(node: Expression): Content {
    switch (node.kind) {
      case 'number':
        return { kind: 'number', value: node.value, suffix: node.suffix };
      case 'string':
        return { kind: 'string', text: node.value };
      case 'name':
        return this.named(node.name, node);
      case 'source':
        return { kind: 'symbol', text: this.substitute(node.tokens) };
      case 'braces':
        return { kind: 'list', items: mapAll(node.items, (item) => this.evaluate(item)), names: node.names };
      case 'conditional':
        return this.evaluate(this.isTrue(node.condition) ? node.whenTrue : node.whenFalse);
      case 'sizeof':
        return this.sizeOf(node);
      case 'cast':
        return this.cast(this.substitute(node.type), spanOf(node.type), node.operand);
      case 'member':
        return this.member(node);
      case 'index':
        return this.index(node);
      case 'unary':
        return this.unary(node);
      case 'binary':
        return this.binary(node);
      case 'call':
        return this.call(node);
    }
  }

  private named(name: string, { start, end }: Span): Content {
    const span = { start, end };
    const value = this.variable(name, span);
    // An error about an unknown name points to where it is written, and one about a value to where it is
    // used.
    if (value) return value.kind === 'symbol' ? value : ({ ...value, span } as Value);
    const size = GPU_SIZES.get(name);
    if (!size) return CONSTANTS.get(name) ?? { kind: 'symbol', text: name.replace(/^define\./, '') };
    const { limits } = this.context;
    if (!limits)
      throw new AnnotationError(`\`${name}\` is not known for this architecture without its GPU.`, span);
    return { kind: 'number', value: BigInt(limits[size]) };
  }

  /** C++ text with the annotation's variables replaced by their values. */
  private substitute(tokens: readonly Token[]): string {
    return spell(
      mapAll(tokens, (token, i) => {
        const isFree = token.kind === 'name' && !/^(?:::|\.)$/.test(tokens[i - 1]?.text ?? '');
        if (!isFree || !(this.target.definitions.has(token.text) || GPU_SIZES.has(token.text))) return token;
        return { ...token, text: this.toSource({ span: token, ...this.named(token.text, token) }) };
      }),
    );
  }

  private sizeOf(node: Of<'sizeof'>): Content {
    const text = this.substitute(node.operand);
    const type = builtinType(text);
    return type
      ? { kind: 'number', value: BigInt(type.sizeBytes) }
      : this.resolve({ kind: 'symbol', text: `sizeof(${text})`, span: node });
  }

  private cast(typeText: string, typeSpan: Span, operand: Expression): Content {
    if (operand.kind === 'braces') {
      const list = this.evaluate(operand);
      return typeText === 'dim3' ? { kind: 'dim3', sizes: toDim3(this.resolve(list), 'A dimension') } : list;
    }
    const [type, value] = all(
      () => this.typeOf(typeText, typeSpan),
      () => this.valueOf(operand),
    );
    if (type.kind === 'scalar')
      return {
        kind: 'number',
        value: castNumber(toNumeric(value), type.scalar, value.span),
        suffix: suffixOf(type.scalar),
        castTo: type,
        variable: value.kind === 'number' ? value.variable : undefined,
      };
    if (type.kind === 'pointer' && value.kind === 'pointer') {
      const view = type.pointee.sizeBytes > 0 ? type.pointee : value.view;
      if (view && operand.kind === 'call') value.buffer.element ??= view;
      return { ...value, view };
    }
    if (type.kind === 'pointer' && (value.kind === 'null' || toNumeric(value) === 0n))
      return { kind: 'null' };
    throw new AnnotationError(`\`${describeValue(value)}\` cannot be cast to \`${type.name}\`.`, typeSpan);
  }

  private member(node: Of<'member'>): Content {
    const object = this.evaluate(node.object);
    if (object.kind === 'symbol') return { kind: 'symbol', text: `${object.text}.${node.member}` };
    const size = toDim3(this.resolve(object), 'A dimension')[['x', 'y', 'z'].indexOf(node.member)];
    if (size === undefined) throw new AnnotationError('A `dim3` has `x`, `y` and `z`.', node);
    return { kind: 'number', value: BigInt(size) };
  }

  private index(node: Of<'index'>): Content {
    const object = this.evaluate(node.object);
    const index = toInteger(this.number(node.index), 'An index', node.index);
    if (object.kind === 'symbol') return { kind: 'symbol', text: `${object.text}[${index}]` };
    const item = object.kind === 'list' ? object.items[Number(index)] : undefined;
    if (!item)
      throw new AnnotationError(
        `\`${describeValue(object)}\` has no element ${index} that can be read here.`,
        node,
      );
    return item;
  }

  private unary({ operator, operand, start, end }: Of<'unary'>): Content {
    if (operator === '!') return { kind: 'boolean', value: !this.isTrue(operand) };
    if (operator !== '&') {
      const typed = toTyped(this.valueOf(operand));
      return { kind: 'number', ...withTypeOf([typed], applyUnary(operator, typed.value, { start, end })) };
    }
    const object = operand.kind === 'index' ? this.evaluate(operand.object) : undefined;
    if (operand.kind !== 'index' || object?.kind !== 'pointer') {
      throw new AnnotationError("`&` takes a buffer's element, as in `&x[4]`.", { start, end });
    }
    return advance(object, this.valueOf(operand.index), 1);
  }

  private binary(node: Of<'binary'>): Content {
    const { operator } = node;
    if (operator === '&&' || operator === '||') {
      const decides = operator === '||';
      return {
        kind: 'boolean',
        value: this.isTrue(node.left) === decides ? decides : this.isTrue(node.right),
      };
    }
    const [first, second] = all(
      () => this.evaluate(node.left),
      () => this.evaluate(node.right),
    );
    // In `(T)-1` the parser could not know that T holds a type.
    if (
      operator === '-' &&
      first.kind === 'symbol' &&
      builtinType(first.text) &&
      node.right.kind !== 'binary'
    ) {
      return this.cast(first.text, first.span, { ...node, kind: 'unary', operand: node.right });
    }
    const [left, right] = all(
      () => this.resolve(first),
      () => this.resolve(second),
    );
    if (left.kind === 'pointer' && /^[+-]$/.test(operator))
      return advance(left, right, operator === '+' ? 1 : -1);
    if (right.kind === 'pointer' && operator === '+') return advance(right, left, 1);
    const value = applyBinary(operator, toNumeric(left), toNumeric(right), node);
    return typeof value === 'boolean'
      ? { kind: 'boolean', value }
      : { kind: 'number', ...withTypeOf([left, right].map(toTyped), value) };
  }

  private call(node: Of<'call'>): Content {
    const name = (calledName(node) ?? spell(node.callee.tokens)).replace(/^std::(?=m(?:in|ax)$)/, '');
    if (name === 'sweep') return this.point.get(node) ?? this.failOnAxis(node);
    if (RANGES.has(name)) throw new AnnotationError(`\`${name}\` belongs inside \`sweep(...)\`.`, node);
    const builtin = FUNCTIONS.get(name);
    if (builtin)
      return callBuiltin(
        builtin,
        mapAll(node.args, (arg) => this.valueOf(arg)),
        node,
      );

    const callee = this.toSource(this.evaluate(node.callee));
    const [operand] = node.args;
    const converted = /^__(?:float|double|int)2(half|bfloat16)(?:_rn)?$/.exec(callee)?.[1];
    if (operand && node.args.length === 1 && (converted ?? builtinType(callee))) {
      return this.cast(converted ? `__nv_${converted}` : callee, node.callee, operand);
    }
    const items = mapAll(node.args, (arg) => this.evaluate(arg));
    if (VECTOR_MAKERS.test(callee)) return { kind: 'list', items };
    if (items.some((item) => item.kind === 'pointer')) {
      throw new AnnotationError(`\`${callee}\` cannot take a buffer. Fill a struct with \`{a, b}\`.`, node);
    }
    // In a macro an int could overflow unseen, so integers keep their 64 bits. A function's arguments keep
    // their types for overloading and deduction, and an overflow there is a compile error.
    const wide = /^[A-Z\d_]+$/.test(callee) ? '$&LL' : '$&';
    const args = items.map((item) =>
      this.toSource(item)
        .replace(/^-?\d+$/, wide)
        .replace(/^-.*/, '($&)'),
    );
    return { kind: 'symbol', text: `${callee}(${args.join(', ')})` };
  }

  private failOnAxis(node: Of<'call'>): never {
    let count = 0;
    const values = mapAll(node.args, (arg): Value[] => {
      const range = RANGES.get(calledName(arg) ?? '');
      if (!range || arg.kind !== 'call') return [this.evaluate(arg)];
      const numbers = callBuiltin(
        range,
        mapAll(arg.args, (bound) => this.valueOf(bound)),
        arg,
      );
      if ((count += numbers.length) > MAX_AXIS_VALUES) throw tooManyValues(node);
      return numbers.map((value) => ({ kind: 'number', value, span: arg }));
    }).flat();
    if (values.length === 0) throw new AnnotationError('`sweep` needs at least one value.', node);
    throw new UnchosenAxis(node, values);
  }
}

function objectContent(text: string, typeName: string, bytes: Uint8Array): Content {
  if (typeName !== 'dim3') return { kind: 'object', text, typeName, bytes };
  const [x = 1, y = 1, z = 1] = new Uint32Array(bytes.buffer);
  return { kind: 'dim3', sizes: [x, y, z] };
}

function advance(pointer: Pointer, by: Value, sign: number): Pointer {
  const count = sign * Number(toInteger(toNumeric(by), 'An offset', by.span));
  return {
    kind: 'pointer',
    buffer: pointer.buffer,
    view: pointer.view,
    steps: [...pointer.steps, { count, view: pointer.view }],
  };
}
