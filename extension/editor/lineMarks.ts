import * as vscode from 'vscode';
import { lineNotes, type LineNote } from '../core/counts/lineNotes';
import type { Result } from '../core/result/result';
import { wordResult } from '../core/result/wording';
import { followLine } from '../core/source/lineEdits';
import { pathOf } from './documents';
import { isPlaced, type Results } from './results';

/** It names the kernel and its case, since a line may be slow in only one of those that share it. */
function hoverOf({ brief, advice }: LineNote, result: Result): vscode.MarkdownString {
  const hover = new vscode.MarkdownString().appendText(
    `Kernel Lens, in ${wordResult(result).title}: ${brief}`,
  );
  for (const { sentence, remedy } of advice) hover.appendMarkdown(`\n\n${sentence} ${remedy}`);
  return hover;
}

/** Marks the costliest lines of each benchmark, until the line is edited or its kernel runs again. */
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
    const marks = this.results.all().flatMap((entry) => {
      const { address, result, edits } = entry;
      // A sweep's result is only one of its points.
      if (!result || !isPlaced(entry) || this.results.get(address) !== entry) return [];
      return lineNotes(result).flatMap((note) => {
        const { line, touched } = followLine(note.line, edits.get(note.file) ?? []);
        return touched ? [] : [{ line, note, result }];
      });
    });
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const file = ['file', 'untitled'].includes(document.uri.scheme) ? pathOf(document.uri) : undefined;
      // Two kernels may share a function, and the later result stands.
      const byLine = new Map(marks.filter(({ note }) => note.file === file).map((mark) => [mark.line, mark]));
      const shown = [...byLine.values()].filter(({ line }) => line <= document.lineCount);
      editor.setDecorations(
        this.type,
        shown.map(({ line, note, result }) => ({
          range: document.lineAt(line - 1).range,
          hoverMessage: hoverOf(note, result),
          renderOptions: { after: { contentText: note.brief } },
        })),
      );
    }
  }

  dispose(): void {
    this.type.dispose();
  }
}
