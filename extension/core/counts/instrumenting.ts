// Rewrites a kernel's PTX into a copy that counts its own work.
import type { Gpu } from '../gpu/gpu';
import type { Place } from '../result/failure';
import { accessesOf, type Access } from './accesses';
import { alignmentsIn } from './alignment';
import { PAGE_BYTES, PATTERN, RUN, SECTOR_BYTES, SUMS, TOTALS, WARP_LANES } from './layout';
import {
  isStatement,
  predicatesOf,
  readModule,
  segmentsOf,
  type Definition,
  type Module,
  type Statement,
} from './module';
import { operationsOf, type Operations } from './operations';
import { accessProbe, prologue, runProbe } from './probes';
import { mayBeMisaligned, widen, type WidestAt } from './widening';

export interface CountedLaunch {
  readonly ptx: string;
  readonly symbol: string;
  readonly blockCount: number;
  readonly blockThreads: number;
  /** How many of the real kernel's blocks fit on an SM. */
  readonly blocksPerSm: number;
  readonly medianUs: number;
  /** The sizes of the buffers that it is given. */
  readonly buffersBytes: readonly number[];
  /** Present if the kernel's machine code has been read. */
  readonly widestAt?: WidestAt | undefined;
  readonly gpu: Pick<Gpu, 'smCount' | 'registersPerSm'>;
}

/** An instruction of the kernel. Each number is the first of some counters. */
export interface Tallied {
  readonly places: readonly Place[];
  /** Counts the lanes that come to the instruction. */
  readonly reached: number;
  /** Counts those whose guard lets them execute it, if the instruction's work depends on that. */
  readonly executed: number;
  /** Whether it is likely to have no instruction of its own in the machine code. */
  readonly isFree: boolean;
  readonly operations: Operations | undefined;
  readonly accesses: readonly { readonly access: Access; readonly pattern: number }[];
}

export interface Instrumented {
  readonly ptx: string;
  readonly counterCount: number;
  /** Counts the threads that start. */
  readonly started: number;
  readonly instructions: readonly Tallied[];
  /** Whether accesses were merged that ptxas may have left apart. */
  readonly hasDoubtfulMerges: boolean;
}

/** These share no factor with the usual sizes of a grid, so the sampled blocks lie in all its rows and columns. */
const SAMPLING_STRIDES = [1, 7, 13, 31, 67, 257, 1021, 4099];
const SAMPLED_BLOCKS = { least: 8, usual: 128 };
/** Sampling makes a block many times slower, so a long launch samples about this much of its time. */
const SAMPLED_US = 200;
/** Slots for memory that the launch reaches otherwise than through its buffers. */
const SPARE_SLOTS = 1024;
/** The instructions with which one block can signal to another, or wait for it. */
const MAY_WAIT = /\b(?:atom|red)\.|\bld\.[\w.:]*\b(?:volatile|relaxed|acquire|cv|cg)\b/;
const MOST_REGISTERS = 255;
/** An SM gives registers to warps in groups of four, and to threads in groups of eight. */
const GROUPS = { warps: 4, registers: 8 };

const roundUp = (value: number, step: number): number => Math.ceil(value / step) * step;

function samplingStride({ blockCount, medianUs }: CountedLaunch): number {
  const most = Math.max(
    blockCount / SAMPLED_BLOCKS.usual,
    Math.min(blockCount / SAMPLED_BLOCKS.least, medianUs / SAMPLED_US),
  );
  return SAMPLING_STRIDES.findLast((stride) => stride <= most) ?? 1;
}

/** The copy needs more registers than the kernel. Its block must still fit, and so must blocks that wait for each other. */
function registerLimit({ ptx, blockCount, blockThreads, blocksPerSm, gpu }: CountedLaunch): number {
  const together = Math.ceil(blockCount / gpu.smCount);
  const mayWait = together <= blocksPerSm && MAY_WAIT.test(ptx);
  const warps = roundUp((mayWait ? together : 1) * Math.ceil(blockThreads / WARP_LANES), GROUPS.warps);
  const registers =
    Math.floor(gpu.registersPerSm / (warps * WARP_LANES) / GROUPS.registers) * GROUPS.registers;
  return Math.min(registers, MOST_REGISTERS);
}

const isFree = ({ parts }: Statement): boolean =>
  parts[0] === 'mov' || parts[0] === 'cvta' || parts.some((part) => part.startsWith('param'));

/** How often a thread asks whether a barrier is open depends on timing, which the copy changes. */
const isWaiting = (segment: readonly Statement[]): boolean =>
  segment.every(({ parts }) => /^(?:bra|nanosleep|mbarrier\.(?:try|test)_wait)/.test(parts.join('.')));

/** The copy has all its registers from the start, and what the kernel prints has been shown already. */
const textInCopy = ({ parts: [operation], text }: Statement): string =>
  operation === 'setmaxnreg'
    ? ''
    : operation === 'call'
      ? text.replace(/\bvprintf\b/, 'kl_count_print')
      : text;

class Rewriter {
  readonly instructions: Tallied[] = [];
  counterCount: number = TOTALS.length;
  readonly started = this.reserve(RUN);

  constructor(
    private readonly launch: CountedLaunch,
    private readonly spaces: Module['spaces'],
  ) {}

