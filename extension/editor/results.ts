import { dirname } from 'node:path';
import * as vscode from 'vscode';
import type { Code } from '../core/history/record';
import type { Address, View } from '../core/protocol/panel';
import type { Result } from '../core/result/result';
import type { Wording } from '../core/result/wording';
import type { LineEdit } from '../core/source/lineEdits';
import { isUnfollowed, usesTooManyFiles } from '../core/result/staleness';
import { hasChanged, type KernelOutline } from '../engine';
import { settingsFor } from './configuration';
import { folderOf, keyOf, pathOf, sourceWithBuffers, unsavedBuffers } from './documents';

export type Kind = 'benchmark' | 'sweep';

export interface Shown {
  readonly result?: Result | undefined;
  readonly fingerprint?: string | undefined;
}

/** The latest benchmark, or the latest sweep, of a kernel and case. */
export interface Entry {
  readonly address: Address;
  readonly fingerprint: string;
  /** What has been typed since it began, by file. */
  readonly edits: Map<string, LineEdit[]>;
  /** For a sweep, this is the point whose diagnostics are shown. */
  result: Result | undefined;
  /** What a benchmark compiled. */
  code?: Code;
  /** Present once a sweep has ended. */
  sweep?: Wording & { readonly view: View };
  /** Whether it was read from the history, in which case its lines may have moved. */
  readonly isRestored?: boolean;
  /** Present while it runs. */
  stage: string | undefined;
}

export function fingerprinterOf(document: vscode.TextDocument): (kernel: KernelOutline) => string {
  try {
    return sourceWithBuffers(document).fingerprinter(settingsFor(document.uri), folderOf(document.uri));
  } catch {
    // Invalid settings make every result stale. The next run reports what is wrong with them.
    return () => '';
  }
}

/** Whether one of the files that a result follows has changed since. */
export function followsChangedFile(result: Result | undefined): boolean {
  const unsaved = result?.dependencies && unsavedBuffers();
  return result?.dependencies?.some((each) => !isUnfollowed(each) && hasChanged(each, unsaved)) ?? false;
}

/** Whether a file that a result was seen to use has changed since, or may have. */
export function usesChangedFile(result: Result | undefined): boolean {
  return usesTooManyFiles(result) || followsChangedFile(result);
}

/** Whether a run was of the kernel as it is now, and of the files that it used as they are now. */
export function isCurrent(
  { fingerprint, result }: Shown,
  document: vscode.TextDocument,
  kernel: KernelOutline,
): boolean {
  return fingerprint === fingerprinterOf(document)(kernel) && !usesChangedFile(result);
}

function toLineEdit({ range: { start, end }, text }: vscode.TextDocumentContentChangeEvent): LineEdit {
  const added = text.split('\n').length - 1 - (end.line - start.line);
  const sparesEndLine =
    end.character === 0 && (text.endsWith('\n') || (text === '' && start.character === 0));
  return { first: start.line + 1, last: end.line + (sparesEndLine ? 0 : 1), added };
}

/** The results of this window, oldest first. */
export class Results implements vscode.Disposable {
  private readonly entries = new Map<string, Entry>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (this.entries.size === 0 || !['file', 'untitled'].includes(document.uri.scheme)) return;
    const file = pathOf(document.uri);
    for (const { edits } of this.entries.values()) {
      const known = edits.get(file) ?? [];
      edits.set(file, known);
      for (const edit of contentChanges.map(toLineEdit)) {
        // Typing on within one line adds nothing new.
        if (edit.added !== 0 || JSON.stringify(known.at(-1)) !== JSON.stringify(edit)) known.push(edit);
      }
    }
  });

  get(address: Address, kind: Kind = 'benchmark'): Entry | undefined {
    return this.entries.get(kind + keyOf(address));
  }

  all(): Entry[] {
    return [...this.entries.values()];
  }

  /** Whether any result was seen to use that file, or the folder that lists it. */
  dependsOn(path: string): boolean {
    return this.all().some(({ result }) =>
      result?.dependencies?.some(({ file }) => file === path || file === dirname(path)),
    );
  }

  begin(address: Address, fingerprint: string, kind: Kind = 'benchmark'): Entry {
    const entry: Entry = { address, fingerprint, edits: new Map(), result: undefined, stage: 'Starting' };
    this.entries.delete(kind + keyOf(address));
    this.entries.set(kind + keyOf(address), entry);
    this.changed.fire();
    return entry;
  }

  /** Adds results from the history for the kernels that have no entry yet. */
  restore(kept: readonly Pick<Entry, 'address' | 'fingerprint' | 'result'>[]): void {
    for (const entry of kept.filter(({ address }) => !this.get(address)))
      this.entries.set(`benchmark${keyOf(entry.address)}`, {
        ...entry,
        edits: new Map(),
        stage: undefined,
        isRestored: true,
      });
    if (kept.length > 0) this.changed.fire();
  }

  update(entry: Entry, changes: Partial<Pick<Entry, 'result' | 'stage' | 'sweep'>>): void {
    Object.assign(entry, changes);
    this.changed.fire();
  }

  dispose(): void {
    this.listener.dispose();
    this.changed.dispose();
  }
}
