// The history in the editor: picking a run, and a run's source as a document.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import * as z from 'zod/mini';
import type { Kept } from '../core/history/record';
import { addressSchema, type Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { isFile, readText, type History } from '../engine';
import { ownerAt, plainLabel, unsavedBuffers, uriOf } from './documents';
import { pickOne } from './prompts';

const SCHEME = 'kernel-lens-run';
const querySchema = z.object({ address: addressSchema, id: z.string() });

export const whenText = ({ createdAt }: Pick<Kept, 'createdAt'>): string =>
  new Date(createdAt).toLocaleString();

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
  return (await pickOne(items, { title, matchOnDescription: true }))?.run;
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
    items.length > 1 ? (await pickOne(items, { title: 'Which file?' }))?.path : (differing[0] ?? run.file);
  if (path === undefined) return;
  await vscode.commands.executeCommand(
    'vscode.diff',
    vscode.Uri.from({ scheme: SCHEME, path, query: JSON.stringify({ address, id }) }),
    uriOf(path),
    `${basename(path)} (${whenText(run)} ↔ now)`,
    { viewColumn: vscode.ViewColumn.One },
  );
}
