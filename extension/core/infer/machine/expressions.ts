import { AnnotationError } from '../../expression/errors';
import { parseNumber, parseQuoted } from '../../expression/literals';
import { LESS } from '../parsing/plainCode';
import { nameIn, type Syntax } from '../parsing/syntax';
import { evaluateCall } from './calls';
import type { Machine } from './machine';
import { lookUpQualified, memberOf } from './names';
import { advance, construct, convert, fieldOf, read, scopeOf, target, type Place } from './objects';
import type { Scope } from './scope';
import { apply, combine, dividedBy, isCondition, literal, type Term } from './terms';
import { templateArgumentsOf, typeOf } from './types';
import {
  addressOf,
  ANY,
  asNumber,
  newBuffer,
  sizeOf,
  startOf,
  truthOf,
  UNKNOWN,
  type Type,
  type Unknown,
  type Value,
} from './values';

const literals = new WeakMap<Syntax, Value>();

function readLiteral({ text, type, token }: Syntax): Value {
  try {
    if (type === 'char_literal') return literal(parseQuoted({ ...token, text }).charCodeAt(0));
    const { value } = parseNumber({ ...token, text: text.replace(/^[-+]/, '') });
    return literal(Number(value) * (text.startsWith('-') ? -1 : 1), typeof value === 'number');
  } catch (error) {
    if (error instanceof AnnotationError) return UNKNOWN;
    throw error;
  }
}

/** Keeps the range of a random integer through the usual ways of narrowing it. */
function onUnknown(op: string, { range, isInput }: Unknown, other: Value): Value {
  const { value = NaN, isFloat = true } = asNumber(other) ?? {};
  if (!range || isFloat)
    return isInput && other.kind === 'number' && !/[=<>]/.test(op) ? { kind: 'unknown', isInput } : UNKNOWN;
  const shift = op === '+' ? value : op === '-' ? -value : undefined;
  if (shift !== undefined)
    return { kind: 'unknown', range: { low: range.low + shift, high: range.high + shift } };
  return (op === '%' || op === '&') && value > 0
    ? { kind: 'unknown', range: { low: 0, high: value + (op === '&' ? 1 : 0) } }
    : UNKNOWN;
}

export function binary(machine: Machine, op: string, left: Value, right: Value): Value {
  if (left.kind === 'number' && right.kind === 'number') {
    const term = apply(op, left, right);
    if (term && isCondition(term)) machine.noteComparison?.(term);
    return term ?? UNKNOWN;
  }
  const isAddress = (value: Value): boolean => value.kind === 'pointer' || value.kind === 'cells';
  if (op === '+' && isAddress(right) && !isAddress(left)) return binary(machine, op, right, left);
  if (left.kind === 'pointer' && right.kind === 'pointer') {
    if (left.buffer !== right.buffer || !left.offset || !right.offset) return UNKNOWN;
    const term = apply(op, left.offset, right.offset);
    return term && op === '-' ? dividedBy(term, sizeOf(left.pointee)) : (term ?? UNKNOWN);
  }
  if (left.kind === 'pointer' || left.kind === 'cells') {
    if (op === '+' || op === '-')
      return advance(machine, left, op === '+' ? right : binary(machine, op, literal(0), right));
    return /^[=!]=$/.test(op) && right.kind === 'number' ? literal(Number(op === '!=')) : UNKNOWN;
  }
  if (left.kind === 'unknown') return onUnknown(op, left, right);
  return right.kind === 'unknown' && op === '+' ? onUnknown(op, right, left) : UNKNOWN;
}

function logical(machine: Machine, op: string, { fields }: Syntax, scope: Scope): Value {
  const decides = op === '||';
  const left = evaluate(machine, fields.left, scope);
  const asTerm = (value: Value): Term => asNumber(value) ?? literal(1);
  if (truthOf(left) === decides) return asTerm(left);
  const right = evaluate(machine, fields.right, scope);
  if (left.kind === 'number' && right.kind === 'number') return combine(op, left, right);
  if (truthOf(right) === undefined || (truthOf(left) === undefined && truthOf(right) !== decides))
    return [left, right].find((side) => asNumber(side)?.sources) ?? UNKNOWN;
  return truthOf(left) === undefined ? asTerm(right) : combine(op, asTerm(left), asTerm(right));
}

