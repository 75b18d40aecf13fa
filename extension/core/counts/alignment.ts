// Works out how a function's registers are aligned, as ptxas does before it widens an access.
import type { Statement } from './module';

/** No access is wider than this, so no larger alignment matters. */
const MOST_BYTES = 16;

const alignmentOfNumber = (value: number): number => (value & -value) % MOST_BYTES || MOST_BYTES;

function resultOf({ parts, operands }: Statement, [a = 1, b = 1, c = 1]: readonly number[]): number {
  if (parts.some((part) => /^(?:b?f\d+|hi$|sat$)/.test(part)) || operands[0]?.startsWith('{')) return 1;
  switch (parts[0]) {
    case 'mov':
    case 'cvt':
    case 'cvta':
      return a;
    case 'add':
    case 'sub':
    case 'or':
    case 'xor':
    case 'selp':
      return Math.min(a, b);
    case 'mul':
      return a * b;
    case 'mad':
      return Math.min(a * b, c);
    case 'shl':
      return a * 2 ** (Number(operands[2]) || 0);
    case 'and':
      return Math.max(a, b);
    default:
      return 1;
  }
}

/** The registers that a statement sets. */
export const targetsOf = ({ operands: [first = ''] }: Statement): string[] =>
  first.startsWith('[') ? [] : (first.match(/[%a-z_$][\w$]*/gi) ?? []);

/** Gives a power of two that divides an operand, wherever in the function it is used. */
export function alignmentsIn(
  statements: readonly Statement[],
  spaces: ReadonlyMap<string, string>,
): (operand: string) => number {
  const setting = statements.map((statement) => ({ statement, targets: targetsOf(statement) }));
  // Each register starts out fully aligned, so that a loop's pointer keeps the alignment of its first value.
  const known = new Map(setting.flatMap(({ targets }) => targets.map((target) => [target, MOST_BYTES])));
  const alignmentOf = (operand: string): number => {
    if (spaces.get(operand) === 'shared') return MOST_BYTES;
    const isNumber = /^-?(?:\d+|0x[\da-f]+)$/i.test(operand);
    return known.get(operand) ?? (isNumber ? alignmentOfNumber(parseInt(operand) % MOST_BYTES) : 1);
  };
  for (let hasChanged = true; hasChanged;) {
    hasChanged = false;
    for (const { statement, targets } of setting) {
      const result = resultOf(statement, statement.operands.slice(1).map(alignmentOf));
      for (const target of targets.filter((each) => alignmentOf(each) > result)) {
        known.set(target, result);
        hasChanged = true;
      }
    }
  }
  return alignmentOf;
}
