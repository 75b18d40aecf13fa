import { resolve } from 'node:path';
import { sum } from '../core/aggregation';
import { documentPieces } from '../core/result/document';
import { capitalised, plural } from '../core/result/format';
import { compare } from '../core/trace/difference/comparison';
import {
  pairOf,
  type Change,
  type Difference,
  type Pair,
  type Row,
} from '../core/trace/difference/difference';
import { findSteps } from '../core/trace/difference/stepChoice';
import {
  callsText,
  comparedText,
  headlineOf,
  isChange,
  oneLine,
  remarkOn,
  signedTime,
  timeText,
  titleOf,
  totalsText,
  UNITS,
  variationText,
} from '../core/trace/difference/wording';
import { readBoth } from '../engine';
import { print, printInTurn, showProgress } from './output';
import { table } from './printing';
import type { TraceOptions } from './trace';
import { topOf } from './traceText';

/** How deep a row lies in the JSON: `otherDevices[].rows[]`. */
const ROW_LEVEL = 4;
const MAX_IDLE_SOURCES = 5;
/** The host's part in the idle time is listed if that time changed by this share of the whole change. */
const IDLE_SHARE = 0.1;

/** `--step 3` is that step of both traces, and `--step 5:3` is 5 of the new one and 3 of the old. */
function stepsOf(text: string | undefined): Pair<string | undefined> {
  const [, newer = text, older = text] = /^([^:]+):([^:]+)$/.exec(text ?? '') ?? [];
  return { old: older, new: newer };
}

function rowLines(row: Row): string[][] {
  const remark = row.kind === 'idle' ? '' : remarkOn(row);
  const figures = [
    signedTime(row.deltaUs),
    timeText(row.old),
    timeText(row.new),
    callsText(row.old),
    callsText(row.new),
  ];
  return [[...figures, titleOf(row)], ...(remark ? [[...figures.map(() => ''), `  ${remark}`]] : [])];
}

function restLine(rest: readonly Change[], noun: string, columns: number): string[][] {
  const change = signedTime(sum(rest.map(({ deltaUs }) => deltaUs)));
  return rest.length > 0 ? [[change, ...Array<string>(columns - 2).fill(''), plural(rest.length, noun)]] : [];
}

function rowTable({ rows, totalUs, basis }: Difference, top: number): string {
  const header = ['Change', 'Old', 'New', 'Old calls', 'New calls', ''];
  const shown = rows
    .slice(0, top)
    .filter((row) => isChange(row.deltaUs) || isChange(row.new.gpuUs - row.old.gpuUs));
  const rest = rows.filter((row) => !shown.includes(row));
  if (shown.length === 0) return '';
  const total = [
    signedTime(totalUs),
    '',
    '',
    '',
    '',
    basis === 'whole' ? 'total' : `total for ${UNITS[basis]}`,
  ];
  return table(
    [header, ...shown.flatMap(rowLines), ...restLine(rest, 'other row', header.length), total],
    '  ',
  );
}

function idleTable({ idleSources, totals, totalUs }: Difference, top: number): string {
  if (!isChange(totals.idleUs) || Math.abs(totals.idleUs) < IDLE_SHARE * Math.abs(totalUs)) return '';
  const header = ['Idle', 'Old', 'New', 'While the host was in'];
  const shown = idleSources
    .slice(0, Math.min(top, MAX_IDLE_SOURCES))
    .filter(({ deltaUs }) => isChange(deltaUs));
  const lines = shown.map((each) => [
    signedTime(each.deltaUs),
    timeText(each.old),
    timeText(each.new),
    oneLine(each.name),
  ]);
  return table(
    [header, ...lines, ...restLine(idleSources.slice(shown.length), 'other', header.length)],
    '  ',
  );
}

function printDifference(
  difference: Difference,
  paths: Pair<string>,
  warnings: readonly string[],
  top: number,
): string[] {
  const { basis, notes } = difference;
  const totals = totalsText(difference);
  const sides = (['new', 'old'] as const).map((side) => [
    capitalised(side),
    paths[side],
    comparedText(difference[side], basis),
  ]);
  const remarks = [variationText(difference), ...notes, ...(totals ? [`In all: ${totals}.`] : [])];
  return [
    `${headlineOf(difference)}\n${warnings.map((warning) => `warning: ${warning}\n`).join('')}`,
    table(sides, '  ') + remarks.map((remark) => `  ${remark}\n`).join(''),
    rowTable(difference, top),
    idleTable(difference, top),
  ];
}

export async function compareTraces(newer: string, older: string, options: TraceOptions): Promise<number> {
  const top = topOf(options);
  const paths = { old: older, new: newer };
  const traces = await readBoth(
    pairOf((side) => ({ path: resolve(paths[side]), isTrusted: true })),
    (fraction) => showProgress(`Reading… ${Math.round(100 * fraction)}%`),
  ).finally(() => showProgress(''));
  const { devices, warnings } = compare(traces, findSteps(traces, stepsOf(options.step)));
  const [{ difference }, ...rest] = devices;
  const otherDevices = rest.map((device) => device.difference);
  if (options.json) {
    for (const piece of documentPieces({ files: paths, warnings, difference, otherDevices }, ROW_LEVEL))
      await printInTurn(piece);
    return 0;
  }
  const others = otherDevices.map((other) => `${oneLine(other.new.device)}: ${headlineOf(other)}\n`);
  print([...printDifference(difference, paths, warnings, top), ...others].filter(Boolean).join('\n'));
  return 0;
}
