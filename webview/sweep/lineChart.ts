import type { Chart, ScaleOptions } from 'chart.js';
import { formatPercent, formatSmall, timeUnit } from '../../extension/core/result/format';
import type { Variable } from '../../extension/core/result/result';
import { flawOf, timeText } from '../../extension/core/result/wording';
import type { ChartModel, Mark } from '../../extension/core/sweep/chartModel';
import { valueText, type Dimension } from '../../extension/core/sweep/dimensions';
import { shareOf } from '../../extension/core/roofline/wording';
import { metricText, readingText, sourceNote } from '../../extension/core/sweep/metrics';
import { hasRates, rankOf } from '../../extension/core/sweep/points';
import { extentOf, tickLabeller } from '../../extension/core/sweep/scales';
import { axis, logAxis } from '../charts';
import { themeValue } from '../elements';
import { flawedLook, pointOptions, type ScatterChart, type ScatterSet } from '../scatter';
import type { StyledSeries } from './lineStyles';

/** Longer lines show a point only under the pointer. */
const MAX_SHOWN_POINTS = 40;

export interface LineChartOptions {
  readonly model: ChartModel;
  readonly x: Dimension;
  readonly series: readonly StyledSeries[];
  readonly isCrowded: boolean;
  /** The legend's entry under the pointer. */
  readonly pointedKey: () => string | undefined;
  readonly open: (index: number) => void;
}

/** Gives where a value lies along x. Names lie at 0, 1, 2. */
type Placer = (value: Variable) => number;

const isJoined = ({ reading }: Mark): boolean => reading?.kind === 'sound';

/** The x scale also spans the values still to be measured, so that it does not move during a sweep. */
function xScale(
  { label, values, isNumeric }: Dimension,
  place: Placer,
  isLog: boolean,
): ScaleOptions<'linear' | 'logarithmic'> {
  const places = values.map(place);
  const [least, most] = extentOf(places);
  const labelOf = tickLabeller(values);
  if (isLog) {
    const margin = (most / least) ** 0.03;
    return logAxis(label, labelOf, [least / margin, most * margin], places);
  }
  const margin = isNumeric ? 0.03 * (most - least) : 0.4;
  const span = { min: least - margin, max: most + margin };
  const isEven = places.every((at, i) => at - (places[i - 1] ?? -Infinity) > (most - least) / 16);
  if (isNumeric && !isEven) return axis(label, { ...span, ticks: { callback: (at) => labelOf(at) } });
  return axis(label, {
    ...span,
    afterBuildTicks: (scale) => (scale.ticks = places.map((value) => ({ value }))),
    ticks: {
      maxTicksLimit: 40,
      maxRotation: isNumeric ? 0 : 45,
      callback: (at) => labelOf(isNumeric ? at : (values[Number(at)] ?? '')),
    },
  });
}

/**
 * The highest rate to draw. A kernel that skips its work can have any rate, which must not flatten the other
 * lines.
 */
function ceilingOf({ model, series }: LineChartOptions): number {
  const highs = series.flatMap(({ marks }) =>
    marks.filter(isJoined).map(({ reading }) => reading?.high ?? 0),
  );
  return model.measure.metric === 'Time' || highs.length === 0 ? Infinity : extentOf(highs)[1];
}

function yScale(
  { model: { measure, isLogY }, series }: LineChartOptions,
  ceiling: number,
): ScaleOptions<'linear' | 'logarithmic'> {
  const readings = series.flatMap(({ marks }) => marks.flatMap(({ reading }) => reading ?? []));
  const [least, most] = extentOf(
    readings
      .flatMap(({ low, high }) => [low, high].map((value) => Math.min(value, ceiling)))
      .filter((value) => value > 0),
  );
  const results = series.flatMap(({ marks }) => marks.map(({ result }) => result));
  const title = measure.metric + sourceNote(results, measure.metric);
  const label = (value: number, typical = value): string => {
    if (measure.metric !== 'Time') return formatSmall(value) + (measure.metric === 'Speed-up' ? '×' : '');
    const [divisor, unit] = timeUnit(typical);
    return `${formatSmall(value / divisor)} ${unit}`;
  };
  if (isLogY && least <= most) {
    const margin = Math.max((most / least) ** 0.04, 1.05);
    return logAxis(title, label, [least / margin, most * margin]);
  }
  return axis(title, {
    min: 0,
    grace: '4%',
    ticks: { maxTicksLimit: 7, callback: (value) => label(Number(value), most) },
  });
}

/** The stretches between the points that are failed, wrong or below resolution. */
function stretchesOf(marks: readonly Mark[]): Mark[][] {
  const stretches: Mark[][] = [[]];
  for (const mark of marks) {
    if (isJoined(mark)) stretches.at(-1)?.push(mark);
    else stretches.push([]);
  }
  return stretches.filter(({ length }) => length > 0);
}

function drawBand(
  { ctx, scales }: Chart,
  { marks, colour, dash }: StyledSeries,
  place: Placer,
  isPointed: boolean,
): void {
  const path = (stretch: readonly Mark[], edge: 'low' | 'value' | 'high'): string =>
    stretch
      .map(
        ({ x, reading }) =>
          `${scales.x?.getPixelForValue(place(x)) ?? 0} ${scales.y?.getPixelForValue(reading?.[edge] ?? 0) ?? 0}`,
      )
      .join('L');
  ctx.save();
  ctx.fillStyle = ctx.strokeStyle = colour;
  for (const stretch of stretchesOf(marks)) {
    const band = new Path2D(`M${path(stretch, 'high')}L${path(stretch.toReversed(), 'low')}Z`);
    ctx.globalAlpha = isPointed ? 0.3 : 0.16;
    ctx.lineWidth = 7;
    if (stretch.length > 1) ctx.fill(band);
    else ctx.stroke(band);
    if (!isPointed) continue;
    ctx.globalAlpha = 1;
    ctx.lineWidth = 3;
    ctx.setLineDash(dash);
    ctx.stroke(new Path2D(`M${path(stretch, 'value')}`));
  }
  ctx.restore();
}

