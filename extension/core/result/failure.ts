import * as z from 'zod/mini';

export const problemSchema = z.object({
  kind: z.enum([
    /** The annotation, a setting or a file cannot be used. */
    'input',
    'needs-launch',
    'compile',
    /** The GPU would not start the launch. */
    'launch',
    /** The kernel did something illegal while it ran. */
    'fault',
    'timeout',
    'crash',
    'cancelled',
    /** The machine lacks something. */
    'machine',
  ]),
  /** Tells apart problems of one kind. */
  code: z.optional(
    z.enum([
      /** A kernel's time-out, as opposed to a compiler's. */
      'launch-timeout',
      /** Code that the user has not named would have changed a file. */
      'protected-file',
      /** The GPU has too little free memory. */
      'gpu-full',
      /** A capture's addresses are in use in this process. */
      'address-clash',
      /** No instance of a kernel template is known that can be compiled. */
      'needs-instance',
      /** A host function launched a kernel that its last build has old code for. */
      'outdated-build',
      /** A process has loaded a library that it cannot load again, and a new process can go on. */
      'needs-restart',
      /** Nsight Compute is absent, or cannot read this machine's counters. */
      'no-counters',
      /** The log has more details. */
      'see-log',
    ]),
  ),
  cause: z.string(),
  remedy: z.string(),
});
export type Problem = z.infer<typeof problemSchema>;

/** An error that carries the problem to report in a result. */
export class Failure extends Error {
  readonly problem: Problem;

  constructor(kind: Problem['kind'], cause: string, remedy: string, code?: Problem['code']) {
    super(`${cause} ${remedy}`);
    this.problem = { kind, cause, remedy, ...(code && { code }) };
  }

  static of({ kind, cause, remedy, code }: Problem): Failure {
    return new Failure(kind, cause, remedy, code);
  }
}

export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column?: number | undefined;
}

/** A failure that is known to arise in the user's code. Its places are innermost first. */
export class PlacedFailure extends Failure {
  constructor(
    { kind, cause, remedy, code }: Problem,
    readonly places: readonly Place[],
  ) {
    super(kind, cause, remedy, code);
  }
}

/** Whether the log is worth opening. It always is after a compiler's error, a fault or a crash. */
export function isExplainedInLog({ kind, code }: Problem): boolean {
  return code === 'see-log' || kind === 'compile' || kind === 'fault' || kind === 'crash';
}

export function cancelled(): Failure {
  return new Failure('cancelled', 'The benchmark was cancelled.', 'Run it again when you are ready.');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Whether an error's message or a tool's output has the system's words for a full disk. */
export const saysDiskIsFull = (text: string): boolean =>
  /\b(?:ENOSPC|EDQUOT)\b|No space left on device|Disk quota exceeded/.test(text);

export function diskIsFull(detail: string): Failure {
  return new Failure(
    'machine',
    `The disk is full (${detail}).`,
    'Free some space, or set KERNEL_LENS_HOME to a folder on another disk.',
  );
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Failure) return error.problem;
  if (saysDiskIsFull(messageOf(error))) return diskIsFull(messageOf(error)).problem;
  return {
    kind: 'crash',
    cause: `Kernel Lens failed unexpectedly: ${messageOf(error)}`,
    remedy: 'Run it again. If it recurs, the log has more.',
  };
}
