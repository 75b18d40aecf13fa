// Writes the files that the user asks for. Each appears whole, or what was there before stays.
import { randomUUID } from 'node:crypto';
import {
  accessSync,
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { Failure, messageOf, saysDiskIsFull } from '../../core/result/failure';
import { reasonOf } from './files';

export function cannotWrite(path: string, error: unknown): Failure {
  const cause = `Cannot write ${path}: ${reasonOf(error)}.`;
  return saysDiskIsFull(messageOf(error))
    ? new Failure('machine', cause, 'Free some space. What was there is unchanged.')
    : new Failure('input', cause, 'Check the path.');
}

/** A link stays a link, and the file that it leads to is replaced. */
function targetOf(path: string): string {
  const folder = realpathSync(dirname(resolve(path)));
  return lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()
    ? targetOf(resolve(folder, readlinkSync(path)))
    : resolve(path);
}

/** Throws the system's error if `saveText` could not write there. */
export function requireSavable(path: string): void {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats) accessSync(path, constants.W_OK);
  if (stats?.isFile() ?? true) accessSync(dirname(targetOf(path)), constants.W_OK);
}

function replace(path: string, write: (path: string) => void): void {
  let part: string | undefined;
  try {
    requireSavable(path);
    const stats = statSync(path, { throwIfNoEntry: false });
    // A pipe or a device such as /dev/stdout has nothing to lose, and must not be replaced.
    if (stats && !stats.isFile()) return write(path);
    const target = targetOf(path);
    write((part = join(dirname(target), `.kernel-lens-${randomUUID()}.part`)));
    if (stats) chmodSync(part, stats.mode);
    renameSync(part, target);
  } catch (error) {
    if (part !== undefined) rmSync(part, { force: true });
    throw cannotWrite(path, error);
  }
}

export function saveText(path: string, text: string): void {
  // A network disk may report that it is full only when the file is flushed.
  replace(path, (part) => writeFileSync(part, text, { flush: part !== path }));
}

export function saveCopyOf(source: string, path: string): void {
  replace(path, (part) => copyFileSync(source, part));
}

/** Gives the copy's path. */
export function copyInto(folder: string, source: string, name: string): string {
  try {
    mkdirSync(folder, { recursive: true });
    saveCopyOf(source, join(folder, name));
    return join(folder, name);
  } catch (error) {
    const { kind, cause } = (error instanceof Failure ? error : cannotWrite(`to ${folder}`, error)).problem;
    throw new Failure(kind, cause, `The file is at ${source}.`);
  }
}
