import { DIMMED, HOST_COLOUR, type Boxes, type Details } from '../../extension/core/protocol/trace';
import { firstWhere, type TimeRange } from '../../extension/core/trace/model';
import type { Theme } from './theme';
import { AXIS_PX, HEADER_PX, ROW_PX, SCROLLBAR_PX, type Viewport } from './viewport';

/** Boxes, and the rows that they were asked for. */
export interface Fetched {
  readonly boxes: Boxes;
  readonly rows: readonly (readonly [number, number])[];
  readonly isSearch: boolean;
}

export interface Scene {
  readonly viewport: Viewport;
  readonly theme: Theme;
  readonly fetched: Fetched | undefined;
  readonly selected: Details | undefined;
  readonly selection: TimeRange | undefined;
}

type Context = CanvasRenderingContext2D;

const MIN_LABEL_PX = 26;
const CHARACTER_PX = 6.4;
/** The number of shades, from a pixel that is hardly busy to one that is fully busy. */
const SHADES = 8;

/** The indices of a fetched row's boxes that reach into a time range. */
export function boxesWithin(
  { boxes }: Fetched,
  row: number,
  { startUs, endUs }: TimeRange,
): [first: number, end: number] {
  const [base, limit] = [boxes.rowEnds[row - 1] ?? 0, boxes.rowEnds[row]!];
  return [
    base + firstWhere(limit - base, (i) => boxes.endUs[base + i]! >= startUs),
    base + firstWhere(limit - base, (i) => boxes.startUs[base + i]! > endUs),
  ];
}

function opacityOf({ opacity }: Theme, colour: number, shade: number): number {
  const full = opacity[colour >= DIMMED ? 'dimmed' : colour < HOST_COLOUR ? 'work' : 'host'];
  const faint = Math.min(opacity.faint, full / 2);
  return faint + ((full - faint) * shade) / (SHADES - 1);
}

function paintBoxes(context: Context, { viewport, theme }: Scene, fetched: Fetched): void {
  const { startUs, endUs, colour, level, label, labels } = fetched.boxes;
  const { widthPx } = viewport;
  const [originUs, scale] = [viewport.startUs, widthPx / viewport.lengthUs];
  // Changing the fill is the costly call, so rectangles are gathered by colour and shade, and touching ones joined.
  const rectangles: number[][] = [];
  type Text = [text: string, x: number, y: number, widthPx: number];
  const [texts, dimmedTexts]: [Text[], Text[]] = [[], []];
  fetched.rows.forEach(([track, depth], row) => {
    const [top, height] = [viewport.rowY(track, depth), viewport.rowHeightOf(track) - 1];
    if (depth >= viewport.rowsOf(track) || top + height < AXIS_PX || top > viewport.heightPx) return;
    const isCounter = viewport.tracks[track]?.kind === 'counter';
    let reached = -1;
    const [first, end] = boxesWithin(fetched, row, viewport);
    for (let i = first; i < end; i++) {
      const left = Math.max(Math.round((startUs[i]! - originUs) * scale), reached, -1);
      const right = Math.min(Math.round((endUs[i]! - originUs) * scale), widthPx + 1);
      if (left === reached && right <= left && i > first) continue;
      const width = Math.max(right - left - (right - left > 4 && !isCounter ? 1 : 0), 1);
      const own = isCounter ? Math.max(level[i]! * height, 1) : height;
      const isDimmed = colour[i]! >= DIMMED;
      // Only GPU work is shaded, since shades keep the host's many boxes from being joined. A match must stand out.
      const isSolid = colour[i]! % DIMMED >= HOST_COLOUR || (fetched.isSearch && !isDimmed);
      const busy = isSolid ? 1 : level[i]! * Math.min((endUs[i]! - startUs[i]!) * scale, 1);
      const list = (rectangles[colour[i]! * SHADES + Math.round(busy * (SHADES - 1))] ??= []);
      const last = list.length - 4;
      if (!isCounter && last >= 0 && list[last + 1] === top && list[last]! + list[last + 2]! === left)
        list[last + 2] = list[last + 2]! + width;
      else list.push(left, top + height - own, width, own);
      reached = left + width;
      if (width >= MIN_LABEL_PX)
        (isDimmed ? dimmedTexts : texts).push([
          labels[label[i]!] ?? '',
          left + 4,
          top + height / 2 + 1,
          width - 6,
        ]);
    }
  });
  rectangles.forEach((list, key) => {
    const own = Math.floor(key / SHADES);
    context.fillStyle = theme.boxes[own % DIMMED] ?? theme.muted;
    context.globalAlpha = opacityOf(theme, own, key % SHADES);
    for (let i = 0; i < list.length; i += 4)
      context.fillRect(list[i]!, list[i + 1]!, list[i + 2]!, list[i + 3]!);
  });
  context.globalAlpha = 1;
  for (const list of [texts, dimmedTexts]) {
    context.fillStyle = list === texts ? theme.text : theme.muted;
    for (const [text, x, y, room] of list) {
      const fitting = Math.floor(room / CHARACTER_PX);
      context.fillText(text.length > fitting ? `${text.slice(0, fitting - 1)}…` : text, x, y, room);
    }
  }
}

