import { sum } from '../aggregation';
import type { Timing } from '../result/result';
import { hasKnownBandwidth, peakBandwidthGbps, peakTflops, type Hardware, type PeakName } from './peaks';
import type { PeakClock, Roofline, Work } from './roofline';
import type { Traffic } from './traffic';

export interface RooflineFacts {
  /** The work as the user declared it. */
  readonly work: Work;
  readonly peak: PeakName | undefined;
  /** Absent when there are no instructions to read, which is not the same as no arithmetic. */
  readonly arithmetic: readonly PeakName[] | undefined;
  readonly traffic: Traffic | undefined;
  readonly hardware: Hardware | undefined;
  readonly timing?: Pick<Timing, 'medianUs' | 'belowUs'> | undefined;
  readonly copyGbps?: number | undefined;
}

/**
 * The share of a peak that a good kernel attains. A launch that reaches it is bound by that peak, even if the
 * other peak is unknown.
 */
export const ATTAINABLE_SHARE = 0.75;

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

interface Part {
  readonly flops: number;
  readonly name: PeakName | undefined;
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

function computeSide(
  facts: RooflineFacts,
): Pick<Roofline, 'computeUs' | 'peakTflops' | 'peaks' | 'peaksFrom'> {
  const { work, hardware, peak, arithmetic } = facts;
  const flops = totalFlops(work);
  if (!hardware || flops === undefined) return {};
  const parts = splitByPeak(facts);
  const timesUs = parts.map((part) => ratio(part.flops, part.name && peakTflops(hardware, part.name), 1e6));
  const computeUs = timesUs.every((us) => us !== undefined) ? sum(timesUs) : undefined;
  const peaks = [...new Set(parts.flatMap(({ name }) => name ?? []))];
  if (peaks.length === 0) return { computeUs };
  const fromCode = peaks.some((name) => name !== peak && arithmetic?.includes(name));
  return {
    computeUs,
    peakTflops: ratio(flops, computeUs, 1e6),
    peaks,
    peaksFrom: fromCode ? 'instructions' : 'declared',
  };
}

function boundOf(
  { memoryUs, computeUs, limitUs, share = 0 }: Partial<Roofline>,
  onlyMovesData: boolean,
): Roofline['bound'] {
  if (limitUs === undefined) return 'unknown';
  const larger = limitUs === memoryUs ? 'memory' : 'compute';
  const bothKnown = memoryUs !== undefined && (computeUs !== undefined || onlyMovesData);
  return bothKnown || share >= ATTAINABLE_SHARE ? larger : 'unknown';
}

/** Returns undefined if neither the bytes nor the operations are known. */
export function computeRoofline(facts: RooflineFacts): Roofline | undefined {
  const { work, arithmetic, traffic, hardware, timing, copyGbps } = facts;
  const bytes = work.bytes ?? traffic?.bytes;
  const flops = totalFlops(work);
  if (bytes === undefined && flops === undefined) return undefined;

  const timeUs = timing?.belowUs === undefined ? timing?.medianUs : undefined;
  const peakGbps = hardware && hasKnownBandwidth(hardware) ? peakBandwidthGbps(hardware) : undefined;
  const memoryUs = ratio(bytes, peakGbps, 1e3);
  const compute = computeSide(facts);
  const largerUs = Math.max(memoryUs ?? 0, compute.computeUs ?? 0);
  const limitUs = largerUs > 0 ? largerUs : undefined;
  const limit = { peakGbps, memoryUs, ...compute, limitUs, share: ratio(limitUs, timeUs) };
  const writtenBytes = traffic?.writtenBytes ?? 0;
  return {
    work: bytes === undefined ? work : { ...work, bytes },
    bytesFrom: bytes === undefined ? undefined : work.bytes === undefined ? 'estimated' : 'declared',
    gbps: ratio(bytes, timeUs, 1e3),
    tflops: ratio(flops, timeUs, 1e6),
    bound: boundOf(limit, flops === undefined && arithmetic?.length === 0),
    gpu: hardware?.name,
    copyGbps: ratio(copyGbps, 1),
    ...limit,
    memoryClock:
      hardware && peakGbps ? clockOf(hardware.memoryClockKhz, hardware.measured?.memoryClock) : undefined,
    smClock:
      hardware && compute.peakTflops ? clockOf(hardware.smClockKhz, hardware.measured?.smClock) : undefined,
    outputFitsL2: hardware && writtenBytes > 0 ? writtenBytes <= hardware.l2Bytes : undefined,
  };
}
