import {
  BarController,
  BarElement,
  Chart,
  LinearScale,
  LineElement,
  LogarithmicScale,
  PointElement,
  ScatterController,
  Tooltip,
  type Plugin,
  type ScaleOptions,
} from 'chart.js';
import { formatCount, formatPreciseTime, plural, timeUnit } from '../extension/core/result/format';
import type { Timing } from '../extension/core/result/result';
import { histogram } from '../extension/core/statistics/shape';
import { logTicks } from '../extension/core/sweep/scales';
import { html, onThemeChange, themeValue, type Content } from './elements';

Chart.register(
  BarController,
  BarElement,
  LinearScale,
  LineElement,
  LogarithmicScale,
  PointElement,
  ScatterController,
  Tooltip,
);

const MAX_POINTS = 4000;

export function readChartTheme(): void {
  Chart.defaults.color = themeValue('descriptionForeground');
  Chart.defaults.font = { ...Chart.defaults.font, family: themeValue('font-family'), size: 11 };
}

interface Drawing {
  /** All that the chart depends on, as text. */
  readonly signature: string;
  readonly draw: (canvas: HTMLCanvasElement) => { destroy(): void };
}

/** Holds a canvas. It draws once it has a size, so a folded chart costs nothing, and again after a change. */
class ChartHolder extends HTMLElement {
  private wanted: Drawing | undefined;
  private drawn: { signature: string; chart: { destroy(): void } } | undefined;
  private readonly observer = new ResizeObserver(() => this.draw());

  set drawing(drawing: Drawing) {
    this.wanted = drawing;
    queueMicrotask(() => this.draw());
  }

  connectedCallback(): void {
    this.observer.observe(this);
  }

  disconnectedCallback(): void {
    this.observer.disconnect();
    this.erase();
  }

  erase(): void {
    this.drawn?.chart.destroy();
    this.drawn = undefined;
  }

  draw(): void {
    const [{ wanted }, canvas] = [this, this.querySelector('canvas')];
    if (!wanted || !canvas || wanted.signature === this.drawn?.signature || this.offsetWidth === 0) return;
    this.erase();
    readChartTheme();
    this.drawn = { signature: wanted.signature, chart: wanted.draw(canvas) };
  }
}

customElements.define('chart-holder', ChartHolder);
onThemeChange(() => {
  for (const holder of Array.from(document.querySelectorAll<ChartHolder>('chart-holder'))) {
    holder.erase();
    holder.draw();
  }
});

export function faded(colour: string, percent: number): string {
  return `color-mix(in srgb, ${themeValue(colour)} ${percent}%, transparent)`;
}

export function axis(title: string, more: ScaleOptions<'linear'> = {}): ScaleOptions<'linear'> {
  return {
    type: 'linear',
    title: { display: true, text: title },
    grid: { color: faded('foreground', 16) },
    border: { color: themeValue('panel-border') },
    ...more,
    ticks: { maxTicksLimit: 6, maxRotation: 0, includeBounds: false, ...more.ticks },
  };
}

/** Has ticks at the given values, or else at round ones. */
export function logAxis(
  title: string,
  label: (value: number) => string,
  range: readonly [number, number],
  values = logTicks(...range),
): ScaleOptions<'logarithmic'> {
  const [min, max] = range;
  return {
    ...(axis(title, { min, max }) as ScaleOptions<'logarithmic'>),
    type: 'logarithmic',
    ticks: {
      maxRotation: 0,
      autoSkipPadding: 8,
      major: { enabled: false },
      callback: (value) => label(Number(value)),
    },
    afterBuildTicks: (scale) => {
      const ticks = values.length > 1 ? values : range;
      scale.ticks = ticks.map((value) => ({ value }));
    },
  };
}

/** Draws a dashed line across the chart where a median is. */
export function medianLine(along: 'x' | 'y', value: number, colour = 'foreground'): Plugin {
  return {
    id: `median-${colour}`,
    afterDatasetsDraw: ({ ctx, chartArea: { left, right, top, bottom }, scales }) => {
      const at = scales[along]?.getPixelForValue(value) ?? 0;
      ctx.save();
      ctx.strokeStyle = themeValue(colour);
      ctx.setLineDash([4, 3]);
      ctx.stroke(new Path2D(along === 'x' ? `M${at} ${top}V${bottom}` : `M${left} ${at}H${right}`));
      ctx.restore();
    },
  };
}

/** `facts` is all that `draw` depends on. */
export function figure(
  caption: Content,
  description: string,
  facts: unknown,
  draw: Drawing['draw'],
): Content {
  return html`<figure>
    <figcaption>${caption}</figcaption>
    <chart-holder class="chart" .drawing=${{ signature: JSON.stringify(facts), draw }}
      ><canvas role="img" aria-label=${description}></canvas
    ></chart-holder>
  </figure>`;
}

