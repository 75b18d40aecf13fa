import type { FileState, Outline } from '../../extension/core/protocol/trace';
import { problemOf } from '../../extension/core/result/failure';
import { START, type Place } from '../../extension/core/trace/viewing/place';
import { button, spinner } from '../controls';
import { element, keepingFocus, onThemeChange, prose, setContent } from '../elements';
import { ask, onNotification } from './client';
import { fileNotice } from './fileNotice';
import { TraceView } from './traceView';
import './trace.css';

export interface LoadOptions {
  /** Where the user was before the page was reloaded. */
  readonly place?: Place | undefined;
  readonly onPlace?: (place: Place) => void;
  readonly onShown?: () => void;
}

let shown: TraceView | undefined;
onThemeChange(() => shown?.rereadTheme());

export function shownTrace(): TraceView | undefined {
  return shown;
}

/**
 * An element that shows the progress of reading the page's trace, and then the trace's latest version or the
 * problem.
 */
export function loadTrace({ place = START, onPlace, onShown }: LoadOptions = {}): HTMLElement {
  const holder = element('div');
  const status = element('span', { role: 'status' });
  const notice = element('div', { class: 'file-notice', role: 'status' });
  let state: FileState = { kind: 'current' };
  let rereadAt: Date | undefined;
  shown = undefined;

  function show(outline: Outline): void {
    const view: TraceView = new TraceView(outline, shown?.place() ?? place, {
      onPlace: (own) => view === shown && onPlace?.(own),
      onSummary: () => holder.style.removeProperty('min-height'),
    });
    // Keep the height, or the page would scroll to its top while it waits for the new summary.
    if (shown) holder.style.minHeight = `${holder.offsetHeight}px`;
    shown = view;
    setContent(notice, fileNotice(state, rereadAt));
    keepingFocus(() => setContent(holder, [notice, view.root]));
    onShown?.();
  }

  function read(): void {
    status.textContent = 'Reading the trace…';
    const cancel = button('Cancel reading', () => void ask({ kind: 'cancel' }));
    setContent(holder, element('div', { class: 'actions loading' }, spinner(), status, cancel));
    ask({ kind: 'open' }).then(show, (error: unknown) => {
      const { kind, cause, remedy } = problemOf(error);
      setContent(holder, [
        element('p', { class: `headline ${kind === 'cancelled' ? '' : 'bad'}` }, prose(`${cause} ${remedy}`)),
        button('Read again', read),
      ]);
    });
  }

  onNotification((notification) => {
    if (notification.kind === 'trace-progress') {
      status.textContent =
        notification.fraction > 0.98
          ? 'Putting the events in order…'
          : `Reading the trace… ${Math.round(100 * notification.fraction)}%`;
    } else if (notification.kind === 'trace-file') {
      state = notification.state;
      setContent(notice, fileNotice(state, rereadAt));
    } else {
      [state, rereadAt] = [{ kind: 'current' }, new Date()];
      show(notification.outline);
    }
  });
  read();
  return holder;
}
