// Follows one thread through the kernel, to see what it touches.
import type { Entity, Module } from '../parsing/module';
import { ASSEMBLY } from '../parsing/plainCode';
import type { Syntax } from '../parsing/syntax';
import { forget } from '../machine/loops';
import { Exit, Machine, type Branch, type Jump } from '../machine/machine';
import { estimatesIn, literal, type Term } from '../machine/terms';
import {
  asNumber,
  sizeOf,
  truthOf,
  UNKNOWN,
  type Buffer,
  type Callable,
  type Cell,
  type Cells,
  type Pointer,
  type Type,
  type Value,
} from '../machine/values';
import { callGroup, type ThreadPlace } from './groups';

const MAX_STEPS = 60_000;

export interface Use {
  isRead: boolean;
  isWritten: boolean;
  isAtomic: boolean;
  /** One past the last byte that was seen touched. */
  endBytes: number;
  /** One past the last struct whose fields were named. A field's own place is not worked out. */
  structEndBytes: number;
  /** By name, the estimated sizes that went into the addresses. The ends are then estimates too. */
  readonly estimates: Map<string, Term>;
  /** Whether an address was not counted in whole elements of an estimated size. */
  isCountedInBytes: boolean;
  isBeforeStart: boolean;
  /** Whether the buffer is also accessed at addresses that could not be worked out. */
  isVague: boolean;
  /** Whether the buffer's integers are used in addresses, or as the count of a loop. */
  indexes: boolean;
  steers: boolean;
}

/** What was learned from all the threads that were followed. */
export class Findings {
  readonly uses = new Map<Buffer, Use>();
  readonly comparisons: Term[] = [];
  readonly addresses = new Set<Term>();
  readonly loopConditions: Term[] = [];
  readonly arrayLengths = new Set<number>();
  leavesArray = false;
  /** How often a condition on loaded data made a thread skip a branch. */
  turnedAway = 0;
  usesNull = false;
  failsAssertion = false;
  cooperates = false;
  isComplete = true;
  /** Whether a thread ran out of steps, as the others then would too. */
  isCutShort = false;
  /** The number of steps of the busiest thread. */
  steps = 0;

  useOf(buffer: Buffer): Use {
    const use = this.uses.get(buffer) ?? {
      isRead: false,
      isWritten: false,
      isAtomic: false,
      endBytes: 0,
      structEndBytes: 0,
      estimates: new Map<string, Term>(),
      isCountedInBytes: false,
      isBeforeStart: false,
      isVague: false,
      indexes: false,
      steers: false,
    };
    this.uses.set(buffer, use);
    return use;
  }
}

const COOPERATING =
  /^__syncthreads|^__syncwarp|shfl|ballot|^__(?:all|any|match|reduce)\w*_sync|^this_|^sync$|matrix_sync|^Block|^Warp/;

export class Thread extends Machine {
  readonly keepsStructs = false;
  readonly shortLoop = 1;
  /** The number of enclosing branches that may or may not be taken. */
  private doubts = 0;
  touches = 0;

  /** `largest` gives the largest integer that a buffer will hold. */
  constructor(
    modules: readonly Module[],
    private readonly findings: Findings,
    private readonly largest: (buffer: Buffer, element: Type) => number,
    private readonly symbols: ReadonlyMap<string, Value>,
    private readonly place: ThreadPlace,
  ) {
    super(modules, MAX_STEPS);
  }

  private eitherWay(runs: readonly (() => Jump)[]): undefined {
    this.doubts++;
    const written = runs.map((run) => {
      const [, cells] = this.watching(run);
      for (const [cell, value] of cells) cell.value = value;
      return cells;
    });
    this.doubts--;
    for (const cells of written) for (const cell of cells.keys()) forget(cell);
    return undefined;
  }

  branch(condition: Value, whenTrue: Branch, whenFalse: Branch): Jump {
    const truth = truthOf(condition);
    if (truth !== undefined) return (truth ? whenTrue : whenFalse).run();
    // A one-sided comparison of loaded data is a guard. If it fails, count that and skip the branch.
    const loaded = asNumber(condition);
    if (loaded && !whenFalse.node && /^(?:[<>]=?|&&)$/.test(loaded.op) && loaded.value === 0) {
      this.findings.turnedAway++;
      return undefined;
    }
    this.eitherWay([whenTrue.run, whenFalse.run]);
    return undefined;
  }

  select(value: Value, labels: Parameters<Machine['select']>[1]): number | undefined {
    const term = asNumber(value);
    if (!term || term.sources) this.findings.isComplete = false;
    const index = labels.findIndex((label) => asNumber(label.value)?.value === term?.value);
    const fallback = labels.findIndex((label) => !label.value);
    return index >= 0 ? index : fallback >= 0 ? fallback : undefined;
  }

