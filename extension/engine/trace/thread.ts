// The entry of the thread that holds one trace, so that reading it never blocks the editor.
import { parentPort, workerData } from 'node:worker_threads';
import { tracedLaunchOf } from '../../core/capture/tracedLaunch';
import type { Outline, TraceMessage, TraceQuery } from '../../core/protocol/trace';
import { problemOf, type Problem } from '../../core/result/failure';
import { nameOf } from '../../core/trace/model';
import { CUT_SHORT_WARNING } from '../../core/trace/reading/reader';
import { Viewer } from '../../core/trace/viewing/viewer';
import { openTraceSource, type TraceOrigin, type TraceSource } from './traceSource';

const PROGRESS_STEP = 0.01;

/** How a read ended. */
export type Reading =
  | { readonly outline: Outline; readonly isCutShort: boolean; readonly problem?: undefined }
  | { readonly outline?: undefined; readonly isCutShort?: undefined; readonly problem: Problem };

export type ThreadMessage = TraceMessage | { readonly kind: 'read'; readonly reading: Reading };

const post = (message: ThreadMessage): void => parentPort?.postMessage(message);

async function load(origin: TraceOrigin): Promise<{ file: TraceSource; viewer: Viewer; outline: Outline }> {
  const file = await openTraceSource(origin);
  let reported = 0;
  const trace = await file.read((fraction) => {
    if (fraction - reported >= PROGRESS_STEP)
      post({ kind: 'trace-progress', fraction: (reported = fraction) });
  });
  const viewer = new Viewer(trace);
  return { file, viewer, outline: viewer.outline() };
}

let loading: ReturnType<typeof load> | undefined;
const loaded = (): ReturnType<typeof load> => (loading ??= load(workerData as TraceOrigin));

function read(): Promise<Reading> {
  return loaded().then(
    ({ outline }) => ({ outline, isCutShort: outline.warnings.includes(CUT_SHORT_WARNING) }),
    (error: unknown) => ({ problem: problemOf(error) }),
  );
}

async function answer(query: TraceQuery): Promise<unknown> {
  const { file, viewer, outline } = await loaded();
  switch (query.kind) {
    case 'open':
      return outline;
    case 'summary':
      return viewer.summary(query);
    case 'tracks':
      return viewer.tracks(query);
    case 'slices':
      return viewer.slices(query);
    case 'find':
      return viewer.find(query);
    case 'details':
      return viewer.details(query);
    case 'benchmark':
      return viewer.benchmark(query);
    case 'capture': {
      const [{ trace }, { slice }] = [viewer, query];
      if (slice === undefined) return undefined;
      const shown = await file.argumentsAt(trace.offset[slice] ?? 0);
      return tracedLaunchOf(nameOf(trace, slice), trace.durationUs[slice] ?? 0, shown);
    }
    case 'arguments':
      return file.argumentsAt(viewer.trace.offset[query.slice] ?? 0);
    default:
      throw new Error(`A trace cannot answer "${query.kind}".`);
  }
}

parentPort?.on('message', (message: 'read' | { id: number; query: TraceQuery }) => {
  if (message === 'read') return void read().then((reading) => post({ kind: 'read', reading }));
  const { id, query } = message;
  answer(query).then(
    (value) => post({ kind: 'trace-answer', id, answer: value }),
    (error: unknown) => post({ kind: 'trace-answer', id, problem: problemOf(error) }),
  );
});
