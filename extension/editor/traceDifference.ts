import { basename } from 'node:path';
import * as vscode from 'vscode';
import { problemOf } from '../core/result/failure';
import { otherSide, pairOf, SIDES, type Pair, type Side } from '../core/trace/difference/difference';
import {
  differenceRequestSchema,
  savedComparisonSchema,
  type Choice,
  type DifferenceRequest,
  type DifferenceView,
  type Outcome,
} from '../core/trace/difference/protocol';
import type { Destination } from '../core/trace/viewing/place';
import { OpenComparison } from '../engine';
import { pageHtml, pageOptions } from './page';
import { chooseTraces } from './traceChoices';
import { openTraceAt } from './traceEditor';

const PANEL_TYPE = 'kernelLens.difference';
const POLL_MS = 1000;
const NO_STEPS = { old: [], new: [] };

const swapped = <Value>(pair: Pair<Value>): Pair<Value> => pairOf((side) => pair[otherSide(side)]);

/** The editor's side of a page that compares two traces. */
class DifferencePage {
  private comparison: OpenComparison;
  /** Whether the sides are the reverse of those that `comparison` was opened with. */
  private isSwapped = false;
  private steps: DifferenceView['steps'] = NO_STEPS;
  private outcome: Outcome = { kind: 'reading', fraction: 0 };
  private isStale = false;
  /** Counts the comparisons that were asked for, so that only the latest is shown. */
  private turn = 0;
  private isDisposed = false;

  constructor(
    private readonly panel: vscode.WebviewPanel,
    private readonly dist: vscode.Uri,
    private uris: Pair<vscode.Uri>,
    private choice: Choice,
  ) {
    const { webview } = panel;
    this.comparison = this.open();
    const timer = setInterval(() => void this.checkFiles(), POLL_MS);
    panel.onDidDispose(() => {
      this.isDisposed = true;
      clearInterval(timer);
      this.comparison.close();
    });
    webview.onDidReceiveMessage((message: unknown) => {
      const request = differenceRequestSchema.safeParse(message).data;
      if (request)
        this.answer(request).catch((error: unknown) =>
          this.show({ kind: 'problem', problem: problemOf(error) }),
        );
    });
    webview.options = pageOptions(dist);
    webview.html = pageHtml(webview, dist, 'difference');
    void this.compare();
  }

  private open(): OpenComparison {
    [this.isSwapped, this.isStale, this.steps] = [false, false, NO_STEPS];
    this.show({ kind: 'reading', fraction: 0 });
    const origins = pairOf((side) => ({
      path: this.uris[side].fsPath,
      isTrusted: vscode.workspace.isTrusted,
    }));
    return new OpenComparison(this.dist.fsPath, origins, (fraction) =>
      this.show({ kind: 'reading', fraction }),
    );
  }

  private async answer(request: DifferenceRequest): Promise<void> {
    switch (request.kind) {
      case 'ready':
        this.show(this.outcome);
        return;
      case 'cancel':
        this.comparison.close();
        return;
      case 'reread':
        this.comparison.close();
        this.comparison = this.open();
        return this.compare();
      case 'swap': {
        const { outcome, choice } = this;
        const device =
          choice.device && outcome.kind === 'answer' ? outcome.answer.difference.old.device : undefined;
        this.choice = { steps: { old: choice.steps.new, new: choice.steps.old }, device };
        [this.uris, this.isSwapped] = [swapped(this.uris), !this.isSwapped];
        return this.compare();
      }
      case 'choose':
        this.choice = request.choice;
        return this.compare();
      case 'openFile':
        return this.openTimeline(request.side, {});
      case 'openRow': {
        const places = await this.comparison.ask({
          kind: 'places',
          row: request.row,
          isSwapped: this.isSwapped,
        });
        if (places) for (const side of SIDES) await this.openTimeline(side, places[side]);
        // Opening a column makes it the active one, and the keys would no longer reach the rows.
        if (!this.isDisposed) this.panel.reveal();
      }
    }
  }

  private async compare(): Promise<void> {
    const { comparison, isSwapped, choice } = this;
    const turn = ++this.turn;
    try {
      const steps = await comparison.ask({ kind: 'steps', isSwapped });
      if (turn !== this.turn) return;
      this.steps = steps;
      // A rerun may have other steps than the one that was chosen.
      const kept = pairOf((side) => steps[side].find((label) => label === choice.steps[side]));
      this.choice = { ...choice, steps: kept };
      const answer = await comparison.ask({ kind: 'compare', choice: this.choice, isSwapped });
      if (turn === this.turn) this.show({ kind: 'answer', answer });
    } catch (error) {
      if (turn === this.turn) this.show({ kind: 'problem', problem: problemOf(error) });
    }
  }

  /** The timelines take the first two columns that the page is not in, with the old one on the left. */
  private openTimeline(side: Side, destination: Destination): Promise<void> {
    const { One, Two, Three } = vscode.ViewColumn;
    const own = this.panel.viewColumn ?? One;
    const columns = { old: own === One ? Two : One, new: own <= Two ? Three : Two };
    return openTraceAt(this.uris[side], destination, columns[side]);
  }

  private async checkFiles(): Promise<void> {
    const { comparison } = this;
    if (this.isStale || !(await comparison.hasFileChanged()) || comparison !== this.comparison) return;
    this.isStale = true;
    this.show(this.outcome);
  }

  private show(outcome: Outcome): void {
    if (this.isDisposed) return;
    const { uris, choice, steps, isStale, panel } = this;
    this.outcome = outcome;
    panel.title = `${basename(uris.new.path)} against ${basename(uris.old.path)}`;
    const view: DifferenceView = {
      saved: { uris: pairOf((side) => uris[side].toString()), choice },
      files: pairOf((side) => vscode.workspace.asRelativePath(uris[side])),
      steps,
      isStale,
      outcome,
    };
    void panel.webview.postMessage(view);
  }
}

export function registerDifferencePages(dist: vscode.Uri): vscode.Disposable {
  return vscode.window.registerWebviewPanelSerializer(PANEL_TYPE, {
    deserializeWebviewPanel: (panel, state: unknown) => {
      const saved = savedComparisonSchema.safeParse(state).data;
      if (saved)
        new DifferencePage(
          panel,
          dist,
          pairOf((side) => vscode.Uri.parse(saved.uris[side])),
          saved.choice,
        );
      else panel.dispose();
      return Promise.resolve();
    },
  });
}

/** From the explorer, the arguments are the clicked file and all that are selected. */
export async function compareTraces(dist: vscode.Uri, clicked: unknown, selected: unknown): Promise<void> {
  const uris = await chooseTraces(clicked, selected);
  if (!uris) return;
  const options = { retainContextWhenHidden: true, enableFindWidget: true };
  const panel = vscode.window.createWebviewPanel(
    PANEL_TYPE,
    'Compare Traces',
    vscode.ViewColumn.Active,
    options,
  );
  new DifferencePage(panel, dist, uris, { steps: {} });
}
