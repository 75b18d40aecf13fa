// A profile's numbers, each with a plain sentence. The editor and the terminal both show these.
import { formatBytes, formatNumber, formatPercent, formatTimes, listWords } from '../result/format';
import type { Result } from '../result/result';
import { bankWaste, LEAST_TOLD_SHARE, LITTLE_TO_GAIN, sectorWaste } from './lines';
import type { Accesses, CostlyLine, Counters, Profile } from './profile';

export interface Reading {
  readonly label: string;
  readonly value: string;
  readonly sentence: string;
  /** Whether the number points to a problem that can be fixed. */
  readonly isSuspect: boolean;
}

/** Where a profile's numbers come from. */
export function profileMethod({ from, ncuProblem }: Profile): string[] {
  if (from !== 'counts')
    return [
      'Nsight Compute counted these over replays of the launch, each with the caches flushed. The time and the roofline do not use them.',
    ];
  return [
    'An instrumented copy of the kernel counted these. Nsight Compute would add stalls, DRAM and L2 traffic, and achieved occupancy.',
    ...(ncuProblem ? [`${ncuProblem.cause} ${ncuProblem.remedy}`] : []),
  ];
}

/** What a warp waits for, and what may help. */
const STALLS: Partial<Record<string, readonly [waitsFor: string, advice?: string]>> = {
  long_scoreboard: ['global memory', 'Load less, or have more loads in flight before their first use.'],
  short_scoreboard: ['shared memory or a special function', 'Look for bank conflicts first.'],
  mio_throttle: ['the shared memory queue', 'Use fewer and wider accesses, without bank conflicts.'],
  lg_throttle: ['the global memory queue', 'Use fewer and wider accesses, and look for spills.'],
  tex_throttle: ['the texture queue', 'Use fewer fetches, or less double precision.'],
  barrier: ['a barrier', "Even out the warps' work before it, or use smaller blocks."],
  membar: ['a memory fence', 'Use fewer fences, or a narrower scope.'],
  math_pipe_throttle: ['a busy arithmetic unit', 'Only less arithmetic, or another kind, is faster.'],
  wait: ['the instruction before', 'Give each thread more independent work.'],
  gmma: ['the tensor cores'],
  branch_resolving: ['a branch', 'Unroll, or merge conditions.'],
  no_instruction: ['instructions', 'The kernel is very short, or its code outgrows the cache.'],
  imc_miss: ['constant memory', 'In a short kernel, that is its parameters.'],
  drain: ['their last stores'],
  sleeping: ['a sleep to end'],
  dispatch_stall: ['the dispatcher'],
  not_selected: ['their turn', 'There are enough of them to hide latency.'],
};

/** Other instructions cause these stalls too, and are all that can in a kernel without shared memory. */
const STALLS_WITHOUT_SHARED: typeof STALLS = {
  short_scoreboard: ['a special function, a shuffle or a constant', 'Use fewer of them.'],
  mio_throttle: ['the queue of special functions and shuffles', 'Use fewer of them.'],
};

const stallWords = (reason: string, kernel: Accesses | undefined): (typeof STALLS)[string] =>
  (kernel?.wavefronts === 0 ? STALLS_WITHOUT_SHARED[reason] : undefined) ?? STALLS[reason];
const waitsFor = (reason: string, kernel: Accesses | undefined): string =>
  stallWords(reason, kernel)?.[0] ?? `\`${reason}\``;

/** Below this, the kernel's own code and parameters show in the traffic. */
const LEAST_COMPARED_BYTES = 1 << 20;
const MUCH_MORE = 1.25;
const MUCH_LESS = 0.8;
/** An SM is underfilled if it has less than this share of the warps that would fit. */
const UNDERFILLED = 0.6;

type Explanation = readonly [sentence: string, isSuspect?: boolean];

function reading(label: string, value: string, [sentence, isSuspect = false]: Explanation): Reading[] {
  return [{ label, value, sentence, isSuspect }];
}

function trafficSentence(
  bytes: number,
  { profile, roofline }: Result,
  more: string,
  less: string,
): Explanation {
  const needed = profile?.neededBytes;
  if (!needed) return ['Declare `bytes` for this one kernel to compare this with what it needs.'];
  const ratio = bytes / needed;
  const isEstimated = roofline?.bytesFrom === 'estimated';
  const need = `the ${formatBytes(needed)} that it ${isEstimated ? 'is estimated to need' : 'needs'}`;
  if (Math.max(bytes, needed) < LEAST_COMPARED_BYTES) return [`That is too little to compare with ${need}.`];
  if (ratio >= MUCH_MORE) return [`That is ${formatTimes(ratio)} ${need}: ${more}.`, true];
  return ratio <= MUCH_LESS
    ? [`That is ${formatPercent(ratio)} of ${need}: ${less}.`]
    : [`That is about ${need}.`];
}

function traffic({ dramReadBytes, dramWrittenBytes, l2Bytes }: Counters, result: Result): Reading[] {
  const dram =
    dramReadBytes === undefined || dramWrittenBytes === undefined
      ? []
      : reading(
          'DRAM traffic',
          `${formatBytes(dramReadBytes)} read, ${formatBytes(dramWrittenBytes)} written`,
          trafficSentence(
            dramReadBytes + dramWrittenBytes,
            result,
            'data is fetched again, or sectors are only partly used',
            'writes are still in L2 when it ends, or it needs less than that',
          ),
        );
  if (l2Bytes === undefined) return dram;
  const explanation = trafficSentence(
    l2Bytes,
    result,
    'the SMs fetch the same data again, or use part of each sector',
    'it needs less than that',
  );
  return [...dram, ...reading('L2 traffic', formatBytes(l2Bytes), explanation)];
}