function paintHeaders(context: Context, { viewport, theme }: Scene): void {
  for (const track of viewport.visibleTracks()) {
    const { group = '', label = '' } = viewport.tracks[track] ?? {};
    // A header sticks to the top while its track is in view.
    const y = Math.min(Math.max(viewport.headerY(track), AXIS_PX), viewport.headerY(track + 1) - HEADER_PX);
    context.fillStyle = theme.header;
    context.fillRect(0, y, viewport.widthPx, HEADER_PX - 1);
    context.fillStyle = theme.line;
    context.fillRect(0, y, viewport.widthPx, 1);
    context.fillStyle = theme.text;
    context.fillText(
      `${viewport.rowsOf(track) > 0 ? '▾' : '▸'} ${group} · ${label}`.slice(0, 300),
      4,
      y + HEADER_PX / 2 + 1,
    );
  }
}

function paintArrows(context: Context, { viewport, theme }: Scene, { arrows }: Boxes): void {
  const far = 20 * viewport.widthPx;
  for (const { from, to, isSelected } of arrows) {
    const [x0, x1] = [from, to].map(({ timeUs }) => Math.min(Math.max(viewport.xOf(timeUs), -far), far)) as [
      number,
      number,
    ];
    const [y0, y1] = [from, to].map(({ track, depth }) => viewport.rowY(track, depth) + ROW_PX / 2) as [
      number,
      number,
    ];
    const bend = Math.max((x1 - x0) / 2, 16);
    context.globalAlpha = isSelected ? 1 : 0.4;
    context.strokeStyle = context.fillStyle = theme.text;
    context.stroke(new Path2D(`M${x0} ${y0}C${x0 + bend} ${y0} ${x1 - bend} ${y1} ${x1} ${y1}`));
    context.fill(new Path2D(`M${x1} ${y1}l-6 -3.5v7z`));
  }
  context.globalAlpha = 1;
}

function paintAxis(context: Context, { viewport, theme }: Scene): void {
  context.fillStyle = theme.background;
  context.fillRect(0, 0, viewport.widthPx, AXIS_PX);
  const roughUs = (viewport.lengthUs * 110) / viewport.widthPx;
  const power = 10 ** Math.floor(Math.log10(roughUs));
  const stepUs = power * ([1, 2, 5].find((factor) => factor * power >= roughUs) ?? 10);
  const [divisor, unit] =
    viewport.endUs >= 1e6 && stepUs >= 1e4 ? [1e6, 's'] : viewport.endUs >= 1e3 ? [1e3, 'ms'] : [1, 'µs'];
  const decimals = Math.max(Math.ceil(-Math.log10(stepUs / divisor) - 1e-9), 0);
  context.fillStyle = theme.muted;
  for (
    let tick = 0, first = Math.ceil(viewport.startUs / stepUs);
    tick < 100 && (first + tick) * stepUs <= viewport.endUs;
    tick++
  ) {
    const x = Math.round(viewport.xOf((first + tick) * stepUs));
    context.fillRect(x, 4, 1, AXIS_PX - 4);
    const label = `${(((first + tick) * stepUs) / divisor).toFixed(decimals)} ${unit}`;
    if (x + 4 + context.measureText(label).width <= viewport.widthPx)
      context.fillText(label, x + 4, AXIS_PX / 2);
  }
}

export function paint(context: Context, scene: Scene): void {
  const { viewport, theme, fetched, selected, selection } = scene;
  const { widthPx, heightPx, thumb } = viewport;
  const xOf = (timeUs: number): number => Math.min(Math.max(viewport.xOf(timeUs), -4), widthPx + 4);
  context.font = theme.font;
  context.textBaseline = 'middle';
  context.lineWidth = 1;
  if (fetched) paintBoxes(context, scene, fetched);
  paintHeaders(context, scene);
  if (fetched) paintArrows(context, scene, fetched.boxes);
  if (selected && viewport.rowsOf(selected.track) > 0) {
    context.strokeStyle = theme.text;
    context.lineWidth = 2;
    context.strokeRect(
      xOf(selected.startUs),
      viewport.rowY(selected.track, selected.depth),
      Math.max(xOf(selected.endUs) - xOf(selected.startUs), 2),
      ROW_PX - 1,
    );
  }
  paintAxis(context, scene);
  if (selection) {
    const [left, right] = [xOf(selection.startUs), xOf(selection.endUs)];
    context.fillStyle = theme.focus;
    for (const x of [left, right]) context.fillRect(x, 0, 1, heightPx);
    context.globalAlpha = 0.3;
    context.fillRect(left, 0, right - left, AXIS_PX);
  }
  if (thumb) {
    context.globalAlpha = 0.5;
    context.fillStyle = theme.muted;
    context.fillRect(widthPx - SCROLLBAR_PX + 1, thumb.y, SCROLLBAR_PX - 2, thumb.heightPx);
  }
  context.globalAlpha = 1;
}
