import type { Result } from '../../extension/core/result/result';
import { valueTexts } from '../../extension/core/sweep/dimensions';
import { rooflinePlotOf } from '../../extension/core/sweep/rooflinePlot';
import { element } from '../elements';
import { rooflineCaption, rooflineChart } from '../rooflineChart';
import { LiveChart } from './liveChart';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

export class RooflinePart implements Part {
  private readonly chart = new LiveChart();
  private readonly caption = new Slot({}, 'figcaption');
  readonly root = element(
    'section',
    { 'aria-label': 'Roofline' },
    element('h2', {}, 'Roofline'),
    element('figure', { class: 'roofline' }, this.caption.root, this.chart.root),
  );

  constructor(private readonly page: Page) {}

  draw({ sweep: { results }, model }: Scene): void {
    const plot = rooflinePlotOf(results);
    this.root.hidden = !plot;
    if (!plot) return;
    const titleOf = (result: Result): string =>
      valueTexts(result, model.dimensions).join(', ') || result.kernel;
    this.caption.show(plot, () => rooflineCaption(plot));
    this.chart.show(
      "The points under the GPU's roofline",
      rooflineChart(plot, results, titleOf, this.page.open),
    );
  }

  dispose(): void {
    this.chart.dispose();
  }
}
