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
  cause: z.string(),
  remedy: z.string(),
});
export type Problem = z.infer<typeof problemSchema>;

/** A problem on its way to a result. */
export class Failure extends Error {
  readonly problem: Problem;

  constructor(kind: Problem['kind'], cause: string, remedy: string) {
    super(`${cause} ${remedy}`);
    this.problem = { kind, cause, remedy };
  }
}

export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column?: number | undefined;
}

/** One that is known to arise in the user's code. Its places are innermost first. */
export class PlacedFailure extends Failure {
  constructor(
    { kind, cause, remedy }: Problem,
    readonly places: readonly Place[],
  ) {
    super(kind, cause, remedy);
  }
}

export function cancelled(): Failure {
  return new Failure('cancelled', 'The benchmark was cancelled.', 'Run it again when you are ready.');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function problemOf(error: unknown): Problem {
  if (error instanceof Failure) return error.problem;
  return {
    kind: 'crash',
    cause: `Kernel Lens failed unexpectedly: ${messageOf(error)}`,
    remedy: 'Run it again. If it recurs, the log has more.',
  };
}
