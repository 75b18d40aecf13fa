// Which points compete, and which of them lead.
import { groupBy } from '../aggregation';
import type { Result, Warning } from '../result/result';
import { isWithinNoise } from '../statistics/comparison';
import { isSound, kernelKey, valueAt } from './points';
import { isOneProblem, tasksOf, type Task } from './problems';
import type { Axis } from './sweep';

/** The indices of the results, in groups that each solve one problem. */
export function groupByProblem(results: readonly Result[], axes: readonly Axis[]): number[][] {
  const sizeOf = (result: Result): string =>
    JSON.stringify(axes.map(({ name, setsProblem }) => setsProblem && valueAt(result, name)));
  const tasks = tasksOf(results);
  const groups: { indices: number[]; tasks: Task[] }[] = [];
  const entries = results.map((result, index) => ({ result, index }));
  for (const ofSize of groupBy(entries, ({ result }) => sizeOf(result)).values()) {
    const first = groups.length;
    for (const own of groupBy(ofSize, ({ result }) => kernelKey(result)).values()) {
      const indices = own.map(({ index }) => index);
      const added = own.flatMap(({ result }) => tasks.get(result) ?? []);
      const sameProblem = groups
        .slice(first)
        .find(
          (group) => added.length > 0 && group.tasks.length > 0 && isOneProblem([...group.tasks, ...added]),
        );
      sameProblem?.indices.push(...indices);
      sameProblem?.tasks.push(...added);
      if (!sameProblem) groups.push({ indices, tasks: added });
    }
  }
  return groups.map(({ indices }) => indices);
}

const SHORTFALLS: readonly Warning['kind'][] = ['wrote-nothing', 'partly-written', 'nan-output'];

/**
 * How strongly a point is suspected of being fast because it does less work. Only the least suspect points of
 * a group can win.
 */
function suspicionOf({ warnings, output, reference }: Result, hasMatch: boolean): number {
  if (warnings.some(({ kind }) => kind === 'uneven-work')) return 2;
  if (output.verdict === 'match') return 0;
  const shortfall = SHORTFALLS.findIndex((kind) => warnings.some((warning) => warning.kind === kind));
  if (shortfall >= 0) return shortfall === 0 ? 3 : 2;
  return reference && hasMatch ? 1 : 0;
}

/** The points that may win, fastest first. */
export function eligiblePointsOf(group: readonly Result[]): Result[] {
  const hasMatch = group.some(({ output }) => output.verdict === 'match');
  const sound = group.filter((result) => isSound(result) && suspicionOf(result, hasMatch) < 3);
  const least = Math.min(...sound.map((result) => suspicionOf(result, hasMatch)));
  return sound
    .filter((result) => suspicionOf(result, hasMatch) === least)
    .sort((a, b) => (a.timing?.medianUs ?? 0) - (b.timing?.medianUs ?? 0));
}

export function isTie({ timing: a }: Result, { timing: b }: Result): boolean {
  return a !== undefined && b !== undefined && isWithinNoise(a, b);
}
