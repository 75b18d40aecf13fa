// Handles unbalanced braces. They move the end of a declaration, so a slice could compile although the whole
// program does not.
import type { Declaration } from '../source/declarations';
import { scan, type Placed } from '../source/preprocessor';
import { findClosing } from '../source/tokens';

type PlacedDeclaration = Declaration<Placed>;

const STATEMENT_WORDS = /^(?:if|else|for|while|do|switch|return|try|catch)$/;

/**
 * Whether a declaration surely belongs at the top level, and is not a statement left by a function that ended
 * early.
 */
function isSurelyOutermost({ kind, specifiers, bodyAt, tokens }: PlacedDeclaration): boolean {
  const words = [...specifiers];
  if (tokens[0]?.text === 'template' || words.includes('__global__')) return true;
  return (
    kind === 'function' &&
    bodyAt !== undefined &&
    words.length > 1 &&
    !words.some((word) => STATEMENT_WORDS.test(word))
  );
}

/**
 * If a `{` is missing, a function ends early, and the rest of it stands outside, up to an extra `}`. Returns
 * those tokens for the declarations that are kept, so that the compiler reports them. `probe` is the name of
 * a namespace that may have been inserted in between.
 */
export function strandedTokens(
  tokens: readonly Placed[],
  declarations: readonly PlacedDeclaration[],
  kept: ReadonlySet<PlacedDeclaration>,
  probe: string,
): Placed[] {
  const strays = declarations.flatMap(({ tokens: [first] }) => (first?.text === '}' ? first : []));
  if (strays.length === 0) return [];
  const starts = new Set(declarations.filter(isSurelyOutermost).map(({ tokens: own }) => own[0]));
  const ends = new Set(
    [...kept].flatMap(({ namespaces, tokens: own }) => (namespaces.includes(probe) ? [] : own.slice(-1))),
  );
  const stranded: Placed[] = [];
  // The tokens since the end of a kept declaration, until something shows that it was complete.
  let following: Placed[] | undefined;
  for (let i = 0, token; (token = tokens[i]); i++) {
    const { text, reading } = token;
    if (text === 'extern' && tokens[i + 4]?.text === probe) {
      i = findClosing(tokens, i + 2) ?? i;
      continue;
    }
    const opensNamespace =
      text === 'namespace' && tokens[i - 1]?.text !== 'using' && tokens[i + 2]?.text !== '=';
    if (starts.has(token) || opensNamespace) following = undefined;
    if (following && text === '}') {
      // Inside a namespace, this brace closes the namespace, and the extra brace comes later.
      const own = strays.filter((stray) => stray.reading === reading);
      if (own.length > 0) stranded.push(...following, ...own);
      following = undefined;
    } else if (following) {
      const last = text === '{' ? (findClosing(tokens, i) ?? i) : i;
      following = following.concat(tokens.slice(i, last + 1));
      i = last;
    }
    if (ends.has(tokens[i] ?? token)) following ??= [];
  }
  return stranded;
}

function indentOf({ reading: { file }, start }: Placed): number {
  const lineStart = file.text.lastIndexOf('\n', start) + 1;
  return file.text.slice(lineStart, start + 1).search(/\S/);
}

/**
 * The last `{` before `end` that is never closed, or the one whose `}` is missing if the indentation shows
 * that.
 */
export function unclosedBrace(tokens: readonly Placed[], end: number): Placed | undefined {
  const open = tokens.findLastIndex(
    ({ text }, i) => i < end && text === '{' && findClosing(tokens, i) === undefined,
  );
  if (open < 0) return undefined;
  const misaligned = tokens.slice(open, end).flatMap((opener, i) => {
    const close = opener.text === '{' ? findClosing(tokens, open + i) : undefined;
    const closer = tokens[close ?? -1];
    return closer?.reading === opener.reading && indentOf(closer) < indentOf(opener)
      ? [{ opener, close: close ?? 0 }]
      : [];
  });
  return misaligned.sort((a, b) => a.close - b.close)[0]?.opener ?? tokens[open];
}

/** A token's place in the user's file, whatever `#line` directives were added to the text. */
export function placeOf({ reading: { file }, start }: Placed): {
  file: string;
  line: number;
  column: number;
} {
  const { tokens, lines } = scan(file);
  const directive = tokens.findLast((token) => token.start < start && token.text.startsWith('#line '));
  const shift = directive
    ? parseInt(directive.text.slice('#line '.length)) - lines.lineOf(directive.start) - 1
    : 0;
  const { line, column } = lines.rangeOf({ start, end: start });
  return { file: file.path, line: line + shift, column };
}
