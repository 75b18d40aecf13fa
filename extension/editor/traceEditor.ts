import * as vscode from 'vscode';
import { LISTENING, type Destination } from '../core/trace/viewing/place';
import { pageHtml, pageOptions } from './page';
import { TraceLink } from './traceLink';
import { tickStep } from './walkthroughSteps';

const TRACE_EDITOR = 'kernelLens.trace';

/** By a trace's address: the page that has loaded, and the destination that it has yet to be sent. */
const listening = new Map<string, vscode.Webview>();
const destinations = new Map<string, Destination>();

function sendDestination(address: string): void {
  const [webview, destination] = [listening.get(address), destinations.get(address)];
  if (!webview || !destination) return;
  destinations.delete(address);
  void webview.postMessage({ kind: 'trace-go-to', destination });
}

function takeDestinations(panel: vscode.WebviewPanel, address: string): void {
  const { webview } = panel;
  webview.onDidReceiveMessage((message: { kind?: unknown } | undefined) => {
    if (message?.kind !== LISTENING.kind) return;
    listening.set(address, webview);
    sendDestination(address);
  });
  panel.onDidDispose(() => {
    if (listening.get(address) === webview) listening.delete(address);
  });
}

/** Traces need no GPU, toolkit or trust: they are only read. */
export function registerTraceEditor(dist: vscode.Uri): vscode.Disposable {
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }, panel) => {
      const link = new TraceLink(panel.webview, dist, uri.fsPath);
      panel.onDidDispose(() => link.dispose());
      takeDestinations(panel, uri.toString());
      panel.webview.options = pageOptions(dist);
      panel.webview.html = pageHtml(panel.webview, dist, 'trace');
      tickStep('traces');
    },
  };
  // The page is kept while hidden, so that a look at the source keeps the zoom and the selection.
  return vscode.window.registerCustomEditorProvider(TRACE_EDITOR, provider, {
    webviewOptions: { retainContextWhenHidden: true },
  });
}

/** Opens the given file, else the JSON in the active tab, else one that it asks for. */
export async function openAsTrace(given: unknown): Promise<void> {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  const active =
    input instanceof vscode.TabInputText && /\.(?:json|gz)$/i.test(input.uri.path) ? input.uri : undefined;
  const uri =
    given instanceof vscode.Uri
      ? given
      : (active ?? (await vscode.window.showOpenDialog({ title: 'Open as Trace' }))?.[0]);
  if (uri) await vscode.commands.executeCommand('vscode.openWith', uri, TRACE_EDITOR);
}

/** Opens a trace's timeline at a place, or moves the one that is open. The focus stays where it is. */
export async function openTraceAt(
  uri: vscode.Uri,
  destination: Destination,
  viewColumn: vscode.ViewColumn,
): Promise<void> {
  const options: vscode.TextDocumentShowOptions = { viewColumn, preserveFocus: true, preview: false };
  await vscode.commands.executeCommand('vscode.openWith', uri, TRACE_EDITOR, options);
  destinations.set(uri.toString(), destination);
  sendDestination(uri.toString());
}

/** The trace whose timeline is in the active tab. */
export function activeTrace(): vscode.Uri | undefined {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  return input instanceof vscode.TabInputCustom && input.viewType === TRACE_EDITOR ? input.uri : undefined;
}
