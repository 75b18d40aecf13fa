import { builtinType } from '../../compile/types';
import { isFloat } from '../../compile/scalars';
import type { Entity } from '../parsing/module';
import { childrenIn, nameIn, withoutTemplate, type Syntax } from '../parsing/syntax';
import { evaluate } from './expressions';
import type { Machine } from './machine';
import { lookUp, lookUpQualified } from './names';
import { Scope } from './scope';
import { literal } from './terms';
import { ANY, asNumber, otherType, pointerTo, type Type, type Value } from './values';

const VECTOR = /^(?:(u?(?:char|short|int|long|longlong)|float|double)([1-4])|(?:__)?(half|nv_bfloat16)(2))$/;
const ALIASES: Record<string, string> = {
  uchar: 'unsigned char',
  cuComplex: 'float2',
  cuFloatComplex: 'float2',
  cufftComplex: 'float2',
  cufftReal: 'float',
  cuDoubleComplex: 'double2',
  cufftDoubleComplex: 'double2',
  __nv_fp8_storage_t: 'unsigned char',
  clock_t: 'long',
  Half: '__half',
  BFloat16: '__nv_bfloat16',
};

export function numberType(name: string): Type | undefined {
  const known = builtinType(name);
  if (known?.kind !== 'scalar') return undefined;
  const form = known.scalar === 'bool' ? 'bool' : isFloat(known.scalar) ? 'float' : 'integer';
  return { kind: 'type', form, name, sizeBytes: known.sizeBytes };
}

export const INT = numberType('int') ?? ANY;
export const FLOAT = numberType('float') ?? ANY;

function vectorType(name: string, lane: Type, count: number): Type {
  const fields = ['x', 'y', 'z', 'w'].slice(0, count).map((field) => ({ name: field, type: lane }));
  return { kind: 'type', form: 'struct', name, sizeBytes: (lane.sizeBytes ?? 0) * count, fields };
}

export const DIM3 = vectorType('dim3', INT, 3);

/** The types of CUDA and of the libraries that launches are written with. */
export function libraryType(written: string, args: readonly Value[] = []): Type | undefined {
  const [first] = args;
  const constant = /^(?:true|false)_type$/.test(written)
    ? literal(Number(written === 'true_type'))
    : /^(?:bool|integral)_constant$/.test(written)
      ? asNumber(args.at(-1))
      : undefined;
  if (constant) return { ...otherType(written), form: 'struct', fields: [], constant };
  if (first?.kind === 'type' && /^(?:acc|opmath)_type$/.test(written))
    return first.name === 'double' ? first : FLOAT;
  const name = Object.hasOwn(ALIASES, written) ? (ALIASES[written] ?? written) : written;
  const [, ...parts] = VECTOR.exec(name) ?? [];
  const [lane, count] = parts.filter(Boolean);
  if (lane) return vectorType(name, libraryType(lane) ?? ANY, Number(count));
  if (name === 'dim3') return DIM3;
  if (/^Tensor(?:View)?$/.test(name)) return { ...otherType(name), form: 'tensor' };
  if (first?.kind === 'type' && /^(?:(?:device_|host_)?vector|array)$/.test(name))
    return { ...otherType(name), form: 'vector', inner: first };
  if (first?.kind === 'type' && /^(?:unique|shared|device)_ptr$/.test(name))
    return pointerTo(first.inner ?? first);
  if (first?.kind === 'type' && name === 'optional') return first;
  return numberType(name);
}

export function describe(value: Value): string | undefined {
  return value.kind === 'type' ? value.name : value.kind === 'number' ? String(value.value) : undefined;
}

export function templateArgumentsOf(machine: Machine, nodes: readonly Syntax[], scope: Scope): Value[] {
  return nodes.map((node) => {
    const { type, declarator } = node.fields;
    // The grammar takes every name for a type.
    const isName = node.type === 'type_descriptor' && type && !declarator && /identifier$/.test(type.type);
    const value = isName ? evaluate(machine, type, scope) : undefined;
    if (value && value.kind !== 'unknown') return value;
    return node.type === 'type_descriptor' ? typeOf(machine, node, scope) : evaluate(machine, node, scope);
  });
}

export interface TemplateParameter {
  readonly name: string;
  readonly isType: boolean;
  readonly node: Syntax;
  readonly fallback: Syntax | undefined;
}

export function templateParametersOf(syntax: Syntax | undefined): TemplateParameter[] {
  const nodes = syntax?.type === 'template_declaration' ? (syntax.fields.parameters?.children ?? []) : [];
  return nodes.map((node) => {
    const isType = node.type.includes('type_parameter') || node.type.startsWith('template_');
    const { name, declarator, default_type: type, default_value: value } = node.fields;
    return {
      name: (name ?? declarator ?? node.children.at(-1))?.text ?? '',
      isType,
      node,
      fallback: type ?? value,
    };
  });
}

/** Puts the arguments into the scope, and the defaults for the rest. */
export function bindTemplate(
  machine: Machine,
  syntax: Syntax | undefined,
  args: readonly (Value | undefined)[],
  scope: Scope,
): void {
  for (const [i, { name, isType, fallback }] of templateParametersOf(syntax).entries()) {
    const value =
      args[i] ??
      (fallback && (isType ? typeOf(machine, fallback, scope) : evaluate(machine, fallback, scope)));
    if (value) scope.cells.set(name, { value, type: ANY });
  }
}

