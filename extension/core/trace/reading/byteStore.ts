/** Copies of many short texts, in one array that grows. */
export class ByteStore {
  length = 0;
  bytes = new Uint8Array(1024);
  view = new DataView(this.bytes.buffer);

  /** Gives the position of the copy. */
  add(text: Uint8Array): number {
    const start = this.length;
    this.length += text.length;
    if (this.length > this.bytes.length) {
      const grown = new Uint8Array(2 * this.length);
      grown.set(this.bytes);
      this.bytes = grown;
      this.view = new DataView(grown.buffer);
    }
    this.bytes.set(text, start);
    return start;
  }
}

/** The hash is small enough for V8 to use it as an unboxed key. */
export function hashOf(view: DataView, start: number, end: number): number {
  let hash = end - start;
  let i = start;
  for (; i + 4 <= end; i += 4) hash = Math.imul((hash ^ (hash >>> 15)) + view.getInt32(i, true), 0x9e3779b1);
  for (; i < end; i++) hash = Math.imul(hash + view.getUint8(i), 0x9e3779b1);
  return (hash ^ (hash >>> 16)) & 0x3fffffff;
}

export function areEqual(
  view: DataView,
  start: number,
  other: DataView,
  otherStart: number,
  length: number,
): boolean {
  let i = 0;
  while (i + 4 <= length && view.getInt32(start + i, true) === other.getInt32(otherStart + i, true)) i += 4;
  while (i < length && view.getUint8(start + i) === other.getUint8(otherStart + i)) i++;
  return i === length;
}
