// Turns a sweep and the reader's choices into what the charts draw.
import type { Result, Variable } from '../result/result';
import { baselinesOf, type Baseline } from './baselines';
import { dimensionsOf, KERNEL_DIMENSION, passes, type Dimension, type Filter } from './dimensions';
import type { HeatChoice } from './heatMap';
import { metricsOf, readPoint, readReference, type Measure, type Metric, type Reading } from './metrics';
import { isSound } from './points';
import { canBeLog, suitsLogX, suitsLogY } from './scales';
import { linesOf, NO_X, referenceLinesOf, type Line } from './series';
import type { Sweep } from './sweep';

export const MAX_LINES = 150;

/** A choice that is absent or not on offer gets a default. Dimensions are named by their ids. */
export interface Choices {
  metric?: string;
  baseline?: string;
  x?: string;
  isLogX?: boolean | undefined;
  isLogY?: boolean | undefined;
  colourBy?: string;
  readonly only: Map<string, string>;
  heatRows?: string;
  heatColumns?: string;
  isPerProblem?: boolean | undefined;
  heatAt: Filter;
}

export function noChoices(): Choices {
  return { only: new Map(), heatAt: new Map() };
}

export interface Mark {
  readonly x: Variable;
  readonly index: number;
  readonly result: Result;
  /** None for a point that failed, or has no value of this metric. */
  readonly reading: Reading | undefined;
}

export interface Series {
  readonly line: Line;
  /** In the order of x. */
  readonly marks: readonly Mark[];
}

export interface ChartModel {
  readonly dimensions: readonly Dimension[];
  readonly axes: readonly Dimension[];
  /** The dimension along x. Undefined if only kernels are compared, which a bar chart shows. */
  readonly x: Dimension | undefined;
  readonly metrics: readonly Metric[];
  readonly baselines: readonly Baseline[];
  readonly measure: Measure;
  readonly filter: Filter;
  /** The references come last. */
  readonly series: readonly Series[];
  readonly linesLeftOut: number;
  readonly isLogX: boolean;
  readonly isLogY: boolean;
}

const withId = (dimensions: readonly Dimension[], id?: string): Dimension | undefined =>
  dimensions.find((dimension) => dimension.id === id);

function defaultX(axes: readonly Dimension[]): Dimension | undefined {
  const problems = axes.filter(({ setsProblem }) => setsProblem);
  return problems.find(({ isNumeric }) => isNumeric) ?? problems[0] ?? axes[0];
}

function seriesOf(line: Line, measure: Measure, order: ReadonlyMap<Variable, number>): Series {
  const read = line.isReference ? readReference : readPoint;
  const marks = [...line.byX]
    .sort(([a], [b]) => (order.get(a) ?? 0) - (order.get(b) ?? 0))
    .map(([x, [index, result]]) => ({ x, index, result, reading: read(result, measure, x) }));
  return { line, marks };
}

export function chartModelOf(sweep: Sweep, choices: Choices): ChartModel {
  const dimensions = dimensionsOf(sweep);
  const axes = dimensions.filter(({ id }) => id !== KERNEL_DIMENSION);
  const x = withId(axes, choices.x) ?? defaultX(axes);
  const all = linesOf(sweep.results, dimensions, x);
  const baselines = baselinesOf(all, dimensions, x);
  const metrics = metricsOf(sweep.results, baselines);
  const measure: Measure = {
    metric: metrics.find((metric) => metric === choices.metric) ?? 'Time',
    baseline: baselines.find(({ label }) => label === choices.baseline) ?? baselines[0],
  };
  const filter = new Map([...choices.only].filter(([id]) => id !== x?.id));
  const passing = all.filter(({ first }) => passes(first, dimensions, filter));
  const lines = x ? passing.slice(0, MAX_LINES) : passing;
  const order = new Map((x?.values ?? [NO_X]).map((value, i) => [value, i]));
  const series = [...lines, ...referenceLinesOf(lines)].map((line) => seriesOf(line, measure, order));
  const values = series.flatMap(({ marks }) => marks.flatMap(({ reading }) => reading?.value ?? []));
  return {
    dimensions,
    axes,
    x,
    metrics,
    baselines,
    measure,
    filter,
    series,
    linesLeftOut: passing.length - lines.length,
    isLogX: x !== undefined && canBeLog(x.values) && (choices.isLogX ?? suitsLogX(x.values)),
    isLogY: choices.isLogY ?? (measure.metric === 'Time' && suitsLogY(values)),
  };
}

/**
 * The heat map's rows, columns and filter, or undefined with fewer than two dimensions. With three or more,
 * the defaults are the tuning dimensions. Each other dimension defaults to its last value that has a point,
 * which for a size is the largest.
 */
export function heatChoiceOf(
  { results }: Sweep,
  { dimensions, axes, measure }: ChartModel,
  choices: Choices,
): HeatChoice | undefined {
  const tuning = axes.filter(({ setsProblem }) => !setsProblem);
  const preferred = [
    ...(tuning.length >= 2 ? tuning : []),
    ...[defaultX(axes) ?? []].flat(),
    ...tuning,
    ...dimensions,
  ];
  const rows = withId(dimensions, choices.heatRows) ?? preferred.find(({ id }) => id !== choices.heatColumns);
  const rest = preferred.filter((dimension) => dimension !== rows);
  const columns = withId(rest, choices.heatColumns) ?? rest[0];
  if (!rows || !columns) return undefined;
  const filter = new Map<string, string>();
  let left = results.filter(isSound);
  for (const dimension of dimensions.filter((any) => any !== rows && any !== columns)) {
    const present = new Set(left.map(dimension.of));
    const fallback = dimension.values.findLast((value) => present.has(value)) ?? dimension.values[0];
    filter.set(dimension.id, choices.heatAt.get(dimension.id) ?? String(fallback));
    left = left.filter((result) => passes(result, [dimension], filter));
  }
  const isPerProblem = hasPointsPerProblem(dimensions) && (choices.isPerProblem ?? measure.metric === 'Time');
  return { rows, columns, filter, isPerProblem };
}

/** Whether there are several problems, each with several points. */
export function hasPointsPerProblem(dimensions: readonly Dimension[]): boolean {
  return new Set(dimensions.map(({ setsProblem }) => setsProblem)).size === 2;
}
