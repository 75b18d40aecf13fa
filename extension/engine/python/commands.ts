// Remembers the command that launches a kernel.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, isAbsolute, join, resolve } from 'node:path';
import * as z from 'zod/mini';
import { Failure } from '../../core/result/failure';
import { digestOf } from '../cache';
import { isFile, reasonOf } from '../files';
import type { Environment } from '../toolchain';
import type { CaptureCommand, PythonSubject } from './subject';

const recordSchema = z.object({
  version: z.literal(1),
  file: z.string(),
  kernel: z.string(),
  words: z.array(z.string()),
  folder: z.string(),
  launch: z.int().check(z.gte(1)),
});

type Kernel = Pick<PythonSubject, 'source' | 'kernel'>;

function pathOf(
  { source, kernel }: Kernel,
  { KERNEL_LENS_HOME, XDG_STATE_HOME = '', HOME = homedir() }: Environment,
): string {
  const state = isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(HOME, '.local/state');
  const home = KERNEL_LENS_HOME ? resolve(KERNEL_LENS_HOME) : join(state, 'kernel-lens');
  return join(home, 'commands', `${digestOf([source.file, kernel.qualifiedName])}.json`);
}

export function recallCommand(subject: Kernel, environment: Environment): CaptureCommand | undefined {
  const path = pathOf(subject, environment);
  if (!isFile(path)) return undefined;
  try {
    const { words, folder, launch } = recordSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
    return { words, folder, launch };
  } catch {
    throw new Failure('input', `${path} is damaged, or of a newer release.`, 'Capture the launch again.');
  }
}

/** The script's first launch is what is taken anyway, so asking for that forgets the command. */
export function rememberCommand(subject: Kernel, command: CaptureCommand, environment: Environment): void {
  const path = pathOf(subject, environment);
  const record = { version: 1, file: subject.source.file, kernel: subject.kernel.qualifiedName, ...command };
  try {
    if (command.words.length === 0 && command.launch === 1) return rmSync(path, { force: true });
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, JSON.stringify(record));
    renameSync(`${path}.${process.pid}`, path);
  } catch (error) {
    throw new Failure(
      'machine',
      `${path} cannot be written: ${reasonOf(error)}.`,
      'Set KERNEL_LENS_HOME to a writable folder.',
    );
  }
}
