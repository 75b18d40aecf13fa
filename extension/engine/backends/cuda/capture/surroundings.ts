// The source files around a kernel, and those of them that are compiled together with it.
import { basename } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { callersOf } from '../../../../core/capture/callers';
import { cancelled } from '../../../../core/result/failure';
import { hasMain } from '../../../../core/source/entryPoint';
import { fileKindOf } from '../../../../core/source/fileKinds';
import type { File } from '../../../../core/source/preprocessor';
import { remember } from '../../../system/remembering';
import { isHeader } from '../../../system/workspace';
import type { KernelCase } from '../benchmark';
import type { TranslationUnits } from '../compile/translationUnits';

const FILES_PER_TURN = 100;
const MAX_INCLUDERS = 200;
const MAX_TRIED_UNITS = 4;

export interface Surroundings {
  /** The workspace's C++ and CUDA files, nearest first. The kernel's own is the first. */
  readonly sources: readonly File[];
  readonly scripts: readonly File[];
  /** The kernel's own translation unit and a few that include it, each with its headers. Likeliest first. */
  readonly units: readonly {
    readonly file: File;
    readonly files: readonly File[];
    readonly hasMain: boolean;
    /** Whether names lead from its `main` to the kernel. */
    readonly isReached: boolean;
  }[];
}

/** The sources that include a file of this name, directly or through headers. The most direct come first. */
function includersOf(own: File, sources: readonly File[]): File[] {
  const byName = new Map<string, File[]>();
  for (const file of sources)
    for (const [, name = ''] of file.text.matchAll(/#\s*include\s*["<](?:[^">\n]*\/)?([^">/\n]+)[">]/g))
      remember(byName, name, () => []).push(file);
  const reached = new Set([own]);
  for (const { path } of reached)
    for (const file of byName.get(basename(path)) ?? []) if (reached.size < MAX_INCLUDERS) reached.add(file);
  return [...reached].filter((file) => file !== own && !isHeader(file.path));
}

export async function readSurroundings(
  { source, kernel }: KernelCase,
  translationUnits: TranslationUnits,
  signal: AbortSignal | undefined,
): Promise<Surroundings> {
  const own: File = { path: source.file, text: source.text };
  const all = [own];
  for (const file of translationUnits.matching(/\S/)) {
    if (all.push(file) % FILES_PER_TURN === 0) await nextTurn();
    if (signal?.aborted) throw cancelled();
  }
  const sources = all.filter(({ path }) => fileKindOf(path) !== 'python');
  const byPath = new Map(sources.map((file) => [file.path, file]));
  const includers = includersOf(own, sources).map((file) => ({ file, hasMain: hasMain(file.text) }));
  const tried = [
    { file: own, hasMain: hasMain(own.text) },
    ...includers.sort((a, b) => Number(b.hasMain) - Number(a.hasMain)).slice(0, MAX_TRIED_UNITS),
  ];
  const units: Surroundings['units'][number][] = [];
  for (const each of tried) {
    await nextTurn();
    const { headers } = translationUnits.of(each.file).tree;
    if (each.file !== own && !headers.has(own.path)) continue;
    const files = [
      ...new Set([own, each.file, ...[...headers.keys()].flatMap((path) => byPath.get(path) ?? [])]),
    ];
    const callers = each.hasMain ? callersOf({ name: kernel.name, file: own.path }, files) : [];
    units.push({ ...each, files, isReached: callers.some(({ name }) => name === 'main') });
  }
  return {
    sources,
    scripts: all.filter(({ path }) => fileKindOf(path) === 'python'),
    units: units.sort((a, b) => Number(b.isReached) - Number(a.isReached)),
  };
}