const COMMON = {
  animation: false,
  maintainAspectRatio: false,
  interaction: { mode: 'nearest', axis: 'x', intersect: false },
} as const;

/** The reference's median is marked only if it is near enough not to squeeze the bins. */
export function histogramFigure(
  { samplesUs, resolutionUs, medianUs }: Timing,
  referenceUs?: number,
): Content {
  const [divisor, unit] = timeUnit(medianUs);
  const { start, width, counts, outliers } = histogram(samplesUs, resolutionUs);
  const edge = (bin: number): number => start + bin * width;
  const isNear =
    referenceUs !== undefined && referenceUs > edge(-counts.length) && referenceUs < edge(2 * counts.length);
  const marked = isNear ? [referenceUs] : [];
  const caption = `Histogram, median dashed${isNear ? ', reference purple' : ''}${outliers > 0 ? `; ${plural(outliers, 'outlier')} not drawn` : ''}`;
  return figure(
    caption,
    `Histogram of ${plural(samplesUs.length, 'sample')}`,
    [samplesUs, medianUs, marked],
    (canvas) =>
      new Chart(canvas, {
        type: 'bar',
        data: {
          datasets: [
            {
              data: counts.map((y, bin) => ({ x: edge(bin + 0.5) / divisor, y })),
              backgroundColor: faded('charts-blue', 70),
              hoverBackgroundColor: themeValue('charts-blue'),
              barPercentage: 0.92,
              categoryPercentage: 1,
              maxBarThickness: 60,
            },
          ],
        },
        options: {
          ...COMMON,
          scales: {
            x: axis(`Time (${unit})`, {
              offset: false,
              grid: { display: false },
              min: (Math.min(start, ...marked) - width) / divisor,
              max: (Math.max(edge(counts.length), ...marked) + width) / divisor,
            }),
            y: axis('Samples', { ticks: { precision: 0 } }),
          },
          plugins: {
            tooltip: {
              displayColors: false,
              callbacks: {
                title: ([item]) =>
                  [0, 1]
                    .map((side) => formatPreciseTime(edge((item?.dataIndex ?? 0) + side), medianUs))
                    .join(' to '),
                label: ({ dataIndex }) => plural(counts[dataIndex] ?? 0, 'sample'),
              },
            },
          },
        },
        plugins: [
          medianLine('x', medianUs / divisor),
          ...marked.map((us) => medianLine('x', us / divisor, 'charts-purple')),
        ],
      }),
  );
}

/** A long run is thinned to the fastest and slowest of each stretch, which keeps every spike. */
function pointsToDraw(samplesUs: readonly number[]): { x: number; y: number }[] {
  const points = samplesUs.map((y, i) => ({ x: i + 1, y }));
  if (points.length <= MAX_POINTS) return points;
  const stretch = Math.ceil((2 * points.length) / MAX_POINTS);
  return Array.from({ length: Math.ceil(points.length / stretch) }, (_, i) =>
    points.slice(i * stretch, (i + 1) * stretch).sort((a, b) => a.y - b.y),
  ).flatMap((sorted) => sorted.filter((_, i) => i === 0 || i === sorted.length - 1));
}

export function samplesFigure({ samplesUs, medianUs }: Timing): Content {
  const [divisor, unit] = timeUnit(medianUs);
  const points = pointsToDraw(samplesUs);
  const caption = `Samples in order${points.length < samplesUs.length ? ', the extremes of each stretch' : ''}`;
  return figure(
    caption,
    `${plural(samplesUs.length, 'sample')} in the order taken`,
    [samplesUs, medianUs],
    (canvas) =>
      new Chart(canvas, {
        type: 'scatter',
        data: {
          datasets: [
            {
              data: points.map(({ x, y }) => ({ x, y: y / divisor })),
              backgroundColor: themeValue('charts-blue'),
              borderWidth: 0,
              pointRadius: points.length > 500 ? 1.2 : 2,
            },
          ],
        },
        options: {
          ...COMMON,
          scales: {
            x: axis('Sample', {
              min: 0,
              max: samplesUs.length + 1,
              grid: { display: false },
              ticks: { precision: 0 },
            }),
            y: axis(`Time (${unit})`, { grace: '5%' }),
          },
          plugins: {
            tooltip: {
              displayColors: false,
              callbacks: {
                label: ({ dataIndex }) =>
                  `Sample ${formatCount(points[dataIndex]?.x ?? 0)}: ${formatPreciseTime(points[dataIndex]?.y ?? 0, medianUs)}`,
              },
            },
          },
        },
        plugins: [medianLine('y', medianUs / divisor)],
      }),
  );
}