function coalescing(counters: Counters, { profile }: Result): Reading[] {
  const { loadSectorsPerRequest: loads, storeSectorsPerRequest: stores, idealSectors } = counters;
  const parts = [
    ...(loads === undefined ? [] : [`${formatNumber(loads, 1)} for loads`]),
    ...(stores === undefined ? [] : [`${formatNumber(stores, 1)} for stores`]),
  ];
  if (parts.length === 0 || !idealSectors) return [];
  const waste = sectorWaste(counters);
  const explanation: Explanation = waste
    ? [
        `Global accesses touch ${formatTimes(waste)} the sectors that they need: a warp's addresses are not adjacent.`,
        true,
      ]
    : profile?.lines?.some(sectorWaste)
      ? ['Most global accesses are coalesced. A line below is not.']
      : ['Global accesses are coalesced: they touch about as few sectors as they can.'];
  return reading('Sectors per request', parts.join(', '), explanation);
}

function banks(counters: Counters, { profile }: Result): Reading[] {
  const { wavefronts, idealWavefronts } = counters;
  if (!wavefronts || !idealWavefronts) return [];
  const waste = bankWaste(counters);
  // A marked line has its own remedy.
  const remedy = profile?.lines?.some(bankWaste) ? '' : ' Pad the rows, or swizzle the index.';
  const share = Math.max(1 - idealWavefronts / wavefronts, 0);
  const explanation: Explanation = waste
    ? [`Shared memory takes ${formatTimes(waste)} the passes that it needs.${remedy}`, true]
    : profile?.lines?.some(bankWaste)
      ? ['Most accesses have no conflicts. A line below has.']
      : ['Shared memory takes about as few passes as it can.'];
  return reading(
    'Bank conflicts',
    share === 0 ? 'none' : `${formatPercent(share)} of the passes`,
    explanation,
  );
}

function occupancyOf({ occupancy }: Counters, { resources }: Result): Reading[] {
  if (occupancy === undefined) return [];
  const most = resources?.occupancy?.fraction;
  const explanation: Explanation =
    most === undefined
      ? ["That share of an SM's warps was resident, on average."]
      : occupancy < UNDERFILLED * most
        ? [`${formatPercent(most)} would fit: the grid is small, or its blocks are short or uneven.`, true]
        : [`The launch's resources allow ${formatPercent(most)}.`];
  return reading('Achieved occupancy', formatPercent(occupancy), explanation);
}

function tensorCores({ tensorShare }: Counters): Reading[] {
  if (!tensorShare) return [];
  return reading('Tensor cores', `${formatPercent(tensorShare)} of the cycles`, [
    tensorShare >= 0.7 ? 'They are kept busy.' : 'For the rest they wait for data, or for other work.',
  ]);
}

function stallsOf(counters: Counters, { roofline }: Result): Reading[] {
  const { stalls, issueShare } = counters;
  const [top] = stalls;
  if (!top) return [];
  const isAtLimit = (roofline?.share ?? 0) >= LITTLE_TO_GAIN;
  const sentences = [
    `Warps most often wait for ${waitsFor(top.reason, counters)}${issueShare === undefined ? '' : `, and one issues in ${formatPercent(issueShare)} of the cycles`}.`,
    isAtLimit
      ? "This near the hardware's limit, little of that can go."
      : stallWords(top.reason, counters)?.[1],
  ];
  const value = stalls.map(({ reason, share }) => `${formatPercent(share)} ${reason.replaceAll('_', ' ')}`);
  return reading('Stalls', value.join(', '), [sentences.filter(Boolean).join(' ')]);
}

function scopeOf(_: Counters, { profile }: Result): Reading[] {
  const launch = profile?.from === 'counts' ? 'the kernel alone' : "the kernel's first launch";
  return profile?.isPartOfCall
    ? reading('Profiled', launch, ['The call runs more, which only its time includes.'])
    : [];
}

export function profileReadings(result: Result): Reading[] {
  const { counters } = result.profile ?? {};
  const parts = [scopeOf, traffic, coalescing, banks, occupancyOf, tensorCores, stallsOf];
  return counters ? parts.flatMap((part) => part(counters, result)) : [];
}

/** `kernel` has the accesses of the whole kernel. */
export function lineText(line: Partial<CostlyLine>, kernel?: Accesses): string {
  const { share = 0, stall } = line;
  const [sectors, wavefronts] = [sectorWaste(line), bankWaste(line)];
  const waiting = stall === undefined ? '' : `, waiting for ${waitsFor(stall, kernel)}`;
  return [
    sectors && `uncoalesced: ${formatTimes(sectors)} the sectors`,
    wavefronts && `bank conflicts: ${formatTimes(wavefronts)} the passes`,
    share >= LEAST_TOLD_SHARE && `${formatPercent(share)} of samples${waiting}`,
  ]
    .filter(Boolean)
    .join(' · ');
}

/** The sentences that a profile adds to the result's headline. */
export function profileSentences({ profile }: Result): string[] {
  if (!profile) return [];
  const { counters, lines = [] } = profile;
  if (!counters) return ['It could not be profiled.'];
  const found = (what: string, waste: typeof bankWaste): string[] => {
    const places = lines.filter(waste);
    const isPlain = places.length > 0 && places.every(({ file }) => file === places[0]?.file);
    const where = ` on line${places.length > 1 ? 's' : ''} ${listWords(places.map(({ line }) => String(line)))}`;
    return waste(counters) ? [what + (isPlain ? where : '')] : [];
  };
  const faults = [...found('uncoalesced accesses', sectorWaste), ...found('bank conflicts', bankWaste)];
  return faults.length > 0 ? [`Its profile shows ${faults.join(', and ')}.`] : [];
}
