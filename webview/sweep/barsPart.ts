import { flawOf, wordResult } from '../../extension/core/result/wording';
import { readingText, sourceNote } from '../../extension/core/sweep/metrics';
import { rankOf } from '../../extension/core/sweep/points';
import { hasTimes } from '../../extension/core/sweep/resources';
import { barList, type Bar } from '../bars';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

/** A bar chart, shown instead of the line chart when there is no axis. */
export class BarsPart implements Part {
  private readonly slot = new Slot({ 'aria-label': 'Bar chart' }, 'section');
  readonly root = this.slot.root;

  constructor(private readonly page: Page) {}

  draw({ sweep, model: { x, series, measure } }: Scene): void {
    this.root.hidden = x !== undefined || !hasTimes(sweep);
    if (this.root.hidden) return;
    const bars = series.flatMap(({ line, marks }) =>
      marks.map(({ index, result, reading }): Bar => {
        const note = line.isReference ? undefined : (flawOf(result) ?? rankOf(result));
        const value = reading
          ? readingText(measure.metric, reading) +
            (line.isReference ? '' : sourceNote([result], measure.metric))
          : result.timing
            ? '–'
            : wordResult(result).brief;
        const isBad = result.status === 'failed' || flawOf(result) !== undefined;
        return {
          label: line.label,
          text: value + (note ? ` · ${note}` : ''),
          value: reading?.value,
          look: line.isReference ? 'reference' : isBad ? 'flawed' : (reading?.kind ?? 'sound'),
          onOpen: () => this.page.open(index),
        };
      }),
    );
    this.slot.show([bars, series.map(({ marks }) => marks[0]?.index)], () => barList(bars));
  }
}
