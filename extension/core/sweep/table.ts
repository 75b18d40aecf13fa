import { formatNumber, formatPercent, formatPreciseTime, plural } from '../result/format';
import type { Result, Variable } from '../result/result';
import { precisionText } from '../result/output';
import { flawOf, timeText, verdictText, wordResult } from '../result/wording';
import type { Roofline, Source } from '../roofline/roofline';
import { shareOf } from '../roofline/wording';
import { hasRates, isSound, kernelsOf, rankOf, timeUs, valueAt } from './points';
import { resourcesOf } from './resources';
import type { Sweep } from './sweep';
import { speedupOf, speedupText, type TextTable } from './wording';

export interface Column {
  /** Unlike the label, the id is unique and stays the same while points come in. */
  readonly id: string;
  readonly label: string;
  readonly isNumeric: boolean;
  readonly text: (result: Result) => string;
  /** The value to sort by. A time that does not count has none, so that it cannot come first. */
  readonly value: (result: Result) => Variable | undefined;
}

function numeric(
  label: string,
  value: (result: Result) => number | undefined,
  format: (value: number, result: Result) => string,
): Column {
  const text = (result: Result): string => {
    const known = value(result);
    return known === undefined ? '' : format(known, result);
  };
  return { id: label, label, isNumeric: true, value, text };
}

function rate(read: (roofline: Roofline) => number | undefined): (result: Result) => number | undefined {
  return (result) => (result.roofline && hasRates(result) ? read(result.roofline) : undefined);
}

function rateCell(value: number, source: Source = 'declared'): string {
  return formatNumber(value) + { declared: '', counted: ' (counted)', estimated: ' (est.)' }[source];
}

/** The time, with a mark if it does not count, since the verdict may be out of sight in a narrow table. */
function timeCell(result: Result): string {
  if (!result.timing) return result.status === 'failed' ? 'failed' : '';
  return (isSound(result) ? '' : '✗ ') + timeText(result.timing);
}

function spreadText({ timing }: Result): string {
  if (!timing) return '';
  const [low = '', high = ''] = [timing.p20Us, timing.p80Us].map((us) =>
    formatPreciseTime(us, timing.medianUs),
  );
  return `${low.replace(/ .*/, '')}–${high}`;
}

/** A point's rank and checks, or what is wrong with it. */
export function pointVerdict(result: Result): string {
  const { status, problem, memcheck, output, warnings, reference, baseline } = result;
  if (status === 'not-timed' && result.resources)
    return ['not timed', ...(warnings.length > 0 ? [plural(warnings.length, 'warning')] : [])].join(' · ');
  if (status !== 'ok') {
    const cause = (problem?.cause ?? result.message).split('\n')[0] ?? '';
    return wordResult(result).brief + (cause && `: ${cause}`);
  }
  return [
    flawOf(result) ?? rankOf(result),
    output.verdict === 'match' && 'output matches',
    output.verdict === 'unchecked' &&
      baseline &&
      (baseline.output?.verdict === 'match' ? 'matches the start' : 'not comparable with the start'),
    precisionText(output),
    reference?.problem && 'reference failed',
    memcheck.verdict !== 'skipped' && verdictText(memcheck),
    warnings.length > 0 && plural(warnings.length, 'warning'),
  ]
    .filter(Boolean)
    .join(' · ');
}

const RANK_ORDER = { best: 0, fastest: 1, tie: 2 };

function verdictOrder(result: Result): number {
  const rank = rankOf(result);
  return rank ? RANK_ORDER[rank] : isSound(result) ? 3 : result.status === 'ok' ? 4 : 5;
}

/** The columns that have something to show. Cells are worded on demand, since a page shows few of them. */
export function pointTable(sweep: Sweep): Column[] {
  const { titles, titleOf } = kernelsOf(sweep);
  const kernel: Column = { id: 'Kernel', label: 'Kernel', isNumeric: false, text: titleOf, value: titleOf };
  const axes = sweep.axes.map(({ name, values }): Column => ({
    id: `axis ${name}`,
    label: name,
    isNumeric: values.every((value) => typeof value === 'number'),
    text: (result) => String(valueAt(result, name) ?? ''),
    value: (result) => valueAt(result, name),
  }));
  const resources = resourcesOf(sweep).map(({ label, of, format }) =>
    numeric(label, of, (value) => format(value)),
  );
  const columns: Column[] = [
    ...(titles.length > 1 ? [kernel] : []),
    ...axes,
    {
      ...numeric('Time', (result) => (isSound(result) ? timeUs(result) : undefined), String),
      text: timeCell,
    },
    numeric(
      'p20–p80',
      (result) => (result.timing && hasRates(result) ? result.timing.p80Us - result.timing.p20Us : undefined),
      (_, result) => spreadText(result),
    ),
    numeric(
      'GB/s',
      rate(({ gbps }) => gbps),
      (gbps, { roofline }) => rateCell(gbps, roofline?.bytesFrom),
    ),
    // A kernel without arithmetic has no column of zeros.
    numeric(
      'TFLOP/s',
      rate(({ tflops }) => (tflops === 0 ? undefined : tflops)),
      (tflops, { roofline }) => rateCell(tflops, roofline?.flopsFrom),
    ),
    numeric('Of limit', rate(shareOf), formatPercent),
    numeric('vs reference', speedupOf, (_, result) => speedupText(result)),
    ...(resources.length > 0
      ? resources
      : [numeric('Registers', (result) => result.resources?.registers, String)]),
    { id: 'Verdict', label: 'Verdict', isNumeric: false, text: pointVerdict, value: verdictOrder },
  ];
  return columns.filter(
    ({ id, text }) => sweep.results.some(text) && !(id === 'Time' && resources.length > 0),
  );
}

/** The results' indices, sorted by a column. Results without a value come last in either direction. */
export function sortedIndices(results: readonly Result[], column: Column, isDescending: boolean): number[] {
  const values = results.map(column.value);
  return [...results.keys()].sort((i, j) => {
    const [a, b] = [values[i], values[j]];
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    const order = typeof a === 'number' && typeof b === 'number' ? a - b : String(a).localeCompare(String(b));
    return isDescending ? -order : order;
  });
}

export function pointRows(sweep: Sweep): TextTable {
  const columns = pointTable(sweep);
  return {
    header: columns.map(({ label }) => label),
    rows: sweep.results.map((result) => columns.map(({ text }) => text(result))),
  };
}
