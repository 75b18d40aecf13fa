import { MAX_EVENT_BYTES, MAX_NESTING, pastLimit } from '../limits';
import {
  BACKSLASH,
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COMMA,
  MALFORMED,
  NEEDS_MORE,
  OPEN_ARRAY,
  OPEN_OBJECT,
  QUOTE,
} from './bytes';
import type { TraceEvent } from './event';
import type { EventScanner } from './eventScanner';
import { HEADER_KEYS } from './header';
import { explainArray, explainObject, explainStart } from './otherFormats';
import { decodeString, decodeUtf8 } from './names';
import { Patterns } from './patterns';

export interface EventSink {
  /** The event is at `offset` in the whole text, and stays in `bytes` only until the next event. */
  accept(event: TraceEvent, bytes: Uint8Array, offset: number): void;
  /** Whether it reads the text of the arguments of events of a phase. Those get no pattern. */
  readsArguments(phase: number): boolean;
}

export interface DocumentFacts {
  /** The number of items in the event array. */
  events: number;
  damaged: number;
  repaired: number;
  cutShort: boolean;
  hasTrailingText: boolean;
  /** The JSON of the top-level values that were asked for. */
  readonly kept: Map<string, string>;
}

const EVENTS_KEY = Array.from('"traceEvents":', (letter) => letter.charCodeAt(0));
const MAX_KEPT_BYTES = 1 << 20;
const MAX_ITEMS_WITHOUT_PHASE = 1000;
const SNIFF_BYTES = 512;
const USUAL_EVENT_BYTES = 4096;

/** Finds the events in a trace that arrives in chunks, without holding the text that it has passed. */
export class DocumentReader {
  private readonly facts: DocumentFacts = {
    events: 0,
    damaged: 0,
    repaired: 0,
    cutShort: false,
    hasTrailingText: false,
    kept: new Map(),
  };
  private bytes = new Uint8Array(1024);
  private view = new DataView(this.bytes.buffer);
  private at = 0;
  private end = 0;
  /** Where `bytes` starts in the whole text. */
  private base = 0;
  /** An unfinished item is retried only when this many bytes have arrived, which keeps the work linear. */
  private retryBytes = 0;
  private state: 'start' | 'key' | 'value' | 'skip' | 'events' | 'resync' | 'done' = 'start';
  private isBare = false;
  private hasEvents = false;
  private hasPhase = false;
  private itemsWithoutPhase = 0;
  private firstItem = '';
  private readonly keys: string[] = [];
  private key = '';
  private skip = { depth: 0, inString: false, escaped: false, kept: undefined as number[] | undefined };
  private readonly patterns: Patterns;

  constructor(
    private readonly scanner: EventScanner,
    private readonly sink: EventSink,
  ) {
    this.patterns = new Patterns(scanner.event);
  }

  /** Has `write` put the next bytes into a space of `length`. It gives their count, and so does this. */
  fill(length: number, write: (space: Uint8Array) => number): number {
    const waiting = this.end - this.at;
    if (this.end + length >= this.bytes.length) {
      const needed = waiting + length + 1;
      const bytes = needed > this.bytes.length ? new Uint8Array(2 * needed) : this.bytes;
      if (bytes !== this.bytes) this.view = new DataView(bytes.buffer);
      bytes.set(this.bytes.subarray(this.at, this.end));
      [this.bytes, this.base, this.at, this.end] = [bytes, this.base + this.at, 0, waiting];
    }
    const count = write(this.bytes.subarray(this.end, this.end + length));
    this.end += count;
    if (this.end - this.at < this.retryBytes) return count;
    this.advance(false);
    this.retryBytes = Math.min(2 * (this.end - this.at), MAX_EVENT_BYTES + 1);
    if (this.end - this.at > MAX_EVENT_BYTES)
      throw pastLimit(`one event is over ${MAX_EVENT_BYTES >> 20} MiB`);
    return count;
  }

