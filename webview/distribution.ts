import { stateTexts } from '../extension/core/gpu/clocks';
import { intervalText, quantileRows, type Row } from '../extension/core/result/details';
import { formatTime } from '../extension/core/result/format';
import type { Result, Timing } from '../extension/core/result/result';
import { flawOf } from '../extension/core/result/wording';
import { histogramFigure, samplesFigure } from './charts';
import { html, unbroken, type Content } from './elements';

const MAIN_QUANTILES = ['p20', 'p50', 'p80'];

export function quantileList(rows: readonly Row[], look: string, name: string): Content {
  const terms = rows.map(
    ([label, value]) =>
      html`<div class=${label}>
        <dt>${label}</dt>
        <dd>${value}</dd>
      </div>`,
  );
  return html`<dl class="quantiles ${look}" aria-label=${name}>${terms}</dl>`;
}

/** Below the timer's resolution the quantiles are only its noise, so they are left out. */
export function distribution(result: Result, timing: Timing): Content {
  const flaw = flawOf(result);
  const reference = result.reference?.timing;
  const referenceUs = flaw || reference?.belowUs !== undefined ? undefined : reference?.medianUs;
  const isResolved = timing.belowUs === undefined;
  const rows = (areMain: boolean): Row[] =>
    quantileRows(timing).filter(([label]) => MAIN_QUANTILES.includes(label) === areMain);
  const quantiles = [
    quantileList(rows(true), flaw ? 'main flawed' : 'main', 'The main quantiles'),
    quantileList(rows(false), 'others', 'The other quantiles'),
  ];
  const remarks = [
    `The median's 95% interval: ${intervalText(timing)}.`,
    timing.isBetweenSteps === true &&
      `This GPU's timer steps by ${formatTime(timing.resolutionUs)}, so the samples fall on either side of the time.`,
  ];
  const state = Object.values(stateTexts(result.environment)).filter(Boolean).join(' · ');
  return html`<section class="distribution" aria-label="Distribution">
    ${isResolved && html`<div class="all-quantiles">${quantiles}</div>`}
    <div class="figures">${histogramFigure(timing, referenceUs)}${samplesFigure(timing)}</div>
    ${isResolved && html`<p class="small-print">${unbroken(remarks.filter(Boolean).join(' '))}</p>`}
    ${state !== '' && html`<p class="small-print gpu-state">${unbroken(state)}</p>`}
  </section>`;
}
