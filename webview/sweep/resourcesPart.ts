import { formatCount } from '../../extension/core/result/format';
import { wordResult } from '../../extension/core/result/wording';
import { valueTexts } from '../../extension/core/sweep/dimensions';
import { resourcesOf } from '../../extension/core/sweep/resources';
import { barList, type Bar } from '../bars';
import { element } from '../elements';
import { OptionRow } from './options';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

const MAX_BARS = 32;

/** A bar for each point's occupancy, registers or memory. It stands in for the charts when nothing was timed. */
export class ResourcesPart implements Part {
  private readonly options = new OptionRow('resources');
  private readonly bars = new Slot();
  private readonly caption = new Slot({ class: 'muted' }, 'p');
  readonly root = element(
    'section',
    { 'aria-label': 'Resources by point' },
    this.options.root,
    this.bars.root,
    this.caption.root,
  );
  private chosen: string | undefined;

  constructor(private readonly page: Page) {}

  draw({ sweep, model }: Scene): void {
    const { results } = sweep;
    const resources = resourcesOf(sweep);
    const shown =
      resources.find(({ label }) => label === this.chosen) ??
      resources.find(({ of }) => new Set(results.flatMap((result) => of(result) ?? [])).size > 1) ??
      resources[0];
    this.root.hidden = !shown;
    if (!shown) return;
    const onChange = (label: string): void => {
      this.chosen = label;
      this.page.redraw(this);
    };
    const values = resources.map(({ label }) => label);
    this.options.show([{ kind: 'switcher', label: 'Show', values, chosen: shown.label, onChange }]);
    const bars = results.slice(0, MAX_BARS).map((result, index): Bar => {
      const isFailed = result.status === 'failed';
      const value = isFailed ? undefined : shown.of(result);
      return {
        label: valueTexts(result, model.dimensions).join(', ') || result.kernel,
        text: value === undefined ? wordResult(result).brief : shown.format(value),
        value,
        look: isFailed ? 'flawed' : 'sound',
        onOpen: () => this.page.open(index),
      };
    });
    this.bars.show(bars, () => barList(bars));
    const more = results.length - bars.length;
    this.caption.showText(
      `${shown.label} by point, from the compiler. It does not say which point is fastest.${more > 0 ? ` The table has the other ${formatCount(more)}.` : ''}`,
    );
  }
}
