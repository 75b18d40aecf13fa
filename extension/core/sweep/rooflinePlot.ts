// What a roofline chart shows: intensity in FLOP per byte against TFLOP/s.
import type { Result } from '../result/result';
import { totalFlops } from '../roofline/limit';
import { referenceWorkOf } from '../roofline/referenceWork';
import type { Roofline } from '../roofline/roofline';
import { readPoint, readReference } from './metrics';
import { rankOf } from './points';
import { extentOf } from './scales';

export interface RooflineMark {
  readonly kind: 'kernel' | 'leader' | 'flawed' | 'reference' | 'limit';
  readonly index: number;
  readonly x: number;
  readonly y: number;
}

export interface Roof {
  readonly tflops: number;
  /** The arithmetic that the roof is the peak of. */
  readonly name: string;
}

export interface RooflinePlot {
  readonly marks: readonly RooflineMark[];
  /** The highest first. */
  readonly roofs: readonly Roof[];
  readonly peakGbps: number | undefined;
  readonly copyGbps: number | undefined;
  /** Where the memory's slope meets the highest roof. */
  readonly ridge: number | undefined;
  readonly xRange: readonly [number, number];
  readonly yRange: readonly [number, number];
}

/** Mixed arithmetic can give every point a peak of its own. */
const MAX_ROOFS = 4;
const SAME_ROOF = 0.03;

/** Marks closer than this factor would lie on the same pixels. */
const SAME_PLACE = 1.02;

function withoutHidden(marks: readonly RooflineMark[]): RooflineMark[] {
  const step = (value: number): number => Math.round(Math.log(value) / Math.log(SAME_PLACE));
  return [...new Map(marks.map((mark) => [`${mark.kind} ${step(mark.x)} ${step(mark.y)}`, mark])).values()];
}

function marksOf(result: Result, index: number): RooflineMark[] {
  const { roofline } = result;
  const flops = roofline && totalFlops(roofline.work);
  if (!flops || !roofline.work.bytes || result.status === 'failed') return [];
  const x = flops / roofline.work.bytes;
  const own = readPoint(result, { metric: 'TFLOP/s' });
  const reference = readReference(result, { metric: 'TFLOP/s' });
  const rank = rankOf(result);
  const kind = own?.kind === 'flawed' ? 'flawed' : rank && rank !== 'tie' ? 'leader' : 'kernel';
  const other = referenceWorkOf(result);
  const marks: RooflineMark[] =
    reference && other.flops && other.bytes
      ? [{ kind: 'reference', index, x: Math.min(other.flops, flops) / other.bytes, y: reference.value }]
      : [];
  if (own) marks.push({ kind, index, x, y: own.value });
  else if (!result.timing && roofline.limitUs)
    marks.push({ kind: 'limit', index, x, y: flops / roofline.limitUs / 1e6 });
  return marks;
}

/** Points whose peaks differ only by their clocks, or slightly by their mix, share the highest of their roofs. */
function roofsOf(rooflines: readonly Roofline[]): Roof[] {
  const roofs: (Roof & { perMhz: number })[] = [];
  const highestFirst = rooflines.toSorted((a, b) => (b.peakTflops ?? 0) - (a.peakTflops ?? 0));
  for (const { peakTflops: tflops, peaks = [], smClock } of highestFirst) {
    if (!tflops || roofs.length === MAX_ROOFS) break;
    const perMhz = tflops / (smClock?.mhz ?? 1);
    if (roofs.every((roof) => Math.abs(roof.perMhz / perMhz - 1) > SAME_ROOF))
      roofs.push({ tflops, name: peaks.join(' + '), perMhz });
  }
  return roofs.map(({ tflops, name }) => ({ tflops, name }));
}

/** Undefined without an intensity, which takes both operations and bytes. An untimed launch is put at its limit. */
export function rooflinePlotOf(results: readonly Result[]): RooflinePlot | undefined {
  const marks = withoutHidden(results.flatMap(marksOf));
  if (marks.length === 0) return undefined;
  const rooflines = results.flatMap(({ roofline }) => roofline ?? []);
  const peakGbps =
    rooflines.reduce((most, roofline) => Math.max(most, roofline.peakGbps ?? 0), 0) || undefined;
  const copyGbps = rooflines.find((roofline) => roofline.copyGbps)?.copyGbps;
  const roofs = roofsOf(rooflines);
  const ridges = peakGbps ? roofs.map(({ tflops }) => (1000 * tflops) / peakGbps) : [];
  const [left, right] = extentOf([...marks.map(({ x }) => x), ...ridges]);
  const slope = peakGbps ? [(left * peakGbps) / 1000] : [];
  const [bottom, top] = extentOf([
    ...marks.map(({ y }) => y),
    ...roofs.map(({ tflops }) => tflops),
    ...slope,
  ]);
  return {
    marks,
    roofs,
    peakGbps,
    copyGbps,
    ridge: ridges[0],
    xRange: [left / 4, right * 4],
    // The room above is for the key to the slopes.
    yRange: [bottom / 2, top * Math.max(2.5, (top / bottom) ** 0.4)],
  };
}
