import { formatCount, formatPercent, formatTime, plural } from '../../extension/core/result/format';
import type { KernelRow } from '../../extension/core/trace/analysis/kernelRows';
import { button } from '../controls';
import { addContent, element } from '../elements';
import { addSourceLinks } from './detailsPane';

const PAGE_ROWS = 25;

type NumberKey = { [Key in keyof KernelRow]: KernelRow[Key] extends number ? Key : never }[keyof KernelRow];
const NUMBERS: readonly (readonly [string, NumberKey, (value: number) => string])[] = [
  ['Total', 'totalUs', formatTime],
  ['Share', 'share', formatPercent],
  ['Calls', 'calls', formatCount],
  ['Mean', 'meanUs', formatTime],
  ['p20', 'p20Us', formatTime],
  ['p50', 'p50Us', formatTime],
  ['p80', 'p80Us', formatTime],
  ['Max', 'maxUs', formatTime],
];

/** The table's sort order, which is kept from one range to the next. */
let order: { key: NumberKey | 'name'; descending: boolean } = { key: 'totalUs', descending: true };

export function swatch(workClass: string): HTMLElement {
  return element('span', { class: `swatch ${workClass.replace(/\/.*/, '')}`, title: workClass });
}

/** A click on a header sorts, and one on a name unfolds the full name. */
export function kernelTable(kernels: readonly KernelRow[], find: (row: KernelRow) => void): HTMLElement {
  const holder = element('div', { class: 'scrolls' });
  let shown = PAGE_ROWS;

  const header = (label: string, key: typeof order.key): HTMLElement => {
    const isSorted = order.key === key;
    const control = element(
      'button',
      { class: 'plain', 'data-key': key },
      label,
      isSorted && (order.descending ? ' ▾' : ' ▴'),
    );
    control.addEventListener('click', () => {
      order = { key, descending: isSorted ? !order.descending : key !== 'name' };
      draw();
      holder.querySelector<HTMLElement>(`[data-key="${key}"]`)?.focus();
    });
    return element(
      'th',
      { scope: 'col', 'aria-sort': isSorted ? (order.descending ? 'descending' : 'ascending') : 'none' },
      control,
    );
  };

  function draw(): void {
    const { key, descending } = order;
    const compare = (a: KernelRow, b: KernelRow): number =>
      key === 'name' ? a.name.localeCompare(b.name) : a[key] - b[key];
    const rows = kernels.toSorted((a, b) => (descending ? compare(b, a) : compare(a, b))).slice(0, shown);
    const targets = rows.map((row) => ({
      row,
      name: row.fullName,
      holder: element('summary', {}, swatch(row.class), row.name),
    }));
    const body = targets.map(({ row, holder: summary }) =>
      element(
        'tr',
        {},
        element(
          'td',
          {},
          element(
            'details',
            {},
            summary,
            element('div', { class: 'code' }, row.fullName),
            button('Find in the chart', () => find(row)),
          ),
        ),
        NUMBERS.map(([, own, format]) => element('td', {}, format(row[own]))),
      ),
    );
    const head = element(
      'tr',
      {},
      header('Kernel', 'name'),
      NUMBERS.map(([label, own]) => header(label, own)),
    );
    holder.replaceChildren(
      element('table', { class: 'kernels' }, element('thead', {}, head), element('tbody', {}, body)),
    );
    if (kernels.length > shown) {
      const showMore = (): void => {
        const firstNew = shown;
        shown *= 4;
        draw();
        holder.querySelectorAll('summary')[firstNew]?.focus();
      };
      addContent(holder, button(plural(kernels.length - shown, 'more kernel'), showMore));
    }
    addSourceLinks(targets);
  }
  draw();
  return holder;
}