  rewrite(definition: Definition): string {
    const { isKernel, body } = definition;
    const { launch, spaces } = this;
    const probes = new Map<Statement, string[]>();
    const isPredicate = predicatesOf(definition);
    const statements = body.filter(isStatement);
    const usesShared = statements.some(({ text }) => /\b(?:ld|st)\.shared/.test(text));
    const widening = {
      accessesOf: (statement: Statement) => accessesOf(statement, spaces),
      alignmentOf: alignmentsIn(usesShared ? statements : [], spaces),
      widestAt: launch.widestAt,
    };
    for (const segment of segmentsOf(definition)) {
      // Nothing may come between a call and the loads of its results.
      const first = segment.find(({ parts }) => parts.slice(0, 2).join('.') !== 'ld.param');
      if (!first || isWaiting(segment) || first.parts[0] === 'ret') continue;
      const reached = this.reserve(RUN);
      const accesses = widen(segment, widening);
      for (const statement of segment) {
        const probe = this.tally(statement, accesses.get(statement) ?? [], reached, isPredicate);
        probes.set(statement, [...(statement === first ? runProbe(reached) : []), ...probe]);
      }
    }
    const header = isKernel
      ? `${definition.header.replace(/\.(?:maxntid|minnctapersm|maxnctapersm|maxnreg)[\s\d,]+/g, '')}\n.maxnreg ${registerLimit(launch)}`
      : definition.header;
    const lines = body.flatMap((item) =>
      isStatement(item) ? [...(probes.get(item) ?? []), textInCopy(item)] : item,
    );
    const start = [...prologue(samplingStride(launch)), ...(isKernel ? runProbe(this.started) : [])];
    return [header, '{', ...start, ...lines, '}'].join('\n');
  }

  private reserve(names: readonly string[]): number {
    return (this.counterCount += names.length) - names.length;
  }

  /** Notes a statement, and gives the code that goes before it. */
  private tally(
    statement: Statement,
    own: readonly Access[],
    reached: number,
    isPredicate: (name: string) => boolean,
  ): string[] {
    const { guard, places } = statement;
    const operations = operationsOf(statement);
    const isWork =
      operations !== undefined ||
      own.some((each) => each.kind === 'hidden' || (each.kind === 'lanes' && each.space === 'local'));
    const executed = guard && isWork ? this.reserve(RUN) : reached;
    const accesses = own.map((access) => ({ access, pattern: this.reserve(PATTERN) }));
    this.instructions.push({ places, reached, executed, isFree: isFree(statement), operations, accesses });
    const site = { guard, isPredicate, spaces: this.spaces };
    return [
      ...(executed === reached ? [] : runProbe(executed, guard)),
      ...accesses.flatMap(({ access, pattern }) => accessProbe(access, pattern, site)),
    ];
  }
}

/** The variables of native/kernels/counting.cu. They are zero when the module is loaded. */
function variablesFor({ buffersBytes }: CountedLaunch, counterCount: number): string {
  const pages = buffersBytes.reduce((total, sizeBytes) => total + sizeBytes / PAGE_BYTES + 2, 0);
  const slots = roundUp(2 * pages + SPARE_SLOTS / 2, SPARE_SLOTS);
  const slotBytes = (2 * PAGE_BYTES) / SECTOR_BYTES / 8;
  return [
    `.visible .global .align 128 .b8 ${SUMS.symbol}[${8 * SUMS.rowCount * counterCount}];`,
    `.global .align 128 .b8 kl_count_pages[${4 * slots}];`,
    `.global .align 128 .b8 kl_count_bits[${slots * slotBytes}];`,
    `.const .align 4 .u32 kl_count_row_length = ${counterCount};`,
    `.const .align 4 .u32 kl_count_slot_count = ${slots};`,
  ].join('\n');
}

/** `probesPtx` is native/kernels/counting.ptx. The module's other kernels are left out. */
export function instrument(launch: CountedLaunch, probesPtx: string): Instrumented {
  const { items, spaces } = readModule(launch.ptx);
  const rewriter = new Rewriter(launch, spaces);
  const texts = items.map((item) => {
    if (typeof item === 'string') return item;
    return item.isKernel && item.name !== launch.symbol ? '' : rewriter.rewrite(item);
  });
  const { counterCount, started, instructions } = rewriter;
  const code = texts.join('\n');
  const used = readModule(probesPtx).items.filter((item) => typeof item !== 'string');
  const probes = used
    .filter(
      ({ name }) => code.includes(name) || (name === 'kl_count_global' && code.includes('kl_count_generic')),
    )
    .map(({ header, body }) =>
      [
        header.replace('.visible', ''),
        '{',
        ...body.map((item) => (isStatement(item) ? item.text : item)),
        '}',
      ].join('\n'),
    );
  const added = [variablesFor(launch, counterCount), ...probes].join('\n');
  const ptx = code.replace(/^\.address_size.*/m, (line) => `${line}\n${added}`);
  const hasMerges = instructions.some(({ accesses }) =>
    accesses.some(({ access }) => 'isMerged' in access && access.space === 'shared'),
  );
  return { ptx, counterCount, started, instructions, hasDoubtfulMerges: hasMerges && mayBeMisaligned(code) };
}
