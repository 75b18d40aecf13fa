// Detects typos that would silently change an annotation's meaning, in CUDA and in Python.
import type { Span } from '../source/tokens';
import { AnnotationError } from '../expression/errors';

type Piece = Span & { readonly text: string };

/**
 * `@Bench`, `@benchmark`, `@ bench` and the like. It also matches a correct marker, so test for that first.
 */
const NEAR_MARKER =
  /^[\s/*!#]*(@\s?(?:bench(?:marks?|es|s)?|bnech|bech|becnh|benhc))(?:\[[^\]]*\]|:)?(?![\w(.-])(.*)/is;

export const MISSPELT_MARKER = 'This is ignored: the marker is `@bench`, in lower case.';

/** Finds a misspelt marker in a comment line. `hasCode` is true if a statement follows it, and not prose. */
export function misspeltMarker(line: string, start: number): (Span & { hasCode: boolean }) | undefined {
  const [, marker, rest = ''] = NEAR_MARKER.exec(line) ?? [];
  if (marker === undefined) return undefined;
  const at = start + line.indexOf(marker);
  return { start: at, end: at + marker.length, hasCode: /^\s*[\w.:]+(?:\s*=|[[(<])/.test(rest) };
}

const isDecimal = (piece: Piece | undefined): boolean => /^[1-9]\d*[uUlL]*$/.test(piece?.text ?? '');

/** Detects `^` used as a power: `2^20` is 22 in C. `power` gives the correct spelling for the message. */
export function powerAsXor(
  pieces: readonly Piece[],
  power: (base: string, exponent: string) => string,
): AnnotationError | undefined {
  const isWork = /^(?:flops\d*|bytes)$/.test(pieces[0]?.text ?? '');
  for (const [i, mark] of pieces.entries()) {
    const [left, right] = [pieces[i - 1], pieces[i + 1]];
    if (mark.text !== '^' || !left || !right) continue;
    const isTight = left.end === mark.start;
    const isSquare =
      /^[23]$/.test(right.text) && (isWork || isTight || (isDecimal(left) && left.text.length > 1));
    // With spaces, `2 ^ 1` may well be meant.
    const isOfBase =
      /^(?:2|10)[uUlL]*$/.test(left.text) &&
      (isTight || !(left.text === '2' ? /^[0-7]$|^0x/ : /^0x/).test(right.text));
    if (!isSquare && !isOfBase && !(isTight && isDecimal(left) && isDecimal(right))) continue;
    const named = ({ text }: Piece, otherwise: string): string => (/^\w+$/.test(text) ? text : otherwise);
    return new AnnotationError(
      `\`^\` is an exclusive or. For a power, write \`${power(named(left, 'a'), named(right, 'b'))}\`. For an exclusive or, write the numbers in hexadecimal.`,
      mark,
    );
  }
  return undefined;
}
