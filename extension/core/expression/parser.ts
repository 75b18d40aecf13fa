import { builtinType } from '../compile/types';
import { findClosing, spanOf, spell, type Span, type Token } from '../source/tokens';
import { AnnotationError } from './errors';
import { parseNumber, parseQuoted } from './literals';
import type { Expression, Node } from './syntax';

export const MAX_NESTING = 100;

/**
 * Each node of a chain such as `a + b + c` spans all the tokens before it, so longer nodes copy their tokens
 * only on demand.
 */
const MAX_COPIED_TOKENS = 100;

/** From the loosest binding to the tightest. */
export const BINARY_LEVELS: readonly (readonly string[])[] = [
  ['||'],
  ['&&'],
  ['|'],
  ['^'],
  ['&'],
  ['==', '!='],
  ['<', '<=', '>', '>='],
  ['<<', '>>'],
  ['+', '-'],
  ['*', '/', '%'],
];
const PRECEDENCE = new Map(
  BINARY_LEVELS.flatMap((operators, level) => operators.map((operator) => [operator, level] as const)),
);
const TYPE_WORDS =
  /^(?:const|volatile|signed|unsigned|short|long|int|char|float|double|void|struct|typename)$/;
const NAMED_CASTS = /^(?:static|reinterpret|const)_cast$/;

function longNode(node: Node, all: readonly Token[], from: number, to: number): Expression {
  return {
    ...node,
    start: all[from]?.start ?? 0,
    end: all[to - 1]?.end ?? 0,
    get tokens(): readonly Token[] {
      return all.slice(from, to);
    },
  };
}

/** Parses C expressions from a run of tokens. If the tokens run out, the error is placed at `end`. */
export class ExpressionParser {
  private at = 0;
  private depth = 0;

  constructor(
    private readonly tokens: readonly Token[],
    private readonly end: Span,
  ) {}

  static one(tokens: readonly Token[], end: Span): Expression {
    const parser = new ExpressionParser(tokens, end);
    const expression = parser.expression();
    parser.finish();
    return expression;
  }

  static list(tokens: readonly Token[], end: Span): Expression[] {
    const parser = new ExpressionParser(tokens, end);
    const items = parser.items(undefined);
    parser.finish();
    return items;
  }

  /** Keeps tokens for the compiler without reading them. */
  static source(tokens: readonly Token[]): Expression {
    return { kind: 'source', tokens, ...spanOf(tokens) };
  }

  private finish(): void {
    const extra = this.tokens[this.at];
    if (extra) throw new AnnotationError(`Unexpected \`${extra.text}\`.`, extra);
  }

  private peek(ahead = 0): string | undefined {
    return this.tokens[this.at + ahead]?.text;
  }

  private accept(text: string): boolean {
    if (this.peek() !== text) return false;
    this.at++;
    return true;
  }

  private expect(text: string): void {
    if (!this.accept(text)) throw this.expected(`\`${text}\``);
  }

