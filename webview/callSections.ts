import type { Call } from '../extension/core/call/call';
import { filterKernels, kernelTable, type Table } from '../extension/core/call/wording';
import type { Result } from '../extension/core/result/result';
import type { Section } from '../extension/core/result/sections';
import { textField } from './controls';
import { html, prose, table, update, type Content } from './elements';

const MAX_UNWRAPPED = 28;
const MANY_COLUMNS = 7;

/** The kernel filter's text, which is kept from one result to the next. */
let filter = '';
/** The table has a holder of its own, since typing changes it while the result stays the same. */
const holder = Object.assign(document.createElement('div'), { ariaLive: 'polite' });

/** Columns that are empty throughout are left out. */
export function figureTable({ header, rows, note }: Table, titles: readonly string[] = []): Content {
  const filled = (row: readonly string[]): string[] =>
    row.filter((_, column) => rows.some((each) => each[column]));
  const cells = rows.map(filled).map(([name = '', ...rest], i) => [
    html`<span class="code" title=${titles[i] ?? name}>${name}</span>`,
    // Only a vector's value is long enough to need several lines.
    ...rest.map((text) => (text.length > MAX_UNWRAPPED ? html`<div class="long">${text}</div>` : text)),
  ]);
  const labels = filled(header);
  const classes = `call-table${labels.length >= MANY_COLUMNS ? ' many-columns' : ''}`;
  return [
    rows.length > 0 && html`<div class=${classes} tabindex="0">${table(labels, cells)}</div>`,
    note !== '' && html`<p class="muted">${note}</p>`,
  ];
}

function kernelList(call: Call): Content {
  const { kernels = [] } = call;
  const draw = (text: string): void => {
    filter = text;
    const applied = kernels.length > 1 ? text : '';
    update(
      holder,
      figureTable(
        kernelTable(call, applied),
        filterKernels(kernels, applied).map(({ fullName }) => fullName),
      ),
    );
  };
  draw(filter);
  const field = textField('kernel-filter', 'Filter by name', filter, draw, () => undefined);
  return [kernels.length > 1 && html`<div class="actions variables">${field}</div>`, holder];
}

export function kernelsContent(_: Section, { call }: Result): Content {
  const { kernels = [], profileProblem } = call ?? {};
  return [
    call && kernels.length > 0 && kernelList(call),
    profileProblem &&
      html`<p class="notice warning">
        ${prose(`They could not be listed. ${profileProblem.cause} ${profileProblem.remedy}`)}
      </p>`,
  ];
}
