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

/** An argument that the reader uses. */
export interface UsedKey {
  readonly key: string;
  /** Where in `TraceEvent.numbers` its number goes. Without a place, its text is kept. */
  readonly place: number | undefined;
}

const USES: readonly (readonly [string, number?])[] = [
  ['correlation', CORRELATION],
  ['correlation_id', CORRELATION],
  ['Bytes', MEMORY_BYTES],
  ['Addr', MEMORY_ADDRESS],
  ['Device Type', MEMORY_DEVICE_TYPE],
  ['Device Id', MEMORY_DEVICE_ID],
  ['Total Allocated', MEMORY_ALLOCATED],
  ['Total Reserved', MEMORY_RESERVED],
  ...KEPT_ARGUMENT_KEYS.map((key) => [key] as const),
];

const BY_LENGTH: UsedKey[][] = [];
for (const [key, place] of USES) (BY_LENGTH[key.length] ??= []).push({ key, place });

/** Looks a key up by its bytes, without decoding them. */
export function findUsedKey(bytes: Uint8Array, start: number, end: number): UsedKey | undefined {
  const candidates = BY_LENGTH[end - start] ?? [];
  for (let i = 0; i < candidates.length; i++) {
    const { key } = candidates[i]!;
    let same = 0;
    while (same < key.length && bytes[start + same] === key.charCodeAt(same)) same++;
    if (same === key.length) return candidates[i];
  }
  return undefined;
}
