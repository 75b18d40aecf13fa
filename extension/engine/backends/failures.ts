import { AnnotationError } from '../../core/expression/errors';
import { needsRestart } from '../../core/gpu/driverErrors';
import { Failure, PlacedFailure, problemOf } from '../../core/result/failure';
import type { Diagnostic } from '../../core/result/result';
import { JobEnded } from '../gpu/launcher/job';
import type { Platform } from '../system/platform';

/** The reference caused the error, so the kernel can still be timed alone. */
export class ReferenceFailure extends Failure {
  constructor(override readonly cause: unknown) {
    const problem = problemOf(cause);
    super(problem.kind, problem.cause.replace(/^The kernel\b/, 'It'), problem.remedy, problem.code);
  }
}

export function blameReference(error: unknown): never {
  if (problemOf(error).kind === 'cancelled' || error instanceof JobEnded || needsRestart(error)) throw error;
  throw new ReferenceFailure(error);
}

/** A diagnostic at the innermost place in the user's code, if the error has one. */
export function placedDiagnostics(error: unknown): Diagnostic[] {
  if (!(error instanceof PlacedFailure)) return [];
  const { kind, cause } = error.problem;
  const source = kind === 'input' ? 'annotation' : kind === 'compile' ? 'compiler' : 'python';
  return error.places.slice(0, 1).map((place) => ({ ...place, severity: 'error', source, message: cause }));
}

/** Logs the stack of an error that is a defect in Kernel Lens. */
export function logUnexpected({ log }: Platform, error: unknown): void {
  if (error instanceof Error && !(error instanceof Failure || error instanceof AnnotationError))
    log(`${error.stack ?? error.message}\n`);
}
