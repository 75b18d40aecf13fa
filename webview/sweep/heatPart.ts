import { formatNumber, formatPercent } from '../../extension/core/result/format';
import { hasPointsPerProblem, heatChoiceOf, type ChartModel } from '../../extension/core/sweep/chartModel';
import { valueText } from '../../extension/core/sweep/dimensions';
import {
  heatMapOf,
  MAX_HEAT_SIDE,
  type HeatCell,
  type HeatChoice,
  type HeatMap,
} from '../../extension/core/sweep/heatMap';
import { readingText, type Metric } from '../../extension/core/sweep/metrics';
import { isSound, rankOf } from '../../extension/core/sweep/points';
import { hasTimes } from '../../extension/core/sweep/resources';
import { tickLabeller } from '../../extension/core/sweep/scales';
import { pointVerdict } from '../../extension/core/sweep/table';
import { element, plainButton, withVariables, type Content } from '../elements';
import { dimensionOption, listedValues, OptionRow, type Option } from './options';
import type { Page, Part, Scene } from './part';
import { Slot } from './slot';

const RANK_MARKS = { best: '★', fastest: '☆', tie: '≈' };
const STEPS: Record<string, readonly [number, number]> = {
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
};

interface WordedCell {
  readonly index: number;
  readonly text: string;
  readonly title: string;
  readonly look: string;
  readonly strength: number;
}

function gapText(share: number, metric: Metric): string {
  return metric === 'Time'
    ? `${formatNumber(1 / share)}× the shortest`
    : `${formatPercent(share)} of the highest`;
}

function wordCell(
  { index, result, reading, share, strength = 0 }: HeatCell,
  metric: Metric,
  place: string,
): WordedCell {
  const rank = rankOf(result);
  const value = reading
    ? readingText(metric, reading)
    : isSound(result)
      ? '–'
      : result.timing
        ? '✗'
        : 'no time';
  return {
    index,
    text: (rank ? `${RANK_MARKS[rank]} ` : '') + (result.status === 'failed' ? 'failed' : value),
    title: [`${place}: ${value}`, share && gapText(share, metric), pointVerdict(result)]
      .filter(Boolean)
      .join('\n'),
    look: isSound(result) ? (rank ?? '') : result.timing ? 'flawed' : 'muted',
    strength: Number(strength.toFixed(2)),
  };
}

function keyOf({ cells, leastShare, rows, columns }: HeatMap, choice: HeatChoice, metric: Metric): string[] {
  const ranks = new Set(cells.flat().map((cell) => cell && rankOf(cell.result)));
  const isThinned = rows.length < choice.rows.values.length || columns.length < choice.columns.values.length;
  const notes = [
    ...(['best', 'fastest', 'tie'] as const)
      .filter((rank) => ranks.has(rank))
      .map((rank) => `${RANK_MARKS[rank]}\u00a0${rank}`),
    ...(cells.flat().some((cell) => cell?.result.timing && !isSound(cell.result))
      ? ['✗\u00a0wrong or faulty']
      : []),
    ...(isThinned ? [`only ${MAX_HEAT_SIDE} values of an axis are shown`] : []),
  ];
  return [
    metric === 'Time' ? `${formatNumber(1 / leastShare)}×` : formatPercent(leastShare),
    `${metric === 'Time' ? '1× the shortest time' : '100% of the highest'}${choice.isPerProblem ? ' of its problem' : ''}`,
    notes.join(' \u2002'),
  ];
}

export class HeatPart implements Part {
  private readonly options = new OptionRow('heat');
  private readonly grid = new Slot({ class: 'scrolls' });
  private readonly key = new Slot({ class: 'heat-key' }, 'figcaption');
  readonly root = element(
    'section',
    { 'aria-label': 'Heat map' },
    element('h2', {}, 'Heat map'),
    this.options.root,
    element('figure', {}, this.grid.root, this.key.root),
  );

  constructor(private readonly page: Page) {}

