// A profiler writes the same few hundred events again and again, and only their numbers differ. So the text of
// each scanned event is kept as a pattern: pieces of fixed text, with blanks between them. A later event that
// fits a pattern is read by comparing eight bytes at a time, which is several times faster than scanning it.
import { NO_BLANK, NUMBER_COUNT, UNUSED_NUMBER, UNUSED_TEXT } from './bytes';
import { ByteStore } from './byteStore';
import type { Blank, EventKind, TraceEvent } from './event';
import { numberEnd, readNumber, textEnd } from './values';

/** Past these limits, an event is scanned each time that it comes. */
const MAX_KEPT_BYTES = 4 << 20;
const MAX_PIECES = 50_000;
const MAX_EVENT_BYTES = 16 << 10;
const MAX_FORKS_ON_A_PATH = 64;

/**
 * The pieces that may come next form a radix tree. A fork looks at half a byte of the text and chooses a
 * child, and only the piece at the end of that path is compared in full. Forks and pieces share a type, so
 * that V8 compiles the walk for one kind of object.
 */
interface Node {
  /** A fork's children by the value of its half byte. A piece has none. */
  readonly children: (Node | undefined)[] | undefined;
  /** Which half byte a fork looks at. The high half of a byte comes first. */
  readonly half: number;
  /** Where a piece's text is kept. A fork has the text of one of its pieces. */
  readonly start: number;
  readonly length: number;
  /** What the blank after the piece holds. */
  readonly holds: number;
  /** The tree of the pieces that may follow that blank. */
  next: Node | undefined;
  /** Only the last piece of a pattern has this. */
  kind: EventKind | undefined;
}

function nodeOf(
  start: number,
  length: number,
  holds: number,
  half = 0,
  children?: (Node | undefined)[],
): Node {
  return { children, half, start, length, holds, next: undefined, kind: undefined };
}

/** A piece before a number also counts the high half of its first digit, which is the same for all digits. */
function halvesOf(length: number, holds: number): number {
  return 2 * length + Number(holds >= UNUSED_NUMBER);
}

function halfByte(bytes: Uint8Array, start: number, half: number): number {
  return (bytes[start + (half >> 1)]! >> ((~half & 1) << 2)) & 15;
}

function sharedLength(
  bytes: Uint8Array,
  start: number,
  other: Uint8Array,
  otherStart: number,
  most: number,
): number {
  let length = 0;
  while (length < most && bytes[start + length] === other[otherStart + length]) length++;
  return length;
}

export class Patterns {
  /** Its `next` is the tree of the first pieces. */
  private readonly root = nodeOf(0, 0, NO_BLANK);
  private readonly kept = new ByteStore();
  private pieces = 0;

  constructor(private readonly event: TraceEvent) {}

  /**
   * Reads the event at `start` if it fits a pattern, and gives the position after it, or else -1. `view` is of
   * the same bytes, which must hold a quote at `end`.
   */
  read(bytes: Uint8Array, view: DataView, start: number, end: number): number {
    const { event } = this;
    const { bytes: kept, view: keptView } = this.kept;
    const { numbers } = event;
    for (let place = 0; place < NUMBER_COUNT; place++) numbers[place] = NaN;
    let i = start;
    for (let node = this.root.next; node !== undefined; node = node.next) {
      while (node.children !== undefined) {
        if (i + (node.half >> 1) >= end) return -1;
        node = node.children[halfByte(bytes, i, node.half)];
        if (node === undefined) return -1;
      }

      const { start: own, length, holds } = node;
      if (i + length > end) return -1;
      if (length < 8) {
        for (let k = 0; k < length; k++) if (bytes[i + k] !== kept[own + k]) return -1;
      } else {
        // Doubles are equal only if their bytes are, except for the two zeros, which no piece holds.
        const last = length - 8;
        for (let k = 0; k < last; k += 8)
          if (view.getFloat64(i + k, true) !== keptView.getFloat64(own + k, true)) return -1;
        if (view.getFloat64(i + last, true) !== keptView.getFloat64(own + last, true)) return -1;
      }
      i += length;

      if (holds === NO_BLANK) {
        event.kind = node.kind!;
        return i;
      }
      i =
        holds === UNUSED_TEXT
          ? textEnd(bytes, i, end)
          : holds === UNUSED_NUMBER
            ? numberEnd(bytes, i)
            : readNumber(bytes, i, holds, numbers);
      if (i < 0) return -1;
    }
    return -1;
  }

  /** Keeps the pattern of the event that has just been scanned, from `start` to `end`. */
  learn(bytes: Uint8Array, start: number, end: number, blanks: readonly Blank[]): void {
    if (end - start > MAX_EVENT_BYTES || this.kept.length > MAX_KEPT_BYTES || this.pieces > MAX_PIECES)
      return;
    if (bytes.subarray(start, end).includes(0)) return;
    let piece: Node | undefined = this.root;
    let from = start;
    for (let i = 0; i < blanks.length && piece; i++) {
      const blank = blanks[i]!;
      piece = this.pieceAfter(piece, bytes, from, blank.start - from, blank.holds);
      from = blank.end;
    }
    piece &&= this.pieceAfter(piece, bytes, from, end - from, NO_BLANK);
    if (piece) piece.kind = this.event.kind;
  }

  /** Finds or adds a piece that follows another. Gives undefined if the tree cannot tell it from a third. */
  private pieceAfter(
    before: Node,
    bytes: Uint8Array,
    start: number,
    length: number,
    holds: number,
  ): Node | undefined {
    if (before.next === undefined) return (before.next = this.keep(bytes, start, length, holds));
    const halves = halvesOf(length, holds);
    const path = [before.next];
    let nearest = before.next;
    while (nearest.children && nearest.half < halves) {
      const child = nearest.children[halfByte(bytes, start, nearest.half)];
      if (!child) break;
      path.push((nearest = child));
    }

    const kept = this.kept.bytes;
    const shared = Math.min(halves, halvesOf(nearest.length, nearest.holds));
    let half = 2 * sharedLength(bytes, start, kept, nearest.start, (shared + 1) >> 1);
    if (half < shared && halfByte(bytes, start, half) === halfByte(kept, nearest.start, half)) half++;
    if (half >= shared)
      return !nearest.children && nearest.length === length && nearest.holds === holds ? nearest : undefined;
    if (path.length > MAX_FORKS_ON_A_PATH) return undefined;

    const depth = path.findIndex((node) => !node.children || node.half >= half);
    let fork = path[depth]!;
    if (!fork.children || fork.half > half) {
      const children = new Array<Node | undefined>(16).fill(undefined);
      children[halfByte(kept, nearest.start, half)] = fork;
      fork = nodeOf(nearest.start, nearest.length, nearest.holds, half, children);
      const above = path[depth - 1];
      if (above) above.children![halfByte(bytes, start, above.half)] = fork;
      else before.next = fork;
    }
    return (fork.children![halfByte(bytes, start, half)] = this.keep(bytes, start, length, holds));
  }

  /** Keeps a piece's text, and the first byte of its blank. */
  private keep(bytes: Uint8Array, start: number, length: number, holds: number): Node {
    this.pieces++;
    return nodeOf(this.kept.add(bytes.subarray(start, start + length + 1)), length, holds);
  }
}
