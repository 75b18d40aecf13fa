// Keeps the captures: a folder for each, which appears whole, by a rename, or not at all.
import { randomUUID } from 'node:crypto';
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
import * as z from 'zod/mini';
import {
  CAPTURE_VERSION,
  captureRecordSchema,
  type Capture,
  type CaptureRecord,
} from '../../core/capture/capture';
import { Failure } from '../../core/result/failure';
import { homeFolder, unwritableHome, type Environment } from '../system/environment';
import { entriesOf, reasonOf } from '../system/files';
import { digestOf } from './cache';

const RECORD = 'capture.json';
export const MAX_RECORD_BYTES = 256 << 20;
const ENTRY = /^[\da-f]{32}-[\da-f]{8}$/;
const SCRATCH = /^scratch-[\da-f-]{36}$/;
/** This is longer than a program may run, so only a killed engine leaves a scratch folder this old. */
const ABANDONED_MS = 24 * 3_600_000;

/** A capture's folder. `capture` is absent if this release cannot read it. */
export interface Stored {
  readonly folder: string;
  readonly sizeBytes: number;
  readonly usedMs: number;
  readonly capture: Capture | undefined;
  readonly isNewer: boolean;
  /** What is wrong with its record, as a clause. */
  readonly damage: string | undefined;
}

export class Captures {
  readonly folder: string;

  constructor(environment: Environment) {
    this.folder = homeFolder(environment, 'data', 'captures');
  }

  private names(pattern: RegExp): string[] {
    return entriesOf(this.folder).flatMap(({ name }) => (pattern.test(name) ? name : []));
  }

  private read(name: string): Stored[] {
    const folder = join(this.folder, name);
    let json: unknown;
    let damage: string | undefined;
    let [sizeBytes, usedMs] = [0, -1];
    try {
      for (const file of readdirSync(folder)) sizeBytes += statSync(join(folder, file)).size;
      usedMs = statSync(folder).mtimeMs;
      const path = join(folder, RECORD);
      if (statSync(path).size > MAX_RECORD_BYTES)
        damage = `is over the limit of ${MAX_RECORD_BYTES >> 20} MiB`;
      else json = JSON.parse(readFileSync(path, 'utf8'));
    } catch (error) {
      // Another process has just deleted it.
      if (usedMs < 0) return [];
      damage = error instanceof SyntaxError ? 'is not JSON' : `cannot be read (${reasonOf(error)})`;
    }
    const { data: record, error } = captureRecordSchema.safeParse(json);
    damage ??= error && `has no valid \`${error.issues[0]?.path.join('.') || 'version'}\``;
    const isNewer = (z.object({ version: z.number() }).safeParse(json).data?.version ?? 0) > CAPTURE_VERSION;
    return [
      { folder, sizeBytes, usedMs, isNewer, damage, capture: record && { ...record, folder, sizeBytes } },
    ];
  }

  /** Lists the captures, most recently used first. */
  list(prefix = ''): Stored[] {
    return this.names(ENTRY)
      .filter((name) => name.startsWith(prefix))
      .flatMap((name) => this.read(name))
      .sort((a, b) => b.usedMs - a.usedMs);
  }

  find(file: string, kernel: string): Capture | undefined {
    const [stored] = this.list(digestOf([file, kernel]));
    if (stored && !stored.capture)
      throw new Failure(
        'needs-launch',
        `The capture in ${stored.folder} is ${stored.isNewer ? 'of a newer release' : `damaged: ${RECORD} ${stored.damage ?? ''}`}.`,
        stored.isNewer ? 'Update Kernel Lens, or capture it again.' : 'Capture it again, or delete it.',
      );
    try {
      if (stored) utimesSync(stored.folder, new Date(), new Date());
    } catch {
      // The capture can be read even if its time of use cannot be updated.
    }
    return stored?.capture;
  }

  delete({ folder }: Pick<Stored, 'folder'>): void {
    // The folder is renamed first, so that no other process finds it half deleted.
    const leaving = join(this.folder, `scratch-${randomUUID()}`);
    try {
      renameSync(folder, leaving);
    } catch (error) {
      if (statSync(folder, { throwIfNoEntry: false }))
        throw new Failure(
          'machine',
          `${folder} cannot be deleted: ${reasonOf(error)}.`,
          'Check its permissions.',
        );
    }
    rmSync(leaving, { recursive: true, force: true });
  }

  /** `fill` writes the memory's files. It replaces the kernel's last capture, and makes room among the others. */
  async add(
    limitBytes: number,
    fill: (folder: string) => Promise<CaptureRecord>,
    onDropped: (stored: Stored) => void,
  ): Promise<Capture | undefined> {
    const scratch = join(this.folder, `scratch-${randomUUID()}`);
    try {
      mkdirSync(scratch, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw unwritableHome(this.folder, error);
    }
    try {
      const record = await fill(scratch);
      for (const name of readdirSync(scratch)) if (!/^\d+\.\w+$/.test(name)) rmSync(join(scratch, name));
      writeFileSync(join(scratch, RECORD), JSON.stringify(record));
      const key = digestOf([record.file, record.kernel]);
      const earlier = this.list(key);
      // Each capture gets a new folder name, because verdicts are cached by the paths of its files.
      const name = `${key}-${randomUUID().slice(0, 8)}`;
      renameSync(scratch, join(this.folder, name));
      for (const stored of earlier) if (!stored.isNewer) this.delete(stored);
      this.prune(limitBytes, join(this.folder, name), onDropped);
      return this.read(name)[0]?.capture;
    } finally {
      rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  private prune(limitBytes: number, kept: string, onDropped: (stored: Stored) => void): void {
    const all = this.list();
    let totalBytes = all.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
    for (const stored of all.toReversed()) {
      if (totalBytes <= limitBytes || stored.folder === kept) continue;
      this.delete(stored);
      totalBytes -= stored.sizeBytes;
      onDropped(stored);
    }
    for (const path of this.names(SCRATCH).map((name) => join(this.folder, name))) {
      const ageMs = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity);
      if (ageMs > ABANDONED_MS) rmSync(path, { recursive: true, force: true });
    }
  }
}