  finish(): DocumentFacts {
    this.advance(true);
    if (!this.hasEvents) throw explainObject(this.keys);
    if (!this.hasPhase && this.firstItem) throw explainArray(this.firstItem);
    this.facts.cutShort = this.state !== 'done';
    return this.facts;
  }

  private advance(isFinal: boolean): void {
    this.bytes[this.end] = QUOTE;
    if (this.state === 'start' && !this.readStart(isFinal)) return;
    for (let progressed = true; progressed;) {
      if (this.state === 'skip') progressed = this.skipValue();
      else if (this.state === 'resync') progressed = this.resync(isFinal);
      else progressed = this.skipSeparators() && this.step(isFinal);
    }
  }

  /** Skips commas and white space. Returns false at the end of the bytes that have arrived. */
  private skipSeparators(): boolean {
    const { bytes } = this;
    let i = this.at;
    while (bytes[i]! <= 0x20 || bytes[i] === COMMA) i++;
    this.at = i;
    return i < this.end;
  }

  private readStart(isFinal: boolean): boolean {
    const { bytes } = this;
    if (this.end - this.at < SNIFF_BYTES && !isFinal) return false;
    const start = bytes.slice(this.at, Math.min(this.end, this.at + SNIFF_BYTES));
    if (bytes[this.at] === 0xef && bytes[this.at + 1] === 0xbb && bytes[this.at + 2] === 0xbf) this.at += 3;
    while (this.at < this.end && [0x20, 0x09, 0x0a, 0x0d].includes(bytes[this.at]!)) this.at++;
    if (this.at === this.end && !isFinal) return false;
    const first = bytes[this.at++];
    if (first !== OPEN_ARRAY && first !== OPEN_OBJECT) throw explainStart(start);
    this.isBare = this.hasEvents = first === OPEN_ARRAY;
    this.state = this.isBare ? 'events' : 'key';
    return true;
  }

  private step(isFinal: boolean): boolean {
    const byte = this.bytes[this.at];
    if (this.state === 'events') {
      if (!this.readKnownEvents()) return this.readItem(isFinal);
      // The next event is most likely a known one too, which has not arrived in full.
      return isFinal || this.end - this.at > USUAL_EVENT_BYTES;
    }
    if (this.state === 'done') {
      this.facts.hasTrailingText = true;
      this.at = this.end;
    } else if (this.state === 'key') {
      if (byte === QUOTE) return this.readKey();
      this.state = 'done';
      if (byte === CLOSE_OBJECT) this.at++;
    } else if (this.key === 'traceEvents' && byte === OPEN_ARRAY) {
      this.hasEvents = true;
      this.state = 'events';
      this.at++;
    } else {
      this.startSkipping(HEADER_KEYS.includes(this.key));
    }
    return true;
  }

  private readKey(): boolean {
    const { bytes, end } = this;
    let close = this.at + 1;
    while (close < end && bytes[close] !== QUOTE) close += bytes[close] === BACKSLASH ? 2 : 1;
    let colon = close + 1;
    while (colon < end && bytes[colon]! <= 0x20) colon++;
    if (colon >= end) return false;
    this.key = decodeString(bytes.subarray(this.at + 1, close));
    if (this.keys.length < 100) this.keys.push(this.key);
    this.at = colon + 1;
    this.state = 'value';
    return true;
  }

  private startSkipping(keep: boolean): void {
    this.skip = { depth: 0, inString: false, escaped: false, kept: keep ? [] : undefined };
    this.state = 'skip';
  }

