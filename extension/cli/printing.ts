import { relative } from 'node:path';
import type { Diagnostic, Result } from '../core/result/result';
import { setupHeadline, type SetupItem } from '../core/result/setup';
import { wordResult } from '../core/result/wording';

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
