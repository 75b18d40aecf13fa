// Making, converting and indexing values.
import { builtinType } from '../../compile/types';
import { integerRange } from '../../compile/scalars';
import { callFunction } from './calls';
import { evaluate } from './expressions';
import type { Machine } from './machine';
import { Scope } from './scope';
import { apply, combine, literal, type Term } from './terms';
import { DIM3 } from './types';
import {
  ANY,
  asNumber,
  newBuffer,
  sizeOf,
  startOf,
  UNKNOWN,
  type Cell,
  type Cells,
  type Pointer,
  type Struct,
  type Type,
  type Value,
} from './values';

/** A variable, or a place in a buffer. */
export type Place = Cell | Pointer;

function toInteger(term: Term, { name }: Type): Value {
  const whole = term.isFloat ? apply('(long)', term) : term;
  const type = builtinType(name);
  if (!whole || type?.kind !== 'scalar' || type.sizeBytes > 2) return whole ?? UNKNOWN;
  const [low, high] = integerRange(type.scalar).map(Number) as [number, number];
  return whole.value >= low && whole.value <= high ? whole : combine('&', whole, literal(high));
}

export function arrayOf(items: readonly Value[], element: Type, length: number | undefined): Cells {
  return {
    kind: 'cells',
    cells: new Map(items.map((value, i) => [i, { value, type: element }])),
    at: 0,
    length,
    element,
  };
}

/** The value as a variable of the type would hold it. */
export function convert(machine: Machine, value: Value, type: Type): Value {
  if (value.kind === 'list' && type.form !== 'other')
    return construct(machine, type, value.items, value.labels, true);
  switch (type.form) {
    case 'integer':
      return value.kind === 'number' ? toInteger(value, type) : value.kind === 'unknown' ? value : UNKNOWN;
    case 'float':
      return value.kind === 'number'
        ? value.isFloat
          ? value
          : (apply('(double)', value) ?? UNKNOWN)
        : value.kind === 'unknown' && value.isInput
          ? value
          : UNKNOWN;
    case 'bool':
      return value.kind === 'number' && value.value !== 0 && value.value !== 1
        ? combine('!=', value, literal(0))
        : value;
    case 'array':
    case 'pointer': {
      // Braces may be left out around an inner array.
      if (value.kind === 'number' && type.form === 'array') return construct(machine, type, []);
      const pointee = type.inner ?? ANY;
      if (value.kind === 'pointer') return pointee === ANY ? value : { ...value, pointee };
      const isReshaped =
        value.kind === 'cells' &&
        value.length !== 1 &&
        pointee.form !== 'other' &&
        pointee.sizeBytes !== value.element.sizeBytes;
      return isReshaped ? UNKNOWN : value;
    }
    default:
      if (value.kind === 'number' && type === DIM3) return construct(machine, type, [value]);
      return value.kind === 'struct' ? copyOf(value) : value;
  }
}

function copyOf(struct: Struct): Struct {
  const fields = [...struct.fields].map(([name, cell]): [string, Cell] => [
    name,
    { ...cell, value: cell.value.kind === 'struct' ? copyOf(cell.value) : cell.value },
  ]);
  return { ...struct, fields: new Map(fields) };
}

function vectorOf(machine: Machine, element: Type, args: readonly Value[], isBraced: boolean): Value {
  if (isBraced && args.length > 0)
    return arrayOf(
      args.map((item) => convert(machine, item, element)),
      element,
      args.length,
    );
  const [first, fill] = args;
  if (first?.kind === 'pointer') return startOf({ ...first.buffer, cells: new Map() }, element);
  const count = asNumber(first);
  const value = fill ? asNumber(fill)?.value : 0;
  return startOf(
    newBuffer(
      count && combine('*', count, sizeOf(element)),
      value === undefined || !count
        ? { kind: 'unknown' }
        : { kind: 'constant', value, elementBytes: value === 0 ? undefined : element.sizeBytes },
    ),
    element,
  );
}

