import { findClosing, spanOf, tokenize, type Span, type Token } from './tokens';

/** A token from a macro's body keeps its span in the `#define`, and `use` is where the macro is used. */
export interface CodeToken extends Token {
  readonly use?: Span;
}

interface Macro {
  readonly parameters: readonly string[] | undefined;
  readonly body: readonly Token[];
}

const KERNEL_WORDS = /^__(?:global|launch_bounds|cluster_dims|maxnreg)__$/;
const DEFINITION = /^#\s*(define|undef)\s+(\w+)(?:\(([^)]*)\))?/;
const MAX_EXPANDED_TOKENS = 500;
/** The most tokens that expansion adds to a file. Later uses of macros stay unexpanded. */
const MAX_ADDED_TOKENS = 500_000;

/**
 * The code without comments and directives, and with the file's macros for parts of a kernel's signature
 * expanded. Other macros, including those that hold a whole definition, are not expanded.
 */
export function expandSignatureMacros(tokens: readonly Token[]): CodeToken[] {
  const macros = new Map<string, Macro>();
  const code: CodeToken[] = [];
  for (let i = 0; i < tokens.length; i++) {
    const token = tokens[i];
    if (!token || token.kind === 'comment') continue;
    if (token.kind === 'directive') define(token, macros);
    else if (macros.size > 0 && macros.has(token.text) && code.length < i + MAX_ADDED_TOKENS)
      i = expandAt(tokens, i, macros, code);
    else code.push(token);
  }
  return code;
}

/**
 * Records a macro. If the branches of an `#if` define it differently, the definition for the device is kept.
 */
function define(directive: Token, macros: Map<string, Macro>): void {
  const [head = '', keyword, name = '', parameters] = DEFINITION.exec(directive.text) ?? [];
  if (keyword === 'undef') macros.delete(name);
  if (keyword !== 'define' || KERNEL_WORDS.test(name)) return;
  // The tokenizer would take `##` for a directive.
  const text = directive.text.slice(head.length).replaceAll('##', '@ ');
  const written = tokenize(text, directive.start + head.length).filter(({ kind }) => kind !== 'comment');
  const body: Token[] = [];
  for (let i = 0; i < written.length && body.length <= MAX_EXPANDED_TOKENS; i++)
    i = expandAt(written, i, macros, body);
  if (body.length > MAX_EXPANDED_TOKENS || body.some((token) => /^[{;]$/.test(token.text))) return;
  if (body.some((token) => KERNEL_WORDS.test(token.text)))
    macros.set(name, { parameters: parameters?.split(',').map((part) => part.trim()), body });
}

/** Appends what the token at `at` stands for, and gives the index of the last token that it took. */
function expandAt(
  tokens: readonly Token[],
  at: number,
  macros: ReadonlyMap<string, Macro>,
  expanded: CodeToken[],
): number {
  const name = tokens[at];
  if (!name) return at;
  const macro = macros.get(name.text);
  const limit = Math.min(tokens.length, at + MAX_EXPANDED_TOKENS);
  const close = macro && tokens[at + 1]?.text === '(' ? findClosing(tokens, at + 1, limit) : undefined;
  const last = macro?.parameters ? close : at;
  if (!macro || last === undefined) {
    expanded.push(name);
    return at;
  }
  const use = spanOf(tokens.slice(at, last + 1));
  const args = argumentsOf(macro.parameters ?? [], tokens.slice(at + 2, last));
  macro.body.forEach((token, i) => {
    if (token.text === '@') return;
    const [first, ...rest] = args.get(token.text) ?? [{ ...token, use }];
    if (!first) return;
    const left = macro.body[i - 1]?.text === '@' ? expanded.pop() : undefined;
    const joined = left ? { ...left, text: left.text + first.text } : { ...first, spaced: token.spaced };
    expanded.push(joined, ...rest);
  });
  return last;
}

/** Only parentheses protect a comma, as in the preprocessor. */
function argumentsOf(parameters: readonly string[], tokens: readonly Token[]): Map<string, Token[]> {
  const values = parameters.map((): Token[] => []);
  let index = 0;
  let depth = 0;
  for (const token of tokens) {
    depth += token.text === '(' ? 1 : token.text === ')' ? -1 : 0;
    if (token.text === ',' && depth === 0 && parameters[index] !== '...') index++;
    else if (token.kind !== 'comment' && token.kind !== 'directive') values[index]?.push(token);
  }
  return new Map(parameters.map((name, i) => [name === '...' ? '__VA_ARGS__' : name, values[i] ?? []]));
}
