import type { Question } from '../compile/questions';
import { integerRange, isFloat, writeScalar, type Scalar } from '../compile/scalars';
import type { Type } from '../compile/types';
import type { Span } from '../source/tokens';
import { isTrue } from '../expression/arithmetic';
import { AnnotationError, mapAll } from '../expression/errors';
import { toNumeric } from './functions';
import { describeValue, type Pointer, type Value } from './values';

/** A buffer that a value points into. `label` is how the kernel's code would name that pointer. */
export interface PointerUse {
  readonly at: number;
  readonly pointer: Pointer;
  readonly pointee: Type;
  readonly label: string;
  readonly span: Span;
}

/** A floating-point number in a value that is 0 or 1. `variable` is the annotation's variable that gave it. */
export interface NeutralField {
  readonly at: number;
  readonly scalar: Scalar;
  readonly value: number;
  readonly label: string;
  readonly variable: string | undefined;
}

export interface PackedValue {
  readonly bytes: Uint8Array;
  readonly uses: readonly PointerUse[];
  readonly neutral?: readonly NeutralField[];
}

/** Asks the compiler for a struct's fields. */
export type LayoutOf = (type: Type, span: Span, wanted?: Pick<Question, 'fieldCount' | 'names'>) => Type;

export const MAX_VALUE_BYTES = 1 << 20;

/** Lays a value out as the given type. */
export function pack(value: Value, type: Type, label: string, layoutOf: LayoutOf): PackedValue {
  if (type.sizeBytes > MAX_VALUE_BYTES) {
    throw new AnnotationError(
      `\`${label}\` is over 1 MiB. Fill it from a buffer, such as \`zeros(n)\`.`,
      value.span,
    );
  }
  const bytes = new Uint8Array(type.sizeBytes);
  const view = new DataView(bytes.buffer);
  const uses: PointerUse[] = [];
  const neutral: NeutralField[] = [];

  function store(item: Value, itemType: Type, at: number, name: string): void {
    const mismatch = (needs: string): AnnotationError =>
      new AnnotationError(
        `\`${name}\` is \`${itemType.name}\` and needs ${needs}, not \`${describeValue(item)}\`.`,
        item.span,
      );

    // An outer struct's default may lie here.
    bytes.fill(0, at, at + itemType.sizeBytes);
    if (item.kind === 'list' && item.names) {
      const { names, items, span } = item;
      const struct = itemType.kind === 'struct' ? layoutOf(itemType, span, { names }) : itemType;
      if (struct.kind !== 'struct') throw mismatch('a value without named fields');
      bytes.set(struct.defaultBytes ?? [], at);
      mapAll(struct.fields, ({ type: fieldType, offsetBytes }, i) => {
        store(items[i] ?? item, fieldType, at + offsetBytes, `${name}.${names[i] ?? ''}`);
      });
    } else if (item.kind === 'object') {
      if (item.typeName !== itemType.name) throw mismatch('a value of that type');
      bytes.set(item.bytes, at);
    } else if (itemType.kind === 'pointer') {
      if (item.kind === 'pointer')
        uses.push({ at, pointer: item, pointee: itemType.pointee, label: name, span: item.span });
      else if (!isZero(item)) throw mismatch('a buffer such as `rand(n)`, or `nullptr`');
    } else if (itemType.kind === 'scalar') {
      const only = item.kind === 'list' && item.items.length === 1 ? item.items[0] : item;
      const { scalar } = itemType;
      if (only?.kind === 'number' && isFloat(scalar) && [0, 1].includes(Number(only.value)))
        neutral.push({ at, scalar, value: Number(only.value), label: name, variable: only.variable });
      if (isZero(item) && item.kind !== 'null') return;
      if (only?.kind !== 'number' && only?.kind !== 'boolean') throw mismatch('a number');
      const number = scalar === 'bool' ? Number(isTrue(toNumeric(only))) : toNumeric(only);
      if (isFloat(scalar)) {
        if (!writeScalar(view, at, scalar, number)) throw mismatch('a smaller number');
        return;
      }
      const [low, high] = integerRange(scalar);
      if (!writeScalar(view, at, scalar, number))
        throw mismatch(`a whole number from ${low} to ${high}, or a cast`);
    } else {
      const items = itemsOf(item, itemType);
      if (!items) throw mismatch('its fields in braces, as in `{a, b}`');
      mapAll(membersOf(itemType, items, name, item.span, layoutOf), (member) => {
        store(member.value, member.type, at + member.offsetBytes, member.name);
      });
    }
  }

  store(value, type, 0, label);
  return { bytes, uses, neutral };
}

function isZero(value: Value): boolean {
  return (
    value.kind === 'null' ||
    (value.kind === 'number' && value.value === 0n) ||
    (value.kind === 'list' && value.items.length === 0)
  );
}

function itemsOf(value: Value, type: Type): readonly Value[] | undefined {
  const number = (size: number): Value => ({ kind: 'number', value: BigInt(size), span: value.span });
  const items =
    value.kind === 'dim3' ? value.sizes.map(number) : value.kind === 'list' ? value.items : undefined;
  if (type.name !== 'dim3') return items;
  const given = items ?? [value];
  return [...given, ...[1, 1, 1].slice(given.length).map(number)];
}

/** Pairs the items in braces with an array's elements or a struct's fields. The rest stay zero. */
function membersOf(
  type: Type,
  items: readonly Value[],
  name: string,
  span: Span,
  layoutOf: LayoutOf,
): { value: Value; type: Type; offsetBytes: number; name: string }[] {
  const wrongCount = (count: number): AnnotationError =>
    new AnnotationError(
      `\`${type.name}\` takes ${count} value${count === 1 ? '' : 's'}, not ${items.length}. Put braces around each inner array or struct.`,
      span,
    );

  if (type.kind === 'array') {
    if (items.length > type.count) throw wrongCount(type.count);
    const { element } = type;
    return items.map((value, i) => ({
      value,
      type: element,
      offsetBytes: i * element.sizeBytes,
      name: `${name}[${i}]`,
    }));
  }
  let struct = type.kind === 'struct' && type.fields.length > 0 ? type : layoutOf(type, span);
  if (struct.kind === 'struct' && struct.fields.length === 0 && items.length > 0)
    struct = layoutOf(type, span, { fieldCount: items.length });
  if (struct.kind !== 'struct') throw wrongCount(0);
  const { fields, defaultsToZero } = struct;
  // A field that is left out would have to take its default, which only the constructor knows.
  if (!defaultsToZero && (items.length < fields.length || items.length === 0)) {
    throw new AnnotationError(
      `\`${type.name}\` has a constructor or default values, so give a value for every field, or name the fields.`,
      span,
    );
  }
  return items.map((value, i) => {
    const field = fields[i];
    if (!field) throw wrongCount(fields.length);
    return { value, ...field, name: `${name}.field${i + 1}` };
  });
}
