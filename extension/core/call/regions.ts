// Derives a call's operator estimates, scope metrics and total work from its regions.
import { groupBy, sum } from '../aggregation';
import { WORK_NAMES } from '../launch/names';
import type { Region } from '../protocol/runner';
import { ATTAINABLE_SHARE, totalFlops } from '../roofline/limit';
import {
  hasKnownBandwidth,
  peakBandwidthGbps,
  productPeakTflops,
  type Hardware,
  type PeakName,
} from '../roofline/peaks';
import type { Work } from '../roofline/roofline';
import type { Metric, Operator, Scope } from './call';

/** The GPU's time in each region, by its index. */
export type RegionTimes = readonly number[] | undefined;

/** The sum, or undefined if any value is unknown. */
function totalOf(values: readonly (number | undefined)[]): number | undefined {
  return values.every((value) => value !== undefined) ? sum(values) : undefined;
}

export function operatorsOf(
  regions: readonly Region[],
  hardware: Hardware | undefined,
  times: RegionTimes,
): Operator[] {
  const indexed = regions
    .map((region, index) => ({ ...region, index }))
    .filter(({ kind }) => kind === 'operator');
  const gbps = hardware && hasKnownBandwidth(hardware) ? peakBandwidthGbps(hardware) : undefined;
  return [...groupBy(indexed, ({ name, shapes }) => JSON.stringify([name, shapes])).values()].map((calls) => {
    const { name = '', shapes = '', peak } = calls[0] ?? {};
    const [flops, readBytes, writtenBytes] = (['flops', 'readBytes', 'writtenBytes'] as const).map((key) =>
      totalOf(calls.map((call) => call[key])),
    );
    const bytes = totalOf([readBytes, writtenBytes]);
    const tflops = hardware && peak && productPeakTflops(hardware, peak);
    const computeUs = flops === 0 ? 0 : flops && tflops && flops / (ATTAINABLE_SHARE * tflops * 1e6);
    const transferUs = bytes === undefined || gbps === undefined ? undefined : bytes / (gbps * 1e3);
    const known = [computeUs, transferUs].filter((us) => us !== undefined);
    return {
      ...{ name, shapes, count: calls.length, flops, readBytes, writtenBytes, computeUs, transferUs },
      estimateUs: known.length > 0 ? Math.max(...known) : undefined,
      measuredUs: times && totalOf(calls.map(({ index }) => times[index])),
    };
  });
}

function ancestorsOf(regions: readonly Region[], { parent }: Region): Region[] {
  const outer = parent === undefined ? undefined : regions[parent];
  return outer ? [...ancestorsOf(regions, outer), outer] : [];
}

export function metricsOf(calls: readonly Region[], gpuUs: number | undefined): Metric[] {
  const byName = groupBy(
    calls.flatMap(({ metrics }) => metrics),
    ({ name }) => name,
  );
  return [...byName].map(([name, given]) => {
    const lost = given.find((metric) => metric.lost)?.lost;
    if (lost) return { name, lost };
    const values: number[] = [];
    for (const metric of given) metric.values?.forEach((value, i) => (values[i] = (values[i] ?? 0) + value));
    const total = sum(values);
    return { name, values, total, perSecond: gpuUs ? total / (gpuUs * 1e-6) : undefined };
  });
}

/** `wholeUs` is the call's time, which for a single launch is also that of its scope. */
export function scopesOf(
  regions: readonly Region[],
  times: RegionTimes,
  wholeUs: number | undefined,
  isLaunch: boolean,
): Scope[] {
  const scopes = regions.flatMap((region, index) => {
    if (region.kind === 'benchmark' && region.metrics.length > 0)
      return [{ region, path: [], gpuUs: wholeUs }];
    if (region.kind !== 'scope') return [];
    const path = [...ancestorsOf(regions, region), region].filter(({ kind }) => kind === 'scope');
    return [{ region, path: path.map(({ name }) => name), gpuUs: isLaunch ? wholeUs : times?.[index] }];
  });
  return [...groupBy(scopes, ({ path }) => JSON.stringify(path)).values()]
    .map((calls) => {
      const gpuUs = totalOf(calls.map((call) => call.gpuUs));
      const metrics = metricsOf(
        calls.map(({ region }) => region),
        gpuUs,
      );
      return { path: calls[0]?.path ?? [], count: calls.length, gpuUs, metrics };
    })
    .sort((a, b) => Number(a.path.length > 0) - Number(b.path.length > 0));
}

export interface Amount {
  readonly work: Work;
  readonly from: 'declared' | 'estimated';
}

const WIDTH_OF: Partial<Record<PeakName, keyof Work>> = {
  ...{ fp8: 'flops8', int8: 'flops8', fp16: 'flops16', bf16: 'flops16' },
  ...{ fp32: 'flops32', tf32: 'flops32', fp64_tensor: 'flops64' },
};

function declaredIn({ metrics }: Region, side: 'flops' | 'bytes'): Work | 'lost' | undefined {
  const own = metrics.filter(
    ({ name }) => name.startsWith(side) && WORK_NAMES.some((known) => known === name),
  );
  if (own.some(({ values }) => !values || sum(values) < 0)) return 'lost';
  return own.length > 0
    ? Object.fromEntries(own.map(({ name, values = [] }) => [name, sum(values)]))
    : undefined;
}

/**
 * An operator's estimated work. One without a formula counts as no operations. An opaque one gives `lost`,
 * because it may do most of the call's operations.
 */
function estimatedIn(operator: Region, side: 'flops' | 'bytes'): Work | 'lost' | undefined {
  const { flops, peak, readBytes, writtenBytes, isOpaque } = operator;
  const bytes = totalOf([readBytes, writtenBytes]);
  if (side === 'bytes') return bytes === undefined ? 'lost' : bytes > 0 ? { bytes } : undefined;
  return isOpaque ? 'lost' : flops ? { [(peak && WIDTH_OF[peak]) ?? 'flops']: flops } : undefined;
}

/**
 * The call's operations or bytes. The annotation's figure is used if it has one. Otherwise the figures of the
 * outermost scopes are added to estimates for the operators outside them. With `hasOtherKernels`, the
 * operators do not account for all of the work.
 */
export function amountOf(
  regions: readonly Region[],
  side: 'flops' | 'bytes',
  hasOtherKernels: boolean,
): Amount | undefined {
  const benchmark = regions.find(({ kind }) => kind === 'benchmark');
  const given = benchmark && declaredIn(benchmark, side);
  if (given) return given === 'lost' ? undefined : { work: given, from: 'declared' };

  const outermost = regions.filter(
    (region) => !ancestorsOf(regions, region).some((outer) => declaredIn(outer, side)),
  );
  const declared = outermost.flatMap((region) =>
    region.kind === 'scope' ? (declaredIn(region, side) ?? []) : [],
  );
  const estimated = outermost.flatMap((region) =>
    region.kind === 'operator' ? (estimatedIn(region, side) ?? []) : [],
  );
  const parts = [...declared, ...estimated];
  const known = parts.filter((part) => part !== 'lost');
  if (known.length === 0 || known.length < parts.length || hasOtherKernels) return undefined;
  const work: Work = {};
  for (const name of WORK_NAMES) {
    const amounts = known.flatMap((part) => (name === 'flops' ? totalFlops(part) : part[name]) ?? []);
    if (amounts.length > 0) work[name] = sum(amounts);
  }
  return { work, from: estimated.length > 0 ? 'estimated' : 'declared' };
}
