// The entry of the trace editor's page.
import '../panel.css';
import { placeSchema } from '../../extension/core/trace/viewing/place';
import { element } from '../elements';
import { savedState, saveState } from '../messaging';
import { loadTrace, shownTrace } from './loading';

/** The focus is taken only within the page, since a rerun must not take it from the terminal. */
function focusChart(): void {
  if (document.hasFocus() && document.activeElement === document.body) shownTrace()?.focus();
}

window.addEventListener('focus', focusChart);
document.body.addEventListener('keydown', (event) => {
  if (event.target === document.body) shownTrace()?.onPageKey(event);
});
document.body.append(
  element(
    'main',
    { class: 'wide' },
    loadTrace({ place: placeSchema.safeParse(savedState()).data, onPlace: saveState, onShown: focusChart }),
  ),
);
