import {
  closeSync,
  copyFileSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  statSync,
  type Dirent,
} from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import type { OpenData } from '../core/launch/fills';
import { MAX_NPY_HEADER_BYTES } from '../core/launch/npy';
import { Failure, messageOf } from '../core/result/failure';

export const MAX_SOURCE_BYTES = 32 << 20;

/** The text of the editor's unsaved buffers, by absolute path. */
export type Unsaved = ReadonlyMap<string, string>;

/** Reads UTF-8, UTF-16 and Latin-1, with or without a byte order mark. Lines end in `\n`. */
export function decodeText(bytes: Uint8Array): string {
  const isLittle = (bytes[0] === 0xff && bytes[1] === 0xfe) || (bytes[0] !== 0 && bytes[1] === 0);
  const isBig = (bytes[0] === 0xfe && bytes[1] === 0xff) || (bytes[0] === 0 && bytes[1] !== 0);
  let text: string;
  try {
    text = new TextDecoder(isLittle ? 'utf-16le' : isBig ? 'utf-16be' : 'utf-8', { fatal: true }).decode(
      bytes,
    );
  } catch {
    text = Buffer.from(bytes)
      .toString('latin1')
      .replace(/^\xef\xbb\xbf/, '');
  }
  return normaliseText(text);
}

/** Keeps every line and column, and removes what editors add and compilers refuse. */
export function normaliseText(text: string): string {
  return text.replace(/\r\n?/g, '\n').replaceAll('\u00a0', ' ');
}

export function reasonOf(error: unknown): string {
  return /^E[A-Z]+: ([^,]+)/.exec(messageOf(error))?.[1] ?? messageOf(error);
}

export function readText(path: string, unsaved?: Unsaved, maxBytes = MAX_SOURCE_BYTES): string {
  const buffered = unsaved?.get(path);
  if (buffered !== undefined) return normaliseText(buffered);
  let reason: string;
  try {
    const stats = statSync(path);
    const text = stats.isFile() && stats.size <= maxBytes ? decodeText(readFileSync(path)) : undefined;
    if (text !== undefined && !text.includes('\0')) return text;
    reason = !stats.isFile()
      ? 'it is not a file'
      : text === undefined
        ? `it is over the limit of ${maxBytes >> 20} MiB`
        : 'it is not text';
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

/** None for a folder that cannot be read. */
export function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** Changes when the file does. */
export function stampOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return `${stats?.size ?? 0} ${stats?.ctimeMs ?? 0} ${stats?.ino ?? 0}`;
}

/** File times are coarse, so a file that is fresher than this could change again unseen. */
export const SETTLED_MS = 2000;

/** For a file that another machine writes. Asked for it by name, NFS repeats an earlier no for up to a minute. */
export function hasAppeared(path: string): boolean {
  return entriesOf(dirname(path)).some(({ name }) => name === basename(path));
}

export function copyInto(folder: string, path: string, name: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    copyFileSync(path, join(folder, name));
    return join(folder, name);
  } catch (error) {
    throw new Failure('input', `Cannot write to ${folder}: ${reasonOf(error)}.`, `The file is at ${path}.`);
  }
}

/** Opens the data files that an annotation names, which are relative to its source file. */
export function dataOpener(sourceFile: string): OpenData {
  return (name) => {
    const path = resolve(dirname(sourceFile), name);
    if (!isFile(path)) return `there is no file ${path}`;
    let descriptor: number | undefined;
    try {
      descriptor = openSync(path, 'r');
      const { size, mtimeMs } = fstatSync(descriptor);
      const start = new Uint8Array(MAX_NPY_HEADER_BYTES);
      return {
        path,
        start: start.subarray(0, readSync(descriptor, start)),
        sizeBytes: size,
        modifiedMs: mtimeMs,
      };
    } catch (error) {
      return reasonOf(error);
    } finally {
      if (descriptor !== undefined) closeSync(descriptor);
    }
  };
}
