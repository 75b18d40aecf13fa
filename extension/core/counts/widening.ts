// ptxas merges a thread's neighbouring accesses to shared memory into wide ones, which take other
// numbers of passes. This finds the same merges, so that the passes are those of the machine code.
import { groupBy } from '../aggregation';
import type { Access, LaneAccess } from './accesses';
import { targetsOf, type LowBits } from './alignment';
import { READS, WRITES } from './layout';
import type { Statement } from './module';

const WIDTHS_BYTES = [16, 8, 4];

interface Candidate {
  readonly statement: Statement;
  readonly access: LaneAccess;
  /** Equal for accesses that may be merged if they are neighbours. */
  readonly group: string;
  /** From the group's base address. */
  readonly offset: number;
  readonly baseBits: LowBits;
}

/** A register's value as another's plus a constant. `root` is different after each assignment. */
interface Sum {
  readonly root: string;
  readonly offset: number;
  readonly bits: LowBits;
}

function candidatesIn(
  segment: readonly Statement[],
  accesses: ReadonlyMap<Statement, readonly Access[]>,
  lowBitsOf: (operand: string) => LowBits,
): Candidate[] {
  const sums = new Map<string, Sum>();
  const sumOf = (name: string): Sum => sums.get(name) ?? { root: name, offset: 0, bits: lowBitsOf(name) };
  const candidates: Candidate[] = [];
  let fences = 0;
  for (const [i, statement] of segment.entries()) {
    const { parts, operands, guard = '' } = statement;
    const [access] = accesses.get(statement) ?? [];
    const isShared = access?.kind === 'lanes' && access.space === 'shared';
    const isPlain =
      isShared &&
      [READS, WRITES].includes(access.flags) &&
      !parts.some((part) => /^(?:volatile|relaxed|acquire|release)$/.test(part));
    if (isPlain) {
      const { root, offset, bits } = sumOf(access.address.base);
      const group = [root, access.flags, guard && sumOf(guard).root, fences].join();
      candidates.push({ statement, access, group, offset: offset + access.address.offset, baseBits: bits });
    } else if (isShared || /^(?:bar|barrier|membar|fence|mbarrier)$/.test(parts[0] ?? '')) fences++;

    const [, source = '', added = parts[0] === 'mov' ? '0' : ''] = operands;
    const isSum = /^(?:add|mov)\.[bsu](?:32|64)$/.test(parts.join('.')) && /^-?\d+$/.test(added) && !guard;
    const [earlier, targets] = [sumOf(source), targetsOf(statement)];
    for (const target of targets)
      sums.set(
        target,
        isSum && targets.length === 1
          ? { ...earlier, offset: earlier.offset + Number(added) }
          : { root: `${target} ${i}`, offset: 0, bits: lowBitsOf(target) },
      );
  }
  return candidates;
}

/** Merges the members of a group that fill aligned blocks of `widthBytes`, and gives those that are left. */
function mergeInto(
  merged: Map<Statement, Access[]>,
  members: readonly Candidate[],
  widthBytes: number,
): Candidate[] {
  const blocks = groupBy(members, ({ offset, baseBits }) =>
    Math.floor((offset + baseBits.value) / widthBytes),
  );
  return [...blocks].flatMap(([block, inside]) => {
    const [first, ...others] = inside;
    if (!first || others.length === 0 || 2 ** first.baseBits.count < widthBytes) return inside;
    const sizes = new Map(inside.map(({ offset, access }) => [offset, access.sizeBytes]));
    const coveredBytes = [...sizes.values()].reduce((a, b) => a + b);
    // A load may read a little more than is needed, and a store must not write more.
    const isFull = first.access.flags === READS ? coveredBytes > widthBytes / 2 : coveredBytes === widthBytes;
    if (!isFull || sizes.size === 1 || inside.some(({ access }) => access.sizeBytes >= widthBytes))
      return inside;
    const { address } = first.access;
    const offset = address.offset + block * widthBytes - first.baseBits.value - first.offset;
    merged.set(first.statement, [
      { ...first.access, address: { ...address, offset }, sizeBytes: widthBytes },
    ]);
    for (const { statement } of others) merged.set(statement, []);
    return [];
  });
}

/** The accesses of a segment's statements, with each merged access at the first of its statements. */
export function widen(
  segment: readonly Statement[],
  accessesOf: (statement: Statement) => Access[],
  lowBitsOf: (operand: string) => LowBits,
): Map<Statement, Access[]> {
  const accesses = new Map(segment.map((statement) => [statement, accessesOf(statement)]));
  for (const members of groupBy(candidatesIn(segment, accesses, lowBitsOf), ({ group }) => group).values())
    WIDTHS_BYTES.reduce((left, widthBytes) => mergeInto(accesses, left, widthBytes), members);
  return accesses;
}
