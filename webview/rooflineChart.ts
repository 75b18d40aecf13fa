import type { Chart } from 'chart.js';
import { groupBy } from '../extension/core/aggregation';
import { formatBandwidth, formatFlopRate, formatNumber, formatSmall } from '../extension/core/result/format';
import type { Result } from '../extension/core/result/result';
import { flawOf } from '../extension/core/result/wording';
import { sourceNote } from '../extension/core/sweep/metrics';
import type { RooflineMark, RooflinePlot } from '../extension/core/sweep/rooflinePlot';
import { logAxis } from './charts';
import { element, themeValue, type Content } from './elements';
import { flawedLook, pointOptions, type ScatterChart, type ScatterSet } from './scatter';

type Kind = RooflineMark['kind'];

/** Earlier kinds are drawn on top of later ones. */
const KEYS: Record<Kind, [symbol: string, meaning: string]> = {
  flawed: ['✕', 'wrong or faulty'],
  leader: ['▲', 'leads its problem'],
  kernel: ['●', 'measured'],
  reference: ['◇', 'reference'],
  limit: ['○', 'the most it could reach'],
};
const KINDS = Object.keys(KEYS) as Kind[];

export function rooflineCaption({ marks, roofs, peakGbps }: RooflinePlot): Content {
  const kinds = new Set(marks.map(({ kind }) => kind));
  const keys = KINDS.filter((kind) => kinds.has(kind)).map((kind) => {
    const [symbol, meaning] = KEYS[kind];
    const mark = element('span', { class: `mark ${kind}` }, symbol);
    return [element('span', { class: 'mark-key' }, mark, ` ${meaning}`), ' '];
  });
  return [keys, roofs.length === 0 && !peakGbps && "No roof is drawn: the GPU's peaks are unknown."];
}

function lookOf(kind: Kind, count: number): Partial<ScatterSet> {
  const size = count > 20 ? 2.5 : 4.5;
  const sized = (radius: number): Partial<ScatterSet> => ({
    pointRadius: radius,
    pointHoverRadius: radius + 2,
  });
  const filled = (colour: string): Partial<ScatterSet> => ({
    backgroundColor: themeValue(colour),
    borderWidth: 0,
  });
  const hollow = (colour: string): Partial<ScatterSet> => ({
    backgroundColor: 'transparent',
    borderColor: themeValue(colour),
    borderWidth: 1.2,
  });
  return {
    flawed: flawedLook(),
    leader: { ...filled('charts-green'), ...sized(size + 1.5), pointStyle: 'triangle' as const },
    kernel: { ...filled('charts-blue'), ...sized(size) },
    reference: { ...hollow('foreground'), ...sized(size + 2), pointStyle: 'rectRot' as const },
    limit: { ...hollow('charts-blue'), ...sized(size) },
  }[kind];
}

