// Writes a sweep point's values, or a tuning's winners, into the user's files.
import * as vscode from 'vscode';
import { groupBy } from '../core/aggregation';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { annotationEdits } from '../core/tuning/applying/annotationEdits';
import { placeEdits, type FileEdit } from '../core/tuning/applying/edits';
import { findBenchmark, reveal, uriOf } from './documents';
import { isCurrent, type Shown } from './results';

/** Makes the edits as one change that can be undone, and shows the first. They must be for the current texts. */
export async function applyFileEdits(edits: readonly FileEdit[]): Promise<void> {
  const change = new vscode.WorkspaceEdit();
  let first: { uri: vscode.Uri; line: number } | undefined;
  for (const [file, own] of groupBy(edits, (edit) => edit.file)) {
    const document = await vscode.workspace.openTextDocument(uriOf(file));
    for (const { start, end, text } of placeEdits(document.getText(), own)) {
      const range = new vscode.Range(document.positionAt(start), document.positionAt(end));
      change.replace(document.uri, range, text);
      first ??= { uri: document.uri, line: range.start.line + 1 };
    }
  }
  if (!first) return;
  if (!(await vscode.workspace.applyEdit(change)))
    throw new Failure('input', 'The values could not be written.', 'Check that the file can be edited.');
  await reveal(first.uri, first.line);
}

/** A kernel without a launch also gets the one that was found for the point. */
export async function useValues(address: Address, point: Shown, values: readonly string[]): Promise<void> {
  const { document, benchmark } = await findBenchmark(address);
  const { inference, capture } = point.result ?? {};
  const found = benchmark.case.launch ? undefined : (inference?.annotation ?? capture?.annotation);
  if (found !== undefined && !isCurrent(point, document, benchmark.kernel))
    throw new Failure('input', 'The kernel has changed since its launch was found.', 'Sweep it again.');
  const edits = annotationEdits(benchmark, values, found);
  if (edits.length > 0) await applyFileEdits(edits);
  else await reveal(document.uri, benchmark.source.lines.lineOf(benchmark.kernel.start));
}
