// Cuts a kernel and what it uses out of a program, as one text in which every line keeps its number.
import { PROBE_NAMESPACE } from '../compile/probe';
import type { Diagnostic } from '../result/result';
import type { Declaration } from '../source/declarations';
import { lineDirective } from '../source/directives';
import { scan, type Expansion, type Include, type Placed, type Reading } from '../source/preprocessor';
import { spell, type Span } from '../source/tokens';
import { placeOf, unclosedBrace } from './balance';
import {
  isLibraryMacro,
  isToolkitNamespace,
  nvccPrelude,
  nvrtcPrelude,
  TOOLKIT_LIBRARIES,
} from './libraries';
import { findReach, type Reach } from './reach';

export interface Slice {
  readonly nvcc: string;
  /** The text for NVRTC. Absent if the slice needs a library too large to read, or a library's macro. */
  readonly nvrtc: string | undefined;
  /** Whether the preprocessor left the probe in. */
  readonly hasProbe: boolean;
  /** The headers that were asked for and not read. */
  readonly unread: readonly string[];
  /**
   * Reports a bracket before the probe that is never closed, as the reason why a compile failed. If the
   * compiler has errors of its own, only an unclosed macro call is reported, since its errors explain an open
   * brace better.
   */
  readonly unclosed: (hasErrors: boolean) => Diagnostic | undefined;
  /** Whether the slicing may have caused this error. */
  readonly mayCause: (error: string) => boolean;
}

/** Stands for one of the program's own headers, in a branch that the compiler is not expected to take. */
const UNEXPECTED = 'kernel-lens did not expect this include';
const TORCH_FOLDERS = /^(?:torch|ATen|c10)$/;

interface Edit extends Span {
  readonly text: string;
}

const blank = (text: string): string => text.replace(/[^\n]/g, ' ');

/** The tokens that each piece of a reading's text became. */
function groupByPlace(tokens: readonly Placed[]): Map<Reading, Placed[][]> {
  const readings = new Map<Reading, Placed[][]>();
  for (const token of tokens) {
    const groups = readings.get(token.reading) ?? [];
    readings.set(token.reading, groups);
    const last = groups.at(-1);
    if (last?.[0]?.start === token.start) last.push(token);
    else groups.push([token]);
  }
  return readings;
}

/** The stretches of text to remove. A macro that expands to both kept and removed code is written out. */
function cutsIn(groups: readonly Placed[][], { replaced }: Reach): Edit[] {
  const cuts: Edit[] = [];
  let isOpen = false;
  for (const group of groups) {
    const [first] = group;
    const isCut = group.some((token) => replaced.has(token));
    if (first && isCut) {
      const text = respell(group, replaced);
      const joined = isOpen && text === '' ? cuts.pop() : undefined;
      cuts.push({ start: joined?.start ?? first.start, end: first.end, text: joined?.text ?? text });
    }
    isOpen = isCut;
  }
  return cuts;
}

function respell(group: readonly Placed[], replaced: Reach['replaced']): string {
  const left = group.map((token) => ({ ...token, text: replaced.get(token) ?? token.text }));
  return spell(left.map((token) => ({ ...token, spaced: token.spaced || token.kind !== 'mark' }))).trim();
}

