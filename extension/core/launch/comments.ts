import { spanOf, tokenize, type Span, type Token } from '../source/tokens';
import { joinedWidthOf, MIXED_LINE, OtherLines, readNextLine } from './continuation';
import { AnnotationError } from '../expression/errors';
import { isReservedName } from './names';
import { MAX_STATEMENT_TOKENS, MAX_STATEMENTS, tooManyStatements } from './limits';
import { MISSPELT_MARKER, misspeltMarker } from './typos';
import { findConfigurationEnd } from './statementParser';

/** The tokens of one statement, and the case that its `@bench[name]` gives it. */
export interface StatementText {
  readonly caseName: string | undefined;
  readonly tokens: readonly Token[];
}

interface CommentLine {
  /** Covers `@bench` and its case. Absent on other lines. */
  readonly marker: (Span & { caseName: string | undefined; malformed: boolean }) | undefined;
  readonly text: string;
  readonly start: number;
  /** The whole line, with its comment leader. */
  readonly whole: string;
}

const MARKED = /^([\s/*!]*)(@bench(?:\[([^\]]*)(\])?|:)?(?![\w-]))/;
/**
 * Matches a comment's leader. On a line that continues a statement, a further `*`, `/` or `!` is an operator.
 */
const LEADER = /^(?:\/\/[/!]?|\/\*+|\s*\*(?=\s|$))?/;

function* commentLines(comments: readonly Token[]): Generator<CommentLine> {
  for (const comment of comments) {
    const body = comment.text.startsWith('/*') ? comment.text.replace(/(?<!\*)\*+\/$/, '') : comment.text;
    // In a block whose `@bench` lines have no star before them, a star is an operator too.
    const leader = /[\r\n][ \t]*@bench/.test(body) ? /^(?:\/\*+)?/ : LEADER;
    for (const line of body.matchAll(/[^\r\n]+/g)) {
      const [prefix = '', lead = '', marker, caseName, closed] =
        MARKED.exec(line[0]) ?? leader.exec(line[0]) ?? [];
      const lineStart = comment.start + line.index;
      const start = lineStart + prefix.length;
      const malformed = caseName !== undefined && (!closed || caseName.trim() === '');
      yield {
        marker: marker
          ? { start: lineStart + lead.length, end: start, caseName: caseName?.trim(), malformed }
          : undefined,
        text: line[0].slice(prefix.length),
        start,
        whole: line[0],
      };
    }
  }
}

/** Where `@bench` stands in these comments. */
export function findMarkers(comments: readonly Token[]): Span[] {
  const marked = comments.filter((comment) => comment.text.includes('@bench'));
  return [...commentLines(marked)].flatMap(({ marker }) => (marker ? [marker] : []));
}

/** Where a misspelt `@bench` stands in these comments. */
export function findMisspeltMarkers(comments: readonly Token[]): (Span & { hasCode: boolean })[] {
  const lines = [...commentLines(comments.filter((comment) => comment.text.includes('@')))];
  return lines.flatMap(({ marker, text, start }) => (marker ? [] : (misspeltMarker(text, start) ?? [])));
}

/** A comment's line that holds statements or part of one. Its span is what follows `@bench`. */
export interface AnnotationLine extends Span {
  /** Where its `@bench` starts. Absent on a line that continues a statement. */
  readonly markerStart: number | undefined;
  readonly caseName: string | undefined;
  readonly tokens: readonly Token[];
  /** Whether its first token belongs to a statement that began above. */
  readonly continues: boolean;
}

const textsOf = (tokens: readonly Token[]): string[] =>
  tokens.flatMap(({ kind, text }) => (kind === 'comment' ? [] : text));

/**
 * A statement ends at `;` or with its line. It goes on while a bracket is open, and where the next line
 * is the rest of one that a formatter has wrapped.
 */
export function readStatements(comments: readonly Token[]): {
  statements: StatementText[];
  errors: AnnotationError[];
  lines: AnnotationLine[];
} {
  const lines: AnnotationLine[] = [];
  const statements: StatementText[] = [];
  const errors = findMisspeltMarkers(comments).flatMap((span) =>
    span.hasCode ? new AnnotationError(MISSPELT_MARKER, span) : [],
  );
  const all = [...commentLines(comments)];
  const annotation = new OtherLines(
    () => all.map((line) => ({ ...line, tokens: textsOf(tokenize(line.text)) })),
    isReservedName,
  );
  let tokens: Token[] = [];
  let open: Token[] = [];
  let caseName: string | undefined;
  /** The previous line, if it belonged to the annotation and did not end in a comment of its own. */
  let above: CommentLine | undefined;

  const endStatement = (): void => {
    const unclosed = open.at(-1);
    if (unclosed) errors.push(new AnnotationError(`This \`${unclosed.text}\` is never closed.`, unclosed));
    else if (tokens.length > 0) statements.push({ caseName, tokens });
    tokens = [];
    open = [];
  };
  const isWrappedOnto = (line: CommentLine): boolean => {
    if (!above || tokens.length > MAX_STATEMENT_TOKENS) return false;
    const next = {
      tokens: textsOf(tokenize(line.text)),
      statement: textsOf(tokens),
      isPython: false,
      width: above.whole.length,
      joinedWidth: joinedWidthOf(above.whole, line.text),
    };
    const reading = readNextLine(next, annotation.around(line.start, caseName));
    if (reading === 'mixed')
      errors.push(new AnnotationError(MIXED_LINE, spanOf(tokenize(line.text, line.start))));
    return reading === 'code';
  };

  for (const line of all) {
    const { marker, text, start } = line;
    if (open.length === 0 && !isUnfinishedLaunch(tokens) && (marker || !isWrappedOnto(line))) {
      endStatement();
      above = undefined;
      if (!marker) continue;
      caseName = marker.caseName;
    }
    if (marker?.malformed) {
      errors.push(new AnnotationError('Write a case as `@bench[name]`.', marker));
      continue;
    }
    const own = tokenize(text, start);
    const continues = tokens.length > 0;
    lines.push({
      start,
      end: start + text.length,
      markerStart: marker?.start,
      caseName,
      tokens: own,
      continues,
    });
    for (const token of own) {
      if (token.text === ';') endStatement();
      else if (token.kind !== 'comment') tokens.push(token);
      if (token.kind !== 'mark') continue;
      if (/^[([{]$/.test(token.text)) open.push(token);
      if (/^[)\]}]$/.test(token.text)) open.pop();
    }
    above = own.at(-1)?.kind === 'comment' ? undefined : line;
  }
  endStatement();
  const firstExtra = statements[MAX_STATEMENTS]?.tokens[0] ?? errors[MAX_STATEMENTS]?.span;
  if (firstExtra) return { statements: [], errors: [tooManyStatements(firstExtra)], lines };
  return { statements, errors, lines };
}

/** `<<<` is a bracket too, and a launch's arguments may start the next line. */
function isUnfinishedLaunch(tokens: readonly Token[]): boolean {
  if (tokens.length > MAX_STATEMENT_TOKENS || !tokens.some((token) => token.text === '<<<')) return false;
  const end = findConfigurationEnd(tokens);
  return end < 0 || end + 3 === tokens.length;
}
