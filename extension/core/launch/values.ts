import type { Type } from '../compile/types';
import type { Typed } from '../expression/syntax';
import type { Span } from '../source/tokens';
import type { Dim3 } from './plan';

/** A call such as `rand(n)`. Its element type is known only once it is passed to something. */
export interface Buffer extends Span {
  readonly maker: 'rand' | 'randn' | 'randint' | 'zeros' | 'ones' | 'full' | 'iota' | 'empty' | 'load';
  /** The number of elements. Absent for `load`, where the file determines it. */
  readonly count: number | undefined;
  readonly args: readonly Value[];
  readonly text: string;
  /** Set by a cast right on the call, as in `(float*)rand(n)`. */
  element?: Type;
  variableName?: string;
}

export interface Pointer {
  readonly kind: 'pointer';
  readonly buffer: Buffer;
  /** The pointee of the last cast. */
  readonly view: Type | undefined;
  /** Each step counts in elements of `view`, or of the buffer where it has none. */
  readonly steps: readonly { count: number; view: Type | undefined }[];
}

export type Content =
  /** `castTo` is the type of a cast that is applied directly to the number, and `variable` the one that holds it. */
  | ({ readonly kind: 'number'; readonly castTo?: Type; readonly variable?: string | undefined } & Typed)
  | { readonly kind: 'boolean'; readonly value: boolean }
  | { readonly kind: 'dim3'; readonly sizes: Dim3 }
  /** `names` has the field of each item, if they are named. */
  | {
      readonly kind: 'list';
      readonly items: readonly Value[];
      readonly names?: readonly string[] | undefined;
    }
  | { readonly kind: 'string'; readonly text: string }
  | { readonly kind: 'null' }
  /** A constant of class type, as the compiler laid it out. */
  | { readonly kind: 'object'; readonly text: string; readonly typeName: string; readonly bytes: Uint8Array }
  /** C++ for the compiler. Its use decides whether it is a type or a constant. */
  | { readonly kind: 'symbol'; readonly text: string }
  | Pointer;

/** A value, and the span where an error about it is shown. */
export type Value = Content & { readonly span: Span };

export function describeValue(value: Content): string {
  switch (value.kind) {
    case 'number':
      return typeof value.value === 'bigint'
        ? String(value.value)
        : describeFloat(value.value, value.suffix === 'f');
    case 'boolean':
      return String(value.value);
    case 'dim3':
      return `dim3(${value.sizes.join(', ')})`;
    case 'list': {
      const { items, names } = value;
      return `{${items.map((item, i) => (names ? `.${names[i] ?? ''} = ` : '') + describeValue(item)).join(', ')}}`;
    }
    case 'string':
      return JSON.stringify(value.text);
    case 'null':
      return 'nullptr';
    case 'symbol':
    case 'object':
      return value.text;
    case 'pointer':
      return value.steps.reduce((text, { count, view }, i) => {
        const base = view ? `(${view.name}*)${i > 0 ? `(${text})` : text}` : text;
        return `${base} ${count < 0 ? '-' : '+'} ${Math.abs(count)}`;
      }, value.buffer.text);
  }
}

/** As C would write it: `0.001f`, and not the double nearest to that float. */
function describeFloat(value: number, isSingle: boolean): string {
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NAN' : `${value < 0 ? '-' : ''}INFINITY`;
  const withPoint = (number: number): string => String(number).replace(/^-?\d+$/, '$&.0');
  if (!isSingle) return withPoint(value);
  for (let digits = 1; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return `${withPoint(short)}f`;
  }
}

/** A value in the form that a result shows. */
export function toVariable(value: Content): number | boolean | string {
  if (value.kind === 'boolean') return value.value;
  if (value.kind !== 'number') return describeValue(value);
  const number = Number(describeValue(value).replace(/f$/, ''));
  return (typeof value.value === 'bigint' ? Number.isSafeInteger(number) : Number.isFinite(number))
    ? number
    : describeValue(value);
}
