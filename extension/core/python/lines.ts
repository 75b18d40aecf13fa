// Python's logical lines, found by tokens, so that half-typed code loses only its own line.
import type { Span } from '../source/tokens';

export interface Piece extends Span {
  readonly text: string;
}

export interface Line extends Span {
  readonly indent: number;
  readonly tokens: readonly Piece[];
  /** Its tokens with a space between them, and each string as `""`. */
  readonly code: string;
  /** Those on lines of their own, above it. */
  readonly comments: readonly Piece[];
}

const STRING = ['"""', "'''"]
  .map((quotes) => `${quotes}(?:\\\\[^]|[^\\\\])*?(?:${quotes}|$)`)
  .concat(['"', "'"].map((quote) => `${quote}(?:\\\\[^]|[^\\\\\\n${quote}])*${quote}?`))
  .join('|');
const TOKEN = new RegExp(`#[^\\n]*|${STRING}|\\\\\\n|\\n|[\\p{L}\\p{N}_]+|[-+*/%&|^<>=!:@]=|\\S`, 'gu');
/** No bracket stays open across one of these. */
const DEFINITION = /[ \t]*(?:(?:async[ \t]+)?def[ \t]|class[ \t]|@[\w.]+[ \t]*[(\n])/y;

export function* piecesOf(text: string, offset = 0): Generator<Piece> {
  for (const { 0: piece, index } of text.matchAll(TOKEN))
    yield { text: piece, start: offset + index, end: offset + index + piece.length };
}

export function depthChange(text: string): number {
  return '([{'.includes(text) ? 1 : ')]}'.includes(text) ? -1 : 0;
}

export function readLines(text: string): { lines: Line[]; comments: Piece[] } {
  const lines: Line[] = [];
  const comments: Piece[] = [];
  let pending: Piece[] = [];
  let above: Piece[] = [];
  let tokens: Piece[] = [];
  let [depth, lineStart, indent, isLineEmpty] = [0, 0, 0, true];

  const endLine = (): void => {
    const [first, last] = [tokens[0], tokens.at(-1)];
    const code = tokens.map((token) => (/^["']/.test(token.text) ? '""' : token.text)).join(' ');
    if (first && last)
      lines.push({ start: first.start, end: last.end, indent, tokens, code, comments: above });
    [tokens, depth] = [[], 0];
  };

  for (const piece of piecesOf(text)) {
    if (piece.text === '\n') {
      DEFINITION.lastIndex = lineStart = piece.end;
      isLineEmpty = true;
      if (depth <= 0 || DEFINITION.test(text)) endLine();
    } else if (piece.text.startsWith('#')) {
      comments.push(piece);
      if (isLineEmpty) pending.push(piece);
    } else if (piece.text !== '\\\n') {
      if (tokens.length === 0) [above, indent] = [pending, piece.start - lineStart];
      pending = [];
      isLineEmpty = false;
      depth += depthChange(piece.text);
      tokens.push(piece);
    }
  }
  endLine();
  return { lines, comments };
}
