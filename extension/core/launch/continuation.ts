// Decides whether a comment line continues an annotation that a formatter has wrapped, or is prose.
import { callOpenerIn } from './statementParser';

/** A comment line without `@bench`, right below one of an annotation. Tokens are given as their texts. */
export interface NextCommentLine {
  readonly tokens: readonly string[];
  /** The statement that the line above ends in. Empty if that ends in `;`, or has only its `@bench`. */
  readonly statement: readonly string[];
  /** In Python any call can be the launch, and formatters do not wrap comments. */
  readonly isPython: boolean;
  /** How wide the line above is, and how wide it would be with this one's first word. */
  readonly width: number;
  readonly joinedWidth: number;
}

/** What the annotation's other lines say. */
export interface Known {
  readonly isReserved: (name: string) => boolean;
  readonly isMentioned: (name: string) => boolean;
  /** `isAssigned` and `hasLaunch` consider only the case that the line would belong to. */
  readonly isAssigned: (name: string) => boolean;
  readonly hasLaunch: boolean;
}

/** `mixed` starts as code and goes on as prose, as when a formatter has joined the two. */
export type Reading = 'code' | 'prose' | 'mixed';

/**
 * No formatter wraps before the narrowest limit. A line that does not read as code must also pass the usual
 * limit to count as wrapped.
 */
const NARROWEST_LIMIT = 60;
const USUAL_LIMIT = 78;
const COMMON_LIMITS = [80, 100, 120];

const OPERATOR = /^(?:[-+*/%&|^?:<>=,]|<<|[<>=!]=|&&|\|\||and|or|if|else)$/;
const ASSIGNED = /^([\p{L}_$][\p{L}\p{N}_$.:]*)=(?!=)/u;
const TYPE_WORD = /^(?:unsigned|signed|long|short|int|char|double|const)$/;
const TYPE_NAME = /^(?:unsigned|long|short|int|char|float|double|bool|void|const|(?:__)?half|\w+_t|>|\*)$/;
const BUFFER_MAKER = /^(?:rand|randn|randint|zeros|ones|full|iota|empty)$/;
const KEYWORD = /^(?:and|or|not|if|else|in|is|for|lambda|sizeof)$/;

