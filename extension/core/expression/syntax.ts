import type { Span, Token } from '../source/tokens';

export type Numeric = bigint | number;

/** A number, with the literal's suffix that gives it its C type: `f`, `u`, `ll` or `ull`. */
export interface Typed {
  readonly value: Numeric;
  readonly suffix?: string | undefined;
}

export type Node =
  | ({ kind: 'number' } & Typed)
  | { kind: 'string'; value: string }
  | { kind: 'name'; name: string }
  /** C++ that only the compiler can read: a qualified name, a template's instance, a longer type. */
  | { kind: 'source' }
  | { kind: 'call'; callee: Expression; args: Expression[] }
  | { kind: 'member'; object: Expression; member: string }
  | { kind: 'index'; object: Expression; index: Expression }
  | { kind: 'unary'; operator: string; operand: Expression }
  | { kind: 'binary'; operator: string; left: Expression; right: Expression }
  | { kind: 'conditional'; condition: Expression; whenTrue: Expression; whenFalse: Expression }
  | { kind: 'cast'; type: readonly Token[]; operand: Expression }
  | { kind: 'sizeof'; operand: readonly Token[] }
  /** `names` has the field of each item, if they are named. */
  | { kind: 'braces'; items: Expression[]; names?: readonly string[] };

export type Expression = Readonly<Node> & Span & { readonly tokens: readonly Token[] };

export function childrenOf(node: Expression): readonly Expression[] {
  switch (node.kind) {
    case 'call':
      return node.args;
    case 'member':
      return [node.object];
    case 'index':
      return [node.object, node.index];
    case 'unary':
    case 'cast':
      return [node.operand];
    case 'binary':
      return [node.left, node.right];
    case 'conditional':
      return [node.condition, node.whenTrue, node.whenFalse];
    case 'braces':
      return node.items;
    default:
      return [];
  }
}

/** The name that a call calls, when that is a plain one. */
export function calledName(node: Expression): string | undefined {
  return node.kind === 'call' && node.callee.kind === 'name' ? node.callee.name : undefined;
}
