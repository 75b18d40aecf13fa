import type { Expression } from '../expression/syntax';
import type { Span } from '../source/tokens';

export interface Assignment {
  readonly kind: 'assignment';
  readonly name: string;
  readonly nameSpan: Span;
  readonly value: Expression;
}

interface Launching extends Span {
  readonly kind: 'launch';
  readonly name: string;
  readonly nameSpan: Span;
  readonly templateArguments: readonly Expression[] | undefined;
  readonly args: readonly Expression[];
  /** The span of the arguments, with their parentheses. */
  readonly argsSpan: Span;
}

/** `kernel<<<grid, block>>>(...)` */
export interface KernelStatement extends Launching {
  readonly grid: Expression;
  readonly block: Expression;
  readonly sharedBytes: Expression | undefined;
}

/** `function(...)`, a host function that launches the kernel. */
export interface CallStatement extends Launching {
  readonly grid?: undefined;
  readonly block?: undefined;
  readonly sharedBytes?: undefined;
}

export type LaunchStatement = KernelStatement | CallStatement;

export const isCall = (launch: LaunchStatement | undefined): launch is CallStatement =>
  launch !== undefined && launch.grid === undefined;

export type Statement = Assignment | LaunchStatement;
