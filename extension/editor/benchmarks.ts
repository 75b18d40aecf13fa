import * as vscode from 'vscode';
import type { Address, View } from '../core/protocol/panel';
import type { Mode, Tool } from '../core/result/result';
import { isPythonSubject } from '../engine/anySubject';
import type { CaptureCommand } from '../engine/capture/commands';
import type { Engine } from '../engine/engine';
import { settingsToRun } from './configuration';
import { findSubject, folderOf, keyOf, sourceOf, subjectAt } from './documents';
import type { Panel } from './panel';
import { fingerprinterOf, type Entry, type Results } from './results';

/** Starts and cancels runs, and keeps the panel up to date with them. */
export class Benchmarks {
  private running: AbortController | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly results: Results,
    private readonly panel: Panel,
  ) {}

  /** Supersedes the run before it. */
  async run(
    address: Address,
    {
      mode,
      tools = [],
      set = [],
      recordTrace = false,
      command,
    }: {
      mode?: Mode | undefined;
      tools?: readonly Tool[];
      set?: readonly string[];
      recordTrace?: boolean;
      /** Capture its launch with this. */
      command?: CaptureCommand;
    } = {},
  ): Promise<void> {
    const { document, subject } = await findSubject(address);
    const settings = await settingsToRun(document.uri, isPythonSubject(subject));
    const signal = this.supersede();
    const entry = this.results.begin(address, fingerprinterOf(document)(subject.kernel));
    // The last result of this kernel stays in view, marked stale, until the new one is there.
    const previous = this.shows(address) ? this.panel.view.result : undefined;
    const viewNow = (): View => ({
      ...this.viewOf(entry),
      ...(entry.result ? {} : { result: previous, stale: true }),
    });
    const update = (changes: Partial<Entry>): void => {
      this.results.update(entry, changes);
      if (this.results.get(address) === entry && this.shows(address)) this.panel.update(viewNow());
    };
    this.panel.show(viewNow());
    await this.engine.run({
      subject: { ...subject, overrides: set, ...(command && { command }) },
      settings: { ...settings, mode: mode ?? settings.mode },
      folder: folderOf(document.uri),
      tools,
      recordTrace,
      signal,
      onProgress: (stage) => {
        update({ stage });
      },
      onUpdate: (result) => {
        update({ result });
      },
    });
    update({ stage: undefined });
  }

  /** Cancels what is running, a sweep too, and gives the signal that will cancel its successor. */
  supersede(): AbortSignal {
    this.cancel();
    return (this.running = new AbortController()).signal;
  }

  cancel(): void {
    this.running?.abort();
  }

  show(address: Address): void {
    const entry = this.results.get(address);
    if (entry) this.panel.show(this.viewOf(entry));
  }

  /** Marks the panel's result stale once its code has changed, and current again after an undo. */
  refreshStaleness(): void {
    const { view } = this.panel;
    const stale = this.isStale(view);
    if (stale !== view.stale) this.panel.update({ ...view, stale });
  }

  private shows(address: Address): boolean {
    const { address: shown, sweep } = this.panel.view;
    return !sweep && shown !== undefined && keyOf(shown) === keyOf(address);
  }

  /** A view without a fingerprint, or whose file is closed, stays as it is. */
  private isStale({ address, fingerprint, stale }: View): boolean | undefined {
    const document = vscode.workspace.textDocuments.find(({ uri }) => uri.toString() === address?.uri);
    if (!address || !document || fingerprint === undefined) return stale;
    const kernel = subjectAt(sourceOf(document), address)?.kernel;
    return !kernel || fingerprinterOf(document)(kernel) !== fingerprint;
  }

  private viewOf({ address, result, stage, fingerprint }: Entry): View {
    const view = {
      address,
      result,
      fingerprint: result && fingerprint,
      progress: stage && `${address.kernel}: ${stage}`,
    };
    return { ...view, stale: this.isStale(view) };
  }
}
