import { Chart } from 'chart.js';
import { formatBandwidth } from '../extension/core/result/format';
import type { Result } from '../extension/core/result/result';
import type { Section } from '../extension/core/result/sections';
import { flawOf, wordResult } from '../extension/core/result/wording';
import { referenceWorkOf } from '../extension/core/roofline/referenceWork';
import type { Roofline } from '../extension/core/roofline/roofline';
import { limitSentence } from '../extension/core/roofline/wording';
import { readPoint } from '../extension/core/sweep/metrics';
import { rooflinePlotOf } from '../extension/core/sweep/rooflinePlot';
import { barList, type Bar } from './bars';
import { figure } from './charts';
import { factList, html, prose, type Content } from './elements';
import { rooflineCaption, rooflineChart } from './rooflineChart';

function bandwidthBars(result: Result, { work, copyGbps, peakGbps, bytesFrom }: Roofline): Content {
  const own = readPoint(result, { metric: 'GB/s' });
  if (!own) return false;
  const bar = (label: string, value: number | undefined, look: Bar['look']): Bar[] =>
    value ? [{ label, value, look, text: formatBandwidth(value) }] : [];
  const notes = [flawOf(result), bytesFrom !== 'declared' && bytesFrom].filter(Boolean).join(', ');
  const { name = '', timing, estimate } = result.reference ?? {};
  const { bytes } = referenceWorkOf(result);
  const referenceGbps =
    bytes && timing && timing.belowUs === undefined ? bytes / timing.medianUs / 1e3 : undefined;
  const isEstimated = bytes === estimate?.bytes && (bytesFrom !== 'declared' || bytes !== work.bytes);
  return barList([
    ...bar(
      (result.call?.hostFunction ?? wordResult(result).title) + (notes && ` (${notes})`),
      own.value,
      own.kind,
    ),
    ...bar(`${name} (reference${isEstimated ? ', estimated' : ''})`, referenceGbps, 'reference'),
    ...bar('A measured copy', copyGbps, 'limit'),
    ...bar("The memory's peak", peakGbps, 'limit'),
  ]);
}

export function rooflineContent({ rows = [] }: Section, result: Result): Content {
  const { roofline } = result;
  if (!roofline) return false;
  // A wrong kernel's share of the limit is not shown.
  const sentence = limitSentence(flawOf(result) ? { ...roofline, share: undefined } : roofline);
  const plot = rooflinePlotOf([result]);
  const chart =
    plot &&
    figure(
      rooflineCaption(plot),
      `Roofline chart. ${sentence ?? ''}`,
      [plot, wordResult(result).title],
      (canvas) =>
        new Chart(
          canvas,
          rooflineChart(plot, [result], () => wordResult(result).title),
        ),
    );
  return [
    sentence !== undefined && html`<p class="lead-in">${prose(sentence)}</p>`,
    chart ? html`<div class="roofline">${chart}</div>` : bandwidthBars(result, roofline),
    factList(rows, prose),
  ];
}
