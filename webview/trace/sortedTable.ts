// A table whose rows start with a name that unfolds, and which a click on a header sorts.
import { plural } from '../../extension/core/result/format';
import { button } from '../controls';
import { addContent, element, plainButton, type Content } from '../elements';

export interface TableColumn<Row> {
  readonly label: string;
  readonly meaning?: string;
  /** What to sort by. Text starts in ascending order, and numbers in descending. */
  readonly value: (row: Row) => number | string | undefined;
  readonly text: (row: Row) => Content;
}

export interface TableLayout<Row> {
  readonly look: string;
  /** What a row is called. */
  readonly noun: string;
  readonly columns: readonly TableColumn<Row>[];
  readonly pageRows: number;
  /** The caller keeps it, so that it lasts from one range to the next. */
  readonly order: { label: string; descending: boolean };
  readonly onDrawn?: (rows: readonly Row[], lines: readonly HTMLElement[]) => void;
}

export function sortedTable<Row>(all: readonly Row[], layout: TableLayout<Row>): HTMLElement {
  const { columns, order } = layout;
  const holder = element('div', { class: 'scrolls' });
  let shown = layout.pageRows;

  const header = ({ label, meaning = '', value }: TableColumn<Row>, i: number): HTMLElement => {
    const isSorted = order.label === label;
    const sort = (): void => {
      order.descending = isSorted ? !order.descending : typeof value(all[0]!) !== 'string';
      order.label = label;
      draw();
      holder.querySelectorAll<HTMLElement>('th button')[i]?.focus();
    };
    return element(
      'th',
      { scope: 'col', 'aria-sort': isSorted ? (order.descending ? 'descending' : 'ascending') : 'none' },
      plainButton({ title: meaning }, sort, label, isSorted && (order.descending ? ' ▾' : ' ▴')),
    );
  };

  function draw(): void {
    const sortedBy = columns.find(({ label }) => label === order.label);
    const compare = (a: Row, b: Row): number => {
      const [first = -1, second = -1] = [sortedBy?.value(a), sortedBy?.value(b)];
      return typeof first === 'string' ? first.localeCompare(String(second)) : first - Number(second);
    };
    const rows = all.toSorted((a, b) => (order.descending ? compare(b, a) : compare(a, b))).slice(0, shown);
    const lines = rows.map((row) =>
      element(
        'tr',
        {},
        columns.map(({ text }) => element('td', {}, text(row))),
      ),
    );
    const head = element('thead', {}, element('tr', {}, columns.map(header)));
    holder.replaceChildren(element('table', { class: layout.look }, head, element('tbody', {}, lines)));
    if (all.length > shown) {
      const showMore = (): void => {
        const firstNew = shown;
        shown *= 4;
        draw();
        holder.querySelectorAll('summary')[firstNew]?.focus();
      };
      addContent(holder, button(plural(all.length - shown, `more ${layout.noun}`), showMore));
    }
    layout.onDrawn?.(rows, lines);
  }
  draw();
  return holder;
}