  draw({ sweep, model }: Scene): void {
    const choice = hasTimes(sweep) ? heatChoiceOf(sweep, model, this.page.choices) : undefined;
    this.root.hidden = !choice;
    if (!choice) return;
    this.drawOptions(model, choice);
    const { metric } = model.measure;
    const map = heatMapOf(sweep.results, model.dimensions, model.measure, choice);
    const cells = map.rows.map((row, i) =>
      map.columns.map((column, j) => {
        const cell = map.cells[i]?.[j];
        return (
          cell &&
          wordCell(cell, metric, `${valueText(choice.rows, row)}, ${valueText(choice.columns, column)}`)
        );
      }),
    );
    const corner = `${choice.columns.label} →\n${choice.rows.label} ↓`;
    this.grid.show([corner, map.rows, map.columns, cells], () => this.table(corner, map, cells));
    const key = keyOf(map, choice, metric);
    const [low, high, notes] = key;
    this.key.show(key, () => [
      element('span', {}, low, element('span', { class: 'ramp' }), high),
      element('span', {}, notes),
    ]);
  }

  private drawOptions({ dimensions }: ChartModel, { rows, columns, filter, isPerProblem }: HeatChoice): void {
    const { choose, choices } = this.page;
    const fixed = dimensions
      .filter(({ id }) => filter.has(id))
      .map((dimension): Option => ({
        kind: 'dropdown',
        label: dimension.label,
        values: listedValues(dimension, filter.get(dimension.id)),
        chosen: filter.get(dimension.id) ?? '',
        onChange: (value) => choose({ heatAt: new Map(choices.heatAt).set(dimension.id, value) }),
      }));
    this.options.show([
      dimensionOption('Rows', dimensions, rows, (id) =>
        choose({ heatRows: id, heatColumns: id === columns.id ? rows.id : columns.id }),
      ),
      dimensions.length > 2 &&
        dimensionOption('Columns', dimensions, columns, (id) =>
          choose({ heatColumns: id, heatRows: id === rows.id ? columns.id : rows.id }),
        ),
      ...fixed,
      hasPointsPerProblem(dimensions) && {
        kind: 'checkbox',
        label: 'Colour within each problem',
        chosen: isPerProblem,
        onChange: (chosen) => choose({ isPerProblem: chosen }),
      },
    ]);
  }

  /** Tab stops at one cell, and the arrows move among them. */
  private table(
    corner: string,
    { rows, columns }: HeatMap,
    cells: readonly (WordedCell | undefined)[][],
  ): HTMLElement {
    const idOf = (row: number, column: number): string => `heat-${row}-${column}`;
    const first = cells.flat().find(Boolean);
    const cellOf = (cell: WordedCell | undefined, row: number, column: number): Content => {
      if (!cell) return false;
      const { text, title, look, strength } = cell;
      const attributes = {
        id: idOf(row, column),
        class: look,
        title,
        'aria-label': title,
        tabindex: cell === first ? '0' : '-1',
      };
      const created = plainButton(attributes, () => this.page.open(cell.index), text);
      created.addEventListener('keydown', (event) => {
        const [down, right] = STEPS[event.key] ?? [];
        if (down === undefined || right === undefined) return;
        event.preventDefault();
        const ahead = Array.from({ length: MAX_HEAT_SIDE }, (_, i) =>
          idOf(row + (i + 1) * down, column + (i + 1) * right),
        );
        ahead
          .map((id) => document.getElementById(id))
          .find(Boolean)
          ?.focus();
      });
      created.addEventListener('focus', () => {
        this.grid.root.querySelector('[tabindex="0"]')?.setAttribute('tabindex', '-1');
        created.tabIndex = 0;
      });
      return withVariables(created, { strength });
    };
    const [rowLabel, columnLabel] = [tickLabeller(rows), tickLabeller(columns)];
    return element(
      'table',
      { class: 'heat' },
      element(
        'tr',
        {},
        element('th', { class: 'corner' }, corner),
        columns.map((value) => element('th', { scope: 'col' }, columnLabel(value))),
      ),
      rows.map((value, row) =>
        element(
          'tr',
          {},
          element('th', { scope: 'row' }, rowLabel(value)),
          cells[row]?.map((cell, column) => element('td', {}, cellOf(cell, row, column))),
        ),
      ),
    );
  }
}
