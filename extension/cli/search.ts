// Finds the files that paths, folders and globs name.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { dirname, extname, join, relative, resolve, sep } from 'node:path';
import picomatch from 'picomatch';
import { Failure } from '../core/result/failure';
import {
  backendOf,
  decodeText,
  filesUnder,
  fileTypeOf,
  foldersAbove,
  isFolder,
  MAX_SOURCE_BYTES,
  readText,
  reasonOf,
} from '../engine';

const FOREIGN_FOLDERS = /^(?:\.|(?:node_modules|site-packages|CMakeFiles|__pycache__)$)/;

/** A file or folder that may hold kernels, and could not be searched. */
export interface Unreadable {
  readonly path: string;
  readonly message: string;
}

/** A folder that was searched from its top: one that was named, or one behind a link. */
export interface Root {
  /** The folder's real path. */
  readonly folder: string;
  /** Whether a file at this path below it would have been taken. */
  readonly takes: (path: string) => boolean;
}

const isOwn = (path: string): boolean => !path.split(sep).some((name) => FOREIGN_FOLDERS.test(name));

export class Search {
  readonly unreadable: Unreadable[] = [];
  readonly roots: Root[] = [];
  /** The keys are real paths, so that a file with several links to it is taken once. */
  private readonly found = new Map<string, string>();

  constructor(paths: readonly string[]) {
    for (const path of paths) {
      const { isGlob, base, glob } = picomatch.scan(path, { unescape: true });
      const count = this.found.size + this.unreadable.length;
      if (isGlob && !existsSync(path)) {
        if (isFolder(base)) this.walk(resolve(base), glob, picomatch(glob));
        // A glob that matches nothing is added as a file, so that reading it reports it as missing.
        if (count === 0 && this.found.size + this.unreadable.length === 0) this.add(resolve(path));
      } else if (isFolder(path)) this.walk(resolve(path), undefined, isOwn);
      else this.add(resolve(path));
    }
  }

  get files(): string[] {
    return [...this.found.values()];
  }

  private add(path: string): void {
    const real = existsSync(path) ? realpathSync(path) : path;
    if (real === path || !this.found.has(real)) this.found.set(real, path);
  }

  private skip(path: string, error: unknown): void {
    const message =
      error instanceof Failure ? error.problem.cause : `Cannot read ${path}: ${reasonOf(error)}.`;
    this.unreadable.push({ path, message });
  }

  /** Without a glob, it takes everything outside foreign folders. */
  private walk(start: string, glob: string | undefined, takes: Root['takes']): void {
    const reals = new Map<string, string>();
    const files = filesUnder(start, glob ?? '**', (folder) => {
      try {
        const real = realpathSync(folder);
        const above = foldersAbove(folder).flatMap((outer) => reals.get(outer) ?? []);
        // A link that leads back up would be followed without end.
        if (above.some((outer) => `${outer}/`.startsWith(join(real, '/')))) return [];
        const entries = readdirSync(folder, { withFileTypes: true });
        reals.set(folder, real);
        if (dirname(real) !== above[0])
          this.roots.push({ folder: real, takes: (path) => takes(join(relative(start, folder), path)) });
        return entries
          .filter(({ name }) => glob !== undefined || isOwn(name))
          .map((entry) => ({ name: entry.name, isFolder: leadsToFolder(folder, entry) }))
          .sort((a, b) => (a.name < b.name ? -1 : 1));
      } catch (error) {
        this.skip(folder, error);
        return [];
      }
    });
    for (const path of files.filter(fileTypeOf)) this.consider(path);
    this.unreadable.sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  private consider(path: string): void {
    const isDedicated = fileTypeOf(path)?.isDedicated;
    try {
      // A header of that size is generated data.
      if (!isDedicated && (!statSync(path).isFile() || statSync(path).size > MAX_SOURCE_BYTES)) return;
      // A file in an encoding that cannot be read must be named too, if it has kernels.
      if (
        !isDedicated &&
        !backendOf(path).mayHoldKernels(decodeText(readFileSync(path)).replaceAll('\0', ''))
      )
        return;
      readText(path);
      this.add(path);
    } catch (error) {
      this.skip(path, error);
    }
  }
}

/** A dangling link without an extension may have been a folder, so it is opened as one, and reported. */
function leadsToFolder(folder: string, entry: Dirent): boolean {
  if (!entry.isSymbolicLink()) return entry.isDirectory();
  const path = join(folder, entry.name);
  return existsSync(path) ? isFolder(path) : extname(path) === '';
}
