import { plural } from '../../extension/core/result/format';
import type { ChartModel } from '../../extension/core/sweep/chartModel';
import type { Dimension } from '../../extension/core/sweep/dimensions';
import { hasTimes } from '../../extension/core/sweep/resources';
import { canBeLog } from '../../extension/core/sweep/scales';
import { element, plainButton, withVariables } from '../elements';
import { lineChart } from './lineChart';
import { MAX_DISTINCT_LINES, styleSeries, type StyledSeries } from './lineStyles';
import { LiveChart } from './liveChart';
import { dimensionOption, listedValues, OptionRow, type Option } from './options';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

const ALL = 'all values';
const MAX_KEYS = 24;

function captionOf({ series, linesLeftOut, measure }: ChartModel, isCrowded: boolean): string {
  const marks = series.flatMap((one) => (one.line.isReference ? [] : one.marks));
  const kinds = new Set(marks.map(({ reading }) => reading?.kind));
  return [
    isCrowded ? 'Point at a line for its name and its p20–p80 band.' : 'Bands run from p20 to p80.',
    marks.some(({ result }) => result.status === 'failed') && 'Failed points leave gaps.',
    kinds.has('flawed') &&
      `✕\u00a0is a wrong or faulty point${measure.metric === 'Time' ? '' : ', drawn no higher than the rest'}.`,
    kinds.has('bound') && "▽ is a bound, below the timer's resolution.",
    linesLeftOut > 0 && `Choose a value of an axis to see the other ${plural(linesLeftOut, 'line')}.`,
  ]
    .filter(Boolean)
    .join(' ');
}

export class LinesPart implements Part {
  private readonly options = new OptionRow('lines');
  private readonly chart = new LiveChart();
  private readonly legend = new Slot({ class: 'legend', role: 'group', 'aria-label': 'Lines to show' });
  private readonly caption = new Slot({}, 'figcaption');
  readonly root = element(
    'section',
    { class: 'lines', 'aria-label': 'Line chart' },
    this.options.root,
    element('figure', {}, this.chart.root, this.legend.root, this.caption.root),
  );
  private readonly hidden = new Set<string>();
  private pointedKey: string | undefined;

  constructor(private readonly page: Page) {}

  draw({ sweep, model }: Scene): void {
    const { x, dimensions, measure } = model;
    this.root.hidden = !x || !hasTimes(sweep);
    if (!x || this.root.hidden) return;
    const others = dimensions.filter((dimension) => dimension !== x);
    const free = others.filter(({ id }) => !model.filter.has(id));
    const isCrowded = model.series.filter(({ line }) => !line.isReference).length > MAX_DISTINCT_LINES;
    const colourBy = isCrowded
      ? (free.find(({ id }) => id === this.page.choices.colourBy) ?? free[0])
      : undefined;
    const { choose } = this.page;
    const hasFilters = others.length > 1 || others.some(({ values }) => values.length > MAX_DISTINCT_LINES);
    this.options.show([
      dimensionOption('x axis', model.axes, x, (id) => choose({ x: id, isLogX: undefined })),
      canBeLog(x.values) && {
        kind: 'checkbox',
        label: 'Log x',
        chosen: model.isLogX,
        onChange: (isLogX) => choose({ isLogX }),
      },
      { kind: 'checkbox', label: 'Log y', chosen: model.isLogY, onChange: (isLogY) => choose({ isLogY }) },
      ...(hasFilters ? others.map((dimension) => this.filterOption(dimension)) : []),
      colourBy && dimensionOption('Colour by', free, colourBy, (id) => choose({ colourBy: id })),
    ]);
    const styled = styleSeries(model.series, colourBy);
    const isListed = this.drawLegend(styled);
    this.caption.showText(captionOf(model, isCrowded));
    const series = styled.filter(({ key }) => !(isListed(key) && this.hidden.has(key)));
    this.chart.show(
      `${measure.metric} against ${x.label}, in ${plural(series.length, 'line')}. The table has the values.`,
      lineChart({ model, x, series, isCrowded, pointedKey: () => this.pointedKey, open: this.page.open }),
    );
  }

  dispose(): void {
    this.chart.dispose();
  }

  private filterOption(dimension: Dimension): Option {
    const { only } = this.page.choices;
    return {
      kind: 'dropdown',
      label: dimension.label,
      values: [ALL, ...listedValues(dimension, only.get(dimension.id))],
      chosen: only.get(dimension.id) ?? ALL,
      onChange: (value) => {
        if (value === ALL) only.delete(dimension.id);
        else only.set(dimension.id, value);
        this.page.choose();
      },
    };
  }

  /** A long legend lists only every few keys. Returns a function that says whether a key is listed. */
  private drawLegend(series: readonly StyledSeries[]): (key: string) => boolean {
    const all = [...new Map(series.map((one) => [one.key, one])).values()];
    const drawn = new Set(
      series.filter(({ marks }) => marks.some(({ reading }) => reading)).map(({ key }) => key),
    );
    const stride = Math.ceil(all.length / MAX_KEYS);
    const entries = all
      .filter(({ line }, i) => line.isReference || i % stride === 0)
      .map(({ key, colour, dash, glyph }) => ({
        key,
        colour,
        glyph,
        dash: dash[0],
        isEmpty: !drawn.has(key),
        isShown: !this.hidden.has(key),
      }));
    this.legend.show(entries, () => {
      this.pointedKey = undefined;
      return entries.map(({ key, colour, glyph, dash, isEmpty, isShown }) => {
        const sample = element('span', { class: 'sample', 'aria-hidden': 'true' }, glyph);
        const stroke = dash === undefined ? 'solid' : dash > 2 ? 'dashed' : 'dotted';
        const entry = plainButton(
          { id: `legend-${encodeURIComponent(key)}`, 'aria-pressed': String(isShown) },
          () => {
            if (!this.hidden.delete(key)) this.hidden.add(key);
            this.page.redraw(this);
          },
          withVariables(sample, { colour, stroke }),
          key,
          isEmpty && element('span', { class: 'muted' }, ' (no values)'),
        );
        entry.addEventListener('pointerenter', () => this.pointAt(key));
        entry.addEventListener('pointerleave', () => this.pointAt(undefined));
        return entry;
      });
    });
    return (key) => entries.some((entry) => entry.key === key);
  }

  private pointAt(key: string | undefined): void {
    this.pointedKey = key;
    this.chart.repaint();
  }
}
