// The entry of the trace editor's page.
import '../panel.css';
import {
  goToSchema,
  LISTENING,
  placeSchema,
  type Destination,
} from '../../extension/core/trace/viewing/place';
import { element } from '../elements';
import { onMessage, post, savedState, saveState } from '../messaging';
import { loadTrace, shownTrace } from './loading';

/** The focus is taken only within the page, since a rerun must not take it from the terminal. */
function focusChart(): void {
  if (document.hasFocus() && document.activeElement === document.body) shownTrace()?.focus();
}

/** A destination that came while the trace was being read. */
let waiting: Destination | undefined;

function goToWaiting(): void {
  const view = shownTrace();
  if (!view || !waiting) return;
  view.goTo(waiting);
  waiting = undefined;
}

function onShown(): void {
  focusChart();
  goToWaiting();
}

onMessage((message) => {
  waiting = goToSchema.safeParse(message).data?.destination ?? waiting;
  goToWaiting();
});
post(LISTENING);
window.addEventListener('focus', focusChart);
document.body.addEventListener('keydown', (event) => {
  if (event.target === document.body) shownTrace()?.onPageKey(event);
});
document.body.append(
  element(
    'main',
    { class: 'wide' },
    loadTrace({ place: placeSchema.safeParse(savedState()).data, onPlace: saveState, onShown }),
  ),
);
