// A result as the terminal prints it: a few rows that answer at a glance, or with `--verbose` all that is known.
import type { Table } from '../core/call/wording';
import { baselineName, baselineRows } from '../core/compare/baselineWording';
import { profileMethod, profileReadings } from '../core/profile/wording';
import { intervalText, quantileRows, type Row } from '../core/result/details';
import { isWrong } from '../core/result/output';
import type { Baseline, Result } from '../core/result/result';
import { sectionsOf, type Section } from '../core/result/sections';
import { withShortTypes } from '../core/result/shortTypes';
import { comparedText, flawOf, wordResult } from '../core/result/wording';
import { briefRows } from './briefRows';
import { shortPath, table } from './printing';
import { notesOf } from './resultNotes';

const MAX_BRIEF_TABLE_ROWS = 5;

export interface Layout {
  readonly isVerbose?: boolean;
  /** Picks among a call's kernels. */
  readonly filter?: string;
}

const indented = (lines: readonly string[]): string => lines.map((line) => `  ${line}\n`).join('');

/** Why a comparison is missing or cannot be taken at face value. */
function baselineNotes({ problem, output, notes }: Baseline): string[] {
  return [
    ...(problem ? [`${problem.cause} ${problem.remedy}`] : []),
    ...(output?.compared ?? []).filter(isWrong).map((each) => comparedText(each, 'the baseline')),
    ...notes,
  ];
}

function printTable({ header, rows, note }: Table): string {
  return table(rows.length > 0 ? [header, ...rows] : [], '  ') + (note && `  ${note}\n`);
}

function printBaseline(result: Result): string {
  const { baseline } = result;
  if (!baseline || flawOf(result)) return '';
  const rows = [
    ...baselineRows(baseline),
    ...baseline.changes.map((change) => [change.name, `${change.old} → ${change.new}`]),
  ];
  const lines = baselineNotes(baseline);
  return `  Against ${baselineName(baseline)}:\n${table(rows, '    ')}${lines.map((line) => `    ${line}\n`).join('')}`;
}

/** Without `isVerbose`, only a suspect reading is explained. */
function printProfile(result: Result, isVerbose: boolean): string {
  const { profile } = result;
  if (!profile) return '';
  const { reportPath, problem } = profile;
  const isFromCounts = profile.from === 'counts';
  const rows = profileReadings(result).flatMap(({ label, value, sentence, isSuspect }) => [
    [isSuspect ? '!' : ' ', label, value],
    ...(isSuspect || isVerbose ? [['', '', sentence]] : []),
  ]);
  const notes = [
    ...(isFromCounts ? profileMethod(profile) : []),
    ...(problem ? [`${problem.cause} ${problem.remedy}`] : []),
    ...(reportPath === undefined ? [] : [`Report: ${shortPath(reportPath)}`]),
  ];
  const title = `Profile, ${isFromCounts ? 'from the counts' : 'with the caches flushed'}`;
  return `  ${title}:\n${table(rows, '  ')}${notes.map((note) => `    ${note}\n`).join('')}`;
}

/** A remedy that an earlier line has is not repeated. */
function printLineNotes({ title, lineNotes = [] }: Section): string {
  const allAdvice = lineNotes.flatMap(({ advice }) => advice);
  const lines = lineNotes.flatMap(({ file, line, brief, advice }) => [
    `${shortPath(file)}:${line}: ${brief}`,
    ...advice.map((each) => {
      const isFirst = allAdvice.find(({ remedy }) => remedy === each.remedy) === each;
      return `  ${each.sentence}${isFirst ? ` ${each.remedy}` : ''}`;
    }),
  ]);
  return lines.length > 0 ? `  ${title}:\n${lines.map((line) => `    ${line}\n`).join('')}` : '';
}

/** The sections whose rows come before the others'. The last one listed is printed first. */
const FIRST_SECTIONS = ['launch', 'method'];

function rowsOf({ code, site, rows = [], repeated = [] }: Section): Row[] {
  return [
    ...(code === undefined ? [] : [['Launch', code] as const]),
    ...(site ? [['Captured at', `${shortPath(site.file)}:${site.line}`] as const] : []),
    ...rows.filter(([label]) => !repeated.includes(label)),
  ];
}

const titleOf = (result: Result): string =>
  `${wordResult(result).title} (${shortPath(result.file)}:${result.line})`;

function verboseBlocks(result: Result, filter: string): string[] {
  const { timing, call } = result;
  const sections = sectionsOf(result, filter)
    // Of a kernel that was never compiled, the machine explains nothing.
    .filter(({ name }) => name !== 'machine' || (result.resources ?? call))
    .toSorted((a, b) => FIRST_SECTIONS.indexOf(b.name) - FIRST_SECTIONS.indexOf(a.name));
  const rows = [...(timing ? [['Median (95%)', intervalText(timing)]] : []), ...sections.flatMap(rowsOf)];
  const quantiles = timing && timing.belowUs === undefined ? quantileRows(timing) : [];
  return [
    `${titleOf(result)}\n  ${wordResult(result).headline}\n`,
    quantiles.length > 0
      ? table([quantiles.map(([label]) => label), quantiles.map(([, value]) => value)], '  ')
      : '',
    printBaseline(result),
    table(rows, '  '),
    printProfile(result, true),
    ...sections.map(printLineNotes),
    ...sections.map(({ lineTable, isDetail }) => (lineTable && !isDetail ? printTable(lineTable) : '')),
    ...sections.map((section) => (section.table ? printTable(section.table) : '')),
    indented(notesOf(result, true)),
  ];
}

/**
 * The user's own scopes and the kernels that a filter asks for are printed whole. Operators are the answer only
 * when nothing was timed, and a call's only kernel adds nothing to its time.
 */
function briefTable({ name, table: whole }: Section, { timing }: Result, filter: string): string {
  if (!whole) return '';
  if (name === 'scopes' || (name === 'kernels' && filter !== '')) return printTable(whole);
  if (name === 'kernels' ? whole.rows.length < 2 : timing) return '';
  const more = whole.rows.length - MAX_BRIEF_TABLE_ROWS;
  const rest = more > 0 ? `and ${more} more, with --verbose\n  ` : '';
  return printTable({ ...whole, rows: whole.rows.slice(0, MAX_BRIEF_TABLE_ROWS), note: rest + whole.note });
}

function briefBlocks(whole: Result, filter: string): string[] {
  const result = withShortTypes(whole);
  const { timing, baseline, environment } = result;
  const sections = sectionsOf(result, filter);
  const head = timing
    ? `${titleOf(result)}${environment.gpu ? ` on ${environment.gpu.name}` : ''}\n`
    : `${titleOf(result)}\n  ${wordResult(result).headline}\n`;
  return [
    head + table(briefRows(result), '  '),
    printProfile(result, false),
    ...sections.map(printLineNotes),
    ...sections.map((section) => briefTable(section, result, filter)),
    indented([...(baseline && !flawOf(result) ? baselineNotes(baseline) : []), ...notesOf(whole, false)]),
  ];
}

export function printResult(result: Result, { isVerbose = false, filter = '' }: Layout = {}): string {
  return `${(isVerbose ? verboseBlocks : briefBlocks)(result, filter).filter(Boolean).join('\n')}\n`;
}
