import { isRegression } from '../core/compare/comparison';
import type { Problem } from '../core/result/failure';
import { checksOf, type Result } from '../core/result/result';

export const FINDING = 1;
export const BAD_INPUT = 2;
export const MACHINE_LACKS = 3;
export const INTERRUPTED = 130;

export function statusOfProblem({ kind }: Problem): number {
  if (kind === 'cancelled') return INTERRUPTED;
  return kind === 'machine'
    ? MACHINE_LACKS
    : kind === 'input' || kind === 'needs-launch'
      ? BAD_INPUT
      : FINDING;
}

/** The lowest status that applies, or 0. With `slowerPercent` it is a gate, which a changed output fails too. */
export function statusOfResults(results: readonly Result[], slowerPercent?: number): number {
  const statuses = results.flatMap((result) => [
    ...[
      result.problem,
      result.reference?.problem,
      result.trace?.problem,
      result.profile?.problem,
      result.baseline?.problem,
    ].flatMap((problem) => (problem ? [statusOfProblem(problem)] : [])),
    ...(result.output.verdict === 'mismatch' ? [FINDING] : []),
    ...(slowerPercent !== undefined &&
    result.baseline &&
    (isRegression(result.baseline, slowerPercent) || result.baseline.output?.verdict === 'mismatch')
      ? [FINDING]
      : []),
    // A launch that is in doubt gives no finding.
    ...(result.status === 'needs-launch' ? [] : checksOf(result)).flatMap(({ verdict, problem }) =>
      verdict === 'errors'
        ? [FINDING]
        : problem
          ? [problem.kind === 'cancelled' ? INTERRUPTED : MACHINE_LACKS]
          : [],
    ),
  ]);
  return statuses.length === 0 ? 0 : Math.min(...new Set(statuses));
}
