import { basename, dirname } from 'node:path';
import * as vscode from 'vscode';
import { problemOf } from '../core/result/failure';
import { plural } from '../core/result/format';
import {
  ranksRequestSchema,
  savedRanksSchema,
  type RanksOutcome,
  type RanksRequest,
  type RanksView,
  type SavedRanks,
} from '../core/trace/ranks/protocol';
import { RankFiles } from '../engine';
import { pageHtml, pageOptions } from './page';
import { openTraceAt } from './traceEditor';

const PANEL_TYPE = 'kernelLens.ranks';
const TITLE = 'Open Traces as Ranks';

function titleOf([first = '', ...others]: readonly string[]): string {
  return others.length === 0
    ? `Ranks of ${basename(first)}`
    : `Ranks of ${plural(others.length + 1, 'trace')} in ${basename(dirname(first))}`;
}

/** The editor's side of a page that compares ranks. */
class RanksPage {
  private files: RankFiles;
  private outcome: RanksOutcome = { kind: 'reading' };
  private running = new AbortController();
  private isDisposed = false;

  constructor(
    private readonly panel: vscode.WebviewPanel,
    private readonly dist: vscode.Uri,
    private saved: SavedRanks,
  ) {
    const { webview } = panel;
    this.files = this.openFiles();
    panel.onDidDispose(() => {
      this.isDisposed = true;
      this.running.abort();
    });
    webview.onDidReceiveMessage((message: unknown) => {
      const request = ranksRequestSchema.safeParse(message).data;
      if (request) this.answer(request);
    });
    panel.title = titleOf(saved.paths);
    webview.options = pageOptions(dist);
    webview.html = pageHtml(webview, dist, 'ranks');
    void this.compare();
  }

  private openFiles(): RankFiles {
    const { isTrusted } = vscode.workspace;
    return new RankFiles({ distFolder: this.dist.fsPath, paths: this.saved.paths, isTrusted });
  }

  private answer(request: RanksRequest): void {
    switch (request.kind) {
      case 'ready':
        return this.show(this.outcome);
      case 'cancel':
        return this.running.abort();
      case 'reread':
        // A step that has failed may be one that a rerun no longer has.
        if (this.outcome.kind === 'problem' && this.outcome.problem.kind !== 'cancelled')
          this.saved = { paths: this.saved.paths };
        this.files = this.openFiles();
        this.show({ kind: 'reading' });
        return void this.compare();
      case 'select':
        this.saved = { ...this.saved, step: request.step };
        return void this.compare();
      case 'open':
        return this.openTimeline(request);
    }
  }

  /** Only the latest comparison is shown. */
  private async compare(): Promise<void> {
    this.running.abort();
    const running = (this.running = new AbortController());
    const show = (outcome: RanksOutcome): void => {
      if (running === this.running) this.show(outcome);
    };
    try {
      const report = await this.files.report(this.saved.step, running.signal, (progress) =>
        show({ kind: 'reading', progress }),
      );
      show({ kind: 'report', report });
    } catch (error) {
      show({ kind: 'problem', problem: problemOf(error) });
    }
  }

  private openTimeline({ file, device, zoom, step }: Extract<RanksRequest, { kind: 'open' }>): void {
    if (this.outcome.kind !== 'report' || !this.outcome.report.ranks.some((row) => row.file === file)) return;
    const { One, Two } = vscode.ViewColumn;
    void openTraceAt(
      vscode.Uri.file(file),
      { device, zoom, step },
      this.panel.viewColumn === One ? Two : One,
    );
  }

  private show(outcome: RanksOutcome): void {
    if (this.isDisposed) return;
    this.outcome = outcome;
    const view: RanksView = { saved: this.saved, title: this.panel.title, outcome };
    void this.panel.webview.postMessage(view);
  }
}

export function registerRankPages(dist: vscode.Uri): vscode.Disposable {
  return vscode.window.registerWebviewPanelSerializer(PANEL_TYPE, {
    deserializeWebviewPanel: (panel, state: unknown) => {
      const saved = savedRanksSchema.safeParse(state).data;
      if (saved) new RanksPage(panel, dist, saved);
      else panel.dispose();
      return Promise.resolve();
    },
  });
}

/** From the explorer, the arguments are the clicked file and all that are selected. */
export async function openRanks(dist: vscode.Uri, clicked: unknown, selected: unknown): Promise<void> {
  const given = (Array.isArray(selected) && selected.length > 0 ? selected : [clicked]).filter(
    (item) => item instanceof vscode.Uri,
  );
  const uris =
    given.length > 0
      ? given
      : await vscode.window.showOpenDialog({
          title: `${TITLE}: choose their folder`,
          canSelectFolders: true,
          canSelectFiles: false,
        });
  if (!uris?.length) return;
  const options = { retainContextWhenHidden: true, enableFindWidget: true };
  const panel = vscode.window.createWebviewPanel(PANEL_TYPE, TITLE, vscode.ViewColumn.Active, options);
  new RanksPage(panel, dist, { paths: uris.map(({ fsPath }) => fsPath) });
}
