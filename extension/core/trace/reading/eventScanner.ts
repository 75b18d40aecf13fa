import {
  ARGS,
  BP,
  CAT,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  CORRELATION,
  DUR,
  DURATION_US,
  EVENT_ID,
  FRACTION_US,
  ID,
  ID2,
  MALFORMED,
  MINUS,
  NAME,
  NEEDS_MORE,
  OPEN_ARRAY,
  OPEN_OBJECT,
  PH,
  PID,
  QUOTE,
  TID,
  TS,
  UNUSED_NUMBER,
  UNUSED_TEXT,
  WHOLE_US,
} from './bytes';
import { MAX_NESTING, pastLimit } from '../limits';
import { findUsedKey } from './argumentKeys';
import { emptyKind, TraceEvent, type Blank } from './event';
import type { KeptArguments, Member } from './keptArguments';
import { decodeUtf8, type Names } from './names';
import { numberEnd, readNumber, textEnd } from './values';

const STRUCTURAL = new Uint8Array(256);
for (const byte of [QUOTE, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY]) STRUCTURAL[byte] = 1;

/** After the quote that really ends a value comes the next key, or the end of the event. */
const AFTER_VALUE = /^\s*(?:,\s*"[\w .-]{1,60}"\s*:|\}\s*(?:[\]{]|,\s*[\]{]|,?\s*$))/;
const AFTER_INNER_VALUE =
  /^\s*(?::\s*[-"[{\dtfnNI]|,\s*(?:"[^"]*"\s*[,:\]]|[-\d[{tfn])|[\]}]\s*(?:[,\]}]|$))/;
const LOOKAHEAD_BYTES = 256;

/** An event with more blanks gets no pattern. */
const MAX_BLANKS = 100;

/**
 * Reads one event's fields straight from bytes. The buffer must hold a quote at `end`, which stops every loop
 * without a check of its bounds.
 */
export class EventScanner {
  readonly event = new TraceEvent();
  isEmpty = true;
  /**
   * The values in which a later event may differ and still be of the same kind. It is undefined if the event
   * cannot serve as a pattern.
   */
  blanks: Blank[] | undefined;

  private bytes: Uint8Array = new Uint8Array(0);
  private readonly openers = new Uint8Array(MAX_NESTING + 2);
  private end = 0;
  private lenient = false;
  private isFinal = false;
  private keptMembers: Member[] = [];

  constructor(
    private readonly names: Names,
    private readonly keptArguments: KeptArguments,
  ) {}

