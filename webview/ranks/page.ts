import type { RanksView } from '../../extension/core/trace/ranks/protocol';
import type { RanksReport, Verdict } from '../../extension/core/trace/ranks/report';
import { progressText, ranksHeadline, skippedLines } from '../../extension/core/trace/ranks/wording';
import { button, spinner } from '../controls';
import { html, prose, section, type Content } from '../elements';
import { notice, noticeList } from '../notices';
import { ChoiceList } from '../trace/choiceList';
import { request } from './requests';
import { differenceSection, rankSection, stepSection } from './tables';

const ALL_STEPS = 'All steps';

const TONES: Partial<Record<Verdict['kind'], string>> = {
  straggler: 'doubtful',
  several: 'doubtful',
  changing: 'doubtful',
  uncertain: 'doubtful',
  'passed-on': 'doubtful',
};

const stepList = new ChoiceList(
  'Compare',
  (name) => request({ kind: 'select', step: name === ALL_STEPS ? undefined : name }),
  () => undefined,
);

const readAgain = (): Content => button('Read again', () => request({ kind: 'reread' }));

function reportContent(report: RanksReport, step: string | undefined): Content {
  const { verdict, stepNames, warnings, skipped } = report;
  const hasSteps = stepNames.length > 1 || step !== undefined;
  if (hasSteps) stepList.show([ALL_STEPS, ...stepNames], step ?? ALL_STEPS);
  return html`<p class="headline ${TONES[verdict.kind] ?? ''}" role="status">
      ${prose(ranksHeadline(report))}
    </p>
    <div class="actions">${hasSteps && stepList.root}${readAgain()}</div>
    ${noticeList(warnings.map((warning) => notice('warning', prose(warning))))} ${rankSection(report)}
    ${differenceSection(report)} ${stepSection(report)}
    ${section(
      'Left out',
      skippedLines(skipped).map((line) => html`<p class="lead-in muted">${prose(line)}</p>`),
    )}`;
}

function outcomeContent({ outcome, saved }: RanksView): Content {
  switch (outcome.kind) {
    case 'reading':
      return html`<div class="actions loading">
        ${spinner()}<span role="status">${progressText(outcome.progress)}</span>
        ${button('Cancel reading', () => request({ kind: 'cancel' }))}
      </div>`;
    case 'problem': {
      const { kind, cause, remedy } = outcome.problem;
      return html`<p class="headline ${kind === 'cancelled' ? '' : 'bad'}" role="status">
          ${prose(`${cause} ${remedy}`)}
        </p>
        ${readAgain()}`;
    }
    case 'report':
      return reportContent(outcome.report, saved.step);
  }
}

export function ranksPage(view: RanksView): Content {
  return html`<h1>${view.title}</h1>
    ${outcomeContent(view)}`;
}