  private expected(what: string): AnnotationError {
    const found = this.tokens[this.at];
    return new AnnotationError(
      `Expected ${what}${found ? `, not \`${found.text}\`` : ' here'}.`,
      found ?? this.end,
    );
  }

  private node(start: number, node: Node): Expression {
    if (this.at - start > MAX_COPIED_TOKENS) return longNode(node, this.tokens, start, this.at);
    const tokens = this.tokens.slice(start, this.at);
    // Object.assign is several times faster than spreading, which is noticeable in the lenses of a large
    // file.
    return Object.assign({}, node, { tokens }, spanOf(tokens));
  }

  private nested(parse: () => Expression): Expression {
    if (++this.depth > MAX_NESTING) {
      throw new AnnotationError(
        `An expression may nest ${MAX_NESTING} deep at most.`,
        this.tokens[this.at] ?? this.end,
      );
    }
    const expression = parse();
    this.depth--;
    return expression;
  }

  private items(closer: string | undefined): Expression[] {
    const items: Expression[] = [];
    while (this.peek() !== closer) {
      items.push(this.expression());
      if (!this.accept(',')) break;
    }
    if (closer !== undefined) this.expect(closer);
    return items;
  }

  /** Parses what follows a `{`: values in order, or each after its field's name, as in `.rows = 4`. */
  private braces(): Node {
    if (this.peek() !== '.') return { kind: 'braces', items: this.items('}') };
    const items: Expression[] = [];
    const names = new Set<string>();
    while (this.peek() !== '}') {
      const start = this.at;
      if (this.peek() !== '.') throw this.expected("a field's name, as in `.rows = 4`");
      const path: string[] = [];
      while (this.accept('.')) path.push(this.name());
      const name = path.join('.');
      if (names.has(name))
        throw new AnnotationError(`\`.${name}\` is given twice.`, spanOf(this.tokens.slice(start, this.at)));
      names.add(name);
      if (this.peek() !== '{') this.expect('=');
      items.push(this.expression());
      if (!this.accept(',')) break;
    }
    this.expect('}');
    return { kind: 'braces', items, names: [...names] };
  }

  private expression(): Expression {
    return this.nested(() => {
      const start = this.at;
      const condition = this.binary(0);
      if (!this.accept('?')) return condition;
      const whenTrue = this.expression();
      this.expect(':');
      return this.node(start, { kind: 'conditional', condition, whenTrue, whenFalse: this.expression() });
    });
  }

  private binary(minimumLevel: number): Expression {
    const start = this.at;
    let left = this.unary();
    for (;;) {
      const next = this.tokens[this.at + 1];
      const doubled = next && !next.spaced && next.text === this.peek();
      if (doubled && next.text === '*') {
        throw new AnnotationError(
          'C has no `**`. For a power of two, write `1 << 20`.',
          spanOf(this.tokens.slice(this.at, this.at + 2)),
        );
      }
      const operator = doubled && next.text === '>' ? '>>' : (this.peek() ?? '');
      const level = PRECEDENCE.get(operator);
      if (level === undefined || level < minimumLevel) return left;
      this.at += operator === '>>' ? 2 : 1;
      left = this.node(start, { kind: 'binary', operator, left, right: this.binary(level + 1) });
    }
  }

  private unary(): Expression {
    const start = this.at;
    const operator = this.peek() ?? '';
    const operand = (): Expression => this.nested(() => this.unary());
    if (/^[-+!~&]$/.test(operator)) {
      this.at++;
      return this.node(start, { kind: 'unary', operator, operand: operand() });
    }
    if (this.accept('sizeof')) return this.node(start, { kind: 'sizeof', operand: this.bracketed('(', ')') });
    if (this.startsCast())
      return this.node(start, { kind: 'cast', type: this.bracketed('(', ')'), operand: operand() });
    return this.postfix();
  }

  /** `(name) - 1` subtracts unless the name is a built-in type, and `(name) x` can only be a cast. */
  private startsCast(): boolean {
    const close = this.peek() === '(' ? findClosing(this.tokens, this.at) : undefined;
    const after = this.tokens[(close ?? Infinity) + 1];
    if (!after || this.tokens[this.at + 1]?.kind !== 'name') return false;
    const inside = this.tokens.slice(this.at + 1, close);
    if (inside.at(-1)?.text === '*' || builtinType(spell(inside))) return true;
    return after.kind !== 'mark' || /^[(!~{]$/.test(after.text);
  }

  private bracketed(opener: string, closer: string): readonly Token[] {
    const open = this.at;
    this.expect(opener);
    const close = findClosing(this.tokens, open);
    if (close === open + 1) throw this.expected('a type');
    this.at = close ?? this.tokens.length;
    this.expect(closer);
    return this.tokens.slice(open + 1, close);
  }

  private postfix(): Expression {
    const start = this.at;
    let object = this.primary();
    for (;;) {
      if (this.accept('(')) {
        object = this.node(start, { kind: 'call', callee: object, args: this.items(')') });
      } else if (this.peek() === '{' && (object.kind === 'name' || object.kind === 'source')) {
        object = this.node(start, { kind: 'cast', type: object.tokens, operand: this.primary() });
      } else if (this.accept('[')) {
        const index = this.expression();
        this.expect(']');
        object = this.node(start, { kind: 'index', object, index });
      } else if (this.accept('.')) {
        object = this.node(start, { kind: 'member', object, member: this.name() });
      } else {
        return object;
      }
    }
  }

  private name(): string {
    const token = this.tokens[this.at];
    if (token?.kind !== 'name') throw this.expected('a name');
    this.at++;
    return token.text;
  }

  private primary(): Expression {
    const start = this.at;
    const token = this.tokens[start];
    if (token?.kind === 'name' || token?.text === '::') return this.named();
    if (this.accept('{')) return this.node(start, this.braces());
    if (this.accept('(')) {
      const inner = this.expression();
      this.expect(')');
      return this.node(start, inner);
    }
    if (token?.text === '.')
      throw new AnnotationError('Name either all the fields between two braces, or none.', token);
    if (!token || token.kind === 'mark' || token.kind === 'directive') throw this.expected('a value');
    this.at++;
    if (token.kind === 'string') return this.node(start, { kind: 'string', value: parseQuoted(token) });
    const typed =
      token.kind === 'number' ? parseNumber(token) : { value: BigInt(parseQuoted(token).charCodeAt(0)) };
    return this.node(start, { kind: 'number', ...typed });
  }

  private named(): Expression {
    const start = this.at;
    const first = this.peek() ?? '';
    if (NAMED_CASTS.test(first)) {
      this.at++;
      return this.node(start, {
        kind: 'cast',
        type: this.bracketed('<', '>'),
        operand: this.nested(() => this.primary()),
      });
    }
    if ((first === 'define' || first === 'global') && this.peek(1) === '.') {
      this.at += 2;
      return this.node(start, { kind: 'name', name: `${first}.${this.name()}` });
    }
    while (TYPE_WORDS.test(this.peek() ?? '') && this.tokens[this.at + 1]?.kind === 'name') this.at++;
    this.accept('::');
    do {
      this.name();
      this.skipTemplateArguments();
    } while (this.accept('::'));
    // A `*` with nothing to multiply makes a pointer type.
    while (this.peek() === '*' && /^[,)]?$/.test(this.peek(1) ?? '')) {
      if (!TYPE_WORDS.test(first) && !builtinType(first) && this.tokens[this.at]?.spaced) break;
      this.at++;
    }
    return this.node(start, this.at === start + 1 ? { kind: 'name', name: first } : { kind: 'source' });
  }

  /** A `<` right against a name opens template arguments, if what follows their `>` is no operand. */
  private skipTemplateArguments(): void {
    if (this.peek() !== '<' || this.tokens[this.at]?.spaced) return;
    const close = findClosing(this.tokens, this.at);
    if (
      close === undefined ||
      this.tokens.slice(this.at, close).some(({ text }) => text === '&&' || text === '||')
    )
      return;
    const after = this.tokens[close + 1];
    if (!after || (after.kind === 'mark' && after.text !== '>')) this.at = close + 1;
  }
}
