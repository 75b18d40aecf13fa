// All that precedes the search: the launch, the axes, the starting point and the problem sizes.
import { Failure } from '../../core/result/failure';
import { isSound } from '../../core/sweep/points';
import { hasAxis } from '../../core/sweep/pointValues';
import type { Benchmark } from '../backends/backend';
import type { PrepareRequest } from '../backends/prepared';
import type { PointRecord } from '../sweep/points';
import { Axes } from './axes';
import { problemsOf, type Problem } from './problems';
import { Trials, type Trial } from './trials';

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
}

export function unusableStart({ point: { result } }: Trial): Failure | undefined {
  if (isSound(result) || (result.reference && !result.reference.problem)) return undefined;
  const cause = `The starting point gives nothing to compare with. ${result.message}`;
  const remedy = 'Put values that work first in each axis, or give the annotation a `reference`.';
  return result.status === 'not-timed' && result.problem
    ? new Failure(result.problem.kind, result.problem.cause, result.problem.remedy)
    : new Failure(result.problem?.kind ?? 'fault', cause, remedy);
}

/** Undefined if the axes only set the problem. */
async function openAxes(
  benchmark: Benchmark,
  request: PrepareRequest,
  onChange: (point: PointRecord) => void,
): Promise<Omit<Opening, 'proposed'> | undefined> {
  const axes = await Axes.of(benchmark, request);
  const trials = new Trials(axes, request, onChange);
  const start = await trials.startOf(new Map());
  if (!start) throw new Failure('input', '`where` drops every combination.', 'Loosen it.');
  const problems = unusableStart(start) ? [] : await problemsOf(axes, trials, start);
  return problems && { benchmark, axes, trials, start, problems };
}

/** Axes are proposed if the benchmark has none, or only those that set the problem. */
export async function openTuning(
  given: Benchmark,
  request: PrepareRequest,
  onChange: (point: PointRecord) => void,
): Promise<Opening> {
  const name = `\`${given.kernel.name}\``;
  const [error] = given.case.errors;
  if (error) throw new Failure('input', 'The annotation has an error.', error.message);
  const benchmark = await given.findLaunch(request);
  if (!benchmark.abilities().hasLaunch)
    throw new Failure(
      'needs-launch',
      `No launch was found for ${name}.`,
      'Benchmark it first, which offers ways to get one.',
    );
  const hasAxes = benchmark.hasAxes() || (benchmark.overrides ?? []).some(hasAxis);
  const own = hasAxes ? await openAxes(benchmark, request, onChange) : undefined;
  if (own) return { ...own, proposed: [] };

  const proposed = (await benchmark.proposeAxes?.(request)) ?? [];
  const opened =
    proposed.length > 0 &&
    (await openAxes(await benchmark.withOverrides(proposed).findLaunch(request), request, onChange));
  if (opened) return { ...opened, proposed };
  throw new Failure(
    'input',
    `Nothing to tune was found in ${name}${hasAxes ? ', whose axes only change the problem' : ''}.`,
    'List the values to try in its annotation, as in `block = sweep(128, 256)`.',
  );
}