/** Evaluates `T(args)` or `T{args}`. With neither, gives the value of an uninitialised variable. */
export function construct(
  machine: Machine,
  type: Type,
  args: readonly Value[],
  labels: readonly (string | undefined)[] = [],
  isBraced = false,
): Value {
  machine.step();
  const [first] = args;
  const { form, inner = ANY, fields = [], scope } = type;
  if (form === 'array')
    return arrayOf(
      args.map((item) => convert(machine, item, inner)),
      inner,
      type.length ?? (args.length || undefined),
    );
  if (form === 'vector') return vectorOf(machine, inner, args, isBraced);
  if (form !== 'struct' && !labels.some(Boolean))
    return first ? convert(machine, first, type) : isBraced && form !== 'other' ? literal(0) : UNKNOWN;
  if (first?.kind === 'struct' && args.length === 1 && first.type.name === type.name) return copyOf(first);

  const struct: Struct = { kind: 'struct', type, fields: new Map() };
  const className = scope?.owner?.name ?? '';
  const overloads = [
    ...(scope?.owner?.members ?? []),
    ...machine.modules.flatMap((module) => module.named(className)),
  ].filter(
    (entity) =>
      entity.isDefinedFunction &&
      entity.name === className &&
      !entity.declaration.tokens.slice(0, entity.declaration.bodyAt).some(({ text }) => text === '~'),
  );
  const given = overloads.length > 0 ? [] : args;
  for (const [i, { name, type: fieldType, initial }] of fields.entries()) {
    const written = labels.some(Boolean) ? given[labels.indexOf(name)] : given[i];
    const rest =
      type === DIM3 ? literal(1) : isBraced ? construct(machine, fieldType, [], [], true) : undefined;
    const value = written ?? (initial && scope ? evaluate(machine, initial, scope) : rest);
    struct.fields.set(name, {
      value: value ? convert(machine, value, fieldType) : construct(machine, fieldType, []),
      type: fieldType,
    });
  }
  if (scope && overloads.length > 0)
    callFunction(
      machine,
      { kind: 'function', name: className, overloads, scope: scopeOf(struct, scope) },
      args,
    );
  return struct;
}

/** The scope that a method of the object runs in. */
export function scopeOf(struct: Struct, classScope: Scope): Scope {
  for (const { name } of struct.type.fields ?? []) fieldOf(struct, name);
  const scope = new Scope(
    classScope.module,
    classScope.parent,
    classScope.owner,
    new Map([...classScope.cells, ...struct.fields]),
  );
  for (const [name, { value }] of scope.cells) if (value.kind === 'function') scope.cells.delete(name);
  scope.cells.set('this', { value: arrayOf([struct], struct.type, 1), type: ANY });
  return scope;
}

export function fieldOf({ type, fields, fallback }: Struct, name: string): Cell {
  const fieldType = type.fields?.find((field) => field.name === name)?.type ?? ANY;
  const cell = fields.get(name) ?? { value: fallback?.(name, fieldType) ?? UNKNOWN, type: fieldType };
  fields.set(name, cell);
  return cell;
}

export function advance(machine: Machine, base: Pointer | Cells, by: Value): Value {
  const index = asNumber(by);
  if (base.kind === 'cells') {
    if (index) machine.noteIndex?.(base, index);
    return index ? { ...base, at: base.at + index.value } : UNKNOWN;
  }
  return {
    ...base,
    offset: index && base.offset && combine('+', base.offset, combine('*', index, sizeOf(base.pointee))),
  };
}

/** What a pointer points at. */
export function target(machine: Machine, pointer: Value): Place | undefined {
  if (pointer.kind === 'pointer') return pointer;
  if (pointer.kind !== 'cells') return undefined;
  const { cells, at, element, isShared } = pointer;
  const known = cells.get(at);
  if (known) return known;
  const fresh = construct(machine, element, []);
  const cell = { value: isShared && fresh.kind === 'cells' ? { ...fresh, isShared } : fresh, type: element };
  if (!isShared) cells.set(at, cell);
  return cell;
}

export function read(machine: Machine, place: Place | undefined): Value {
  if (!place) return UNKNOWN;
  if (!('kind' in place)) return place.value;
  return place.pointee.form === 'array'
    ? { ...place, pointee: place.pointee.inner ?? ANY }
    : machine.load(place);
}
