import {
  ARGS,
  BACKSLASH,
  BP,
  CAT,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  DUR,
  ID,
  ID2,
  MALFORMED,
  NAME,
  NEEDS_MORE,
  OPEN_ARRAY,
  OPEN_OBJECT,
  PH,
  PID,
  QUOTE,
  TID,
  TS,
} from './bytes';
import { MAX_NESTING, pastLimit } from '../limits';
import { decodeUtf8, type Names } from './names';

const STRUCTURAL = new Uint8Array(256);
for (const byte of [QUOTE, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY]) STRUCTURAL[byte] = 1;

const CORRELATION = Array.from('correlation_id', (letter) => letter.charCodeAt(0));

/** After the quote that really ends a value comes the next key, or the end of the event. */
const AFTER_VALUE = /^\s*(?:,\s*"[\w .-]{1,60}"\s*:|\}\s*(?:[\]{]|,\s*[\]{]|,?\s*$))/;
const AFTER_INNER_VALUE =
  /^\s*(?::\s*[-"[{\dtfnNI]|,\s*(?:"[^"]*"\s*[,:\]]|[-\d[{tfn])|[\]}]\s*(?:[,\]}]|$))/;
const LOOKAHEAD_BYTES = 256;

/**
 * Reads one event's fields straight from bytes, into its own properties. The buffer must hold a
 * quote at `end`, which stops every loop without a check of its bounds.
 */
export class EventScanner {
  /** A character code, or 0. */
  phase = 0;
  name = 0;
  category = 0;
  process = 0;
  thread = 0;
  /**
   * The whole and the fractional time are kept apart, since their sum may not fit a double. NaN if there is
   * no time.
   */
  wholeUs = NaN;
  fractionUs = 0;
  durationUs = NaN;
  /** A numeric id is stored as it is, and any other id as the negated number of its name. */
  id = NaN;
  bindsToEnclosing = false;
  correlation = NaN;
  argsStart = 0;
  argsEnd = 0;
  isEmpty = true;
  /** Where each key of the arguments starts, and then where the arguments end. */
  members: number[] = [];

  private bytes: Uint8Array = new Uint8Array(0);
  private readonly openers = new Uint8Array(MAX_NESTING + 2);
  private end = 0;
  private lenient = false;
  private isFinal = false;
  private whole = 0;
  private fraction = 0;

  constructor(private readonly names: Names) {}

  /** Scans the object at `start`, and gives the position after it. Only bad JSON is read leniently. */
  scan(bytes: Uint8Array, start: number, end: number, isFinal: boolean): number {
    this.bytes = bytes;
    this.end = end;
    this.isFinal = isFinal;
    this.lenient = false;
    const after = this.scanObject(start);
    if (after >= 0 || (after === NEEDS_MORE && !isFinal)) return after;
    this.lenient = true;
    return this.scanObject(start);
  }

  get wasRepaired(): boolean {
    return this.lenient;
  }

  private skipSpace(from: number): number {
    const { bytes } = this;
    let i = from;
    while (bytes[i]! <= 0x20) i++;
    return i;
  }

  private fail(at: number): number {
    return at >= this.end ? NEEDS_MORE : MALFORMED;
  }

  private scanObject(start: number): number {
    const { bytes, end } = this;
    this.phase = this.name = this.category = this.process = this.thread = this.argsStart = this.argsEnd = 0;
    this.wholeUs = this.durationUs = this.id = this.correlation = NaN;
    this.bindsToEnclosing = false;
    this.isEmpty = true;
    this.members = [];
    for (let i = this.skipSpace(start + 1); ; i = this.skipSpace(i + 1)) {
      if (bytes[i] === CLOSE_OBJECT) return i + 1;
      if (bytes[i] !== QUOTE || i >= end) return this.fail(i);
      const keyEnd = this.strictStringEnd(i + 1);
      if (keyEnd < 0) return keyEnd;
      let key = 0;
      if (keyEnd - i <= 5) for (let at = i + 1; at < keyEnd; at++) key = (key << 8) | bytes[at]!;
      i = this.skipSpace(keyEnd + 1);
      if (bytes[i] !== COLON) return this.fail(i);
      i = this.scanValue(key, this.skipSpace(i + 1));
      if (i < 0) return i;
      this.isEmpty = false;
      i = this.skipSpace(i);
      if (bytes[i] === CLOSE_OBJECT) return i + 1;
      if (bytes[i] !== COMMA) return this.fail(i);
    }
  }

