import { MAX_NAMES, pastLimit } from '../limits';
import { areEqual, ByteStore, hashOf } from './byteStore';

// Every JavaScript runtime has `TextDecoder`, but the language's own typings do not.
declare const TextDecoder: new (
  label: string,
  options: { ignoreBOM: boolean },
) => { decode(bytes: Uint8Array): string };
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** Bad UTF-8 becomes U+FFFD. */
export function decodeUtf8(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

const ESCAPES: Record<string, string> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t' };
const ESCAPE = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;

/**
 * Decodes the contents of a JSON string. If any escape is invalid, as in a Windows path, nothing is
 * unescaped.
 */
export function decodeString(bytes: Uint8Array): string {
  const text = decodeUtf8(bytes);
  if (!text.includes('\\') || text.replace(ESCAPE, '').includes('\\')) return text;
  return text.replace(ESCAPE, (escape) =>
    escape.length > 2
      ? String.fromCharCode(parseInt(escape.slice(2), 16))
      : (ESCAPES[escape.charAt(1)] ?? escape.charAt(1)),
  );
}

/** Where a text's bytes are among the kept ones. */
interface Entry {
  readonly start: number;
  readonly length: number;
  readonly id: number;
  readonly next: Entry | undefined;
}

/** The bytes of a longer text are kept only on its second occurrence, since many occur only once. */
const MAX_BYTES_KEPT_AT_ONCE = 512;
/** Once this much is kept, further long texts are decoded each time that they come. */
const MAX_KEPT_BYTES = 8 << 20;
/** The same for texts of any length. */
const MAX_ALL_KEPT_BYTES = 64 << 20;
/** V8 hashes a string of 16,384 characters or more by its length alone. */
const MAX_KEY_LENGTH = 16_000;

/** Gives each distinct text a number, and decodes it only the first time. Number 0 is the empty text. */
export class Names {
  readonly texts: string[] = [''];
  private readonly byText = new Map([['', 0]]);
  private readonly byHash = new Map<number, Entry>();
  private readonly byPieces = new Map<string, number>();
  private readonly pieces = new Map<string, number>();
  private readonly kept = new ByteStore();
  private keptLongBytes = 0;
  private buffer: Uint8Array = new Uint8Array(0);
  private view: DataView = new DataView(this.buffer.buffer);

  ofText(text: string): number {
    const isLong = text.length > MAX_KEY_LENGTH;
    const ids = isLong ? this.byPieces : this.byText;
    const key = isLong ? this.keyOfPieces(text) : text;
    let id = ids.get(key);
    if (id === undefined) {
      if (this.texts.length === MAX_NAMES) throw pastLimit(`over ${MAX_NAMES} different names`);
      ids.set(key, (id = this.texts.push(text) - 1));
    }
    return id;
  }

  /** A short key for a very long text: the numbers of its pieces. */
  private keyOfPieces(text: string): string {
    const numbers: number[] = [];
    for (let at = 0; at < text.length; at += MAX_KEY_LENGTH) {
      const piece = text.slice(at, at + MAX_KEY_LENGTH);
      if (!this.pieces.has(piece)) this.pieces.set(piece, this.pieces.size);
      numbers.push(this.pieces.get(piece)!);
    }
    return numbers.join();
  }

  ofBytes(buffer: Uint8Array, start: number, end: number): number {
    if (buffer !== this.buffer)
      [this.buffer, this.view] = [buffer, new DataView(buffer.buffer, buffer.byteOffset)];
    const { view } = this;
    const length = end - start;
    const hash = hashOf(view, start, end);
    const first = this.byHash.get(hash);
    let tried = 0;
    for (let entry = first; entry; entry = entry.next, tried++)
      if (entry.length === length && areEqual(view, start, this.kept.view, entry.start, length))
        return entry.id;

    const known = this.texts.length;
    const bytes = buffer.subarray(start, end);
    const id = this.ofText(decodeString(bytes));
    const isWorthKeeping =
      length <= MAX_BYTES_KEPT_AT_ONCE || (id < known && this.keptLongBytes < MAX_KEPT_BYTES);
    // At most eight texts are kept for one hash. Further ones are decoded each time, to keep the search
    // short.
    if (isWorthKeeping && tried < 8 && this.kept.length < MAX_ALL_KEPT_BYTES) {
      if (length > MAX_BYTES_KEPT_AT_ONCE) this.keptLongBytes += length;
      this.byHash.set(hash, { start: this.kept.add(bytes), length, id, next: first });
    }
    return id;
  }
}
