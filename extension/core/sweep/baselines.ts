import { groupBy } from '../aggregation';
import type { Result, Timing, Variable } from '../result/result';
import { problemKey, type Dimension } from './dimensions';
import { hasRates } from './points';
import { NO_X, type Line } from './series';

/** More would be of no use in a list. */
const MAX_CHOICES = 100;

/** What a speed-up is measured against. */
export interface Baseline {
  readonly label: string;
  readonly isReference: boolean;
  /**
   * The time to compare a result with, at a place along x. It is always sound and above the timer's
   * resolution.
   */
  readonly timingFor: (result: Result, x?: Variable) => Timing | undefined;
}

const REFERENCE: Baseline = {
  label: 'the reference',
  isReference: true,
  timingFor: ({ reference }) => (reference?.timing?.belowUs === undefined ? reference?.timing : undefined),
};

/**
 * The baselines on offer: each point's reference, then each configuration on the same problem, then each
 * line.
 */
export function baselinesOf(
  lines: readonly Line[],
  dimensions: readonly Dimension[],
  x?: Dimension,
): Baseline[] {
  const others = dimensions.filter((dimension) => dimension !== x);
  const over = (label: string, lineFor: (result: Result) => Line | undefined): Baseline => ({
    label,
    isReference: false,
    timingFor: (result, at = x ? x.of(result) : NO_X) => {
      const base = at === undefined ? undefined : lineFor(result)?.byX.get(at)?.[1];
      return base && hasRates(base) ? base.timing : undefined;
    },
  });
  const configurations = [...groupBy(lines, ({ configuration }) => configuration)];
  const acrossProblems = configurations
    .filter(([, { length }]) => length > 1 && configurations.length > 1)
    .slice(0, MAX_CHOICES)
    .map(([label, own]) => {
      const byProblem = new Map(own.map((line) => [line.problem, line]));
      return over(`${label}, on the same problem`, (result) => byProblem.get(problemKey(result, others)));
    });
  const hasReference = lines.some(({ byX }) =>
    [...byX.values()].some(([, { reference }]) => reference?.timing),
  );
  return [
    ...(hasReference ? [REFERENCE] : []),
    ...acrossProblems,
    ...(lines.length > 1 ? lines.slice(0, MAX_CHOICES).map((line) => over(line.label, () => line)) : []),
  ];
}
