// What earlier tunings and benchmarks of a kernel have shown.
import * as z from 'zod/mini';
import { isSound } from '../../core/history/record';
import { variableSchema, type Variable } from '../../core/result/result';
import { keyOf, type Combination } from '../../core/tuning/space';
import { ownerOf, type Benchmark } from '../backends/backend';
import type { StageRequest } from '../gpu/services';
import { digestOf } from '../store/cache';
import type { Axes } from './axes';
import type { Opening } from './opening';
import { isAt, type Problem } from './problems';
import type { ProblemRequest, ProblemTuning } from './problemTuning';

const HISTORY_RUNS = 20;
/** How many of the best points of earlier runs, and of the other problems, are tried first. */
const PROMISING_COUNT = 3;

const timedSchema = z.object({
  combination: z.array(z.number()),
  at: z.record(z.string(), variableSchema),
  /** Null for a point that failed or was wrong. */
  us: z.nullable(z.number()),
});
type Timed = z.infer<typeof timedSchema>;

const recordSchema = z.object({ conditions: z.string(), trials: z.array(timedSchema) });

export interface EarlierTrials {
  /** The points that were timed with the same code, axes, settings and GPU. They are not tried again. */
  readonly timed: readonly Timed[];
  /** The variables of points that were fast in any earlier tuning or run, from the fastest. */
  readonly promising: readonly Record<string, Variable>[];
}

const entryOf = (benchmark: Benchmark): string => digestOf(['tuning', ownerOf(benchmark)]);

/** A digest of all that the times depend on. */
export function conditionsOf(
  { benchmark, axes, start }: Opening,
  { settings, folder }: StageRequest,
): string {
  const { environment, timing, dependencies } = start.point.result;
  const fingerprint = benchmark.source.fingerprinter(settings, folder)(benchmark.kernel);
  return digestOf([
    fingerprint,
    benchmark.overrides,
    axes.values,
    environment.gpu?.name,
    timing?.mode,
    dependencies,
  ]);
}

export async function readEarlierTrials(
  benchmark: Benchmark,
  conditions: string,
  { services }: StageRequest,
): Promise<EarlierTrials> {
  const { record } = services.cache.read(entryOf(benchmark), recordSchema) ?? {};
  const fastest = (record?.trials ?? [])
    .filter(({ us }) => us !== null)
    .sort((a, b) => (a.us ?? 0) - (b.us ?? 0));
  const { history } = services.shared;
  const { runs } = await history.list(ownerOf(benchmark), { count: HISTORY_RUNS });
  // A run that has been deleted meanwhile only costs a hint.
  const read = await Promise.allSettled(
    runs.filter(isSound).map(({ id }) => history.read(ownerOf(benchmark), id)),
  );
  const results = read
    .flatMap((each) => (each.status === 'fulfilled' ? [each.value.result] : []))
    .sort((a, b) => (a.timing?.medianUs ?? 0) - (b.timing?.medianUs ?? 0));
  return {
    timed: record?.conditions === conditions ? record.trials : [],
    promising: [...fastest.map(({ at }) => at), ...results.map(({ variables }) => variables)],
  };
}

export function keepTrials(
  benchmark: Benchmark,
  conditions: string,
  trials: readonly Timed[],
  { services: { cache } }: StageRequest,
): Promise<void> {
  return cache.withScratch((scratch) => cache.publish(scratch, entryOf(benchmark), { conditions, trials }));
}

/** What a problem's search starts from: the times that still hold, and the points that were fast before. */
export function hintsFor(
  axes: Axes,
  problem: Problem,
  known: EarlierTrials,
  tunings: readonly ProblemTuning[],
): Pick<ProblemRequest, 'earlier' | 'promising'> {
  const earlier = known.timed
    .filter(({ combination }) => isAt(problem, combination))
    .map(({ combination, us }) => ({ combination, us: us ?? Infinity }));
  const fastest = earlier
    .filter(({ us }) => us < Infinity)
    .sort((a, b) => a.us - b.us)
    .map(({ combination }) => combination);
  const winners = tunings
    .flatMap(({ leader }) => (leader ? [leader.point.result.point?.at ?? {}] : []))
    .reverse();
  const mapped = (all: EarlierTrials['promising']): Combination[] =>
    all.flatMap((variables) => [axes.combinationOf(variables, problem)].filter((each) => each !== undefined));
  const firstFew = (all: Combination[]): [string, Combination][] =>
    [...new Map(all.map((each) => [keyOf(each), each]))].slice(0, PROMISING_COUNT);
  return {
    earlier,
    promising: [
      ...new Map([
        ...firstFew([...fastest, ...mapped(known.promising)]),
        ...firstFew(mapped(winners)),
      ]).values(),
    ],
  };
}

export function timedSoFar(axes: Axes, known: EarlierTrials, tunings: readonly ProblemTuning[]): Timed[] {
  const all = new Map(known.timed.map((each) => [keyOf(each.combination), each]));
  // A point that the machine could not time may run later.
  const untimed = new Set(
    tunings
      .flatMap(({ timed }) => [...timed])
      .filter(({ point }) => point.result.status === 'not-timed')
      .map(({ combination }) => keyOf(combination)),
  );
  for (const [key, { combination, us }] of tunings.flatMap(({ times }) => [...times])) {
    if (untimed.has(key)) continue;
    const at = Object.fromEntries(
      axes.names.map((name, axis) => [name, axes.values[axis]?.[combination[axis] ?? 0] ?? '']),
    );
    all.set(key, { combination: [...combination], at, us: us < Infinity ? us : null });
  }
  return [...all.values()];
}
