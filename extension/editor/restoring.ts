// Brings the last results back from the history after a restart, with their marks in the code.
import * as vscode from 'vscode';
import type { Kept } from '../core/history/record';
import type { Address } from '../core/protocol/panel';
import { messageOf } from '../core/result/failure';
import { editsBetween } from '../core/source/lineEdits';
import { benchmarksIn, isFile, readText, type History } from '../engine';
import { addressOf, hasKernels, ownerAt, sourceOf, unsavedBuffers } from './documents';
import type { KernelFile } from './kernelFiles';
import { isEntryCurrent, type Entry, type Results } from './results';

export class Restorer {
  private readonly seen = new WeakSet<vscode.TextDocument>();
  private readonly placed = new WeakSet<Entry>();

  constructor(
    private readonly history: History,
    private readonly results: Results,
    private readonly log: vscode.OutputChannel,
  ) {}

  /** Restores the results of each visible file once. Their marks appear as soon as they are not stale. */
  restoreVisible(): void {
    for (const { document } of vscode.window.visibleTextEditors) {
      if (document.uri.scheme !== 'file' || !hasKernels(document)) continue;
      this.restoreDocument(document).catch((error: unknown) => this.report(error));
    }
  }

  async restoreFile(file: KernelFile): Promise<void> {
    if (!(await this.history.hasAny(file.uri.fsPath).catch((error: unknown) => this.report(error)))) return;
    const kept = benchmarksIn(file.source).map((benchmark) =>
      this.lastOf(addressOf(file, benchmark)).catch((error: unknown) => this.report(error)),
    );
    this.results.restore((await Promise.all(kept)).filter((each) => each !== undefined));
  }

  private async restoreDocument(document: vscode.TextDocument): Promise<void> {
    const { uri } = document;
    if (!this.seen.has(document)) {
      this.seen.add(document);
      await this.restoreFile({ uri, source: sourceOf(document) });
    }
    const own = this.results
      .all()
      .filter(({ address, isRestored }) => isRestored && address.uri === uri.toString());
    await Promise.all(own.map((entry) => this.place(entry)));
  }

  /** Comments and blank lines leave a result current, but may have moved its lines. */
  private async place(entry: Entry): Promise<void> {
    const id = entry.result?.history?.id;
    if (id === undefined || this.placed.has(entry) || !isEntryCurrent(entry)) return;
    this.placed.add(entry);
    const { sources } = await this.history.readCode(ownerAt(entry.address), id);
    const unsaved = unsavedBuffers();
    for (const [file, then] of Object.entries(sources))
      if (isFile(file)) entry.edits.set(file, editsBetween(then, readText(file, unsaved)));
    this.results.update(entry, { sources });
  }

  private async lastOf(
    address: Address,
  ): Promise<Pick<Entry, 'address' | 'fingerprint' | 'result'> | undefined> {
    const isWanted = ({ isAltered }: Kept): boolean => !isAltered;
    const { runs, notices } = await this.history.list(ownerAt(address), { isWanted });
    for (const notice of notices) this.log.appendLine(notice);
    const last = runs.find(isWanted);
    if (!last) return undefined;
    const { result } = await this.history.read(ownerAt(address), last.id);
    return { address, fingerprint: last.fingerprint, result };
  }

  private report(error: unknown): undefined {
    this.log.appendLine(messageOf(error));
    return undefined;
  }
}
