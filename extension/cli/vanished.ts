// Finds the kernels that a git revision has among a command's paths, and that are gone now.
import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import {
  fileTypeOf,
  isCheckedOut,
  isOrdinaryFile,
  isWithin,
  originOf,
  ownerOf,
  readSource,
  realPathOf,
  Repository,
  textsOf,
  type Change,
  type Source,
} from '../engine';
import { Search, type Root, type Unreadable } from './search';
import type { Selection } from './selection';

export interface Vanished {
  readonly kernel: string;
  readonly case: string | undefined;
  readonly file: string;
}

function casesIn(source: Source, { kernel: names, case: name, origin }: Selection): Map<string, Vanished> {
  const owners = source.kernels
    .filter((kernel) => !names || names.includes(kernel.name) || names.includes(kernel.qualifiedName))
    .flatMap((kernel) => source.benchmarksOf(kernel, [], origin))
    .map(ownerOf)
    .filter((owner) => name === undefined || owner.case === name);
  return new Map(
    owners.map(({ kernel, nth, case: own, file }) => [
      JSON.stringify([kernel, nth, own]),
      { kernel, case: own, file },
    ]),
  );
}

/** The paths of a command, and what its search found under them. */
interface Searched {
  readonly sources: readonly Source[];
  readonly roots: readonly Root[];
}

async function vanishedIn(
  changes: readonly Change[],
  { sources, roots }: Searched,
  selection: Selection,
): Promise<Vanished[]> {
  const present = new Map(sources.map((source) => [realPathOf(source.file), source]));
  const takes = (path: string): boolean =>
    roots.some((root) => path.startsWith(`${root.folder}/`) && root.takes(relative(root.folder, path)));
  // Deleting a link also removes the kernels in the files that it led to.
  const links = await textsOf(
    changes.filter(
      ({ mode, status, path }) =>
        mode === '120000' && status === 'D' && (takes(path) || takes(`${path}/any.cu`)),
    ),
  );
  const targets = [...links].map(([path, target]) => realPathOf(resolve(dirname(path), target)));
  const isSearched = (path: string): boolean =>
    fileTypeOf(path) !== undefined && (takes(path) || targets.some((target) => isWithin(path, target)));
  const texts = await textsOf(
    changes.filter(
      (change) => isOrdinaryFile(change) && (present.has(change.path) || isSearched(change.path)),
    ),
  );
  const unlinked = new Search(targets.filter((target) => existsSync(target))).files;
  const moved = new Map(
    changes.flatMap(({ status, path }) =>
      status === 'A' && present.has(path)
        ? [[originOf(path, changes)?.path, present.get(path)] as const]
        : [],
    ),
  );
  return [...new Set([...texts.keys(), ...unlinked.map(realPathOf).filter(isSearched)])].flatMap((path) => {
    const source = present.get(path) ?? moved.get(path);
    const now = source && casesIn(source, selection);
    const before = casesIn(readSource(path, texts), selection);
    return [...before].flatMap(([key, each]) => (now?.has(key) ? [] : each));
  });
}

/** A changed submodule whose old files cannot be listed may have had kernels. */
function unlisted(submodules: readonly string[], { roots }: Searched, revision: string): Unreadable[] {
  const isSearched = (path: string): boolean =>
    roots.some(
      ({ folder, takes }) =>
        isWithin(folder, path) ||
        (isWithin(path, folder) &&
          ['any.cu', 'any.cuh', 'any.py'].some((name) => takes(join(relative(folder, path), name)))),
    );
  return submodules.filter(isSearched).map((path) => {
    const reason = isCheckedOut(path) ? 'lacks its old commit' : 'is not checked out';
    return { path, message: `The submodule ${path} has changed since ${revision}, and ${reason}.` };
  });
}

/** `unreadable` lists the submodules whose old kernels could not be listed. */
export async function findVanished(
  revision: string,
  searched: Searched,
  selection: Selection,
): Promise<{ vanished: Vanished[]; unreadable: Unreadable[] }> {
  const { sources, roots } = searched;
  const tops = new Set<string>();
  for (const folder of new Set([
    ...roots.map((root) => root.folder),
    ...sources.map(({ file }) => dirname(realPathOf(file))),
  ])) {
    // A folder outside any repository is skipped, because comparing its kernels reports that.
    const repository = await new Repository(folder, process.env)
      .seenFrom(process.cwd())
      .catch(() => undefined);
    if (repository) tops.add(await repository.top());
  }
  const vanished: Vanished[] = [];
  const unreadable: Unreadable[] = [];
  for (const top of tops) {
    const repository = new Repository(top, process.env);
    const commit = await repository.commitOf(revision).catch(() => undefined);
    if (commit === undefined) continue;
    const { changes, unknown } = await repository.changesSince(commit);
    vanished.push(...(await vanishedIn(changes, searched, selection)));
    unreadable.push(...unlisted(unknown, searched, revision));
  }
  return { vanished, unreadable };
}
