// Splits `# @bench` comments into cases and statements. The runner reads the statements, which are Python.
import { sum } from '../aggregation';
import { COMPARISON_NAMES, WORK_NAMES } from '../launch/names';
import { joinedWidthOf, OtherLines, readNextLine } from '../launch/continuation';
import { AnnotationError } from '../expression/errors';
import { MAX_STATEMENTS, tooManyStatements } from '../launch/limits';
import { MISSPELT_MARKER, misspeltMarker, powerAsXor } from '../launch/typos';
import type { Span } from '../source/tokens';
import { depthChange, piecesOf, type Piece } from './lines';

export interface PythonStatement extends Span {
  readonly text: string;
  readonly caseName: string | undefined;
  /** The names that it assigns. */
  readonly names: readonly string[];
  readonly isLaunch: boolean;
}

/** The shared statements of an annotation, and then those of one case. */
export interface PythonCase {
  readonly name: string | undefined;
  readonly statements: readonly PythonStatement[];
  readonly launch: PythonStatement | undefined;
  readonly errors: readonly AnnotationError[];
}

const MARKED = /^#[#\s]*@bench(?:\[([^\]]*)(\])?|:)?(?![\w-])/;
const RESERVED = new Set<string>([...WORK_NAMES, ...COMPARISON_NAMES, 'peak', 'where', 'isolate']);

export const hasMarker = ({ text }: Piece): boolean => MARKED.test(text);

/** Whether a comment has the marker, or a misspelt marker followed by a statement. */
export const isAnnotation = (comment: Piece): boolean =>
  hasMarker(comment) || misspeltMarker(comment.text, comment.start)?.hasCode === true;

export function isReservedName(name: string): boolean {
  return RESERVED.has(name) || /^(?:meta|metric)\./.test(name);
}

function statementOf(text: string, span: Span, caseName: string | undefined): PythonStatement {
  let depth = 0;
  const outer = [...piecesOf(text)].filter((piece) => (depth += depthChange(piece.text)) === 0);
  const equals = outer.findLast((piece) => /^[-+*/%&|^@]?=$/.test(piece.text));
  const names = equals ? (text.slice(0, equals.start).match(/[\p{L}_][\p{L}\p{N}_.]*/gu) ?? []) : [];
  const isLaunch = !equals && !/^(?:import|from|assert|del)\b/.test(text);
  return { ...span, text, caseName, names, isLaunch };
}

const pythonPower = (base: string, exponent: string): string => `${base}**${exponent}`;

/** The tokens after the marker, or else after the `#`, up to any further comment. */
function codeOf({ text, start }: Piece): Piece[] {
  const skipped = MARKED.exec(text)?.[0].length ?? 1;
  return [...piecesOf(text.slice(skipped), start + skipped)].filter((piece) => !piece.text.startsWith('#'));
}

/**
 * Reports annotation lines that were wrapped. Python's formatters leave comments alone, but an editor may
 * wrap one, and the moved part must not be silently ignored.
 */
function wrappedLines(comments: readonly Piece[]): AnnotationError[] {
  const textsOf = (comment: Piece): string[] => codeOf(comment).map(({ text }) => text);
  const caseOf = (comment: Piece): { caseName: string | undefined } | undefined =>
    hasMarker(comment) ? { caseName: MARKED.exec(comment.text)?.[1]?.trim() } : undefined;
  const others = new OtherLines(
    () =>
      comments.map((comment) => ({
        start: comment.start,
        marker: caseOf(comment),
        tokens: textsOf(comment),
      })),
    isReservedName,
  );
  return comments.flatMap((comment, i) => {
    const above = comments[i - 1];
    const tokens = above && hasMarker(above) && !hasMarker(comment) ? textsOf(above) : undefined;
    if (!above || !tokens || sum(tokens.map(depthChange)) !== 0 || above.text.includes('#', 2)) return [];
    const statement = tokens.slice(tokens.lastIndexOf(';') + 1);
    const next = {
      tokens: textsOf(comment),
      // A call or an import is complete without `=`, so it is passed on as if it were an assigned value.
      statement: statement.length > 1 && !statement.includes('=') ? ['=', ...statement] : statement,
      isPython: true,
      width: above.text.length,
      joinedWidth: joinedWidthOf(above.text, comment.text.slice(1)),
    };
    const message =
      'This looks like the rest of the `@bench` line above. Join them, or start this one with `@bench`.';
    const isProse = readNextLine(next, others.around(comment.start, caseOf(above)?.caseName)) === 'prose';
    return isProse ? [] : new AnnotationError(message, comment);
  });
}

