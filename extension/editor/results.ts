import { dirname } from 'node:path';
import * as vscode from 'vscode';
import { groupBy } from '../core/aggregation';
import type { Code } from '../core/history/record';
import type { Address, RunKernel, View } from '../core/protocol/panel';
import type { Result } from '../core/result/result';
import type { Wording } from '../core/result/wording';
import type { LineEdit } from '../core/source/lineEdits';
import { isUnfollowed, usesTooManyFiles } from '../core/result/staleness';
import { hasChanged, normaliseText, type KernelOutline } from '../engine';
import { settingsFor } from './configuration';
import { benchmarkAt, folderOf, keyOf, pathOf, sourceOf, unsavedBuffers } from './documents';
import type { KernelFile } from './kernelFiles';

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
  /** Present once a sweep has ended. One that was restored has no view, which is read when it is opened. */
  sweep?: Wording & { readonly view?: View };
  /** The other kernels that it was swept against. */
  others?: RunKernel[] | undefined;
  /** The texts that `edits` start from, by file. A restored entry has no marks in the code without them. */
  sources?: Code['sources'];
  /** Whether it was read from the history. */
  readonly isRestored?: boolean;
  /** Present while it runs. */
  stage: string | undefined;
}

export function fingerprinterOf(document: vscode.TextDocument): (kernel: KernelOutline) => string {
  return fingerprinterFor({ uri: document.uri, source: sourceOf(document) });
}

export function fingerprinterFor({ uri, source }: KernelFile): (kernel: KernelOutline) => string {
  try {
    return { ...source, unsaved: unsavedBuffers() }.fingerprinter(settingsFor(uri), folderOf(uri));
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

/** Whether one of these kernels has been edited or removed since its run. Only open files are looked at. */
export function hasEditedKernel(kernels: readonly RunKernel[] = []): boolean {
  return [...groupBy(kernels, ({ address }) => address.uri)].some(([uri, own]) => {
    const document = vscode.workspace.textDocuments.find((each) => each.uri.toString() === uri);
    if (!document) return false;
    const [source, fingerprintOf] = [sourceOf(document), fingerprinterOf(document)];
    return own.some(({ address, fingerprint }) => {
      const kernel = benchmarkAt(source, address)?.kernel;
      return !kernel || fingerprintOf(kernel) !== fingerprint;
    });
  });
}

/** Whether an entry is current. It is false while the kernel's file is closed. */
export function isEntryCurrent(entry: Entry): boolean {
  const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === entry.address.uri);
  const kernel = document && benchmarkAt(sourceOf(document), entry.address)?.kernel;
  return kernel !== undefined && document !== undefined && isCurrent(entry, document, kernel);
}

/** Whether a result's lines can be found in the code as it is now. */
export const isPlaced = ({ isRestored, sources }: Entry): boolean => !isRestored || sources !== undefined;

function toLineEdit({ range: { start, end }, text }: vscode.TextDocumentContentChangeEvent): LineEdit {
  const added = text.split('\n').length - 1 - (end.line - start.line);
  const sparesEndLine =
    end.character === 0 && (text.endsWith('\n') || (text === '' && start.character === 0));
  return { first: start.line + 1, last: end.line + (sparesEndLine ? 0 : 1), added };
}

export function startingEntry(address: Address, fingerprint: string): Entry {
  return { address, fingerprint, edits: new Map(), result: undefined, stage: 'Starting' };
}

/** The results of this window, oldest first. */
export class Results implements vscode.Disposable {
  private readonly entries = new Map<string, Entry>();
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  private readonly listener = vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
    if (this.entries.size === 0 || !['file', 'untitled'].includes(document.uri.scheme)) return;
    const file = pathOf(document.uri);
    let text: string | undefined;
    for (const { edits, sources } of this.entries.values()) {
      // After an undo, the marks of the lines that were edited come back.
      const original = sources?.[file];
      if (original !== undefined && original === (text ??= normaliseText(document.getText(), file))) {
        edits.delete(file);
        continue;
      }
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
    const entry = startingEntry(address, fingerprint);
    this.entries.delete(kind + keyOf(address));
    this.entries.set(kind + keyOf(address), entry);
    this.changed.fire();
    return entry;
  }

  /** Gives a kernel its earlier benchmark again, if the one that was begun has no result and is still its latest. */
  putBack(earlier: Entry, begun: Entry): void {
    if (begun.result || this.get(begun.address) !== begun) return;
    this.entries.set(`benchmark${keyOf(begun.address)}`, earlier);
    this.changed.fire();
  }

  /** Adds results from the history. They replace only other runs that were restored. */
  restore(kept: readonly Pick<Entry, 'address' | 'fingerprint' | 'result'>[]): void {
    const isNews = ({ address, result }: (typeof kept)[number]): boolean => {
      const known = this.get(address);
      return !known || (known.isRestored === true && known.result?.history?.id !== result?.history?.id);
    };
    for (const entry of kept.filter(isNews))
      this.entries.set(`benchmark${keyOf(entry.address)}`, {
        ...entry,
        edits: new Map(),
        stage: undefined,
        isRestored: true,
      });
    if (kept.length > 0) this.changed.fire();
  }

  /** Adds a sweep that was kept, in the place of any other. */
  restoreSweep(kept: Pick<Entry, 'address' | 'fingerprint' | 'result' | 'others'>, sweep: Wording): void {
    const entry = { ...kept, sweep, edits: new Map(), stage: undefined, isRestored: true };
    this.entries.set(`sweep${keyOf(kept.address)}`, entry);
    this.changed.fire();
  }

  update(entry: Entry, changes: Partial<Pick<Entry, 'result' | 'stage' | 'sweep' | 'sources'>>): void {
    Object.assign(entry, changes);
    this.changed.fire();
  }

  dispose(): void {
    this.listener.dispose();
    this.changed.dispose();
  }
}