/** Whether a class is nothing but its fields, one after the other. A colon brings a base class or a bit-field. */
function hasPlainLayout({ declaration: { tokens }, members }: Entity): boolean {
  const head = tokens.slice(
    0,
    tokens.findIndex(({ text }) => text === '{'),
  );
  const fieldEnds = members.flatMap(({ declaration }) =>
    declaration.kind === 'variable' ? declaration.tokens.slice(-3) : [],
  );
  return (
    !tokens.some(({ text }) => /align|^union$|^virtual$/.test(text)) &&
    ![...head, ...fieldEnds].some(({ text }) => text === ':')
  );
}

/** `name` is one that the class can be written by, which for `typedef struct {...} T` is `T`. */
export function classType(
  machine: Machine,
  entity: Entity,
  name: string,
  args: readonly Value[],
  outer: Scope,
): Type {
  const { syntax } = entity;
  const scope = new Scope(entity.module, outer, entity);
  bindTemplate(machine, syntax, args, scope);
  const fields: NonNullable<Type['fields']>[number][] = [];
  const type = {
    ...otherType(name + (args.length > 0 ? `<${args.map(describe).join(', ')}>` : '')),
    form: 'struct' as const,
    fields,
    scope,
  };
  // The class is registered before its fields are read, because a field may point to the same class.
  scope.cells.set(name, { value: type, type: ANY });
  for (const member of entity.members) {
    const { kind, specifiers } = member.declaration;
    const node = kind === 'variable' && !specifiers.has('static') ? member.syntax : undefined;
    if (!node) continue;
    const base = typeOf(machine, node, scope);
    for (const declarator of childrenIn(node, 'declarator')) {
      const declared = declare(machine, declarator, base, node, scope);
      fields.push({ name: declared.name, type: declared.type, initial: declared.initial });
    }
  }
  const sizes = fields.map((field) => field.type.sizeBytes ?? NaN);
  const isPacked = sizes.length > 0 && sizes.every((size) => size === sizes[0]) && hasPlainLayout(entity);
  return Object.assign(type, { sizeBytes: isPacked ? sizes.reduce((sum, size) => sum + size) : undefined });
}

/** The type that a specifier, a descriptor or a declaration starts with. */
export function typeOf(machine: Machine, node: Syntax | undefined, scope: Scope): Type {
  if (!node) return ANY;
  const { type, declarator, name, body } = node.fields;
  switch (node.type) {
    case 'primitive_type':
    case 'sized_type_specifier':
      return numberType(node.text) ?? otherType(node.text);
    case 'type_descriptor':
      return declare(machine, declarator, typeOf(machine, type, scope), node, scope).type;
    case 'enum_specifier':
      return { ...INT, name: name?.text ?? 'int' };
    case 'struct_specifier':
    case 'class_specifier':
    case 'union_specifier': {
      const known = name && !body ? lookUp(machine, name.text, scope)?.value : undefined;
      return known?.kind === 'type' ? known : { ...otherType(name?.text ?? 'struct'), form: 'struct' };
    }
    case 'type_identifier':
    case 'identifier':
    case 'namespace_identifier':
    case 'template_type':
    case 'qualified_identifier': {
      const found = lookUpQualified(machine, node, scope)?.value;
      return found?.kind === 'type' ? found : otherType(nameIn(node).name);
    }
    default:
      return type ? typeOf(machine, type, scope) : ANY;
  }
}

export interface Declared {
  readonly name: string;
  readonly type: Type;
  /** For a function, its return type. */
  readonly returns: Type;
  readonly isReference: boolean;
  readonly isPack: boolean;
  readonly initial: Syntax | undefined;
}

/** Applies a declarator's stars and brackets to the type in front of it. */
export function declare(
  machine: Machine,
  declarator: Syntax | undefined,
  base: Type,
  declaration: Syntax,
  scope: Scope,
): Declared {
  let [type, name, isReference, isPack] = [base, '', false, false];
  let returns = ANY;
  let initial = declaration.fields.default_value ?? declaration.fields.value;
  const isConst = declaration.children.some(({ text }) => text === 'const');
  for (
    let node = declarator;
    node;
    node =
      node.fields.declarator ??
      (/^(?:reference|parenthesized|variadic)_/.test(node.type) ? node.children[0] : undefined)
  ) {
    initial = node.fields.value ?? initial;
    isReference ||= node.type.includes('reference');
    isPack ||= node.type.includes('variadic');
    if (node.type.includes('pointer')) type = pointerTo(type, isConst);
    else if (node.type.includes('function')) [returns, type] = [type, ANY];
    else if (node.type.endsWith('identifier')) name = nameIn(node).name;
    else if (node.type.includes('array')) {
      const length = asNumber(node.fields.size && evaluate(machine, node.fields.size, scope))?.value;
      const sizeBytes =
        length === undefined || type.sizeBytes === undefined ? undefined : length * type.sizeBytes;
      type = {
        ...otherType(`${type.name}[${length ?? ''}]`),
        form: 'array',
        inner: type,
        length,
        sizeBytes,
        isConst,
      };
    }
  }
  return { name, type, returns, isReference, isPack, initial };
}

/** The parameters of a function or a lambda. */
export function parametersOf(syntax: Syntax): Syntax[] {
  let node = withoutTemplate(syntax).fields.declarator;
  while (node && !node.fields.parameters) node = node.fields.declarator ?? node.children[0];
  return (node?.fields.parameters?.children ?? []).filter(({ text }) => text !== 'void');
}
