/** Offsets into a file's text, end excluded. */
export interface Span {
  readonly start: number;
  readonly end: number;
}

export type TokenKind = 'comment' | 'directive' | 'string' | 'character' | 'number' | 'name' | 'mark';

export interface Token extends Span {
  readonly kind: TokenKind;
  readonly text: string;
  /** Whether white space comes before it. */
  readonly spaced: boolean;
}

const LINE_COMMENT = String.raw`//(?:[^\r\n\\]+|\\\r?\n|\\)*`;
const BLOCK_COMMENT = String.raw`/\*[\s\S]*?(?:\*/|$)`;
const STRING = String.raw`"(?:[^"\\\r\n]+|\\\r\n|\\[\s\S])*"?`;

// `>` always stands alone, since only a parser can tell a shift from two closing angles.
const PATTERNS: readonly (readonly [kind: TokenKind, firstAscii: RegExp, pattern: string])[] = [
  ['comment', /\//, `${LINE_COMMENT}|${BLOCK_COMMENT}`],
  ['directive', /#/, String.raw`#(?:[^\r\n\\/"]+|\\\r?\n|${BLOCK_COMMENT}|${LINE_COMMENT}|${STRING}|[\\/])*`],
  [
    'string',
    /["uULR]/,
    String.raw`(?:u8|[uUL])?(?:R"(?<fence>[^\s()\\]{0,16})\([\s\S]*?(?:\)\k<fence>"|$)|${STRING})`,
  ],
  ['character', /'/, String.raw`'(?:[^'\\\r\n]|\\.){1,12}'`],
  ['number', /[.\d]/, String.raw`\.?\d(?:[eEpP][+-]|'\w|[\w.])*`],
  ['name', /[\w$]/, String.raw`[\p{L}_$][\p{L}\p{N}_$]*`],
  ['mark', /\S/, String.raw`<<<|<<|<=|>=|==|!=|&&|\|\||::|->|\.\.\.|\S`],
];
const MATCHERS = PATTERNS.map(([kind, first, pattern]) => ({
  kind,
  first,
  // With `u`, a long comment or string in a file that is not all Latin-1 would overflow the matcher's stack.
  matcher: new RegExp(pattern, ['character', 'name', 'mark'].includes(kind) ? 'uy' : 'y'),
}));
const SPACE = /(?:\s|\\\r?\n)*/y;
const LINE_END = /(?<!\\\r?)\n|$/g;

/** Most tokens are classified by their first character, which is several times faster than the patterns. */
const [OTHER, BLANK, LETTER, DIGIT, LONE_MARK] = [0, 1, 2, 3, 4];
const CLASSES = Uint8Array.from(
  { length: 128 },
  (_, code) =>
    [/\s/, /[A-Za-z_$]/, /\d/, /[(){}[\],;+*%^~?]/].findIndex((pattern) =>
      pattern.test(String.fromCharCode(code)),
    ) + 1,
);
const CANDIDATES = Array.from({ length: 128 }, (_, code) =>
  MATCHERS.filter(({ first }) => first.test(String.fromCharCode(code))),
);
const QUOTE = 0x22;

function classAt(text: string, offset: number): number {
  const code = offset < text.length ? text.charCodeAt(offset) : 0;
  return code < 128 ? (CLASSES[code] ?? OTHER) : OTHER;
}

/** The end of an all-ASCII name that is not a string's prefix. Returns `start` for any other name. */
function plainNameEnd(text: string, start: number): number {
  let end = start + 1;
  for (let next; (next = classAt(text, end)) === LETTER || next === DIGIT;) end++;
  const after = end < text.length ? text.charCodeAt(end) : 0;
  return after === QUOTE || after >= 128 ? start : end;
}

/** Where a match at `start` ends, else `start`. */
function matchEnd(matcher: RegExp, text: string, start: number): number {
  matcher.lastIndex = start;
  try {
    return matcher.test(text) ? matcher.lastIndex : start;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    // Millions of escapes or joined lines, as in embedded data, overflow the matcher's stack. The token then
    // takes the rest of the line.
    LINE_END.lastIndex = start + 1;
    return LINE_END.exec(text)?.index ?? text.length;
  }
}

/**
 * Splits C++ into tokens, even if it is incomplete. `offset` is where `text` starts in its file. Inside a
 * directive, `#` is an operator and starts nothing.
 */
export function tokenize(text: string, offset = 0, isInDirective = false): Token[] {
  const tokens: Token[] = [];
  for (let previousEnd = 0; ;) {
    let start = previousEnd;
    while (classAt(text, start) === BLANK) start++;
    if (start < text.length && (text[start] === '\\' || text.charCodeAt(start) >= 128))
      start = matchEnd(SPACE, text, start);
    if (start >= text.length) return tokens;

    const first = classAt(text, start);
    let kind: TokenKind = first === LETTER ? 'name' : 'mark';
    let end = first === LETTER ? plainNameEnd(text, start) : first === LONE_MARK ? start + 1 : start;
    if (isInDirective && text[start] === '#') end = start + (text[start + 1] === '#' ? 2 : 1);
    if (end === start) {
      for (const candidate of CANDIDATES[text.charCodeAt(start)] ?? MATCHERS) {
        end = matchEnd(candidate.matcher, text, start);
        if (end === start) continue;
        kind = candidate.kind;
        break;
      }
    }
    const spaced = start > previousEnd || start === 0;
    tokens.push({ kind, text: text.slice(start, end), start: start + offset, end: end + offset, spaced });
    previousEnd = end;
  }
}

export function spanOf(tokens: readonly Span[]): Span {
  return { start: tokens[0]?.start ?? 0, end: tokens.at(-1)?.end ?? 0 };
}

/** The tokens on one line, spaced as they were written. */
export function spell(tokens: readonly Pick<Token, 'text' | 'spaced'>[]): string {
  return tokens.map((token, i) => (token.spaced && i > 0 ? ' ' : '') + token.text).join('');
}

const OPENERS = new Set(['(', '[', '{', '<']);

/**
 * For each opening bracket, the index of its closer, or 0. Each kind of bracket is paired separately, except
 * that open angles are dropped at `)` or `;`.
 */
function pairBrackets(tokens: readonly Token[]): Uint32Array {
  const closings = new Uint32Array(tokens.length);
  const parentheses: { open: number; outerAngles: number[] }[] = [];
  const squares: number[] = [];
  const braces: number[] = [];
  let angles: number[] = [];
  tokens.forEach(({ text }, i) => {
    let open: number | undefined;
    switch (text) {
      case '(':
        parentheses.push({ open: i, outerAngles: angles });
        angles = [];
        break;
      case ')':
        ({ open, outerAngles: angles } = parentheses.pop() ?? { open: undefined, outerAngles: [] });
        break;
      case ';':
        angles.length = 0;
        break;
      case '[':
      case '{':
      case '<':
        (text === '[' ? squares : text === '{' ? braces : angles).push(i);
        break;
      case ']':
      case '}':
      case '>':
        open = (text === ']' ? squares : text === '}' ? braces : angles).pop();
    }
    if (open !== undefined) closings[open] = i;
  });
  return closings;
}

/**
 * Caches the pairs. A search from each bracket would take quadratic time if many are nested or never closed.
 */
const paired = new WeakMap<readonly Token[], Uint32Array>();

/** The index of the bracket that closes the one at `open`, if one does before `limit`. `tokens` must not change. */
export function findClosing(
  tokens: readonly Token[],
  open: number,
  limit = tokens.length,
): number | undefined {
  let closings = paired.get(tokens);
  if (!closings) paired.set(tokens, (closings = pairBrackets(tokens)));
  const close = closings[open] ?? 0;
  return close > 0 && close < limit ? close : undefined;
}

/** Splits at the commas that are outside all brackets, a template's angles included. */
export function splitAtCommas(tokens: readonly Token[]): Token[][] {
  const parts: Token[][] = [];
  let start = 0;
  for (let i = 0; i < tokens.length; i++) {
    const text = tokens[i]?.text ?? '';
    if (OPENERS.has(text)) i = findClosing(tokens, i) ?? i;
    if (text !== ',') continue;
    parts.push(tokens.slice(start, i));
    start = i + 1;
  }
  return tokens.length === 0 ? [] : [...parts, tokens.slice(start)];
}
