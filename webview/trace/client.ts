import type { TraceAnswers, TraceMessage, TraceQuery } from '../../extension/core/protocol/trace';
import { Failure } from '../../extension/core/result/failure';
import { onMessage, post } from '../messaging';

const waiting = new Map<number, { resolve: (answer: never) => void; reject: (failure: Failure) => void }>();
// Ids start at random, so that an answer meant for the page before a reload cannot match a new question.
let nextId = Math.floor(Math.random() * 2 ** 40);
/** A message that the page gets without having asked for it. */
type TraceNotification = Exclude<TraceMessage, { kind: 'trace-answer' }>;
let notificationListener: ((notification: TraceNotification) => void) | undefined;

onMessage((data) => {
  const message = data as TraceMessage | { kind?: undefined };
  // Drop the pending questions, which were about the earlier version but would be answered from the newer
  // one.
  if (message.kind === 'trace-reread') waiting.clear();
  if (message.kind === 'trace-progress' || message.kind === 'trace-file' || message.kind === 'trace-reread')
    notificationListener?.(message);
  if (message.kind !== 'trace-answer') return;
  const { problem } = message;
  if (problem) waiting.get(message.id)?.reject(new Failure(problem.kind, problem.cause, problem.remedy));
  else waiting.get(message.id)?.resolve(message.answer as never);
  waiting.delete(message.id);
});

export function ask<Query extends TraceQuery>(query: Query): Promise<TraceAnswers[Query['kind']]> {
  return new Promise((resolve, reject) => {
    waiting.set(++nextId, { resolve, reject });
    post({ kind: 'trace', id: nextId, query });
  });
}

export function onNotification(listener: (notification: TraceNotification) => void): void {
  notificationListener = listener;
}

/**
 * Each call of the result starts a turn, and returns a test of whether that turn is still the latest. This is
 * used to drop answers that come too late.
 */
export function turns(): () => () => boolean {
  let latest = 0;
  return () => {
    const own = ++latest;
    return () => own === latest;
  };
}
