// Finds the CUDA kernels in a Python file's strings.
import { indexSource } from '../source/kernels';
import type { Span } from '../source/tokens';
import type { PythonKernel } from './kernels';
import type { Line, Piece } from './lines';
import { literalsAmong } from './literals';

/** A file that names none of these is taken to quote CUDA, and not to run it. */
const RUNS_STRINGS = /\b(?:load_inline|_compile_kernel|RawKernel|RawModule)\b|@bench/;

export const mayHoldStringKernels = (text: string): boolean =>
  text.includes('__global__') && RUNS_STRINGS.test(text);

/** The top-level function or class that each line lies in. */
function ownersOf(lines: readonly Line[]): (string | undefined)[] {
  let outer: { name: string; indent: number } | undefined;
  return lines.map(({ code, indent }) => {
    if (outer && indent <= outer.indent) outer = undefined;
    const name = /^(?:def|async def|class) (\S+)/.exec(code)?.[1];
    if (name !== undefined) outer ??= { name, indent };
    return outer?.name;
  });
}

/** The top-level name that a line belongs to, or assigns. */
const holderOf = ({ code }: Line, owner: string | undefined): string[] =>
  [owner ?? /^([\p{L}_]\S*) (?::[^=]*)?\+?= /u.exec(code)?.[1] ?? []].flat();

/** `torch.ops` reaches an operator by its library's name, and through no variable. */
function usersOfOperators(lines: readonly Line[], owners: readonly (string | undefined)[]): string[] {
  const libraries = lines.flatMap(({ tokens }) =>
    tokens.flatMap(({ text }) =>
      text.includes('TORCH_LIBRARY')
        ? Array.from(text.matchAll(/\bTORCH_LIBRARY\w*\s*\(\s*(\w+)/g), ([, name]) => ` ops . ${name} `)
        : [],
    ),
  );
  return lines.flatMap((line, i) =>
    libraries.some((words) => `${line.code} `.includes(words)) ? holderOf(line, owners[i]) : [],
  );
}

/** An annotation above the statement that holds a string serves each kernel in it. */
export function stringKernelsIn(lines: readonly Line[]): PythonKernel[] {
  const owners = ownersOf(lines);
  const operatorUsers = usersOfOperators(lines, owners);
  return lines.flatMap((line, i) => {
    const { tokens, code, comments, start: annotatedAt } = line;
    // A string that stands alone is a docstring.
    if (/^(?:\w\w? )?""$/.test(code)) return [];
    return literalsAmong(tokens).flatMap(({ text, start, isRaw }) => {
      if (!text.includes('__global__')) return [];
      const moved = (span: Span): Span => ({ start: start + span.start, end: start + span.end });
      // Escapes are replaced by text of their length, so that offsets stay the same.
      const value = isRaw ? text : text.replace(/\\[^]/g, (escape) => UNESCAPED[escape] ?? escape);
      return indexSource(value).kernels.map(
        ({ name, qualifiedName, nameSpan, parameters, ...span }): PythonKernel => ({
          ...{ name, qualifiedName, comments, annotatedAt, ...moved(span) },
          nameSpan: moved(nameSpan),
          language: 'cuda',
          reachedBy: [...holderOf(line, owners[i]), ...operatorUsers],
          isReport: false,
          parameters: parameters.flatMap((each) =>
            each.name ? { name: each.name, isConstexpr: false } : [],
          ),
        }),
      );
    });
  });
}

const UNESCAPED: Partial<Record<string, string>> = {
  '\\n': ' \n',
  '\\\n': '  ',
  '\\t': '  ',
  '\\"': ' "',
  "\\'": " '",
  '\\\\': ' \\',
};

/** The lines with the bodies of these kernels cut out of their strings. */
export function withoutBodies(lines: readonly Line[], kernels: readonly PythonKernel[]): readonly Line[] {
  if (kernels.length === 0) return lines;
  const cut = ({ text, start, end }: Piece): string =>
    kernels
      .filter((kernel) => start <= kernel.start && kernel.end <= end)
      .reduceRight(
        (rest, kernel) =>
          rest.slice(0, rest.indexOf('{', kernel.nameSpan.end - start)) + rest.slice(kernel.end - start),
        text,
      );
  return lines.map((line) => ({
    ...line,
    tokens: line.tokens.map((token) =>
      token.text.includes('__global__') ? { ...token, text: cut(token) } : token,
    ),
  }));
}
