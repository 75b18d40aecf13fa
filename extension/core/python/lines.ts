// Python's logical lines, found by tokens, so that half-typed code loses only its own line.
import type { Span } from '../source/tokens';

export interface Piece extends Span {
  readonly text: string;
}

export interface Line extends Span {
  readonly indent: number;
  readonly tokens: readonly Piece[];
  /** The line's tokens, separated by spaces, with each string as `""`. */
  readonly code: string;
  /** The comments on their own lines above this line. */
  readonly comments: readonly Piece[];
}

/**
 * Matches only the opening of a string or a comment, because megabytes of data in one would overflow the
 * regular expression's stack.
 */
const TOKEN = /#|"""|'''|\\\n|\n|[\p{L}\p{N}_]{1,100000}|[-+*/%&|^<>=!:@]=|\S/gu;
/** The start of a definition or decorator. A bracket that is still open there is treated as closed. */
const DEFINITION = /[ \t]*(?:(?:async[ \t]+)?def[ \t]|class[ \t]|@[\w.]+[ \t]*[(\n])/y;

/** Where a string ends. An unclosed string that is not triple-quoted ends with its line. */
function stringEnd(text: string, from: number, quotes: string): number {
  for (let at = from; at < text.length; at++) {
    const character = text[at];
    if (character === '\\') at++;
    else if (character === quotes[0] && text.startsWith(quotes, at)) return at + quotes.length;
    else if (character === '\n' && quotes.length === 1) return at;
  }
  return text.length;
}

function commentEnd(text: string, from: number): number {
  const end = text.indexOf('\n', from);
  return end < 0 ? text.length : end;
}

export function* piecesOf(text: string, offset = 0): Generator<Piece> {
  for (let end = 0; ;) {
    TOKEN.lastIndex = end;
    const match = TOKEN.exec(text);
    if (!match) return;
    const { 0: head, index: start } = match;
    end = start + head.length;
    if (head === '#') end = commentEnd(text, end);
    else if (head.startsWith('"') || head.startsWith("'")) end = stringEnd(text, end, head);
    yield { text: text.slice(start, end), start: offset + start, end: offset + end };
  }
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