  /** Scans the object at `start`, and gives the position after it. Only bad JSON is read leniently. */
  scan(bytes: Uint8Array, start: number, end: number, isFinal: boolean): number {
    this.bytes = bytes;
    this.end = end;
    this.isFinal = isFinal;
    this.lenient = false;
    let after = this.scanObject(start);
    if (after === MALFORMED || (after === NEEDS_MORE && isFinal)) {
      this.lenient = true;
      after = this.scanObject(start);
    }
    if (after >= 0 && this.keptMembers.length > 0)
      this.event.kind.argumentsId = this.keptArguments.idOf(bytes, this.keptMembers);
    return after;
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
    const { bytes, end, event } = this;
    event.kind = emptyKind();
    event.numbers.fill(NaN);
    event.argsStart = event.argsEnd = 0;
    this.isEmpty = true;
    this.blanks = this.lenient ? undefined : [];
    this.keptMembers = [];
    for (let i = this.skipSpace(start + 1); ; i = this.skipSpace(i + 1)) {
      if (bytes[i] === CLOSE_OBJECT) return i + 1;
      if (bytes[i] !== QUOTE || i >= end) return this.fail(i);
      const keyEnd = textEnd(bytes, i + 1, end);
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
    const { bytes, event, names } = this;
    const first = bytes[start];
    if (start >= this.end) return NEEDS_MORE;
    if (first === OPEN_OBJECT || first === OPEN_ARRAY) {
      const after = this.skipContainer(start, key === ARGS);
      if (key === ARGS && after >= 0) {
        event.argsStart = start;
        event.argsEnd = after;
      }
      if (key === ID2 && after >= 0) this.setIrregular(EVENT_ID, -names.ofBytes(bytes, start, after));
      return after;
    }
    const from = first === QUOTE ? start + 1 : start;
    const to = first === QUOTE ? this.stringEnd(from, AFTER_VALUE) : this.wordEnd(from);
    if (to < 0) return to;
    const { kind } = event;
    if (key === TS) this.readTime(WHOLE_US, from, to);
    else if (key === DUR) this.readTime(DURATION_US, from, to);
    else if (key === PH) kind.phase = to > from ? bytes[from]! : 0;
    else if (key === NAME) kind.name = names.ofBytes(bytes, from, to);
    else if (key === CAT) kind.category = names.ofBytes(bytes, from, to);
    else if (key === PID) kind.process = names.ofBytes(bytes, from, to);
    else if (key === TID) kind.thread = names.ofBytes(bytes, from, to);
    else if (key === ID) this.readId(EVENT_ID, from, to);
    else if (key === BP) kind.bindsToEnclosing = bytes[from] === 0x65;
    else this.noteUnused(start);
    return first === QUOTE ? to + 1 : to;
  }

  private wordEnd(from: number): number {
    const { bytes } = this;
    let i = from;
    for (let byte = bytes[i]!; byte > 0x20 && byte !== COMMA && STRUCTURAL[byte] === 0; byte = bytes[++i]!);
    return i >= this.end || i === from ? this.fail(i) : i;
  }

  /**
   * Finds the end of a string. Producers that escape nothing leave quotes and backslashes in names, so in
   * lenient mode the text after a quote decides whether it is the end.
   */
  private stringEnd(from: number, follows: RegExp): number {
    if (!this.lenient) return textEnd(this.bytes, from, this.end);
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
    // The argument that is being passed, if it is kept.
    let keptKey = '';
    let keptStart = 0;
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
        if (!isArgs || depth !== 1 || next !== COLON) continue;
        if (keptKey !== '') this.keepMember(keptKey, keptStart, from - 1);
        const used = findUsedKey(bytes, from, to);
        keptKey = used && used.place === undefined ? used.key : '';
        keptStart = from - 1;
        if (keptKey === '') this.readArgument(used?.place, this.skipSpace(i + 1));
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        // In an object, a value without a key is the next event, so the end of the current event was lost.
        if (depth > 0 && this.openers[depth] === OPEN_OBJECT && !this.followsColon(i - 1)) return MALFORMED;
        this.openers[depth + 1] = byte;
        if (++depth > MAX_NESTING) throw pastLimit(`JSON nested over ${MAX_NESTING} deep`);
      } else if (--depth === 0) {
        if (keptKey !== '') this.keepMember(keptKey, keptStart, i - 1);
        return i;
      }
    }
  }

  private followsColon(position: number): boolean {
    let i = position - 1;
    while (this.bytes[i]! <= 0x20) i--;
    return this.bytes[i] === COLON;
  }

  /** `end` is where the next key starts, or where the arguments end. */
  private keepMember(key: string, start: number, end: number): void {
    const { bytes } = this;
    let last = end - 1;
    while (bytes[last]! <= 0x20 || bytes[last] === COMMA) last--;
    this.keptMembers.push({ key, start, end: last + 1 });
  }

  private readArgument(place: number | undefined, start: number): void {
    const { bytes } = this;
    if (place === undefined) return this.noteUnused(start);
    const from = bytes[start] === QUOTE && start < this.end ? start + 1 : start;
    const to = this.wordEnd(from);
    if (to < 0) return;
    this.event.kind.hasCorrelation ||= place === CORRELATION;
    if (place === CORRELATION) this.readId(place, from, to);
    else if (!this.readPlain(place, bytes[from] === MINUS ? from + 1 : from, to))
      this.setIrregular(place, this.anyNumber(from, to));
  }

  private addBlank(start: number, end: number, holds: number): void {
    if (this.blanks && this.blanks.push({ start, end, holds }) > MAX_BLANKS) this.blanks = undefined;
  }

  /** A string or a number that nothing reads may be anything in a later event. */
  private noteUnused(start: number): void {
    const { bytes } = this;
    if (!this.blanks) return;
    if (bytes[start] === QUOTE) {
      const end = textEnd(bytes, start + 1, this.end);
      // A string before a colon counts as a key.
      if (end >= 0 && bytes[this.skipSpace(end + 1)] !== COLON) this.addBlank(start + 1, end, UNUSED_TEXT);
    } else {
      const from = bytes[start] === MINUS ? start + 1 : start;
      const end = numberEnd(bytes, from);
      if (end >= 0) this.addBlank(from, end, UNUSED_NUMBER);
    }
  }

  /** Reads a number as a pattern would, and says whether that was all of the value. */
  private readPlain(place: number, from: number, to: number): boolean {
    const isPlain = readNumber(this.bytes, from, place, this.event.numbers) === to;
    if (isPlain) this.addBlank(from, to, place);
    return isPlain;
  }

  /** Sets a number that a pattern cannot read. */
  private setIrregular(place: number, value: number): void {
    this.event.numbers[place] = value;
    this.blanks = undefined;
  }

  /** A sign or an exponent is rare enough for the slow way. */
  private anyNumber(from: number, to: number): number {
    const value = to > from ? Number(decodeUtf8(this.bytes.subarray(from, to))) : NaN;
    return Number.isFinite(value) ? value : NaN;
  }

  private readId(place: number, from: number, to: number): void {
    if (!this.readPlain(place, from, to)) this.setIrregular(place, -this.names.ofBytes(this.bytes, from, to));
  }

  private readTime(place: number, from: number, to: number): void {
    if (this.readPlain(place, from, to)) return;
    const us = this.anyNumber(from, to);
    this.setIrregular(place, place === WHOLE_US ? Math.trunc(us) : us);
    if (place === WHOLE_US) this.event.numbers[FRACTION_US] = us - Math.trunc(us);
  }
}
