import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';

export function pageOptions(dist: vscode.Uri): vscode.WebviewOptions {
  return { enableScripts: true, localResourceRoots: [dist] };
}

/** A page that may load its own bundle and nothing else. */
export function pageHtml(
  webview: vscode.Webview,
  dist: vscode.Uri,
  bundle: 'panel' | 'trace' | 'difference' | 'ranks',
): string {
  const nonce = randomBytes(16).toString('hex');
  const address = (ending: string): string =>
    webview.asWebviewUri(vscode.Uri.joinPath(dist, `${bundle}.${ending}`)).toString();
  // The webview toolkit reads the nonce from the `csp-nonce` tag, for the styles that it adds.
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src ${webview.cspSource} 'nonce-${nonce}'; script-src 'nonce-${nonce}'">
<meta property="csp-nonce" content="${nonce}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="stylesheet" href="${address('css')}">
<title>Kernel Lens</title>
</head>
<body><script nonce="${nonce}" src="${address('js')}"></script></body>
</html>`;
}
