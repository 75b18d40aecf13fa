// The arguments of a call in Python, found by tokens.
import type { Span } from '../source/tokens';
import { depthChange, type Piece } from './lines';

export interface Argument extends Span {
  /** Its keyword, or `*` or `**` if it is unpacked. */
  readonly name: string | undefined;
  readonly value: readonly Piece[];
}

export interface Bracketed {
  readonly items: readonly Argument[];
  /** The index of the closing bracket among the tokens. */
  readonly close: number;
}

function argumentOf(tokens: readonly Piece[]): Argument[] {
  const [first, second] = tokens;
  if (!first) return [];
  const span = { start: first.start, end: tokens.at(-1)?.end ?? first.end };
  if (second?.text === '=') return [{ ...span, name: first.text, value: tokens.slice(2) }];
  const stars = first.text !== '*' ? undefined : second?.text === '*' ? '**' : '*';
  return [{ ...span, name: stars, value: tokens }];
}

/** The items inside the bracket that opens at `open`. Undefined if it is never closed. */
export function bracketedAt(tokens: readonly Piece[], open: number): Bracketed | undefined {
  const items: Argument[] = [];
  for (let at = open, depth = 0, start = open + 1, token; (token = tokens[at]); at++) {
    depth += depthChange(token.text);
    if (depth === 0 || (depth === 1 && token.text === ',')) {
      items.push(...argumentOf(tokens.slice(start, at)));
      start = at + 1;
    }
    if (depth === 0) return at === open ? undefined : { items, close: at };
  }
  return undefined;
}

/** The argument for a parameter, given by its name or at its place. */
export function argumentFor({ items }: Bracketed, name: string, place: number): Argument | undefined {
  const isPlaced = place >= 0 && items.slice(0, place + 1).every((item) => item.name === undefined);
  return items.find((item) => item.name === name) ?? (isPlaced ? items[place] : undefined);
}
