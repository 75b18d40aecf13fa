import { realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, parse, resolve, sep } from 'node:path';
import * as z from 'zod/mini';
import { messageOf } from '../../../../../core/result/failure';
import { entriesOf, foldersAbove, isFile } from '../../../../system/files';
import type { Invocation } from './allowedFlags';
import { splitCommand, withOptionsFiles } from './commandLine';
import { readOnce } from './readOnce';

const NAME = 'compile_commands.json';
export const MAX_DATABASE_BYTES = 64 << 20;
const BUILD_FOLDER = /^(?:(?:cmake-|_)?build.*|out)$/i;
/** A database may lie this far below a build folder, as in `out/build/linux`. */
const MAX_BUILD_DEPTH = 2;
const CUDA_COMMAND = /(?:^|[\s/"])nvcc\b|\s-x[ =]?cu(?:da)?\b/;

const entriesSchema = z.array(
  z.object({
    directory: z.string(),
    file: z.string(),
    command: z.optional(z.string()),
    arguments: z.optional(z.array(z.string())),
  }),
);

interface Entry {
  readonly from: string;
  readonly file: string;
  readonly folder: string;
  readonly command: string | readonly string[];
}

interface Database {
  readonly byFile: ReadonlyMap<string, Entry>;
  /** For each folder, the CUDA entries beneath it that lie least deep. */
  readonly cudaUnder: ReadonlyMap<string, readonly Entry[]>;
}

function parseEntries(text: string): z.infer<typeof entriesSchema> {
  try {
    return entriesSchema.parse(JSON.parse(text));
  } catch (error) {
    const reason = error instanceof SyntaxError ? 'it is not JSON' : 'it is not a list of compile commands';
    throw new Error(reason, { cause: error });
  }
}

const readDatabase = readOnce(MAX_DATABASE_BYTES, (text, from): Database => {
  const byFile = new Map<string, Entry>();
  const cudaUnder = new Map<string, Entry[]>();
  for (const given of parseEntries(text)) {
    const folder = resolve(dirname(from), given.directory);
    const file = resolve(folder, given.file);
    const command = given.arguments ?? given.command;
    if (command === undefined || byFile.has(file)) continue;
    const entry = { from, file, folder, command };
    byFile.set(file, entry);
    if (!file.endsWith('.cu') && !CUDA_COMMAND.test([command].flat().join(' '))) continue;
    const depth = file.split(sep).length;
    for (const above of foldersAbove(file)) {
      const known = cudaUnder.get(above);
      const knownDepth = known?.[0]?.file.split(sep).length ?? Infinity;
      if (depth < knownDepth) cudaUnder.set(above, [entry]);
      else if (depth === knownDepth) known?.push(entry);
    }
  }
  return { byFile, cudaUnder };
});

function subfoldersOf(folder: string): string[] {
  return entriesOf(folder).flatMap((entry) => (entry.isFile() ? [] : join(folder, entry.name)));
}

function databasesUnder(folder: string, depth: number): string[] {
  const path = join(folder, NAME);
  if (isFile(path)) return [path];
  return depth === 0 ? [] : subfoldersOf(folder).flatMap((inner) => databasesUnder(inner, depth - 1));
}

/** Lists the folder's own database, and then those of its build folders, newest first. */
export function databasesOf(folder: string): string[] {
  const modifiedMs = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const built = subfoldersOf(folder)
    .filter((inner) => BUILD_FOLDER.test(basename(inner)))
    .flatMap((inner) => databasesUnder(inner, MAX_BUILD_DEPTH))
    .sort((a, b) => modifiedMs(b) - modifiedMs(a));
  return [...databasesUnder(folder, 0), ...built];
}

function findEntry(file: string, paths: readonly string[], problems: string[]): Entry | undefined {
  const spellings = isFile(file) ? [file, realpathSync(file)] : [file];
  const databases: Database[] = [];
  for (const path of paths) {
    const database = readDatabase(path, problems);
    const own = spellings.map((spelling) => database?.byFile.get(spelling)).find(Boolean);
    if (own) return own;
    if (database) databases.push(database);
  }
  const chains = spellings.map(foldersAbove);
  const { name } = parse(file);
  for (let up = 0; chains.some(({ length }) => up < length); up++) {
    const near = databases
      .flatMap(({ cudaUnder }) => chains.map((chain) => cudaUnder.get(chain[up] ?? '')))
      .find(Boolean);
    if (near) return near.find((entry) => entry.file.endsWith(`${sep}${name}.cu`)) ?? near[0];
  }
  return undefined;
}

/** The file's own command in the first database that has one, or else that of the nearest CUDA file. */
export function findCommand(
  file: string,
  databases: readonly string[],
  problems: string[],
): Invocation | undefined {
  const entry = findEntry(file, databases, problems);
  if (!entry) return undefined;
  const { from, folder, command } = entry;
  try {
    const words = typeof command === 'string' ? splitCommand(command) : command;
    const splitsAtCommas = words.some((word) => basename(word) === 'nvcc');
    const opened = new Set<string>();
    const expanded = withOptionsFiles(words, folder, problems, opened);
    return { from, optionsFiles: [...opened], folder, words: expanded, splitsAtCommas };
  } catch (error) {
    problems.push(`Cannot read ${from}: ${messageOf(error)}.`);
    return undefined;
  }
}
