import { formatBandwidth, formatFlopRate, formatNumber, formatTime } from '../result/format';
import type { Result, Timing, Variable } from '../result/result';
import { totalFlops } from '../roofline/limit';
import { referenceWorkOf } from '../roofline/referenceWork';
import type { Work } from '../roofline/roofline';
import type { Baseline } from './baselines';
import { isSound } from './points';

export const METRICS = ['Time', 'GB/s', 'TFLOP/s', 'Speed-up'] as const;
export type Metric = (typeof METRICS)[number];

/** What a chart shows of each point. */
export interface Measure {
  readonly metric: Metric;
  readonly baseline?: Baseline | undefined;
}

export interface Reading {
  /** Only `sound` readings are joined by a line, compared or put on a colour scale. */
  readonly kind: 'sound' | 'bound' | 'flawed';
  readonly value: number;
  /** The values that p20 and p80 of the time give. */
  readonly low: number;
  readonly high: number;
}

function rateAmountOf(work: Work, metric: Metric): number | undefined {
  const amount = metric === 'GB/s' ? work.bytes : totalFlops(work);
  return amount ? amount / (metric === 'GB/s' ? 1e3 : 1e6) : undefined;
}

/** The amount that gives the metric when it is divided by a time in microseconds. */
function amountOf(result: Result, { metric, baseline }: Measure, x?: Variable): number | undefined {
  return metric === 'Speed-up'
    ? baseline?.timingFor(result, x)?.medianUs
    : rateAmountOf(result.roofline?.work ?? {}, metric);
}

/** Says which work of the results' rates is not declared, in words that can follow a rate or an axis's title. */
export function sourceNote(results: readonly Result[], metric: Metric): string {
  if (metric !== 'GB/s' && metric !== 'TFLOP/s') return '';
  const [name, field] =
    metric === 'GB/s' ? (['bytes', 'bytesFrom'] as const) : (['operations', 'flopsFrom'] as const);
  const sources = (['counted', 'estimated'] as const).filter((source) =>
    results.some(({ roofline }) => roofline?.[field] === source),
  );
  return sources.length > 0 ? ` (${name} ${sources.join(' or ')})` : '';
}

function readTiming(
  { belowUs, medianUs, p20Us, p80Us }: Timing,
  kind: Reading['kind'],
  amount: number | 'time' | undefined,
): Reading | undefined {
  if (amount === undefined) return undefined;
  if (belowUs !== undefined) {
    const bound = {
      kind: kind === 'sound' ? 'bound' : kind,
      value: belowUs,
      low: belowUs,
      high: belowUs,
    } as const;
    return amount === 'time' ? bound : undefined;
  }
  // With the floor subtracted p20 can be negative, which has neither a rate nor a logarithm.
  const lowUs = p20Us > 0 ? p20Us : medianUs;
  return amount === 'time'
    ? { kind, value: medianUs, low: lowUs, high: p80Us }
    : { kind, value: amount / medianUs, low: amount / p80Us, high: amount / lowUs };
}

export function readPoint(result: Result, measure: Measure, x?: Variable): Reading | undefined {
  const { timing, reference, status } = result;
  const kind = isSound(result) ? 'sound' : 'flawed';
  if (status !== 'ok' || !timing || (kind === 'flawed' && measure.metric === 'Speed-up')) return undefined;
  if (measure.metric === 'Time') return readTiming(timing, kind, 'time');
  // The result's own ratio, so that chart and table agree.
  const ratio =
    measure.metric === 'Speed-up' && measure.baseline?.isReference ? reference?.speedup : undefined;
  return readTiming(
    timing,
    kind,
    ratio === undefined ? amountOf(result, measure, x) : ratio * timing.medianUs,
  );
}

/** The reference's rates rest on its own work, but on no more than the point's, since more is not better. */
export function readReference(result: Result, measure: Measure, x?: Variable): Reading | undefined {
  const timing = result.reference?.timing;
  if (!timing) return undefined;
  if (measure.metric === 'Time') return readTiming(timing, 'sound', 'time');
  const amount = amountOf(result, measure, x);
  if (measure.metric === 'Speed-up') return readTiming(timing, 'sound', amount);
  const own = rateAmountOf(referenceWorkOf(result), measure.metric);
  return readTiming(timing, 'sound', own && Math.min(own, amount ?? own));
}

export function metricsOf(results: readonly Result[], baselines: readonly Baseline[]): Metric[] {
  return METRICS.filter((metric) =>
    metric === 'Speed-up'
      ? baselines.length > 0
      : metric === 'Time' || results.some((result) => readPoint(result, { metric })),
  );
}

const FORMATS: Record<Metric, (value: number) => string> = {
  Time: formatTime,
  'GB/s': formatBandwidth,
  'TFLOP/s': formatFlopRate,
  'Speed-up': (ratio) => `${formatNumber(ratio)}×`,
};

export function metricText(metric: Metric, value: number): string {
  return FORMATS[metric](value);
}

export function readingText(metric: Metric, { kind, value }: Reading): string {
  return { sound: '', bound: '< ', flawed: '✗ ' }[kind] + metricText(metric, value);
}
