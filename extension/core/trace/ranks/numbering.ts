// Decides which rank each trace is, and which traces were recorded together.
import { groupBy } from '../../aggregation';
import type { DeviceDigest, TraceDigest } from './digest';

export interface RankFile {
  readonly file: string;
  /** The path below the folder that all the files share. */
  readonly name: string;
  readonly digest: TraceDigest;
}

/** One rank's GPU in one file. */
export interface RankTrace extends RankFile {
  readonly rank: number;
  /** `order` means that nothing gave the rank, so it is only a label. */
  readonly rankFrom: 'trace' | 'name' | 'order';
  readonly device: DeviceDigest;
  /** The indices of the file's devices that belong to this rank. */
  readonly deviceIndices: readonly number[];
}

type Unnumbered = Omit<RankTrace, 'rank' | 'rankFrom'> & { readonly isAlone: boolean };

/** A local rank is the same on every host, and one within a parallel group is the same in every group. */
const RANK = /(?<![a-z]|(?:local|node|[dtpec]p)[-_ ]?)rank[-_ =]?(\d{1,6})(?!\d)/i;
const WORKER = /(?<![a-z])(?:worker|tp)[-_]?(\d{1,6})(?!\d)/i;
/** A larger number in a name is more likely a process id or a time. */
const MAX_BARE_RANK = 1023;

function numberIn(text: string, pattern: RegExp): number | undefined {
  const found = text.split(/[\\/]/).flatMap((part) => pattern.exec(part)?.[1] ?? []);
  return found.length > 0 ? Number(found.at(-1)) : undefined;
}

const isDistinct = (values: readonly unknown[]): boolean => new Set(values).size === values.length;

/** A bare number counts if it is all that the names differ in, as in `trace_0.json` and `trace_1.json`. */
function ranksInNames(names: readonly string[]): (number | undefined)[] {
  const ranks = names.map((name) => numberIn(name, RANK) ?? numberIn(name, WORKER));
  if (ranks.some((rank) => rank !== undefined)) return ranks;
  const parts = names.map((name) => name.replace(/\.gz$/, '').split(/(\d+)/));
  const [first = []] = parts;
  const varying = [...first.keys()].filter((i) => parts.some((own) => own[i] !== first[i]));
  const numbers = parts.map((own) => (own.length === first.length ? Number(own[varying[0] ?? -1]) : NaN));
  return varying.length === 1 && numbers.every((number) => number <= MAX_BARE_RANK) ? numbers : ranks;
}

const busyUs = ({ time }: DeviceDigest): number => time.totalUs - time.idleUs;

/** A process often touches a GPU that is not its own. Such a GPU does not communicate, and is no rank. */
function ranksOfFile(file: RankFile, hasRank: boolean): Unnumbered[] {
  const { devices } = file.digest;
  const all = [...devices.keys()];
  const named = all.filter((i) => RANK.test(devices[i]!.name));
  const communicating = all.filter((i) => devices[i]!.activity);
  const own = named.length > 0 ? named : communicating.length > 0 || hasRank ? communicating : all;
  if (own.length > 1)
    return own.map((i) => ({ ...file, device: devices[i]!, deviceIndices: [i], isAlone: false }));
  const busiest = all.reduce((best, i) => (busyUs(devices[i]!) > busyUs(devices[best]!) ? i : best));
  return [{ ...file, device: devices[own[0] ?? busiest]!, deviceIndices: all, isAlone: true }];
}

/** Every file has GPU work. The result is in the order of the files. */
export function numberRanks(files: readonly RankFile[]): RankTrace[] {
  const inNames = ranksInNames(files.map(({ name }) => name));
  const inTraces = files.map(({ digest }) => digest.rank);
  // Separate jobs, such as the replicas of a server, each call themselves rank 0.
  const namesKnowBetter =
    files.length > 1 &&
    new Set(inTraces).size === 1 &&
    files.every(({ name }) => numberIn(name, RANK) !== undefined) &&
    new Set(inNames).size > 1;
  const namesMislead =
    !namesKnowBetter && inTraces.some((rank, i) => rank !== undefined && (inNames[i] ?? rank) !== rank);
  const found = files.flatMap((file, i) => {
    const inTrace = namesKnowBetter ? undefined : inTraces[i];
    const parts = ranksOfFile(file, (inTrace ?? inNames[i]) !== undefined);
    const inDevices = parts.map(({ device }) => numberIn(device.name, RANK));
    return parts.map(({ isAlone, ...part }, j) => {
      const own = (isDistinct(inDevices) ? inDevices[j] : undefined) ?? (isAlone ? inTrace : undefined);
      const rank = own ?? (isAlone && !namesMislead ? inNames[i] : undefined);
      return { part, rank, rankFrom: own === undefined ? ('name' as const) : ('trace' as const) };
    });
  });
  const taken = new Set(found.map(({ rank }) => rank));
  let free = 0;
  return found.map(({ part, rank, rankFrom }) => {
    if (rank !== undefined) return { ...part, rank, rankFrom };
    while (taken.has(free)) free++;
    return { ...part, rank: free++, rankFrom: 'order' };
  });
}

/**
 * A profiler writes a file for each of its cycles. Traces are of one cycle if they share a step. Without
 * steps, or with the same steps again, each rank's traces go by that rank's own clock.
 */
export function cyclesOf(traces: readonly RankTrace[]): RankTrace[][] {
  const ofRanks = [...groupBy(traces, ({ rank }) => rank)].sort(([a], [b]) => a - b);
  const cycles: { members: RankTrace[]; steps: Set<string> }[] = [];
  for (const [rank, own] of ofRanks) {
    for (const trace of own.sort((a, b) => a.digest.originUs - b.digest.originUs)) {
      const names = trace.device.steps.map(({ name }) => name);
      const open = cycles.filter(({ members }) => members.at(-1)?.rank !== rank);
      let cycle =
        open.find(({ steps }) => names.some((name) => steps.has(name))) ??
        open.find(({ steps }) => names.length === 0 || steps.size === 0);
      if (!cycle) cycles.push((cycle = { members: [], steps: new Set() }));
      cycle.members.push(trace);
      for (const name of names) cycle.steps.add(name);
    }
  }
  return cycles.map(({ members }) => members);
}
