import { sum } from '../aggregation';
import type { Counts } from '../counts/counts';
import type { Timing } from '../result/result';
import { countedWork, inCountedMix, sideBySideUs, type Part } from './counted';
import { hasKnownBandwidth, peakBandwidthGbps, peakTflops, type Hardware, type PeakName } from './peaks';
import type { PeakClock, Roofline, Source, Totals, Work } from './roofline';
import type { Traffic } from './traffic';

/** What a back end knows of a launch's work. */
export interface RooflineFacts {
  /** The work as the user declared it, with the estimated operations if `hasEstimatedFlops`. */
  readonly work: Work;
  readonly hasEstimatedFlops?: boolean;
  readonly peak: PeakName | undefined;
  /** Absent when there are no instructions to read, which is not the same as no arithmetic. */
  readonly arithmetic: readonly PeakName[] | undefined;
  readonly traffic: Traffic | undefined;
  readonly hardware: Hardware | undefined;
  readonly timing?:
    (Pick<Timing, 'medianUs' | 'belowUs' | 'writeBackUs'> & Partial<Pick<Timing, 'mode'>>) | undefined;
  readonly copyGbps?: number | undefined;
}

/** What the stage after the time has found. */
export interface CountedFacts {
  readonly counts?: Counts | undefined;
  /** In a sweep: the least work that was counted for this point's problem. */
  readonly sharedWork?: Totals | undefined;
  /** In a sweep, it takes the place of the launch's own write-back. */
  readonly sharedWriteBackUs?: number | undefined;
  /** Whether counts may still arrive. */
  readonly isCounting?: boolean | undefined;
}

/**
 * The share of a peak that a good kernel attains. A launch that reaches it is bound by that peak, even if the
 * other peak is unknown.
 */
export const ATTAINABLE_SHARE = 0.75;

/** Outside the `cold` mode, L2 serves or keeps a good part of data that is smaller than this many times its size. */
const CACHED_L2_SIZES = 4;

/** A kind of arithmetic with less of the counted time than this is not named. */
const LEAST_NAMED_SHARE = 0.1;

/** The peaks of each width. The first applies when neither annotation nor code picks one. */
const WIDTHS = [
  ['flops8', ['int8', 'fp8', 'fp8_acc16', 'mxfp8', 'dp4a']],
  ['flops16', ['fp16', 'fp16_acc16', 'bf16', 'half2', 'bfloat162']],
  ['flops32', ['fp32', 'tf32']],
  ['flops64', ['fp64', 'fp64_tensor']],
] as const satisfies readonly (readonly [keyof Work, readonly PeakName[]])[];

function ratio(amount: number | undefined, per: number | undefined, unit = 1): number | undefined {
  const value = (amount ?? NaN) / (per ?? NaN) / unit;
  return Number.isFinite(value) && value >= 0 ? value : undefined;
}

function clockOf(khz: number, isMeasured = false): PeakClock {
  return { mhz: khz / 1000, from: isMeasured ? 'measured' : 'rated' };
}

export function flopsByWidth(work: Work): number {
  return sum(WIDTHS.map(([width]) => work[width] ?? 0));
}

/** `flops` is the total, of which the widths are parts. */
export function totalFlops(work: Work): number | undefined {
  return work.flops ?? (WIDTHS.some(([width]) => work[width] !== undefined) ? flopsByWidth(work) : undefined);
}

function splitByPeak({ work, peak, arithmetic = [] }: RooflineFacts): Part[] {
  const preferred = peak ? [peak, ...arithmetic] : arithmetic;
  const total = totalFlops(work) ?? 0;
  const widths = flopsByWidth(work) <= total ? WIDTHS : [];
  const parts = widths.map(([width, names]) => ({
    flops: work[width] ?? 0,
    name: preferred.find((name) => names.some((other) => other === name)) ?? names[0],
  }));
  const rest = { flops: total - sum(parts.map(({ flops }) => flops)), name: preferred[0] };
  return [...parts, rest].filter(({ flops }) => flops > 0);
}

