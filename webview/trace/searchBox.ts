import type { SearchTerms } from '../../extension/core/protocol/trace';
import { formatCount } from '../../extension/core/result/format';
import type { Selection } from '../../extension/core/trace/model';
import { searchField } from '../controls';
import { element } from '../elements';
import type { ActionQueue } from './actionQueue';
import { ask } from './client';
import type { FlameChart } from './flameChart';

const MAX_SEARCH_LENGTH = 5000;

/** The search field and its count. It marks the matches in the chart, and goes from one to the next. */
export class SearchBox {
  readonly field = searchField('Search', (text, step) => {
    if (text !== this.terms.search) this.terms = { search: text, within: this.terms.within };
    this.find(step);
  });
  readonly status = element('span', { class: 'muted matches', role: 'status' });
  terms: SearchTerms = { search: '' };

  constructor(
    private readonly flame: FlameChart,
    private readonly queue: ActionQueue,
  ) {
    this.field.addEventListener('keydown', ({ key }) => {
      if (key !== 'Escape') return;
      this.clear();
      flame.focus();
    });
  }

  /** Fills the field with `text`. With `exact`, that is looked for until the text is edited. */
  set(text: string, exact: SearchTerms['exact']): void {
    this.field.value = text.slice(0, MAX_SEARCH_LENGTH);
    this.terms = { search: this.field.value, exact, within: this.terms.within };
  }

  keepTo(within: Selection | undefined): void {
    this.terms = { ...this.terms, within };
  }

  /** Clears the search. Returns false if there was none. */
  clear(): boolean {
    if (this.terms.search === '') return false;
    this.set('', undefined);
    this.find(0);
    return true;
  }

  /** A step of 0 only marks and counts the matches. 1 also selects the next, and -1 the one before. */
  find(step: number): void {
    const { flame, terms } = this;
    this.queue.add(async () => {
      // Skip an outdated count, since more has been typed.
      if (step === 0 && terms !== this.terms) return;
      flame.setSearch(terms);
      if (terms.search === '') return this.status.replaceChildren();
      const { count, position, slice } = await ask({
        kind: 'find',
        chart: flame.chart,
        ...terms,
        after: flame.selected?.slice,
        backwards: step < 0,
      });
      const moves = step !== 0 && slice !== undefined;
      if (moves) await flame.select(slice, { reveal: 'fit' });
      const scope = !terms.within
        ? ''
        : terms.within.step === undefined
          ? ' in the selection'
          : ' in the step';
      const total = `${formatCount(count)} ${count === 1 ? 'match' : 'matches'}${scope}`;
      this.status.textContent = moves ? `${formatCount(position)} of ${total}` : total;
    });
  }
}
