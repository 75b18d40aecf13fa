import * as vscode from 'vscode';
import { pageHtml, pageOptions } from './page';
import { TraceLink } from './traceLink';
import { tickStep } from './walkthroughSteps';

const TRACE_EDITOR = 'kernelLens.trace';

/** Traces need no GPU, toolkit or trust: they are only read. */
export function registerTraceEditor(dist: vscode.Uri): vscode.Disposable {
  const provider: vscode.CustomReadonlyEditorProvider = {
    openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
    resolveCustomEditor: ({ uri }, panel) => {
      const link = new TraceLink(panel.webview, dist, uri.fsPath);
      panel.onDidDispose(() => link.dispose());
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
