// Remembers the command that launches a kernel.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { Failure } from '../../core/result/failure';
import { homeFolder, unwritableHome, type Environment } from '../system/environment';
import { isFile } from '../system/files';
import { digestOf } from './cache';

/** A command that launches a kernel, and which of its launches to take. Without words, the file itself is run. */
export interface CaptureCommand {
  readonly words: readonly string[];
  /** The arguments for the file's own `main`. */
  readonly args?: readonly string[];
  readonly folder: string;
  readonly launch: number;
}

const recordSchema = z.object({
  version: z.literal(1),
  words: z.array(z.string()),
  folder: z.string(),
  launch: z.int().check(z.gte(1)),
});

/** A Triton kernel has a command of its own, and CUDA kernels share their workspace folder's. */
type Owner = { source: { file: string }; kernel: { qualifiedName: string } } | { folder: string };

function pathOf(owner: Owner, environment: Environment): string {
  const key = 'source' in owner ? [owner.source.file, owner.kernel.qualifiedName] : [owner.folder];
  return join(homeFolder(environment, 'state', 'commands'), `${digestOf(key)}.json`);
}

export function recallCommand(owner: Owner, environment: Environment): CaptureCommand | undefined {
  const path = pathOf(owner, environment);
  if (!isFile(path)) return undefined;
  try {
    const { words, folder, launch } = recordSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
    return { words, folder, launch };
  } catch {
    throw new Failure('input', `${path} is damaged, or of a newer release.`, 'Capture the launch again.');
  }
}

/** Asking for the script's first launch, which is the default, deletes the remembered command. */
export function rememberCommand(owner: Owner, command: CaptureCommand, environment: Environment): void {
  const path = pathOf(owner, environment);
  const record = { version: 1, ...command };
  try {
    if (command.words.length === 0 && command.launch === 1) return rmSync(path, { force: true });
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(`${path}.${process.pid}`, JSON.stringify(record));
    renameSync(`${path}.${process.pid}`, path);
  } catch (error) {
    throw unwritableHome(path, error);
  }
}
