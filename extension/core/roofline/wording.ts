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
import { LEAST_DETECTABLE_US } from '../statistics/summary';
import { totalFlops } from './limit';
import type { PeakClock, Roofline, Totals } from './roofline';

/** The write-back is mentioned beside a share if it adds at least this much to the time. */
const NOTABLE_WRITE_BACK = 0.02;

type Side = 'memory' | 'compute';

/** The side that `limitUs` and `share` refer to, even if the other side is unknown. */
function limitingSide({ limitUs, memoryUs }: Roofline): Side | undefined {
  return limitUs === undefined ? undefined : limitUs === memoryUs ? 'memory' : 'compute';
}

/** A limit is computed, so it may be far below what a timer could show. */
export const formatLimit = (us: number): string =>
  us < 0.1 ? `${formatNumber(us * 1000)} ns` : formatTime(us);
const isEstimated = ({ bytesFrom }: Roofline): boolean => bytesFrom === 'estimated';
export const peakWords = ({ peaks }: Roofline): string => listWords(peaks ?? []);

/** The clock that a peak is for, as text. Empty for a stored result that does not record it. */
export const atClock = (clock: PeakClock | undefined): string =>
  clock ? ` at the ${clock.from} ${formatCount(Math.round(clock.mhz))} MHz` : '';

function allowsForWriteBack(roofline: Roofline): boolean {
  const { writeBackUs = 0, limitUs = 0, share } = roofline;
  return (
    limitingSide(roofline) === 'memory' && !!share && writeBackUs >= (NOTABLE_WRITE_BACK * limitUs) / share
  );
}

/** A stored result may have a share although its bound is unknown. */
export const shareOf = ({ share, bound }: Roofline): number | undefined =>
  bound === 'unknown' ? undefined : share;

function rateText(roofline: Roofline, side: Side): string | undefined {
  const { gbps, tflops, bytesFrom, flopsFrom } = roofline;
  const rate = side === 'memory' ? gbps && formatBandwidth(gbps) : tflops && formatFlopRate(tflops);
  if (!rate) return undefined;
  const source = side === 'memory' ? bytesFrom : flopsFrom;
  const notes = { declared: [], counted: ['counted'], estimated: ['est.'] }[source ?? 'declared'];
  const share = limitingSide(roofline) === side ? shareOf(roofline) : undefined;
  const peak = allowsForWriteBack(roofline) ? 'peak with write-back' : 'peak';
  const said = share === undefined ? notes : [...notes, `${formatPercent(share)} of ${peak}`];
  return `${source === 'estimated' ? '~' : ''}${rate}${said.length > 0 ? ` (${said.join(', ')})` : ''}`;
}

export function rateTexts(roofline: Roofline): string[] {
  return [rateText(roofline, 'memory'), rateText(roofline, 'compute')].filter((text) => text !== undefined);
}

/** The rate that bounds the launch. Failing that, what was declared or counted comes before an estimate. */
export function briefRateText(roofline: Roofline): string | undefined {
  const memory = rateText(roofline, 'memory');
  const compute = rateText(roofline, 'compute');
  const side = roofline.bound === 'unknown' && isEstimated(roofline) ? 'compute' : limitingSide(roofline);
  return side === 'compute' ? (compute ?? memory) : (memory ?? compute);
}

const COUNTING = 'Its work is being counted.';

const NO_LIMIT: Record<NonNullable<Roofline['noLimit']>, string> = {
  counting: COUNTING,
  'beaten-estimate':
    'It is faster than its estimated work allows, so the estimate is too high. Declare `bytes` and `flops` to learn its limit.',
  cached:
    "In this mode L2 serves or keeps much of its data, so the memory's peak is not its limit. The `cold` mode has one.",
};

