import type { Chart, Details, QueryOf, SearchTerms } from '../../extension/core/protocol/trace';
import { formatTime } from '../../extension/core/result/format';
import { type TimeRange } from '../../extension/core/trace/model';
import type { ChartPlace, Place } from '../../extension/core/trace/viewing/place';
import { element } from '../elements';
import { ask } from './client';
import { boxesWithin, paint, type Fetched } from './painting';
import { contextFor, readTheme } from './theme';
import { Viewport } from './viewport';

const BUCKET_PX = 2;
/** Boxes are fetched this many widths to either side, so that a pan has something to show at once. */
const MARGIN_WIDTHS = 0.25;
const MARGIN_PX = 60;
const REACH_PX = 3;

export interface FlameListener {
  onSelect(details: Details | undefined): void;
  onMove(): void;
  onError(error: unknown): void;
}

export function withMargin({ startUs, endUs }: TimeRange): TimeRange {
  const marginUs = 0.05 * (endUs - startUs) || 0.5;
  return { startUs: startUs - marginUs, endUs: endUs + marginUs };
}

/**
 * The canvas and what it shows. Old boxes stay in view, stretched, until fresh ones arrive.
 * Calls of `showChart` and `select` must not overlap, so they go through an `ActionQueue`.
 */
export class FlameChart {
  readonly viewport = new Viewport();
  readonly canvas = element('canvas', {
    class: 'flame',
    tabindex: '0',
    role: 'application',
    'aria-label':
      'Flame chart. Arrows move, Enter zooms in, Escape backs out, W S A D zoom and pan, M selects a range, F folds a track.',
  }) as HTMLCanvasElement;
  chart: Chart = { kind: 'timeline' };
  selected: Details | undefined;
  selection: TimeRange | undefined;
  pointer: { x: number; y: number } | undefined;
  /** False until the first chart has arrived. */
  hasChart = false;
  private terms: SearchTerms = { search: '' };
  private theme = readTheme();
  private fetched: Fetched | undefined;
  private isFetching = false;
  private fetchedFor = '';
  private isDrawing = false;

  constructor(private readonly listener: FlameListener) {
    new ResizeObserver(() => this.measure()).observe(this.canvas);
  }

  get moreArrows(): number {
    return this.fetched?.boxes.moreArrows ?? 0;
  }

  async showChart(chart: Chart, place: ChartPlace): Promise<void> {
    const { tracks, endUs, sliceCount } = await ask({ kind: 'tracks', chart });
    const { slice = Infinity, fullName } = place.selected ?? {};
    const details = slice < sliceCount ? await ask({ kind: 'details', chart, slice }) : undefined;
    this.chart = chart;
    this.hasChart = true;
    this.fetched = undefined;
    this.fetchedFor = '';
    this.viewport.reset(tracks, endUs, place);
    this.canvas.style.setProperty('--content-height', `${this.viewport.unfoldedHeightPx}px`);
    this.setSelected(details?.fullName === fullName ? details : undefined);
    this.measure();
  }

  /** The user's place in the current chart, keyed by the chart's kind. */
  place(): Place['charts'] {
    if (!this.hasChart) return {};
    const selected = this.selected && { slice: this.selected.slice, fullName: this.selected.fullName };
    return { [this.chart.kind]: { ...this.viewport.place(), selected } };
  }

  focus(): void {
    this.canvas.focus({ preventScroll: true });
  }

  setSearch(terms: SearchTerms): void {
    this.terms = terms;
    this.refresh();
  }

  private measure(): void {
    if (this.canvas.clientWidth === 0) return;
    Object.assign(this.viewport, { widthPx: this.canvas.clientWidth, heightPx: this.canvas.clientHeight });
    this.viewport.pan(0);
    this.refresh();
  }

  rereadTheme(): void {
    this.theme = readTheme();
    this.refresh();
  }

  /** Call this after any change to what the chart should show. */
  refresh(): void {
    this.fetch().catch((error: unknown) => this.listener.onError(error));
    if (this.isDrawing) return;
    this.isDrawing = true;
    requestAnimationFrame(() => {
      this.isDrawing = false;
      const { viewport, theme, fetched, selected } = this;
      const context = contextFor(this.canvas, viewport.widthPx, viewport.heightPx);
      if (context)
        paint(context, {
          viewport,
          theme,
          fetched,
          selected,
          selection: this.chart.kind === 'timeline' ? this.selection : undefined,
        });
      this.listener.onMove();
    });
  }

