import * as vscode from 'vscode';
import type { Completion } from '../core/editing/completion';
import type { Source } from '../engine';
import { addressOf, hasKernels, selectorOf, sourceOf } from './documents';
import { isCurrent, type Results } from './results';

const ICONS: Record<Completion['kind'], vscode.CompletionItemKind> = {
  kernel: vscode.CompletionItemKind.Method,
  variable: vscode.CompletionItemKind.Variable,
  parameter: vscode.CompletionItemKind.Field,
  buffer: vscode.CompletionItemKind.Function,
  function: vscode.CompletionItemKind.Function,
  range: vscode.CompletionItemKind.Function,
  constant: vscode.CompletionItemKind.Constant,
  reserved: vscode.CompletionItemKind.Keyword,
};

/** The document's own offsets cannot be used, because they count the `\r` that a source has lost. */
function offsetIn({ lines }: Source, { line, character }: vscode.Position): number {
  return lines.offsetOf(line + 1, character + 1);
}

function toItem({ name, kind, parts, detail, meaning }: Completion, rank: number): vscode.CompletionItem {
  const isAttached = /^(?:[(<]|NAME$)/.test(detail);
  const item = new vscode.CompletionItem(
    { label: name, detail: isAttached ? detail : ` ${detail}` },
    ICONS[kind],
  );
  const snippet = new vscode.SnippetString();
  for (const part of parts) {
    if (typeof part === 'string') snippet.appendText(part);
    else snippet.appendPlaceholder(part.fill);
  }
  // Plain text is preferred, because a new snippet would end the one that the user is filling in.
  item.insertText = parts.every((part) => typeof part === 'string') ? parts.join('') : snippet;
  item.documentation = meaning;
  item.sortText = String(rank).padStart(4, '0');
  return item;
}

function provideCompletionItems(
  document: vscode.TextDocument,
  position: vscode.Position,
): vscode.CompletionItem[] | undefined {
  if (!hasKernels(document)) return undefined;
  const source = sourceOf(document);
  return source.completionsAt?.(offsetIn(source, position)).map(toItem);
}

function hoverOf(
  results: Results,
  document: vscode.TextDocument,
  position: vscode.Position,
): vscode.Hover | undefined {
  if (!hasKernels(document)) return undefined;
  const source = sourceOf(document);
  const hover = source.hoverAt?.(offsetIn(source, position), (kernel, target) => {
    const entry = results.get(addressOf(document, { source, kernel, case: target }));
    return entry && isCurrent(entry, document, kernel) ? entry.result : undefined;
  });
  if (!hover) return undefined;
  const { line, column, endLine, endColumn } = source.lines.rangeOf(hover.span);
  return new vscode.Hover(
    hover.sections.map((section) => new vscode.MarkdownString(section)),
    new vscode.Range(line - 1, column - 1, endLine - 1, endColumn - 1),
  );
}

/** Completion and hovers in `@bench` comments. Neither compiles, so both work in an untrusted workspace. */
export function registerAnnotationEditing(results: Results): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.languages.registerCompletionItemProvider(selectorOf(), { provideCompletionItems }),
    vscode.languages.registerHoverProvider(selectorOf(), {
      provideHover: (document, position) => hoverOf(results, document, position),
    }),
  );
}
