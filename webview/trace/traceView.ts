import type { Chart, Details, Outline, SearchTerms } from '../../extension/core/protocol/trace';
import { problemOf } from '../../extension/core/result/failure';
import { formatTime, plural } from '../../extension/core/result/format';
import type { Selection } from '../../extension/core/trace/model';
import {
  CHART_START,
  carryOver,
  selectionIn,
  type Destination,
  type Place,
} from '../../extension/core/trace/viewing/place';
import { button } from '../controls';
import { element, prose, setContent } from '../elements';
import { ActionQueue } from './actionQueue';
import { ChoiceList } from './choiceList';
import { detailsContent } from './detailsPane';
import { DeviceReport } from './deviceReport';
import { FlameChart, withMargin } from './flameChart';
import { attachGestures, type GestureTargets } from './gestures';
import { keyListener } from './keys';
import { Overview } from './overview';
import { RangeList } from './rangeList';
import { SearchBox } from './searchBox';
import { readTheme } from './theme';

const CHARTS = { Timeline: 'timeline', 'Merged by GPU time': 'gpu', 'Merged by host time': 'host' } as const;
type ChartLabel = keyof typeof CHARTS;
const SAVE_DELAY_MS = 100;

export interface ViewListener {
  onPlace(place: Place): void;
  onSummary(): void;
}

/** A trace that has been read: its answer, its chart and its tables, which all follow one selection. */
export class TraceView {
  readonly root = element('div', { class: 'trace' });
  private readonly notices = element('ul', { class: 'notices' });
  private readonly visible = element('span', { class: 'muted visible' });
  private readonly details = element('div', { class: 'details' });
  private readonly queue = new ActionQueue((error) => this.report(error));
  private readonly flame = new FlameChart({
    onSelect: (details) => this.showDetails(details),
    onMove: () => this.followChart(),
    onError: (error) => this.report(error),
  });
  private readonly search = new SearchBox(this.flame, this.queue);
  private readonly chartList = new ChoiceList<ChartLabel>(
    'View',
    (label) => this.turnTo(CHARTS[label]),
    () => this.focus(),
  );
  private readonly deviceReport: DeviceReport;
  private readonly rangeList: RangeList;
  private readonly overview: Overview;
  private readonly onKey: (event: KeyboardEvent) => void;
  private chartKind: Chart['kind'];
  /** The user's place in each chart. For the chart in view, `flame` has the current place instead. */
  private charts: Place['charts'];
  private selection: Selection | undefined;
  private saveTimer: number | undefined;

  constructor(
    private readonly outline: Outline,
    saved: Place,
    private readonly listener: ViewListener,
  ) {
    const { flame, queue, search } = this;
    const { place, selection, loss } = carryOver(saved, outline);
    [this.chartKind, this.charts] = [place.chart, place.charts];
    this.deviceReport = new DeviceReport(outline, place.device, {
      onFind: (text, exact) => this.findInChart(text, exact),
      onChosen: () => this.focus(),
      onShown: () => {
        listener.onSummary();
        this.saveSoon();
      },
    });
    this.rangeList = new RangeList(
      outline.steps,
      (chosen) => this.select(chosen, true),
      () => this.focus(),
    );
    this.overview = new Overview(
      outline,
      (range) => this.select(range, true),
      (timeUs) => flame.centre(timeUs),
    );
    const targets: GestureTargets = {
      queue,
      tooltip: element('div', { class: 'tooltip', hidden: '' }),
      selectRange: (range) => this.select(range, false),
      clearSearch: () => search.clear(),
    };
    attachGestures(flame, targets);
    this.onKey = keyListener(flame, targets);
    flame.canvas.addEventListener('keydown', this.onKey);
    this.root.addEventListener('keydown', (event) => this.onFindKey(event));

    const fit = button('Fit', () => {
      flame.viewport.showAll();
      flame.refresh();
      this.focus();
    });
    setContent(this.notices, [
      outline.warnings.map((warning) => element('li', { class: 'notice warning' }, warning)),
      loss && element('li', { class: 'notice warning loss' }, loss),
    ]);
    const controls = [this.rangeList.root, this.chartList.root, search.field, search.status];
    setContent(this.root, [
      this.deviceReport.head,
      this.notices,
      element('div', { class: 'actions' }, controls, this.visible, fit),
      this.overview.canvas,
      element('div', { class: 'flame-holder' }, flame.canvas, targets.tooltip),
      this.details,
      this.deviceReport.tables,
    ]);
    search.set(place.search, place.exact);
    this.setSelection(selection);
    this.turnTo(place.chart);
  }

  place(): Place {
    const { selection, flame } = this;
    const { search, exact } = this.search.terms;
    return {
      events: this.outline.events,
      chart: this.chartKind,
      charts: { ...this.charts, ...flame.place() },
      range: selection && { startUs: selection.startUs, endUs: selection.endUs },
      step: this.outline.steps[selection?.step ?? -1]?.label,
      device: this.deviceReport.chosen,
      search,
      exact,
    };
  }

