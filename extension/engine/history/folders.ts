// The history's layout, FILE/KERNEL/ID.SIZEk[.pinned], and its limit. A name says all that making room needs.
import { randomUUID } from 'node:crypto';
import { readdir, readFile, rename, rm, rmdir, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { headSchema } from '../../core/history/record';

export const DEFAULT_LIMIT_MIB = 1024;
export const HEAD = 'record.json';
export const SCRATCH = 'scratch';
const LIMIT = 'limit-mib';
const DIGEST = /^[\da-f]{32}$/;
const RECORD = /^(\d{8}T\d{9}Z-[\da-f]{6})\.(\d+)k(\.pinned)?$/;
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

async function allRecords(root: string): Promise<Place[]> {
  const foldersIn = async (folder: string): Promise<string[]> =>
    (await namesIn(folder)).filter((name) => DIGEST.test(name)).map((name) => join(folder, name));
  const kernels = (await Promise.all((await foldersIn(root)).map(foldersIn))).flat();
  return (await Promise.all(kernels.map(recordsIn))).flat().sort(newestFirst);
}

/** The last one given holds, so that a command without the option keeps what the editor's setting allows. */
async function limitMibOf(root: string, given: number | undefined): Promise<number> {
  const last = Number(await readFile(join(root, LIMIT), 'utf8').catch(() => ''));
  if (given === undefined) return last >= 1 ? last : DEFAULT_LIMIT_MIB;
  if (given !== last) {
    const scratch = join(root, SCRATCH, randomUUID());
    await writeFile(scratch, String(given));
    await rename(scratch, join(root, LIMIT));
  }
  return given;
}

/** One that is damaged, or of a newer release, is not this release's to delete. */
async function drop(root: string, { folder }: Place): Promise<void> {
  headSchema.parse(JSON.parse(await readFile(join(folder, HEAD), 'utf8')));
  // Out of sight first, so that no half of it is ever found.
  const leaving = join(root, SCRATCH, randomUUID());
  await rename(folder, leaving);
  await rm(leaving, { recursive: true, force: true });
  await rmdir(dirname(folder));
  await rmdir(dirname(dirname(folder)));
}

/** Drops the oldest runs that are not pinned, down to the limit. It never fails. */
export async function keepWithinLimit(
  root: string,
  givenMib: number | undefined,
  keptId: string,
): Promise<void> {
  try {
    let roomKib = 1024 * (await limitMibOf(root, givenMib));
    for (const place of await allRecords(root)) {
      if (!place.isPinned && (roomKib -= place.sizeKib) < 0 && place.id !== keptId)
        await drop(root, place).catch(() => undefined);
    }
    for (const name of await namesIn(join(root, SCRATCH))) {
      const path = join(root, SCRATCH, name);
      if (Date.now() - (await stat(path)).ctimeMs > ABANDONED_MS)
        await rm(path, { recursive: true, force: true });
    }
  } catch {
    // Another process is making room too.
  }
}
