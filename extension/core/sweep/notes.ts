import { checksOf, diagnosticsOf, type Diagnostic } from '../result/result';
import { isWrong } from '../result/output';
import { comparedText, flawOf } from '../result/wording';
import type { Sweep } from './sweep';

const MAX_NOTES = 12;

/** The messages that do not fit in the table, without repeats. */
export function notesOf({ results }: Sweep, placed: (diagnostic: Diagnostic) => string): string[] {
  const notes = new Set(
    results.flatMap((result) => [
      ...diagnosticsOf(result)
        .filter(({ severity }) => severity === 'error')
        .map(placed),
      ...[
        result.problem,
        result.reference?.problem,
        ...checksOf(result).map(({ problem }) => problem),
      ].flatMap((problem) => (problem ? [`${problem.cause} ${problem.remedy}`] : [])),
      ...(flawOf(result)
        ? (result.output.compared ?? [])
            .filter(isWrong)
            .map((compared) =>
              comparedText(
                compared,
                result.baseline?.output?.verdict === 'mismatch' ? 'the start' : undefined,
              ),
            )
        : []),
    ]),
  );
  const warnings = new Map(
    results
      .flatMap((result) => result.warnings)
      .reverse()
      .map((warning) => [warning.kind, warning]),
  );
  const more = notes.size > MAX_NOTES ? [`…and ${notes.size - MAX_NOTES} more, which the JSON has.`] : [];
  return [
    ...[...notes].slice(0, MAX_NOTES),
    ...more,
    ...[...warnings.values()].map(({ kind, message, remedy }) => {
      const count = results.filter((result) =>
        result.warnings.some((warning) => warning.kind === kind),
      ).length;
      return `warning (${count > 1 ? `first of ${count} points` : '1 point'}): ${message} ${remedy}`;
    }),
  ];
}
