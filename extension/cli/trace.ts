import { resolve } from 'node:path';
import { documentPieces } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { formatBytes, formatCount, formatPercent, formatTime, plural } from '../core/result/format';
import { Summariser, type DeviceSummary } from '../core/trace/analysis/summary';
import { selectionOfStep, type Selection, type Trace } from '../core/trace/model';
import { byGain, OperatorTables, type OperatorRow } from '../core/trace/operators/table';
import { findStep } from '../core/trace/stepNames';
import { CAUSE_MEANINGS, deviceHeadline, memorySentence, shareOf, shownIdle } from '../core/trace/wording';
import { openTraceSource } from '../engine';
import { isCount, numberOf } from './options';
import { print, printInTurn, showProgress } from './output';
import { benchmarkText, printOperators } from './traceOperators';
import { cutTable, rounded, shortLine, topOf } from './traceText';

export interface TraceOptions {
  readonly json?: boolean;
  readonly step?: string;
  readonly range?: string;
  readonly top: string;
  readonly against?: string;
  /** The number of an operator's row. */
  readonly benchmark?: string;
}

const BARS = ' ▁▂▃▄▅▆▇█';

/** How deep a kernel's row lies in the JSON: `devices[].kernels[]`. */
const KERNEL_LEVEL = 4;

/** What lies outside the trace was not observed, so it is left out and not counted as idle. */
function rangeOf(text: string, trace: Trace): { selection: Selection; warnings: string[] } {
  const [startUs = NaN, endUs = NaN, extra] = text
    .split(':')
    .map((part) => (part.trim() === '' ? NaN : Number(part)));
  const unit = "in microseconds from the trace's first event";
  if (!(startUs < endUs && Number.isFinite(endUs - startUs) && extra === undefined))
    throw new Failure('input', `Cannot read --range ${text}.`, `Write FROM:TO, ${unit}.`);
  const whole = `0:${Number(trace.endUs.toFixed(3))}`;
  if (startUs >= trace.endUs || endUs <= 0)
    throw new Failure(
      'input',
      `--range ${text} lies outside the trace.`,
      `Choose a part of ${whole}, ${unit}.`,
    );
  const isCut = startUs < 0 || endUs > trace.endUs + 0.001;
  return {
    selection: { startUs: Math.max(startUs, 0), endUs: Math.min(endUs, trace.endUs) },
    warnings: isCut ? [`The range is cut to the trace, which covers ${whole}.`] : [],
  };
}

const stepOf = (text: string, { steps }: Trace): Selection | undefined =>
  selectionOfStep(
    steps,
    findStep(steps, text, { subject: 'The trace', withoutSteps: 'It has no profiler steps. Use --range.' }),
  );

function printDevice(device: DeviceSummary, top: number): string {
  const { busyUs, kernels, memory, utilizationOverTime: shares } = device;
  if (device.denominator === 'step' && device.events === 0) return `${deviceHeadline(device)}\n`;
  const { idle, idleUs, title } = shownIdle(device);
  const pairs = shares.flatMap((share, i) => (i % 2 === 0 ? [(share + (shares[i + 1] ?? share)) / 2] : []));
  return [
    `${deviceHeadline(device)}\n`,
    `  Over time |${pairs.map((share) => BARS[Math.ceil(Math.min(share, 1) * 8 - 1e-6)] ?? '').join('')}|\n`,
    cutTable(
      ['Busy', formatTime(busyUs), ''],
      device.classes.map((part) => [part.class, formatTime(part.us), shareOf(part.us, busyUs)]),
    ),
    cutTable(
      [title, formatTime(idleUs), '', `in ${plural(idle.gaps, 'gap')}`],
      idle.causes.map(({ cause, us }) => [cause, formatTime(us), shareOf(us, idleUs), CAUSE_MEANINGS[cause]]),
    ),
    cutTable(
      ['Idle', 'Share', 'While the host was in'],
      idle.sources
        .slice(0, top)
        .map(({ name, us }) => [formatTime(us), shareOf(us, idleUs), shortLine(name)]),
      idle.sources.length,
    ),
    memory &&
      `  ${memorySentence(memory)}\n${cutTable(
        ['Memory', 'Share', 'Allocated in'],
        memory.holders
          .slice(0, top)
          .map(({ name, bytes }) => [
            formatBytes(bytes),
            shareOf(bytes, memory.allocatedBytes),
            shortLine(name),
          ]),
        memory.holders.length,
      )}`,
    cutTable(
      ['Total', 'Share', 'Calls', 'Mean', 'p20', 'p50', 'p80', 'Kernel'],
      kernels
        .slice(0, top)
        .map((row) => [
          formatTime(row.totalUs),
          formatPercent(row.share),
          formatCount(row.calls),
          ...[row.meanUs, row.p20Us, row.p50Us, row.p80Us].map(formatTime),
          shortLine(row.name),
        ]),
      kernels.length,
    ),
  ]
    .filter(Boolean)
    .join('\n');
}

export interface Summary {
  readonly content: Pick<Trace, 'events' | 'warnings' | 'steps'> & {
    readonly devices: DeviceSummary[];
    readonly operators: OperatorRow[];
  };
  readonly text: () => string;
  /** The file that benchmarks the operator in a row, counted from 1. */
  readonly benchmark: (row: number) => string;
}

export async function readSummary(path: string, options: TraceOptions): Promise<Summary> {
  const top = topOf(options);
  const file = await openTraceSource({ path: resolve(path), isTrusted: true });
  const trace = await file
    .read((fraction) => showProgress(`Reading… ${Math.round(100 * fraction)}%`))
    .finally(() => showProgress(''));
  const range = options.range === undefined ? undefined : rangeOf(options.range, trace);
  const selection =
    range?.selection ?? (options.step === undefined ? undefined : stepOf(options.step, trace));
  const devices = new Summariser(trace).summarise(selection);
  const tables = new OperatorTables(trace);
  const ofDevices = devices.map((_, device) => tables.of(device, selection));
  const operators = ofDevices.flatMap(({ rows }) => rows).sort(byGain);
  const { events, steps, whyNoWork } = trace;
  const warnings = [...trace.warnings, ...(range?.warnings ?? [])];
  const text = (): string =>
    [
      `${path}: ${plural(events, 'event')} over ${formatTime(trace.endUs)}${steps.length > 0 ? `, ${plural(steps.length, 'step')}` : ''}\n${warnings.map((warning) => `warning: ${warning}\n`).join('')}`,
      ...(whyNoWork === undefined
        ? devices.map((device, i) => printDevice(device, top) + printOperators(ofDevices[i], operators, top))
        : [`${whyNoWork}\n`]),
    ].join('\n');
  const said = whyNoWork === undefined ? warnings : [...warnings, whyNoWork];
  return {
    content: {
      events,
      warnings: said,
      steps: rounded(steps),
      devices: rounded(devices),
      operators: rounded(operators),
    },
    text,
    benchmark: (row) => benchmarkText(tables, operators, row),
  };
}

export async function summariseTrace(path: string, options: TraceOptions): Promise<number> {
  const row =
    options.benchmark === undefined
      ? undefined
      : numberOf('benchmark', options.benchmark, isCount, "the number of an operator's row");
  const { content, text, benchmark } = await readSummary(path, options);
  if (row !== undefined) print(benchmark(row));
  else if (options.json) for (const piece of documentPieces(content, KERNEL_LEVEL)) await printInTurn(piece);
  else print(text());
  return 0;
}
