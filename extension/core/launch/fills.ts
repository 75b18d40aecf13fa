import { integerRange, isFloat, scalarBytes, type Scalar } from '../compile/scalars';
import { uniformScalar, type Type } from '../compile/types';
import { toInteger } from '../expression/arithmetic';
import { AnnotationError } from '../expression/errors';
import { toNumeric } from './functions';
import { readNpyHeader } from './npy';
import { pack, type LayoutOf } from './packing';
import type { Fill, Lanes, Run } from './plan';
import type { Buffer, Value } from './values';

/** The start of a data file named in an annotation, or why it cannot be read. */
export type OpenData = (
  name: string,
) => { path: string; start: Uint8Array; sizeBytes: number; stamp: string } | string;

export interface FillContext {
  readonly layoutOf: LayoutOf;
  readonly openData: OpenData;
}

export const MAX_RUNS = 1024;

/** The recipe for a buffer's contents, and its length in elements. */
export function fillOf(
  buffer: Buffer,
  element: Type,
  seed: number,
  context: FillContext,
): { fill: Fill; count: number } {
  const { maker, count } = buffer;
  if (maker === 'load' || count === undefined) return fileFill(buffer, element, context.openData);
  if (maker === 'zeros') return { fill: { kind: 'zeros' }, count };
  if (maker === 'empty') return { fill: { kind: 'poison' }, count };

  const [first] = buffer.args;
  const groups = lanesOf(element, 0, buffer, context.layoutOf);
  const runs =
    maker === 'full' && first?.kind === 'list'
      ? fieldRuns(groups, pack(first, element, 'The element', context.layoutOf).bytes)
      : groups.map((lanes): Run => ({
          first: '0',
          span: '0',
          ...lanes,
          ...patternOf(buffer, lanes, element, context.layoutOf),
        }));
  if (runs.length > MAX_RUNS) throw tooManyFields(element, buffer);
  return { fill: { kind: 'generated', seed, runs }, count };
}

function tooManyFields(type: Type, buffer: Buffer): AnnotationError {
  return new AnnotationError(
    `\`${type.name}\` has over ${MAX_RUNS} fields to fill. Use \`zeros\` or \`load\`.`,
    buffer,
  );
}

/** The groups of adjacent scalars that an element consists of. */
function lanesOf(type: Type, offsetBytes: number, buffer: Buffer, layoutOf: LayoutOf): Lanes[] {
  const scalar = uniformScalar(type);
  if (scalar) return [{ offsetBytes, scalar, lanes: type.sizeBytes / scalarBytes(scalar) }];
  if (type.kind === 'array') {
    if (type.count > MAX_RUNS) throw tooManyFields(type, buffer);
    return Array.from({ length: type.count }, (_, i) =>
      lanesOf(type.element, offsetBytes + i * type.element.sizeBytes, buffer, layoutOf),
    ).flat();
  }
  const struct = type.kind === 'struct' && type.fields.length === 0 ? layoutOf(type, buffer) : type;
  if (struct.kind !== 'struct' || struct.fields.length === 0) {
    throw new AnnotationError(
      `\`${buffer.maker}\` cannot make values of \`${type.name}\`. Use \`zeros\`, \`empty\` or \`load\`, or cast it: \`(float*)${buffer.maker}(...)\`.`,
      buffer,
    );
  }
  return struct.fields.flatMap((field) =>
    lanesOf(field.type, offsetBytes + field.offsetBytes, buffer, layoutOf),
  );
}

function bitsOf(bytes: Uint8Array): string {
  return String(bytes.reduceRight((bits, byte) => (bits << 8n) | BigInt(byte), 0n));
}

function fieldRuns(groups: readonly Lanes[], bytes: Uint8Array): Run[] {
  return groups.flatMap(({ offsetBytes: start, lanes, scalar }) =>
    Array.from({ length: lanes }, (_, lane): Run => {
      const offsetBytes = start + lane * scalarBytes(scalar);
      const first = bitsOf(bytes.subarray(offsetBytes, offsetBytes + scalarBytes(scalar)));
      return { offsetBytes, lanes: 1, scalar, pattern: 'constant', first, span: '0' };
    }),
  );
}

