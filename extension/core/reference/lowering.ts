import { scalarBytes } from '../compile/scalars';
import { scalarType, uniformScalar, type Type } from '../compile/types';
import { type Case } from '../launch/annotation';
import { isVariable } from '../launch/names';
import { all, AnnotationError, mapAll } from '../expression/errors';
import type { Evaluator } from '../launch/evaluator';
import type { FillContext } from '../launch/fills';
import { toNumeric } from '../launch/functions';
import { planMemory, type Memory } from '../launch/memory';
import { pack, type LayoutOf, type PackedValue } from '../launch/packing';
import type { Lanes } from '../launch/plan';
import type { Content, Value } from '../launch/values';
import { spell, type Span, type Token } from '../source/tokens';
import type { HostCall } from './hostCall';
import { readOutputNames, type NamedKernel, type WrittenReference } from './syntax';

const MAX_PARTS = 256;

/** One of the kernel's arguments, which a host call and `output` may name by its parameter. */
export interface Argument {
  readonly name: string;
  readonly type: string;
  readonly value: Value;
  readonly packed: PackedValue;
}

export interface KernelLaunch {
  readonly target: Case;
  readonly evaluator: Evaluator;
  readonly args: readonly Argument[];
  readonly memory: Memory;
  readonly context: FillContext;
}

/** A reference, as far as the kernel's own annotation decides it. */
export interface LoweredReference {
  readonly name: string;
  readonly span: Span;
  /** `values` are the kernel's variables, as `name=value`. */
  readonly code:
    | (NamedKernel & { readonly values: readonly string[] })
    | { readonly kind: 'host'; readonly call: HostCall; readonly memory: Memory };
  /** The kernel's allocations whose contents have a known type. */
  readonly outputs: readonly { allocation: number; isNamed: boolean; parts: (Lanes & { name: string })[] }[];
}

export function lowerReference(written: WrittenReference, launch: KernelLaunch): LoweredReference {
  const [code, outputs] = all(
    (): LoweredReference['code'] =>
      written.kind === 'host' ? lowerCall(written.tokens, launch) : { ...written, values: valuesOf(launch) },
    () => outputsOf(written.span, launch),
  );
  return { name: written.name, span: written.span, code, outputs };
}

export function toleranceNamed(name: string, evaluator: Evaluator): number | undefined {
  const value = evaluator.variable(name);
  if (!value) return undefined;
  const amount = Number(toNumeric(evaluator.resolve(value)));
  if (amount >= 0 && amount < Infinity) return amount;
  throw new AnnotationError(`\`${name}\` must be finite and not negative.`, value.span);
}

const holdsBuffer = (value: Content): boolean =>
  value.kind === 'pointer' || (value.kind === 'list' && value.items.some(holdsBuffer));

/** The kernel's variables as `name=value`. Buffers are paired later instead, so both sides share them. */
function valuesOf({ target, evaluator }: KernelLaunch): string[] {
  return [...target.definitions.keys()].flatMap((name) => {
    const isGlobal = name.startsWith('global.');
    const value = isVariable(name) || isGlobal ? evaluator.variable(name) : undefined;
    if (!value || (holdsBuffer(value) && !isGlobal)) return [];
    return [`${name}=${evaluator.spell(value)}`];
  });
}

function valueNamed(name: string, { evaluator, args }: KernelLaunch): Value | undefined {
  return (
    (isVariable(name) ? evaluator.variable(name) : undefined) ?? args.find((arg) => arg.name === name)?.value
  );
}

function outputsOf(span: Span, launch: KernelLaunch): LoweredReference['outputs'] {
  const { target, memory, context } = launch;
  const named = readOutputNames(target)?.map((token) => {
    const value = valueNamed(token.text, launch);
    const index = memory.sources.findIndex(({ buffer }, i) =>
      value
        ? value.kind === 'pointer' && buffer === value.buffer
        : memory.allocations[i]?.name === token.text,
    );
    if (index < 0) throw new AnnotationError(`\`${token.text}\` is not one of this launch's buffers.`, token);
    return index;
  });
  const layoutOf: LayoutOf = (type) => context.layoutOf(type, span);
  return mapAll(memory.sources, ({ element }, allocation) => {
    if (named && !named.includes(allocation)) return [];
    const parts = partsOf(element, 0, memory.allocations[allocation]?.name ?? '', span, layoutOf);
    return parts.length > 0 ? [{ allocation, isNamed: named !== undefined, parts }] : [];
  }).flat();
}

