import { capitalised } from '../../extension/core/result/format';
import { type Difference, type Side } from '../../extension/core/trace/difference/difference';
import type { Answer, Choice, DifferenceView, Outcome } from '../../extension/core/trace/difference/protocol';
import {
  comparedText,
  headlineOf,
  isChange,
  variationText,
} from '../../extension/core/trace/difference/wording';
import { button, link, spinner } from '../controls';
import { html, prose, unbroken, type Content } from '../elements';
import { ChoiceList } from '../trace/choiceList';
import { request } from './requests';
import { idleSection, rowSection } from './rowTable';

const ALL_STEPS = 'All';

let choice: Choice = { steps: {} };
const choose = (change: Partial<Choice>): void =>
  request({ kind: 'choose', choice: { ...choice, ...change } });

const lists = new Map<string, { values: string; list: ChoiceList }>();

/** A dropdown that is kept from one drawing to the next, for as long as it offers the same values. */
function choiceList(
  label: string,
  values: readonly string[],
  chosen: string,
  onChoose: (value: string) => void,
): HTMLElement {
  let known = lists.get(label);
  if (known?.values !== values.join())
    lists.set(
      label,
      (known = { values: values.join(), list: new ChoiceList(label, onChoose, () => undefined) }),
    );
  known.list.show(values, chosen);
  return known.list.root;
}

function stepList(side: Side, labels: readonly string[]): Content {
  const onChoose = (label: string): void =>
    choose({ steps: { ...choice.steps, [side]: label === ALL_STEPS ? undefined : label } });
  return (
    labels.length > 1 &&
    choiceList(
      `${capitalised(side)} steps`,
      [ALL_STEPS, ...labels],
      choice.steps[side] ?? ALL_STEPS,
      onChoose,
    )
  );
}

function toneOf({ totalUs, variation }: Difference): string {
  if (!isChange(totalUs) || variation.verdict === 'within') return '';
  return totalUs > 0 ? 'bad' : 'good';
}

function lead(outcome: Outcome): Content {
  if (outcome.kind === 'answer') {
    const { difference } = outcome.answer;
    return html`<p class="headline ${toneOf(difference)}" role="status">${prose(headlineOf(difference))}</p>`;
  }
  if (outcome.kind === 'problem') {
    const { kind, cause, remedy } = outcome.problem;
    return html`<p class="headline ${kind === 'cancelled' ? '' : 'bad'}" role="alert">
      ${prose(`${cause} ${remedy}`)}
    </p>`;
  }
  const status =
    outcome.fraction > 0.98 ? 'Comparing…' : `Reading the traces… ${Math.round(100 * outcome.fraction)}%`;
  return html`<div class="actions reading">
    ${spinner()}<span role="status">${status}</span
    >${button('Cancel reading', () => request({ kind: 'cancel' }))}
  </div>`;
}

function fileLine({ files }: DifferenceView, side: Side, difference: Difference | undefined): Content {
  return html`<dt>${capitalised(side)}</dt>
    <dd data-side=${side}>
      ${link(files[side], 'Open its timeline', () => request({ kind: 'openFile', side }))}
      <span class="muted">${difference && unbroken(comparedText(difference[side], difference.basis))}</span>
    </dd>`;
}

function controls({ steps, outcome, isStale }: DifferenceView, answer: Answer | undefined): Content {
  const devices =
    answer &&
    answer.devices.length > 1 &&
    choiceList('Device', answer.devices, answer.difference.new.device, (device) => choose({ device }));
  return html`<div class="actions">
    ${button('Swap old and new', () => request({ kind: 'swap' }))}
    ${(isStale || outcome.kind === 'problem') && button('Read again', () => request({ kind: 'reread' }), 'primary')}
    ${stepList('new', steps.new)} ${stepList('old', steps.old)} ${devices}
  </div>`;
}

function notices({ difference, warnings }: Answer): Content {
  const notice = (look: string, text: string): Content =>
    html`<li class="notice ${look}">${prose(text)}</li>`;
  return html`<ul class="notices">
    ${warnings.map((text) => notice('warning', text))}
    ${[variationText(difference), ...difference.notes].map((text) => notice('', text))}
  </ul>`;
}

export function differencePage(view: DifferenceView, redraw: () => void): Content {
  const { outcome, isStale } = view;
  const answer = outcome.kind === 'answer' ? outcome.answer : undefined;
  choice = view.saved.choice;
  return html`<div class=${isStale ? 'stale' : ''}>
    ${isStale && html`<p class="stale-note" role="status">A file has changed since it was read.</p>`}
    ${lead(outcome)}
    <dl class="facts files">
      ${fileLine(view, 'new', answer?.difference)}${fileLine(view, 'old', answer?.difference)}
    </dl>
    ${controls(view, answer)}
    ${answer && [notices(answer), rowSection(answer, JSON.stringify(view.saved), redraw), idleSection(answer.difference)]}
  </div>`;
}
