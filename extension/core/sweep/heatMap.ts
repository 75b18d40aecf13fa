import type { Result, Variable } from '../result/result';
import { passes, problemKey, type Dimension, type Filter } from './dimensions';
import { readPoint, type Measure, type Reading } from './metrics';

export const MAX_HEAT_SIDE = 48;

/** The scale reaches at least this far down, so that noise does not look like a difference. */
const MAX_SCALE_START = 0.8;

export interface HeatChoice {
  readonly rows: Dimension;
  readonly columns: Dimension;
  /** A value of each other dimension. */
  readonly filter: Filter;
  /** Whether a cell is compared with the best of its own problem, instead of the best of the whole sweep. */
  readonly isPerProblem: boolean;
}

export interface HeatCell {
  readonly index: number;
  readonly result: Result;
  readonly reading: Reading | undefined;
  /** The cell's speed or rate as a share of the best one. Only sound readings have a share. */
  readonly share: number | undefined;
  /** Its place on the colour scale, from 0 to 1. */
  readonly strength: number | undefined;
}

export interface HeatMap {
  readonly rows: readonly Variable[];
  readonly columns: readonly Variable[];
  /** By row, then column. */
  readonly cells: readonly (readonly (HeatCell | undefined)[])[];
  /** The share at which the scale starts. It is logarithmic. */
  readonly leastShare: number;
}

/** At most `MAX_HEAT_SIDE` of the values, evenly spread and including both ends. */
function thinned(values: readonly Variable[]): readonly Variable[] {
  if (values.length <= MAX_HEAT_SIDE) return values;
  const step = (values.length - 1) / (MAX_HEAT_SIDE - 1);
  return Array.from({ length: MAX_HEAT_SIDE }, (_, i) => values[Math.round(i * step)] ?? '');
}

export function heatMapOf(
  results: readonly Result[],
  dimensions: readonly Dimension[],
  measure: Measure,
  choice: HeatChoice,
): HeatMap {
  const [rows, columns] = [thinned(choice.rows.values), thinned(choice.columns.values)];
  const tops = new Map<string, number>();
  const points = results.map((result, index) => {
    const reading = readPoint(result, measure);
    const isSound = reading?.kind === 'sound' && reading.value > 0;
    const score = isSound ? (measure.metric === 'Time' ? 1 / reading.value : reading.value) : undefined;
    const problem = choice.isPerProblem ? problemKey(result, dimensions) : '';
    if (score !== undefined) tops.set(problem, Math.max(score, tops.get(problem) ?? 0));
    return { index, result, reading, score, problem };
  });
  const grid = rows.map(() => columns.map((): Omit<HeatCell, 'strength'> | undefined => undefined));
  const placesIn = (values: readonly Variable[], value: Variable | undefined): number[] =>
    value === undefined ? [...values.keys()] : [values.indexOf(value)].filter((place) => place >= 0);
  for (const { index, result, reading, score, problem } of points) {
    if (!passes(result, dimensions, choice.filter)) continue;
    const share = score === undefined ? undefined : score / (tops.get(problem) ?? score);
    for (const row of placesIn(rows, choice.rows.of(result)))
      for (const column of placesIn(columns, choice.columns.of(result)))
        grid[row]?.splice(column, 1, { index, result, reading, share });
  }
  const leastShare = Math.min(MAX_SCALE_START, ...grid.flat().map((cell) => cell?.share ?? 1));
  const strengthOf = (share?: number): number | undefined =>
    share === undefined ? undefined : 1 - Math.log(share) / Math.log(leastShare);
  const cells = grid.map((row) => row.map((cell) => cell && { ...cell, strength: strengthOf(cell.share) }));
  return { rows, columns, cells, leastShare };
}