  private touch({ buffer, offset, pointee }: Pointer): Use {
    const { findings } = this;
    const use = findings.useOf(buffer);
    this.touches++;
    for (const source of offset?.sources ?? []) findings.useOf(source).indexes = true;
    if (!offset || pointee.sizeBytes === undefined) use.isVague = true;
    if (!offset) return use;
    findings.addresses.add(offset);
    for (const size of estimatesIn(offset)) use.estimates.set(size.name ?? '', size);
    use.endBytes = Math.max(use.endBytes, offset.value + (pointee.sizeBytes ?? 1));
    use.isBeforeStart ||= offset.value < 0 && this.doubts === 0;
    return use;
  }

  load(pointer: Pointer): Value {
    const { buffer, pointee } = pointer;
    this.touch(pointer).isRead = true;
    const loaded = (type: Type): Value =>
      type.form === 'integer' ? { ...literal(this.largest(buffer, type)), sources: [buffer] } : UNKNOWN;
    return pointee.form === 'struct'
      ? { kind: 'struct', type: pointee, fields: new Map(), fallback: (_name, type) => loaded(type) }
      : loaded(pointee);
  }

  store(pointer: Pointer): void {
    this.touch(pointer).isWritten = true;
  }

  callLibrary(callee: Callable, args: readonly Value[]): Value {
    const { name } = callee;
    const [first] = args;
    if (COOPERATING.test(name)) this.findings.cooperates = true;
    const group = callGroup(callee, args, this.place);
    if (group) return group;
    if (name === 'assert' && first && truthOf(first) === false && this.doubts === 0)
      this.findings.failsAssertion = true;
    if (name === '__trap' && this.doubts === 0) throw new Exit();
    if (name === 'printf') return UNKNOWN;
    if (first?.kind === 'pointer' && /^__ld[a-z]{1,2}$/.test(name)) return this.load(first);
    for (const arg of args) {
      if (arg.kind === 'cells' && arg.length === 1)
        for (const cell of arg.cells.values()) this.write(cell, UNKNOWN);
      if (arg.kind !== 'pointer') continue;
      const use = this.touch(arg);
      if (name.startsWith('atomic')) use.isAtomic = true;
      else if (/^__st[a-z]{2}$/.test(name)) use.isWritten = true;
      else Object.assign(use, { isRead: true, isVague: use.isVague || name !== ASSEMBLY });
    }
    return UNKNOWN;
  }

  named(_cell: Cell, value: Value): Value {
    return value;
  }

  leadsToKernel(): boolean {
    return false;
  }

  inCall(_body: Syntax, _args: readonly Value[], run: () => Value): Value {
    return run();
  }

  inLoop(_node: Syntax, run: () => Jump): Jump {
    return run();
  }

  initial({ declaration: { specifiers } }: Entity, { name = '', value }: Cell): Value {
    return (
      (specifiers.has('__constant__') || specifiers.has('__device__')
        ? asNumber(this.symbols.get(name))
        : undefined) ?? value
    );
  }

  noteLoopCondition(condition: Value): void {
    const term = asNumber(condition);
    if (term) this.findings.loopConditions.push(term);
    else this.findings.isComplete = false;
    for (const source of term?.sources ?? []) this.findings.useOf(source).steers = true;
  }

  override noteComparison(term: Term): void {
    this.findings.comparisons.push(term);
  }

  override noteIndex({ at, length }: Cells, index: Term): void {
    const { findings } = this;
    for (const source of index.sources ?? []) findings.useOf(source).indexes = true;
    if (length === undefined || !index.sources) return;
    findings.arrayLengths.add(length);
    findings.leavesArray ||= at + index.value >= length;
  }

  override noteMember({ buffer, offset, pointee }: Pointer): void {
    if (!offset) return;
    const [use, size] = [this.findings.useOf(buffer), sizeOf(pointee)];
    use.structEndBytes = Math.max(use.structEndBytes, offset.value + size.value);
    if (!size.isEstimate) return;
    // A struct inside another has been counted with the outer one.
    if (estimatesIn(offset).length === 0) use.estimates.set(size.name ?? '', size);
    use.isCountedInBytes ||= use.estimates.has(size.name ?? '') && offset.value % size.value !== 0;
  }

  override noteNull(): void {
    this.findings.usesNull ||= this.doubts === 0;
  }

  override noteCooperation(): void {
    this.findings.cooperates = true;
  }
}
