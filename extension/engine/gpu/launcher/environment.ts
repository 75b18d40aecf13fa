// A process on a node gets the node's environment, where the scheduler has chosen the GPU, with our changes.
import { delimiter } from 'node:path';
import type { Changes } from '../../../core/protocol/agent';
import type { Environment } from '../../system/environment';

const FOLDER_LISTS = ['PATH', 'PYTHONPATH', 'LD_LIBRARY_PATH', 'LD_PRELOAD'];

const foldersIn = (list = ''): string[] => list.split(delimiter).filter(Boolean);

function changeOf(name: string, own: string | undefined, wanted: string | undefined): Changes[string] {
  if (wanted === undefined || !FOLDER_LISTS.includes(name)) return wanted ?? null;
  const at = own ? wanted.indexOf(own) : wanted.length;
  if (at < 0) return wanted;
  return { before: foldersIn(wanted.slice(0, at)), after: foldersIn(wanted.slice(at + (own ?? '').length)) };
}

/** The `fixed` variables are sent even if they are unchanged here, because the node's may differ. */
export function changesBetween(own: Environment, wanted: Environment, fixed: readonly string[]): Changes {
  return Object.fromEntries(
    Object.keys({ ...own, ...wanted })
      .filter((name) => own[name] !== wanted[name] || fixed.includes(name))
      .map((name) => [name, changeOf(name, own[name], wanted[name])]),
  );
}

export function withChanges(environment: Environment, changes: Changes): Environment {
  const changed = Object.entries(changes).map(([name, change]): [string, string | undefined] => [
    name,
    change === null || typeof change === 'string'
      ? (change ?? undefined)
      : [...change.before, ...foldersIn(environment[name]), ...change.after].join(delimiter),
  ]);
  return { ...environment, ...Object.fromEntries(changed) };
}
