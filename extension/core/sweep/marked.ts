// Decides what a sweep marks in the code.
import { checksOf, type Diagnostic, type Result } from '../result/result';

const keyOf = ({ file, line, message }: Diagnostic): string => JSON.stringify([file, line, message]);

/**
 * The point whose findings are marked: a faulty one, or else the first. It keeps only the errors that every
 * point of a finished sweep has, since the others are due to an axis's value. Typed values are not in the
 * file, so with them only the compiler's errors count, and only if several points agree.
 */
export function markedPointOf(
  points: readonly Result[],
  { isFinished, isTyped }: { isFinished: boolean; isTyped: boolean },
): Result | undefined {
  const point =
    points.find((each) => checksOf(each).some(({ verdict }) => verdict === 'errors')) ?? points[0];
  const isOfTheFile = (error: Diagnostic): boolean =>
    isFinished &&
    (!isTyped || (error.source === 'compiler' && points.length > 1)) &&
    points.every(({ diagnostics }) => diagnostics.some((other) => keyOf(other) === keyOf(error)));
  return (
    point && {
      ...point,
      diagnostics: point.diagnostics.filter((each) => each.severity !== 'error' || isOfTheFile(each)),
    }
  );
}
