import type { Row } from '../result/details';
import {
  formatBandwidth,
  formatBytes,
  formatCount,
  formatFlopRate,
  formatNumber,
  formatPercent,
  formatTime,
  listWords,
} from '../result/format';
import type { Warning } from '../result/result';
import { totalFlops } from './limit';
import type { PeakClock, Roofline } from './roofline';

/** The SM clock is read between the samples, and may differ by a step or two from the clock during them. */
const MEASURED_CLOCK_SLACK = 0.02;

type Side = 'memory' | 'compute';

/** The side that `limitUs` and `share` refer to, even if the other side is unknown. */
function limitingSide({ limitUs, memoryUs }: Roofline): Side | undefined {
  return limitUs === undefined ? undefined : limitUs === memoryUs ? 'memory' : 'compute';
}

/** A limit is computed, so it may be far below what a timer could show. */
export const formatLimit = (us: number): string =>
  us < 0.1 ? `${formatNumber(us * 1000)} ns` : formatTime(us);
const isEstimated = ({ bytesFrom }: Roofline): boolean => bytesFrom === 'estimated';
const peakWords = ({ peaks }: Roofline): string => listWords(peaks ?? []);

/** The clock that a peak is for, as text. Empty for a stored result that does not record it. */
const atClock = (clock: PeakClock | undefined): string =>
  clock ? ` at the ${clock.from} ${formatCount(Math.round(clock.mhz))} MHz` : '';

function rateText(roofline: Roofline, side: Side): string | undefined {
  const { gbps, tflops, share, bound } = roofline;
  const rate = side === 'memory' ? gbps && formatBandwidth(gbps) : tflops && formatFlopRate(tflops);
  if (!rate) return undefined;
  const estimated = side === 'memory' ? isEstimated(roofline) : roofline.flopsFrom === 'estimated';
  const notes = estimated ? ['est.'] : [];
  if (share !== undefined && limitingSide(roofline) === side) {
    notes.push(`${formatPercent(share)} of ${bound === 'unknown' ? `${side} ` : ''}peak`);
  }
  return `${estimated ? '~' : ''}${rate}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

export function rateTexts(roofline: Roofline): string[] {
  return [rateText(roofline, 'memory'), rateText(roofline, 'compute')].filter((text) => text !== undefined);
}

/** The rate that bounds the launch. Failing that, what the user declared comes before an estimate. */
export function briefRateText(roofline: Roofline): string | undefined {
  const memory = rateText(roofline, 'memory');
  const compute = rateText(roofline, 'compute');
  const side = roofline.bound === 'unknown' && isEstimated(roofline) ? 'compute' : limitingSide(roofline);
  return side === 'compute' ? (compute ?? memory) : (memory ?? compute);
}

/** Explains why the limit of one side, memory or compute, is unknown. */
function gapSentence(roofline: Roofline): string {
  const { work, peaks } = roofline;
  if (limitingSide(roofline) === 'compute') {
    return work.bytes === undefined
      ? 'Declare `bytes` to learn whether memory bounds it.'
      : "This GPU's memory bandwidth is unknown.";
  }
  if (totalFlops(work) === undefined) return 'Declare `flops` to learn whether arithmetic bounds it.';
  return peaks
    ? `This GPU's peak for ${peakWords(roofline)} is unknown.`
    : 'Declare `peak` to learn whether arithmetic bounds it.';
}

/** A launch that is further from its limit is held back by something else, such as latency. */
export function isNearLimit({ bound, share = 0 }: Roofline): boolean {
  return bound !== 'unknown' && share >= 0.5;
}

export function limitSentence(roofline: Roofline): string | undefined {
  const { bound, limitUs, share, gpu = 'GPU', peakGbps = 0, peakTflops = 0 } = roofline;
  if (limitUs === undefined) return undefined;
  const ofMemory = limitingSide(roofline) === 'memory';
  const peak = ofMemory
    ? `${formatBandwidth(peakGbps)} memory peak`
    : `${formatFlopRate(peakTflops)} ${peakWords(roofline)} peak`;
  const clock = ofMemory ? '' : atClock(roofline.smClock);
  const basis = ofMemory && isEstimated(roofline) ? ', going by estimated bytes' : '';
  const claim =
    share === undefined
      ? `needs at least ${formatLimit(limitUs)} at the ${peak} of the ${gpu}${basis}.`
      : `reaches ${formatPercent(share)} of the ${peak}${clock}${basis}.`;
  if (bound === 'unknown') return `It ${claim} ${gapSentence(roofline)}`;
  const side = bound === 'memory' ? 'Memory' : 'Compute';
  return `${side}${share === undefined || isNearLimit(roofline) ? '-bound' : ' sets its limit'}: it ${claim}`;
}

