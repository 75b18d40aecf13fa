// The files that a run turned out to use, beyond those that its source names, and whether they have changed.
import { LRUCache } from 'lru-cache';
import type { Dependency } from '../../core/result/result';
import { UNFOLLOWED } from '../../core/result/staleness';
import { tokenize } from '../../core/source/tokens';
import { readText, stampOf, type Unsaved } from '../system/files';
import { remember } from '../system/remembering';
import { digestOf } from './cache';

/** A result follows no more than this many, since each is looked at whenever its lens is drawn. */
export const MAX_DEPENDENCIES = 1000;

const CODE = 'code ';
const MAX_REMEMBERED_CHARACTERS = 8 << 20;

/** An edit leaves most pieces of a file as they were, so their code is remembered. */
const codeByDigest = new LRUCache<string, string>({
  maxSize: MAX_REMEMBERED_CHARACTERS,
  sizeCalculation: (code, digest) => digest.length + code.length,
});

/** C++ without its layout and comments. */
export const codeIn = (piece: string): string =>
  remember<string, string>(codeByDigest, digestOf(piece), () =>
    tokenize(piece)
      .flatMap(({ kind, text }) => (kind === 'comment' ? [] : text))
      .join(' '),
  );

/** Makes the dependency on a C++ file's code, which an unsaved buffer can change too. */
export function codeDependency(file: string, text: string): Dependency {
  return { file, stamp: CODE + digestOf(codeIn(text)) };
}

export const isOnCode = ({ stamp }: Dependency): boolean => stamp.startsWith(CODE);

export function hasChanged({ file, stamp }: Dependency, unsaved?: Unsaved): boolean {
  if (stamp === UNFOLLOWED) return true;
  if (stamp === 'present') return stampOf(file) === 'absent';
  if (!stamp.startsWith(CODE)) return stampOf(file) !== stamp;
  try {
    return codeDependency(file, readText(file, unsaved)).stamp !== stamp;
  } catch {
    return true;
  }
}

/** Joins lists, and keeps each file's first stamp. A list that is cut short always counts as changed. */
export function joined(...lists: (readonly Dependency[] | undefined)[]): Dependency[] | undefined {
  const byFile = new Map<string, Dependency>();
  for (const dependency of lists.flatMap((list) => list ?? []))
    if (!byFile.has(dependency.file) && byFile.size <= MAX_DEPENDENCIES)
      byFile.set(
        dependency.file,
        byFile.size < MAX_DEPENDENCIES ? dependency : { file: dependency.file, stamp: UNFOLLOWED },
      );
  return byFile.size > 0 ? [...byFile.values()] : undefined;
}
