import * as vscode from 'vscode';
import { survivingLines, type Listing } from '../core/assembly/listing';
import type { Place } from '../core/result/failure';
import { normaliseText, remember } from '../engine';
import { pathOf, perVersion, uriOf } from './documents';

export interface Linked {
  readonly listing: Listing;
  /** The sources as they were compiled. */
  readonly sources: Record<string, string>;
}

const lineRange = (line: number): vscode.Range => new vscode.Range(line, 0, line, 0);
const isSource = ({ uri }: vscode.TextDocument): boolean => ['file', 'untitled'].includes(uri.scheme);

/** For each listing, where the lines that it was compiled from are in a document now. */
const survivorsIn = perVersion(() => new WeakMap<Linked, Map<number, number>>());

/** Marks the instructions of the source line under the cursor, and the source line of the instruction. */
export class ListingLinks implements vscode.Disposable {
  private readonly mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor('editor.wordHighlightStrongBackground'),
    border: '1px dotted transparent',
    borderColor: new vscode.ThemeColor('contrastActiveBorder'),
    overviewRulerColor: new vscode.ThemeColor('editorOverviewRuler.wordHighlightStrongForeground'),
  });

  private readonly subscriptions: vscode.Disposable;
  private isMarked = false;

  constructor(
    scheme: string,
    private readonly shown: ReadonlyMap<string, Linked>,
  ) {
    this.subscriptions = vscode.Disposable.from(
      this.mark,
      vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.follow(textEditor)),
      vscode.window.onDidChangeVisibleTextEditors(() => this.follow(vscode.window.activeTextEditor)),
      vscode.languages.registerDefinitionProvider(
        { scheme },
        { provideDefinition: (document, { line }) => this.sourcesOf(document, line) },
      ),
    );
  }

  /** Where a compiled line is in its document now, from 0. */
  private lineNow(linked: Linked, { file, line }: Place, document: vscode.TextDocument): number | undefined {
    if (pathOf(document.uri) !== file) return undefined;
    const lines = remember(survivorsIn(document), linked, () =>
      survivingLines(linked.sources[file] ?? '', normaliseText(document.getText(), file)),
    );
    const now = lines.get(line);
    return now && now - 1;
  }

  private async sourcesOf({ uri }: vscode.TextDocument, line: number): Promise<vscode.Location[]> {
    const linked = this.shown.get(uri.toString());
    const [place] = linked?.listing.places[line] ?? [];
    if (!linked || !place) return [];
    const document = await vscode.workspace.openTextDocument(uriOf(place.file));
    const now = this.lineNow(linked, place, document);
    return now === undefined ? [] : [new vscode.Location(document.uri, lineRange(now))];
  }

  private follow(from: vscode.TextEditor | undefined): void {
    const editors = vscode.window.visibleTextEditors;
    const linkedIn = ({ document }: vscode.TextEditor): Linked | undefined =>
      this.shown.get(document.uri.toString());
    const hasListing = editors.some(linkedIn);
    if (!hasListing && !this.isMarked) return;
    this.isMarked = hasListing;
    const cursor = from?.selection.active.line ?? -1;
    const own = from && linkedIn(from);
    for (const editor of editors) {
      const other = linkedIn(editor);
      let lines: number[] = [];
      if (own && isSource(editor.document)) {
        lines = (own.listing.places[cursor] ?? []).flatMap(
          (place) => this.lineNow(own, place, editor.document) ?? [],
        );
      } else if (other && from && isSource(from.document)) {
        const { document } = from;
        const isAtCursor = (place: Place): boolean => this.lineNow(other, place, document) === cursor;
        lines = other.listing.places.flatMap((places, i) => (places.some(isAtCursor) ? [i] : []));
      }
      const [first] = lines;
      editor.setDecorations(this.mark, lines.map(lineRange));
      if (first !== undefined)
        editor.revealRange(lineRange(first), vscode.TextEditorRevealType.InCenterIfOutsideViewport);
    }
  }

  dispose(): void {
    this.subscriptions.dispose();
  }
}
