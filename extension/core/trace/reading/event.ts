import { NUMBER_COUNT } from './bytes';

/** The fields that many events of a trace share. Texts are given by their numbers in `Names`. */
export interface EventKind {
  /** A character code, or 0. */
  phase: number;
  name: number;
  category: number;
  process: number;
  thread: number;
  bindsToEnclosing: boolean;
  hasCorrelation: boolean;
  argumentsId: number;
  /** These are -1 until the collector fills them in, at the first such event that needs them. */
  threadIndex: number;
  sourceIndex: number;
}

export function emptyKind(): EventKind {
  return {
    phase: 0,
    name: 0,
    category: 0,
    process: 0,
    thread: 0,
    bindsToEnclosing: false,
    hasCorrelation: false,
    argumentsId: 0,
    threadIndex: -1,
    sourceIndex: -1,
  };
}

/** The event that was read last. */
export class TraceEvent {
  kind = emptyKind();
  /** `bytes.ts` names their places. A number that the event lacks is NaN. */
  readonly numbers = new Float64Array(NUMBER_COUNT);
  /** Where the arguments are in the bytes. An event that was read by a pattern does not set them. */
  argsStart = 0;
  argsEnd = 0;
}

/** A value that differs between events of one kind. */
export interface Blank {
  readonly start: number;
  readonly end: number;
  /** A place in `TraceEvent.numbers`, `UNUSED_NUMBER` or `UNUSED_TEXT`. */
  readonly holds: number;
}
