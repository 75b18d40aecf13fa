import type { Result } from '../../extension/core/result/result';
import { isSound, rankOf } from '../../extension/core/sweep/points';
import { pointTable, sortedIndices } from '../../extension/core/sweep/table';
import { bestRows, leadsOf } from '../../extension/core/sweep/wording';
import { element } from '../elements';
import { PagedTable, type Heading } from './pagedTable';
import type { Page, Part, Scene } from './part';

const LEADS_PER_PAGE = 16;
const POINTS_PER_PAGE = 50;

function titled(title: string, table: PagedTable): HTMLElement {
  return element('section', { 'aria-label': title }, element('h2', {}, title), table.root);
}

export class LeadsPart implements Part {
  private readonly table: PagedTable;
  readonly root: HTMLElement;

  constructor(page: Page) {
    this.table = new PagedTable('leads', LEADS_PER_PAGE, page.open, () => page.redraw(this));
    this.root = titled('For each problem', this.table);
  }

  draw({ sweep }: Scene): void {
    const leads = leadsOf(sweep);
    const { header, rows } = bestRows(sweep);
    this.root.hidden = rows.length === 0;
    const headings = header.map((label) => ({
      label,
      isNumeric: label === 'Time' || label === 'vs reference',
    }));
    this.table.show(headings, rows.length, (position) => {
      const [lead, cells] = [leads[position], rows[position]];
      return lead && cells && { index: sweep.results.indexOf(lead.leader), cells, look: '' };
    });
  }
}

function lookOf(result: Result): string {
  if (isSound(result)) return rankOf(result) ?? '';
  return result.timing ? 'flawed' : 'muted';
}

export class PointsPart implements Part {
  private readonly table: PagedTable;
  readonly root: HTMLElement;
  private sort: { id: string; order: 'ascending' | 'descending' } | undefined;

  constructor(private readonly page: Page) {
    this.table = new PagedTable('points', POINTS_PER_PAGE, page.open, () => page.redraw(this));
    this.root = titled('Points', this.table);
  }

  draw({ sweep }: Scene): void {
    const { results } = sweep;
    this.root.hidden = results.length === 0;
    const columns = pointTable(sweep);
    const sorted = columns.find(({ id }) => id === this.sort?.id);
    const indices = sorted && sortedIndices(results, sorted, this.sort?.order === 'descending');
    const headings = columns.map(({ id, label, isNumeric }): Heading => ({
      label,
      isNumeric,
      order: id === this.sort?.id ? this.sort.order : undefined,
      onSort: () => this.sortBy(id),
    }));
    this.table.show(headings, results.length, (position) => {
      const index = indices?.[position] ?? position;
      const result = results[index];
      return result && { index, cells: columns.map(({ text }) => text(result)), look: lookOf(result) };
    });
  }

  /** Cycles the sort: ascending, descending, then the order of measurement. */
  private sortBy(id: string): void {
    if (this.sort?.id !== id) this.sort = { id, order: 'ascending' };
    else this.sort = this.sort.order === 'ascending' ? { id, order: 'descending' } : undefined;
    this.table.rewind();
    this.page.redraw(this);
  }
}
