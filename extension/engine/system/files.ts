import {
  closeSync,
  existsSync,
  fstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  realpathSync,
  statSync,
  type Dirent,
} from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { OpenData } from '../../core/launch/fills';
import { MAX_NPY_HEADER_BYTES } from '../../core/launch/npy';
import { Failure, messageOf } from '../../core/result/failure';
import { fileKindOf } from '../../core/source/fileKinds';
import { withPlainSpaces } from '../../core/source/spaces';

export const MAX_SOURCE_BYTES = 32 << 20;

/** The text of the editor's unsaved buffers, by absolute path. */
export type Unsaved = ReadonlyMap<string, string>;

/** UTF-8, unless a byte order mark says UTF-16. */
export const decodeText = (bytes: Uint8Array): string => legacyHookDecode(bytes);

/** Keeps every line and column, and removes what editors add and compilers refuse. Lines end in `\n`. */
export function normaliseText(text: string, path: string, isPython = fileKindOf(path) === 'python'): string {
  return withPlainSpaces(text.replace(/\r\n?/g, '\n'), isPython);
}

export function reasonOf(error: unknown): string {
  return /^E[A-Z]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error);
}

export function readText(path: string, unsaved?: Unsaved, maxBytes = MAX_SOURCE_BYTES): string {
  const buffered = unsaved?.get(path);
  if (buffered !== undefined) return normaliseText(buffered, path);
  let reason: string;
  try {
    const stats = statSync(path);
    const text = stats.isFile() && stats.size <= maxBytes ? decodeText(readFileSync(path)) : undefined;
    if (text !== undefined && !text.includes('\0')) return normaliseText(text, path);
    reason = !stats.isFile()
      ? 'it is not a file'
      : text === undefined
        ? `it is over the limit of ${maxBytes >> 20} MiB`
        : 'it is not text in UTF-8, or in UTF-16 with a byte order mark';
  } catch (error) {
    reason = reasonOf(error);
  }
  throw new Failure('input', `Cannot read ${path}: ${reason}.`, 'Check the path.');
}

export function isFile(path: string): boolean {
  try {
    return statSync(path, { throwIfNoEntry: false })?.isFile() ?? false;
  } catch {
    return false;
  }
}

export const isFolder = (path: string): boolean => existsSync(path) && statSync(path).isDirectory();

/** A folder that cannot be read has no entries. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Resolves links. A path that does not exist is only made absolute. */
export function realPathOf(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return resolve(path);
  }
}

/**
 * Changes when the file does, even if its modification time is put back. native/files and the Python
 * runner spell it the same way.
 */
export function stampOf(path: string): string {
  try {
    const { size, ctimeNs, ino } = statSync(path, { bigint: true });
    return `${size} ${ctimeNs} ${ino}`;
  } catch {
    return 'absent';
  }
}

/** Finds a file that another machine writes. It lists the folder, because NFS caches a failed lookup. */
export function hasAppeared(path: string): boolean {
  return entriesOf(dirname(path)).some(({ name }) => name === basename(path));
}

/** Opens the data files that an annotation names, which are relative to its source file. */
export function dataOpener(sourceFile: string): OpenData {
  return (name) => {
    const path = resolve(dirname(sourceFile), name);
    if (!isFile(path)) return `there is no file ${path}`;
    let descriptor: number | undefined;
    try {
      descriptor = openSync(path, 'r');
      const { size } = fstatSync(descriptor);
      const start = new Uint8Array(MAX_NPY_HEADER_BYTES);
      return {
        path,
        start: start.subarray(0, readSync(descriptor, start)),
        sizeBytes: size,
        stamp: stampOf(path),
      };
    } catch (error) {
      return reasonOf(error);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  };
}

/** A path's folders, nearest first. */
export function foldersAbove(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [folder, ...foldersAbove(folder)];
}

/** The text of a file that a tool may not have written. */
export const textIfPresent = (path: string): string => (isFile(path) ? readFileSync(path, 'utf8') : '');
