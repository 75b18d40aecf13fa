import { mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import {
  findIncludes,
  lineDirective,
  redefineMacros,
  type Includes,
} from '../../../../core/source/directives';
import { digestOf } from '../../../store/cache';
import { isFile, normaliseText, readText, realPathOf, stampOf, type Unsaved } from '../../../system/files';
import { fileCache } from '../../../system/remembering';

export const SYSTEM_FOLDERS = [
  '/usr/include',
  '/usr/include/x86_64-linux-gnu',
  '/usr/include/aarch64-linux-gnu',
];

export interface Header {
  readonly text: string;
  readonly digest: string;
  readonly includes: Includes;
  /** Whether the compiler could not read this same text from the disk. */
  readonly differsFromDisk: boolean;
  /** The file's stamp when it was read. It is absent if the text did not come from the disk. */
  readonly stamp?: string;
}

/** A source file's own headers: all that it may include from its folder and the include paths. */
export interface SourceTree {
  readonly headers: ReadonlyMap<string, Header>;
  /** False when a macro names a header, which then may be missing here. */
  readonly complete: boolean;
  /** Where each header that `__has_include` asks about is. It affects the compile even if it is not read. */
  readonly optional: readonly (string | null)[];
}

export const EMPTY_TREE: SourceTree = { headers: new Map(), complete: true, optional: [] };

const MAX_REMEMBERED_HEADERS = 5000;
const headerCache = fileCache<Header>(MAX_REMEMBERED_HEADERS);

function toHeader(text: string, differsFromDisk: boolean): Header {
  return { text, digest: digestOf(text), includes: findIncludes(text), differsFromDisk };
}

/** The file that a path opens. Its `..` is tidied away only where no link changes what that means. */
export function tidyPath(path: string): string {
  const tidied = resolve(path);
  return path.includes('..') && realPathOf(tidied) !== realPathOf(path) ? realPathOf(path) : tidied;
}

function readHeader(path: string): Header {
  return headerCache(path, (stamp) => {
    const text = readText(path);
    // A size that differs means another encoding, or line ends that NVRTC cannot read.
    return { ...toHeader(text, Buffer.byteLength(text) !== statSync(path).size), stamp };
  });
}

/** Whether the disk holds the very texts of the tree, so that a compiler may read them there. */
export function isOnDisk({ headers }: SourceTree): boolean {
  return [...headers].every(
    ([path, { differsFromDisk, stamp }]) => !differsFromDisk && stamp === stampOf(path),
  );
}

export function locateHeader(name: string, folders: readonly string[], unsaved: Unsaved): string | undefined {
  const opened = (isAbsolute(name) ? [name] : folders.map((folder) => `${folder}/${name}`)).find(
    (candidate) => unsaved.has(resolve(candidate)) || isFile(candidate),
  );
  return opened && tidyPath(opened);
}

/**
 * Follows every `#include`, whatever its condition, so that the tree never misses a change.
 * `findFolder` is asked about a header that the include paths lack.
 */
export function readSourceTree(
  file: string,
  text: string,
  includePaths: readonly string[],
  unsaved: Unsaved,
  findFolder?: (name: string, quoted: boolean) => string | undefined,
): SourceTree {
  const headers = new Map<string, Header>();
  const buffers = new Map([...unsaved].map(([path, buffer]) => [realPathOf(path), buffer]));
  let complete = true;
  const optional: (string | null)[] = [];
  const pending = [{ path: file, includes: findIncludes(text) }];
  for (const { path, includes } of pending) {
    complete &&= !includes.computed;
    for (const { name, quoted, isOptional } of includes.named) {
      // NVRTC looks in the source's own folder for every header.
      const folders = [...(quoted ? [dirname(path)] : []), ...includePaths, dirname(file)];
      const found =
        locateHeader(name, folders, unsaved) ??
        locateHeader(name, [findFolder?.(name, quoted) ?? []].flat(), unsaved);
      if (isOptional)
        optional.push(
          found ?? locateHeader(name, ['/usr/local/include', ...SYSTEM_FOLDERS], unsaved) ?? null,
        );
      if (found === undefined || headers.has(found)) continue;
      try {
        const buffer = buffers.size > 0 ? buffers.get(realPathOf(found)) : undefined;
        const header =
          buffer === undefined ? readHeader(found) : toHeader(normaliseText(buffer, found), true);
        headers.set(found, header);
        pending.push({ path: found, includes: header.includes });
      } catch {
        // The compiler reports an unreadable header if it needs it.
        complete = false;
      }
    }
  }
  return { headers, complete, optional };
}

/** Gives the same files with new values for the macros. A macro that no file defines goes at the top. */
export function withMacros(
  text: string,
  tree: SourceTree,
  macros: ReadonlyMap<string, string>,
  changedHeader?: { path: string; text: string },
): { preamble: string; text: string; tree: SourceTree } {
  const main = redefineMacros(text, macros);
  const defined = new Set(main.unconditional);
  const headers = new Map(tree.headers);
  for (const [path, header] of tree.headers) {
    const changed = redefineMacros(path === changedHeader?.path ? changedHeader.text : header.text, macros);
    changed.unconditional.forEach((name) => defined.add(name));
    if (changed.text !== header.text) headers.set(path, toHeader(changed.text, true));
  }
  // A short name defined this early could break a header that uses it for something else.
  const preamble = [...macros].map(
    ([name, value]) => `#undef ${name}\n${defined.has(name) ? '' : `#define ${name} ${value}\n`}`,
  );
  return {
    preamble: preamble.join(''),
    text: main.text,
    tree: { ...tree, headers },
  };
}

export function withHeaders(tree: SourceTree, texts: Iterable<readonly [string, string]>): SourceTree {
  const given = Array.from(texts, ([path, text]): [string, Header] => [path, toHeader(text, true)]);
  return { ...tree, headers: new Map([...tree.headers, ...given]) };
}

export function withEmptyHeaders(tree: SourceTree, paths: readonly string[]): SourceTree {
  return withHeaders(
    tree,
    paths.map((path) => [path, '']),
  );
}

/** Points the includes that have an absolute path at the copies of the tree under `root`. */
export function withMirroredIncludes(text: string, { headers }: SourceTree, root: string): string {
  return text.replace(/(#[ \t]*include[ \t]*["<])(\/[^"<>\n]+)/g, (whole, head: string, name: string) =>
    headers.has(tidyPath(name)) ? head + join(root, tidyPath(name)) : whole,
  );
}

/**
 * Copies the tree under `root`, each file at its own absolute path, so that relative includes find
 * the copies. The compiler still reports the original files.
 */
export function writeMirror(tree: SourceTree, root: string, searched: readonly string[]): void {
  // Even an empty folder is needed, for the `..` that leads out of it.
  for (const folder of searched) mkdirSync(join(root, folder), { recursive: true });
  for (const [path, { text }] of tree.headers) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${lineDirective(1, path)}${withMirroredIncludes(text, tree, root)}\n`);
  }
}
