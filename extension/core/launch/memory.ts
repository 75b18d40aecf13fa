import { scalarType, uniformScalar, type Type } from '../compile/types';
import { AnnotationError, mapAll } from '../expression/errors';
import { fillOf, type FillContext } from './fills';
import { pack, type NeutralField, type PackedValue, type PointerUse } from './packing';
import type { Allocation, Packed } from './plan';
import type { Buffer, Value } from './values';

/** A `global.NAME`, with what the compiler says of that variable. */
export interface Global {
  readonly name: string;
  readonly symbol: string;
  readonly type: Type;
  readonly value: Value;
}

export interface Memory {
  readonly parameters: Packed[];
  readonly allocations: Allocation[];
  /** What each allocation was made from. */
  readonly sources: readonly { readonly buffer: Buffer | undefined; readonly element: Type }[];
  readonly neutralFields?: readonly (NeutralField & { readonly parameter: number })[];
}

const BYTE = scalarType('unsigned char', 'u8');

/**
 * Gives each buffer one allocation, typed by what it is passed to, and points the values at
 * them. The buffers of `earlier` keep the type that they have there.
 */
export function planMemory(
  parameters: readonly PackedValue[],
  globals: readonly Global[],
  context: FillContext,
  earlier?: Memory,
): Memory {
  const packedGlobals = mapAll(globals, ({ value, type, name }) =>
    value.kind === 'pointer' && type.kind !== 'pointer'
      ? undefined
      : pack(value, type, name, context.layoutOf),
  );
  const usesOf = new Map<Buffer, PointerUse[]>();
  for (const use of [...parameters, ...packedGlobals].flatMap((packed) => packed?.uses ?? [])) {
    usesOf.set(use.pointer.buffer, [...(usesOf.get(use.pointer.buffer) ?? []), use]);
  }
  const buffers = [...usesOf.keys()];
  const elementIn = (buffer: Buffer, uses: readonly PointerUse[]): Type =>
    earlier?.sources.find((source) => source.buffer === buffer)?.element ?? elementOf(buffer, uses);
  const allocations = mapAll([...usesOf], ([buffer, uses], index) => {
    const whole = uses.find(
      ({ pointer }) => pointer.steps.length === 0 && (!pointer.view || pointer.view === buffer.element),
    );
    const name = whole?.label ?? buffer.variableName ?? `${uses[0]?.label ?? ''}'s buffer`;
    return allocate(name, buffer, elementIn(buffer, uses), index, context);
  });

  const link = ({ bytes, uses }: PackedValue): Packed => ({
    hex: Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(''),
    pointers: uses.map(({ at, pointer, span }) => {
      const allocation = buffers.indexOf(pointer.buffer);
      const { elementBytes = 1, sizeBytes = 0 } = allocations[allocation] ?? {};
      const offsetBytes = pointer.steps.reduce(
        (sum, { count, view }) => sum + count * (view?.sizeBytes ?? elementBytes),
        0,
      );
      if (offsetBytes < 0 || offsetBytes > sizeBytes) {
        throw new AnnotationError(
          `This points outside its buffer of ${sizeBytes / elementBytes} elements.`,
          span,
        );
      }
      return { at, allocation, offsetBytes };
    }),
  });

  const variables = mapAll(globals, (global, i): Allocation => {
    const { name, symbol, type, value } = global;
    const packed = packedGlobals[i];
    if (packed)
      return {
        name,
        symbol,
        sizeBytes: type.sizeBytes,
        ...shapeOf(innermost(type)),
        fill: { kind: 'value', value: link(packed) },
      };
    if (value.kind !== 'pointer' || value.steps.length > 0)
      throw new AnnotationError('A variable is filled from a whole buffer.', value.span);
    // A buffer that is also an argument has the same contents in both places.
    const seed = buffers.includes(value.buffer) ? buffers.indexOf(value.buffer) : buffers.length + i;
    const allocation = allocate(name, value.buffer, value.buffer.element ?? innermost(type), seed, context);
    if (allocation.sizeBytes > type.sizeBytes) {
      const room = Math.floor(type.sizeBytes / allocation.elementBytes);
      throw new AnnotationError(
        `\`${name}\` has room for ${room} elements, not ${allocation.sizeBytes / allocation.elementBytes}.`,
        value.span,
      );
    }
    return { ...allocation, symbol };
  });
  const sources = [
    ...[...usesOf].map(([buffer, uses]) => ({ buffer, element: elementIn(buffer, uses) })),
    ...globals.map(({ type, value }, i) => ({
      buffer: undefined,
      element:
        (!packedGlobals[i] && value.kind === 'pointer' ? value.buffer.element : undefined) ?? innermost(type),
    })),
  ];
  const neutralFields = parameters.flatMap(({ neutral = [] }, parameter) =>
    neutral.map((field) => ({ ...field, parameter })),
  );
  return {
    parameters: parameters.map(link),
    allocations: [...allocations, ...variables],
    sources,
    neutralFields,
  };
}

function innermost(type: Type): Type {
  return type.kind === 'array' && type.name.endsWith(']') ? innermost(type.element) : type;
}

function shapeOf(element: Type): Pick<Allocation, 'elementBytes' | 'scalar'> {
  return { elementBytes: element.sizeBytes, scalar: uniformScalar(element) };
}

function allocate(
  name: string,
  buffer: Buffer,
  element: Type,
  seed: number,
  context: FillContext,
): Allocation {
  const { fill, count } = fillOf(buffer, element, seed, context);
  const sizeBytes = count * element.sizeBytes;
  if (!Number.isSafeInteger(sizeBytes))
    throw new AnnotationError('This buffer is larger than any GPU.', buffer);
  return { name, sizeBytes, ...shapeOf(element), fill };
}

/**
 * A buffer's element type, from a cast on its call, else from its uses without a cast, else from those with
 * one. `void*` means bytes.
 */
function elementOf(buffer: Buffer, uses: readonly PointerUse[]): Type {
  if (buffer.element) return buffer.element;
  const [first, ...others] = uses.filter(({ pointer, pointee }) => !pointer.view && pointee.sizeBytes > 0);
  const clash = others.find(({ pointee }) => pointee.name !== first?.pointee.name);
  if (first && clash) {
    throw new AnnotationError(
      `This buffer holds \`${first.pointee.name}\` for \`${first.label}\`. Cast it to pass it as \`${clash.pointee.name}*\` too.`,
      clash.span,
    );
  }
  return first?.pointee ?? uses.find(({ pointer }) => pointer.view)?.pointer.view ?? BYTE;
}
