import { formatCount, formatPercent, formatTime } from '../../extension/core/result/format';
import type { KernelRow } from '../../extension/core/trace/analysis/kernelRows';
import { button } from '../controls';
import { element } from '../elements';
import { addSourceLinks } from './detailsPane';
import { sortedTable, type TableColumn } from './sortedTable';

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

const order = { label: 'Total', descending: true };

export function swatch(workClass: string): HTMLElement {
  return element('span', { class: `swatch ${workClass.replace(/\/.*/, '')}`, title: workClass });
}

/** A click on a name unfolds the full name. */
export function kernelTable(kernels: readonly KernelRow[], find: (row: KernelRow) => void): HTMLElement {
  const name: TableColumn<KernelRow> = {
    label: 'Kernel',
    value: (row) => row.name,
    text: (row) =>
      element(
        'details',
        {},
        element('summary', {}, swatch(row.class), row.name),
        element('div', { class: 'code' }, row.fullName),
        button('Find in the chart', () => find(row)),
      ),
  };
  const numbers = NUMBERS.map(([label, key, format]): TableColumn<KernelRow> => ({
    label,
    value: (row) => row[key],
    text: (row) => format(row[key]),
  }));
  return sortedTable(kernels, {
    look: 'kernels',
    noun: 'kernel',
    columns: [name, ...numbers],
    pageRows: PAGE_ROWS,
    order,
    onDrawn: (rows, lines) =>
      addSourceLinks(
        rows.map((row, i) => ({ name: row.fullName, holder: lines[i]!.querySelector('summary')! })),
      ),
  });
}
