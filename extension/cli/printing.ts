import { relative } from 'node:path';
import type { Table } from '../core/call/wording';
import { wordOffer, type Offer, type ProgramOffer } from '../core/capture/offers';
import { baselineName, baselineRows } from '../core/compare/baselineWording';
import { profileMethod, profileReadings } from '../core/profile/wording';
import { intervalText, quantileRows, type Row } from '../core/result/details';
import { checksOf, diagnosticsOf, type Diagnostic, type Result } from '../core/result/result';
import { sectionsOf, type Section } from '../core/result/sections';
import { setupHeadline, type SetupItem } from '../core/result/setup';
import { comparedText, flawOf, wordResult } from '../core/result/wording';

export function shortPath(path: string): string {
  const short = relative(process.cwd(), path);
  return short.startsWith('..') ? path : short;
}

/** Names from the user's files must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function table(rows: readonly (readonly string[])[], indent = ''): string {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  return rows
    .map(
      (row) =>
        `${indent}${row
          .map((cell, column) => cell.padEnd(widths[column] ?? 0))
          .join('  ')
          .trimEnd()}\n`,
    )
    .join('');
}

export function printDiagnostic({ file, line, column, severity, source, message }: Diagnostic): string {
  return `${shortPath(file)}:${line}${column ? `:${column}` : ''}: ${severity}: ${message} [${source}]`;
}

function printTable({ header, rows, note }: Table): string {
  return table(rows.length > 0 ? [header, ...rows] : [], '  ') + (note && `  ${note}\n`);
}

function printBaseline(result: Result): string {
  const { baseline } = result;
  if (!baseline || flawOf(result)) return '';
  const { changes, notes, problem, output } = baseline;
  const rows = [
    ...baselineRows(baseline),
    ...changes.map((change) => [change.name, `${change.old} → ${change.new}`]),
  ];
  const lines = [
    ...(problem ? [`${problem.cause} ${problem.remedy}`] : []),
    ...(output?.compared ?? [])
      .filter(({ first }) => first)
      .map((each) => comparedText(each, 'the baseline')),
    ...notes,
  ];
  return `  Against ${baselineName(baseline)}:\n${table(rows, '    ')}${lines.map((line) => `    ${line}\n`).join('')}`;
}

function printProfile(result: Result): string {
  const { profile } = result;
  if (!profile) return '';
  const { reportPath, problem } = profile;
  const isFromCounts = profile.from === 'counts';
  const rows = profileReadings(result).flatMap(({ label, value, sentence, isSuspect }) => [
    [isSuspect ? '!' : ' ', label, value],
    ['', '', sentence],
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

/** A word as a shell takes it. */
const shellWord = (word: string): string =>
  /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** A path that begins with a dash, or a program's without a folder, would be taken for something else. */
const pathWord = (path: string, isProgram = false): string =>
  shortPath(path).replace(isProgram ? /^(?!\/)/ : /^(?=-)/, './');

function offerWords(offer: ProgramOffer): string[] {
  switch (offer.kind) {
    case 'last-command':
      return ['--last-command'];
    case 'main':
      return ['--main', pathWord(offer.file)];
    case 'executable':
      return ['--', pathWord(offer.file, true)];
    case 'python':
    case 'caller':
      return [
        '--',
        ...offer.command.map((word, i) => (word.startsWith('/') ? pathWord(word, i === 0) : word)),
      ];
  }
}

function offerLines(offer: Offer, { file, kernel }: Result): string[] {
  const { action, reason, shown } = wordOffer(offer, shortPath);
  const lines =
    offer.kind === 'wrapper'
      ? shown.split('\n')
      : [
          ['kernel-lens', 'capture', pathWord(file), '--kernel', kernel, ...offerWords(offer)]
            .map(shellWord)
            .join(' '),
        ];
  const title = offer.kind === 'last-command' ? `${action}, \`${shown}\`` : action;
  return [`${title}. ${reason}`, ...lines.map((line) => `  ${line}`)];
}

/** Lists a template's instances, unless its only one is in use. */
function instanceLines({ inference }: Result): string[] {
  const { instance, instances = [] } = inference ?? {};
  if (instances.length <= (instance === undefined ? 0 : 1)) return [];
  return [
    'Instances, for --instance:',
    ...instances.map((each, i) => `${String(i + 1).padStart(4)}  ${each}`),
  ];
}

