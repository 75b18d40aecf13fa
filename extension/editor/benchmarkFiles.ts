import * as vscode from 'vscode';
import { groupBy } from '../core/aggregation';
import { Failure } from '../core/result/failure';
import type { Parts } from './commands';
import { folderOf } from './documents';
import { openBenchmarksIn } from './workspaceKernels';

/** Benchmarks every kernel of these files. Workspace folders take turns, since each has its own settings. */
export async function benchmarkFiles(
  { sweeps, panel }: Pick<Parts, 'sweeps' | 'panel'>,
  uris: readonly vscode.Uri[],
): Promise<void> {
  const documents = await Promise.all(uris.map(async (uri) => vscode.workspace.openTextDocument(uri)));
  const all = documents.flatMap(openBenchmarksIn);
  if (all.length === 0)
    throw new Failure('input', 'There is no kernel here.', 'Open a file that defines one.');
  for (const together of groupBy(all, ({ document }) => folderOf(document.uri)).values()) {
    await sweeps.run(together, true);
    if (panel.view.sweep?.state !== 'finished') return;
  }
}