  /** Passes over a value of any size, a chunk at a time. */
  private skipValue(): boolean {
    const { bytes, end, skip } = this;
    for (; this.at < end; this.at++) {
      const byte = bytes[this.at]!;
      // A stray quote or backslash in an earlier value must not hide the events.
      if (byte === QUOTE && skip.depth === 0 && !skip.escaped && !this.hasEvents && this.isAtEventsKey())
        break;
      if (skip.inString) {
        skip.inString = skip.escaped || byte !== QUOTE;
        skip.escaped = !skip.escaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        skip.inString = true;
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (++skip.depth > MAX_NESTING) throw pastLimit(`JSON nested over ${MAX_NESTING} deep`);
      } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY || (byte === COMMA && skip.depth === 0)) {
        if (skip.depth-- === 0) break;
      }
      if (skip.kept && skip.kept.length < MAX_KEPT_BYTES) skip.kept.push(byte);
    }
    if (this.at === end) return false;
    if (skip.kept) this.facts.kept.set(this.key, decodeUtf8(Uint8Array.from(skip.kept)));
    this.state = 'key';
    return true;
  }

  private isAtEventsKey(): boolean {
    return (
      this.at + EVENTS_KEY.length <= this.end &&
      EVENTS_KEY.every((letter, i) => this.bytes[this.at + i] === letter)
    );
  }

  /** Reads events for as long as they fit a pattern. Returns whether there were any. */
  private readKnownEvents(): boolean {
    const { bytes, view, end, base, patterns, sink, facts } = this;
    const { event } = this.scanner;
    const before = facts.events;
    for (let after; (after = patterns.read(bytes, view, this.at, end)) >= 0;) {
      facts.events++;
      sink.accept(event, bytes, base + this.at);
      this.at = after;
      this.skipSeparators();
    }
    return facts.events > before;
  }

  private readItem(isFinal: boolean): boolean {
    const { bytes, scanner, facts, at } = this;
    if (bytes[at] === CLOSE_ARRAY) {
      this.at++;
      this.state = this.isBare ? 'done' : 'key';
      return true;
    }
    const after = bytes[at] === OPEN_OBJECT ? scanner.scan(bytes, at, this.end, isFinal) : MALFORMED;
    if (after === NEEDS_MORE) return false;
    facts.events++;
    if (!this.hasPhase) this.checkForPhase(after);
    if (after === MALFORMED) {
      facts.damaged++;
      // A bare word such as `null` can be skipped. Anything else has no clear end, and needs a resync.
      const word = /^[\w.+-]+(?=\s*[,\]])/.exec(
        decodeUtf8(bytes.subarray(at, Math.min(at + 64, this.end))),
      )?.[0];
      this.at += word?.length ?? 1;
      if (word === undefined) this.state = 'resync';
      return true;
    }
    if (scanner.wasRepaired) facts.repaired++;
    const { event, blanks } = scanner;
    if (!scanner.isEmpty) this.sink.accept(event, bytes, this.base + at);
    if (blanks && event.kind.phase !== 0 && !this.sink.readsArguments(event.kind.phase))
      this.patterns.learn(bytes, at, after, blanks);
    this.at = after;
    return true;
  }

  /** Refuses an array whose first items are not events, without reading all of it. */
  private checkForPhase(after: number): void {
    this.hasPhase = after >= 0 && this.scanner.event.kind.phase !== 0;
    if (after >= 0 && this.scanner.isEmpty) return;
    this.firstItem ||= decodeUtf8(this.bytes.subarray(this.at, Math.min(this.at + SNIFF_BYTES, this.end)));
    if (!this.hasPhase && ++this.itemsWithoutPhase > MAX_ITEMS_WITHOUT_PHASE)
      throw explainArray(this.firstItem);
  }

  /** After damage, looks for an object that follows a comma or starts a line. */
  private resync(isFinal: boolean): boolean {
    const { bytes, end } = this;
    for (; this.at < end; this.at++) {
      const byte = bytes[this.at]!;
      if (byte !== COMMA && byte !== 0x0a) continue;
      let lead = this.at + 1;
      while (bytes[lead]! <= 0x20) lead++;
      if (lead >= end && !isFinal) return false;
      this.at = lead - 1;
      if (bytes[lead] !== OPEN_OBJECT) continue;
      this.at = lead;
      this.state = 'events';
      return true;
    }
    return false;
  }
}
