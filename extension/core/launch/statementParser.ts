import { findClosing, spanOf, spell, splitAtCommas, type Span, type Token } from '../source/tokens';
import { AnnotationError } from '../expression/errors';
import { ExpressionParser } from '../expression/parser';
import { MAX_STATEMENT_TOKENS } from './limits';
import { powerAsXor } from './typos';
import type { Expression } from '../expression/syntax';
import type { Assignment, CallStatement, KernelStatement, Statement } from './statements';

/** Names whose values need not be expressions of this language. */
const FREE_FORM = new Set(['reference', 'output', 'peak']);

export function parseStatement(tokens: readonly Token[]): Statement {
  if (tokens.length > MAX_STATEMENT_TOKENS) {
    throw new AnnotationError(`A statement may have ${MAX_STATEMENT_TOKENS} tokens at most.`, spanOf(tokens));
  }
  const typo = powerAsXor(tokens, (base, exponent) =>
    base === '2' ? `1 << ${exponent}` : `pow(${base}, ${exponent})`,
  );
  if (typo) throw typo;
  const open = callOpenerIn(tokens.map(({ text }) => text));
  if (open !== undefined) return parseCall(tokens.slice(0, open), tokens.slice(open));
  const split = tokens.findIndex((token) => token.text === '=' || token.text === '<<<');
  const mark = tokens[split];
  if (!mark) {
    throw new AnnotationError(
      'Expected `name = value`, `kernel<<<grid, block>>>(arguments)` or `function(arguments)`.',
      spanOf(tokens),
    );
  }
  if (split === 0) throw new AnnotationError(`Expected a name before \`${mark.text}\`.`, mark);
  const parse = mark.text === '=' ? parseAssignment : parseLaunch;
  return parse(tokens.slice(0, split), mark, tokens.slice(split + 1));
}

function parseAssignment(target: readonly Token[], equals: Token, value: readonly Token[]): Assignment {
  const name = spell(target);
  const nameSpan = spanOf(target);
  if (/^(?:meta|metric)\./.test(name))
    throw new AnnotationError(`\`${name}\` applies to Python only.`, nameSpan);
  const isName = target.length === 1 && target[0]?.kind === 'name';
  if (!isName && !/^(?:define\.\w+|global\.\w+(?:::\w+)*)$/.test(name)) {
    const hint = target.every((token) => token.kind === 'name') ? ' Variables have no declared type.' : '';
    throw new AnnotationError(
      `Expected a name, \`define.NAME\` or \`global.NAME\` before \`=\`.${hint}`,
      nameSpan,
    );
  }
  const kept = FREE_FORM.has(name) && value.length > 0;
  const parsed = kept ? parseLeniently(value, equals) : ExpressionParser.one(value, value.at(-1) ?? equals);
  return { kind: 'assignment', name, nameSpan, value: parsed };
}

/** The first of the three `>` that end a launch's configuration. */
export function findConfigurationEnd(tokens: readonly Token[]): number {
  return tokens.findIndex(
    ({ text }, i) => text === '>' && spell(tokens.slice(i, i + 3)) === '>>>' && tokens[i + 3]?.text !== '>',
  );
}

/** Where the arguments begin, if these tokens start as the call of a host function does. */
export function callOpenerIn(texts: readonly string[]): number | undefined {
  let at = 0;
  while (/^[\p{L}_$]/u.test(texts[at] ?? '') && texts[at + 1] === '::') at += 2;
  if (!/^[\p{L}_$]/u.test(texts[at++] ?? '') || texts.includes('<<<')) return undefined;
  if (texts[at] === '<') at = texts.findIndex((text, i) => text === '(' && texts[i - 1] === '>');
  return texts[at] === '(' ? at : undefined;
}

/** Parses the name and the arguments of a launch. `opener` is the token that follows `head`. */
function parseCall(head: readonly Token[], call: readonly Token[], opener = call[0]): CallStatement {
  const place = opener ?? spanOf(head);
  const angle = head.findIndex((token) => token.text === '<');
  const nameTokens = angle < 0 ? head : head.slice(0, angle);
  const close = findClosing(call, 0);
  if (close === undefined) throw new AnnotationError('This `(` is never closed.', call[0] ?? place);
  const trailing = call[close + 1];
  if (trailing) throw new AnnotationError(`Unexpected \`${trailing.text}\` after the launch.`, trailing);
  return {
    kind: 'launch',
    ...spanOf([...head, ...call]),
    name: spell(nameTokens),
    nameSpan: spanOf(nameTokens),
    templateArguments:
      angle < 0
        ? undefined
        : splitAtCommas(head.slice(angle + 1, -1)).map((item) => parseLeniently(item, place)),
    args: ExpressionParser.list(call.slice(1, -1), spanOf(call.slice(-1))),
    argsSpan: spanOf(call),
  };
}

function parseLaunch(head: readonly Token[], opener: Token, rest: readonly Token[]): KernelStatement {
  const angle = head.findIndex((token) => token.text === '<');
  const nameTokens = angle < 0 ? head : head.slice(0, angle);
  if (angle === 0 || !nameTokens.every((token) => token.kind === 'name' || token.text === '::')) {
    throw new AnnotationError("Expected the kernel's name before `<<<`.", spanOf(head));
  }
  if (angle > 0 && head.at(-1)?.text !== '>') {
    throw new AnnotationError('Expected `>` to end the template arguments.', opener);
  }

  const end = findConfigurationEnd(rest);
  if (end < 0) throw new AnnotationError('This `<<<` has no `>>>`.', opener);
  const closer = spanOf(rest.slice(end, end + 3));
  const [grid, block, sharedBytes, stream, extra] = ExpressionParser.list(rest.slice(0, end), closer);
  if (!grid || !block) {
    throw new AnnotationError('A launch needs a grid and a block.', { start: opener.start, end: closer.end });
  }
  if (stream && (extra || !/^(?:0|nullptr|NULL|stream)$/.test(spell(stream.tokens)))) {
    throw new AnnotationError(
      'Kernel Lens picks the stream. Give only grid, block and shared bytes.',
      stream,
    );
  }

  const call = rest.slice(end + 3);
  const open = call[0];
  if (open?.text !== '(') throw new AnnotationError('Expected `(arguments)` after `>>>`.', open ?? closer);
  return { ...parseCall(head, call, opener), grid, block, sharedBytes };
}

function parseLeniently(tokens: readonly Token[], opener: Span): Expression {
  try {
    return ExpressionParser.one(tokens, opener);
  } catch (error) {
    // The tokens are not an expression, but may be a type or a kernel. The code that uses them reports
    // errors.
    if (error instanceof AnnotationError && /name|string/.test(tokens[0]?.kind ?? ''))
      return ExpressionParser.source(tokens);
    throw error;
  }
}
