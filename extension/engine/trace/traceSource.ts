import type { Trace } from '../../core/trace/model';
import { readAt, TraceFile } from './traceFile';

/** A trace on disk, in any format that can be read. */
export interface TraceSource {
  read(onProgress?: (fraction: number) => void): Promise<Trace>;
  /** The arguments of the event at an entry of `Trace.offset`, as names and text. */
  argumentsAt(offset: number): Promise<[string, string][]>;
}

export interface TraceOrigin {
  readonly path: string;
  /** Whether a program may be run to convert the file. */
  readonly isTrusted: boolean;
}

const SQLITE_START = 'SQLite format 3\0';
const REPORT_START = 'NVIDIA Tegra Profiler';

/** The format is told by the file's content. */
export async function openTraceSource(origin: TraceOrigin): Promise<TraceSource> {
  // This comes first, since it says why a path cannot be read.
  const chromeTrace = await TraceFile.open(origin.path);
  const start = Buffer.from(await readAt(origin.path, 0, REPORT_START.length)).toString();
  const isReport = start.startsWith(REPORT_START);
  if (!isReport && !start.startsWith(SQLITE_START)) return chromeTrace;
  // SQLite is loaded only here, because that takes as long as reading a small trace.
  const { openNsight } = await import('./nsight/opening');
  return openNsight(origin, isReport);
}