function conditional(machine: Machine, node: Syntax, scope: Scope): Value {
  const { consequence, alternative } = node.fields;
  const condition = evaluate(machine, node.fields.condition, scope);
  const truth = truthOf(condition);
  const isPlain = ![consequence, alternative].some((side) =>
    /\w \(|\[|[^=!<>]=[^=]|\+\+|--/.test(side?.text ?? ''),
  );
  if (truth !== undefined && condition.kind === 'number' && condition.op !== 'literal' && isPlain) {
    const [a, b] = [evaluate(machine, consequence, scope), evaluate(machine, alternative, scope)];
    return (
      (a.kind === 'number' && b.kind === 'number' ? apply('?', condition, a, b) : undefined) ??
      (truth ? a : b)
    );
  }
  const values: Value[] = [];
  const side = (own: Syntax | undefined): { node: Syntax | undefined; run: () => undefined } => ({
    node: own,
    run: () => void values.push(evaluate(machine, own, scope)),
  });
  machine.branch(condition, side(consequence), side(alternative), node);
  return (values.length === 1 ? values[0] : undefined) ?? UNKNOWN;
}

function member(machine: Machine, node: Syntax, scope: Scope): Place | undefined {
  const { argument, field, operator } = node.fields;
  if (!field) return undefined;
  const { name, templateArguments } = nameIn(
    field.type === 'dependent_name' ? (field.children[0] ?? field) : field,
  );
  const args = templateArguments && templateArgumentsOf(machine, templateArguments, scope);
  const place =
    operator?.text === '->'
      ? target(machine, evaluate(machine, argument, scope))
      : placeOf(machine, argument, scope);
  if (place && 'kind' in place && place.pointee.form === 'struct' && !machine.keepsStructs) {
    machine.noteMember?.(place);
    const pointee = place.pointee.fields?.find((each) => each.name === name)?.type;
    return { ...place, pointee: pointee ?? place.pointee };
  }
  let object = read(machine, place);
  // The fields of a library's struct are unknown, so the struct is created when a field is first used.
  if (object.kind === 'unknown' && place && !('kind' in place) && place.type.form !== 'tensor')
    place.value = object = { kind: 'struct', type: place.type, fields: new Map() };
  if (object.kind !== 'struct')
    return {
      value: { kind: 'function', name, overloads: [], templateArguments: args, self: object },
      type: ANY,
    };
  const own = object.type.fields?.some((each) => each.name === name) ? undefined : object.type.scope;
  return (own && memberOf(machine, name, scopeOf(object, own), args)) ?? fieldOf(object, name);
}

/** Where an expression's value is kept. A temporary gets a cell of its own. */
export function placeOf(machine: Machine, node: Syntax | undefined, scope: Scope): Place | undefined {
  if (!node) return undefined;
  const { argument, operator, indices } = node.fields;
  switch (node.type) {
    case 'identifier':
    case 'type_identifier':
    case 'qualified_identifier':
    case 'template_function':
    case 'this':
      return lookUpQualified(machine, node, scope);
    case 'parenthesized_expression':
      return placeOf(machine, node.children[0], scope);
    case 'field_expression':
      return member(machine, node, scope);
    case 'subscript_expression': {
      const [base, index] = [
        evaluate(machine, argument, scope),
        evaluate(machine, indices?.children[0], scope),
      ];
      if (base.kind === 'list')
        return { value: base.items[asNumber(index)?.value ?? -1] ?? UNKNOWN, type: ANY };
      if (asNumber(base)?.value === 0) machine.noteNull?.();
      return base.kind === 'pointer' || base.kind === 'cells'
        ? target(machine, advance(machine, base, index))
        : undefined;
    }
    default:
      return node.type === 'pointer_expression' && operator?.text === '*'
        ? target(machine, evaluate(machine, argument, scope))
        : { value: evaluate(machine, node, scope), type: ANY };
  }
}

export function assign(machine: Machine, place: Place | undefined, value: Value, node: Syntax): Value {
  if (!place) return value;
  if ('kind' in place) machine.store(place, value);
  else
    machine.write(
      place,
      machine.named(place, convert(machine, value, place.type), node, node.fields.operator?.text !== '='),
    );
  return 'kind' in place ? value : place.value;
}

function update(
  machine: Machine,
  place: Place | undefined,
  op: string,
  by: Value,
  node: Syntax,
): [before: Value, after: Value] {
  const before = read(machine, place);
  // The variable's earlier value is not worth a name of its own.
  const bare =
    before.kind === 'number' &&
    place &&
    !('kind' in place) &&
    before.name === place.name &&
    before.choice?.kind !== 'open'
      ? (before.args[0] ?? before)
      : before;
  return [before, assign(machine, place, binary(machine, op, bare, by), node)];
}

function sizeOfOperand(machine: Machine, { fields: { type, value } }: Syntax, scope: Scope): Value {
  const inner = value?.type === 'parenthesized_expression' ? value.children[0] : value;
  const place = type ? undefined : placeOf(machine, inner, scope);
  const held =
    place && ('kind' in place ? place.pointee : place.value.kind === 'type' ? place.value : place.type);
  const array =
    place && !('kind' in place) && place.value.kind === 'cells' && held?.form === 'array'
      ? place.value
      : undefined;
  if (array?.length !== undefined) return combine('*', literal(array.length), sizeOf(array.element));
  const measured: Type = held ?? typeOf(machine, type ?? inner, scope);
  return measured === ANY ? UNKNOWN : sizeOf(measured);
}

export function evaluateAll(machine: Machine, nodes: readonly Syntax[], scope: Scope): Value[] {
  return nodes.flatMap((node) => {
    if (node.type !== 'parameter_pack_expansion') return [evaluate(machine, node, scope)];
    const pack = evaluate(machine, node.fields.pattern, scope);
    return pack.kind === 'list' ? pack.items : [pack];
  });
}

export function evaluate(machine: Machine, node: Syntax | undefined, scope: Scope): Value {
  if (!node) return UNKNOWN;
  machine.step();
  const { fields, children } = node;
  const op = fields.operator?.text ?? '';
  const valueOf = (child: Syntax | undefined): Value => evaluate(machine, child, scope);
  switch (node.type) {
    case 'number_literal':
    case 'char_literal': {
      const value = literals.get(node) ?? readLiteral(node);
      literals.set(node, value);
      return value;
    }
    case 'true':
    case 'false':
    case 'null':
      return literal(Number(node.type === 'true'));
    case 'string_literal':
    case 'concatenated_string':
      return { kind: 'list', items: [] };
    case 'primitive_type':
    case 'sized_type_specifier':
    case 'template_type':
      return typeOf(machine, node, scope);
    case 'identifier':
    case 'type_identifier':
    case 'qualified_identifier':
    case 'template_function':
    case 'this':
    case 'field_expression':
    case 'subscript_expression':
      return read(machine, placeOf(machine, node, scope));
    case 'parenthesized_expression':
      return valueOf(children[0]);
    case 'comma_expression':
      valueOf(fields.left);
      return valueOf(fields.right);
    case 'pointer_expression': {
      if (op === '*') return read(machine, placeOf(machine, node, scope));
      const { argument: base, indices } =
        fields.argument?.type === 'subscript_expression' ? fields.argument.fields : {};
      if (base) return binary(machine, '+', valueOf(base), valueOf(indices?.children[0]));
      const place = placeOf(machine, fields.argument, scope);
      return !place
        ? UNKNOWN
        : 'kind' in place
          ? place
          : place.value.kind === 'function'
            ? place.value
            : addressOf(place);
    }
    case 'unary_expression': {
      const operand = valueOf(fields.argument);
      if (operand.kind !== 'number') return op === '!' && truthOf(operand) ? literal(0) : UNKNOWN;
      return op === '+' ? operand : (apply(op === '-' ? 'negate' : op, operand) ?? UNKNOWN);
    }
    case 'binary_expression':
      return op === '&&' || op === '||'
        ? logical(machine, op, node, scope)
        : binary(machine, op === LESS ? '<' : op, valueOf(fields.left), valueOf(fields.right));
    case 'conditional_expression':
      return conditional(machine, node, scope);
    case 'assignment_expression': {
      const [value, place] = [valueOf(fields.right), placeOf(machine, fields.left, scope)];
      return op === '='
        ? assign(machine, place, value, node)
        : update(machine, place, op.slice(0, -1), value, node)[1];
    }
    case 'update_expression':
      return update(machine, placeOf(machine, fields.argument, scope), op.charAt(0), literal(1), node)[
        node.text.startsWith(op) ? 1 : 0
      ];
    case 'cast_expression':
      return convert(machine, valueOf(fields.value), typeOf(machine, fields.type, scope));
    case 'sizeof_expression':
      return sizeOfOperand(machine, node, scope);
    case 'initializer_list':
    case 'argument_list':
      return {
        kind: 'list',
        items: evaluateAll(
          machine,
          children.map((child) =>
            child.type === 'initializer_pair' ? (child.fields.value ?? child) : child,
          ),
          scope,
        ),
        labels: children.map((child) => child.fields.designator?.children[0]?.text),
      };
    case 'compound_literal_expression':
      return convert(machine, valueOf(fields.value), typeOf(machine, fields.type, scope));
    case 'new_expression': {
      const type = typeOf(machine, fields.type, scope);
      if (!fields.declarator)
        return addressOf({
          value: construct(machine, type, evaluateAll(machine, fields.arguments?.children ?? [], scope)),
          type,
        });
      const length = asNumber(valueOf(fields.declarator.fields.length));
      return startOf(newBuffer(length && combine('*', length, sizeOf(type)), { kind: 'unset' }), type);
    }
    case 'lambda_expression':
      return { kind: 'function', name: '', overloads: [], lambda: node, scope };
    case 'call_expression':
      return evaluateCall(machine, node, scope);
    default:
      return UNKNOWN;
  }
}
