import { plural } from '../../result/format';
import { MAX_ROWS_PER_TRACK } from '../limits';
import type { Trace } from '../model';
import { assemble } from './assembly';
import { Collector } from './collector';
import { DocumentReader } from './documentReader';
import { EventScanner } from './eventScanner';
import { readHeader } from './header';
import { KeptArguments } from './keptArguments';
import { findLaunches, lostWarning, whyNoWork } from './missingWork';
import { decodeUtf8, Names } from './names';

export const CUT_SHORT_WARNING = 'The file is cut short. What it holds is shown.';

/** The events of a profiler are longer than this on average. */
const SHORT_EVENT_BYTES = 200;
const MAX_EXPECTED_EVENTS = 500_000;

/**
 * Turns the chunks of a Chrome trace's text into a `Trace`. Throws a `Failure` for any other kind of file.
 */
export class TraceReader {
  private readonly collector: Collector;
  private readonly document: DocumentReader;

  /** A rough length of the text saves the copying of columns as they grow. */
  constructor(expectedBytes = 0) {
    const collector = (this.collector = new Collector(
      Math.min(Math.ceil(expectedBytes / SHORT_EVENT_BYTES), MAX_EXPECTED_EVENTS),
    ));
    this.document = new DocumentReader(new EventScanner(collector.names, collector.keptArguments), collector);
  }

  push(chunk: Uint8Array): void {
    this.fill(chunk.length, (space) => {
      space.set(chunk);
      return chunk.length;
    });
  }

  /** Like `push` without the copy: `write` puts up to `length` bytes in place, and gives their count. */
  fill(length: number, write: (space: Uint8Array) => number): number {
    return this.document.fill(length, write);
  }

  /** `damage` says what was wrong with the bytes' source, if anything. */
  finish(damage?: string): Trace {
    const { collector } = this;
    const { events, damaged, repaired, cutShort, hasTrailingText, kept } = this.document.finish();
    const { gpus, lostCount, unprofiledWallUs, ...job } = readHeader(kept);
    const { trace, sharesLastRow } = assemble(collector, gpus);
    collector.note('left out as too damaged to read', damaged);
    collector.note('read despite stray quotes or backslashes', repaired);
    const launches = findLaunches(trace, trace.launch, collector.slices.view().id);
    const warnings = [
      damage,
      lostCount !== undefined &&
        `The recording lacks ${plural(lostCount, 'event')}, unfinished or dropped, so the GPU may look idler than it was.`,
      lostCount === undefined && trace.devices.length > 0 && lostWarning(launches),
      cutShort && CUT_SHORT_WARNING,
      hasTrailingText && 'Text after the end of the trace was ignored.',
      events === 0 && 'The trace has no events.',
      ...[...collector.notes].map(
        ([what, count]) => `${plural(count, 'event')} ${count === 1 ? 'is' : 'are'} ${what}.`,
      ),
      collector.keptArguments.hasLeftOut &&
        'The trace has too many different shapes, so its later operators are shown without them.',
      sharesLastRow && `Slices nested deeper than ${MAX_ROWS_PER_TRACK} share the last row.`,
    ];
    return {
      ...trace,
      ...job,
      events,
      lostLaunches: launches.lost,
      whyNoWork: whyNoWork(trace, launches, cutShort),
      warnings: warnings.filter((warning) => typeof warning === 'string'),
      unprofiledWallUs: cutShort ? undefined : unprofiledWallUs,
    };
  }
}

const MAX_ARGUMENTS = 200;
const MAX_ARGUMENT_CHARACTERS = 20_000;

/** The arguments of the event that `bytes` starts with, as names and text. */
export function readArguments(bytes: Uint8Array): [string, string][] {
  const scanner = new EventScanner(new Names(), new KeptArguments());
  const padded = new Uint8Array(bytes.length + 1).fill(0x22);
  padded.set(bytes);
  if (scanner.scan(padded, 0, bytes.length, true) < 0) return [['args', '(too long to show)']];
  const text = decodeUtf8(padded.subarray(scanner.event.argsStart, scanner.event.argsEnd));
  const shorten = (long: string): string =>
    long.length > MAX_ARGUMENT_CHARACTERS ? `${long.slice(0, MAX_ARGUMENT_CHARACTERS)}…` : long;
  try {
    // Quoted first, because 64-bit addresses and ids would lose digits as doubles.
    const exact = scanner.wasRepaired
      ? text
      : text.replace(/"[^"\\]*(?:\\[^][^"\\]*)*"|(?<![\d.])-?\d{16,}(?![\d.eE])/g, (token) =>
          token.startsWith('"') ? token : `"${token}"`,
        );
    const entries = Object.entries(JSON.parse(exact || '{}') as Record<string, unknown>);
    const rows = entries
      .slice(0, MAX_ARGUMENTS)
      .map(([key, value]): [string, string] => [
        key,
        shorten(typeof value === 'string' ? value : JSON.stringify(value)),
      ]);
    const more = entries.length - rows.length;
    return more > 0 ? [...rows, ['…', plural(more, 'more argument')]] : rows;
  } catch {
    return [['args', shorten(text)]];
  }
}
