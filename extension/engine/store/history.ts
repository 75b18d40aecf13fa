// Keeps the runs: a folder for each, which appears whole, by a rename, and whose files never change.
import { randomUUID } from 'node:crypto';
import { copyFile, mkdir, readdir, readFile, realpath, rename, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import * as z from 'zod/mini';
import { maskedConditions } from '../../core/compare/differences';
import {
  codeSchema,
  headSchema,
  HISTORY_VERSION,
  isSound,
  type Code,
  type Head,
  type Kept,
  type Owner,
} from '../../core/history/record';
import { DOCUMENT_VERSION, readResults } from '../../core/result/document';
import { Failure } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { homeFolder, type Environment } from '../system/environment';
import { isFile, reasonOf } from '../system/files';
import { digestOf } from './cache';
import { HEAD, keepWithinLimit, namesIn, nextId, recordsIn, SCRATCH, type Place } from './historyFolders';

const RESULT = 'result.json';
const CODE = 'code.json.gz';
const BINARY = 'kernel.cubin';
const BLOCK_BYTES = 4096;
const LISTED_RUNS = 200;

export interface Listing {
  /** Newest first. */
  readonly runs: Kept[];
  /** A sentence for each record that was skipped. */
  readonly notices: string[];
}

function skipped({ folder }: Place, isNewer = false): Failure {
  return isNewer
    ? new Failure('input', `The record ${folder} is of a newer release.`, 'Update Kernel Lens to see it.')
    : new Failure('input', `The record ${folder} is damaged.`, 'It is skipped, and can be deleted.');
}

async function readHead(place: Place): Promise<Kept> {
  const json = (await readFile(join(place.folder, HEAD), 'utf8')
    .then(JSON.parse)
    .catch(() => undefined)) as unknown;
  const head = headSchema.safeParse(json).data;
  if (head)
    return { ...head, conditions: maskedConditions(head.conditions), id: place.id, isPinned: place.isPinned };
  const { version = 0 } = z.object({ version: z.number() }).safeParse(json).data ?? {};
  throw skipped(place, version > HISTORY_VERSION);
}

export class History {
  readonly folder: string;
  private pruning: Promise<void> = Promise.resolve();

  private limitedFiles: readonly string[] | undefined;

  /** `announce` is told of each deletion. */
  constructor(
    environment: Environment,
    private readonly announce: (sentence: string) => void = () => undefined,
  ) {
    this.folder = homeFolder(environment, 'data', 'history');
  }

  /** From here on, a limit that `add` is given is for the runs of these files alone. */
  limitOnly(files: readonly string[]): void {
    this.limitedFiles = [...new Set(files)];
  }

  /** The editor and a shell may reach one file through different links. */
  private async folderOfFile(file: string): Promise<string> {
    return join(this.folder, digestOf(await realpath(file).catch(() => file)));
  }

  private async folderOf({ file, kernel, nth, case: name }: Owner): Promise<string> {
    return join(await this.folderOfFile(file), digestOf([kernel, nth, name]));
  }

  async hasAny(file: string): Promise<boolean> {
    return (await namesIn(await this.folderOfFile(file))).length > 0;
  }

  /** The latest runs and the pinned one. With `isWanted`, it looks no further than the first such run. */
  async list(
    owner: Owner,
    { count = LISTED_RUNS, isWanted }: { count?: number; isWanted?: (run: Kept) => boolean } = {},
  ): Promise<Listing> {
    const listing: Listing = { runs: [], notices: [] };
    let isFound = false;
    for (const [i, place] of (await recordsIn(await this.folderOf(owner))).entries()) {
      if ((isFound || i >= count) && !place.isPinned) continue;
      try {
        const run = await readHead(place);
        listing.runs.push(run);
        isFound ||= isWanted?.(run) ?? false;
      } catch (error) {
        // Another process may just have pinned or dropped it.
        if (await stat(place.folder).catch(() => undefined)) listing.notices.push((error as Failure).message);
      }
    }
    return listing;
  }

  async has(owner: Owner, id: string): Promise<boolean> {
    return (await recordsIn(await this.folderOf(owner))).some((place) => place.id === id);
  }

  private async placeOf(owner: Owner, id: string): Promise<Place> {
    const place = (await recordsIn(await this.folderOf(owner))).find((each) => each.id === id);
    if (place) return place;
    throw new Failure(
      'input',
      `The history of \`${owner.kernel}\` has no run ${id}.`,
      'Choose one that `kernel-lens history` lists.',
    );
  }

  async read(owner: Owner, id: string): Promise<{ run: Kept; result: Result }> {
    const place = await this.placeOf(owner, id);
    const run = await readHead(place);
    const [result] = await readFile(join(place.folder, RESULT), 'utf8')
      .then((text) => readResults(text, RESULT))
      .catch(() => []);
    if (!result) throw skipped(place);
    return { run, result: { ...result, history: { id } } };
  }

  async readCode(owner: Owner, id: string): Promise<Code> {
    const place = await this.placeOf(owner, id);
    try {
      const text = (await promisify(gunzip)(await readFile(join(place.folder, CODE)))).toString();
      const { binaryDigest, ...code } = z
        .extend(codeSchema, { binaryDigest: z.optional(z.string()) })
        .parse(JSON.parse(text));
      const path = join(place.folder, BINARY);
      // The driver would read past the end of a binary that is cut short.
      const isWhole = isFile(path) && digestOf(await readFile(path)) === binaryDigest;
      return { ...code, binaryPath: isWhole ? path : undefined };
    } catch {
      throw skipped(place);
    }
  }

  /** Adds a run and gives its id. Old runs are deleted afterwards, in the background. */
  async add(head: Head, result: Result, { binaryPath, ...code }: Code, limitMib?: number): Promise<string> {
    const scratch = join(this.folder, SCRATCH, randomUUID());
    try {
      await mkdir(scratch, { recursive: true, mode: 0o700 });
      const hasBinary = binaryPath !== undefined && isFile(binaryPath);
      if (hasBinary) await copyFile(binaryPath, join(scratch, BINARY));
      const binaryDigest = hasBinary ? digestOf(await readFile(join(scratch, BINARY))) : undefined;
      await writeFile(join(scratch, CODE), await promisify(gzip)(JSON.stringify({ ...code, binaryDigest })));
      await writeFile(
        join(scratch, RESULT),
        JSON.stringify({ version: DOCUMENT_VERSION, results: [result] }),
      );
      await writeFile(join(scratch, HEAD), JSON.stringify(head));
      let blocks = 1;
      for (const name of await readdir(scratch))
        blocks += Math.ceil((await stat(join(scratch, name))).size / BLOCK_BYTES);

      const folder = await this.folderOf(head);
      const id = await nextId(folder, head.createdAt);
      const publish = async (): Promise<void> => {
        await mkdir(folder, { recursive: true, mode: 0o700 });
        await rename(scratch, join(folder, `${id}.${(blocks * BLOCK_BYTES) >> 10}k`));
      };
      // Another process may remove the folder while it is still empty.
      await publish().catch(publish);
      this.pruning = this.pruning.then(async () => {
        const folders =
          this.limitedFiles && (await Promise.all(this.limitedFiles.map((file) => this.folderOfFile(file))));
        await keepWithinLimit(this.folder, { mib: limitMib, folders }, id, this.announce);
      });
      return id;
    } catch (error) {
      await rm(scratch, { recursive: true, force: true }).catch(() => undefined);
      throw new Failure(
        'machine',
        `The result was not kept, since ${this.folder} cannot be written: ${reasonOf(error)}.`,
        'Free some space, or set KERNEL_LENS_HOME to a writable folder.',
      );
    }
  }

  /** Makes that run the kernel's one pinned run. Without an id, none is pinned. */
  async pin(owner: Owner, id: string | undefined): Promise<void> {
    const pinned = (await recordsIn(await this.folderOf(owner))).filter(({ isPinned }) => isPinned);
    const place = id === undefined ? undefined : await this.placeOf(owner, id);
    const run = place && (await readHead(place));
    if (run && !isSound(run))
      throw new Failure('input', 'That run has no time that counts.', 'Pin one that ran without errors.');
    try {
      // Pinning and deleting both rename the folder, so only one of the two can succeed.
      if (place && !place.isPinned) await rename(place.folder, `${place.folder}.pinned`);
      for (const { folder } of pinned.filter((each) => each.id !== id))
        await rename(folder, folder.replace(/\.pinned$/, ''));
    } catch (error) {
      throw new Failure('machine', `The pin cannot be moved: ${reasonOf(error)}.`, `Check ${this.folder}.`);
    }
  }

  /** Waits until room has been made. */
  settled(): Promise<void> {
    return this.pruning;
  }
}
