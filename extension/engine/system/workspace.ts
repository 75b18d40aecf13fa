// The project around a file: where its missing headers and its kernels' callers are looked for.
import { existsSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { dirname, join, relative, sep } from 'node:path';
import { fileKindOf } from '../../core/source/fileKinds';
import { entriesOf, readText, type Unsaved } from './files';
import { filesUnder } from './globbing';

const MAX_ENTRIES = 100_000;
const MAX_SEARCHED_FILES = 3000;
const MAX_SEARCHED_BYTES = 2 << 20;
const MAX_CLIMB = 6;

const SKIPPED = /^(?:\.|node_modules$|site-packages$|__pycache__$|CMakeFiles$)/;
const PROJECT_FILES = /^(?:LICEN[CS]E|README|CMakeLists\.txt$|setup\.py$|pyproject\.toml$)/;

/** Gives the file's repository, or else the opened folder or the outermost one that looks like a project. */
export function rootOf(file: string, opened: string): string {
  const above: string[] = [];
  const shared = [homedir(), tmpdir(), sep];
  for (
    let folder = dirname(file);
    !shared.includes(folder) && !above.includes(folder);
    folder = dirname(folder)
  )
    above.push(folder);
  return (
    above.find((folder) => existsSync(join(folder, '.git'))) ??
    above
      .slice(0, MAX_CLIMB)
      .findLast(
        (folder) => folder === opened || entriesOf(folder).some(({ name }) => PROJECT_FILES.test(name)),
      ) ??
    above.find((folder) => folder === opened) ??
    dirname(file)
  );
}

const listings = new Map<string, { atMs: number; files: string[] }>();

/** A project's folder, and how old a listing of it may be. */
export interface Workspace {
  readonly root: string;
  /** On the clock of `performance.now`. */
  readonly listedSinceMs: number;
}

function sourcesUnder({ root, listedSinceMs }: Workspace): string[] {
  const listed = listings.get(root);
  if (listed && listed.atMs >= listedSinceMs) return listed.files;
  // A stray file in the home or temporary folder has no project below it.
  const glob = [homedir(), tmpdir(), sep].includes(root) ? '*' : '**';
  let seenCount = 0;
  const files = filesUnder(root, glob, (folder) => {
    // Past the limit, only the root's own folders are still read.
    const entries = seenCount > MAX_ENTRIES && dirname(folder) !== root ? [] : entriesOf(folder);
    seenCount += entries.length;
    return entries
      .map((entry) => ({ name: entry.name, isFolder: entry.isDirectory() }))
      .filter(({ name, isFolder }) => !SKIPPED.test(name) && (isFolder || fileKindOf(name)));
  });
  listings.set(root, { atMs: performance.now(), files });
  return files;
}

/** The steps up from one file's folder count for more than those down to the other's. */
function distance(from: string, to: string): number {
  const steps = relative(dirname(from), dirname(to)).split(sep).filter(Boolean);
  return steps.reduce((sum, step) => sum + (step === '..' ? 100 : 1), 0);
}

function nearestFirst(files: readonly string[], from: string): string[] {
  return files
    .map((file) => ({ file, far: distance(from, file) }))
    .sort((a, b) => a.far - b.far || (a.file < b.file ? -1 : 1))
    .map(({ file }) => file);
}

/** The folder from which `#include "name"` would find the nearest such header. */
export function findHeaderFolder(workspace: Workspace, name: string, from: string): string | undefined {
  const [nearest] = nearestFirst(
    sourcesUnder(workspace).filter((file) => file.endsWith(`/${name}`)),
    from,
  );
  return nearest?.slice(0, -name.length - 1);
}

/** The other source files whose text matches, nearest first. */
export function* filesMatching(
  workspace: Workspace,
  pattern: RegExp,
  from: string,
  unsaved: Unsaved,
): Generator<{ path: string; text: string }> {
  for (const path of nearestFirst(sourcesUnder(workspace), from).slice(0, MAX_SEARCHED_FILES)) {
    let text: string;
    try {
      text = path === from ? '' : readText(path, unsaved, MAX_SEARCHED_BYTES);
    } catch {
      // A file that cannot be read is skipped.
      continue;
    }
    if (pattern.test(text)) yield { path, text };
  }
}

export const isHeader = (path: string): boolean => !/\.(?:cu|c|cc|cpp|cxx)$/i.test(path);

export function includePattern(header: string): RegExp {
  const name = header.slice(header.lastIndexOf('/') + 1).replace(/\W/g, '\\$&');
  return new RegExp(`#\\s*include\\s*["<](?:[^">\\n]*/)?${name}[">]`);
}
