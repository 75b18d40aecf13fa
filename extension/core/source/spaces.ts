// A no-break space comes with code that is pasted from a web page, and compilers refuse it between tokens.
import { piecesOf } from '../python/lines';
import { tokenize, type Span } from './tokens';

const NO_BREAK_SPACE = '\u00a0';

/** A directive is one token to `tokenize`, so it is split further. */
function cppTokens(text: string): Span[] {
  return tokenize(text).flatMap((token) =>
    token.kind === 'directive' ? tokenize(token.text, token.start, true) : token,
  );
}

/** Replaces the no-break spaces between tokens. Those inside a literal are part of its value, and stay. */
export function withPlainSpaces(text: string, isPython: boolean): string {
  if (!text.includes(NO_BREAK_SPACE)) return text;
  let [plain, copied] = ['', 0];
  for (const { start, end } of isPython ? piecesOf(text) : cppTokens(text)) {
    plain += text.slice(copied, start).replaceAll(NO_BREAK_SPACE, ' ') + text.slice(start, end);
    copied = end;
  }
  return plain + text.slice(copied).replaceAll(NO_BREAK_SPACE, ' ');
}
