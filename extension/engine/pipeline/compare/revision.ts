// The files of a checkout as a git revision has them, through its submodules and links.
import { lstatSync, readlinkSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { Failure } from '../../../core/result/failure';
import { fileKindOf } from '../../../core/source/fileKinds';
import { isOrdinaryFile, textsOf, type Change, type Repository } from '../../store/git';
import { realPathOf } from '../../system/files';

/** What it takes to see the checkout as a commit has it. */
export interface Snapshot {
  /** The revision's texts, by path. Any other file is the same as on the disk. */
  readonly texts: Map<string, string>;
  /** The files on the disk that the commit lacks. Git tracks the `added` ones now, and not the `untracked`. */
  readonly added: string[];
  readonly untracked: string[];
  /** The submodules that have changed since, and whose old commit is not here. */
  readonly unknown: string[];
  /** The real path of every file that has changed since. */
  readonly changed: ReadonlySet<string>;
}

export const isWithin = (path: string, folder: string): boolean => `${path}/`.startsWith(`${folder}/`);

/**
 * Gives every way in which a real path may be spelled, through the links that these paths go through. Git
 * knows real paths alone, and a compiler or Python opens a file as it is spelled.
 */
function spellerOf(paths: readonly string[]): (real: string) => string[] {
  const links = new Map<string, string>();
  for (let path of paths) {
    for (let real; !links.has(path) && (real = realPathOf(path)) !== path; path = dirname(path))
      links.set(path, real);
  }
  return (real) => [
    ...new Set([
      real,
      ...[...links].flatMap(([link, target]) =>
        isWithin(real, target) ? link + real.slice(target.length) : [],
      ),
    ]),
  ];
}

/** Where each file, folder and link on the way to these paths really lies. */
function stepsTo(paths: readonly string[]): Set<string> {
  const steps = new Set<string>();
  const pending = new Set(paths);
  for (const path of pending) {
    const step = join(realPathOf(dirname(path)), basename(path));
    steps.add(step);
    pending.add(dirname(path));
    if (lstatSync(step, { throwIfNoEntry: false })?.isSymbolicLink())
      pending.add(resolve(dirname(step), readlinkSync(step)));
  }
  return steps;
}

/** Finds the deleted file that a new one was moved from, if only one deleted file has its name. */
export function originOf(path: string, changes: readonly Change[]): Change | undefined {
  const [moved, another] = changes.filter(
    (old) => old.status === 'D' && isOrdinaryFile(old) && basename(old.path) === basename(path),
  );
  return another ? undefined : moved;
}

/** Reads the revision's text of the file, and of each source or `used` file that has changed since. */
export async function snapshotAt(
  repository: Repository,
  revision: string,
  file: string,
  used: readonly string[],
): Promise<Snapshot> {
  const { changes, unknown } = await repository.changesSince(await repository.commitOf(revision));
  const steps = stepsTo([file, ...used]);
  const link = changes.find(({ mode, path }) => mode === '120000' && steps.has(path));
  if (link)
    throw new Failure(
      'input',
      `The link ${link.path} has changed since ${revision}.`,
      'Compare with the kernel that it led to.',
    );

  const own = realPathOf(file);
  const reals = new Set([own, ...used.map(realPathOf)]);
  const texts = await textsOf(
    changes.filter((change) => isOrdinaryFile(change) && (reals.has(change.path) || fileKindOf(change.path))),
  );
  const top = await repository.top();
  const untracked = await repository.untrackedOf([...reals].filter((path) => isWithin(path, top)));
  const news = changes.flatMap(({ status, path }) => (status === 'A' ? path : []));
  // A new submodule is one change, however many files it has.
  const added = [
    ...new Set([...news, ...[...reals].filter((path) => news.some((each) => isWithin(path, each)))]),
  ];
  for (const path of [...added, ...untracked]) {
    const text = texts.get(originOf(path, changes)?.path ?? '');
    if (text !== undefined) texts.set(path, text);
  }
  if (!texts.has(own) && [...added, ...untracked].includes(own))
    throw new Failure('input', `That revision does not have ${own}.`, 'Choose one that does.');
  const spellings = spellerOf([file, ...used]);
  const isForeign = (path: string): boolean => !texts.has(path);
  return {
    texts: new Map(
      [...texts].flatMap(([real, text]) => spellings(real).map((path) => [path, text] as const)),
    ),
    added: added.filter(isForeign).flatMap(spellings),
    untracked: untracked.filter(isForeign).flatMap(spellings),
    unknown,
    changed: new Set(changes.map(({ path }) => path)),
  };
}
