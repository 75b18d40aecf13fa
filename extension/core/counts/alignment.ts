// Works out the low bits of a function's registers, as ptxas does before it widens an access.
import type { Statement } from './module';

/** A number's lowest `count` bits are those of `value`. */
export interface LowBits {
  readonly count: number;
  readonly value: number;
}

/** No access is wider than 16 bytes. */
const MOST_BITS = 4;

const low = (count: number, value: number): LowBits => {
  const kept = Math.min(count, MOST_BITS);
  return { count: kept, value: value & ((1 << kept) - 1) };
};
const UNKNOWN = low(0, 0);
const trailingZeros = (value: number): number => (value === 0 ? MOST_BITS : Math.log2(value & -value));
const zerosOf = ({ count, value }: LowBits): number => Math.min(trailingZeros(value), count);
const common = (a: LowBits, b: LowBits): number => Math.min(a.count, b.count);

const either = (a: LowBits, b: LowBits): LowBits =>
  low(Math.min(common(a, b), trailingZeros(a.value ^ b.value)), a.value);
const plus = (a: LowBits, b: LowBits): LowBits => low(common(a, b), a.value + b.value);
const times = (a: LowBits, b: LowBits): LowBits =>
  low(Math.min(a.count + zerosOf(b), b.count + zerosOf(a)), a.value * b.value);

function resultOf(
  { parts, operands }: Statement,
  [a = UNKNOWN, b = UNKNOWN, c = UNKNOWN]: LowBits[],
): LowBits {
  if (parts.some((part) => /^(?:b?f\d+|hi$|sat$)/.test(part)) || operands[0]?.startsWith('{')) return UNKNOWN;
  switch (parts[0]) {
    case 'mov':
    case 'cvt':
    case 'cvta':
      return a;
    case 'add':
      return plus(a, b);
    case 'sub':
      return low(common(a, b), a.value - b.value);
    case 'mul':
      return times(a, b);
    case 'mad':
      return plus(times(a, b), c);
    case 'shl':
      return times(
        a,
        /^\d/.test(operands[2] ?? '')
          ? low(MOST_BITS, 1 << Math.min(Number(operands[2]), MOST_BITS))
          : UNKNOWN,
      );
    case 'and':
      return low(Math.max(common(a, b), zerosOf(a), zerosOf(b)), a.value & b.value);
    case 'or':
      return low(common(a, b), a.value | b.value);
    case 'xor':
      return low(common(a, b), a.value ^ b.value);
    case 'selp':
      return either(a, b);
    default:
      return UNKNOWN;
  }
}

/** The registers that a statement sets. */
export const targetsOf = ({ operands: [first = ''] }: Statement): string[] =>
  first.startsWith('[') ? [] : (first.match(/[%a-z_$][\w$]*/gi) ?? []);

/** Gives the low bits of an operand, which hold wherever in the function it is used. */
export function lowBitsIn(
  statements: readonly Statement[],
  spaces: ReadonlyMap<string, string>,
): (operand: string) => LowBits {
  const setting = statements.map((statement) => ({ statement, targets: targetsOf(statement) }));
  const registers = new Set(setting.flatMap(({ targets }) => targets));
  const known = new Map<string, LowBits>();
  // A register that is not known yet is skipped, so that a loop's counter keeps the bits of its first value.
  const bitsOf = (operand: string): LowBits | undefined => {
    if (registers.has(operand)) return known.get(operand);
    if (spaces.get(operand) === 'shared') return low(MOST_BITS, 0);
    return /^-?(?:\d+|0x[\da-f]+)$/i.test(operand) ? low(MOST_BITS, parseInt(operand) % 16) : UNKNOWN;
  };
  for (let hasChanged = true; hasChanged;) {
    hasChanged = false;
    for (const { statement, targets } of setting) {
      const sources = statement.operands.slice(1).map(bitsOf);
      if (!sources.every((source) => source !== undefined)) continue;
      const result = resultOf(statement, sources);
      for (const target of targets) {
        const earlier = known.get(target);
        const merged = earlier ? either(earlier, result) : result;
        hasChanged ||= merged.count !== earlier?.count;
        known.set(target, merged);
      }
    }
  }
  return (operand) => bitsOf(operand) ?? UNKNOWN;
}
