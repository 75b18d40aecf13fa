// A call's facts and tables, for the panel and the terminal.
import { commandText } from '../capture/wording';
import type { Row } from '../result/details';
import {
  formatBandwidth,
  formatBytes,
  formatCount,
  formatFlopRate,
  formatNumber,
  formatPercent,
  formatSmall,
  formatTime,
  plural,
} from '../result/format';
import type { Result } from '../result/result';
import { formatLimit, formatOperations } from '../roofline/wording';
import type { Call, Metric, ProfiledKernel } from './call';

export interface Table {
  readonly header: readonly string[];
  readonly rows: readonly (readonly string[])[];
  readonly note: string;
}

const MAX_SHOWN_VALUES = 16;
const UNKNOWN = 'unknown';

const formatValue = (value: number): string =>
  Number.isSafeInteger(value) ? formatCount(value) : formatSmall(value);
const orUnknown = (value: number | undefined, format: (value: number) => string): string =>
  value === undefined ? UNKNOWN : format(value);

function formatRate(name: string, perSecond: number): string {
  if (name === 'bytes') return formatBandwidth(perSecond / 1e9);
  if (/^flops\d*$/.test(name)) return formatFlopRate(perSecond / 1e12);
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(perSecond) || 1) / 3), 0), 4);
  return `${formatNumber(perSecond / 1000 ** power)} ${['', 'k', 'M', 'G', 'T'][power] ?? ''}/s`;
}

function valueText({ values = [], total = 0, lost }: Metric): string {
  if (lost) return lost === 'overflow' ? 'lost: the buffer overflowed' : 'not finite';
  if (values.length === 1) return formatValue(total);
  const more = values.length > MAX_SHOWN_VALUES ? `; … ${plural(values.length, 'value')}` : '';
  return `${formatValue(total)} = [${values.slice(0, MAX_SHOWN_VALUES).map(formatValue).join('; ')}${more}]`;
}

export function metricText(metric: Metric): string {
  return (
    valueText(metric) +
    (metric.perSecond === undefined ? '' : `, at ${formatRate(metric.name, metric.perSecond)}`)
  );
}

export function configurationText({ configuration = {}, tunedAmong = 0 }: Call): string {
  const values = Object.entries(configuration).map(([name, value]) => `${name} = ${String(value)}`);
  return values.join(', ') + (tunedAmong > 1 ? `; tuned among ${tunedAmong}` : '');
}

export function callRows({ call, timing }: Result): Row[] {
  if (!call) return [];
  const { isLaunch, kernel, configuration, peakBytes, synchronises, sideStreams, isHostBound, command } =
    call;
  const pace = synchronises
    ? 'with its waits for the GPU'
    : `to queue it${isHostBound ? ', longer than the GPU needs' : ''}`;
  const candidates: [string, string | false | undefined][] = [
    ['Captured by', command && commandText(command)],
    ['Kernel', !isLaunch && kernel],
    ['Configuration', configuration && configurationText(call)],
    ['Host time', timing && call.hostFunction === undefined && `${formatTime(timing.hostUs)} ${pace}`],
    [
      'Peak memory',
      peakBytes !== undefined &&
        (!isLaunch || peakBytes > 0) &&
        `${formatBytes(peakBytes)} beyond its inputs`,
    ],
    [
      'Side streams',
      sideStreams && `waited for; the call ${sideStreams === 'left' ? 'does not join' : 'joins'} them`,
    ],
  ];
  return candidates.flatMap(([label, value]): Row[] => (value ? [[label, value]] : []));
}

/** The kernels whose full name contains the text, ignoring case. */
export function filterKernels(kernels: readonly ProfiledKernel[], text: string): ProfiledKernel[] {
  return kernels.filter(({ fullName }) => fullName.toLowerCase().includes(text.trim().toLowerCase()));
}

export function kernelTable({ kernels: all = [], hostFunction }: Call, filter = ''): Table {
  const method =
    hostFunction === undefined
      ? "These are the profiler's records, which add about 1 µs to each kernel and leave out the gaps."
      : "Each row has the time that its launches add to the work before them. The function's host work, allocations and waits are left out.";
  const kernels = filterKernels(all, filter);
  const total = (key: 'totalUs' | 'share'): number => kernels.reduce((sum, kernel) => sum + kernel[key], 0);
  const which =
    kernels.length === all.length ? 'They take' : `${kernels.length} of ${all.length} match, and take`;
  return {
    header: ['Kernel', 'Count', 'Time', 'Share'],
    rows: kernels.map(({ name, count, totalUs, share }) => [
      name,
      formatValue(count),
      formatTime(totalUs),
      formatPercent(share),
    ]),
    note:
      kernels.length === 0
        ? 'No kernel matches.'
        : `${which} ${formatTime(total('totalUs'))} a call. ${method}`,
  };
}

export function operatorTable({ operators, hasOtherKernels }: Call): Table {
  const estimates = operators.flatMap(({ estimateUs }) => estimateUs ?? []);
  const total =
    estimates.length > 0 ? `The estimates add up to ${formatLimit(estimates.reduce((a, b) => a + b))}. ` : '';
  const measured = operators.some(({ measuredUs }) => measuredUs !== undefined)
    ? " Measured times are the profiler's, with a warm cache."
    : '';
  const others = hasOtherKernels ? ' The call also runs kernels that belong to no operator.' : '';
  return {
    header: ['Operator', 'Count', 'Measured', 'Estimate', 'Compute', 'Transfer', 'FLOPs', 'Read', 'Written'],
    rows: operators.map((each) => [
      `${each.name}(${each.shapes})`,
      formatCount(each.count),
      each.measuredUs === undefined ? '' : formatTime(each.measuredUs),
      ...[each.estimateUs, each.computeUs, each.transferUs].map((us) =>
        orUnknown(us, (known) => (known === 0 ? '0' : formatLimit(known))),
      ),
      orUnknown(each.flops, formatOperations),
      ...[each.readBytes, each.writtenBytes].map((bytes) => orUnknown(bytes, formatBytes)),
    ]),
    note: `${total}Each is the larger of compute, at 75% of peak, and transfer.${measured}${others}`,
  };
}

export function scopeTable({ scopes }: Call): Table {
  const rows = scopes.flatMap(({ path, count, gpuUs, metrics }) => {
    const head = [
      path.join(' › ') || 'The whole call',
      formatCount(count),
      gpuUs === undefined ? '' : formatTime(gpuUs),
    ];
    if (metrics.length === 0) return [[...head, '', '', '']];
    return metrics.map((metric, i) => [
      ...(i === 0 ? head : ['', '', '']),
      metric.name,
      valueText(metric),
      metric.perSecond === undefined ? '' : formatRate(metric.name, metric.perSecond),
    ]);
  });
  return { header: ['Scope', 'Count', 'GPU time', 'Metric', 'Value', 'Rate'], rows, note: '' };
}
