// Finds the files that paths, folders and globs name.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { extname, join, relative, resolve, sep } from 'node:path';
import picomatch from 'picomatch';
import { problemOf } from '../core/result/failure';
import { backendOf, decodeText, fileTypeOf, MAX_SOURCE_BYTES, readText, reasonOf } from '../engine';

const FOREIGN_FOLDERS = /^(?:\.|(?:node_modules|site-packages|CMakeFiles|__pycache__)$)/;

/** A file or folder that may hold kernels, and could not be searched. */
export interface Unreadable {
  readonly path: string;
  readonly message: string;
}

/** A folder that was searched from its top: one that was named, or one behind a link. */
export interface Root {
  /** Without links. */
  readonly folder: string;
  /** Whether a file at this path below it would have been taken. */
  readonly takes: (path: string) => boolean;
}

/** Decides by the path below the folder or glob's start. */
interface Filter {
  readonly enters: (path: string) => boolean;
  readonly takes: (path: string) => boolean;
}

const isOwn = (path: string): boolean => !path.split(sep).some((name) => FOREIGN_FOLDERS.test(name));

function filterOf(glob: string): Filter {
  const parts = glob.split('/');
  // Braces may hold a slash, and the pattern then cannot be cut at each folder.
  const starts = /\{[^}]*\//.test(glob) ? ['**'] : parts.map((_, i) => parts.slice(0, i + 1).join('/'));
  return {
    enters: picomatch(starts.filter((start) => start !== glob || start.endsWith('**'))),
    takes: picomatch(glob),
  };
}

export class Search {
  readonly unreadable: Unreadable[] = [];
  readonly roots: Root[] = [];
  /** By their real paths, so that a file that several links lead to is taken once. */
  private readonly found = new Map<string, string>();

  constructor(paths: readonly string[]) {
    for (const path of paths) {
      const { isGlob, base, glob } = picomatch.scan(path, { unescape: true });
      const count = this.found.size + this.unreadable.length;
      if (isGlob && !existsSync(path)) {
        const start = resolve(base);
        if (isFolder(start)) this.walk(start, start, filterOf(glob), []);
        // Reading a glob that matches nothing says that it is missing.
        if (count === 0 && this.found.size + this.unreadable.length === 0) this.add(resolve(path));
      } else if (isFolder(path)) this.walk(resolve(path), resolve(path), { enters: isOwn, takes: isOwn }, []);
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
    this.unreadable.push({ path, message: `Cannot read ${path}: ${reasonOf(error)}.` });
  }

  /** `above` has the real paths of the folders that lead here. */
  private walk(folder: string, start: string, filter: Filter, above: readonly string[]): void {
    let real: string;
    let entries: Dirent[];
    try {
      real = realpathSync(folder);
      // A link that leads back up would be followed without end.
      if (above.some((outer) => `${outer}/`.startsWith(join(real, '/')))) return;
      entries = readdirSync(folder, { withFileTypes: true });
    } catch (error) {
      return this.skip(folder, error);
    }
    if (resolve(real, '..') !== above.at(-1))
      this.roots.push({ folder: real, takes: (path) => filter.takes(join(relative(start, folder), path)) });
    for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, entry.name);
      const isEntered = filter.enters(relative(start, path));
      const isTaken = fileTypeOf(path) !== undefined && filter.takes(relative(start, path));
      try {
        const isLink = entry.isSymbolicLink() && (isEntered || isTaken);
        if (!(isLink ? statSync(path) : entry).isDirectory()) {
          if (isTaken) this.consider(path);
        } else if (isEntered) this.walk(path, start, filter, [...above, real]);
      } catch (error) {
        // A dangling link such as compile_commands.json was never a source or a folder.
        if (isTaken || extname(path) === '') this.skip(path, error);
      }
    }
  }

  private consider(path: string): void {
    const isDedicated = fileTypeOf(path)?.isDedicated;
    // A header of that size is generated data.
    if (!isDedicated && (!statSync(path).isFile() || statSync(path).size > MAX_SOURCE_BYTES)) return;

    // One in an encoding that cannot be read must be named too, if it has kernels.
    if (!isDedicated && !backendOf(path).mayHoldKernels(decodeText(readFileSync(path)).replaceAll('\0', '')))
      return;
    try {
      readText(path);
      this.add(path);
    } catch (error) {
      this.unreadable.push({ path, message: problemOf(error).cause });
    }
  }
}

function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    // Reading it as a file gives the reason.
    return false;
  }
}
