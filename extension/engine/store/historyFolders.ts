// The history's layout, FILE/KERNEL/ID.SIZEk[.pinned], and its limit, which is kept from the names alone.
import { randomUUID } from 'node:crypto';
import { readdir, readFile, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { headSchema } from '../../core/history/record';
import { listWords, plural } from '../../core/result/format';

export const DEFAULT_LIMIT_MIB = 1024;
export const HEAD = 'record.json';
export const SCRATCH = 'scratch';
const LIMIT = 'limit-mib';
const DIGEST = /^[\da-f]{32}$/;
const RECORD = /^(\d{8}T\d{9}Z-[\da-f]{6})\.(\d+)k(\.pinned)?$/;
const ID_TIME = /^(\d{4})(\d\d)(\d\dT\d\d)(\d\d)(\d\d)(\d{3}Z).*/;
const MAX_NAMED_FILES = 3;
/** Only a killed process leaves a scratch folder for this long. */
const ABANDONED_MS = 3_600_000;

export interface Place {
  readonly id: string;
  readonly folder: string;
  readonly sizeKib: number;
  readonly isPinned: boolean;
}

export const namesIn = (folder: string): Promise<string[]> => readdir(folder).catch(() => []);

const newestFirst = (a: Place, b: Place): number => (a.id < b.id ? 1 : -1);

/** Newest first. */
export async function recordsIn(folder: string): Promise<Place[]> {
  return (await namesIn(folder))
    .flatMap((name) => {
      const [, id, size, pinned] = RECORD.exec(name) ?? [];
      return id ? [{ id, folder: `${folder}/${name}`, sizeKib: Number(size), isPinned: !!pinned }] : [];
    })
    .sort(newestFirst);
}

/**
 * A new run's id, which sorts after those in its kernel's folder. It starts with the run's time, unless an
 * earlier run was made while the clock was ahead.
 */
export async function nextId(folder: string, createdAt: string): Promise<string> {
  const [latest] = await recordsIn(folder);
  const latestMs = Date.parse(latest?.id.replace(ID_TIME, '$1-$2-$3:$4:$5.$6') ?? '');
  const time = latestMs >= Date.parse(createdAt) ? new Date(latestMs + 1).toISOString() : createdAt;
  return `${time.replace(/[-:.]/g, '')}-${randomUUID().slice(0, 6)}`;
}

const foldersIn = async (folder: string): Promise<string[]> =>
  (await namesIn(folder)).filter((name) => DIGEST.test(name)).map((name) => join(folder, name));

async function recordsUnder(fileFolders: readonly string[]): Promise<Place[]> {
  const kernels = (await Promise.all(fileFolders.map(foldersIn))).flat();
  return (await Promise.all(kernels.map(recordsIn))).flat().sort(newestFirst);
}

/** How much room the runs have. */
export interface Limit {
  readonly mib: number | undefined;
  /** The folders of the files that `mib` is for. Without them, it is for the whole history. */
  readonly folders: readonly string[] | undefined;
}

/**
 * The limit of the whole history. One above the default is remembered, so that a command without the option
 * deletes nothing that was allowed. A limit for some files may raise it, and never lowers it.
 */
async function wholeLimitMib(root: string, { mib, folders }: Limit): Promise<number> {
  const stored = Number(await readFile(join(root, LIMIT), 'utf8').catch(() => ''));
  const last = stored > DEFAULT_LIMIT_MIB ? stored : DEFAULT_LIMIT_MIB;
  if (mib === undefined || (folders && mib <= last)) return last;
  if (mib !== stored) {
    const scratch = join(root, SCRATCH, randomUUID());
    await writeFile(scratch, String(mib));
    await rename(scratch, join(root, LIMIT));
  }
  return mib;
}

/** Deletes a run and gives its source file. It throws for a damaged or newer record, which is kept. */
async function drop(root: string, { folder }: Place): Promise<string> {
  const { file } = headSchema.parse(JSON.parse(await readFile(join(folder, HEAD), 'utf8')));
  // The folder is renamed first, so that no other process finds it half deleted.
  const leaving = join(root, SCRATCH, randomUUID());
  await rename(folder, leaving);
  await rm(leaving, { recursive: true, force: true });
  // Removing the parent folders succeeds only if they are now empty.
  for (const parent of [dirname(folder), dirname(dirname(folder))])
    await rmdir(parent).catch(() => undefined);
  return file;
}

/** Drops the oldest runs that are not pinned, down to the limit, and says what went. It never fails. */
export async function keepWithinLimit(
  root: string,
  limit: Limit,
  keptId: string,
  announce: (sentence: string) => void,
): Promise<void> {
  const dropBeyond = async (mib: number, folders: Limit['folders']): Promise<void> => {
    const files: string[] = [];
    let roomKib = 1024 * mib;
    for (const place of await recordsUnder(folders ?? (await foldersIn(root)))) {
      if (place.isPinned || (roomKib -= place.sizeKib) >= 0 || place.id === keptId) continue;
      files.push(...[await drop(root, place).catch(() => [])].flat());
    }
    if (files.length === 0) return;
    const distinct = [...new Set(files)];
    const owners = distinct.length > MAX_NAMED_FILES ? plural(distinct.length, 'file') : listWords(distinct);
    announce(
      `To keep the history within ${mib} MiB, Kernel Lens deleted ${plural(files.length, 'old run')} of ${owners}.`,
    );
  };
  try {
    if (limit.mib !== undefined && limit.folders) await dropBeyond(limit.mib, limit.folders);
    await dropBeyond(await wholeLimitMib(root, limit), undefined);
    for (const name of await namesIn(join(root, SCRATCH))) {
      const path = join(root, SCRATCH, name);
      if (Date.now() - (await stat(path)).ctimeMs > ABANDONED_MS)
        await rm(path, { recursive: true, force: true });
    }
  } catch {
    // Another process is making room too.
  }
}
