// Lists the files that may be ranks' traces, and says why each other file is left out.
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { Failure } from '../../../core/result/failure';
import { formatCount } from '../../../core/result/format';
import type { SkippedFile } from '../../../core/trace/ranks/report';
import { reasonOf } from '../../system/files';

export interface FoundFile {
  readonly file: string;
  readonly name: string;
  readonly sizeBytes: number;
}

const TRACE_NAME = /\.(?:json|gz|chrome_trace|trace|sqlite|nsys-rep)$/i;
/** How far below a folder with no traces of its own they are looked for. */
const MAX_DEPTH = 2;
export const MAX_ENTRIES = 20_000;

/** Of a report and its export, or a file and its gzip, the one that is quicker to read stands for both. */
const quickerForm = (path: string): string => path.replace(/\.nsys-rep$/, '.sqlite').replace(/\.gz$/, '');

const inNaturalOrder = (a: string, b: string): number => {
  const [x = '', y = ''] = [a, b].map((text) => text.replace(/\d+/g, (digits) => digits.padStart(20, '0')));
  return x < y ? -1 : Number(x > y);
};

function folderAboveAll(paths: readonly string[]): string {
  let folder = dirname(paths[0] ?? sep);
  const holds = (path: string): boolean => relative(folder, path).split(sep)[0] !== '..';
  while (folder !== dirname(folder) && !paths.every(holds)) folder = dirname(folder);
  return folder;
}

class Search {
  readonly sizes = new Map<string, number>();
  readonly reasons = new Map<string, string>();
  private readonly seen = new Map<string, string>();
  private entries = 0;

  /** A path that the user gave is read whatever its name, and must exist. */
  async addGiven(path: string): Promise<void> {
    try {
      const stats = await stat(path);
      await (stats.isDirectory() ? this.addFolder(path, 0) : this.addFile(path, stats.size));
    } catch (error) {
      if (error instanceof Failure) throw error;
      throw new Failure('input', `Cannot read ${path}: ${reasonOf(error)}.`, 'Check the path.');
    }
  }

  private async addFile(path: string, sizeBytes: number): Promise<void> {
    const real = await realpath(path);
    const first = this.seen.get(real) ?? path;
    this.seen.set(real, first);
    if (first === path) this.sizes.set(path, sizeBytes);
    else this.reasons.set(path, `It is the same file as ${basename(first)}.`);
  }

  private async attempt(path: string, add: () => Promise<void>): Promise<void> {
    await add().catch((error: unknown) => {
      if (error instanceof Failure) throw error;
      this.reasons.set(path, `It cannot be read: ${reasonOf(error)}.`);
    });
  }

  private async addFolder(folder: string, depth: number): Promise<void> {
    const paths = (await readdir(folder)).sort(inNaturalOrder).map((name) => join(folder, name));
    if ((this.entries += paths.length) > MAX_ENTRIES)
      throw new Failure(
        'input',
        `There are over ${formatCount(MAX_ENTRIES)} files to look through.`,
        "Choose the folder that has each rank's trace, or the traces themselves.",
      );
    const [present, folders] = [new Set(paths), [] as string[]];
    const countBefore = this.sizes.size;
    for (const path of paths) {
      await this.attempt(path, async () => {
        const stats = await stat(path);
        if (stats.isDirectory()) folders.push(path);
        else if (!stats.isFile() || !TRACE_NAME.test(path)) this.reasons.set(path, 'Not named like a trace.');
        else if (quickerForm(path) !== path && present.has(quickerForm(path)))
          this.reasons.set(path, 'The unpacked or exported file of the same name is read instead.');
        else await this.addFile(path, stats.size);
      });
    }
    const hasTraces = this.sizes.size > countBefore;
    for (const path of folders) {
      const isOfRank = /rank[-_]?\d/i.test(basename(path));
      if ((hasTraces && !isOfRank) || depth === MAX_DEPTH || basename(path).startsWith('.'))
        this.reasons.set(path, 'A folder that was not searched.');
      else await this.attempt(path, () => this.addFolder(path, depth + 1));
    }
  }
}

export async function findFiles(
  given: readonly string[],
): Promise<{ found: FoundFile[]; skipped: SkippedFile[] }> {
  const search = new Search();
  for (const path of given) await search.addGiven(resolve(path));
  const root = folderAboveAll([...search.sizes.keys(), ...search.reasons.keys()]);
  const named = (file: string): { file: string; name: string } => ({ file, name: relative(root, file) });
  return {
    found: Array.from(search.sizes, ([file, sizeBytes]) => ({ ...named(file), sizeBytes })).sort((a, b) =>
      inNaturalOrder(a.name, b.name),
    ),
    skipped: [...search.reasons]
      .filter(([file]) => !search.sizes.has(file))
      .map(([file, reason]) => ({ ...named(file), reason })),
  };
}
