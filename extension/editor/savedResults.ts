import { randomUUID } from 'node:crypto';
import { basename, join } from 'node:path';
import * as vscode from 'vscode';
import type { View } from '../core/protocol/panel';
import { MAX_DOCUMENT_BYTES, readDocument, writeDocument } from '../core/result/document';
import { Failure } from '../core/result/failure';
import { withoutPending, type Result } from '../core/result/result';
import { wordResult } from '../core/result/wording';
import { EXPORT_FORMATS, withoutRunning, type ExportFormat, type Sweep } from '../core/sweep/sweep';
import { isFile, readText, renderSweep, saveCopyOf, saveText } from '../engine';
import { folderOf } from './documents';
import { pickOne } from './prompts';

const FILTERS = { 'Kernel Lens results': ['json'] };

/** Asks where to save something, and suggests `name` in the workspace folder of a result's file. */
function askWhere(
  { file }: Result,
  name: string,
  options: vscode.SaveDialogOptions,
): Thenable<vscode.Uri | undefined> {
  const defaultUri = vscode.Uri.file(join(folderOf(vscode.Uri.file(file)), name));
  return vscode.window.showSaveDialog({ ...options, defaultUri });
}

/** Another scheme, such as the local disk under Remote-SSH, is written by its own provider. */
async function writeWhole(uri: vscode.Uri, text: string): Promise<void> {
  if (uri.scheme === 'file') saveText(uri.fsPath, text);
  else await vscode.workspace.fs.writeFile(uri, Buffer.from(text));
}

/** Asks for a file unless given one, and for one of its results if it has several and is no sweep. */
export async function pickSavedResult(given: vscode.Uri | undefined): Promise<View | undefined> {
  const uri = given ?? (await vscode.window.showOpenDialog({ title: 'Open Result', filters: FILTERS }))?.[0];
  if (!uri) return undefined;
  const savedIn = basename(uri.fsPath);
  const { results, sweep } = readDocument(readText(uri.fsPath, undefined, MAX_DOCUMENT_BYTES), savedIn);
  if (sweep) return { sweep: withoutRunning({ ...sweep, results }), sweepId: randomUUID(), savedIn };
  const items = results.map((result) => {
    const { title, brief } = wordResult(result);
    return { label: title, description: brief, result };
  });
  const picked = items.length === 1 ? items[0] : await pickOne(items, { title: savedIn });
  return picked && { result: withoutPending(picked.result), savedIn };
}

export async function saveResult(shown: Result): Promise<void> {
  const settled = withoutPending(shown);
  const result = { ...settled, message: wordResult(settled).headline };
  const name = `${[result.kernel, result.case ?? []]
    .flat()
    .join('-')
    .replace(/[^\w-]+/g, '_')}.json`;
  const uri = await askWhere(result, name, { title: 'Save Result', filters: FILTERS });
  if (uri) await writeWhole(uri, writeDocument({ results: [result] }));
}

const EXPORTS: Record<ExportFormat, readonly [title: string, ending: string]> = {
  csv: ['CSV', 'csv'],
  json: ['JSON', 'json'],
  markdown: ['Markdown', 'md'],
  html: ['HTML report', 'html'],
};

/** Asks for the format unless given one. A running sweep is exported as far as it has come. */
export async function saveSweep(
  shown: Sweep | undefined,
  given: ExportFormat | undefined,
  distFolder: string,
): Promise<void> {
  const sweep = shown && withoutRunning(shown);
  const [first] = sweep?.results ?? [];
  if (!sweep || !first)
    throw new Failure('input', 'The panel shows no sweep with a finished point.', 'Run Sweep Kernel first.');
  const items = EXPORT_FORMATS.map((format) => ({ label: EXPORTS[format][0], format }));
  const format = given ?? (await pickOne(items, { title: 'Export Sweep' }))?.format;
  if (!format) return;
  const [title, ending] = EXPORTS[format];
  const name = `${first.kernel.replace(/[^\w-]+/g, '_')}-sweep.${ending}`;
  const uri = await askWhere(first, name, { title: 'Export Sweep', filters: { [title]: [ending] } });
  if (uri) await writeWhole(uri, renderSweep(sweep, format, distFolder));
}

/** A recording or a report lies in the cache, which is pruned, so keeping it takes a copy. */
export async function saveCopy(title: string, path: string | undefined, result: Result): Promise<void> {
  if (path === undefined) return;
  if (!isFile(path)) throw new Failure('input', `${path} is not on this machine any more.`, 'Run it again.');
  const uri = await askWhere(result, basename(path), { title });
  if (uri?.scheme === 'file') saveCopyOf(path, uri.fsPath);
  else if (uri) await vscode.workspace.fs.copy(vscode.Uri.file(path), uri, { overwrite: true });
}
