import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { messageOf } from '../core/result/failure';
import type { History } from '../engine';
import { benchmarkAt, keyOf, ownerAt, sourceOf } from './documents';
import { fingerprinterOf, followsChangedFile, usesChangedFile, type Entry, type Results } from './results';
import type { Runs } from './runs';
import type { Watched } from './watched';

/** VS Code marks a document as dirty a moment after it reports the first change. */
const DIRTY_LAG_MS = 100;

/**
 * Benchmarks the watched kernels that a save has changed, one after another. It supersedes a run of
 * the same kernel, and waits for anything else.
 */
export class OnSave implements vscode.Disposable {
  /** The kernels that wait to run, each with the entry that it had when the save was noticed. */
  private readonly due = new Map<
    string,
    { address: Address; entry: Entry | undefined; hasWaited?: boolean }
  >();
  private noticing = Promise.resolve();
  private readonly listener: vscode.Disposable;

  constructor(
    private readonly watched: Watched,
    private readonly runs: Runs,
    private readonly results: Results,
    private readonly history: History,
    private readonly log: vscode.OutputChannel,
  ) {
    this.listener = vscode.Disposable.from(
      results.onDidChange(() => {
        if (this.due.size > 0) this.inTurn(() => this.startNext());
      }),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => this.notice(uri, true)),
      // A file that changes on the disk reaches its document later than the watcher.
      vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
        if (document.uri.scheme !== 'file' || document.isDirty || contentChanges.length === 0) return;
        setTimeout(() => document.isDirty || this.notice(document.uri, false), DIRTY_LAG_MS);
      }),
    );
  }

  /** Both the editor and the file watcher report a save. The second report finds nothing new. */
  notice(saved: vscode.Uri, isFromEditor: boolean): void {
    if (!vscode.workspace.isTrusted) return;
    for (const address of this.watched.all())
      this.inTurn(async () => {
        if (await this.isChanged(address, saved, isFromEditor))
          this.due.set(keyOf(address), { address, entry: this.results.get(address) });
        else if (isFromEditor && saved.toString() === address.uri)
          this.log.appendLine(
            `Benchmark on save: ${address.kernel} has not changed since its last run began.`,
          );
      });
    this.inTurn(() => this.startNext());
  }

  private inTurn(step: () => Promise<void>): void {
    this.noticing = this.noticing.then(step).catch((error: unknown) => this.report(error));
  }

  private report(error: unknown): void {
    this.log.appendLine(`Benchmark on save: ${messageOf(error)}`);
  }

  private async isChanged(address: Address, saved: vscode.Uri, isFromEditor: boolean): Promise<boolean> {
    const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(address.uri));
    const kernel = benchmarkAt(sourceOf(document), address)?.kernel;
    // A kernel with unsaved edits is not run because another file was saved.
    if (!kernel || (document.isDirty && !(isFromEditor && saved.toString() === address.uri))) return false;
    const entry = this.results.get(address);
    // The watcher also sees a run's own writes, so only a certain change counts, or runs would loop.
    if ((isFromEditor ? usesChangedFile : followsChangedFile)(entry?.result)) return true;
    const last = entry ?? (await this.history.list(ownerAt(address), { count: 1 })).runs[0];
    return last?.fingerprint !== fingerprinterOf(document)(kernel);
  }

  /** Resolves once the run has begun, so that the next save sees that run. */
  private async startNext(): Promise<void> {
    const running = this.results.all().filter(({ stage }) => stage !== undefined);
    const next = [...this.due.values()].find(({ entry }) => running.every((each) => each === entry));
    for (const each of this.due.values()) each.hasWaited ||= each !== next;
    if (!next) return;
    const { address, entry } = next;
    this.due.delete(keyOf(address));
    const isTypedOn = vscode.workspace.textDocuments.some(
      ({ uri, isDirty }) => isDirty && uri.toString() === address.uri,
    );
    // While it waited, the user may have run it, or begun the next edit.
    if (!this.watched.has(address) || this.results.get(address) !== entry || (next.hasWaited && isTypedOn))
      return this.startNext();
    await new Promise<void>((onBegun) => {
      this.runs
        .run(address, { ...this.runs.lastChoices(address), isQuiet: true, onBegun })
        .catch((error: unknown) => this.report(error))
        .finally(onBegun);
    });
  }

  dispose(): void {
    this.listener.dispose();
  }
}
