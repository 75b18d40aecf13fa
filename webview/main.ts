import './panel.css';
import type { View } from '../extension/core/protocol/panel';
import { button, spinner } from './controls';
import { html, onThemeChange, update, type Content } from './elements';
import { onView, send } from './messaging';
import { resultPage } from './resultPage';
import { setupPage } from './setupPage';
import { pointBar } from './sweep/pointBar';
import { SweepPage } from './sweep/sweepPage';

let sweepPage: SweepPage | undefined;
let sweepId: string | undefined;

function contentOf(view: View): Content {
  if (view.setup) return setupPage(view.setup);
  const toSweep = (): void => send({ kind: 'showSweep' });
  const bar = view.point !== undefined && pointBar(view.point.values.join(', '), toSweep, !!view.result);
  if (view.result) return [bar, resultPage(view.result, view)];
  return !view.progress && html`<p class="muted">Click Benchmark above a kernel.</p>`;
}

function draw(view: View): void {
  const page = sweepPage?.root ?? html`<main class=${view.stale ? 'stale' : ''}>${contentOf(view)}</main>`;
  const cancel = (view.address ?? sweepPage) && button('Cancel', () => send({ kind: 'cancel' }));
  const progress = html`<div class="progress" ?hidden=${!view.progress}>
    ${spinner()}<span role="status">${view.progress && `${view.progress}…`}</span>${cancel}
  </div>`;
  update(document.body, [page, progress]);
}

onView((view) => {
  const sweep = view.setup ? undefined : view.sweep;
  if (sweep && sweepPage && view.sweepId === sweepId) {
    sweepPage.show(sweep, view);
    draw(view);
    return;
  }
  sweepPage?.dispose();
  sweepPage = sweep && new SweepPage(sweep, view);
  sweepId = view.sweepId;
  draw(view);
  sweepPage?.draw();
});

onThemeChange(() => sweepPage?.draw());