/** Pointers and padding are left out. A struct whose fields are not known is compared as bytes. */
export function partsOf(
  type: Type,
  offsetBytes: number,
  name: string,
  span: Span,
  layoutOf: LayoutOf,
): (Lanes & { name: string })[] {
  const scalar = uniformScalar(type);
  if (scalar) return [{ name, offsetBytes, scalar, lanes: type.sizeBytes / scalarBytes(scalar) }];
  if (type.kind === 'pointer') return [];
  if (type.kind === 'array' && type.count <= MAX_PARTS) {
    const { element } = type;
    return Array.from({ length: type.count }, (_, i) =>
      partsOf(element, offsetBytes + i * element.sizeBytes, `${name}[${i}]`, span, layoutOf),
    ).flat();
  }
  const struct = type.kind === 'struct' && type.fields.length === 0 ? layoutOf(type, span) : type;
  if (struct.kind !== 'struct' || struct.fields.length === 0)
    return [{ name, offsetBytes, scalar: 'u8', lanes: type.sizeBytes }];
  return struct.fields.flatMap((field, i) =>
    partsOf(field.type, offsetBytes + field.offsetBytes, `${name}.field${i + 1}`, span, layoutOf),
  );
}

/** The type that a variable has in a host call. Types and unknown constants have none, and are written out. */
function typeOfVariable(value: Content, { memory }: KernelLaunch): Type | undefined {
  if (value.kind === 'boolean') return scalarType('bool', 'bool');
  if (value.kind === 'pointer') {
    const pointee =
      value.view ??
      memory.sources.find(({ buffer }) => buffer === value.buffer)?.element ??
      scalarType('unsigned char', 'u8');
    return { kind: 'pointer', name: `${pointee.name}*`, sizeBytes: 8, pointee };
  }
  if (value.kind !== 'number') return undefined;
  if (value.castTo) return value.castTo;
  if (typeof value.value === 'number')
    return value.suffix === 'f' ? scalarType('float', 'f32') : scalarType('double', 'f64');
  return value.value < 2n ** 63n ? scalarType('long long', 'i64') : scalarType('unsigned long long', 'u64');
}

/** Values reach the call at run time, so that one compile serves every size of a sweep. */
function lowerCall(tokens: readonly Token[], launch: KernelLaunch): LoweredReference['code'] {
  const { evaluator, args, memory, context } = launch;
  const bound = new Map<string, Pick<Argument, 'type' | 'packed'>>();
  const spelled = tokens.map((token, i) => {
    const { kind, text: name } = token;
    const isMember = /^(?:::|\.|->)$/.test(tokens[i - 1]?.text ?? '') || tokens[i + 1]?.text === '::';
    if (kind !== 'name' || isMember) return token;
    const variable = isVariable(name) ? evaluator.variable(name, token) : undefined;
    const argument = args.find((arg) => arg.name === name);
    if (!variable) {
      if (argument) bound.set(name, argument);
      return token;
    }
    const value = { ...evaluator.resolveIfKnown(variable), span: token };
    const type = typeOfVariable(value, launch);
    if (!type) return { ...token, text: evaluator.toSource(value) };
    bound.set(name, { type: type.name, packed: pack(value, type, name, context.layoutOf) });
    return token;
  });
  return {
    kind: 'host',
    call: { text: spell(spelled), bindings: [...bound].map(([name, { type }]) => ({ name, type })) },
    memory: planMemory(
      [...bound.values()].map(({ packed }) => packed),
      [],
      context,
      memory,
    ),
  };
}
