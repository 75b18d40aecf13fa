// The table of a trace's operators in the terminal.
import { Failure } from '../core/result/failure';
import { formatCount } from '../core/result/format';
import { findGeneratedSource, inductorCache } from '../core/trace/operators/benchmark/generatedSource';
import { noBenchmark } from '../core/trace/operators/benchmark/plan';
import type { OperatorRow, OperatorTable, OperatorTables } from '../core/trace/operators/table';
import {
  boundText,
  LIMITED_COLUMNS,
  operatorsHeadline,
  shortName,
  UNLIMITED_COLUMNS,
  withoutRepeats,
  type Column,
} from '../core/trace/operators/wording';
import { readText } from '../engine';
import { table } from './printing';
import { inOneLine, shortLine } from './traceText';

const MAX_NAME_LENGTH = 60;
const MAX_SHAPES_LENGTH = 80;

/** `all` has the rows of every device. A row's place in it is the number that `--benchmark` takes. */
export function printOperators(
  operators: OperatorTable | undefined,
  all: readonly OperatorRow[],
  top: number,
): string {
  if (!operators?.rows.length) return '';
  const numbers = new Map(all.map((row, i) => [row, i + 1]));
  const block = (rows: readonly OperatorRow[], columns: readonly Column[], last: string): string => {
    if (rows.length === 0) return '';
    const known = columns.filter(({ value }) => rows.some((row) => value(row) !== undefined));
    const lines = rows
      .slice(0, top)
      .map((row) => [
        String(numbers.get(row)),
        ...known.map(({ text }) => text(row)),
        boundText(row),
        `${shortLine(shortName(row.name), MAX_NAME_LENGTH)} ${shortLine(withoutRepeats(row.shapes), MAX_SHAPES_LENGTH)}${row.layout ? ` (${withoutRepeats(row.layout)})` : ''}`,
      ]);
    const more = rows.length > top ? `  and ${formatCount(rows.length - top)} more\n` : '';
    return `\n${table([['#', ...known.map(({ label }) => label), last, 'Operator'], ...lines], '  ')}${more}`;
  };
  const having = (hasLimit: boolean): OperatorRow[] =>
    operators.rows.filter(({ limitUs }) => (limitUs !== undefined) === hasLimit);
  return [
    `\n  ${inOneLine(operatorsHeadline(operators))}\n`,
    block(having(true), LIMITED_COLUMNS, 'Bound by'),
    block(having(false), UNLIMITED_COLUMNS, 'No limit'),
  ].join('');
}

/** For a kernel that `torch.compile` generated, it is a copy of the generated file. */
export function benchmarkText(tables: OperatorTables, all: readonly OperatorRow[], number: number): string {
  const row = all[number - 1];
  if (!row)
    throw new Failure(
      'input',
      `The table of operators has no row ${formatCount(number)}.`,
      all.length > 0
        ? `Choose from 1 to ${formatCount(all.length)}.`
        : "Record the trace with PyTorch's profiler.",
    );
  const plan = tables.planOf(row);
  if (plan.kind === 'none') throw noBenchmark(plan.reason);
  if (plan.kind === 'file') return plan.text;
  return readText(findGeneratedSource(plan.recordedPath, inductorCache(process.env), readText).path);
}
