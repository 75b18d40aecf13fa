import type { PanelRequest, SweepChanges, View } from '../extension/core/protocol/panel';

/** An exported report has the same pages, and no editor behind them. */
export const isInEditor = typeof acquireVsCodeApi === 'function';

const api = isInEditor ? acquireVsCodeApi<object>() : undefined;

export function post(message: object): void {
  api?.postMessage(message);
}

/** What the page saved before it was reloaded. Another version of the extension may have written it. */
export function savedState(): unknown {
  return api?.getState();
}

export function saveState(state: object): void {
  api?.setState(state);
}

export function onMessage(listener: (data: object) => void): void {
  window.addEventListener('message', ({ data, origin }: MessageEvent<object>) => {
    if (origin === window.origin) listener(data);
  });
}

let pointIndex: number | undefined;

/** While a sweep's point is open, every request is about that point. */
export function setOpenPoint(index: number | undefined): void {
  pointIndex = index;
}

export function send(request: PanelRequest): void {
  post(pointIndex === undefined ? request : { ...request, pointIndex });
}

function withChanges(view: View, { head, results: changed, progress }: SweepChanges): View {
  const results = [...(view.sweep?.results ?? [])];
  for (const [index, result] of changed) results[index] = result;
  return { ...view, sweep: { ...head, results }, progress };
}

/** The view is kept as the page's state, which the editor hands back after a reload. */
export function onView(show: (view: View) => void): void {
  let view: View = {};
  let savedCount = 0;
  onMessage((data) => {
    const message = data as SweepChanges | { kind: 'other' } | (View & { kind?: undefined });
    if (message.kind === undefined) view = message;
    else if (message.kind === 'sweepChanges' && view.sweep) view = withChanges(view, message);
    else return;
    const count = view.sweep?.results.length ?? 0;
    const isRunning = view.sweep?.state === 'measuring' || view.sweep?.state === 'checking';
    // A running sweep is saved only each time it has doubled, which costs at most twice one save of all of
    // it.
    if (message.kind === undefined || !isRunning || count > 2 * savedCount) {
      api?.setState(view);
      savedCount = count;
    }
    show(view);
  });
  send({ kind: 'ready' });
}
