// Remembers the command that launches a kernel.
import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as z from 'zod/mini';
import { Failure } from '../../core/result/failure';
import { homeFolder, unwritableHome, type Environment } from '../system/environment';
import { isFile } from '../system/files';
import { rootOf } from '../system/workspace';
import { digestOf } from './cache';

/** A program to run. Without words or a `main`, the back end chooses one, such as the kernel's own file. */
export interface ProgramCommand {
  readonly words: readonly string[];
  /** The source file whose `main` is built and run. */
  readonly main?: string | undefined;
  /** The arguments for a `main`. */
  readonly args?: readonly string[];
  readonly folder: string;
}

/** A program that launches a kernel, and which of its launches to take. */
export interface CaptureCommand extends ProgramCommand {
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

/** A file, and the folder that is open in the editor or current in the terminal. */
export interface Place {
  readonly file: string;
  readonly folder: string;
}

/** The file's project comes first, because it is the same from every folder and in the editor. */
const ownersOf = ({ file, folder }: Place): Owner[] =>
  [...new Set([rootOf(file, folder), folder])].map((each) => ({ folder: each }));

export function recallWorkspaceCommand(place: Place, environment: Environment): CaptureCommand | undefined {
  return ownersOf(place).reduce<CaptureCommand | undefined>(
    (found, owner) => found ?? recallCommand(owner, environment),
    undefined,
  );
}

/** The same for offering it. A damaged record is treated as missing, because the next command replaces it. */
export function lastCommandFor(place: Place, environment: Environment): CaptureCommand | undefined {
  try {
    return recallWorkspaceCommand(place, environment);
  } catch {
    return undefined;
  }
}

export function rememberWorkspaceCommand(
  place: Place,
  { words, folder }: ProgramCommand,
  environment: Environment,
): void {
  for (const owner of ownersOf(place)) rememberCommand(owner, { words, folder, launch: 1 }, environment);
}
