import * as vscode from 'vscode';
import { lineText } from '../core/profile/wording';
import { followLine } from '../core/source/lineEdits';
import { pathOf } from './documents';
import type { Results } from './results';

/** Marks the costliest lines of each profile, until the line is edited or its kernel runs again. */
export class LineMarks implements vscode.Disposable {
  private readonly type = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('editor.rangeHighlightBackground'),
    overviewRulerColor: new vscode.ThemeColor('editorOverviewRuler.warningForeground'),
    overviewRulerLane: vscode.OverviewRulerLane.Right,
    after: { color: new vscode.ThemeColor('editorWarning.foreground'), margin: '0 0 0 2em' },
  });

  constructor(private readonly results: Results) {}

  refresh(): void {
    const marks = this.results.all().flatMap(({ result, edits, isRestored }) =>
      (isRestored ? [] : (result?.profile?.lines ?? [])).flatMap((found) => {
        const { line, touched } = followLine(found.line, edits.get(found.file) ?? []);
        return touched ? [] : [{ file: found.file, line, text: lineText(found) }];
      }),
    );
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const file = ['file', 'untitled'].includes(document.uri.scheme) ? pathOf(document.uri) : undefined;
      // Two kernels may share a function, and the later profile stands.
      const texts = new Map(marks.filter((mark) => mark.file === file).map(({ line, text }) => [line, text]));
      const shown = [...texts].filter(([line]) => line <= document.lineCount);
      editor.setDecorations(
        this.type,
        shown.map(([line, text]) => ({
          range: document.lineAt(line - 1).range,
          hoverMessage: new vscode.MarkdownString().appendText(`Kernel Lens profile: ${text}`),
          renderOptions: { after: { contentText: text } },
        })),
      );
    }
  }

  dispose(): void {
    this.type.dispose();
  }
}
