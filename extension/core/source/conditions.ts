import { applyBinary, applyUnary, isTrue } from '../expression/arithmetic';
import { AnnotationError } from '../expression/errors';
import { ExpressionParser } from '../expression/parser';
import type { Expression, Numeric } from '../expression/syntax';
import { spanOf, type Token } from './tokens';

/** A name that is left after expansion counts as 0, and so does a call of one. */
function valueOf(node: Expression): Numeric {
  const holds = (operand: Expression): boolean => isTrue(valueOf(operand));
  switch (node.kind) {
    case 'number':
      return node.value;
    case 'name':
      return BigInt(node.name === 'true');
    case 'conditional':
      return valueOf(holds(node.condition) ? node.whenTrue : node.whenFalse);
    case 'unary':
      return node.operator === '!'
        ? BigInt(!holds(node.operand))
        : applyUnary(node.operator, valueOf(node.operand), node);
    case 'binary': {
      const { operator, left, right } = node;
      if (operator === '&&') return BigInt(holds(left) && holds(right));
      if (operator === '||') return BigInt(holds(left) || holds(right));
      return BigInt(applyBinary(operator, valueOf(left), valueOf(right), node));
    }
    default:
      return 0n;
  }
}

/**
 * Evaluates the condition of an `#if` whose macros are expanded. A condition that cannot be parsed is false.
 */
export function isConditionTrue(tokens: readonly Token[]): boolean {
  try {
    return isTrue(
      valueOf(
        ExpressionParser.one(
          tokens.map((token) => ({ ...token, spaced: token.text === '<' || token.spaced })),
          spanOf(tokens),
        ),
      ),
    );
  } catch (error) {
    if (error instanceof AnnotationError || error instanceof RangeError) return false;
    throw error;
  }
}
