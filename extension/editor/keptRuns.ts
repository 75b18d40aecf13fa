// The history in the editor: lenses after a restart, picking a run, and a run's source as a document.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import * as z from 'zod/mini';
import type { Kept } from '../core/history/record';
import { addressSchema, type Address } from '../core/protocol/panel';
import { Failure, messageOf } from '../core/result/failure';
import { benchmarksIn, isFile, readText, type History } from '../engine';
import { addressOf, hasKernels, ownerAt, plainLabel, sourceOf, unsavedBuffers, uriOf } from './documents';
import type { Entry, Results } from './results';

const SCHEME = 'kernel-lens-run';
const querySchema = z.object({ address: addressSchema, id: z.string() });

export const whenText = ({ createdAt }: Pick<Kept, 'createdAt'>): string =>
  new Date(createdAt).toLocaleString();

/** Gives a function that restores the last results of the visible files, once for each file. */
export function restorer(history: History, results: Results, log: vscode.OutputChannel): () => void {
  const seen = new WeakSet<vscode.TextDocument>();
  const lastOf = async (address: Address): Promise<Pick<Entry, 'address' | 'fingerprint' | 'result'>[]> => {
    const isWanted = ({ isAltered }: Kept): boolean => !isAltered;
    const { runs, notices } = await history.list(ownerAt(address), { isWanted });
    for (const notice of notices) log.appendLine(notice);
    const last = runs.find(isWanted);
    if (!last) return [];
    const { result } = await history.read(ownerAt(address), last.id);
    return [{ address, fingerprint: last.fingerprint, result }];
  };
  const report = (error: unknown): never[] => {
    log.appendLine(messageOf(error));
    return [];
  };
  const restore = async (document: vscode.TextDocument): Promise<void> => {
    if (!(await history.hasAny(document.uri.fsPath))) return;
    const addresses = benchmarksIn(sourceOf(document)).map((benchmark) => addressOf(document, benchmark));
    results.restore((await Promise.all(addresses.map((address) => lastOf(address).catch(report)))).flat());
  };
  return () => {
    for (const { document } of vscode.window.visibleTextEditors) {
      if (document.uri.scheme !== 'file' || seen.has(document) || !hasKernels(document)) continue;
      seen.add(document);
      restore(document).catch(report);
    }
  };
}

export function runItem(run: Kept): vscode.QuickPickItem {
  return {
    label: (run.isPinned ? '$(pinned) ' : '') + plainLabel(run.brief),
    description: [whenText(run), run.commit?.slice(0, 8)].filter(Boolean).join(' · '),
  };
}

export async function pickRun(history: History, address: Address, title: string): Promise<Kept | undefined> {
  const { runs, notices } = await history.list(ownerAt(address));
  if (runs.length === 0)
    throw new Failure(
      'input',
      [`No run of ${address.kernel} is kept.`, ...notices].join(' '),
      'Benchmark it first.',
    );
  const items = runs.map((run) => ({ ...runItem(run), run }));
  return (await vscode.window.showQuickPick(items, { title, matchOnDescription: true }))?.run;
}

export function registerKeptSources(history: History): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: async ({ path, query }) => {
      const { address, id } = querySchema.parse(JSON.parse(query));
      return (await history.readCode(ownerAt(address), id)).sources[path] ?? '';
    },
  });
}

/** Opens a diff from a kept run to the files as they are now. If several differ, it asks which. */
export async function diffSource(history: History, address: Address, id: string): Promise<void> {
  const owner = ownerAt(address);
  const [{ run }, { sources }] = await Promise.all([history.read(owner, id), history.readCode(owner, id)]);
  const unsaved = unsavedBuffers();
  const differing = Object.keys(sources).filter(
    (path) => (unsaved.has(path) || isFile(path)) && readText(path, unsaved) !== sources[path],
  );
  const items = differing.map((path) => ({ label: plainLabel(vscode.workspace.asRelativePath(path)), path }));
  const path =
    items.length > 1
      ? (await vscode.window.showQuickPick(items, { title: 'Which file?' }))?.path
      : (differing[0] ?? run.file);
  if (path === undefined) return;
  await vscode.commands.executeCommand(
    'vscode.diff',
    vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify({ address, id }) }),
    uriOf(path),
    `${basename(path)} (${whenText(run)} ↔ now)`,
    { viewColumn: vscode.ViewColumn.One },
  );
}
