// Finds which axes change the problem. Each of their combinations is tuned by itself.
import { Failure } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { isSound } from '../../core/sweep/points';
import { isOneProblem, tasksOf } from '../../core/sweep/problems';
import { META } from '../../core/tuning/proposing/tritonSource';
import { combinationsOf, neighboursOf, sizeOf, type Combination } from '../../core/tuning/space';
import type { Axes } from './axes';
import type { Allowance } from './budget';
import type { Trial, Trials } from './trials';

export const MAX_PROBLEMS = 64;
/** How many of an axis's other values are tried for one that compiles. */
const TRIES = 3;

/** For each axis that sets the problem, the index of its value. */
export type Problem = ReadonlyMap<number, number>;

export const isAt = (problem: Problem, combination: Combination): boolean =>
  [...problem].every(([axis, index]) => combination[axis] === index);

/** If only scalar arguments differ, the two solve the same problem when their outputs are the same. */
export function differenceOf(a: Result, b: Result): 'none' | 'scalars' | 'problem' {
  const tasks = [...tasksOf([a, b]).values()];
  if (isOneProblem(tasks)) return 'none';
  return isOneProblem(tasks.map((task) => ({ ...task, scalars: '' }))) ? 'scalars' : 'problem';
}

interface Probing {
  readonly axes: Axes;
  readonly trials: Trials;
  readonly start: Trial;
  readonly allowance: Allowance;
}

/** Another output is no fault here, since it may be another problem's, so the point keeps no verdict. */
async function matchesStart(trial: Trial, { trials, start }: Probing): Promise<boolean> {
  const { measurement } = trial.point.stages;
  const { output } = await trials.compare(trial, start, true);
  trial.point.add({ measurement, baseline: undefined });
  return output?.verdict === 'match';
}

/**
 * An axis that changes only scalar arguments is tuned if any of the values tried gives the start's output, since
 * one value may simply be wrong. Undefined if the budget does not suffice to find out.
 */
async function changesProblem(axis: number, probing: Probing): Promise<boolean | undefined> {
  const { axes, trials, start, allowance } = probing;
  const others = neighboursOf(axes.values, start.combination).filter(
    (each) => each[axis] !== start.combination[axis],
  );
  const kept = await axes.pointsAt(others);
  const timeIfAllowed = async (trial: Trial): Promise<boolean> => {
    if (allowance.remaining(trials.tried.size) === 0) return false;
    await trials.time(trial, { withReference: false, isBrief: true });
    return true;
  };
  let hasOtherOutput = false;
  for (const combination of others.filter((_, i) => kept[i]?.isKept).slice(0, TRIES)) {
    if (allowance.isOverdue) return undefined;
    const trial = await trials.begin(combination);
    if (!trial) continue;
    await trial.compiled;
    // A Python call's arguments are known only once it has run.
    if (!trial.point.stages.preparation && !(await timeIfAllowed(trial))) return undefined;
    if (!trial.point.result.launch) continue;
    const difference = differenceOf(start.point.result, trial.point.result);
    if (difference !== 'scalars') return difference === 'problem';
    if (!trials.tried.has(trial) && !(await timeIfAllowed(trial))) return undefined;
    if (!isSound(trial.point.result)) continue;
    if (await matchesStart(trial, probing)) return false;
    hasOtherOutput = true;
  }
  return hasOtherOutput;
}

/** Gives every combination of the axes whose indices are in `setting`. */
export function listProblems(valuesOfAxes: Axes['values'], setting: readonly number[]): Problem[] {
  const values = setting.map((axis) => valuesOfAxes[axis] ?? []);
  if (sizeOf(values) > MAX_PROBLEMS)
    throw new Failure(
      'input',
      `A tuning may have ${MAX_PROBLEMS} problem sizes at most.`,
      'Give the axes that set the size fewer values.',
    );
  return Array.from(
    combinationsOf(values),
    (indices) => new Map(setting.map((axis, i) => [axis, indices[i] ?? 0])),
  );
}

/**
 * An axis sets the problem if changing it alone changes the inputs or the work. The answer is `only-sizes` if no
 * other axis has two values, and `unknown` if the budget ran out first.
 */
export async function problemsOf(probing: Probing): Promise<Problem[] | 'only-sizes' | 'unknown'> {
  const { axes } = probing;
  const setting: number[] = [];
  for (const [axis, name] of axes.names.entries()) {
    // A `meta.NAME` replaces a Triton kernel's setting, and cannot change its arguments.
    const changes = !name.startsWith(META) && (await changesProblem(axis, probing));
    if (changes === undefined) return 'unknown';
    if (changes) setting.push(axis);
  }
  if (axes.values.every((values, axis) => values.length < 2 || setting.includes(axis))) return 'only-sizes';
  return listProblems(axes.values, setting);
}
