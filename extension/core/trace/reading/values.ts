// Reads the plain strings and numbers of JSON. The bytes must end in a quote, which stops every loop.
import {
  BACKSLASH,
  CORRELATION,
  DURATION_US,
  EVENT_ID,
  FRACTION_US,
  MINUS,
  NEEDS_MORE,
  POINT,
  QUOTE,
  WHOLE_US,
  ZERO,
} from './bytes';

/** An id with more digits may not fit a double. */
const MAX_ID_DIGITS = 15;
const MAX_DIGITS = 20;

/** The position of the quote that ends a string, or `NEEDS_MORE` if it lies at `end` or later. */
export function textEnd(bytes: Uint8Array, start: number, end: number): number {
  for (let i = start; i < end; i += 2) {
    for (let byte = bytes[i]; byte !== QUOTE && byte !== BACKSLASH; byte = bytes[++i]);
    if (bytes[i] === QUOTE) return i < end ? i : NEEDS_MORE;
  }
  return NEEDS_MORE;
}

/** The position after the digits and points at `start`, or -1 if there are none. */
export function numberEnd(bytes: Uint8Array, start: number): number {
  let i = start;
  for (let byte = bytes[i]!; (byte - ZERO) >>> 0 <= 9 || byte === POINT; byte = bytes[++i]!);
  return i > start ? i : -1;
}

/**
 * Reads digits into a place of `numbers`, and gives the position after them, or -1. Only a time may have a
 * fraction.
 */
export function readNumber(bytes: Uint8Array, start: number, place: number, numbers: Float64Array): number {
  let whole = 0;
  let i = start;
  for (let digit; (digit = bytes[i]! - ZERO) >>> 0 <= 9; i++) whole = whole * 10 + digit;
  const isId = place === EVENT_ID || place === CORRELATION;
  if (i === start || i - start > (isId ? MAX_ID_DIGITS : MAX_DIGITS)) return -1;
  if (place > DURATION_US) {
    numbers[place] = whole * (bytes[start - 1] === MINUS ? -1 : 1);
    return i;
  }
  let fraction = 0;
  let scale = 1;
  if (bytes[i] === POINT) {
    for (let digit; (digit = bytes[++i]! - ZERO) >>> 0 <= 9;) {
      if (scale > 1e14) continue;
      fraction = fraction * 10 + digit;
      scale *= 10;
    }
  }
  if (place === WHOLE_US) {
    numbers[WHOLE_US] = whole;
    numbers[FRACTION_US] = fraction / scale;
  } else numbers[DURATION_US] = whole + fraction / scale;
  return i;
}
