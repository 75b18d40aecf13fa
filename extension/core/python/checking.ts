import { annotationDiagnostic } from '../launch/checking';
import { AnnotationError } from '../launch/errors';
import type { Diagnostic } from '../result/result';
import type { LineIndex } from '../source/positions';
import { hasMarker, readPythonCases } from './annotation';
import type { PythonIndex } from './kernels';

/** A warning for each `@bench` that belongs to no function. */
export function strayPythonAnnotations(index: PythonIndex, file: string, lines: LineIndex): Diagnostic[] {
  const attached = new Set(index.kernels.flatMap(({ comments }) => comments));
  const message = 'This is ignored: `@bench` belongs right above a `def` or its decorators.';
  return index.comments
    .filter((comment) => hasMarker(comment) && !attached.has(comment))
    .map((span) => ({
      ...annotationDiagnostic(new AnnotationError(message, span), file, lines),
      severity: 'warning',
    }));
}

/** The errors that show without running Python. */
export function checkPythonAnnotations(index: PythonIndex, file: string, lines: LineIndex): Diagnostic[] {
  const errors = index.kernels.flatMap(({ comments }) =>
    readPythonCases(comments).flatMap((each) => each.errors),
  );
  return [
    ...errors.map((error) => annotationDiagnostic(error, file, lines)),
    ...strayPythonAnnotations(index, file, lines),
  ];
}
