// Gives new values to constants, for a `define.NAME` that names no macro.
import { splitDeclarations } from './declarations';
import { findClosing, tokenize, type Token } from './tokens';

const STATEMENT_START = /^[;{}]$/;

/** In `A = x < y, B = x > y`, the angles are comparisons. */
const opensArguments = (tokens: readonly Token[], at: number): boolean =>
  tokens[at]?.text === '<' &&
  !tokens.slice(at, findClosing(tokens, at) ?? at).some(({ text }) => text === '=');

/** The initialiser of the constant that is declared at this token, if one is. */
export function initialiserAt(tokens: readonly Token[], at: number): Token[] | undefined {
  const isBraced = tokens[at + 1]?.text === '{';
  if (tokens[at + 1]?.text !== '=' && !isBraced) return undefined;
  const start = tokens.findLastIndex(({ text }, i) => i < at && STATEMENT_START.test(text)) + 1;
  const head = tokens.slice(start, at).map(({ text }) => text);
  const count = (text: string): number => head.filter((each) => each === text).length;
  // A default among a template's or a function's parameters is no constant.
  const isConstant = /^(?:[\w:]+ )*const(?:expr)? /.test(`${head.join(' ')} `);
  if (!isConstant || count('(') !== count(')')) return undefined;
  if (isBraced) return count('(') > 0 ? undefined : tokens.slice(at + 2, findClosing(tokens, at + 1) ?? at);
  let end = at + 2;
  for (; tokens[end] && !/^[;,]$/.test(tokens[end]?.text ?? ''); end++)
    if (/^[([{]$/.test(tokens[end]?.text ?? '') || opensArguments(tokens, end))
      end = findClosing(tokens, end) ?? end;
  return tokens.slice(at + 2, end);
}

/**
 * Rewrites each `constexpr int NAME = ...` of the text, keeping its line numbers. `found` has those names.
 * `skipsInner` leaves the constants of functions and classes alone.
 */
export function redefineConstants(
  text: string,
  values: ReadonlyMap<string, string>,
  skipsInner = false,
): { text: string; found: Set<string> } {
  const found = new Set<string>();
  if (![...values.keys()].some((name) => text.includes(name))) return { text, found };
  const tokens = tokenize(text).filter(({ kind }) => kind !== 'comment' && kind !== 'directive');
  const outer = skipsInner
    ? new Set(splitDeclarations(tokens).flatMap(({ kind, tokens: own }) => (kind === 'variable' ? own : [])))
    : undefined;
  let [rewritten, copied] = ['', 0];
  for (const [at, { text: name }] of tokens.entries()) {
    const value = values.get(name);
    const old = value === undefined ? undefined : initialiserAt(tokens, at);
    const [first, last] = [old?.[0], old?.at(-1)];
    if (!first || !last || first.start < copied || outer?.has(first) === false) continue;
    found.add(name);
    rewritten += `${text.slice(copied, first.start)}${value ?? ''}${text.slice(first.start, last.end).replace(/[^\n]/g, '')}`;
    copied = last.end;
  }
  return { text: rewritten + text.slice(copied), found };
}
