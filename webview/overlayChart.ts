import { Chart } from 'chart.js';
import { formatPercent, timeUnit } from '../extension/core/result/format';
import type { Baseline } from '../extension/core/result/result';
import { sharedHistograms } from '../extension/core/statistics/shape';
import { axis, faded, figure, medianLine } from './charts';
import { html, themeValue, type Content } from './elements';

/** Both distributions on one axis: this one filled, and the baseline as an outline. */
export function overlayFigure(times: NonNullable<Baseline['times']>): Content {
  const [divisor, unit] = timeUnit(times.new.medianUs);
  const { start, width, shares } = sharedHistograms(
    [times.old.samplesUs, times.new.samplesUs],
    Math.min(times.old.resolutionUs, times.new.resolutionUs),
  );
  const [older = [], newer = []] = shares.map((each) =>
    each.map((y, bin) => ({ x: (start + (bin + 0.5) * width) / divisor, y: y || null })),
  );
  const bars = { barPercentage: 1, categoryPercentage: 1, grouped: false };
  const caption = [
    html`<span class="key old">baseline</span>`,
    html`<span class="key new">this one</span>`,
    'medians dashed',
  ];
  return figure(caption, 'Histograms of the baseline and of this run', times, (canvas) => {
    const fill = faded('charts-blue', 55);
    return new Chart(canvas, {
      type: 'bar',
      data: {
        datasets: [
          {
            ...bars,
            data: older,
            backgroundColor: 'transparent',
            borderColor: themeValue('charts-purple'),
            borderWidth: 1.5,
          },
          { ...bars, data: newer, backgroundColor: fill, hoverBackgroundColor: fill },
        ],
      },
      options: {
        animation: false,
        maintainAspectRatio: false,
        plugins: { tooltip: { enabled: false } },
        scales: {
          x: axis(`Time (${unit})`, {
            offset: false,
            grid: { display: false },
            min: (start - width) / divisor,
            max: (start + (newer.length + 1) * width) / divisor,
          }),
          y: axis('Samples', { ticks: { callback: (share) => formatPercent(Number(share)) } }),
        },
      },
      plugins: [
        medianLine('x', times.old.medianUs / divisor, 'charts-purple'),
        medianLine('x', times.new.medianUs / divisor),
      ],
    });
  });
}
