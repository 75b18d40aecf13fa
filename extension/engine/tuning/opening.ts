// All that precedes the search: the axes, the starting point and the problem sizes.
import { Failure } from '../../core/result/failure';
import { isSound } from '../../core/sweep/points';
import { hasAxis } from '../../core/sweep/pointValues';
import type { Benchmark } from '../backends/backend';
import type { PrepareRequest } from '../backends/prepared';
import type { PointRecord } from '../sweep/points';
import { Axes } from './axes';
import type { Allowance } from './budget';
import { problemsOf, type Problem } from './problems';
import { Trials, type Trial } from './trials';
import { hasReference } from './verifying';

export interface Opening {
  /** With its launch and all its axes. */
  readonly benchmark: Benchmark;
  readonly proposed: readonly string[];
  readonly axes: Axes;
  readonly trials: Trials;
  /** The point that Benchmark would run. */
  readonly start: Trial;
  /** There are none if the start gives nothing to compare with. */
  readonly problems: readonly Problem[];
  /** False if the budget ran out before each axis was tried. The only problem is then the start by itself. */
  readonly areProblemsKnown: boolean;
}

export interface OpeningRequest {
  readonly request: PrepareRequest;
  readonly allowance: Allowance;
  readonly onChange: (point: PointRecord) => void;
}

export function unusableStart({ point: { result, stages } }: Trial): Failure | undefined {
  if (isSound(result) || hasReference(result)) return undefined;
  const cause = `The starting point gives nothing to compare with. ${result.message}`;
  const namesReference = stages.benchmark.assignments().some(({ name }) => name === 'reference');
  const remedy = `Put values that work first in each axis${namesReference ? '' : ', or give the annotation a `reference`'}.`;
  return result.status === 'not-timed' && result.problem
    ? new Failure(result.problem.kind, result.problem.cause, result.problem.remedy)
    : new Failure(result.problem?.kind ?? 'fault', cause, remedy);
}

/** Undefined if the axes only set the problem. */
async function openAxes(
  benchmark: Benchmark,
  { request, allowance, onChange }: OpeningRequest,
): Promise<Omit<Opening, 'proposed'> | undefined> {
  const axes = await Axes.of(benchmark, request);
  const trials = new Trials(axes, request, onChange);
  const start = await trials.firstOf(new Map());
  if (!start) throw new Failure('input', '`where` drops every combination.', 'Loosen it.');
  await trials.timeStart(start);
  const problems = unusableStart(start) ? [] : await problemsOf({ axes, trials, start, allowance });
  if (problems === 'only-sizes') return undefined;
  // An axis that may set the problem must not be tuned, so every axis stays at the start's value.
  const onlyStart = new Map(start.combination.entries());
  return {
    benchmark,
    axes,
    trials,
    start,
    problems: problems === 'unknown' ? [onlyStart] : problems,
    areProblemsKnown: problems !== 'unknown',
  };
}

/** Axes are proposed if the benchmark has none, or only those that set the problem. Call it after `findLaunch`. */
export async function openTuning(benchmark: Benchmark, opening: OpeningRequest): Promise<Opening> {
  const { request } = opening;
  const name = `\`${benchmark.kernel.name}\``;
  if (!benchmark.abilities().hasLaunch)
    throw new Failure(
      'needs-launch',
      `No launch was found for ${name}.`,
      'Benchmark it first, which offers ways to get one.',
    );
  const hasAxes = benchmark.hasAxes() || (benchmark.overrides ?? []).some(hasAxis);
  const own = hasAxes ? await openAxes(benchmark, opening) : undefined;
  if (own) return { ...own, proposed: [] };

  const tunable = (await benchmark.withTunableLaunch?.(request)) ?? benchmark;
  const proposed = (await tunable.proposeAxes?.(request)) ?? [];
  const opened =
    proposed.length > 0 &&
    (await openAxes(await tunable.withOverrides(proposed).findLaunch(request), opening));
  if (opened) return { ...opened, proposed };
  throw new Failure(
    'input',
    `Nothing to tune was found in ${name}${hasAxes ? ', whose axes only change the problem' : ''}.`,
    'List the values to try in its annotation, as in `block = sweep(128, 256)`.',
  );
}