const isOperand = (text = ''): boolean => /^[\p{L}\p{N}_$"']|^\.\d/u.test(text) && !KEYWORD.test(text);

/** A sentence has words side by side, or ends in a full stop. */
function readsAsCode(tokens: readonly string[]): boolean {
  const hasWordsInARow = tokens.some(
    (text, i) => isOperand(text) && !TYPE_WORD.test(text) && isOperand(tokens[i + 1]),
  );
  return !hasWordsInARow && tokens.at(-1) !== '.';
}

/** Prose may show a call too, but without the annotation's variables or buffers. */
function isCallOfKnown(tokens: readonly string[], known: Known): boolean {
  const open = callOpenerIn(tokens);
  const isOwn = (text: string): boolean => known.isAssigned(text) || BUFFER_MAKER.test(text);
  return open !== undefined && (tokens.slice(open).some(isOwn) || tokens.at(-1) !== ')');
}

/**
 * Whether the line starts a statement. A description such as `y = a * x + y` is prose, because it assigns
 * nothing that the annotation lacks.
 */
function startsStatement({ tokens, isPython, joinedWidth }: NextCommentLine, known: Known): boolean {
  const isWrapped = joinedWidth > NARROWEST_LIMIT;
  const text = tokens.join('');
  const name = ASSIGNED.exec(text)?.[1];
  if (name === undefined)
    return (
      isWrapped &&
      !known.hasLaunch &&
      (isPython ? /^[\w.]+[[(]/.test(text) : /^[\w:]+</.test(text) || isCallOfKnown(tokens, known)) &&
      !isOperand(tokens[1])
    );
  if (known.isAssigned(name) && name !== 'where') return false;
  const isNeeded = known.isMentioned(name) && !tokens.slice(1).includes(name);
  return (
    known.isReserved(name) ||
    (isWrapped && (isNeeded || tokens.slice(0, -1).includes(';') || tokens.at(-1) === '='))
  );
}

/**
 * Whether the line continues the statement above. A list's bullet looks like an operator, but the words after
 * it are not the annotation's names.
 */
function continuesStatement(
  { tokens, statement, isPython, width, joinedWidth }: NextCommentLine,
  known: Known,
): boolean {
  const isWrapped = joinedWidth > NARROWEST_LIMIT;
  const [first = '', second = ''] = tokens;
  const last = statement.at(-1) ?? '';
  const isLaunch = statement.includes('<<<') || (!isPython && callOpenerIn(statement) !== undefined);
  // `T = Tile<4>` and `T = float*` are complete, although they end in an operator.
  const endsType =
    last === '>' ? statement.includes('<') : last === '*' && TYPE_NAME.test(statement.at(-2) ?? '');
  if (OPERATOR.test(last) && !endsType) return true;
  if (!isLaunch && !statement.includes('=')) return isWrapped;
  if (TYPE_WORD.test(last)) return isWrapped && TYPE_WORD.test(first);
  // A line of dashes or stars is a separator, and `- n: elements` describes a name.
  const isRule = second === '' || /^[=*/]/.test(second) || (first === second && tokens[2] === first);
  if (isLaunch || !OPERATOR.test(first) || isRule || (tokens[2] === ':' && first !== '?')) return false;
  if (first === ':' && !statement.includes('?')) return false;
  // Whether the line above is so long that a formatter would have wrapped this line's first word.
  const isFull = !isPython && COMMON_LIMITS.some((limit) => width <= limit && limit < joinedWidth);
  if (isFull && !KEYWORD.test(first)) return true;
  const operands = tokens.filter((text) => isOperand(text));
  const [operand = ''] = operands;
  const isPlain = readsAsCode(tokens) && !tokens.includes('in');
  if (isPlain && operands.every((text) => known.isMentioned(text) || /^\.?\d/.test(text))) return true;
  if (!isWrapped) return isPlain && !/^[-*+]/.test(first);
  const isCall = tokens[tokens.indexOf(operand) + 1] === '(';
  // A number, or perhaps a constant of the source.
  const isConstant = /^\d|[\p{Lu}_].*[\p{Lu}_]|^.\p{Lu}|^\p{Lu}$/u.test(operand);
  return known.isMentioned(operand) || isCall || (isPlain && (isConstant || first !== '-'));
}

export function readNextLine(next: NextCommentLine, known: Known): Reading {
  const isCode = next.statement.length === 0 ? startsStatement : continuesStatement;
  if (next.tokens.length === 0 || !isCode(next, known)) return 'prose';
  if (readsAsCode(next.tokens)) return 'code';
  return next.joinedWidth > USUAL_LIMIT ? 'mixed' : 'prose';
}

/** `above` is a whole comment line, and `below` is the next without its leader. */
export function joinedWidthOf(above: string, below: string): number {
  return above.length + 1 + (/\S+/.exec(below)?.[0].length ?? 0);
}

export const MIXED_LINE =
  'This looks like the rest of the `@bench` line above, which a formatter has wrapped. Give that part its own `@bench`, or put an empty comment line between the annotation and the prose.';

interface Line {
  readonly start: number;
  /** The line's `@bench` marker. Absent on a line without one. */
  readonly marker: { readonly caseName: string | undefined } | undefined;
  readonly tokens: readonly string[];
}

/** What is known from the lines above a kernel. They are read only once a line follows the annotation. */
export class OtherLines {
  /** For each name, the start offsets of the lines that mention it. Prose is left out. */
  private mentions: Map<string, Set<number>> | undefined;
  private readonly assigned = new Set<string>();
  private readonly launched = new Set<string | undefined>();

  constructor(
    private readonly lines: () => Line[],
    private readonly isReserved: Known['isReserved'],
  ) {}

  private read(): Map<string, Set<number>> {
    const mentions = new Map<string, Set<number>>();
    for (const { start, marker, tokens } of this.lines()) {
      if (!marker && !readsAsCode(tokens)) continue;
      for (const name of tokens.filter((text) => /^[\p{L}_$]/u.test(text)))
        mentions.set(name, (mentions.get(name) ?? new Set()).add(start));
      for (const statement of marker ? tokens.join('').split(';') : []) {
        const name = ASSIGNED.exec(statement)?.[1];
        if (name !== undefined) this.assigned.add(JSON.stringify([marker?.caseName, name]));
        else if (statement.includes('(') || statement.includes('<<<')) this.launched.add(marker?.caseName);
      }
    }
    return mentions;
  }

  /** What the other lines say, as seen from the line at `start` in the given case. */
  around(start: number, caseName: string | undefined): Known {
    const mentions = (this.mentions ??= this.read());
    return {
      isReserved: this.isReserved,
      isMentioned: (name) => (mentions.get(name)?.size ?? 0) > (mentions.get(name)?.has(start) ? 1 : 0),
      isAssigned: (name) => this.assigned.has(JSON.stringify([caseName, name])),
      hasLaunch: this.launched.has(caseName),
    };
  }
}
