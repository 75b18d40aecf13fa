import { dirname, resolve } from 'node:path';
import { groupBy } from '../../../core/aggregation';
import { readCases, type Case } from '../../../core/launch/annotation';
import { readStatements } from '../../../core/launch/comments';
import { isCall as isHostCall } from '../../../core/launch/statements';
import type { Settings } from '../../../core/settings';
import type { Kernel } from '../../../core/source/kernels';
import { spell, tokenize, type Token } from '../../../core/source/tokens';
import { digestOf } from '../../store/cache';
import { codeIn } from '../../store/dependencies';
import { isFile, readText, stampOf } from '../../system/files';
import { optionsFileStamps } from './compile/buildSettings/commandLine';
import { TranslationUnits } from './compile/translationUnits';
import type { CudaSource } from './source';

/** The directives in a kernel's body hold for the code below it too. */
const directivesIn = (code: string): string[] =>
  code.includes('#')
    ? tokenize(code).flatMap(({ kind, text }) =>
        kind === 'directive' && !/^#\s*pragma\s+unroll/.test(text) ? text : [],
      )
    : [];

/**
 * Gives each kernel of a source a digest that changes whenever its result might: with its code and
 * annotation, the rest of the file and its place there, the headers, the flags, its data and its
 * reference. Layout, comments and the other kernels' statements leave it alone.
 */
export function fingerprinter(
  source: CudaSource,
  settings: Settings,
  folder: string,
): (kernel: Kernel) => string {
  const codeOf = (start: number, end: number): string => codeIn(source.text.slice(start, end));
  const between = [...source.kernels, undefined].map((kernel, i) =>
    codeOf(source.kernels[i - 1]?.end ?? 0, kernel?.start ?? source.text.length),
  );
  // The rest of the file, and how much of that lies above each kernel.
  let rest = '';
  const places = new Map<number, number>();
  for (const [i, code] of between.entries()) {
    const kernel = source.kernels[i];
    rest += code && `${code} `;
    if (!kernel) break;
    places.set(kernel.start, rest.length);
    rest += directivesIn(source.text.slice(kernel.start, kernel.end))
      .map((text) => `${text} `)
      .join('');
  }
  const translationUnits = new TranslationUnits(source, settings, folder, { isHurried: true });
  const {
    flags,
    tree: { headers, optional },
  } = translationUnits.of({ path: source.file, text: source.text });
  const shared = digestOf([
    rest,
    optional,
    optionsFileStamps(flags.nvcc),
    [...headers.values()].map(({ digest }) => digest),
    flags,
    settings.arch,
  ]);
  const pathIn = ({ text }: Token): string => resolve(dirname(source.file), text.slice(1, -1));
  const ownPart = (kernel: Kernel): unknown => {
    const { statements } = readStatements(kernel.comments);
    const data = statements
      .flatMap(({ tokens }) => tokens)
      .filter(({ kind }, i, all) => kind === 'string' && all[i - 2]?.text === 'load');
    return [
      statements.map(({ caseName, tokens }) => [caseName, spell(tokens)]),
      codeOf(kernel.start, kernel.end),
      places.get(kernel.start),
      ...data.map(pathIn).filter(isFile).map(stampOf),
    ];
  };
  const referencePart = ({ definitions }: Case): unknown => {
    const tokens = definitions.get('reference')?.value.tokens ?? [];
    const [first] = tokens;
    if (!first) return [];
    if (first.kind === 'string') return digestOfFile(pathIn(first));
    // A call of the file's own host code may launch any of its kernels.
    const isCall = between.some((code) => code.includes(` ${first.text} (`));
    return source.kernels
      .filter(({ name }) => isCall || tokens.some(({ text }) => text === name))
      .map(ownPart);
  };
  const digestOfFile = (file: string): unknown => {
    try {
      const text = readText(file, source.unsaved);
      const { tree } = translationUnits.of({ path: file, text });
      return digestOf([text, [...tree.headers.values()].map(({ digest }) => digest)]);
    } catch {
      return 'unreadable';
    }
  };
  const specialized = groupBy(
    source.kernels.filter(({ start, nameSpan }) =>
      /^template\s*<\s*>/.test(source.text.slice(start, nameSpan.start)),
    ),
    ({ qualifiedName }) => qualifiedName,
  );
  return (kernel) => {
    const hasReference = kernel.comments.some(({ text }) => text.includes('reference'));
    const references = hasReference ? readCases(kernel).flatMap(referencePart) : [];
    // A host function may launch any kernel of the file.
    const isCalled = kernel.comments.length > 0 && readCases(kernel).some(({ launch }) => isHostCall(launch));
    // A launch of a template may run one of its specializations.
    const specializations = (specialized.get(kernel.qualifiedName) ?? []).filter(
      () => kernel.templateParameters.length > 0,
    );
    return digestOf([
      shared,
      ownPart(kernel),
      references,
      ...(isCalled ? source.kernels.map(({ start, end }) => codeOf(start, end)) : []),
      specializations.map(({ start, end }) => codeOf(start, end)),
    ]);
  };
}
