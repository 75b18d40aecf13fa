import { annotationDiagnostic, annotationWarning } from '../launch/checking';
import { MISSPELT_MARKER, misspeltMarker } from '../launch/typos';
import type { Diagnostic } from '../result/result';
import type { LineIndex } from '../source/positions';
import { hasMarker, readPythonCases } from './annotation';
import type { PythonIndex } from './kernels';

/** Warns of each `@bench` that belongs to no function, and of each misspelt one not reported as an error. */
export function strayPythonAnnotations(index: PythonIndex, file: string, lines: LineIndex): Diagnostic[] {
  const attached = new Set(index.kernels.flatMap(({ comments }) => comments));
  const message = 'This is ignored: `@bench` belongs right above a `def` or its decorators.';
  return index.comments.flatMap((comment) => {
    if (hasMarker(comment))
      return attached.has(comment) ? [] : annotationWarning(message, comment, file, lines);
    const misspelt = misspeltMarker(comment.text, comment.start);
    // Above a kernel, a misspelt marker with a statement is already an error. Elsewhere, one without a
    // statement may belong to another tool.
    return misspelt && misspelt.hasCode !== attached.has(comment)
      ? annotationWarning(MISSPELT_MARKER, misspelt, file, lines)
      : [];
  });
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