type ComputeSide = Pick<Roofline, 'computeUs' | 'peakTflops' | 'peaks' | 'peaksFrom'>;

/** `counts` is given if the operations are counted ones. Other operations may run in turn, so their times add up. */
function computeSide(facts: RooflineFacts, counts: Counts | undefined): ComputeSide {
  const { work, hardware, peak, arithmetic } = facts;
  const flops = totalFlops(work);
  if (!hardware || flops === undefined) return {};
  const mix = counts && !peak ? inCountedMix(flops, counts) : [];
  const parts = (mix.length > 0 ? mix : splitByPeak(facts)).map(({ name, flops }) => ({
    name,
    us: ratio(flops, name && peakTflops(hardware, name), 1e6) ?? Infinity,
  }));
  const totalUs = mix.length > 0 ? sideBySideUs(parts) : sum(parts.map(({ us }) => us));
  const computeUs = ratio(totalUs, 1);
  const named =
    mix.length > 0
      ? parts.filter(({ us }) => us >= LEAST_NAMED_SHARE * totalUs).sort((a, b) => b.us - a.us)
      : parts;
  const peaks = [...new Set(named.flatMap(({ name }) => name ?? []))];
  if (peaks.length === 0) return { computeUs };
  const fromCode = mix.length > 0 || peaks.some((name) => name !== peak && arithmetic?.includes(name));
  return {
    computeUs,
    peakTflops: ratio(flops, computeUs, 1e6),
    peaks,
    peaksFrom: fromCode ? 'instructions' : 'declared',
  };
}

/** The least time of a launch's counted operations, whatever was declared. */
export function countedComputeUs(facts: RooflineFacts, counts: Counts): number | undefined {
  return computeSide({ ...facts, work: countedWork(counts) }, counts).computeUs;
}

type ChosenWork = Pick<Roofline, 'work' | 'flopsFrom' | 'bytesFrom' | 'counted' | 'sharesWork'>;

/** Takes each of operations and bytes from the best source that has it. */
function chooseWork(facts: RooflineFacts, { counts, sharedWork }: CountedFacts): ChosenWork {
  const own = countedWork(counts);
  const least = (side: keyof Totals): number | undefined =>
    ratio(Math.min(own[side] ?? Infinity, sharedWork?.[side] ?? Infinity), 1);
  const sourceOf = (side: keyof Totals, declared?: number, estimated?: number): Source | undefined => {
    if (declared !== undefined) return 'declared';
    if (least(side) !== undefined) return 'counted';
    return estimated === undefined ? undefined : 'estimated';
  };
  const { bytes: declaredBytes, ...operations } = facts.work;
  const flops = totalFlops(operations);
  const flopsFrom = sourceOf('flops', facts.hasEstimatedFlops ? undefined : flops, flops);
  const bytesFrom = sourceOf('bytes', declaredBytes, facts.traffic?.bytes);
  const bytes = declaredBytes ?? least('bytes') ?? facts.traffic?.bytes;
  const sharesWork =
    (flopsFrom === 'counted' && least('flops') !== own.flops) ||
    (bytesFrom === 'counted' && bytes !== own.bytes);
  return {
    work: {
      ...(flopsFrom === 'counted' ? { flops: least('flops') } : operations),
      ...(bytes !== undefined && { bytes }),
    },
    flopsFrom,
    bytesFrom,
    ...((own.flops ?? own.bytes) !== undefined && { counted: own }),
    ...(sharesWork && { sharesWork }),
  };
}

/** Whether the memory's peak need not hold for a launch, because its data stays in L2 between launches. */
function isCached({ timing, hardware }: RooflineFacts, bytes: number, share: number): boolean {
  if (!hardware || (timing?.mode ?? 'cold') === 'cold') return false;
  // At most, L2 has its size of the input when a launch starts, and keeps its size of the output.
  const leastShare = share * (1 - (2 * hardware.l2Bytes) / bytes);
  return bytes < CACHED_L2_SIZES * hardware.l2Bytes || (share > 1 && leastShare <= 1);
}