/** `filter` picks among a call's kernels. */
export function printResult(result: Result, filter = ''): string {
  const { timing, call, suggestion, inference } = result;
  const site = inference?.site ? ` from ${shortPath(inference.site.file)}:${inference.site.line}` : '';
  const { title, headline } = wordResult(result);
  const sections = sectionsOf(result, filter)
    // Of a kernel that was never compiled, the machine explains nothing.
    .filter(({ name }) => name !== 'machine' || (result.resources ?? call))
    .toSorted((a, b) => FIRST_SECTIONS.indexOf(b.name) - FIRST_SECTIONS.indexOf(a.name));
  const rows = [...(timing ? [['Median (95%)', intervalText(timing)]] : []), ...sections.flatMap(rowsOf)];
  const quantiles = timing && timing.belowUs === undefined ? quantileRows(timing) : [];
  const notes = [
    ...diagnosticsOf(result).map(printDiagnostic),
    ...checksOf(result).flatMap(({ tool, findings, isCertain }) =>
      (inference && !isCertain ? findings : []).map(
        ({ file, line, message }) =>
          `${tool}, under the inferred launch: ${message} (${shortPath(file)}, line ${line})`,
      ),
    ),
    ...(result.output.compared ?? []).map((compared) => comparedText(compared)),
    ...checksOf(result).flatMap(({ tool, verdict, problem }) =>
      problem ? [`${tool} ${verdict}: ${problem.cause} ${problem.remedy}`] : [],
    ),
    ...(result.trace
      ? [
          `trace: ${result.trace.path ?? ''}${result.trace.problem ? `${result.trace.problem.cause} ${result.trace.problem.remedy}` : ''}`,
        ]
      : []),
    ...(call?.profileProblem
      ? [`no kernel table: ${call.profileProblem.cause} ${call.profileProblem.remedy}`]
      : []),
    ...result.warnings.map(({ message, remedy }) => `warning: ${message} ${remedy}`),
    ...(result.history?.problem
      ? [`warning: ${result.history.problem.cause} ${result.history.problem.remedy}`]
      : []),
    ...(inference?.annotation ? [`Inferred${site}:`, ...inference.annotation.split('\n')] : []),
    ...(result.capture?.annotation ? ['Captured:', ...result.capture.annotation.split('\n')] : []),
    ...(inference?.assumptions ?? []).map((assumption) => `assumed: ${assumption}`),
    ...instanceLines(result),
    ...(result.offers ?? []).flatMap((offer) => offerLines(offer, result)),
    ...(suggestion && !inference?.annotation
      ? [
          `${result.offers ? 'Or start' : 'Start'} from this, and correct the sizes:`,
          ...suggestion.split('\n'),
        ]
      : []),
  ];
  const blocks = [
    `${title} (${shortPath(result.file)}:${result.line})\n  ${headline}\n`,
    quantiles.length > 0
      ? table([quantiles.map(([label]) => label), quantiles.map(([, value]) => value)], '  ')
      : '',
    printBaseline(result),
    table(rows, '  '),
    printProfile(result),
    ...sections.map(printLineNotes),
    ...sections.map(({ lineTable, isDetail }) => (lineTable && !isDetail ? printTable(lineTable) : '')),
    ...sections.map((section) => (section.table ? printTable(section.table) : '')),
    notes.map((note) => `  ${note}\n`).join(''),
  ];
  return `${blocks.filter(Boolean).join('\n')}\n`;
}

export function printSummary(results: readonly Result[]): string {
  return table(results.map(wordResult).map(({ title, brief }) => [title, brief]));
}

export function printSetup(items: readonly SetupItem[]): string {
  const rows = items.flatMap(({ name, status, detail, remedy }) => [
    [name, status, detail],
    ...(remedy ? [['', '', remedy]] : []),
  ]);
  return `${table(rows)}\n${setupHeadline(items)}\n`;
}

/** Empty if none was timed. */
export function printWaits(waits: readonly SetupItem[]): string {
  if (waits.length === 0) return '';
  const rows = waits.flatMap(({ name, detail, remedy }) => [
    [name, detail],
    ...(remedy ? [['', remedy]] : []),
  ]);
  const isRight = waits.every(({ status }) => status === 'found');
  return `\n${table(rows)}\n${isRight ? 'Every wait reads' : 'Not every wait reads'} within 0.1 µs + 0.5% of its true time.\n`;
}