function tooltipLines({ model, x }: LineChartOptions, { line }: StyledSeries, mark: Mark): string[] {
  const { metric } = model.measure;
  const { reading, result } = mark;
  if (!reading) return [];
  const timing = line.isReference ? result.reference?.timing : result.timing;
  const share =
    !line.isReference && hasRates(result) && result.roofline ? shareOf(result.roofline) : undefined;
  const notes = [
    metric !== 'Time' && timing && timeText(timing),
    share !== undefined && `${formatPercent(share)} of the limit`,
    !line.isReference && (flawOf(result) ?? rankOf(result)),
  ];
  return [
    line.label,
    `${line.isReference || x.of(result) !== undefined ? valueText(x, mark.x) : `any ${x.label}`}: ${readingText(metric, reading)}`,
    reading.kind === 'sound'
      ? `band ${metricText(metric, reading.low)} to ${metricText(metric, reading.high)}`
      : '',
    notes.filter(Boolean).join(' · '),
  ].filter(Boolean);
}

interface Layer {
  readonly series: StyledSeries;
  readonly marks: readonly Mark[];
  readonly set: ScatterSet;
}

/** The line with a gap at each point that is not part of it, and those points by themselves. */
function layersOf(series: StyledSeries, place: Placer, isCrowded: boolean, ceiling: number): Layer[] {
  const { marks, colour, line } = series;
  const isBare = isCrowded || line.isReference || marks.length > MAX_SHOWN_POINTS;
  const isAlone = (i: number): boolean =>
    ![marks[i - 1], marks[i + 1]].some((mark) => mark && isJoined(mark));
  // One radius for all is much quicker to draw than a list.
  const bareRadius = marks.some((_, i) => isAlone(i)) ? marks.map((_, i) => (isAlone(i) ? 2.5 : 0)) : 0;
  const joined: ScatterSet = {
    data: marks.map((mark) => ({ x: place(mark.x), y: isJoined(mark) ? (mark.reading?.value ?? NaN) : NaN })),
    showLine: true,
    borderColor: colour,
    backgroundColor: colour,
    borderDash: series.dash,
    borderWidth: isCrowded && !line.isReference ? 1 : 1.6,
    pointStyle: series.shape,
    pointBorderWidth: 0,
    pointRadius: isBare ? bareRadius : series.shape === 'circle' ? 2.8 : 3.6,
    pointHoverRadius: 5,
    order: line.isReference ? 1 : 2,
  };
  const looks: Record<string, Partial<ScatterSet>> = {
    flawed: flawedLook(),
    bound: {
      pointStyle: 'triangle',
      pointRotation: 180,
      pointRadius: 4.5,
      borderColor: colour,
      backgroundColor: 'transparent',
    },
  };
  const apart = Object.entries(looks).flatMap(([kind, look]): Layer[] => {
    const own = marks.filter(({ reading }) => reading?.kind === kind);
    const data = own.map(({ x, reading }) => ({ x: place(x), y: Math.min(reading?.value ?? NaN, ceiling) }));
    return own.length > 0 ? [{ series, marks: own, set: { ...look, data, order: 0 } }] : [];
  });
  return [{ series, marks, set: joined }, ...apart];
}

export function lineChart(options: LineChartOptions): ScatterChart {
  const { model, x, series, isCrowded } = options;
  const order = new Map(x.values.map((value, i) => [value, i]));
  const place: Placer = (value) => (x.isNumeric ? Number(value) : (order.get(value) ?? 0));
  const ceiling = ceilingOf(options);
  const layers = series.flatMap((one) => layersOf(one, place, isCrowded, ceiling));
  const drawPointed = (chart: Chart): void => {
    const { ctx, chartArea } = chart;
    const key = options.pointedKey();
    const active = layers[chart.getActiveElements()[0]?.datasetIndex ?? -1]?.series;
    const pointed = series.filter((one) => one.key === key || (isCrowded && one === active));
    if (pointed.length === 0) return;
    ctx.save();
    ctx.globalAlpha = 0.6;
    ctx.fillStyle = themeValue('editor-background');
    ctx.fillRect(chartArea.left, chartArea.top, chartArea.width, chartArea.height);
    ctx.restore();
    for (const one of pointed) drawBand(chart, one, place, true);
  };
  return {
    type: 'scatter',
    data: { datasets: layers.map(({ set }) => set) },
    options: {
      ...pointOptions((set, point) => {
        const layer = layers[set];
        const mark = layer?.marks[point];
        return (
          mark && { lines: tooltipLines(options, layer.series, mark), onOpen: () => options.open(mark.index) }
        );
      }),
      // Crowded lines show no points, so the nearest one is picked wherever the pointer is.
      ...(isCrowded && { interaction: { mode: 'nearest', axis: 'xy', intersect: false } }),
      scales: { x: xScale(x, place, model.isLogX), y: yScale(options, ceiling) },
    },
    plugins: [
      {
        id: 'bands',
        beforeDatasetsDraw: (chart) => {
          if (!isCrowded) for (const one of series) drawBand(chart, one, place, false);
        },
        // The tooltip is drawn after this.
        afterDatasetsDraw: (chart) => drawPointed(chart),
      },
    ],
  };
}
