// The entry of a thread that reads ranks' traces one after another, and holds none of them afterwards.
import { parentPort } from 'node:worker_threads';
import { problemOf, type Problem } from '../../../core/result/failure';
import { Summariser } from '../../../core/trace/analysis/summary';
import { selectionOfStep } from '../../../core/trace/model';
import { digestOf, findStep, type TraceDigest } from '../../../core/trace/ranks/digest';
import type { RankFile } from '../../../core/trace/ranks/numbering';
import { reportRanks, type RanksReport, type SkippedFile } from '../../../core/trace/ranks/report';
import { openTraceSource, type TraceOrigin } from '../traceSource';

export interface Jobs {
  read: { origin: TraceOrigin; summarise: { step: string | undefined } | undefined };
  report: { files: readonly RankFile[]; skipped: readonly SkippedFile[]; step: string | undefined };
}

export interface Answers {
  /** `summaries` is the JSON of the devices' summaries, which is far smaller as text. */
  read: { digest: TraceDigest; summaries: string | undefined };
  report: RanksReport;
}

export type Job = { [Kind in keyof Jobs]: Jobs[Kind] & { kind: Kind } }[keyof Jobs];

export type ThreadMessage =
  | { readonly kind: 'progress'; readonly fraction: number }
  | { readonly kind: 'answer'; readonly answer: Answers[keyof Answers] }
  | { readonly kind: 'problem'; readonly problem: Problem };

const PROGRESS_STEP = 0.05;

const post = (message: ThreadMessage): void => parentPort?.postMessage(message);

async function read({ origin, summarise }: Jobs['read']): Promise<Answers['read']> {
  let reported = 0;
  const source = await openTraceSource(origin);
  const trace = await source.read((fraction) => {
    if (fraction - reported >= PROGRESS_STEP) post({ kind: 'progress', fraction: (reported = fraction) });
  });
  const step = summarise?.step === undefined ? -1 : findStep(trace, summarise.step);
  const summaries = summarise && new Summariser(trace).summarise(selectionOfStep(trace.steps, step));
  return { digest: digestOf(trace), summaries: summaries && JSON.stringify(summaries) };
}

async function answer(job: Job): Promise<Answers[keyof Answers]> {
  return job.kind === 'read' ? await read(job) : reportRanks(job.files, job.skipped, job.step);
}

parentPort?.on('message', (job: Job) => {
  answer(job).then(
    (value) => post({ kind: 'answer', answer: value }),
    (error: unknown) => post({ kind: 'problem', problem: problemOf(error) }),
  );
});
