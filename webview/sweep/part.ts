import type { ChartModel, Choices } from '../../extension/core/sweep/chartModel';
import type { Sweep } from '../../extension/core/sweep/sweep';

/** What the page gives each of its parts to draw. */
export interface Scene {
  readonly sweep: Sweep;
  readonly model: ChartModel;
}

export interface Page {
  readonly choices: Choices;
  /** Draws the page again, after the change if there is one. */
  readonly choose: (change?: Partial<Choices>) => void;
  /** Redraws one part, for a change that does not affect the others. */
  readonly redraw: (part: Part) => void;
  readonly open: (index: number) => void;
}

export interface Part {
  readonly root: HTMLElement;
  draw(scene: Scene): void;
  dispose?(): void;
}
