import type { Entity } from '../parsing/module';
import type { Syntax } from '../parsing/syntax';
import type { Scope } from './scope';
import { literal, spelled, type Term } from './terms';

export interface Type {
  readonly kind: 'type';
  readonly form:
    'integer' | 'float' | 'bool' | 'pointer' | 'array' | 'struct' | 'vector' | 'tensor' | 'other';
  /** The type's name, as the kernel's file could spell it. */
  readonly name: string;
  readonly sizeBytes?: number | undefined;
  /** What it points to or holds. */
  readonly inner?: Type;
  readonly length?: number | undefined;
  /** For a pointer, whether its pointee is const. */
  readonly isConst?: boolean;
  /** A struct's fields, in order, where they are known. */
  readonly fields?: readonly { name: string; type: Type; initial?: Syntax | undefined }[];
  /** A class's own names: its template arguments, constants and methods. */
  readonly scope?: Scope;
  /** The value that a `std::integral_constant` stands for. */
  readonly constant?: Term;
}

/** All that is known of what a buffer holds. */
export type Contents =
  | { readonly kind: 'unset' | 'unknown' }
  | ((
      | { readonly kind: 'iota' }
      | { readonly kind: 'constant'; readonly value: number }
      | { readonly kind: 'random'; readonly low: number; readonly high: number }
    ) & {
      /** The size of the elements that were stored. Undefined for zeros, which are the same at any size. */
      readonly elementBytes: number | undefined;
    });

export interface Buffer {
  /** Absent when the code that allocates it was not seen. */
  bytes: Term | undefined;
  /** A tensor's number of elements. Only the kernel's parameter type gives their size. */
  count?: Term;
  contents: Contents;
  /** The elements that are not numbers, by offset. */
  readonly cells: Map<number, Cell>;
}

export interface Pointer {
  readonly kind: 'pointer';
  readonly buffer: Buffer;
  /** In bytes. Absent when it is not known. */
  readonly offset: Term | undefined;
  readonly pointee: Type;
}

export interface Cell {
  value: Value;
  readonly type: Type;
  /** What a number is called once it is stored here. */
  readonly name?: string | undefined;
}

/** Points into a local array, or at one variable. */
export interface Cells {
  readonly kind: 'cells';
  readonly cells: Map<number, Cell>;
  readonly at: number;
  readonly length: number | undefined;
  readonly element: Type;
  /** Other threads write it too, so nothing is known of what it holds. */
  readonly isShared?: boolean;
}

export interface Struct {
  readonly kind: 'struct';
  readonly type: Type;
  readonly fields: Map<string, Cell>;
  /** Supplies the value of a field that nothing has set. */
  readonly fallback?: ((name: string, type: Type) => Value) | undefined;
}

export interface Tensor {
  readonly kind: 'tensor';
  readonly name: string;
  readonly buffer: Buffer;
  /** The sizes of a tensor that the code creates. A tensor that is passed in has open sizes. */
  readonly sizes: readonly Term[] | undefined;
  readonly key: string;
}

export interface Callable {
  readonly kind: 'function';
  readonly name: string;
  /** The function's definitions. Empty for a library function. */
  readonly overloads: readonly Entity[];
  readonly templateArguments?: readonly Value[] | undefined;
  /** What the names in its body are looked up in: its object, its class, or a lambda's surroundings. */
  readonly scope?: Scope | undefined;
  readonly lambda?: Syntax;
  readonly self?: Value;
}

export interface Unknown {
  readonly kind: 'unknown';
  /** Whether the value comes from outside the program, so that any value will do. */
  readonly isInput?: boolean;
  readonly isFromGpu?: boolean;
  /** The range of a random integer, with `high` excluded. */
  readonly range?: { readonly low: number; readonly high: number };
}

/** Braces, or a parameter pack. */
export interface List {
  readonly kind: 'list';
  readonly items: readonly Value[];
  readonly labels?: readonly (string | undefined)[];
}

export type Value = Term | Pointer | Cells | Struct | Tensor | Callable | List | Type | Unknown;

export const UNKNOWN: Unknown = { kind: 'unknown' };
export const INPUT: Unknown = { kind: 'unknown', isInput: true };

export const otherType = (name: string): Type => ({ kind: 'type', form: 'other', name });
export const ANY = otherType('auto');

export function pointerTo(inner: Type, isConst = false): Type {
  return { kind: 'type', form: 'pointer', name: `${inner.name}*`, sizeBytes: 8, inner, isConst };
}

/** Stands for the size of a type of which nothing is known. */
const PLACEHOLDER_BYTES = 16;

/** The sum of a type's parts, without padding. An access to one of its fields stays below that. */
function estimateOf({ sizeBytes, fields = [], form, inner, length }: Type, depth = 0): number {
  if (sizeBytes !== undefined || depth > 8) return sizeBytes ?? PLACEHOLDER_BYTES;
  const sum =
    form === 'array' && inner
      ? (length ?? 0) * estimateOf(inner, depth + 1)
      : fields.reduce((bytes, { type }) => bytes + estimateOf(type, depth + 1), 0);
  return sum || PLACEHOLDER_BYTES;
}

/** `sizeof` a type. An unknown size gets an estimate for its value, since the compiler evaluates the real one. */
export function sizeOf(type: Type): Term {
  if (type.name === 'void') return literal(1);
  const size = spelled(`sizeof(${type.name})`, estimateOf(type));
  return type.sizeBytes === undefined ? { ...size, isEstimate: true } : size;
}

export function newBuffer(bytes: Term | undefined, contents: Contents): Buffer {
  return { bytes, contents, cells: new Map() };
}

export function startOf(buffer: Buffer, pointee: Type): Pointer {
  return { kind: 'pointer', buffer, offset: literal(0), pointee };
}

export function addressOf(cell: Cell): Cells {
  return { kind: 'cells', cells: new Map([[0, cell]]), at: 0, length: 1, element: cell.type };
}

export const asNumber = (value: Value | undefined): Term | undefined =>
  value?.kind === 'number' ? value : undefined;

/** Undefined when it is not known, or depends on loaded data. */
export function truthOf(value: Value): boolean | undefined {
  if (value.kind === 'number') return value.sources ? undefined : value.value !== 0;
  return value.kind === 'pointer' || value.kind === 'cells' || value.kind === 'function' ? true : undefined;
}
