import './sweep.css';
import type { View } from '../../extension/core/protocol/panel';
import { chartModelOf, noChoices } from '../../extension/core/sweep/chartModel';
import { isAbout, placeText } from '../../extension/core/sweep/points';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { readChartTheme } from '../charts';
import { element, focusById } from '../elements';
import { setOpenPoint } from '../messaging';
import { resultPage } from '../resultPage';
import { BarsPart } from './barsPart';
import { HeatPart } from './heatPart';
import { LinesPart } from './linesPart';
import type { Page, Part, Scene } from './part';
import { pointBar } from './pointBar';
import { ResourcesPart } from './resourcesPart';
import { RooflinePart } from './rooflinePart';
import { Slot } from './slot';
import { MachinePart, SummaryPart } from './summaryPart';
import { LeadsPart, PointsPart } from './tableParts';

/** While points come in, the pause between draws is this many times as long as the last draw took. */
const REST_FACTOR = 4;
/** A click is lost if its element is replaced between press and release. */
const PRESS_MS = 500;

/** The page of one sweep. Its root element stays the same from the first point to the last. */
export class SweepPage implements Page {
  readonly choices = noChoices();
  private readonly parts: Part[];
  private readonly overview: HTMLElement;
  private readonly point = new Slot({ class: 'opened', hidden: '' });
  readonly root: HTMLElement;
  private opened: { index: number; scrollY: number; focusedId: string | undefined } | undefined;
  private scene: Scene | undefined;
  private restsUntilMs = 0;
  private timer: number | undefined;

  constructor(
    private sweep: Sweep,
    private view: View,
  ) {
    this.parts = [
      new SummaryPart(this, () => this.view),
      new ResourcesPart(this),
      new LinesPart(this),
      new BarsPart(this),
      new LeadsPart(this),
      new HeatPart(this),
      new RooflinePart(this),
      new PointsPart(this),
      new MachinePart(),
    ];
    this.overview = element(
      'div',
      {},
      this.parts.map(({ root }) => root),
    );
    this.root = element('main', { class: 'sweep' }, this.overview, this.point.root);
    this.root.addEventListener('pointerdown', () => (this.restsUntilMs = performance.now() + PRESS_MS));
    this.root.addEventListener('keydown', ({ key }) => {
      if (key === 'Escape') this.back();
    });
  }

  readonly choose: Page['choose'] = (change) => {
    Object.assign(this.choices, change);
    this.draw();
  };

  readonly redraw = (part: Part): void => {
    if (this.scene) part.draw(this.scene);
  };

  readonly open = (index: number): void => {
    this.opened = { index, scrollY: window.scrollY, focusedId: document.activeElement?.id };
    this.draw();
    window.scrollTo(0, 0);
    focusById('button-back');
  };

  show(sweep: Sweep, view: View): void {
    this.sweep = sweep;
    this.view = view;
    this.drawWhenRested();
  }

  /** The root must be in the document. */
  draw(): void {
    clearTimeout(this.timer);
    const startMs = performance.now();
    this.root.classList.toggle('stale', this.view.stale === true);
    setOpenPoint(this.opened?.index);
    this.overview.hidden = this.opened !== undefined;
    this.point.root.hidden = !this.opened;
    if (this.opened) this.drawPoint(this.opened.index);
    else this.drawOverview();
    const endMs = performance.now();
    this.restsUntilMs = endMs + REST_FACTOR * (endMs - startMs);
  }

  dispose(): void {
    setOpenPoint(undefined);
    clearTimeout(this.timer);
    for (const part of this.parts) part.dispose?.();
  }

  private drawWhenRested(): void {
    clearTimeout(this.timer);
    const waitMs = this.restsUntilMs - performance.now();
    if (waitMs <= 0) this.draw();
    else this.timer = setTimeout(() => this.drawWhenRested(), waitMs);
  }

  /** The part that is being read stays where it is when those above it grow. */
  private drawOverview(): void {
    const inSight = this.parts
      .map(({ root }) => root)
      .filter((root) => {
        const { top, bottom } = root.getBoundingClientRect();
        return window.scrollY > 0 && bottom > 0 && top < window.innerHeight;
      });
    const anchor = inSight.find((root) => root.matches(':focus-within')) ?? inSight[0];
    const topOf = (): number => anchor?.getBoundingClientRect().top ?? 0;
    const before = topOf();
    readChartTheme();
    this.scene = { sweep: this.sweep, model: chartModelOf(this.sweep, this.choices) };
    for (const part of this.parts) part.draw(this.scene);
    const shift = topOf() - before;
    if (shift !== 0) window.scrollBy(0, shift);
  }

  private drawPoint(index: number): void {
    const result = this.sweep.results[index];
    if (!result) return this.back();
    const { stale, savedIn, sweptKernels } = this.view;
    // Without an address, as in a saved sweep, the page offers nothing that runs.
    const address = sweptKernels?.find((kernel) => isAbout(kernel, result))?.address;
    const view = { stale, savedIn, address, point: { values: [] } };
    this.point.show([result, view], () => [
      pointBar(placeText(result, this.sweep.axes), () => this.back(), address !== undefined),
      resultPage(result, view),
    ]);
  }

  private back(): void {
    if (!this.opened) return;
    const { scrollY, focusedId } = this.opened;
    this.opened = undefined;
    this.point.show(undefined, () => false);
    this.draw();
    window.scrollTo(0, scrollY);
    if (focusedId) focusById(focusedId);
  }
}