/** A statement ends at `;` or with its line, unless a bracket is open. */
function readStatements(comments: readonly Piece[]): Pick<PythonCase, 'statements' | 'errors'> {
  const statements: PythonStatement[] = [];
  const errors = comments.length > 1 ? wrappedLines(comments) : [];
  let pieces: Piece[] = [];
  let [text, span, caseName] = ['', { start: 0, end: 0 }, undefined as string | undefined];
  let open: Piece[] = [];
  const endStatement = (): void => {
    const unclosed = open.at(-1);
    if (unclosed) errors.push(new AnnotationError(`This \`${unclosed.text}\` is never closed.`, unclosed));
    else if (text) statements.push(statementOf(text, span, caseName));
    errors.push(...[powerAsXor(pieces, pythonPower) ?? []].flat());
    [text, open, pieces] = ['', [], []];
  };

  for (const comment of comments) {
    const [marker, named, closed] = MARKED.exec(comment.text) ?? [];
    if (named !== undefined && (!closed || named.trim() === '')) {
      errors.push(new AnnotationError('Write a case as `@bench[name]`.', comment));
      continue;
    }
    const misspelt = marker === undefined ? misspeltMarker(comment.text, comment.start) : undefined;
    if (misspelt?.hasCode) errors.push(new AnnotationError(MISSPELT_MARKER, misspelt));
    if (text === '' && marker === undefined) continue;
    if (text === '') caseName = named?.trim();
    else text += '\n';
    let copied = comment.start + (marker?.length ?? 1);
    for (const piece of piecesOf(comment.text.slice(copied - comment.start), copied)) {
      if (piece.text === ';' && open.length === 0) endStatement();
      else if (!piece.text.startsWith('#')) {
        span = { start: text === '' ? piece.start : span.start, end: piece.end };
        text += (text === '' ? '' : ' '.repeat(piece.start - copied)) + piece.text;
        pieces.push(piece);
        if (depthChange(piece.text) > 0) open.push(piece);
        if (depthChange(piece.text) < 0) open.pop();
      }
      copied = piece.end;
    }
    if (open.length === 0) endStatement();
  }
  endStatement();
  const firstExtra = statements[MAX_STATEMENTS] ?? errors[MAX_STATEMENTS]?.span;
  return firstExtra ? { statements: [], errors: [tooManyStatements(firstExtra)] } : { statements, errors };
}

function secondLaunches(statements: readonly PythonStatement[]): AnnotationError[] {
  const launches = statements.filter(({ isLaunch }) => isLaunch);
  const message = 'A case has one launch. Name the cases, or make a call part of the set-up with `_ = ...`.';
  return launches
    .filter((launch, i) => i > 0 && launches[i - 1]?.caseName === launch.caseName)
    .map((launch) => new AnnotationError(message, launch));
}

/** A kernel always has a case. Without an annotation, that case has no launch. */
export function readPythonCases(comments: readonly Piece[]): PythonCase[] {
  const { statements: all, errors } = readStatements(comments);
  const of = (name: string | undefined): PythonStatement[] => all.filter(({ caseName }) => caseName === name);
  const names = [...new Set(all.flatMap(({ caseName }) => caseName ?? []))];
  return (names.length > 0 ? names : [undefined]).map((name) => {
    const statements = [...of(undefined), ...(name === undefined ? [] : of(name))];
    const launch = statements.findLast(({ isLaunch }) => isLaunch);
    return { name, statements, launch, errors: [...errors, ...secondLaunches(statements)] };
  });
}

/** Reads annotation text that stands in no file. */
export function caseOfText(annotation: string): PythonCase {
  const [only] = readPythonCases([...piecesOf(annotation)].filter(({ text }) => text.startsWith('#')));
  return only ?? { name: undefined, statements: [], launch: undefined, errors: [] };
}

/** Reads `name=value` from the command line. */
export function parsePythonOverride(text: string): { name: string; value: string } {
  const [, name, value] = /^\s*([\p{L}_][\p{L}\p{N}_.]*)\s*=(?!=)\s*(\S[^]*)$/u.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new AnnotationError('Expected `name=value`.', { start: 0, end: text.length });
  const typo = powerAsXor([...piecesOf(text)], pythonPower);
  if (typo) throw typo;
  return { name, value: value.trim() };
}

export function variablesOf({ statements }: Pick<PythonCase, 'statements'>): string[] {
  return [...new Set(statements.flatMap(({ names }) => names))].filter((name) => !isReservedName(name));
}

/** The assignments of one variable to a value, with the value's place. */
export function settingsOf({ statements }: PythonCase): (Piece & { name: string })[] {
  return statements.flatMap(({ text, names: [name], end }) => {
    const value = /^\w+ *= *([^]*)/.exec(text)?.[1];
    if (name === undefined || value === undefined || isReservedName(name) || name.endsWith('_')) return [];
    return [{ name, text: value, start: end - value.length, end }];
  });
}

/**
 * The assignments of each name that is only ever assigned alone, a reserved one too. A value of several lines is
 * given on one.
 */
export function assignmentsOf({ statements }: PythonCase): (Piece & { name: string })[] {
  const assignedTogether = new Set(statements.flatMap(({ names }) => (names.length > 1 ? names : [])));
  return statements.flatMap(({ text, start, end }) => {
    const [head, name] = /^([\w.]+) *=(?!=) */.exec(text) ?? [];
    if (head === undefined || name === undefined || assignedTogether.has(name)) return [];
    return [{ name, text: text.slice(head.length).replaceAll('\n', ' '), start: start + head.length, end }];
  });
}
