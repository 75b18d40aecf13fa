import { checksWithDiagnostics, checksOf, type Result } from '../extension/core/result/result';
import { isWrong } from '../extension/core/result/output';
import { comparedText, verdictText } from '../extension/core/result/wording';
import { link } from './controls';
import { element, prose, section, type Content } from './elements';
import { isInEditor, send } from './messaging';

const MAX_DIAGNOSTICS = 20;

export function sourceLink({
  file,
  line,
  column,
}: {
  file: string;
  line: number;
  column?: number | undefined;
}): HTMLElement {
  const label = `${file.split('/').at(-1) ?? ''}:${line}`;
  if (!isInEditor) return element('span', { title: file }, label);
  return link(label, file, () => {
    send({ kind: 'reveal', file, line, column });
  });
}

export function notice(severity: 'error' | 'warning' | 'good', main: Content, detail?: Content): HTMLElement {
  return element(
    'li',
    { class: `notice ${severity}` },
    element('div', {}, main),
    detail && element('div', { class: 'muted' }, detail),
  );
}

function noticeList(title: string, items: readonly HTMLElement[]): Content {
  return section(title, items.length > 0 && element('ul', { class: 'notices' }, items));
}

/** What differs from the reference, and what the sanitizer and the compiler found, with links to the lines. */
export function errorSections(result: Result): Content {
  const isGuess = result.inference !== undefined && checksWithDiagnostics(result).length === 0;
  const findings = checksOf(result).flatMap(({ tool, findings: found }) =>
    found.map((finding) =>
      notice(
        isGuess ? 'warning' : 'error',
        [sourceLink(finding), ' ', prose(finding.message)],
        [
          `Found by ${tool}` + (finding.count > 1 ? `, ${finding.count} times` : ''),
          finding.related.map((place) => [` · ${place.note} at `, sourceLink(place)]),
        ],
      ),
    ),
  );
  const errors = result.diagnostics.filter(({ severity }) => severity === 'error');
  const shown = errors
    .slice(0, MAX_DIAGNOSTICS)
    .map((error) => notice('error', [sourceLink(error), ' ', prose(error.message)]));
  const rest =
    errors.length > shown.length
      ? [notice('error', `${errors.length - shown.length} more are in the Problems view.`)]
      : [];
  const mismatches = (result.output.compared ?? [])
    .filter(isWrong)
    .map((compared) => notice('error', prose(comparedText(compared))));
  return [
    noticeList('Wrong output', mismatches),
    noticeList(isGuess ? 'Found under the inferred launch' : 'Findings', findings),
    noticeList('Errors', [...shown, ...rest]),
  ];
}

export function warningSection(result: Result): Content {
  const unchecked = checksOf(result).flatMap((check) =>
    check.problem
      ? [
          notice(
            'warning',
            [`${verdictText(check)}: `, prose(check.problem.cause)],
            prose(check.problem.remedy),
          ),
        ]
      : [],
  );
  return noticeList('Warnings', [
    ...unchecked,
    ...result.warnings.map(({ message, remedy }) => notice('warning', prose(message), prose(remedy))),
  ]);
}
