import { isRegression } from '../core/compare/comparison';
import type { Problem } from '../core/result/failure';
import { checksOf, type Result } from '../core/result/result';

export const FINDING = 1;
export const BAD_INPUT = 2;
export const MACHINE_LACKS = 3;
export const INTERRUPTED = 130;

/** Gives the lowest status that is not 0, or else 0. */
export function lowestOf(statuses: readonly number[]): number {
  const applying = new Set(statuses.filter(Boolean));
  return applying.size === 0 ? 0 : Math.min(...applying);
}

export function statusOfProblem({ kind }: Problem): number {
  if (kind === 'cancelled') return INTERRUPTED;
  if (kind === 'machine') return MACHINE_LACKS;
  return kind === 'input' || kind === 'needs-launch' ? BAD_INPUT : FINDING;
}

/** With `slowerPercent`, a slower kernel or a changed output is a finding too. */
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
    // A gate does not pass a time that was never compared, such as that of a cached result.
    ...(slowerPercent !== undefined &&
    result.timing &&
    (result.baseline?.isPartial ?? (!result.baseline?.times && !result.baseline?.problem))
      ? [BAD_INPUT]
      : []),
    // Findings under a failed inferred launch do not count, because the guess may be their cause.
    ...(result.status === 'needs-launch' ? [] : checksOf(result)).flatMap(
      ({ verdict, problem, isUnasked }) =>
        verdict === 'errors'
          ? [FINDING]
          : problem && !isUnasked
            ? [problem.kind === 'cancelled' ? INTERRUPTED : MACHINE_LACKS]
            : [],
    ),
  ]);
  return lowestOf(statuses);
}