  private scanValue(key: number, start: number): number {
    const { bytes } = this;
    const first = bytes[start];
    if (start >= this.end) return NEEDS_MORE;
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      const after = this.skipContainer(start, key === ARGS);
      if (key === ARGS && after >= 0) {
        this.argsStart = start;
        this.argsEnd = after;
      }
      if (key === ID2 && after >= 0) this.id = -this.names.ofBytes(bytes, start, after);
      return after;
    }
    const from = first === QUOTE ? start + 1 : start;
    const to = first === QUOTE ? this.stringEnd(from, AFTER_VALUE) : this.wordEnd(from);
    if (to < 0) return to;
    if (key === TS) {
      this.readNumber(from, to);
      this.wholeUs = this.whole;
      this.fractionUs = this.fraction;
    } else if (key === DUR) {
      this.readNumber(from, to);
      this.durationUs = this.whole + this.fraction;
    } else if (key === PH) this.phase = to > from ? bytes[from]! : 0;
    else if (key === NAME) this.name = this.names.ofBytes(bytes, from, to);
    else if (key === CAT) this.category = this.names.ofBytes(bytes, from, to);
    else if (key === PID) this.process = this.names.ofBytes(bytes, from, to);
    else if (key === TID) this.thread = this.names.ofBytes(bytes, from, to);
    else if (key === ID) this.id = this.readId(from, to);
    else if (key === BP) this.bindsToEnclosing = bytes[from] === 0x65;
    return first === QUOTE ? to + 1 : to;
  }

  private wordEnd(from: number): number {
    const { bytes } = this;
    let i = from;
    for (let byte = bytes[i]!; byte > 0x20 && byte !== COMMA && STRUCTURAL[byte] === 0; byte = bytes[++i]!);
    return i >= this.end || i === from ? this.fail(i) : i;
  }

  private strictStringEnd(from: number): number {
    const { bytes, end } = this;
    for (let i = from; i < end; i += 2) {
      for (let byte = bytes[i]; byte !== QUOTE && byte !== BACKSLASH; byte = bytes[++i]);
      if (bytes[i] === QUOTE) return i < end ? i : NEEDS_MORE;
    }
    return NEEDS_MORE;
  }

  /**
   * Finds the end of a string. Producers that escape nothing leave quotes and backslashes in names, so in
   * lenient mode the text after a quote decides whether it is the end.
   */
  private stringEnd(from: number, follows: RegExp): number {
    if (!this.lenient) return this.strictStringEnd(from);
    const { bytes, end } = this;
    for (let i = bytes.indexOf(QUOTE, from); i < end; i = bytes.indexOf(QUOTE, i + 1)) {
      if (i + LOOKAHEAD_BYTES > end && !this.isFinal) break;
      const next = decodeUtf8(bytes.subarray(i + 1, Math.min(i + LOOKAHEAD_BYTES, end)));
      if (follows.test(next)) return i;
      // This is the next event's phase, so the end of the current event was lost.
      if (/^ph"\s*:/.test(next)) return MALFORMED;
    }
    return NEEDS_MORE;
  }

  private skipContainer(start: number, isArgs: boolean): number {
    const { bytes, end } = this;
    const structural = STRUCTURAL;
    let depth = 0;
    for (let i = start; ;) {
      while (structural[bytes[i]!] === 0) i++;
      if (i >= end) return NEEDS_MORE;
      const byte = bytes[i++];
      if (byte === QUOTE) {
        const from = i;
        const to = this.stringEnd(from, AFTER_INNER_VALUE);
        if (to < 0) return to;
        i = this.skipSpace(to + 1);
        const next = bytes[i];
        if (next !== COMMA && next !== COLON && next !== CLOSE_ARRAY && next !== CLOSE_OBJECT)
          return this.fail(i);
        if (isArgs && depth === 1 && next === COLON) this.members.push(from - 1);
        if (isArgs && depth === 1 && next === COLON && (to - from === 11 || to - from === 14))
          this.readCorrelation(from, to, i + 1);
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        // In an object, a value without a key is the next event, so the end of the current event was lost.
        if (depth > 0 && this.openers[depth] === OPEN_OBJECT && !this.followsColon(i - 1)) return MALFORMED;
        this.openers[depth + 1] = byte;
        if (++depth > MAX_NESTING) throw pastLimit(`JSON nested over ${MAX_NESTING} deep`);
      } else if (--depth === 0) {
        if (isArgs) this.members.push(i - 1);
        return i;
      }
    }
  }

  private followsColon(position: number): boolean {
    let i = position - 1;
    while (this.bytes[i]! <= 0x20) i--;
    return this.bytes[i] === COLON;
  }

  private readCorrelation(keyStart: number, keyEnd: number, valueStart: number): void {
    const { bytes } = this;
    for (let i = keyStart; i < keyEnd; i++) if (bytes[i] !== CORRELATION[i - keyStart]) return;
    let from = this.skipSpace(valueStart);
    if (bytes[from] === QUOTE && from < this.end) from++;
    const to = this.wordEnd(from);
    if (to >= 0) this.correlation = this.readId(from, to) || NaN;
  }

  private readId(from: number, to: number): number {
    let value = 0;
    for (let i = from; i < to; i++) {
      const digit = this.bytes[i]! - 0x30;
      if (digit < 0 || digit > 9 || i - from >= 15) return -this.names.ofBytes(this.bytes, from, to);
      value = value * 10 + digit;
    }
    return value;
  }

  private readNumber(from: number, to: number): void {
    const { bytes } = this;
    let whole = 0;
    let fraction = 0;
    let scale = 1;
    let i = from;
    for (let digit; i < to && (digit = bytes[i]! - 0x30) >= 0 && digit <= 9; i++) whole = whole * 10 + digit;
    if (bytes[i] === 0x2e && i < to) {
      for (let digit; ++i < to && (digit = bytes[i]! - 0x30) >= 0 && digit <= 9;) {
        if (scale > 1e14) continue;
        fraction = fraction * 10 + digit;
        scale *= 10;
      }
    }
    // A sign or an exponent is rare enough for the slow way.
    const plain = i === to && to > from;
    const value = plain ? whole : to > from ? Number(decodeUtf8(bytes.subarray(from, to))) : NaN;
    this.whole = Number.isFinite(value) ? Math.trunc(value) : NaN;
    this.fraction = plain ? fraction / scale : value - this.whole;
  }
}
