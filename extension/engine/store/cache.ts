import { createHash, randomUUID } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type * as z from 'zod/mini';
import { Failure, messageOf } from '../../core/result/failure';
import { homeFolder, type Environment } from '../system/environment';

const MAX_ENTRIES = 2000;
const MAX_BYTES = 1 << 30;
/** A younger entry may be in use by another process. */
const MIN_AGE_MS = 3_600_000;
const RECORD = 'record.json';

export function digestOf(value: unknown): string {
  return createHash('sha256')
    .update(value instanceof Uint8Array ? value : JSON.stringify(value))
    .digest('hex')
    .slice(0, 32);
}

/** The stem of a file that is named after a kernel. */
export const fileNameOf = (kernel: string): string => kernel.replace(/[^\p{L}\p{N}_]+/gu, '_').slice(0, 60);

export const cacheFolder = (environment: Environment): string => homeFolder(environment, 'cache', 'cache');

/** Entries are folders with a JSON record. Each appears whole, by a rename, or not at all. */
export class Cache {
  constructor(readonly folder: string) {}

  /** A damaged record, or one of another release, counts as missing. */
  read<Record>(key: string, schema: z.ZodMiniType<Record>): { folder: string; record: Record } | undefined {
    const folder = this.entryFolder(key);
    try {
      const record = schema.parse(JSON.parse(readFileSync(join(folder, RECORD), 'utf8')));
      utimesSync(folder, new Date(), new Date());
      return { folder, record };
    } catch {
      return undefined;
    }
  }

  /** Gives an unused path. If its owner abandons the folder there, pruning removes it. */
  scratchPath(): string {
    return join(this.folder, `scratch-${randomUUID()}`);
  }

  /** A private folder to work in. It goes when `use` ends, unless `publish` has made it an entry. */
  async withScratch<Value>(use: (folder: string) => Promise<Value> | Value): Promise<Value> {
    const folder = this.scratchPath();
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      return await use(folder);
    } catch (error) {
      const isOurs = messageOf(error).includes(this.folder) || messageOf(error).includes('ENOSPC');
      if (error instanceof Failure || !isOurs) throw error;
      throw new Failure(
        'machine',
        `The cache cannot be written (${messageOf(error)}).`,
        'Free some space, or set KERNEL_LENS_HOME to a writable folder.',
      );
    } finally {
      try {
        rmSync(folder, { recursive: true, force: true });
      } catch {
        // The folder could not be made, and the error above says why.
      }
    }
  }

  /** Has `write` make a file in a new entry, and gives its path there. An earlier file of that name may be open. */
  async addFile(name: string, write: (path: string) => Promise<void> | void): Promise<string> {
    const key = digestOf(randomUUID());
    await this.withScratch(async (scratch) => {
      await write(join(scratch, name));
      this.publish(scratch, key, {});
    });
    return join(this.entryFolder(key), name);
  }

  addTrace(kernel: string, trace: object): Promise<string> {
    return this.addFile(`${fileNameOf(kernel)}.trace.json`, (path) =>
      writeFileSync(path, JSON.stringify(trace)),
    );
  }

  entryFolder(key: string): string {
    return join(this.folder, key);
  }

  /** Makes a scratch folder the entry for `key`. */
  publish(scratch: string, key: string, record: unknown): void {
    writeFileSync(join(scratch, RECORD), JSON.stringify(record));
    const folder = this.entryFolder(key);
    try {
      renameSync(scratch, folder);
    } catch {
      // The entry exists already. Its files are replaced one by one, so that it is never missing.
      for (const name of [...readdirSync(scratch).filter((file) => file !== RECORD), RECORD]) {
        renameSync(join(scratch, name), join(folder, name));
      }
    }
    // The cache is pruned after about one entry in sixteen.
    if (key.endsWith('0')) this.prune();
  }

  /** Drops the entries used longest ago, down to the limits, and abandoned scratch folders. */
  prune(maxEntries = MAX_ENTRIES, maxBytes = MAX_BYTES): void {
    const stat = (path: string): { size: number; mtimeMs: number } =>
      statSync(path, { throwIfNoEntry: false }) ?? { size: 0, mtimeMs: Infinity };
    try {
      const entries = readdirSync(this.folder)
        .filter((name) => /^(?:[\da-f]{32}|scratch-[\da-f-]{36})$/.test(name))
        .map((name) => ({
          name,
          path: join(this.folder, name),
          usedMs: stat(join(this.folder, name)).mtimeMs,
        }))
        .sort((a, b) => b.usedMs - a.usedMs);
      let bytes = 0;
      for (const [i, { name, path, usedMs }] of entries.entries()) {
        for (const file of readdirSync(path)) bytes += stat(join(path, file)).size;
        const isSpare = i >= maxEntries || bytes > maxBytes || name.startsWith('scratch-');
        if (isSpare && Date.now() - usedMs > MIN_AGE_MS) rmSync(path, { recursive: true, force: true });
      }
    } catch {
      // Another process is pruning too.
    }
  }
}
