import type { Trace } from '../../core/trace/model';
import { TraceFile } from './traceFile';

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

export function openTraceSource({ path }: TraceOrigin): Promise<TraceSource> {
  return TraceFile.open(path);
}
