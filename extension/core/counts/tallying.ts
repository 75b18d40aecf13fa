// Turns the counters of an instrumented copy into the counts of the launch and of its lines.
import { groupBy, sum } from '../aggregation';
import { ownPlaces } from '../assembly/listing';
import { bySourceOrder } from '../profile/lines';
import type { PeakName } from '../roofline/peaks';
import type { CountedLine, Counts } from './counts';
import type { Instrumented, Tallied } from './instrumenting';
import { countersAt, PATTERN, READS, RUN, SECTOR_BYTES, TOTALS, WARP_LANES, WRITES } from './layout';
import { isLoadedAsMatrix } from './probes';

const MOST_LINES = 100;
const MAX_TEXT_CHARACTERS = 200;

const UNKNOWN_WIDTHS =
  'Bank conflicts are unknown, because `nvdisasm` is needed to see how wide the accesses are.';

type Amounts = Record<Exclude<(typeof PATTERN)[number], 'samples'>, number>;

export interface Tallying {
  readonly sums: readonly number[];
  readonly sources: Record<string, string>;
  /** Without local memory, ptxas has moved the PTX's local arrays into registers. */
  readonly hasLocalMemory: boolean;
  /** Whether the widths of accesses to shared memory are in doubt, and so are their passes. */
  readonly hasUnknownWidths?: boolean;
}

export function threadsAt(sums: readonly number[], counter: number): number {
  const { warps, absentLanes } = countersAt(sums, counter, RUN);
  return WARP_LANES * warps - absentLanes;
}

const warpsAt = (sums: readonly number[], counter: number): number => countersAt(sums, counter, RUN).warps;

/** The sampled blocks stand for all, in proportion to how often each instruction ran. */
function amountsOf(instructions: readonly Tallied[], sums: readonly number[], direction?: number): Amounts {
  const amounts = {
    requests: 0,
    sectors: 0,
    idealSectors: 0,
    wavefronts: 0,
    idealWavefronts: 0,
    localBytes: 0,
  };
  const names = Object.keys(amounts) as (keyof Amounts)[];
  for (const { reached, executed, accesses } of instructions) {
    for (const { access, pattern } of accesses) {
      if (access.kind === 'factors') {
        const passes = (access.passesPerWarp * threadsAt(sums, executed)) / WARP_LANES;
        amounts.wavefronts += passes;
        amounts.idealWavefronts += passes;
        continue;
      }
      if (access.kind === 'hidden' || (direction ?? access.flags) !== access.flags) continue;
      if (access.kind === 'lanes' && access.space === 'local')
        amounts.localBytes += access.sizeBytes * threadsAt(sums, executed);
      const sampled = countersAt(sums, pattern, PATTERN);
      if (sampled.samples === 0) continue;
      for (const name of names) amounts[name] += (sampled[name] * warpsAt(sums, reached)) / sampled.samples;
    }
  }
  for (const name of names) amounts[name] = Math.round(amounts[name]);
  return amounts;
}

/** Whether some of the instructions access a space in a pattern that is not known. */
const hidesPattern = (instructions: readonly Tallied[], space: 'global' | 'shared'): boolean =>
  instructions.some(({ accesses }) =>
    accesses.some(
      ({ access }) =>
        access.kind === 'tile' &&
        [space, 'generic'].includes(access.space) &&
        !(space === 'shared' && isLoadedAsMatrix(access)),
    ),
  );

function operationCounts(
  ran: readonly Tallied[],
  sums: readonly number[],
): Pick<Counts, 'flops' | 'flopsByPeak'> | string {
  const flopsByPeak: Partial<Record<PeakName, number>> = {};
  for (const { operations, executed } of ran) {
    if (!operations) continue;
    if (operations.flops === undefined)
      return 'Operations are unknown, because `tcgen05.mma` gets its shape at run time.';
    flopsByPeak[operations.peak] =
      (flopsByPeak[operations.peak] ?? 0) + operations.flops * threadsAt(sums, executed);
  }
  return { flops: sum(Object.values(flopsByPeak)), flopsByPeak };
}