/** Explains why the limit of one side, memory or compute, is unknown. */
function gapSentence(roofline: Roofline): string {
  const { work, peaks } = roofline;
  if (roofline.isCounting) return COUNTING;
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

/** The peak that limits the launch, and what is said of it. Each part but `peak` is empty or ends a clause. */
export function limitWords(roofline: Roofline): Record<'peak' | 'clock' | 'writeBack' | 'basis', string> {
  const { peakGbps = 0, peakTflops = 0 } = roofline;
  const ofMemory = limitingSide(roofline) === 'memory';
  const peak = ofMemory
    ? `${formatBandwidth(peakGbps)} memory peak`
    : `${formatFlopRate(peakTflops)} ${peakWords(roofline)} peak`;
  const clock = ofMemory ? '' : atClock(roofline.smClock);
  const source = (ofMemory ? roofline.bytesFrom : roofline.flopsFrom) ?? 'declared';
  const basis = source === 'declared' ? '' : `, going by ${source} ${ofMemory ? 'bytes' : 'operations'}`;
  const writeBack = allowsForWriteBack(roofline) ? ' with its write-back' : '';
  return { peak, clock, writeBack, basis };
}

export function limitSentence(roofline: Roofline): string | undefined {
  const { bound, limitUs, noLimit, gpu = 'GPU' } = roofline;
  if (limitUs === undefined) return noLimit && NO_LIMIT[noLimit];
  const share = shareOf(roofline);
  const { peak, clock, writeBack, basis } = limitWords(roofline);
  const claim =
    share === undefined
      ? `needs at least ${formatLimit(limitUs)} at the ${peak} of the ${gpu}${basis}.`
      : `reaches ${formatPercent(share)} of the ${peak}${clock}${writeBack}${basis}.`;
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

/** The limit in a few words, with the write-back that the share allows for. */
export function briefLimitText(roofline: Roofline): string | undefined {
  const { limitUs, bound, writeBackUs = 0 } = roofline;
  if (limitUs === undefined || bound === 'unknown') return limitText(roofline) ?? limitSentence(roofline);
  const writeBack = allowsForWriteBack(roofline)
    ? `; the write-back takes ${formatTime(writeBackUs)} after the time`
    : '';
  return `${formatLimit(limitUs)}, set by ${bound === 'memory' ? 'memory' : 'arithmetic'}${writeBack}`;
}

const SIDES = {
  bytes: {
    format: formatBytes,
    estimate: 'each buffer once per direction',
    count: 'each 32-byte sector once per direction',
  },
  flops: {
    format: formatOperations,
    estimate: "those that PyTorch's counter knows",
    count: 'all that it executes, useful or not',
  },
};

function workText(roofline: Roofline, side: keyof Totals): string {
  const { work, counted, sharesWork, isCounting } = roofline;
  const { format, estimate, count } = SIDES[side];
  const [amount, source] =
    side === 'bytes' ? [work.bytes, roofline.bytesFrom] : [totalFlops(work), roofline.flopsFrom];
  if (amount === undefined) return isCounting ? 'being counted' : `unknown; declare \`${side}\``;
  if (source === 'estimated') return `${format(amount)}, estimated: ${estimate}`;
  const own = counted?.[side];
  if (source !== 'counted')
    return `${format(amount)}, declared${own === undefined ? '' : `; ${format(own)} counted`}`;
  if (!sharesWork || own === amount) return `${format(amount)}, counted: ${count}`;
  return `${format(amount)}, counted: the least among the points of its problem${own === undefined ? '' : `; this point has ${format(own)}`}`;
}

function cacheRow({ writeBackUs, outputFitsL2 }: Roofline): [string, string | false | undefined] {
  if (writeBackUs === undefined)
    return ['L2', outputFitsL2 && 'the output fits, so it may not reach memory within the time'];
  return [
    'Write-back',
    writeBackUs >= LEAST_DETECTABLE_US &&
      `${formatTime(writeBackUs)} more, for output that is still in L2 when the time stops`,
  ];
}

export function rooflineRows(roofline: Roofline): Row[] {
  const { gpu, peakGbps, copyGbps } = roofline;
  const copy = copyGbps ? `; a copy measures ${formatBandwidth(copyGbps)}` : '';
  const candidates: [string, string | false | undefined][] = [
    ['Bytes', workText(roofline, 'bytes')],
    ['Operations', workText(roofline, 'flops')],
    ['Intensity', intensityText(roofline)],
    ['Peaks of', gpu],
    [
      'Memory peak',
      `${peakGbps ? formatBandwidth(peakGbps) : 'unknown'}${atClock(roofline.memoryClock)}${copy}`,
    ],
    ['Compute peak', computePeakText(roofline)],
    ['Limit', limitText(roofline)],
    cacheRow(roofline),
  ];
  return candidates.flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));
}