function patternOf(
  buffer: Buffer,
  { scalar, lanes }: Lanes,
  element: Type,
  layoutOf: LayoutOf,
): Pick<Run, 'pattern'> & Partial<Run> {
  const { maker, args } = buffer;
  const lane: Type = { kind: 'scalar', scalar, name: element.name, sizeBytes: scalarBytes(scalar) };
  const requireFit = (low: bigint, high: bigint): void => {
    const [least, most] = isFloat(scalar) ? integerRange('i64') : integerRange(scalar);
    if (low < least || high > most)
      throw new AnnotationError(`\`${element.name}\` cannot hold the values ${low} to ${high}.`, buffer);
  };

  if (maker === 'rand' || maker === 'randn') {
    if (isFloat(scalar)) return { pattern: maker === 'rand' ? 'uniform' : 'normal' };
    throw new AnnotationError(
      `\`${maker}\` makes fractions, and \`${element.name}\` holds integers. Use \`randint(n, low, high)\`.`,
      buffer,
    );
  }
  if (maker === 'iota') {
    requireFit(0n, BigInt(buffer.count ?? 1) * BigInt(lanes) - 1n);
    return { pattern: 'iota' };
  }
  if (maker === 'randint') {
    const [low = 0n, high = 0n] = args.map((bound) => toInteger(toNumeric(bound), 'A bound', bound.span));
    if (high <= low)
      throw new AnnotationError(
        '`randint` excludes its high bound, which must be above the low one.',
        buffer,
      );
    requireFit(low, high - 1n);
    return { pattern: 'integers', first: String(BigInt.asUintN(64, low)), span: String(high - low) };
  }
  const value: Value = args[0] ?? { kind: 'number', value: 1n, span: buffer };
  return { pattern: 'constant', first: bitsOf(pack(value, lane, 'The element', layoutOf).bytes) };
}

function fileFill(buffer: Buffer, element: Type, openData: OpenData): { fill: Fill; count: number } {
  const [name] = buffer.args;
  if (name?.kind !== 'string') throw new AnnotationError('Write this as `load("file.npy")`.', buffer);
  const refuse = (reason: string): AnnotationError =>
    new AnnotationError(`Cannot load ${name.text}: ${reason}.`, name.span);
  const file = openData(name.text);
  if (typeof file === 'string') throw refuse(file);
  const header = readNpyHeader(file.start, file.sizeBytes);
  if (typeof header === 'string') throw refuse(header);

  const [from, to] = [header.scalar, uniformScalar(element)];
  if (from && to && mayBeRawBits(from, to)) {
    throw refuse(
      `its ${header.dtype} integers may be numbers or the bits of \`${element.name}\`. Save \`a.view("V${scalarBytes(to)}")\` for bits, or floats for numbers`,
    );
  }
  const converts = from && to && (from !== to || !header.littleEndian);
  const sizeBytes = converts ? (header.dataBytes / scalarBytes(from)) * scalarBytes(to) : header.dataBytes;
  if (sizeBytes % element.sizeBytes !== 0)
    throw refuse(`it does not hold a whole number of \`${element.name}\``);
  const convertFrom = converts ? { scalar: from, littleEndian: header.littleEndian } : undefined;
  return {
    fill: {
      kind: 'file',
      path: file.path,
      stamp: file.stamp,
      offsetBytes: header.offsetBytes,
      convertFrom,
    },
    count: sizeBytes / element.sizeBytes,
  };
}

function mayBeRawBits(from: Scalar, to: Scalar): boolean {
  return !isFloat(from) && isFloat(to) && scalarBytes(to) <= 2 && scalarBytes(from) === scalarBytes(to);
}
