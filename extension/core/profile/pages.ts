// Reads the two pages that `ncu --import --csv --print-units base` prints of a report with one launch.
import { csvParseRows } from 'd3-dsv';
import { SECTOR_BYTES } from '../counts/layout';
import type { Accesses, Counters } from './profile';

const MAX_STALLS = 3;

/** The source page abbreviates these. */
const STALL_NAMES: Partial<Record<string, string>> = {
  dispatch: 'dispatch_stall',
  imc: 'imc_miss',
  lg: 'lg_throttle',
  long_sb: 'long_scoreboard',
  math: 'math_pipe_throttle',
  mio: 'mio_throttle',
  no_inst: 'no_instruction',
  short_sb: 'short_scoreboard',
  sleep: 'sleeping',
  tex: 'tex_throttle',
};

/** A warp in this state has just issued, and waits for nothing. */
const ISSUING = 'selected';

/** Parses a page's CSV, without the `==...==` messages that the tool prints between the rows. */
const rowsOf = (page: string): string[][] => csvParseRows(page.replace(/^==[A-Z]+==.*\n?/gm, ''));

function numberIn(cell: string | undefined): number | undefined {
  const digits = cell?.replaceAll(',', '') ?? '';
  return /^\d+(?:\.\d+)?$/.test(digits) ? Number(digits) : undefined;
}

/** The main stall reasons, largest first, each as a share of the total. */
export function topStalls(weights: ReadonlyMap<string, number>): Counters['stalls'] {
  const total = [...weights.values()].reduce((sum, weight) => sum + weight, 0);
  return [...weights]
    .filter(([reason, weight]) => reason !== ISSUING && weight > 0)
    .sort(([, a], [, b]) => b - a)
    .slice(0, MAX_STALLS)
    .map(([reason, weight]) => ({ reason, share: weight / total }));
}

/** Undefined for a page without a launch. */
export function readRawPage(page: string): Counters | undefined {
  const [names = [], , values] = rowsOf(page);
  if (!values || !names.includes('Kernel Name')) return undefined;
  const metrics = new Map(names.map((name, i) => [name, numberIn(values[i])]));
  // Some metrics have different names on different architectures.
  const first = (...choices: string[]): number | undefined =>
    choices.map((name) => metrics.get(name)).find((value) => value !== undefined);
  const scaled = (factor: number, value: number | undefined): number | undefined => value && value * factor;
  const share = (counter: string): number | undefined => {
    const percent = first(`${counter}.avg.pct_of_peak_sustained_active`);
    return percent && Math.round(100 * percent) / 10_000;
  };
  const perRequest = (operation: string): number | undefined => {
    const requests = first(`l1tex__t_requests_pipe_lsu_mem_global_op_${operation}.sum`);
    const sectors = first(`l1tex__t_sectors_pipe_lsu_mem_global_op_${operation}.sum`);
    return requests ? scaled(1 / requests, sectors) : undefined;
  };
  const tensorShares = ['tc_cycles_active', 'tensor_cycles_active', 'tensor_cycles_active_v2'].flatMap(
    (pipe) => share(`sm__pipe_${pipe}`) ?? [],
  );
  const stalls = [...metrics].flatMap(([name, value]) => {
    const reason = /^smsp__average_warps_issue_stalled_(\w+)_per_issue_active\.ratio$/.exec(name)?.[1];
    return reason === undefined || value === undefined ? [] : [[reason, value] as const];
  });
  return {
    dramReadBytes: first('dram__bytes_read.sum', 'dram__bytes_op_read.sum'),
    dramWrittenBytes: first('dram__bytes_write.sum', 'dram__bytes_op_write.sum'),
    l2Bytes: scaled(SECTOR_BYTES, first('lts__t_sectors_srcunit_tex.sum')),
    loadSectorsPerRequest: perRequest('ld'),
    storeSectorsPerRequest: perRequest('st'),
    sectors: first('memory_l2_theoretical_sectors_global'),
    idealSectors: first('memory_l2_theoretical_sectors_global_ideal'),
    // Conflicts are derived from wavefronts, because the hardware's own count of conflicts includes waits
    // that no layout could avoid.
    wavefronts: first('memory_l1_wavefronts_shared'),
    idealWavefronts: first('memory_l1_wavefronts_shared_ideal'),
    occupancy: share('sm__warps_active'),
    tensorShare: tensorShares.length > 0 ? Math.max(...tensorShares) : undefined,
    issueShare: share('smsp__issue_active'),
    stalls: topStalls(new Map(stalls)),
  };
}

export interface CountedInstruction extends Record<keyof Accesses, number> {
  /** The offset from the kernel's first instruction. Absent in a function that is listed separately. */
  readonly offset: number | undefined;
  readonly text: string;
  /** How many sampled warps were at this instruction, by stall reason. */
  readonly stalls: ReadonlyMap<string, number>;
}

export const opcodeOf = (text: string): string | undefined => /^\s*(?:@\S+\s+)?(\w+)/.exec(text)?.[1];

/**
 * The share of cycles in which the tensor cores multiplied matrices. The counter also sees ordinary
 * instructions that use their pipe, such as `HFMA2.MMA`, so it stands only for code with a matrix instruction.
 */
export function tensorShareOf(
  { tensorShare }: Counters,
  instructions: readonly CountedInstruction[],
): number | undefined {
  if (instructions.length === 0) return undefined;
  return instructions.some(({ text }) => opcodeOf(text)?.includes('MMA')) ? tensorShare : 0;
}

export function readSourcePage(page: string): CountedInstruction[] {
  const instructions: CountedInstruction[] = [];
  let names: string[] = [];
  let [functions, start] = [0, undefined as bigint | undefined];
  for (const row of rowsOf(page)) {
    const [address = '', text = ''] = row;
    if (address === 'Address') [names, functions] = [row, functions + 1];
    if (!/^0x[\da-f]+$/.test(address)) continue;
    start ??= BigInt(address);
    const count = (name: string): number => numberIn(row[names.indexOf(name)]) ?? 0;
    const stalls = names.flatMap((name, i) => {
      const reason = /^stall_(\w+)$/.exec(name)?.[1];
      const samples = reason && numberIn(row[i]);
      return samples ? [[STALL_NAMES[reason] ?? reason, samples] as const] : [];
    });
    instructions.push({
      offset: functions === 1 ? Number(BigInt(address) - start) : undefined,
      text,
      stalls: new Map(stalls),
      sectors: count('L2 Theoretical Sectors Global'),
      idealSectors: count('L2 Theoretical Sectors Global Ideal'),
      wavefronts: count('L1 Wavefronts Shared'),
      idealWavefronts: count('L1 Wavefronts Shared Ideal'),
    });
  }
  return instructions;
}
