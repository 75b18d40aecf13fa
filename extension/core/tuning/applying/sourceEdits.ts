// Finds where a CUDA program sets a tuned number, if it is safe to change it there.
import { readMacro } from '../../source/macros';
import type { File } from '../../source/preprocessor';
import { spell, tokenize, type Token } from '../../source/tokens';
import {
  INTEGER_TYPE,
  isKernel,
  soleToken,
  type Constant,
  type Part,
  type Program,
} from '../proposing/program';
import type { FileEdit } from './edits';

/** The literal that gives a name its value. */
export interface Literal {
  readonly file: string;
  readonly token: Token;
}

/** The one definition among the files that has a macro's value. Undefined if the macro is ever undefined. */
function macroLiteral({ name, value }: Constant, files: readonly File[]): Literal | undefined {
  const found: Literal[] = [];
  for (const { path, text } of files.filter((file) => file.text.includes(name))) {
    for (const directive of tokenize(text).filter(({ kind }) => kind === 'directive')) {
      const [, keyword, ...rest] = tokenize(directive.text, directive.start, true).filter(
        ({ kind }) => kind !== 'comment',
      );
      if (rest[0]?.text !== name) continue;
      if (keyword?.text === 'undef') return undefined;
      const body = keyword?.text === 'define' ? readMacro(rest)?.[1].body : undefined;
      const token = body && spell(body) === spell(value) ? soleToken(body) : undefined;
      if (token) found.push({ file: path, token });
    }
  }
  return found.length === 1 ? found[0] : undefined;
}

export function literalOf(constant: Constant, files: readonly File[]): Literal | undefined {
  if (constant.file === undefined) return macroLiteral(constant, files);
  const token = soleToken(constant.value);
  return token && { file: constant.file, token };
}

/** A function's own `int name = 256;`, if nothing else sets it and the function launches one kernel alone. */
export function localLiteral(name: string, launcher: Part, program: Program): Literal | undefined {
  const { tokens, file } = launcher;
  const textAt = (at: number): string => tokens[at]?.text ?? '';
  const [at, second] = tokens.flatMap(({ text }, i) => {
    const around = `${textAt(i - 1)} ${text} ${textAt(i + 1)}${textAt(i + 2)}`;
    return text === name &&
      /^& | (?:[-+*/%]?=|\+\+|--|<<=|>>)\S*$/.test(around) &&
      !/ (?:==|>>)\S*$/.test(around)
      ? i
      : [];
  });
  const token = at === undefined ? undefined : tokens[at + 2];
  if (at === undefined || second !== undefined || token?.kind !== 'number') return undefined;
  const isDeclared =
    (INTEGER_TYPE.test(textAt(at - 1)) || textAt(at - 1) === ',') && /^[;,]$/.test(textAt(at + 3));
  const kernels = [...program.reach([launcher], () => true).parts].filter(({ declaration }) =>
    isKernel(declaration),
  );
  return isDeclared && kernels.length === 1 ? { file: file.path, token } : undefined;
}

/** Whether another kernel uses a constant. Nothing has checked that kernel with the new value. */
export function servesOtherKernel({ name, file, value }: Constant, program: Program, own: Part): boolean {
  const placeOf = (part: Part): string => `${part.file.path}:${part.tokens[0]?.start ?? 0}`;
  return program.kernels().some((kernel) => {
    if (placeOf(kernel) === placeOf(own)) return false;
    const { names, allConstants } = program.reach([kernel]);
    if (file === undefined) return names.has(name);
    const isSame = (other: Constant): boolean =>
      other.file === file && other.value[0]?.start === value[0]?.start;
    return allConstants.some(isSame);
  });
}

/** Keeps the literal's suffix. Undefined for a value that may not stand there without brackets. */
export function literalEdit({ file, token }: Literal, value: string): FileEdit | undefined {
  const suffix = /^\d+$/.test(value) ? (/^\d+([ul]+)$/i.exec(token.text)?.[1] ?? '') : '';
  const isFlag = token.kind === 'number' && /^(?:true|false)$/.test(value);
  const text = isFlag ? String(Number(value === 'true')) : value + suffix;
  return /^[\w.]+$/.test(value) ? { file, start: token.start, end: token.end, text } : undefined;
}