function drawRoofs({ ctx, chartArea, scales }: Chart, plot: RooflinePlot): void {
  const { roofs, peakGbps, copyGbps, ridge, xRange } = plot;
  const [left, right] = xRange;
  const pixel = (x: number, y: number): [number, number] => [
    scales.x?.getPixelForValue(x) ?? 0,
    scales.y?.getPixelForValue(y) ?? 0,
  ];
  const stroke = (
    from: [number, number],
    to: [number, number],
    colour: string,
    dash: number[] = [],
  ): void => {
    ctx.strokeStyle = ctx.fillStyle = themeValue(colour);
    ctx.lineWidth = dash.length > 0 ? 1 : 1.5;
    ctx.setLineDash(dash);
    ctx.stroke(new Path2D(`M${from.join(' ')}L${to.join(' ')}`));
  };
  const labels: (() => void)[] = [];
  /**
   * Queues a label in the colour of the last stroke. Labels are drawn after all lines, on a halo that keeps
   * them legible.
   */
  const label = (text: string, x: number, y: number): void => {
    const { fillStyle, textAlign } = ctx;
    labels.push(() => {
      Object.assign(ctx, { fillStyle, textAlign });
      ctx.strokeText(text, x, y);
      ctx.fillText(text, x, y);
    });
  };
  ctx.save();
  ctx.clip(
    new Path2D(
      `M${chartArea.left} ${chartArea.top}H${chartArea.right}V${chartArea.bottom}H${chartArea.left}Z`,
    ),
  );
  ctx.font = `11px ${themeValue('font-family')}`;
  const slopes = [
    { gbps: peakGbps, name: 'peak', colour: 'foreground', dash: [] },
    { gbps: copyGbps, name: 'copy', colour: 'descriptionForeground', dash: [4, 3] },
  ];
  // The slopes lie too close together for labels of their own, so they get a key in the empty corner.
  let keyY = chartArea.top + 10;
  for (const { gbps, name, colour, dash } of slopes) {
    if (!gbps) continue;
    const end = roofs[0] ? (1000 * roofs[0].tflops) / gbps : right;
    stroke(pixel(left, (left * gbps) / 1000), pixel(end, (end * gbps) / 1000), colour, dash);
    stroke([chartArea.left + 6, keyY], [chartArea.left + 22, keyY], colour, dash);
    label(`${formatBandwidth(gbps)} ${name}`, chartArea.left + 27, keyY + 4);
    keyY += 14;
  }
  ctx.textAlign = 'right';
  let labelY = -Infinity;
  for (const { tflops, name } of roofs) {
    const end = pixel(right, tflops);
    stroke(pixel(peakGbps ? (1000 * tflops) / peakGbps : left, tflops), end, 'foreground');
    labelY = Math.max(end[1] - 5, labelY + 12);
    label(`${formatFlopRate(tflops)} ${name}`, end[0] - 4, labelY);
  }
  if (ridge && roofs[0]) {
    const [x, y] = pixel(ridge, roofs[0].tflops);
    stroke([x, y], [x, chartArea.bottom], 'descriptionForeground', [1, 3]);
    label(`ridge ${formatNumber(ridge)}`, x - 4, chartArea.bottom - 5);
  }
  ctx.setLineDash([]);
  Object.assign(ctx, { strokeStyle: themeValue('editor-background'), lineWidth: 4, lineJoin: 'round' });
  for (const draw of labels) draw();
  ctx.restore();
}

export function rooflineChart(
  plot: RooflinePlot,
  results: readonly Result[],
  titleOf: (result: Result) => string,
  open?: (index: number) => void,
): ScatterChart {
  const sets = [...groupBy(plot.marks, ({ kind }) => kind)].sort(
    ([a], [b]) => KINDS.indexOf(a) - KINDS.indexOf(b),
  );
  const options = pointOptions((set, point) => {
    const mark = sets[set]?.[1][point];
    const result = mark && results[mark.index];
    if (!result) return undefined;
    const isReference = mark.kind === 'reference';
    const rate = `${mark.kind === 'limit' ? 'at most ' : ''}${formatFlopRate(mark.y)}`;
    return {
      lines: [
        (isReference ? `${result.reference?.name ?? ''}, reference of ` : '') + titleOf(result),
        `${rate} at ${formatNumber(mark.x)} FLOP per byte`,
        ...(mark.kind === 'flawed' ? [flawOf(result) ?? ''] : []),
      ],
      onOpen: open?.bind(undefined, mark.index),
    };
  });
  return {
    type: 'scatter',
    data: {
      datasets: sets.map(([kind, marks]) => ({
        ...lookOf(kind, marks.length),
        data: marks.map(({ x, y }) => ({ x, y })),
      })),
    },
    options: {
      ...options,
      scales: {
        x: logAxis(`FLOP per byte${sourceNote(results, 'GB/s')}`, formatSmall, plot.xRange),
        y: logAxis(`TFLOP/s${sourceNote(results, 'TFLOP/s')}`, formatSmall, plot.yRange),
      },
    },
    plugins: [{ id: 'roofs', beforeDatasetsDraw: (chart) => drawRoofs(chart, plot) }],
  };
}
