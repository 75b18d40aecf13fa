import { basename } from 'node:path';
import { Failure } from '../../../core/result/failure';
import type { Pair, Side } from '../../../core/trace/difference/difference';
import type { Trace } from '../../../core/trace/model';
import { openTraceSource, type TraceOrigin, type TraceSource } from '../traceSource';

const PROGRESS_STEP = 0.01;

/** With two files, a problem has to say which one it is about. */
async function naming<Value>({ path }: TraceOrigin, work: Promise<Value>): Promise<Value> {
  try {
    return await work;
  } catch (error) {
    if (!(error instanceof Failure) || error.problem.cause.includes(basename(path))) throw error;
    throw Failure.of({ ...error.problem, cause: `${path}: ${error.problem.cause}` });
  }
}

/** Both files are opened first, so that a wrong name is reported before a long read. */
export async function readBoth(
  origins: Pair<TraceOrigin>,
  onProgress: (fraction: number) => void,
): Promise<Pair<Trace>> {
  const open = (side: Side): Promise<TraceSource> => naming(origins[side], openTraceSource(origins[side]));
  const sources = { new: await open('new'), old: await open('old') };
  let reported = 0;
  const read = (side: Side, done: number): Promise<Trace> =>
    naming(
      origins[side],
      sources[side].read((own) => {
        const fraction = done + own / 2;
        if (fraction - reported >= PROGRESS_STEP) onProgress((reported = fraction));
      }),
    );
  return { new: await read('new', 0), old: await read('old', 0.5) };
}
