import { KEPT_ARGUMENT_KEYS } from '../sliceArguments';
import {
  CORRELATION,
  MEMORY_ADDRESS,
  MEMORY_ALLOCATED,
  MEMORY_BYTES,
  MEMORY_DEVICE_ID,
  MEMORY_DEVICE_TYPE,
  MEMORY_RESERVED,
} from './bytes';

/** An argument's text is kept, or its number goes to a place in `TraceEvent.numbers`, or it is not used. */
export type ArgumentUse = 'kept' | number | undefined;

const USES: readonly (readonly [string, ArgumentUse])[] = [
  ['correlation', CORRELATION],
  ['correlation_id', CORRELATION],
  ['Bytes', MEMORY_BYTES],
  ['Addr', MEMORY_ADDRESS],
  ['Device Type', MEMORY_DEVICE_TYPE],
  ['Device Id', MEMORY_DEVICE_ID],
  ['Total Allocated', MEMORY_ALLOCATED],
  ['Total Reserved', MEMORY_RESERVED],
  ...KEPT_ARGUMENT_KEYS.map((key) => [key, 'kept'] as const),
];

const BY_LENGTH: { key: string; use: ArgumentUse }[][] = [];
for (const [key, use] of USES) (BY_LENGTH[key.length] ??= []).push({ key, use });

/** Looks a key up by its bytes, without decoding them. */
export function useOfKey(bytes: Uint8Array, start: number, end: number): ArgumentUse {
  const candidates = BY_LENGTH[end - start] ?? [];
  for (let i = 0; i < candidates.length; i++) {
    const { key, use } = candidates[i]!;
    let same = 0;
    while (same < key.length && bytes[start + same] === key.charCodeAt(same)) same++;
    if (same === key.length) return use;
  }
  return undefined;
}