function byteCounts(
  ran: readonly Tallied[],
  sums: readonly number[],
): Pick<Counts, 'readBytes' | 'writtenBytes'> | string {
  const { readSectors, writtenSectors, overflows, unreadableMaps } = countersAt(sums, 0, TOTALS);
  const hidden = ran
    .flatMap(({ accesses }) => accesses)
    .find(({ access }) => access.kind === 'hidden')?.access;
  const reason =
    hidden?.kind === 'hidden'
      ? `accesses memory through ${hidden.through}`
      : unreadableMaps > 0
        ? 'has a tensor map that is interleaved, or whose elements are under a byte'
        : overflows > 0 && 'touches far more memory than the buffers that it is given';
  if (reason) return `Bytes are unknown, because the kernel ${reason}.`;
  return { readBytes: SECTOR_BYTES * readSectors, writtenBytes: SECTOR_BYTES * writtenSectors };
}

/** An inlined instruction counts for the innermost line that is the user's. */
function linesOf(
  reached: readonly Tallied[],
  { sums, sources, hasLocalMemory, hasUnknownWidths }: Tallying,
): CountedLine[] {
  const own = ownPlaces(sources);
  const issuedIn = (instructions: readonly Tallied[], count = warpsAt): number =>
    sum(instructions.map((each) => (each.isFree ? 0 : count(sums, each.reached))));
  const allIssued = issuedIn(reached);
  const all = amountsOf(reached, sums);
  const byLine = groupBy(reached, ({ places }) => JSON.stringify(own(places)[0] ?? null));
  const texts = new Map(Object.entries(sources).map(([file, text]) => [file, text.split('\n')]));
  const lines = [...byLine.values()].flatMap((instructions): CountedLine[] => {
    const [place] = own(instructions[0]?.places ?? []);
    const issued = issuedIn(instructions);
    if (!place || issued === 0) return [];
    const { requests, sectors, idealSectors, wavefronts, idealWavefronts, localBytes } = amountsOf(
      instructions,
      sums,
    );
    return [
      {
        ...place,
        text: (texts.get(place.file)?.[place.line - 1] ?? '').trim().slice(0, MAX_TEXT_CHARACTERS),
        instructionShare: issued / allIssued,
        idleLaneShare: 1 - issuedIn(instructions, threadsAt) / (WARP_LANES * issued),
        ...(requests > 0 && { requests, sectors, idealSectors }),
        ...(wavefronts > 0 && !hasUnknownWidths && { wavefronts, idealWavefronts }),
        ...(hasLocalMemory && localBytes > 0 && { localBytes }),
      },
    ];
  });
  const weightOf = ({ instructionShare, sectors, wavefronts, localBytes }: CountedLine): number =>
    Math.max(
      instructionShare,
      sectors ? sectors / all.sectors : 0,
      wavefronts ? wavefronts / all.wavefronts : 0,
      localBytes ? localBytes / all.localBytes : 0,
    );
  return lines
    .sort((a, b) => weightOf(b) - weightOf(a))
    .slice(0, MOST_LINES)
    .sort(bySourceOrder);
}

export function tally({ instructions }: Instrumented, tallying: Tallying): Counts {
  const { sums, hasUnknownWidths } = tallying;
  const reached = instructions.filter((each) => warpsAt(sums, each.reached) > 0);
  const ran = reached.filter(({ executed }) => threadsAt(sums, executed) > 0);
  const work = [operationCounts(ran, sums), byteCounts(ran, sums)];
  const gaps = [
    ...work.filter((each) => typeof each === 'string'),
    ...(hasUnknownWidths ? [UNKNOWN_WIDTHS] : []),
  ];
  const { sectors, idealSectors, wavefronts, idealWavefronts } = amountsOf(reached, sums);
  const perRequest = (direction: number): number | undefined => {
    const amounts = amountsOf(reached, sums, direction);
    return amounts.requests > 0 ? amounts.sectors / amounts.requests : undefined;
  };
  return {
    ...work.reduce<Counts>(
      (counts, each) => (typeof each === 'string' ? counts : { ...counts, ...each }),
      {},
    ),
    ...(gaps.length > 0 && { gaps }),
    ...(!hidesPattern(reached, 'global') && {
      sectors,
      idealSectors,
      loadSectorsPerRequest: perRequest(READS),
      storeSectorsPerRequest: perRequest(WRITES),
    }),
    ...(!hasUnknownWidths && !hidesPattern(reached, 'shared') && { wavefronts, idealWavefronts }),
    lines: linesOf(reached, tallying),
  };
}
