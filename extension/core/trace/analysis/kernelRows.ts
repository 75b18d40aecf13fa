// The rows of a device's table of kernels.
import { ascending, quantile } from '../../statistics/quantiles';
import { CLASSES, type WorkClass } from '../kernelNames';
import { endOf, type TimeRange, type Trace } from '../model';
import { shownNames } from '../shownNames';

export interface KernelRow {
  readonly name: string;
  readonly fullName: string;
  readonly class: WorkClass;
  readonly calls: number;
  /** The time within the range. The other times are of whole calls. */
  readonly totalUs: number;
  readonly meanUs: number;
  readonly p20Us: number;
  readonly p50Us: number;
  readonly p80Us: number;
  readonly maxUs: number;
  /** The row's share of the total of all rows. */
  readonly share: number;
}

export function kernelRows(trace: Trace, work: Uint32Array, range: TimeRange): KernelRow[] {
  const byName = new Map<number, { slice: number; totalUs: number; durations: number[] }>();
  let allUs = 0;
  for (const slice of work) {
    const row = byName.get(trace.name[slice]!) ?? { slice, totalUs: 0, durations: [] };
    byName.set(trace.name[slice]!, row);
    const insideUs =
      Math.min(endOf(trace, slice), range.endUs) - Math.max(trace.startUs[slice]!, range.startUs);
    row.totalUs += insideUs;
    allUs += insideUs;
    row.durations.push(trace.durationUs[slice]!);
  }
  const shownName = shownNames(trace);
  const rows = [...byName].map(([name, { slice, totalUs, durations }]): KernelRow => {
    const fullName = trace.names[name] ?? '';
    const sorted = ascending(durations);
    return {
      name: shownName(name),
      fullName,
      class: CLASSES[trace.workClass[slice]! - 1] ?? 'other',
      calls: durations.length,
      totalUs,
      meanUs: durations.reduce((sum, us) => sum + us) / durations.length,
      p20Us: quantile(sorted, 0.2),
      p50Us: quantile(sorted, 0.5),
      p80Us: quantile(sorted, 0.8),
      maxUs: quantile(sorted, 1),
      share: allUs > 0 ? totalUs / allUs : 0,
    };
  });
  return rows.sort((a, b) => b.totalUs - a.totalUs);
}

/** In real traces, all the kernels' names together are far shorter than this. */
const MAX_SENT_CHARACTERS = 2_000_000;
const CUT_NAME_LENGTH = 200;

/** Rows are copied to the page, so past a total length, the full names of the rows with less time are cut. */
export function rowsForPage(rows: readonly KernelRow[]): KernelRow[] {
  let characters = 0;
  return rows.map((row) => {
    characters += row.fullName.length;
    return characters <= MAX_SENT_CHARACTERS || row.fullName.length <= CUT_NAME_LENGTH
      ? row
      : { ...row, fullName: `${row.fullName.slice(0, CUT_NAME_LENGTH)}…` };
  });
}
