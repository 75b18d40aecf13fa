import { dirname, resolve } from 'node:path';
import { readCases, type Case } from '../core/launch/annotation';
import { readStatements } from '../core/launch/comments';
import type { Settings } from '../core/settings';
import type { Kernel } from '../core/source/kernels';
import { spell, tokenize, type Token } from '../core/source/tokens';
import { digestOf } from './cache';
import { Programs } from './compile/programs';
import { isFile, readText, stampOf } from './files';
import type { Source } from './subject';

const MAX_REMEMBERED_CHARACTERS = 8 << 20;
const remembered = new Map<string, string>();
let rememberedCharacters = 0;

/** Without layout and comments. An edit leaves most pieces of a file as they were, so they are remembered. */
function codeIn(piece: string): string {
  const key = digestOf(piece);
  let code = remembered.get(key);
  if (code !== undefined) return code;
  code = tokenize(piece)
    .filter(({ kind }) => kind !== 'comment')
    .map(({ text }) => text)
    .join(' ');
  rememberedCharacters += key.length + code.length;
  if (rememberedCharacters > MAX_REMEMBERED_CHARACTERS) {
    remembered.clear();
    rememberedCharacters = 0;
  }
  remembered.set(key, code);
  return code;
}

/**
 * Gives each kernel of a source a digest that changes whenever its result might: with its code and
 * annotation, the rest of the file, the headers, the flags, its data and its reference. Layout,
 * comments and the other kernels leave it alone.
 */
export function fingerprinter(
  source: Source,
  settings: Settings,
  folder: string,
): (kernel: Kernel) => string {
  const codeOf = (start: number, end: number): string => codeIn(source.text.slice(start, end));
  const between = [...source.kernels, undefined].map((kernel, i) =>
    codeOf(source.kernels[i - 1]?.end ?? 0, kernel?.start ?? source.text.length),
  );
  const programs = new Programs(source, settings, folder, true);
  const {
    flags,
    tree: { headers },
  } = programs.of({ path: source.file, text: source.text });
  const shared = digestOf([
    between.filter(Boolean).join(' '),
    [...headers.values()].map(({ digest }) => digest),
    flags,
    settings.arch,
  ]);
  const pathIn = ({ text }: Token): string => resolve(dirname(source.file), text.slice(1, -1));
  const ownPart = (kernel: Kernel): unknown => {
    const { statements } = readStatements(kernel.comments);
    const data = statements.flatMap(({ tokens }) => tokens).filter(({ text }) => text.endsWith('.npy"'));
    return [
      statements.map(({ caseName, tokens }) => [caseName, spell(tokens)]),
      codeOf(kernel.start, kernel.end),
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
      const { tree } = programs.of({ path: file, text });
      return digestOf([text, [...tree.headers.values()].map(({ digest }) => digest)]);
    } catch {
      return 'unreadable';
    }
  };
  return (kernel) => {
    const hasReference = kernel.comments.some(({ text }) => text.includes('reference'));
    const references = hasReference ? readCases(kernel).flatMap(referencePart) : [];
    return digestOf([shared, ownPart(kernel), references]);
  };
}
