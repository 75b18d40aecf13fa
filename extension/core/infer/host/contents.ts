// What host code leaves in its buffers, in as much detail as a recipe for them can use.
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
  // The first element of a count is a zero like any other.
  const beganCounting =
    contents.kind === 'iota' || (contents.kind === 'constant' && contents.value === 0 && index === 1);
  // A buffer that was zeroed when it was made is being filled when its first element is.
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

/** For the arguments of code that was not followed. */
export function forgetContents(value: Value): void {
  if (value.kind === 'pointer' || value.kind === 'tensor') value.buffer.contents = ANYTHING;
}
