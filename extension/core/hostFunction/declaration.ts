// Finds what a program's text says about a host function, and about a symbol that the linker misses.
import { splitDeclarations, type Declaration } from '../source/declarations';
import type { Placed } from '../source/preprocessor';
import { findClosing, spanOf, splitAtCommas, tokenize, type Token } from '../source/tokens';
import { mangledPath } from '../trace/mangling';

export interface Parameter {
  readonly name: string | undefined;
  /** Without any default value. */
  readonly tokens: readonly Token[];
}

/** A parameter that ends with one of these has no name. */
const TYPE_WORD = /^(?:const|char|short|int|long|double|__restrict(?:__)?)$/;

function parametersOf({ names: [name], tokens }: Declaration): Parameter[] {
  let open = tokens.findIndex(({ text }, i) => text === name && /^[(<]$/.test(tokens[i + 1]?.text ?? '')) + 1;
  if (tokens[open]?.text === '<') open = (findClosing(tokens, open) ?? open) + 1;
  const items = splitAtCommas(tokens.slice(open + 1, findClosing(tokens, open)));
  return items
    .filter((item) => item.length > 0 && !(item.length === 1 && item[0]?.text === 'void'))
    .map((item) => {
      const end = item.findIndex(({ text }) => text === '=');
      const own = end < 0 ? item : item.slice(0, end);
      const last = own.findLast(
        (_, i) => !own.slice(0, i + 1).some(({ text }, at) => text === '[' && at > 1),
      );
      const before = own.slice(0, last && own.indexOf(last)).filter(({ text }) => text !== 'const');
      const isNamed =
        last?.kind === 'name' && !TYPE_WORD.test(last.text) && (before.at(-1)?.text ?? '::') !== '::';
      return { name: isNamed ? last.text : undefined, tokens: own };
    });
}

/** The parameter lists of the host functions of this name, with definitions first. */
export function parameterListsOf(qualifiedName: string, declarations: readonly Declaration[]): Parameter[][] {
  const name = qualifiedName.split('::').at(-1)?.trim();
  return declarations
    .filter(
      ({ kind, names, specifiers }) =>
        kind === 'function' && names[0] === name && !specifiers.has('__global__'),
    )
    .toSorted((a, b) => Number(a.bodyAt === undefined) - Number(b.bodyAt === undefined))
    .map(parametersOf);
}

/** The last name in a symbol, and whether anything follows it, as a function's parameters do. */
export function readSymbol(symbol: string): { name: string; hasParameters: boolean | undefined } {
  const prefix = /^_Z(?:T[VIS])?N?[rVK]*[RO]?/.exec(symbol)?.[0];
  if (prefix === undefined) return { name: symbol, hasParameters: undefined };
  const { parts, end } = mangledPath(symbol, prefix.length);
  // Outside a namespace or a class, any further names are those of parameters' types.
  const isNested = prefix.includes('N');
  const endsWithName = /^E?$/.test(symbol.slice(end)) && (isNested || parts.length === 1);
  return {
    name: parts.at(isNested ? -1 : 0) ?? symbol,
    hasParameters: !prefix.includes('T') && !endsWithName,
  };
}

/** Whether a source file defines a function or a variable of this name for other files, or a member of it. */
export function definesName(text: string, name: string): boolean {
  const code = tokenize(text).filter(({ kind }) => kind !== 'comment' && kind !== 'directive');
  return splitDeclarations(code).some(
    ({ kind, names, bodyAt, specifiers, tokens }) =>
      names.includes(name) &&
      !specifiers.has('static') &&
      (kind === 'function'
        ? bodyAt !== undefined
        : kind === 'variable' && (!specifiers.has('extern') || tokens.some((token) => token.text === '='))),
  );
}

/**
 * Blanks a file's explicit instantiations, if it defines the called function. The compiler then makes only the
 * instances that the call can reach, where a file may list hundreds.
 */
export function withoutInstantiations(
  text: string,
  callee: string,
  declarations: readonly Declaration<Placed>[],
): string {
  const name = callee.split('::').at(-1)?.trim();
  const startsWith = ({ tokens }: Declaration, ...words: string[]): boolean =>
    words.every((word, i) => tokens[i]?.text === word);
  const isDefined = declarations.some(({ names, bodyAt }) => names[0] === name && bodyAt !== undefined);
  if (!isDefined || declarations.some((each) => startsWith(each, 'extern', 'template'))) return text;
  const isInstantiation = (each: Declaration): boolean =>
    startsWith(each, 'template') && !startsWith(each, 'template', '<');
  const own = declarations.filter(({ tokens }) => tokens.every(({ reading }) => reading.file.text === text));
  // A macro's call is blanked only if all that it declares are instantiations.
  const kept = new Set(
    own.flatMap((each) => (isInstantiation(each) ? [] : each.tokens.map(({ start }) => start))),
  );
  let blanked = text;
  for (const { tokens } of own.filter(isInstantiation)) {
    const { start, end } = spanOf(tokens);
    const written = text.slice(start, end);
    if (tokens.some((token) => kept.has(token.start)) || written.includes('#')) continue;
    blanked = blanked.slice(0, start) + written.replace(/[^\n]/g, ' ') + blanked.slice(end);
  }
  return blanked;
}