type Limit = Pick<Roofline, 'limitUs' | 'noLimit' | 'share' | 'bound'>;

function limitOf(
  facts: RooflineFacts,
  sides: ChosenWork & Pick<Roofline, 'memoryUs' | 'computeUs' | 'writeBackUs' | 'isCounting'>,
  timeUs: number | undefined,
): Limit {
  const { work, memoryUs, computeUs, writeBackUs = 0 } = sides;
  const limitUs = Math.max(memoryUs ?? 0, computeUs ?? 0);
  if (limitUs <= 0) return { bound: 'unknown' };
  const side = limitUs === memoryUs ? 'memory' : 'compute';
  const share = ratio(limitUs, timeUs && timeUs + (side === 'memory' ? writeBackUs : 0));
  const isEstimate = (side === 'memory' ? sides.bytesFrom : sides.flopsFrom) === 'estimated';
  if (isEstimate && sides.isCounting) return { bound: 'unknown', noLimit: 'counting' };
  if (side === 'memory' && isCached(facts, work.bytes ?? 0, share ?? 0))
    return { bound: 'unknown', noLimit: 'cached' };
  // Another point's count is no more than an estimate for a point that was not counted.
  const isBorrowed = sides.sharesWork === true && sides.counted === undefined;
  if ((isEstimate || isBorrowed) && (share ?? 0) > 1) return { bound: 'unknown', noLimit: 'beaten-estimate' };

  const onlyMovesData = sides.flopsFrom === undefined && facts.arithmetic?.length === 0;
  const bothKnown = memoryUs !== undefined && (computeUs !== undefined || onlyMovesData);
  return bothKnown || (share ?? 0) >= ATTAINABLE_SHARE
    ? { limitUs, share, bound: side }
    : { limitUs, bound: 'unknown' };
}

/** Returns undefined if neither the bytes nor the operations are known. */
export function computeRoofline(facts: RooflineFacts, counting: CountedFacts = {}): Roofline | undefined {
  const { traffic, hardware, timing, copyGbps } = facts;
  const chosen = chooseWork(facts, counting);
  const { work, flopsFrom, bytesFrom } = chosen;
  if (!flopsFrom && !bytesFrom) return undefined;

  const timeUs = timing?.belowUs === undefined ? timing?.medianUs : undefined;
  const peakGbps = hardware && hasKnownBandwidth(hardware) ? peakBandwidthGbps(hardware) : undefined;
  const counts = counting.counts?.isPartOfCall ? undefined : counting.counts;
  const sides = {
    ...chosen,
    ...(counting.isCounting && { isCounting: true }),
    memoryUs: ratio(work.bytes, peakGbps, 1e3),
    writeBackUs: counting.sharedWriteBackUs ?? timing?.writeBackUs,
    ...computeSide({ ...facts, work }, flopsFrom === 'counted' ? counts : undefined),
  };
  const writtenBytes = counts?.writtenBytes ?? traffic?.writtenBytes ?? 0;
  return {
    ...sides,
    gbps: ratio(work.bytes, timeUs, 1e3),
    tflops: ratio(totalFlops(work), timeUs, 1e6),
    gpu: hardware?.name,
    copyGbps: ratio(copyGbps, 1),
    peakGbps,
    ...limitOf(facts, sides, timeUs),
    memoryClock:
      hardware && peakGbps ? clockOf(hardware.memoryClockKhz, hardware.measured?.memoryClock) : undefined,
    smClock:
      hardware && sides.peakTflops ? clockOf(hardware.smClockKhz, hardware.measured?.smClock) : undefined,
    outputFitsL2: hardware && writtenBytes > 0 ? writtenBytes <= hardware.l2Bytes : undefined,
  };
}

/** The operations that say which problem a launch solves. Counted ones say only how it goes about it. */
export function givenFlops(roofline: Roofline | undefined): number | undefined {
  return roofline && roofline.flopsFrom !== 'counted' ? totalFlops(roofline.work) : undefined;
}
