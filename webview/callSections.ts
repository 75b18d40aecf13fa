import type { Call } from '../extension/core/call/call';
import { filterKernels, kernelTable, type Table } from '../extension/core/call/wording';
import type { Result } from '../extension/core/result/result';
import type { Section } from '../extension/core/result/sections';
import { textField } from './controls';
import { element, prose, setContent, table, type Content } from './elements';

const MAX_UNWRAPPED = 28;
const MANY_COLUMNS = 7;

/** The kernel filter's text, which is kept from one result to the next. */
let filter = '';

/** Columns that are empty throughout are left out. */
export function figureTable({ header, rows, note }: Table, titles: readonly string[] = []): Content {
  const filled = (row: readonly string[]): string[] =>
    row.filter((_, column) => rows.some((each) => each[column]));
  const cells = rows.map(filled).map(([name = '', ...rest], i) => [
    element('span', { class: 'code', title: titles[i] ?? name }, name),
    // Only a vector's value is long enough to need several lines.
    ...rest.map((text) => (text.length > MAX_UNWRAPPED ? element('div', { class: 'long' }, text) : text)),
  ]);
  const labels = filled(header);
  const classes = `call-table${labels.length >= MANY_COLUMNS ? ' many-columns' : ''}`;
  return [
    rows.length > 0 && element('div', { class: classes, tabindex: '0' }, table(labels, cells)),
    note !== '' && element('p', { class: 'muted' }, note),
  ];
}

function kernelList(call: Call): Content {
  const { kernels = [] } = call;
  const holder = element('div', { 'aria-live': 'polite' });
  const draw = (text: string): void => {
    filter = text;
    const applied = kernels.length > 1 ? text : '';
    setContent(
      holder,
      figureTable(
        kernelTable(call, applied),
        filterKernels(kernels, applied).map(({ fullName }) => fullName),
      ),
    );
  };
  draw(filter);
  const field = textField('kernel-filter', 'Filter by name', filter, draw, () => undefined);
  return [kernels.length > 1 && element('div', { class: 'actions variables' }, field), holder];
}

export function kernelsContent(_: Section, { call }: Result): Content {
  const { kernels = [], profileProblem } = call ?? {};
  return [
    call && kernels.length > 0 && kernelList(call),
    profileProblem &&
      element(
        'p',
        { class: 'notice warning' },
        prose(`They could not be listed. ${profileProblem.cause} ${profileProblem.remedy}`),
      ),
  ];
}