  goTo(destination: Destination): void {
    const { flame, outline } = this;
    const { zoom, step, device, event } = destination;
    const selection = selectionIn(outline, destination);
    if (device !== undefined) this.deviceReport.chosen = { name: device, step };
    this.notices.querySelector('.loss')?.remove();
    this.search.set('', undefined);
    this.setSelection(selection);
    const shown = zoom ?? selection;
    this.turnTo('timeline', ({ timeline = CHART_START }) => ({
      timeline: { ...timeline, zoom: shown && withMargin(shown), selected: event },
    }));
    this.queue.add(async () => {
      if (flame.selected) return flame.select(flame.selected.slice, { reveal: zoom ? 'pan' : 'fit' });
      const track = flame.viewport.tracks.findIndex(({ group, kind }) => group === device && kind === 'work');
      if (track >= 0) flame.viewport.scrollTo(track, 0);
      flame.refresh();
    });
    window.scrollTo({ top: 0 });
  }

  focus(): void {
    this.flame.focus();
  }

  /** Takes a key that was pressed while no control had the focus. Keys that scroll stay with the page. */
  onPageKey(event: KeyboardEvent): void {
    this.onFindKey(event);
    if (!/^(?:Arrow|Page)/.test(event.key)) this.onKey(event);
  }

  rereadTheme(): void {
    this.overview.theme = readTheme();
    this.flame.rereadTheme();
  }

  private onFindKey(event: KeyboardEvent): void {
    if (event.key !== 'f' || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    this.search.field.focus();
  }

  private report(error: unknown): void {
    const { cause, remedy } = problemOf(error);
    this.notices.querySelector('.error')?.remove();
    this.notices.append(element('li', { class: 'notice error' }, prose(`${cause} ${remedy}`)));
  }

  private saveSoon(): void {
    this.saveTimer ??= setTimeout(() => {
      this.saveTimer = undefined;
      this.listener.onPlace(this.place());
    }, SAVE_DELAY_MS);
  }

  private followChart(): void {
    const { chart, viewport, selection, moreArrows } = this.flame;
    this.overview.draw(chart.kind === 'timeline' ? viewport : undefined, selection);
    const arrows = moreArrows > 0 ? `${plural(moreArrows, 'more arrow')} not drawn · ` : '';
    if (this.flame.hasChart) this.visible.textContent = `${arrows}${formatTime(viewport.lengthUs)} in view`;
    this.saveSoon();
  }

  private showDetails(details: Details | undefined): void {
    const { flame } = this;
    const follow = (slice: number): void => {
      this.focus();
      this.queue.add(() => flame.select(slice, { reveal: 'fit' }));
    };
    setContent(this.details, detailsContent(details, flame.chart.kind === 'timeline', follow));
  }

  /** Shows a chart as the user left it. `change` may alter the places first. */
  private turnTo(kind: Chart['kind'], change?: (charts: Place['charts']) => Place['charts']): void {
    const { flame, outline, selection } = this;
    const labels = (Object.keys(CHARTS) as ChartLabel[]).filter(
      (label) => outline.hasGpu || CHARTS[label] !== 'gpu',
    );
    this.chartKind = kind;
    this.chartList.show(labels, labels.find((label) => CHARTS[label] === kind) ?? 'Timeline');
    this.queue.add(() => {
      const charts = { ...this.charts, ...flame.place() };
      this.charts = change?.(charts) ?? charts;
      return flame.showChart(
        kind === 'timeline' ? { kind } : { kind, selection },
        this.charts[kind] ?? CHART_START,
      );
    });
    this.search.find(0);
  }

  /** The user's choice of a step, a range or the whole trace. */
  private select(selection: Selection | undefined, zooms: boolean): void {
    const { flame } = this;
    this.notices.querySelector('.loss')?.remove();
    this.setSelection(selection);
    // The merged views are rebuilt for each selection, so their saved places are dropped.
    if (this.chartKind !== 'timeline') {
      const zoom = selection && withMargin(selection);
      return this.turnTo(this.chartKind, ({ timeline = CHART_START }) => ({
        timeline: { ...timeline, zoom },
      }));
    }
    this.queue.add(() => {
      this.charts = {};
      if (zooms) flame.zoomTo(selection ?? { startUs: 0, endUs: this.outline.endUs });
    });
    this.search.find(0);
  }

  private setSelection(selection: Selection | undefined): void {
    this.selection = this.flame.selection = selection;
    this.flame.refresh();
    this.search.keepTo(selection);
    this.rangeList.show(selection);
    this.deviceReport.show(selection).catch((error: unknown) => this.report(error));
  }

  private findInChart(text: string, exact: NonNullable<SearchTerms['exact']>): void {
    // The view by host time has no kernels, and the one by GPU time has only the calls that launched some.
    if (this.chartKind === (exact.device === undefined ? 'gpu' : 'host')) this.turnTo('timeline');
    this.search.set(text, exact);
    this.search.find(1);
    this.flame.canvas.focus();
  }
}
