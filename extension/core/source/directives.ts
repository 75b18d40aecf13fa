import { tokenize, type Token } from './tokens';

function partsOf(directive: Token): [keyword: string, rest: string] {
  const [, keyword = '', rest = ''] = /^#\s*(\w*)\s*([\s\S]*)/.exec(directive.text) ?? [];
  return [keyword, rest];
}

function literalCondition(condition: string): boolean | undefined {
  const literal = /^\(?(0|1|false|true)\)?\s*(?:$|\/[/*])/.exec(condition)?.[1];
  return literal === undefined ? undefined : literal === '1' || literal === 'true';
}

/**
 * Drops what `#if 0` and the `#else` of `#if 1` switch off. Other conditions keep all their branches, unless
 * the first branch opens or closes a brace. The other branches would repeat that brace, so they are dropped.
 */
export function dropDisabled(tokens: readonly Token[]): Token[] {
  const branches: { off: boolean; isWithinOff: boolean; settled: boolean; depthAtStart: number }[] = [];
  let depth = 0;
  let isOff = false;
  return tokens.filter((token) => {
    if (token.kind === 'directive') {
      const [keyword, rest] = partsOf(token);
      if (keyword.startsWith('if'))
        branches.push({ off: false, isWithinOff: isOff, settled: false, depthAtStart: depth });
      if (keyword === 'endif') branches.pop();
      const branch = branches.at(-1);
      if (branch && /^(?:if|el)/.test(keyword)) {
        const condition = keyword.endsWith('if') ? literalCondition(rest) : undefined;
        branch.settled ||= depth !== branch.depthAtStart;
        branch.off = branch.settled || condition === false;
        branch.settled ||= condition === true;
      }
      isOff = branch !== undefined && (branch.off || branch.isWithinOff);
    }
    if (isOff) return false;
    if (token.kind === 'mark') depth += token.text === '{' ? 1 : token.text === '}' ? -1 : 0;
    return true;
  });
}

export interface Includes {
  /** `isOptional` marks a header that `__has_include` asks about. */
  readonly named: readonly { name: string; quoted: boolean; isOptional?: true }[];
  /** Whether a macro names an included header, so that `named` is not the whole list. */
  readonly computed: boolean;
}

const HEADER_MACRO = /#[ \t]*define[ \t]+\w+[ \t]+(?:"([\w./+-]+\.(?:cuh|h\w*|in[cl]))"|<([\w./+-]+)>)/g;

/** Every header that the text may ask for, whatever its conditions say. */
export function findIncludes(text: string): Includes {
  const named: Includes['named'][number][] = [];
  let computed = false;
  const pattern =
    /(#[ \t]*include(?:_next)?\b|__has_include\s*\()(?:[ \t]|\\\n|\/\*.{0,500}?\*\/){0,500}(?:"([^"\n]+)"|<([^<>\n]+)>)?/g;
  const lineStart = /(?<=^[^\S\n]*)/my;
  for (const { 1: keyword, 2: quoted, 3: angled, index } of text.matchAll(pattern)) {
    const name = quoted ?? angled;
    lineStart.lastIndex = index;
    if (name !== undefined)
      named.push({
        name,
        quoted: quoted !== undefined,
        ...(!keyword?.startsWith('#') && { isOptional: true }),
      });
    else computed ||= keyword?.startsWith('#') ? lineStart.test(text) : true;
  }
  // Any macro that stands for a header's name may be the one that `__has_include` is asked about.
  for (const { 1: quoted, 2: angled } of /__has_include\s*\(\s*\w/.test(text)
    ? text.matchAll(HEADER_MACRO)
    : [])
    named.push({ name: quoted ?? angled ?? '', quoted: quoted !== undefined, isOptional: true });
  return { named, computed };
}

/**
 * Gives new values to the text's own `#define`s, keeping its line numbers. `unconditional` names
 * the macros that it defines outside every `#if`, not counting an include guard or `#ifndef NAME`.
 */
export function redefineMacros(
  text: string,
  values: ReadonlyMap<string, string>,
): { text: string; unconditional: string[] } {
  const unconditional: string[] = [];
  if (![...values.keys()].some((name) => text.includes(name))) return { text, unconditional };
  let rewritten = '';
  let copied = 0;
  // For each open `#if`, the macro that it requires to be undefined. A `#define` of that macro makes it a
  // guard.
  const conditions: { guarded: string | undefined; isGuard: boolean }[] = [];
  for (const token of tokenize(text)) {
    if (token.kind !== 'directive') continue;
    const [keyword, rest] = partsOf(token);
    const name = /^\w+/.exec(rest)?.[0] ?? '';
    if (keyword === 'endif' || keyword.startsWith('el')) conditions.pop();
    if (/^(?:if|el)/.test(keyword)) {
      const guarded =
        keyword === 'ifndef'
          ? name
          : keyword === 'if'
            ? /^!\s*defined\s*(?:\(\s*)?(\w+)\s*(?:\)\s*)?$/.exec(rest)?.[1]
            : undefined;
      conditions.push({ guarded, isGuard: false });
    }
    const innermost = conditions.at(-1);
    if (keyword === 'define' && innermost?.guarded === name) innermost.isGuard = true;
    const value = values.get(name);
    if (keyword !== 'define' || value === undefined) continue;
    if (conditions.every(({ isGuard }) => isGuard)) unconditional.push(name);
    rewritten += `${text.slice(copied, token.start)}#define ${name} ${value}${token.text.replace(/[^\n]/g, '')}`;
    copied = token.end;
  }
  return { text: rewritten + text.slice(copied), unconditional };
}

/** A line that makes the compiler report what follows as `line` of `file`. */
export function lineDirective(line: number, file: string): string {
  return `#line ${line} "${file.replace(/["\\]/g, '\\$&').replace(/\n/g, '\\n')}"\n`;
}
