// What a page gets of a table of operators: a bounded number of rows, and which of them can be benchmarked.
import { functionName } from '../kernelNames';
import { nameOf, type Trace } from '../model';
import { cutText } from '../viewing/labels';
import type { BenchmarkPlan } from './benchmark/plan';
import type { OperatorRow, OperatorTable, OperatorTables } from './table';

export interface PageRow extends OperatorRow {
  readonly benchmark: BenchmarkPlan['kind'];
  /** For each of `kernels`, its function's name and one of its slices. */
  readonly launches: readonly { readonly name: string; readonly slice: number }[];
}

export interface PageTable extends OperatorTable {
  readonly rows: readonly PageRow[];
  /** How many rows are left out. */
  readonly moreRows: number;
}

/** Of the rows with a limit, and again of those without. */
const MAX_ROWS = 500;
const MAX_NAME_LENGTH = 200;

export function tableForPage(trace: Trace, tables: OperatorTables, table: OperatorTable): PageTable {
  const kept = [true, false].flatMap((hasLimit) =>
    table.rows.filter(({ limitUs }) => (limitUs !== undefined) === hasLimit).slice(0, MAX_ROWS),
  );
  const rows = kept.map((row) => ({
    ...row,
    name: cutText(row.name, MAX_NAME_LENGTH),
    benchmark: tables.planOf(row).kind,
    launches: [...tables.groupOf(row).work.values()]
      .slice(0, row.kernels.length)
      .map((slice) => ({ name: functionName(nameOf(trace, slice)).slice(0, MAX_NAME_LENGTH), slice })),
  }));
  return {
    ...table,
    gpu: table.gpu?.slice(0, MAX_NAME_LENGTH),
    rows,
    moreRows: table.rows.length - rows.length,
  };
}
