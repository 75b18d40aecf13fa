import './panel.css';
import type { View } from '../extension/core/protocol/panel';
import { drawCharts } from './charts';
import { button, hasOpenDropdown, spinner } from './controls';
import { element, keepingFocus, onThemeChange, type Content } from './elements';
import { onView, send } from './messaging';
import { resultPage } from './resultPage';
import { setupPage } from './setupPage';
import { SweepPage } from './sweep/sweepPage';

const RETRY_MS = 100;

const progressText = element('span', { role: 'status' });
const cancel = button('Cancel', send.bind(undefined, { kind: 'cancel' }));
const progressBar = element('div', { class: 'progress', hidden: '' }, spinner(), progressText, cancel);
let page = element('main');
document.body.append(page, progressBar);

let current: View = {};
let sweepPage: SweepPage | undefined;
let retry: number | undefined;

function contentOf(view: View): Content {
  if (view.setup) return setupPage(view.setup);
  if (view.result) return resultPage(view.result, view);
  return !view.progress && element('p', { class: 'muted' }, 'Click Benchmark above a kernel.');
}

function turnTo(next: HTMLElement): void {
  page.replaceWith(next);
  page = next;
  drawCharts();
}

function draw(): void {
  clearTimeout(retry);
  // Redrawing would close an open dropdown, so an update waits until it is closed.
  if (hasOpenDropdown(page)) {
    retry = setTimeout(() => sweepPage ?? draw(), RETRY_MS);
    return;
  }
  const { scrollY } = window;
  keepingFocus(() => turnTo(element('main', { class: current.stale ? 'stale' : '' }, contentOf(current))));
  window.scrollTo(0, scrollY);
}

/** The parts of a view that need a redraw. Changes of the progress text must not disturb the reader. */
const drawnPart = (view: View): string =>
  JSON.stringify({ ...view, sweep: undefined, progress: view.stale && view.progress !== undefined });

onView((view) => {
  const previous = current;
  current = view;
  const sweep = view.setup ? undefined : view.sweep;
  progressBar.hidden = !view.progress;
  cancel.hidden = !view.address && !sweep;
  progressText.textContent = view.progress ? `${view.progress}…` : '';
  if (sweepPage && (!sweep || view.sweepId !== previous.sweepId)) {
    sweepPage.dispose();
    sweepPage = undefined;
    turnTo(element('main'));
  }
  if (!sweep) {
    if (drawnPart(view) !== drawnPart(previous) || !page.hasChildNodes()) draw();
  } else if (sweepPage) {
    sweepPage.show(sweep, view);
  } else {
    sweepPage = new SweepPage(sweep, view);
    turnTo(sweepPage.root);
    sweepPage.draw();
  }
});

onThemeChange(() => (sweepPage ? sweepPage.draw() : draw()));
