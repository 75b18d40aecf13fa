// Tracks what host code stores in its buffers, in as much detail as an annotation's fills can express.
import { asNumber, UNKNOWN, type Contents, type Pointer, type Value } from '../machine/values';
import { literal } from '../machine/terms';

const ANYTHING: Contents = { kind: 'unknown' };

export function merged(before: Contents, added: Contents): Contents {
  return before.kind === 'unset' || JSON.stringify(before) === JSON.stringify(added) ? added : ANYTHING;
}

export function filledWith(value: Value | undefined, elementBytes: number | undefined): Contents {
  if (value?.kind === 'number')
    return {
      kind: 'constant',
      value: value.value,
      elementBytes: value.value === 0 ? undefined : elementBytes,
    };
  return value?.kind === 'unknown' && value.range
    ? { kind: 'random', ...value.range, elementBytes }
    : ANYTHING;
}

export function storeInto({ buffer, offset, pointee }: Pointer, value: Value): void {
  const { contents } = buffer;
  const index = offset && offset.value / (pointee.sizeBytes ?? NaN);
  const counts = asNumber(value)?.value === index && index !== undefined;
  // A sequence 0, 1, 2... looks like a constant zero until its second element is stored.
  const beganCounting =
    contents.kind === 'iota' || (contents.kind === 'constant' && contents.value === 0 && index === 1);
  // A store to the first element of a zeroed buffer starts a new fill, so the zeros are forgotten.
  const before: Contents =
    index === 0 && contents.kind === 'constant' && contents.value === 0 ? { kind: 'unset' } : contents;
  buffer.contents =
    counts && beganCounting
      ? { kind: 'iota', elementBytes: pointee.sizeBytes }
      : merged(before, filledWith(value, pointee.sizeBytes));
}

export function loadFrom({ buffer: { contents }, pointee }: Pointer): Value {
  if (contents.kind === 'constant') return literal(contents.value, pointee.form === 'float');
  return contents.kind === 'random' ? { kind: 'unknown', range: contents } : UNKNOWN;
}

/** Marks a buffer's contents as unknown, after it was passed to code that is not interpreted. */
export function forgetContents(value: Value): void {
  if (value.kind === 'pointer' || value.kind === 'tensor') value.buffer.contents = ANYTHING;
}
