// Finds a baseline in the history.
import { conditionsOf, differencesOf } from '../../../core/compare/differences';
import { isSound, type Kept } from '../../../core/history/record';
import { Failure } from '../../../core/result/failure';
import { ownerOf } from '../../backends/backend';
import type { BaselineRun } from '../../backends/prepared';
import type { BaselineChoice, ComparedRun } from './comparing';

/** The previous run is the latest whose time counts, under the same conditions if there is one. */
export async function findKeptRun(
  { services, prepared: { benchmark }, result }: ComparedRun,
  choice: Exclude<BaselineChoice, { kind: 'revision' | 'kernel' }>,
): Promise<{ kind: 'previous' | 'pinned' | 'run'; id: string; notices: string[] } | undefined> {
  if (choice.kind === 'run') return { ...choice, notices: [] };
  const conditions = conditionsOf(result);
  const isWanted = (run: Kept): boolean =>
    isSound(run) && differencesOf(run.conditions, conditions).length === 0;
  const { runs, notices } = await services.shared.history.list(ownerOf(benchmark), { isWanted });
  const pinned = choice.kind === 'previous' ? undefined : runs.find(({ isPinned }) => isPinned);
  const previous = choice.kind === 'pinned' ? undefined : (runs.find(isWanted) ?? runs.find(isSound));
  const found = pinned ?? previous;
  if (found) return { kind: pinned ? 'pinned' : 'previous', id: found.id, notices };
  if (choice.kind === 'latest') return undefined;
  throw choice.kind === 'pinned'
    ? new Failure('input', ['No run is pinned.', ...notices].join(' '), 'Pin one first.')
    : new Failure('input', ['No earlier run has a time that counts.', ...notices].join(' '), 'Run it again.');
}

export async function readKeptRun({ services, prepared }: ComparedRun, id: string): Promise<BaselineRun> {
  const { history } = services.shared;
  const owner = ownerOf(prepared.benchmark);
  const { run, result } = await history.read(owner, id);
  if (!isSound(run)) throw new Failure('input', 'That run has no time that counts.', 'Choose another.');
  try {
    return { result, code: await history.readCode(owner, id), isKept: true, notes: [] };
  } catch (error) {
    return { result, code: { sources: {} }, isKept: true, notes: [(error as Failure).message] };
  }
}
