import { formatCount } from '../../extension/core/result/format';
import { button } from '../controls';
import { element, plainButton, prose, setContent, type Content } from '../elements';
import { Slot } from './slot';

export interface Heading {
  readonly label: string;
  readonly isNumeric: boolean;
  readonly order?: 'ascending' | 'descending' | undefined;
  readonly onSort?: () => void;
}

export interface PointRow {
  /** The index of the result that a click opens. */
  readonly index: number;
  readonly cells: readonly string[];
  readonly look: string;
}

/** A table of points that builds only the rows on its page. */
export class PagedTable {
  private readonly table = new Slot({ class: 'scrolls' });
  private readonly range = new Slot({ class: 'muted' }, 'span');
  private readonly pager = element('div', { class: 'actions pager' });
  readonly root = element('div', {}, this.table.root, this.pager);
  private start = 0;
  private count = 0;

  constructor(
    private readonly name: string,
    private readonly pageSize: number,
    private readonly open: (index: number) => void,
    private readonly redraw: () => void,
  ) {
    const turn = (label: string, by: number): Content =>
      button(label, () => this.turn(by), 'secondary', `${name}-${label}`);
    setContent(this.pager, [turn('Previous', -pageSize), turn('Next', pageSize), this.range.root]);
  }

  rewind(): void {
    this.start = 0;
  }

  show(headings: readonly Heading[], count: number, rowAt: (position: number) => PointRow | undefined): void {
    this.count = count;
    if (this.start >= count) this.rewind();
    const end = Math.min(this.start + this.pageSize, count);
    const rows = Array.from({ length: end - this.start }, (_, i) => rowAt(this.start + i) ?? []).flat();
    this.pager.hidden = count <= this.pageSize;
    this.range.showText(`${formatCount(this.start + 1)} to ${formatCount(end)} of ${formatCount(count)}`);
    this.table.show([headings, rows], () =>
      element(
        'table',
        { class: `listing ${this.name}` },
        element(
          'thead',
          {},
          element(
            'tr',
            {},
            headings.map((heading) => this.heading(heading)),
          ),
        ),
        element(
          'tbody',
          {},
          rows.map((row) => this.row(row, headings)),
        ),
      ),
    );
  }

  /** Turns the page. Paging wraps around, so the last page is one step back from the first. */
  private turn(by: number): void {
    const span = Math.ceil(this.count / this.pageSize) * this.pageSize;
    this.start = (this.start + by + span) % span;
    this.redraw();
  }

  private heading({ label, isNumeric, order, onSort }: Heading): HTMLElement {
    const id = `${this.name}-sort-${encodeURIComponent(label)}`;
    return element(
      'th',
      { scope: 'col', class: isNumeric ? 'number' : '', ...(order && { 'aria-sort': order }) },
      onSort ? plainButton({ id }, onSort, label) : label,
    );
  }

  private row({ index, cells, look }: PointRow, headings: readonly Heading[]): HTMLElement {
    // The first cell is a button for the keyboard's sake. Its click reaches the row.
    const content = (text: string, column: number): Content =>
      column === 0
        ? element(
            'button',
            { id: `${this.name}-${index}`, class: 'plain', title: 'Open this point' },
            text || '–',
          )
        : prose(text);
    const row = element(
      'tr',
      { class: look },
      cells.map((text, column) =>
        element('td', { class: headings[column]?.isNumeric ? 'number' : '' }, content(text, column)),
      ),
    );
    row.addEventListener('click', () => {
      if (getSelection()?.toString()) return;
      row.querySelector('button')?.focus({ preventScroll: true });
      this.open(index);
    });
    return row;
  }
}
