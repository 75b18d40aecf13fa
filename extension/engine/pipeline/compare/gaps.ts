// Finds the ways in which a revision's baseline uses today's files, so that a change may go unmeasured.
import { basename } from 'node:path';
import { pythonCallOf, type Result } from '../../../core/result/result';
import { fileKindOf } from '../../../core/source/fileKinds';
import { isUnfollowed } from '../../../core/result/staleness';
import { isOnCode } from '../../store/dependencies';
import type { Repository } from '../../store/git';
import { isFile, realPathOf } from '../../system/files';
import { Causes, isNativeSource } from './generated';
import { isWithin, type Snapshot } from './revision';

/** Matches installed libraries, such as the MPI that PyTorch loads, but not Python's packages. */
const INSTALLED = /^\/(?:opt|nix\/store)\/(?!.*-packages\/)/;

const isLibrary = (path: string): boolean => /\.so[\d.]*$/.test(path);

export interface Compared {
  readonly repository: Repository;
  readonly snapshot: Snapshot;
  /** The results of the run and of its baseline. */
  readonly results: readonly Result[];
  readonly sources: readonly string[];
  /** The sources of the baseline only. */
  readonly oldSources: readonly string[];
  readonly flagFiles: readonly string[];
}

/** A Python baseline gets the revision's modules and the sources of what it builds, but reads every other file from the disk. */
async function gapsOfPython({ repository, snapshot, results }: Compared, causes: Causes): Promise<string[]> {
  const dependencies = results.flatMap((result) => (pythonCallOf(result) && result.dependencies) ?? []);
  const read = [
    ...new Set(dependencies.filter((each) => !isOnCode(each)).map(({ file }) => realPathOf(file))),
  ];
  const isBuilt = (path: string): boolean => isLibrary(path) || isNativeSource(path);
  const top = await repository.top();
  const isOwn = (path: string): boolean => isWithin(path, top) || !INSTALLED.test(path);
  // A lone Triton launch runs no extension, whatever made its arguments.
  const built = results.every(({ call }) => call?.isLaunch) ? [] : read.filter(isBuilt).filter(isOwn);
  const extension = built.find(isLibrary) ?? built[0];
  const cause =
    built.find((path) => snapshot.changed.has(path)) ??
    causes.nativeSource ??
    causes.buildFile ??
    snapshot.unknown[0] ??
    (await causes.ofMade(await repository.untrackedOf(built.filter(isFile))))?.cause;

  const data = read.filter((path) => !isBuilt(path) && fileKindOf(path) === undefined);
  const changed = data.find((path) => snapshot.changed.has(path));
  const unfollowed = dependencies.some(isUnfollowed) ? causes.dataFile : undefined;
  const made = await causes.ofMade(await repository.untrackedOf(data.filter(isFile)));
  return [
    extension !== undefined &&
      cause !== undefined &&
      `${basename(cause)} has changed, and both ran ${basename(extension)} as it is built now`,
    changed !== undefined && `${basename(changed)} has changed, and both read it as it is now`,
    changed === undefined &&
      unfollowed !== undefined &&
      `${basename(unfollowed)} has changed, and may be among the many files that both read as they are now`,
    made !== undefined && madeFrom(made),
  ].filter((gap) => gap !== false);
}

const madeFrom = ({ path, cause }: { path: string; cause: string }): string =>
  `${basename(path)} is not in git, and may be made from ${basename(cause)}, which has changed`;

/** Gives the gaps as clauses. An untracked file is a gap only if a file that may generate it has changed. */
export async function gapsIn(compared: Compared): Promise<string[]> {
  const { repository, snapshot, results, sources, oldSources } = compared;
  const { changed, unknown, texts } = snapshot;
  const reals = new Set([...sources, ...oldSources].map(realPathOf));
  const flagFiles = compared.flagFiles.map(realPathOf);
  const causes = await Causes.among(repository, changed, reals);
  const outsideGit = async (paths: readonly string[]): Promise<string[]> => {
    const made = changed.size > 0 && (await causes.ofBuilt(await repository.untrackedOf(paths)));
    return made ? [madeFrom(made)] : [];
  };
  return [
    ...unknown
      .filter((folder) => [...reals, ...flagFiles].some((path) => isWithin(path, folder)))
      .map((path) => `the submodule ${basename(path)} lacks its old commit, and is taken as it is now`),
    ...flagFiles
      .filter((path) => changed.has(path))
      .map((path) => `${basename(path)} has changed, and both were built with today's flags`),
    ...(await outsideGit(flagFiles)),
    ...(await outsideGit(oldSources.map(realPathOf).filter((path) => !texts.has(path)))),
    ...(results.some(pythonCallOf) ? await gapsOfPython(compared, causes) : []),
  ];
}
