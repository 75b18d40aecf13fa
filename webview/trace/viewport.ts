import type { TrackHead } from '../../extension/core/protocol/trace';
import { firstWhere, type TimeRange } from '../../extension/core/trace/model';
import type { ChartPlace } from '../../extension/core/trace/viewing/place';

export const AXIS_PX = 18;
export const HEADER_PX = 18;
export const ROW_PX = 17;
export const SCROLLBAR_PX = 10;
const MIN_THUMB_PX = 20;
const COUNTER_PX = 28;
const MIN_VISIBLE_US = 0.01;

/** Which times and rows a canvas shows. Y coordinates are on the canvas, unless their name says `page`. */
export class Viewport implements TimeRange {
  startUs = 0;
  endUs = 1;
  widthPx = 1;
  heightPx = 1;
  scrollPx = 0;
  tracks: readonly TrackHead[] = [];
  private totalUs = 1;
  private readonly collapsed = new Set<number>();
  /** Where each track's header is on the whole page of tracks, and where the last one ends. */
  private pageTops: number[] = [0];

  reset(tracks: readonly TrackHead[], totalUs: number, { zoom, scrollPx, folded }: ChartPlace): void {
    this.tracks = tracks;
    this.totalUs = Math.max(totalUs, MIN_VISIBLE_US);
    this.collapsed.clear();
    for (const [track, label] of folded) if (tracks[track]?.label === label) this.collapsed.add(track);
    this.scrollPx = scrollPx;
    this.layOut();
    this.show(zoom?.startUs ?? 0, zoom?.endUs ?? this.totalUs);
  }

  place(): ChartPlace {
    return {
      zoom: this.showsAll ? undefined : { startUs: this.startUs, endUs: this.endUs },
      scrollPx: this.scrollPx,
      folded: Array.from(this.collapsed, (track) => [track, this.tracks[track]?.label ?? '']),
    };
  }

  /** The scrollbar's thumb, and how far the tracks scroll for each pixel that it moves. Absent if all fit. */
  get thumb(): { y: number; heightPx: number; scale: number } | undefined {
    const [barPx, hiddenPx] = [this.heightPx - AXIS_PX, this.pageHeightPx - this.heightPx];
    const heightPx = Math.max((barPx * barPx) / (barPx + hiddenPx), MIN_THUMB_PX);
    if (hiddenPx <= 0 || heightPx >= barPx) return undefined;
    const scale = hiddenPx / (barPx - heightPx);
    return { y: AXIS_PX + this.scrollPx / scale, heightPx, scale };
  }

  get lengthUs(): number {
    return this.endUs - this.startUs;
  }

  get pageHeightPx(): number {
    return (this.pageTops.at(-1) ?? 0) + AXIS_PX;
  }

  get unfoldedHeightPx(): number {
    let heightPx = this.pageHeightPx;
    for (const track of this.collapsed) heightPx += (this.tracks[track]?.rows ?? 0) * this.rowHeightOf(track);
    return heightPx;
  }

  get showsAll(): boolean {
    return this.lengthUs >= this.totalUs;
  }

  xOf(timeUs: number): number {
    return ((timeUs - this.startUs) / this.lengthUs) * this.widthPx;
  }

  timeAt(x: number): number {
    return this.startUs + (x / this.widthPx) * this.lengthUs;
  }

  show(startUs: number, endUs: number): void {
    const lengthUs = Math.min(Math.max(endUs - startUs, MIN_VISIBLE_US), this.totalUs);
    this.startUs = Math.min(Math.max((startUs + endUs - lengthUs) / 2, 0), this.totalUs - lengthUs);
    this.endUs = this.startUs + lengthUs;
  }

  showAll(): void {
    this.show(0, this.totalUs);
  }

  zoom(factor: number, aroundX: number): void {
    const pivotUs = this.timeAt(aroundX);
    const bounded = Math.max(factor, MIN_VISIBLE_US / this.lengthUs);
    this.show(pivotUs - (pivotUs - this.startUs) * bounded, pivotUs + (this.endUs - pivotUs) * bounded);
  }

  pan(byXPx: number, byYPx = 0): void {
    const byUs = (byXPx / this.widthPx) * this.lengthUs;
    this.show(this.startUs + byUs, this.endUs + byUs);
    this.scrollPx = Math.max(Math.min(this.scrollPx + byYPx, this.pageHeightPx - this.heightPx), 0);
  }

  rowHeightOf(track: number): number {
    return this.tracks[track]?.kind === 'counter' ? COUNTER_PX : ROW_PX;
  }

  rowsOf(track: number): number {
    return this.collapsed.has(track) ? 0 : (this.tracks[track]?.rows ?? 0);
  }

  headerY(track: number): number {
    return AXIS_PX + (this.pageTops[track] ?? 0) - this.scrollPx;
  }

  rowY(track: number, depth: number): number {
    return (
      this.headerY(track) + (this.collapsed.has(track) ? 0 : HEADER_PX + depth * this.rowHeightOf(track))
    );
  }

  /** The track at a height, and its row there, which is -1 on the header. */
  rowAt(y: number): { track: number; depth: number } {
    const track = Math.max(firstWhere(this.tracks.length, (i) => this.headerY(i) > y) - 1, 0);
    return {
      track,
      depth: Math.max(Math.floor((y - this.headerY(track) - HEADER_PX) / this.rowHeightOf(track)), -1),
    };
  }

  /** The tracks in view or within `marginPx` of it. */
  visibleTracks(marginPx = 0): number[] {
    const [first, last] = [
      this.rowAt(-marginPx).track,
      Math.min(this.rowAt(this.heightPx + marginPx).track, this.tracks.length - 1),
    ];
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  }

  visibleRows(marginPx = 0): [track: number, depth: number][] {
    return this.visibleTracks(marginPx)
      .flatMap((track) =>
        Array.from({ length: this.rowsOf(track) }, (_, depth): [number, number] => [track, depth]),
      )
      .filter(
        ([track, depth]) =>
          this.rowY(track, depth) > -marginPx - ROW_PX && this.rowY(track, depth) < this.heightPx + marginPx,
      );
  }

  toggle(track: number): void {
    if (!this.collapsed.delete(track)) this.collapsed.add(track);
    this.layOut();
    // Folding a track that is scrolled partly out of view would hide its header, so scroll back to it.
    this.pan(0, Math.min(this.headerY(track) - AXIS_PX, 0));
  }

  scrollTo(track: number, depth: number): void {
    if (this.collapsed.has(track)) this.toggle(track);
    const y = this.rowY(track, depth);
    this.pan(0, Math.min(y - AXIS_PX - HEADER_PX, 0) + Math.max(y + 2 * ROW_PX - this.heightPx, 0));
  }

  private layOut(): void {
    let topPx = 0;
    this.pageTops = [
      0,
      ...this.tracks.map((_, i) => (topPx += HEADER_PX + this.rowsOf(i) * this.rowHeightOf(i) + 3)),
    ];
  }
}
