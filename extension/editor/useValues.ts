// Writes a sweep point's values into its kernel's annotation.
import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import type { Span } from '../core/source/tokens';
import { editsFor } from '../core/sweep/pointValues';
import type { Benchmark } from '../engine';
import { findBenchmark, reveal, type OpenBenchmark } from './documents';
import { isCurrent, type Shown } from './results';

function rangeOf({ source }: Benchmark, span: Span): vscode.Range {
  const { line, column, endLine, endColumn } = source.lines.rangeOf(span);
  return new vscode.Range(line - 1, column - 1, endLine - 1, endColumn - 1);
}

function insertAbove(
  edit: vscode.WorkspaceEdit,
  { document, benchmark }: OpenBenchmark,
  lines: readonly string[],
): void {
  const line = benchmark.source.lines.lineOf(benchmark.kernel.annotatedAt ?? benchmark.kernel.start) - 1;
  const { text, firstNonWhitespaceCharacterIndex } = document.lineAt(line);
  const indent = text.slice(0, firstNonWhitespaceCharacterIndex);
  edit.insert(document.uri, new vscode.Position(line, 0), lines.map((each) => `${indent}${each}\n`).join(''));
}

async function apply(edit: vscode.WorkspaceEdit): Promise<void> {
  if (!(await vscode.workspace.applyEdit(edit)))
    throw new Failure('input', 'The annotation could not be changed.', 'Check that its file can be edited.');
}

/** A kernel without a launch first gets the one that was found for the point. */
async function withLaunchWritten(address: Address, point: Shown): Promise<OpenBenchmark> {
  const opened = await findBenchmark(address);
  const annotation = point.result?.inference?.annotation ?? point.result?.capture?.annotation;
  if (opened.benchmark.case.launch || annotation === undefined) return opened;
  if (!isCurrent(point, opened.document, opened.benchmark.kernel))
    throw new Failure('input', 'The kernel has changed since its launch was found.', 'Sweep it again.');
  const edit = new vscode.WorkspaceEdit();
  insertAbove(edit, opened, annotation.split('\n'));
  await apply(edit);
  return findBenchmark(address);
}

export async function useValues(address: Address, point: Shown, values: readonly string[]): Promise<void> {
  const opened = await withLaunchWritten(address, point);
  const { document, benchmark } = opened;
  const marker = `${benchmark.source.backend.lineComment} @bench${address.case === undefined ? '' : `[${address.case}]`}`;
  const edit = new vscode.WorkspaceEdit();
  const { replaced, added } = editsFor(values, benchmark);
  for (const each of replaced) edit.replace(document.uri, rangeOf(benchmark, each), each.text);
  if (added.length > 0)
    insertAbove(
      edit,
      opened,
      added.map((each) => `${marker} ${each}`),
    );
  await apply(edit);
  await reveal(document.uri, benchmark.source.lines.lineOf(replaced[0]?.start ?? benchmark.kernel.start));
}
