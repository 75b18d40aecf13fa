// ptxas merges a thread's neighbouring accesses into wide ones, which take other numbers of sectors
// and passes. This finds the same merges, so that the patterns are those of the machine code.
import { groupBy, sum } from '../aggregation';
import type { Instruction } from '../assembly/listing';
import type { Place } from '../result/failure';
import type { Access, LaneAccess } from './accesses';
import { targetsOf } from './alignment';
import { READS, WRITES } from './layout';
import type { Statement } from './module';

const WIDTHS_BYTES = [16, 8];
/** Narrower accesses are not merged. */
const WORD_BYTES = 4;

/** The widest load or store of shared memory that the machine code has for a place. Undefined if it has none. */
export type WidestAt = (places: readonly Place[], flags: number) => number | undefined;

export interface Widening {
  readonly accessesOf: (statement: Statement) => Access[];
  readonly alignmentOf: (operand: string) => number;
  readonly widestAt?: WidestAt | undefined;
}

/** A register's value as another's plus a constant. `root` is different after each assignment. */
interface Sum {
  readonly root: string;
  readonly rootAlignment: number;
  readonly offset: number;
}

interface Candidate extends Sum {
  readonly statement: Statement;
  readonly access: LaneAccess;
  /** Equal for accesses that may be merged if they are neighbours. */
  readonly group: string;
}

export function widestIn(sass: readonly Instruction[]): WidestAt {
  const keyOf = ([place]: readonly Place[], flags: number): string =>
    [place?.file.split('/').at(-1), place?.line, flags].join();
  const widest = new Map<string, number>();
  for (const { text, places } of sass) {
    const [, opcode, bits = 32] = /\b(LDS|STS)\b(?:\S*\.(64|128))?/.exec(text) ?? [];
    const key = keyOf(places, opcode === 'LDS' ? READS : WRITES);
    if (opcode) widest.set(key, Math.max(widest.get(key) ?? 0, Number(bits) / 8));
  }
  return (places, flags) => widest.get(keyOf(places, flags));
}

/** The merges assume that each shared variable is aligned. One that follows a variable of an odd size is not. */
export function mayBeMisaligned(ptx: string): boolean {
  const variables = ptx.matchAll(/(?<![\w:])\.shared\s+\.align \d+ \.[a-z](\d+) [\w$]+(?:\[(\d*)\])?;/g);
  const sizesBytes = Array.from(variables, ([, bits, count = '1']) => (Number(bits) / 8) * Number(count));
  return sizesBytes.length > 1 && sizesBytes.some((sizeBytes) => sizeBytes % Math.max(...WIDTHS_BYTES) !== 0);
}

const isPlain = ({ parts }: Statement, { space, sizeBytes }: LaneAccess): boolean =>
  (parts[0] === 'ld' || parts[0] === 'st') &&
  (space === 'shared' || space === 'global') &&
  sizeBytes >= WORD_BYTES &&
  !parts.some((part) => /^(?:volatile|relaxed|acquire|release)$/.test(part));

function candidatesIn(
  accesses: ReadonlyMap<Statement, readonly Access[]>,
  { alignmentOf }: Widening,
): Candidate[] {
  const sums = new Map<string, Sum>();
  const fresh = (name: string, root = name): Sum => ({ root, rootAlignment: alignmentOf(name), offset: 0 });
  const sumOf = (name: string): Sum => sums.get(name) ?? fresh(name);
  const candidates: Candidate[] = [];
  // A load is not moved over a store to its space, nor a store over a load. A barrier stops all.
  const lastAt = new Map<string, number>();
  for (const [i, [statement, [access]]] of [...accesses].entries()) {
    const { parts, operands, guard = '' } = statement;
    if (/^(?:bar|barrier|membar|fence|mbarrier)$/.test(parts[0] ?? '')) lastAt.set('barrier', i);
    if (access?.kind === 'lanes') {
      const { space, flags, address } = access;
      const base = sumOf(address.base);
      const fences = [lastAt.get('barrier'), lastAt.get(`${space} ${flags === READS ? WRITES : READS}`)];
      const group = [base.root, space, flags, guard && sumOf(guard).root, ...fences].join();
      if (isPlain(statement, access))
        candidates.push({ ...base, statement, access, group, offset: base.offset + address.offset });
      for (const direction of [READS, WRITES]) if (flags & direction) lastAt.set(`${space} ${direction}`, i);
    }

    const [, source = '', added = parts[0] === 'mov' ? '0' : ''] = operands;
    const [earlier, targets] = [sumOf(source), targetsOf(statement)];
    const isSum =
      /^(?:add|mov)\.[bsu](?:32|64)$/.test(parts.join('.')) &&
      /^-?\d+$/.test(added) &&
      !guard &&
      targets.length === 1;
    for (const target of targets)
      sums.set(
        target,
        isSum ? { ...earlier, offset: earlier.offset + Number(added) } : fresh(target, `${target} ${i}`),
      );
  }
  // A wide access shows that its base is aligned.
  const shown = new Map<string, number>();
  for (const { root, offset, access } of candidates)
    if (offset % access.sizeBytes === 0) shown.set(root, Math.max(shown.get(root) ?? 1, access.sizeBytes));
  return candidates.map((each) => ({
    ...each,
    rootAlignment: Math.max(each.rootAlignment, shown.get(each.root) ?? 1),
  }));
}

function canMerge(block: readonly Candidate[], widthBytes: number, { widestAt }: Widening): boolean {
  const sizes = new Map(block.map(({ offset, access }) => [offset, access.sizeBytes]));
  const coveredBytes = sum([...sizes.values()]);
  const seen = block.flatMap(
    ({ statement, access }) =>
      (access.space === 'shared' ? widestAt?.(statement.places, access.flags) : undefined) ?? [],
  );
  return (
    sizes.size > 1 &&
    (seen.length === 0 || Math.max(...seen) >= widthBytes) &&
    block.every(
      ({ rootAlignment, access }) =>
        rootAlignment >= widthBytes &&
        access.sizeBytes < widthBytes &&
        // A load may read a little more than is needed, and a store must not write more.
        (access.flags === READS ? coveredBytes > widthBytes / 2 : coveredBytes === widthBytes),
    )
  );
}

/** The accesses of a segment's statements, with each merged access at the first of its statements. */
export function widen(segment: readonly Statement[], widening: Widening): Map<Statement, Access[]> {
  const accesses = new Map(segment.map((statement) => [statement, widening.accessesOf(statement)]));
  let left = candidatesIn(accesses, widening);
  for (const sizeBytes of WIDTHS_BYTES) {
    const startOf = ({ offset }: Candidate): number => Math.floor(offset / sizeBytes) * sizeBytes;
    left = [...groupBy(left, (each) => `${each.group} ${startOf(each)}`).values()].flatMap((block) => {
      const [first, ...others] = block;
      if (!first || !canMerge(block, sizeBytes, widening)) return block;
      const { base, offset } = first.access.address;
      const address = { base, offset: offset + startOf(first) - first.offset };
      accesses.set(first.statement, [{ ...first.access, address, sizeBytes, isMerged: true }]);
      for (const { statement } of others) accesses.set(statement, []);
      return [];
    });
  }
  return accesses;
}
