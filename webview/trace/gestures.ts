// The mouse and the trackpad for the flame chart.
import type { TimeRange } from '../../extension/core/trace/model';
import type { ActionQueue } from './actionQueue';
import type { FlameChart } from './flameChart';
import { AXIS_PX, SCROLLBAR_PX } from './viewport';

const CLICK_SLOP_PX = 4;

export interface GestureTargets {
  readonly tooltip: HTMLElement;
  readonly selectRange: (range: TimeRange | undefined) => void;
  /** Clears the search. Returns false if there was none. */
  readonly clearSearch: () => boolean;
  readonly queue: ActionQueue;
}

/** Follows a press until it ends. `onEnd` is told whether the pointer was dragged. */
export function followDrag(
  down: PointerEvent,
  onMove: (move: PointerEvent) => void,
  onEnd: (dragged: boolean) => void,
): void {
  const target = down.currentTarget as HTMLElement;
  const ended = new AbortController();
  let dragged = false;
  target.setPointerCapture(down.pointerId);
  const move = (event: PointerEvent): void => {
    dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > CLICK_SLOP_PX;
    if (dragged) onMove(event);
  };
  const end = (): void => {
    ended.abort();
    onEnd(dragged);
  };
  target.addEventListener('pointermove', move, { signal: ended.signal });
  for (const type of ['pointerup', 'pointercancel'])
    target.addEventListener(type, end, { signal: ended.signal });
}

export function between(aUs: number, bUs: number): TimeRange {
  return { startUs: Math.min(aUs, bUs), endUs: Math.max(aUs, bUs) };
}

function isOnScrollbar({ viewport }: FlameChart, x: number, y: number): boolean {
  return viewport.thumb !== undefined && y >= AXIS_PX && x >= viewport.widthPx - SCROLLBAR_PX;
}

/** A press beside the thumb first moves the thumb's middle to the pointer. */
function dragScrollbar(flame: FlameChart, down: PointerEvent): void {
  const { viewport } = flame;
  const { y, heightPx, scale } = viewport.thumb!;
  const gripPx = down.offsetY >= y && down.offsetY <= y + heightPx ? down.offsetY - y : heightPx / 2;
  const scroll = ({ offsetY }: PointerEvent): void => {
    viewport.pan(0, (offsetY - gripPx - AXIS_PX) * scale - viewport.scrollPx);
    flame.refresh();
  };
  scroll(down);
  followDrag(down, scroll, () => undefined);
}

/** A press that spans no time leaves the selection as it was. */
function dragRange(flame: FlameChart, down: PointerEvent, { selectRange }: GestureTargets): void {
  const { viewport, selection: before } = flame;
  const anchorUs = viewport.timeAt(down.offsetX);
  let range: TimeRange | undefined;
  const stretch = (move: PointerEvent): void => {
    const spanned = between(anchorUs, viewport.timeAt(Math.min(Math.max(move.offsetX, 0), viewport.widthPx)));
    range = spanned.endUs > spanned.startUs ? spanned : undefined;
    flame.selection = range ?? before;
    flame.refresh();
  };
  followDrag(down, stretch, () => range && selectRange(range));
}

function onPress(flame: FlameChart, down: PointerEvent, targets: GestureTargets): void {
  const { viewport } = flame;
  const [x, y] = [down.offsetX, down.offsetY];
  if (isOnScrollbar(flame, x, y)) return dragScrollbar(flame, down);
  if ((down.shiftKey || y < AXIS_PX) && flame.chart.kind === 'timeline')
    return dragRange(flame, down, targets);
  let last = down;
  const pan = (move: PointerEvent): void => {
    viewport.pan(last.clientX - move.clientX, last.clientY - move.clientY);
    last = move;
    flame.refresh();
  };
  followDrag(down, pan, (dragged) => {
    if (dragged || y < AXIS_PX) return;
    const { track, depth } = viewport.rowAt(y);
    const slice = flame.boxAt(x, y)?.slice;
    if (depth < 0) viewport.toggle(track);
    else targets.queue.add(() => (slice === undefined ? flame.deselect() : flame.select(slice)));
    flame.refresh();
  });
}

export function attachGestures(flame: FlameChart, targets: GestureTargets): void {
  const { canvas, viewport } = flame;
  const { tooltip, queue } = targets;

  canvas.addEventListener('pointerdown', (event) => {
    if (event.button === 0) onPress(flame, event, targets);
  });
  canvas.addEventListener('dblclick', ({ offsetX, offsetY }) => {
    if (offsetY >= AXIS_PX && !isOnScrollbar(flame, offsetX, offsetY))
      queue.add(() => flame.selected && flame.zoomTo(flame.selected));
  });
  canvas.addEventListener('pointermove', ({ offsetX, offsetY, buttons }) => {
    flame.pointer = { x: offsetX, y: offsetY };
    const box =
      buttons === 0 && !isOnScrollbar(flame, offsetX, offsetY) ? flame.boxAt(offsetX, offsetY) : undefined;
    tooltip.hidden = !box;
    if (!box) return;
    tooltip.textContent = box.text;
    tooltip.style.left = `${Math.max(Math.min(offsetX + 12, viewport.widthPx - tooltip.offsetWidth), 0)}px`;
    tooltip.style.top = `${offsetY + 16}px`;
  });
  canvas.addEventListener('pointerleave', () => {
    flame.pointer = undefined;
    tooltip.hidden = true;
  });
  const onWheel = (event: WheelEvent): void => {
    const unitPx = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 16;
    const [byX, byY, before] = [event.deltaX * unitPx, event.deltaY * unitPx, viewport.scrollPx];
    // A trackpad's pinch arrives as a wheel with Ctrl, in small steps.
    const zooms = event.ctrlKey || event.metaKey || event.altKey;
    if (zooms) viewport.zoom(Math.exp(Math.min(Math.max(byY, -40), 40) / 100), event.offsetX);
    else if (event.shiftKey) viewport.pan(byX + byY);
    else viewport.pan(byX, byY);
    // Past the last row, the wheel goes on to scroll the page.
    if (zooms || event.shiftKey || Math.abs(byX) > Math.abs(byY) || viewport.scrollPx !== before)
      event.preventDefault();
    tooltip.hidden = true;
    flame.refresh();
  };
  canvas.addEventListener('wheel', onWheel, { passive: false });
}
