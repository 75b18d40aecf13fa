// Finds the workspace's built programs that hold a kernel. It reads them, and runs none.
import { statSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { basename, join, sep } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Offer } from '../../../../core/capture/offers';
import { readElf, type Elf } from '../../../system/elf';
import { entriesOf, realPathOf } from '../../../system/files';
import { remember } from '../../../system/remembering';

const MAX_ENTRIES = 50_000;
const MAX_MS = 3000;
const MAX_OFFERS = 3;
const MAX_SYMBOL_BYTES = 400;

const SKIPPED = /^(?:\.|node_modules$|site-packages$|__pycache__$|CMakeFiles$)/;
/** The folders that are searched first, so that the limits cut off the others. */
const LIKELY = /^(?:(?:cmake-|_)?build.*|bin|out|lib|tests?)$/;
const LIBRARY = /\.so(?:\.\d+)*$/;
const NO_PROGRAM = /\.(?:[ch](?:pp|xx|c|h|u|uh)?|inl|py|sh|md|txt|json|cmake|html|js|png|o|a|d)$/;

export interface SoughtKernel {
  readonly qualifiedName: string;
  /** Whether its symbol may be its plain name. */
  readonly mayHaveCLinkage: boolean;
}

/** Build folders are usually ignored by git, so no ignore file is followed. */
function listBinaries(root: string): { programs: string[]; libraries: Map<string, string[]> } {
  const programs: string[] = [];
  const libraries = new Map<string, string[]>();
  // A stray file in the home or temporary folder has no project below it.
  const descends = ![homedir(), tmpdir(), sep].includes(root);
  const [likely, others] = [[root], [] as string[]];
  for (let seen = 0, folder; seen < MAX_ENTRIES && (folder = likely.shift() ?? others.shift());) {
    const isInLikely = folder
      .slice(root.length)
      .split(sep)
      .some((name) => LIKELY.test(name));
    for (const entry of entriesOf(folder)) {
      const { name } = entry;
      const path = join(folder, name);
      seen++;
      if (SKIPPED.test(name)) continue;
      // A build folder may be a link to another disk.
      if (entry.isDirectory() || (folder === root && entry.isSymbolicLink() && LIKELY.test(name))) {
        if (descends) (isInLikely || LIKELY.test(name) ? likely : others).push(path);
      } else if (LIBRARY.test(name)) remember(libraries, name, () => []).push(path);
      else if (entry.isFile() && !NO_PROGRAM.test(name)) programs.push(path);
    }
  }
  return { programs, libraries };
}

function holdsSymbol(constants: Buffer, { qualifiedName, mayHaveCLinkage }: SoughtKernel): boolean {
  const parts = qualifiedName.split('::');
  const mangled = parts.map((part) => `${Buffer.byteLength(part)}${part}`);
  const last = mangled.pop() ?? '';
  // What stands before the name is its namespaces, of which an unnamed one is not in `qualifiedName`.
  const isStart = (text: string): boolean =>
    mangled.length > 0
      ? text.includes('_ZN') && mangled.every((part) => text.includes(part))
      : /_ZL?$|_ZN\d+_(?:GLOBAL__N|INTERNAL)\w*$/.test(text);
  for (let at = constants.indexOf(last); at >= 0; at = constants.indexOf(last, at + 1)) {
    const before = constants.toString('latin1', Math.max(at - MAX_SYMBOL_BYTES, 0), at);
    if (isStart(before.slice(before.lastIndexOf('\0') + 1))) return true;
  }
  return mayHaveCLinkage && constants.includes(`\0${parts.at(-1) ?? ''}\0`);
}

function modifiedIfExecutable(path: string): number | undefined {
  try {
    const { mode, mtimeMs } = statSync(path);
    return mode & 0o111 ? mtimeMs : undefined;
  } catch {
    return undefined;
  }
}

const sharedLength = (a: string, b: string): number => {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
};

/** Likeliest first: a program that holds the kernel itself, one that imports names like it, a test, the newest. */
export async function findBuiltPrograms(
  root: string,
  kernel: SoughtKernel,
  signal: AbortSignal | undefined,
): Promise<Offer[]> {
  const { programs, libraries } = listBinaries(root);
  const holders = new Map<string, string | undefined>();
  const holderIn = (path: string, given?: Elf): string | undefined => {
    const real = realPathOf(path);
    if (holders.has(real)) return holders.get(real);
    // Libraries may need each other.
    holders.set(real, undefined);
    const elf = given ?? readElf(path);
    let holder = elf && holdsSymbol(elf.constants(), kernel) ? path : undefined;
    for (const name of elf?.needed ?? []) {
      // Of several builds, a program is taken to use the library that lies nearest.
      const [nearest] =
        libraries.get(name)?.toSorted((a, b) => sharedLength(b, path) - sharedLength(a, path)) ?? [];
      holder ??= nearest && holderIn(nearest);
    }
    holders.set(real, holder);
    return holder;
  };
  const words = kernel.qualifiedName.split(/[\W_]+|(?<=[a-z])(?=[A-Z])/).filter((word) => word.length > 2);
  const found: { file: string; holder: string; ranks: number[] }[] = [];
  const deadlineMs = performance.now() + MAX_MS;
  for (const file of programs) {
    if (performance.now() > deadlineMs || signal?.aborted) break;
    const modifiedMs = modifiedIfExecutable(file);
    const elf = modifiedMs === undefined ? undefined : readElf(file);
    if (modifiedMs === undefined || !elf?.isProgram) continue;
    await nextTurn();
    const holder = holderIn(file, elf);
    if (holder === undefined) continue;
    const imported = `${basename(file)} ${elf.dynamicNames}`.toLowerCase();
    const likeness = words.filter((word) => imported.includes(word.toLowerCase())).length;
    const isTest = /test|bench/i.test(basename(file));
    found.push({ file, holder, ranks: [Number(holder === file), likeness, Number(isTest), modifiedMs] });
  }
  return found
    .sort((a, b) => b.ranks.map((rank, i) => rank - (a.ranks[i] ?? 0)).find(Boolean) ?? 0)
    .slice(0, MAX_OFFERS)
    .map(({ file, holder }) => ({ kind: 'executable', file, holder }));
}
