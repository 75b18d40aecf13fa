// Holds two traces off the editor's thread, and answers questions about their difference.
import { parentPort, workerData } from 'node:worker_threads';
import { problemOf, type Problem } from '../../../core/result/failure';
import { compare } from '../../../core/trace/difference/comparison';
import type { DeviceDifference } from '../../../core/trace/difference/deviceDifference';
import { otherSide, pairOf, type Pair } from '../../../core/trace/difference/difference';
import { placesOf } from '../../../core/trace/difference/places';
import { differenceForPage, type Answer, type Choice } from '../../../core/trace/difference/protocol';
import { findSteps } from '../../../core/trace/difference/stepChoice';
import type { Trace } from '../../../core/trace/model';
import type { Destination } from '../../../core/trace/viewing/place';
import type { TraceOrigin } from '../traceSource';
import { readBoth } from './reading';

export type Question = { readonly isSwapped: boolean } & (
  | { readonly kind: 'steps' }
  | { readonly kind: 'compare'; readonly choice: Choice }
  /** It is about a row of the latest comparison. */
  | { readonly kind: 'places'; readonly row: number }
);

export interface Answers {
  steps: Pair<string[]>;
  compare: Answer;
  places: Pair<Destination> | undefined;
}

export type ThreadMessage =
  | { readonly fraction: number }
  | { readonly id: number; readonly answer?: unknown; readonly problem?: Problem };

const MAX_LISTED_STEPS = 500;

const post = (message: ThreadMessage): void => parentPort?.postMessage(message);

let reading: Promise<Pair<Trace>> | undefined;
let shown: DeviceDifference | undefined;

async function answer(question: Question): Promise<Answers[Question['kind']]> {
  const read = await (reading ??= readBoth(workerData as Pair<TraceOrigin>, (fraction) =>
    post({ fraction }),
  ));
  const traces = pairOf((side) => read[question.isSwapped ? otherSide(side) : side]);
  if (question.kind === 'steps')
    return pairOf((side) => traces[side].steps.slice(0, MAX_LISTED_STEPS).map(({ label }) => label));
  if (question.kind === 'places') return shown && placesOf(shown, question.row);
  const { steps, device } = question.choice;
  const { devices, warnings } = compare(
    traces,
    findSteps(
      traces,
      pairOf((side) => steps[side]),
    ),
  );
  shown = devices.find(({ difference }) => difference.new.device === device) ?? devices[0];
  const names = new Set(devices.map(({ difference }) => difference.new.device));
  return {
    difference: differenceForPage(shown.difference),
    rowCount: shown.difference.rows.length,
    warnings,
    devices: traces.new.devices.map(({ name }) => name).filter((name) => names.has(name)),
  };
}

parentPort?.on('message', ({ id, question }: { id: number; question: Question }) => {
  answer(question).then(
    (found) => post({ id, answer: found }),
    (error: unknown) => post({ id, problem: problemOf(error) }),
  );
});
