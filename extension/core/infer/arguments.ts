// A site's arguments, matched with the kernel's parameters.
import { builtinType } from '../compile/types';
import type { Site, Goal } from './host/site';
import { bind, givenOf } from './machine/calls';
import type { Machine } from './machine/machine';
import { fieldOf } from './machine/objects';
import { choicesIn, literal, type Term } from './machine/terms';
import { declare, parametersOf, typeOf } from './machine/types';
import { ANY, newBuffer, startOf, UNKNOWN, type Pointer, type Type, type Value } from './machine/values';
import { Refusal } from './refusal';

export type Argument = { readonly name: string; readonly type: Type } & (
  | { readonly kind: 'number'; readonly term: Term; readonly isMadeUp?: boolean }
  | { readonly kind: 'pointer'; readonly pointer: Pointer }
  | { readonly kind: 'null' }
  | { readonly kind: 'fields'; readonly fields: readonly Argument[] }
);

export function toArgument(name: string, type: Type, value: Value): Argument {
  const own = { name, type };
  if (/^cuda(?:Texture|Surface)Object_t$|^CUtensorMap$/.test(type.name))
    throw new Refusal(`\`${name}\` is a \`${type.name}\`, which an annotation cannot make.`);
  if (type.form === 'pointer' || (type.form === 'other' && value.kind === 'pointer')) {
    const inner = type.inner ?? ANY;
    if (value.kind === 'number' && value.value === 0) return { ...own, kind: 'null' };
    if (inner.form === 'pointer') throw new Refusal(`\`${name}\` is a table of pointers.`);
    const pointer =
      value.kind === 'pointer' ? value : startOf(newBuffer(undefined, { kind: 'unknown' }), inner);
    if (!pointer.offset) throw new Refusal(`Where \`${name}\` points could not be worked out.`);
    const isUntyped = inner.name === 'void' || inner === ANY;
    return {
      ...own,
      kind: 'pointer',
      pointer: isUntyped && pointer.pointee !== ANY ? pointer : { ...pointer, pointee: inner },
    };
  }
  if (value.kind === 'number' && type.form !== 'struct') return { ...own, kind: 'number', term: value };
  if (type.form === 'float') return { ...own, kind: 'number', term: literal(1, true), isMadeUp: true };
  if (
    type.form === 'array' &&
    value.kind === 'cells' &&
    type.inner &&
    type.length !== undefined &&
    type.length <= 64
  ) {
    const { inner } = type;
    return {
      ...own,
      kind: 'fields',
      fields: Array.from({ length: type.length }, (_, i) =>
        toArgument(`${name}[${i}]`, inner, value.cells.get(i)?.value ?? UNKNOWN),
      ),
    };
  }
  if (value.kind === 'struct' && value.type.constant) return { ...own, kind: 'fields', fields: [] };
  if (!type.fields?.length) throw new Refusal(`The value of \`${name}\` could not be worked out.`);
  const fields = type.fields.map((field) =>
    toArgument(
      `${name}.${field.name}`,
      field.type,
      value.kind === 'struct' ? fieldOf(value, field.name).value : UNKNOWN,
    ),
  );
  return { ...own, kind: 'fields', fields };
}

export function parameterTypes(
  machine: Machine,
  { kernel }: Goal,
  templateArguments: Site['templateArguments'],
): { name: string; type: Type; isOptional: boolean }[] {
  const given = givenOf(templateArguments);
  const scope = bind(
    machine,
    { kind: 'function', name: kernel.name, overloads: [kernel], templateArguments: given },
    kernel,
    [],
  );
  if (!scope || !kernel.syntax) throw new Refusal('Its signature could not be read.');
  return parametersOf(kernel.syntax).map((node, i) => {
    const { name, type, initial } = declare(
      machine,
      node.fields.declarator,
      typeOf(machine, node, scope),
      node,
      scope,
    );
    return {
      name: name || `argument${i + 1}`,
      type: type.form === 'array' ? { ...type, form: 'pointer' } : type,
      isOptional: initial !== undefined,
    };
  });
}

export function flatten(args: readonly Argument[]): Argument[] {
  return args.flatMap((arg) => (arg.kind === 'fields' ? flatten(arg.fields) : [arg]));
}

/** An argument as the value that an interpreted thread receives. */
export function toValue(arg: Argument): Value {
  if (arg.kind !== 'fields')
    return arg.kind === 'number' ? arg.term : arg.kind === 'pointer' ? arg.pointer : literal(0);
  const cells = arg.fields.map((field) => ({ value: toValue(field), type: field.type }));
  return arg.type.form === 'array'
    ? {
        kind: 'cells',
        cells: new Map(cells.entries()),
        at: 0,
        length: cells.length,
        element: arg.type.inner ?? ANY,
      }
    : {
        kind: 'struct',
        type: arg.type,
        fields: new Map(cells.map((cell, i) => [arg.type.fields?.[i]?.name ?? '', cell])),
      };
}

export function choicesOf(args: readonly Argument[]): Term[] {
  return flatten(args).flatMap((arg) => {
    const terms =
      arg.kind === 'number'
        ? [arg.term]
        : arg.kind === 'pointer'
          ? [arg.pointer.offset, arg.pointer.buffer.bytes]
          : [];
    return terms.flatMap((term) => (term ? choicesIn(term) : []));
  });
}

/** The scalar type of the numbers in a type, if they are all of one kind. */
export function laneOf(type: Type): Type | undefined {
  if (type.form === 'array') return type.inner && laneOf(type.inner);
  if (type.form !== 'struct') return builtinType(type.name) || type.form === 'integer' ? type : undefined;
  const lanes = (type.fields ?? []).map((field) => laneOf(field.type));
  return lanes.every((lane) => lane && lane.form === lanes[0]?.form) ? lanes[0] : undefined;
}
