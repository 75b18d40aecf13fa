// Gives a capture's memory the names and types by which the kernel knows it.
import { variableName } from '../compile/ptx';
import { readScalar } from '../compile/scalars';
import { scalarType, uniformScalar, type Type } from '../compile/types';
import { mapAll } from '../expression/errors';
import type { Packed } from '../launch/plan';
import { Failure } from '../result/failure';
import type { Launch } from '../result/result';
import { pointersIn, viewOf, type SavedLaunch } from './capture';

export const BYTE = scalarType('unsigned char', 'u8');
const FIRST_PAGE_BYTES = 4096n;

export interface Parameter {
  readonly name: string;
  readonly type: Type;
  /** The type with its fields. */
  readonly laidOut: () => Type;
}

export interface Typing {
  readonly layoutOf: (struct: Type) => Type;
  /** Undefined for a variable that cannot be named beside the kernel. */
  readonly typeOfVariable: (symbol: string) => Type | undefined;
}

export interface TypedMemory {
  /** The parameters. Their pointers refer to the capture's allocations by index. */
  readonly parameters: Packed[];
  readonly arguments: Launch['arguments'];
  /** The name and element type of each captured allocation. One without a type is treated as bytes. */
  readonly allocations: { readonly name: string; readonly element: Type | undefined }[];
}

/** True for untyped data, bytes and 64-bit integers. Other numbers look like addresses only by chance. */
export function mayHoldPointers(element: Type | undefined): boolean {
  return /^(?:[iu](?:8|64))?$/.test((element && uniformScalar(element)) ?? '');
}

/**
 * The type that the pointer at an offset in a value points to, and the path of fields and indices to that
 * pointer.
 */
function pointeeAt(type: Type, at: number, typing: Typing): { pointee?: Type; path: string } {
  if (type.kind === 'pointer')
    return { ...(type.pointee.sizeBytes > 0 && { pointee: type.pointee }), path: '' };
  const within = (part: Type, offsetBytes: number, step: string): ReturnType<typeof pointeeAt> => {
    const inner = pointeeAt(part, at - offsetBytes, typing);
    return { ...inner, path: step + inner.path };
  };
  if (type.kind === 'array') {
    const index = Math.floor(at / type.element.sizeBytes);
    return within(type.element, index * type.element.sizeBytes, `[${index}]`);
  }
  const struct = type.kind === 'struct' && type.fields.length === 0 ? typing.layoutOf(type) : type;
  const fields = struct.kind === 'struct' ? struct.fields : [];
  const index = fields.findIndex(
    ({ offsetBytes, type: { sizeBytes } }) => offsetBytes <= at && at < offsetBytes + sizeBytes,
  );
  const field = fields[index];
  return field ? within(field.type, field.offsetBytes, `.field${index + 1}`) : { path: "'s buffer" };
}

function valueText({ name, type }: Parameter, view: DataView, isLinked: boolean): string {
  if (type.kind === 'scalar') {
    const value = readScalar(view, 0, type.scalar);
    return String(type.scalar === 'f32' ? Number(Number(value).toPrecision(7)) : value);
  }
  if (type.kind !== 'pointer') return '{…}';
  if (isLinked) return name;
  const address = view.getBigUint64(0, true);
  if (address < FIRST_PAGE_BYTES) return address === 0n ? 'nullptr' : String(address);
  throw new Failure(
    'needs-launch',
    `\`${name}\` points to memory that cannot be captured: the host's, a function, or what a kernel's \`malloc\` gave.`,
    'Write its launch in a `@bench` comment above it.',
  );
}

/** Throws `Pending` while a type is being asked for. */
export function typeMemory(
  launch: SavedLaunch,
  parameters: readonly Parameter[],
  typing: Typing,
): TypedMemory {
  const saved = launch.allocations;
  const known = new Map<number, { name: string; element: Type | undefined }>();
  const offsets = new Map<number, number>();
  const reach = (allocation: number, name: string, pointee: Type | undefined, offsetBytes = 0): void => {
    const element = pointee && offsetBytes % pointee.sizeBytes === 0 ? pointee : undefined;
    const earlier = known.get(allocation);
    const isElsewhere = offsets.get(allocation) !== offsetBytes;
    offsets.set(allocation, offsetBytes);
    if (!earlier) known.set(allocation, { name, element });
    // An allocation that holds buffers of several types gets no element type.
    else if ((element ?? isElsewhere) && earlier.element?.name !== element?.name) earlier.element = undefined;
  };
  mapAll(saved, ({ symbol, isWritten, pointers }, i) => {
    if (symbol === undefined) return;
    let type = isWritten || pointers.length > 0 ? typing.typeOfVariable(symbol) : undefined;
    while (type?.kind === 'array' && type.name.endsWith(']')) type = type.element;
    reach(i, variableName(symbol), type);
  });
  const packed = mapAll(parameters, ({ name, type, laidOut }, i): Packed => {
    const hex = launch.parameters[i] ?? '';
    const pointers = mayHoldPointers(type) ? pointersIn(hex, saved) : [];
    for (const { at, allocation, offsetBytes } of pointers) {
      const { pointee, path } = pointeeAt(laidOut(), at, typing);
      reach(allocation, name + path, pointee, offsetBytes);
    }
    return { hex, pointers };
  });
  // The loop adds to `known`, so it also visits allocations that are reached through other allocations.
  for (const [index, { name, element }] of known) {
    mapAll(saved[index]?.pointers ?? [], ({ at, allocation }) => {
      if (known.has(allocation)) return;
      const table = element && ({ kind: 'array', name: '', sizeBytes: 0, count: 0, element } as const);
      const { pointee, path } = table
        ? pointeeAt(table, at, typing)
        : { pointee: undefined, path: "'s buffer" };
      reach(allocation, name + path, pointee);
    });
  }
  return {
    parameters: packed,
    arguments: parameters.map((parameter, i) => {
      const { hex = '', pointers: [pointer] = [] } = packed[i] ?? {};
      const { name, type } = parameter;
      const sizeBytes = type.kind === 'pointer' ? saved[pointer?.allocation ?? -1]?.sizeBytes : undefined;
      return {
        name,
        type: type.name,
        value: valueText(parameter, viewOf(hex), pointer !== undefined),
        sizeBytes,
      };
    }),
    allocations: saved.map((_, i) => known.get(i) ?? { name: `allocation ${i + 1}`, element: undefined }),
  };
}