function render(
  reading: Reading,
  groups: ReadonlyMap<Reading, Placed[][]>,
  reach: Reach,
  external: (include: Include) => string,
): string {
  const { file, includes } = reading;
  const own = groups.get(reading) ?? [];
  const cuts = cutsIn(own, reach);
  const isHostOnly =
    own.length > 0 && own.every((group) => group.every((token) => reach.replaced.has(token)));
  const includeAt = new Map(includes.map((include) => [include.start, include]));
  const included = (include: Include): string => {
    const { header, isActive, resume } = include;
    if (header === 'repeated') return isActive ? '' : `#error ${UNEXPECTED}`;
    const text =
      header === 'external'
        ? external(include)
        : lineDirective(1, header.file.path) + render(header, groups, reach, external);
    return isActive && text ? `${text}\n${resume}` : '';
  };

  let [output, copied, next] = ['', 0, 0];
  for (const { kind, start, end, text } of scan(file).tokens) {
    while ((cuts[next]?.end ?? Infinity) <= start) next++;
    const cut = (cuts[next]?.start ?? Infinity) <= start ? cuts[next] : undefined;
    const include = includeAt.get(start);
    const isSpare =
      kind === 'comment' ||
      /^#\s*pragma\s+once/.test(text) ||
      (isHostOnly && /^#\s*error/.test(text)) ||
      (cut && (kind !== 'directive' || /^#\s*pragma\s+(?!pack|p\w+_macro)/.test(text)));
    if (!include && !isSpare) continue;
    const inserted = include ? included(include) : cut?.start === start ? cut.text : '';
    const filler =
      include && inserted.endsWith('\n') ? '' : blank(text).slice(text.includes('\n') ? 0 : inserted.length);
    output += file.text.slice(copied, start) + inserted + filler;
    copied = end;
  }
  return (output + file.text.slice(copied))
    .split('\n')
    .map((line) => line.trimEnd())
    .join('\n');
}

function includesOf({ includes }: Reading): Include[] {
  return includes.flatMap((include) =>
    typeof include.header === 'object' ? includesOf(include.header) : [include],
  );
}

/** `isLibrary` says whether an unread header exists, and was skipped because there were too many to read. */
export function sliceOf(
  { root, tokens, macros, undefinedNames, unclosedCall }: Expansion,
  isRoot: (declaration: Declaration) => boolean,
  isLibrary: (header: string) => boolean,
): Slice {
  const unread = [
    ...new Set(
      includesOf(root).flatMap(({ name, header, isActive }) =>
        isActive && header === 'external' ? [name] : [],
      ),
    ),
  ];
  const folderOf = (header: string): string => header.split('/')[0] ?? '';
  const present = unread.filter(
    (header) =>
      !TORCH_FOLDERS.test(folderOf(header)) && (isLibrary(header) || TOOLKIT_LIBRARIES.test(header)),
  );
  const reach = findReach(tokens, isRoot, (name) => isToolkitNamespace(name, present));
  const { used, declared, dropped } = reach;
  const needs = {
    foreign: [...used].filter((name) => !declared.has(name) || dropped.has(name)),
    includes: unread,
    macros,
  };

  // torch's headers take nvcc a minute, so they are included only if the kernel uses their namespaces.
  const isWanted = (header: string): boolean =>
    !TORCH_FOLDERS.test(folderOf(header)) || ['at', 'c10', 'torch'].some((name) => used.has(name));
  const ifPresent = ({ name }: Include): string =>
    isWanted(name) ? `#if __has_include("${name}")\n#include "${name}"\n#endif` : '';
  const groups = groupByPlace(tokens);
  const needsLibrary = unread.some(
    (header) => isLibrary(header) && isWanted(header) && used.has(folderOf(header)),
  );
  return {
    nvcc: nvccPrelude(needs) + render(root, groups, reach, ifPresent),
    nvrtc:
      needsLibrary || [...undefinedNames].some(isLibraryMacro)
        ? undefined
        : nvrtcPrelude(needs) + render(root, groups, reach, () => ''),
    hasProbe: tokens.some(({ text }) => text === PROBE_NAMESPACE),
    unread,
    unclosed: (hasErrors) => {
      const probe = tokens.findIndex(({ text }) => text === PROBE_NAMESPACE);
      const bracket = unclosedCall ?? (hasErrors ? undefined : unclosedBrace(tokens, probe));
      const message = unclosedCall
        ? `The call of \`${unclosedCall.text}\` lacks its \`)\`.`
        : 'This `{` is never closed.';
      return bracket && { ...placeOf(bracket), severity: 'error', source: 'compiler', message };
    },
    mayCause: (error) =>
      error.includes(UNEXPECTED) ||
      declared.has(/identifier "(\w+)" is undefined/.exec(error)?.[1] ?? '') ||
      Array.from(error.matchAll(/"(\w+)"/g)).some(([, name = '']) => dropped.has(name)),
  };
}
