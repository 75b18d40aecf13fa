import * as vscode from 'vscode';
import {
  requestSchema,
  viewSchema,
  type PanelRequest,
  type SweepChanges,
  type View,
} from '../core/protocol/panel';
import { withoutPending } from '../core/result/result';
import { withoutRunning, type Sweep } from '../core/sweep/sweep';
import { pageHtml, pageOptions } from './page';
import { TraceLink } from './traceLink';

export const PANEL_TYPE = 'kernelLens.panel';

/** The one panel beside the editor. It is reused, and never takes the focus. */
export class Panel implements vscode.WebviewPanelSerializer, vscode.Disposable {
  view: View = {};
  private panel: vscode.WebviewPanel | undefined;
  private trace: TraceLink | undefined;
  private readonly requested = new vscode.EventEmitter<PanelRequest>();
  readonly onDidRequest = this.requested.event;

  constructor(private readonly dist: vscode.Uri) {}

  get isVisible(): boolean {
    return this.panel?.visible ?? false;
  }

  show(view: View): void {
    if (!this.panel) {
      const place = { viewColumn: vscode.ViewColumn.Beside, preserveFocus: true };
      this.adopt(vscode.window.createWebviewPanel(PANEL_TYPE, 'Kernel Lens', place, pageOptions(this.dist)));
    } else if (!this.panel.visible) {
      // If the panel is in the active editor's group, revealing it there would cover the code.
      const coversEditor = this.panel.viewColumn === vscode.window.activeTextEditor?.viewColumn;
      this.panel.reveal(coversEditor ? vscode.ViewColumn.Beside : undefined, true);
    }
    this.update(view);
  }

  /** Changes what it shows, without opening or raising it. */
  update(view: View): void {
    this.view = view;
    this.linkTrace(view.result?.trace?.path);
    void this.panel?.webview.postMessage(view);
  }

  /** Updates the sweep that it shows, and sends only the results that changed. */
  updateSweep(sweep: Sweep, changed: Iterable<number>, progress: string): void {
    const { results, ...head } = sweep;
    this.view = { ...this.view, sweep, progress };
    const changes: SweepChanges = {
      kind: 'sweepChanges',
      head,
      results: [...changed].flatMap((index) => (results[index] ? [[index, results[index]] as const] : [])),
      progress,
    };
    void this.panel?.webview.postMessage(changes);
  }

  deserializeWebviewPanel(panel: vscode.WebviewPanel, state: unknown): Promise<void> {
    if (this.panel) {
      panel.dispose();
    } else {
      const view = viewSchema.safeParse(state).data ?? {};
      this.view = {
        ...view,
        progress: undefined,
        result: view.result && withoutPending(view.result),
        sweep: view.sweep && withoutRunning(view.sweep),
      };
      panel.webview.options = pageOptions(this.dist);
      this.adopt(panel);
    }
    return Promise.resolve();
  }

  dispose(): void {
    this.requested.dispose();
  }

  private linkTrace(path: string | undefined): void {
    if (path === this.trace?.path) return;
    this.trace?.dispose();
    this.trace =
      path === undefined || !this.panel ? undefined : new TraceLink(this.panel.webview, this.dist, path);
  }

  private adopt(panel: vscode.WebviewPanel): void {
    this.panel = panel;
    panel.onDidDispose(() => {
      this.panel = undefined;
      this.linkTrace(undefined);
    });
    panel.webview.onDidReceiveMessage((message: unknown) => {
      const request = requestSchema.safeParse(message).data;
      if (request?.kind === 'ready') this.update(this.view);
      else if (request) this.requested.fire(request);
    });
    panel.webview.html = pageHtml(panel.webview, this.dist, 'panel');
  }
}
