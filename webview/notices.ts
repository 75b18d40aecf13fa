import type { Place } from '../extension/core/result/failure';
import type { NextStep } from '../extension/core/result/nextStep';
import { isWrong } from '../extension/core/result/output';
import { checksWithDiagnostics, checksOf, type Result } from '../extension/core/result/result';
import { comparedText, verdictText } from '../extension/core/result/wording';
import { link } from './controls';
import { html, prose, section, type Content } from './elements';
import { fold } from './folds';
import { isInEditor, send } from './messaging';

const MAX_DIAGNOSTICS = 20;
const UNFOLDED_ERRORS = 5;

export function sourceLink({ file, line, column }: Place): Content {
  const label = `${file.split('/').at(-1) ?? ''}:${line}`;
  if (!isInEditor) return html`<span title=${file}>${label}</span>`;
  return link(label, file, () => send({ kind: 'reveal', file, line, column }));
}

export function notice(severity: 'error' | 'warning' | 'good', main: Content, detail?: Content): Content {
  return html`<li class="notice ${severity}">
    <div>${main}</div>
    ${detail && html`<div class="muted">${detail}</div>`}
  </li>`;
}

export function noticeList(items: readonly Content[]): Content {
  return (
    items.length > 0 &&
    html`<ul class="notices">
      ${items}
    </ul>`
  );
}

/** Whether the findings may be due to what was guessed of the launch. */
const isGuess = (result: Result): boolean =>
  result.inference !== undefined && checksWithDiagnostics(result).length === 0;

function findingsOf(result: Result): Content[] {
  return checksOf(result).flatMap(({ tool, findings }) =>
    findings.map((finding) =>
      notice(
        isGuess(result) ? 'warning' : 'error',
        [sourceLink(finding), ' ', prose(finding.message)],
        [
          `Found by ${tool}` + (finding.count > 1 ? `, ${finding.count} times` : ''),
          finding.related.map((place) => [` · ${place.note} at `, sourceLink(place)]),
        ],
      ),
    ),
  );
}

/** What the compiler and the sanitizer found, and what differs from the reference. Above a time, only the first is unfolded. */
export function errorCard(result: Result): Content {
  const errors = result.diagnostics.filter(({ severity }) => severity === 'error');
  const unlisted = errors.length - MAX_DIAGNOSTICS;
  const all = [
    ...errors
      .slice(0, MAX_DIAGNOSTICS)
      .map((error) => notice('error', [sourceLink(error), ' ', prose(error.message)])),
    ...(isGuess(result) ? [] : findingsOf(result)),
    ...(result.output.compared ?? [])
      .filter(isWrong)
      .map((compared) => notice('error', prose(comparedText(compared)))),
  ];
  const shown = all.slice(0, result.timing ? 1 : UNFOLDED_ERRORS);
  const others = all.slice(shown.length);
  const rest = fold({ name: 'errors', title: `${others.length + Math.max(unlisted, 0)} more` }, [
    noticeList(others),
    unlisted > 0 && html`<p class="muted">The last ${unlisted} are in the Problems view.</p>`,
  ]);
  return (
    shown.length > 0 &&
    html`<section class="card error" aria-label="Errors">${noticeList(shown)}${rest}</section>`
  );
}

export function guessedFindings(result: Result): Content {
  return isGuess(result) && section('Found under the inferred launch', noticeList(findingsOf(result)));
}

/** A warning that is shown as the next step is not repeated. */
export function warningSection(result: Result, step: NextStep | undefined): Content {
  const all = [
    ...checksOf(result).flatMap((check) =>
      check.problem
        ? [{ lead: `${verdictText(check)}: `, message: check.problem.cause, remedy: check.problem.remedy }]
        : [],
    ),
    ...result.warnings.map((warning) => ({ lead: '', ...warning })),
  ];
  const shown = all.filter(({ message }) => message !== step?.message);
  const title = shown.length < all.length ? 'Other warnings' : 'Warnings';
  return fold(
    { name: 'warnings', title, hint: String(shown.length), isOpen: true },
    noticeList(
      shown.map(({ lead, message, remedy }) => notice('warning', [lead, prose(message)], prose(remedy))),
    ),
  );
}
