import { plural } from '../../result/format';
import { MAX_ROWS_PER_TRACK } from '../limits';
import type { Trace } from '../model';
import { assemble } from './assembly';
import { Collector } from './collector';
import { DocumentReader } from './documentReader';
import { EventScanner } from './eventScanner';
import { readHeader } from './header';
import { findLaunches, lostWarning, whyNoWork } from './missingWork';
import { decodeUtf8, Names } from './names';

export const CUT_SHORT_WARNING = 'The file is cut short. What it holds is shown.';

/**
 * Turns the chunks of a Chrome trace's text into a `Trace`. Throws a `Failure` for any other kind of file.
 */
export class TraceReader {
  private readonly collector = new Collector(new Names());
  private readonly document = new DocumentReader(new EventScanner(this.collector.names), this.collector);

  push(chunk: Uint8Array): void {
    this.document.push(chunk);
  }

  /** `damage` says what was wrong with the bytes' source, if anything. */
  finish(damage?: string): Trace {
    const { collector } = this;
    const { events, damaged, repaired, cutShort, hasTrailingText, kept } = this.document.finish();
    const { gpus, lostCount, unprofiledWallUs, ...job } = readHeader(kept);
    const trace = assemble(collector, gpus);
    collector.note('left out as too damaged to read', damaged);
    collector.note('read despite stray quotes or backslashes', repaired);
    const launches = findLaunches(trace, trace.launch, collector.slices.id.view());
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
      trace.tracks.some(({ rows }) => rows.length === MAX_ROWS_PER_TRACK) &&
        `Slices nested deeper than ${MAX_ROWS_PER_TRACK} share the last row.`,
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
  const scanner = new EventScanner(new Names());
  const padded = new Uint8Array(bytes.length + 1).fill(0x22);
  padded.set(bytes);
  if (scanner.scan(padded, 0, bytes.length, true) < 0) return [['args', '(too long to show)']];
  const text = decodeUtf8(padded.subarray(scanner.argsStart, scanner.argsEnd));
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
