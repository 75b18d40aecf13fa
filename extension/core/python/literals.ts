// Python's string literals, and the lines of the values that they stand for.
import { LineIndex } from '../source/positions';
import type { Span } from '../source/tokens';
import { piecesOf, type Piece } from './lines';

/** The text between a literal's quotes. */
export interface Literal extends Span {
  readonly text: string;
  readonly isRaw: boolean;
}

export function literalsAmong(pieces: readonly Piece[]): Literal[] {
  return pieces.flatMap(({ text, start, end }, i) => {
    const quotes = /^(?:"""|'''|"|')/.exec(text)?.[0];
    if (quotes === undefined) return [];
    const before = pieces[i - 1];
    const closing = text.length >= 2 * quotes.length && text.endsWith(quotes) ? quotes.length : 0;
    return {
      text: text.slice(quotes.length, text.length - closing),
      start: start + quotes.length,
      end: end - closing,
      isRaw: before?.end === start && /^[fbt]?r[fbt]?$/i.test(before.text),
    };
  });
}

export interface ValueLine {
  readonly text: string;
  /** The line of the file on which it starts. */
  readonly line: number;
  /** Whether it is the first of its value. */
  readonly isFirst: boolean;
}

/** What may stand between two literals that Python joins into one value. */
const JOINING = /^["']{1,3}(?:\s|\\\n|#.*\n)*[a-z]{0,2}["']{1,3}$/i;

/** The lines of the values of all of a file's literals. Escapes other than those of lines and quotes are kept. */
export function valueLinesOf(source: string): ValueLine[] {
  const lines = new LineIndex(source);
  const literals = literalsAmong([...piecesOf(source)]);
  const found: ValueLine[] = [];
  let [value, from, isFirst] = ['', 0, true];
  const endLine = (): void => {
    found.push({ text: value, line: lines.lineOf(from), isFirst });
    [value, isFirst] = ['', false];
  };
  for (const [i, { text, start, end, isRaw }] of literals.entries()) {
    if (value === '') from = start;
    for (const { 0: part, index } of text.matchAll(isRaw ? /[^\n]+|\n/g : /[^\\\n]+|\\[^]|\n/g)) {
      if (part === '\n' || (part === '\\n' && !isRaw)) endLine();
      else if (isRaw) value += part;
      else if (part !== '\\\n') value += /^\\["'\\]$/.test(part) ? part.slice(1) : part.replace('\\t', '\t');
      if (value === '') from = start + index + part.length;
    }
    if (JOINING.test(source.slice(end, literals[i + 1]?.start ?? end))) continue;
    endLine();
    isFirst = true;
  }
  return found;
}
