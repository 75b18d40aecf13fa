import type { Expression } from '../expression/syntax';
import type { Span } from '../source/tokens';

export interface Assignment {
  readonly kind: 'assignment';
  readonly name: string;
  readonly nameSpan: Span;
  readonly value: Expression;
}

export interface LaunchStatement extends Span {
  readonly kind: 'launch';
  readonly name: string;
  readonly nameSpan: Span;
  readonly templateArguments: readonly Expression[] | undefined;
  readonly grid: Expression;
  readonly block: Expression;
  readonly sharedBytes: Expression | undefined;
  readonly args: readonly Expression[];
  /** The span of the arguments, with their parentheses. */
  readonly argsSpan: Span;
}

export type Statement = Assignment | LaunchStatement;
