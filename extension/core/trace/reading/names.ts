import { MAX_NAMES, pastLimit } from '../limits';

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

/** A text's bytes, as whole words and the one to three that are left. */
interface Entry {
  readonly length: number;
  readonly words: Int32Array;
  readonly tail: number;
  readonly id: number;
  readonly next: Entry | undefined;
}

/** The bytes of a longer text are kept only on its second occurrence, since many occur only once. */
const MAX_BYTES_KEPT_AT_ONCE = 512;
/** Once this much is kept, further long texts are decoded each time that they come. */
const MAX_KEPT_BYTES = 8 << 20;
/** V8 hashes a string of 16,384 characters or more by its length alone. */
const MAX_KEY_LENGTH = 16_000;

/** Gives each distinct text a number, and decodes it only the first time. Number 0 is the empty text. */
export class Names {
  readonly texts: string[] = [''];
  private readonly byText = new Map([['', 0]]);
  private readonly byHash = new Map<number, Entry>();
  private readonly byPieces = new Map<string, number>();
  private readonly pieces = new Map<string, number>();
  private keptBytes = 0;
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

  /** Reads four bytes at a time, since names are a fifth of a trace. */
  ofBytes(buffer: Uint8Array, start: number, end: number): number {
    if (buffer !== this.buffer)
      [this.buffer, this.view] = [buffer, new DataView(buffer.buffer, buffer.byteOffset)];
    const { view } = this;
    const length = end - start;
    const words = length >> 2;
    let tail = 0;
    for (let i = start + 4 * words; i < end; i++) tail = (tail << 8) | buffer[i]!;
    let hash = tail + length;
    for (let i = 0; i < words; i++)
      hash = Math.imul((hash ^ (hash >>> 15)) + view.getInt32(start + 4 * i, true), 0x9e3779b1);
    // The hash is kept small enough for V8 to use it as an unboxed key.
    hash = (hash ^ (hash >>> 16)) & 0x3fffffff;

    const first = this.byHash.get(hash);
    let tried = 0;
    for (let entry = first; entry; entry = entry.next, tried++) {
      if (entry.length !== length || entry.tail !== tail) continue;
      let same = 0;
      while (same < words && entry.words[same] === view.getInt32(start + 4 * same, true)) same++;
      if (same === words) return entry.id;
    }
    const known = this.texts.length;
    const id = this.ofText(decodeString(buffer.subarray(start, end)));
    const isWorthKeeping =
      length <= MAX_BYTES_KEPT_AT_ONCE || (id < known && this.keptBytes < MAX_KEPT_BYTES);
    // At most eight texts are kept for one hash. Further ones are decoded each time, to keep the search
    // short.
    if (isWorthKeeping && tried < 8) {
      if (length > MAX_BYTES_KEPT_AT_ONCE) this.keptBytes += length;
      const stored = new Int32Array(words);
      for (let i = 0; i < words; i++) stored[i] = view.getInt32(start + 4 * i, true);
      this.byHash.set(hash, { length, tail, words: stored, id, next: first });
    }
    return id;
  }
}