export function formatOperations(flops: number): string {
  const units = ['FLOP', 'kFLOP', 'MFLOP', 'GFLOP', 'TFLOP', 'PFLOP'];
  const power = Math.min(Math.floor(Math.log10(Math.max(flops, 1)) / 3), units.length - 1);
  return `${Number(formatNumber(flops / 1000 ** power))} ${units[power] ?? ''}`;
}

function computePeakText(roofline: Roofline): string | undefined {
  const { peaks, peaksFrom, peakTflops, smClock } = roofline;
  if (!peaks) return undefined;
  const source =
    peaksFrom === 'declared'
      ? 'as declared'
      : roofline.flopsFrom === 'estimated'
        ? "by the operands' types"
        : 'read from the instructions';
  return `${peakTflops ? formatFlopRate(peakTflops) : 'unknown'} for ${peakWords(roofline)}${atClock(smClock)}, ${source}`;
}

function intensityText({ work, peakTflops, peakGbps }: Roofline): string | undefined {
  const flops = totalFlops(work);
  if (flops === undefined || !work.bytes) return undefined;
  const ridge = peakTflops && peakGbps && formatNumber((peakTflops * 1000) / peakGbps);
  return `${formatNumber(flops / work.bytes)} FLOP per byte${ridge ? `; compute-bound above ${ridge}` : ''}`;
}

function limitText({ limitUs, memoryUs, computeUs }: Roofline): string | undefined {
  if (limitUs === undefined) return undefined;
  if (memoryUs === undefined) return `${formatLimit(limitUs)} for the arithmetic alone`;
  if (computeUs === undefined) return `${formatLimit(limitUs)} for the memory alone`;
  return `${formatLimit(limitUs)}: memory needs ${formatLimit(memoryUs)}, arithmetic ${formatLimit(computeUs)}`;
}

export function rooflineRows(roofline: Roofline): Row[] {
  const { work, gpu, peakGbps, copyGbps, outputFitsL2 } = roofline;
  const flops = totalFlops(work);
  const source = isEstimated(roofline) ? 'estimated: each buffer once per direction' : 'declared';
  const counted =
    roofline.flopsFrom === 'estimated' ? "estimated: those that PyTorch's counter knows" : 'declared';
  const copy = copyGbps ? `; a copy measures ${formatBandwidth(copyGbps)}` : '';
  const candidates: [string, string | false | undefined][] = [
    [
      'Bytes',
      work.bytes === undefined ? 'unknown; declare `bytes`' : `${formatBytes(work.bytes)}, ${source}`,
    ],
    [
      'Operations',
      flops === undefined ? 'unknown; declare `flops`' : `${formatOperations(flops)}, ${counted}`,
    ],
    ['Intensity', intensityText(roofline)],
    ['Peaks of', gpu],
    [
      'Memory peak',
      `${peakGbps ? formatBandwidth(peakGbps) : 'unknown'}${atClock(roofline.memoryClock)}${copy}`,
    ],
    ['Compute peak', computePeakText(roofline)],
    ['Limit', limitText(roofline)],
    ['L2', outputFitsL2 && 'the output fits, so it may not reach memory within the time'],
  ];
  return candidates.flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));
}

function memoryRemedy(roofline: Roofline, l2Bytes: number): string {
  const small = (roofline.work.bytes ?? 0) < 4 * l2Bytes;
  if (isEstimated(roofline)) {
    const cache = small ? ', and data this small is partly served or kept by L2' : '';
    return `The estimate counts every buffer in full${cache}. Declare \`bytes\`.`;
  }
  return small
    ? 'Data this small is partly served or kept by L2. Use a larger problem to measure the memory.'
    : 'Check `bytes`, and that the kernel does all of its work.';
}

export function rooflineWarnings(roofline: Roofline, l2Bytes: number): Warning[] {
  const { gbps = 0, tflops = 0, peakGbps = Infinity, peakTflops = Infinity } = roofline;
  const warnings: Warning[] = [];
  if (gbps > peakGbps) {
    warnings.push({
      kind: 'above-peak',
      message: `${isEstimated(roofline) ? 'The estimated ' : ''}${formatBandwidth(gbps)} is above the ${formatBandwidth(peakGbps)} that this GPU's memory can deliver.`,
      remedy: memoryRemedy(roofline, l2Bytes),
    });
  }
  const slack = roofline.smClock?.from === 'measured' ? MEASURED_CLOCK_SLACK : 0;
  if (tflops > (1 + slack) * peakTflops) {
    warnings.push({
      kind: 'above-peak',
      message: `${formatFlopRate(tflops)} is above this GPU's ${peakWords(roofline)} peak of ${formatFlopRate(peakTflops)}${atClock(roofline.smClock)}.`,
      remedy:
        'Check `flops` and `peak`, and that the kernel does all of its work. Peaks are dense, so sparse instructions can pass them.',
    });
  }
  return warnings;
}
