import { Failure } from '../result/failure';

export const MAX_TRACE_BYTES = 8 * 2 ** 30;
export const MAX_EVENTS = 30_000_000;
export const MAX_EVENT_BYTES = 32 * 2 ** 20;
export const MAX_NAMES = 5_000_000;
/** The most GPUs in a trace that merges ranks. Each GPU has its own summary. */
export const MAX_GPUS = 4096;
/** A real trace has a few allocators for each GPU. */
export const MAX_ALLOCATORS = 10_000;
export const MAX_NESTING = 500;
/** Real traces unpack to between 10 and 100 times their size. */
export const MAX_GZIP_RATIO = 500;
/** Past either of these, further events go without their shapes and other kept arguments. */
export const MAX_ARGUMENT_SETS = 2_000_000;
export const MAX_ARGUMENT_BYTES = 256 * 2 ** 20;
/** Deeper slices share the last row. */
export const MAX_ROWS_PER_TRACK = 1000;

export function pastLimit(what: string): Failure {
  return new Failure(
    'input',
    `The trace is past a limit: ${what}.`,
    'Record fewer steps, or without Python stacks.',
  );
}
