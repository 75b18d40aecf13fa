// Finds the neutral inputs of a CUDA launch by their recipes, and gives the recipes for other values.
import { isFloat, scalarBytes, writeScalar, type Scalar } from '../compile/scalars';
import type { Allocation, Fill, Run } from '../launch/plan';
import type { NeutralInput, OtherValues } from './neutralInputs';

/** Fewer integers may be sizes or settings. */
const LEAST_INTEGERS = 4;
/** A reversed table is sent as text, which would take too long for more indices than this. */
const MOST_REVERSED = 1 << 16;
/** The most negative value of e4m3, which has no infinity. */
const LEAST_E4M3 = -448;

export interface NeutralBuffer extends NeutralInput {
  readonly allocation: number;
  /** Undefined if there is no recipe for such values. */
  readonly fillWith: (values: OtherValues) => Fill | undefined;
}

/** The bits of a value, in decimal. */
function bitsFor(scalar: Scalar, value: number): string {
  const view = new DataView(new ArrayBuffer(8));
  if (!writeScalar(view, 0, scalar, value)) writeScalar(view, 0, scalar, LEAST_E4M3);
  return String(view.getBigUint64(0, true));
}

function constantOf(fill: Fill, scalar: Scalar): number | undefined {
  if (fill.kind === 'zeros') return 0;
  if (fill.kind !== 'generated') return undefined;
  return [0, 1].find((value) =>
    fill.runs.every(({ pattern, first }) => pattern === 'constant' && first === bitsFor(scalar, value)),
  );
}

function reversedIndices(scalar: Scalar, count: number): Fill | undefined {
  if (count > MOST_REVERSED) return undefined;
  const bytes = new Uint8Array(count * scalarBytes(scalar));
  const view = new DataView(bytes.buffer);
  for (let i = 0; i < count; i++) writeScalar(view, i * scalarBytes(scalar), scalar, count - 1 - i);
  const hex = Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('');
  return { kind: 'value', value: { hex, pointers: [] } };
}

/** Fractions in place of a buffer of floats that is empty. */
export function fillForEmpty(buffer: Allocation, allocation: number): Fill | undefined {
  if (buffer.fill.kind !== 'poison') return undefined;
  return neutralBufferOf({ ...buffer, fill: { kind: 'zeros' } }, allocation, true)?.fillWith('mild');
}

/**
 * Integers that are written may be counters or locks, and wide ones that are all 0 may be offsets. No other
 * value is known to be valid for those, so they are left out.
 */
export function neutralBufferOf(
  { name, scalar, fill, sizeBytes, elementBytes }: Allocation,
  allocation: number,
  isWritten: boolean,
): NeutralBuffer | undefined {
  if (!scalar || (isWritten && !isFloat(scalar))) return undefined;
  const size = scalarBytes(scalar);
  const input = { name, allocation, isWritten };
  const generated = (run: Pick<Run, 'pattern'> & Partial<Run>): Fill => ({
    kind: 'generated',
    seed: allocation,
    runs: [{ scalar, offsetBytes: 0, lanes: elementBytes / size, first: '0', span: '0', ...run }],
  });
  const filled = (value: number): Fill => generated({ pattern: 'constant', first: bitsFor(scalar, value) });
  const either =
    (mild: Fill, extreme: () => Fill | undefined): NeutralBuffer['fillWith'] =>
    (values) =>
      values === 'mild' ? mild : extreme();

  const constant = constantOf(fill, scalar);
  if (constant !== undefined && isFloat(scalar)) {
    const fillWith = either(generated({ pattern: 'uniform' }), () => filled(constant === 0 ? -Infinity : 0));
    return { ...input, holds: 'floats', fillWith };
  }
  if (scalar !== 'bool' && sizeBytes < LEAST_INTEGERS * size) return undefined;
  if (constant !== undefined && (constant === 1 || size === 1)) {
    const fillWith = either(generated({ pattern: 'integers', span: '2' }), () => filled(1 - constant));
    return { ...input, holds: 'flags', fillWith };
  }
  const countsUp = fill.kind === 'generated' && fill.runs.every(({ pattern }) => pattern === 'iota');
  if (!countsUp || isFloat(scalar) || size < 4) return undefined;
  const fillWith = either({ kind: 'zeros' }, () => reversedIndices(scalar, sizeBytes / size));
  return { ...input, holds: 'indices', fillWith };
}
