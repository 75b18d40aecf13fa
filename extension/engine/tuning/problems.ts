// Finds which axes change the problem. Each of their combinations is tuned by itself.
import { Failure } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { isSound } from '../../core/sweep/points';
import { isOneProblem, tasksOf } from '../../core/sweep/problems';
import { combinationsOf, neighboursOf, sizeOf } from '../../core/tuning/space';
import type { Axes } from './axes';
import type { Trial, Trials } from './trials';

const MAX_PROBLEMS = 64;
/** How many of an axis's other values are tried for one that compiles. */
const TRIES = 3;
/** These replace a kernel's own settings, and no argument. */
const ONLY_TUNING = /^meta\./;

/** For each axis that sets the problem, the index of its value. */
export type Problem = ReadonlyMap<number, number>;

/** If only scalar arguments differ, the two solve the same problem when their outputs are the same. */
export function differenceOf(a: Result, b: Result): 'none' | 'scalars' | 'problem' {
  const tasks = [...tasksOf([a, b]).values()];
  if (isOneProblem(tasks)) return 'none';
  return isOneProblem(tasks.map((task) => ({ ...task, scalars: '' }))) ? 'scalars' : 'problem';
}

async function changesProblem(axis: number, axes: Axes, trials: Trials, start: Trial): Promise<boolean> {
  const others = neighboursOf(axes.values, start.combination).filter(
    (each) => each[axis] !== start.combination[axis],
  );
  const kept = await axes.pointsAt(others);
  for (const combination of others.filter((_, i) => kept[i]?.isKept).slice(0, TRIES)) {
    const trial = await trials.begin(combination);
    if (!trial) continue;
    const time = (): Promise<void> => trials.time(trial, { withReference: false, isBrief: true });
    await trial.compiled;
    // A Python call's arguments are known only once it has run.
    if (!trial.point.stages.preparation) await time();
    if (!trial.point.result.launch) continue;
    const difference = differenceOf(start.point.result, trial.point.result);
    if (difference !== 'scalars') return difference === 'problem';
    if (!trial.point.stages.measurement) await time();
    if (isSound(trial.point.result))
      return (await trials.compare(trial, start, true)).output?.verdict !== 'match';
  }
  return false;
}

/** An axis sets the problem if changing it alone changes the inputs or the work. Undefined if no other axis has two values. */
export async function problemsOf(axes: Axes, trials: Trials, start: Trial): Promise<Problem[] | undefined> {
  const setting: number[] = [];
  for (const [axis, name] of axes.names.entries())
    if (!ONLY_TUNING.test(name) && (await changesProblem(axis, axes, trials, start))) setting.push(axis);
  if (axes.values.every((values, axis) => values.length < 2 || setting.includes(axis))) return undefined;
  const values = setting.map((axis) => axes.values[axis] ?? []);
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
