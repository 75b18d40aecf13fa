// What is wrong with a launch's rates, or with the work that was declared for it.
import type { Counts } from '../counts/counts';
import { formatBandwidth, formatBytes, formatFlopRate } from '../result/format';
import type { Warning } from '../result/result';
import { countedComputeUs, totalFlops, type RooflineFacts } from './limit';
import type { Roofline } from './roofline';
import { atClock, formatOperations, peakWords } from './wording';

/** The SM clock is read between the samples, and may differ by a step or two from the clock during them. */
const MEASURED_CLOCK_SLACK = 0.02;

/** A formula that leaves out one of three equal streams is off by 1.5, and one of four by less. */
const BYTES_FACTOR = 1.4;
/** Whole sectors and a few scalars can make up this much. */
const LEAST_DIFFERING_BYTES = 4096;
/** A formula that takes a multiply-add for one operation is off by 2. */
const FLOPS_FACTOR = 1.75;
/** With far fewer counted operations than declared ones, the declared ones are integer work. */
const INTEGER_WORK_FACTOR = 100;

function memoryRemedy({ work, bytesFrom, writeBackUs }: Roofline, l2Bytes: number): string {
  const small = (work.bytes ?? 0) < 4 * l2Bytes;
  if (bytesFrom === 'estimated') {
    const cache = small ? ', and data this small is partly served or kept by L2' : '';
    return `The estimate counts every buffer in full${cache}. Declare \`bytes\`.`;
  }
  if (small && writeBackUs === undefined)
    return 'Data this small is partly served or kept by L2. Use a larger problem to measure the memory.';
  return bytesFrom === 'counted'
    ? 'Check that the kernel does the same work in every launch.'
    : 'Check `bytes`, and that the kernel does all of its work.';
}

/** The warnings about a rate that the GPU cannot deliver. An estimate gets none while counts may replace it. */
export function rooflineWarnings(roofline: Roofline, l2Bytes: number): Warning[] {
  const { gbps = 0, tflops = 0, peakGbps = Infinity, peakTflops = Infinity, writeBackUs = 0 } = roofline;
  const { work, bytesFrom, flopsFrom, isCounting, noLimit } = roofline;
  const warnings: Warning[] = [];
  const withWriteBackGbps = 1 / (1 / gbps + (1e3 * writeBackUs) / (work.bytes ?? Infinity));
  if (withWriteBackGbps > peakGbps && noLimit !== 'cached' && !(isCounting && bytesFrom === 'estimated')) {
    warnings.push({
      kind: 'above-peak',
      message: `${bytesFrom === 'estimated' ? 'The estimated ' : ''}${formatBandwidth(gbps)} is above the ${formatBandwidth(peakGbps)} that this GPU's memory can deliver.`,
      remedy: memoryRemedy(roofline, l2Bytes),
    });
  }
  const slack = roofline.smClock?.from === 'measured' ? MEASURED_CLOCK_SLACK : 0;
  if (tflops > (1 + slack) * peakTflops && !(isCounting && flopsFrom === 'estimated')) {
    const check =
      flopsFrom === 'counted'
        ? 'Declare `flops`, since the assembler may drop operations that the PTX has.'
        : 'Check `flops` and `peak`, and that the kernel does all of its work.';
    warnings.push({
      kind: 'above-peak',
      message: `${formatFlopRate(tflops)} is above this GPU's ${peakWords(roofline)} peak of ${formatFlopRate(peakTflops)}${atClock(roofline.smClock)}.`,
      remedy: `${check} Peaks are dense, so sparse instructions can pass them.`,
    });
  }
  return warnings;
}

function bytesWarnings({ work, bytesFrom, counted }: Roofline, { sectors, idealSectors }: Counts): Warning[] {
  const [declared = 0, touched] = [work.bytes, counted?.bytes];
  if (bytesFrom !== 'declared' || touched === undefined) return [];
  // A scattered access touches more than it uses although the formula is right, and its line says so.
  const scatter = sectors && idealSectors ? Math.max(sectors / idealSectors, 1) : 1;
  const isMore = touched > BYTES_FACTOR * scatter * declared;
  if (!(isMore || declared > BYTES_FACTOR * touched) || Math.abs(touched - declared) < LEAST_DIFFERING_BYTES)
    return [];
  return [
    {
      kind: 'work-differs',
      message: `The launch reads and writes ${formatBytes(touched)}, where \`bytes\` says ${formatBytes(declared)}.`,
      remedy: isMore
        ? 'Check `bytes`. If it is right, the kernel touches memory that it does not need.'
        : 'Check `bytes`, which counts a byte once for each direction, and that the kernel does all of its work.',
    },
  ];
}

function flopsWarnings(roofline: Roofline, counts: Counts, facts: RooflineFacts): Warning[] {
  const { work, flopsFrom, counted, memoryUs = Infinity } = roofline;
  const [declared = 0, executed] = [totalFlops(work), counted?.flops];
  if (flopsFrom !== 'declared' || executed === undefined) return [];
  // A formula takes `expf` for one operation and the count for several, which is harmless under the memory's limit.
  const isMore = executed > FLOPS_FACTOR * declared && (countedComputeUs(facts, counts) ?? 0) > memoryUs;
  const isFewer = declared > FLOPS_FACTOR * executed && declared < INTEGER_WORK_FACTOR * executed;
  if (!isMore && !isFewer) return [];
  return [
    {
      kind: 'work-differs',
      message: `The launch executes ${formatOperations(executed)}, where \`flops\` says ${formatOperations(declared)}.`,
      remedy: isMore
        ? 'Check `flops`. If it is right, the rest is padding, repeated work, or the inside of functions such as `expf`.'
        : 'Check `flops`, and that the kernel does all of its work. Ordinary integer instructions are not counted.',
    },
  ];
}

/** The warnings about a declared figure that is far from the counted one. */
export function workWarnings(roofline: Roofline, counts: Counts, facts: RooflineFacts): Warning[] {
  return [...bytesWarnings(roofline, counts), ...flopsWarnings(roofline, counts, facts)];
}
