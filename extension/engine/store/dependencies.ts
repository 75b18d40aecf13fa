// The files that a run turned out to use, beyond those that its source names, and whether they have changed.
import type { Dependency } from '../../core/result/result';
import { tokenize } from '../../core/source/tokens';
import { digestOf } from './cache';
import { readText, stampOf, type Unsaved } from '../system/files';

/** A result follows no more than this many, since each is looked at whenever its lens is drawn. */
export const MAX_DEPENDENCIES = 1000;
/** The stamp of the first file past that limit. It stands for all the rest, any of which may have changed. */
const UNFOLLOWED = 'unfollowed';

const CODE = 'code ';
const MAX_REMEMBERED_CHARACTERS = 8 << 20;
const remembered = new Map<string, string>();
let rememberedCharacters = 0;

/** C++ without layout and comments. An edit leaves most pieces of a file as they were, so they are remembered. */
export function codeIn(piece: string): string {
  const key = digestOf(piece);
  let code = remembered.get(key);
  if (code !== undefined) return code;
  code = tokenize(piece)
    .filter(({ kind }) => kind !== 'comment')
    .map(({ text }) => text)
    .join(' ');
  rememberedCharacters += key.length + code.length;
  if (rememberedCharacters > MAX_REMEMBERED_CHARACTERS) {
    remembered.clear();
    rememberedCharacters = 0;
  }
  remembered.set(key, code);
  return code;
}

/** For a C++ file, of which an unsaved buffer counts too. */
export function codeDependency(file: string, text: string): Dependency {
  return { file, stamp: CODE + digestOf(codeIn(text)) };
}

export const isUnfollowed = ({ stamp }: Dependency): boolean => stamp === UNFOLLOWED;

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

/** Each file once, as it was first seen. A list that is cut short never counts as unchanged. */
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