  /** Fetches boxes, one request at a time. The next request is for wherever the view is by then. */
  private async fetch(): Promise<void> {
    const { viewport, chart, terms } = this;
    if (this.isFetching || viewport.tracks.length === 0 || viewport.widthPx <= 1) return;
    const marginUs = MARGIN_WIDTHS * viewport.lengthUs;
    const query: QueryOf<'slices'> = {
      kind: 'slices',
      chart,
      range: { startUs: viewport.startUs - marginUs, endUs: viewport.endUs + marginUs },
      buckets: Math.ceil(((1 + 2 * MARGIN_WIDTHS) * viewport.widthPx) / BUCKET_PX),
      rows: viewport.visibleRows(MARGIN_PX),
      ...terms,
      selected: this.selected?.slice,
    };
    if (JSON.stringify(query) === this.fetchedFor) return;
    this.fetchedFor = JSON.stringify(query);
    this.isFetching = true;
    this.canvas.setAttribute('aria-busy', 'true');
    try {
      const boxes = await ask(query);
      if (chart === this.chart) this.fetched = { boxes, rows: query.rows, isSearch: terms.search !== '' };
    } finally {
      this.isFetching = false;
      this.canvas.setAttribute('aria-busy', 'false');
    }
    this.refresh();
  }

  /** The box under a point, or the nearest within a few pixels. A counter has no slice. */
  boxAt(x: number, y: number): { slice: number | undefined; text: string } | undefined {
    const { viewport, fetched } = this;
    const { track, depth } = viewport.rowAt(y);
    const row = fetched?.rows.findIndex(([own, ownDepth]) => own === track && ownDepth === depth) ?? -1;
    if (!fetched || row < 0 || depth >= viewport.rowsOf(track)) return undefined;
    const [index] = [0, REACH_PX].flatMap((reach) => {
      const [first, end] = boxesWithin(fetched, row, {
        startUs: viewport.timeAt(x - reach),
        endUs: viewport.timeAt(x + reach),
      });
      return first < end ? [first] : [];
    });
    if (index === undefined) return undefined;
    const { slice, label, labels, startUs, endUs } = fetched.boxes;
    const name = labels[label[index]!] ?? '';
    if (viewport.tracks[track]?.kind === 'counter') return { slice: undefined, text: name };
    // A narrow box may stand for several slices, so its width is not shown as a duration.
    const isSingle = viewport.xOf(endUs[index]!) - viewport.xOf(startUs[index]!) > 2 * BUCKET_PX;
    return {
      slice: slice[index]!,
      text: isSingle ? `${formatTime(endUs[index]! - startUs[index]!)}  ${name}` : name,
    };
  }

  /** Where the arrow keys start. */
  async firstVisibleSlice(): Promise<number | undefined> {
    const { viewport, chart } = this;
    const { slice } = await ask({
      kind: 'slices',
      chart,
      range: { startUs: viewport.startUs, endUs: viewport.endUs },
      buckets: Math.ceil(viewport.widthPx / BUCKET_PX),
      rows: viewport.visibleRows().filter(([track]) => viewport.tracks[track]?.kind !== 'counter'),
      search: '',
    });
    return slice[0];
  }

  /**
   * `reveal` brings the slice into view: `pan` keeps the zoom, and `fit` zooms in if the slice is too small.
   */
  async select(
    slice: number,
    { move, reveal }: { move?: QueryOf<'details'>['move']; reveal?: 'pan' | 'fit' } = {},
  ): Promise<void> {
    const details = await ask({ kind: 'details', chart: this.chart, slice, move });
    const { viewport } = this;
    const durationUs = details.endUs - details.startUs;
    const lengthUs =
      reveal === 'fit' && durationUs > 0 && durationUs < viewport.lengthUs / 200
        ? 20 * durationUs
        : viewport.lengthUs;
    if (
      reveal &&
      (lengthUs !== viewport.lengthUs || details.endUs < viewport.startUs || details.startUs > viewport.endUs)
    ) {
      const middleUs = details.startUs + Math.min(durationUs, 0.8 * lengthUs) / 2;
      viewport.show(middleUs - lengthUs / 2, middleUs + lengthUs / 2);
    }
    if (reveal) viewport.scrollTo(details.track, details.depth);
    this.setSelected(details);
  }

  deselect(): void {
    this.setSelected(undefined);
  }

  zoomTo(range: TimeRange): void {
    const { startUs, endUs } = withMargin(range);
    this.viewport.show(startUs, endUs);
    this.refresh();
  }

  /** Brings a time of the trace to the middle. A merged view has no such times. */
  centre(timeUs: number): void {
    const { viewport } = this;
    if (this.chart.kind === 'timeline')
      viewport.show(timeUs - viewport.lengthUs / 2, timeUs + viewport.lengthUs / 2);
    this.refresh();
  }

  private setSelected(details: Details | undefined): void {
    this.selected = details;
    this.listener.onSelect(details);
    this.refresh();
  }
}
