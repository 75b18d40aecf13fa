// Decides which kernel or file a command is meant for.
import * as vscode from 'vscode';
import * as z from 'zod/mini';
import { addressSchema, type Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { addressOf, hasKernels, kernelNear, plainLabel, sourceOf } from './documents';
import type { Panel } from './panel';
import { pickOne } from './prompts';

/** A lens passes one address, or one for each case. A row of the Kernels view passes itself. */
const givenSchema = z.union([
  z.array(addressSchema),
  z.pipe(
    z.union([addressSchema, z.object({ address: addressSchema })]),
    z.transform((given) => ['address' in given ? given.address : given]),
  ),
]);

/** The log, a listing and a kept source have editors too, but nothing in them can be run. */
const isEditable = ({ document }: vscode.TextEditor): boolean =>
  ['file', 'untitled'].includes(document.uri.scheme);

/** A document may stay open for minutes after its tab is closed. */
const hasTab = ({ uri }: vscode.TextDocument): boolean =>
  vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .some(({ input }) => input instanceof vscode.TabInputText && input.uri.toString() === uri.toString());

function casesAtCursor({ document, selection }: vscode.TextEditor): Address[] {
  const source = sourceOf(document);
  const kernel = kernelNear(source, selection.active.line + 1);
  return kernel ? source.benchmarksOf(kernel).map((benchmark) => addressOf(document, benchmark)) : [];
}

/** The focused editor decides. Without one, the visible panel does, and then the last editor with kernels. */
export class Targets implements vscode.Disposable {
  private lastEditor: vscode.TextEditor | undefined;
  private readonly listener = vscode.Disposable.from(
    vscode.window.onDidChangeActiveTextEditor((editor) => this.remember(editor)),
    vscode.window.onDidChangeTextEditorSelection(({ textEditor }) => this.remember(textEditor)),
  );

  constructor(private readonly panel: Pick<Panel, 'view' | 'isVisible'>) {
    for (const editor of [...vscode.window.visibleTextEditors, vscode.window.activeTextEditor])
      this.remember(editor);
  }

  /** Asks for the case if there are several. Undefined if the user declines. */
  async kernel(argument: unknown): Promise<Address | undefined> {
    const cases = givenSchema.safeParse(argument).data ?? this.casesInView();
    const [first] = cases;
    if (!first)
      throw new Failure(
        'input',
        'There is no kernel here.',
        'Put the cursor in a __global__ function, a Triton kernel or a function with a @bench comment, or run Open an Example.',
      );
    if (cases.length === 1) return first;
    const items = cases.map((address) => ({ label: plainLabel(address.case ?? ''), address }));
    return (await pickOne(items, { title: `Which case of ${first.kernel}?` }))?.address;
  }

  file(): vscode.Uri | undefined {
    const place = this.place();
    return place && ('document' in place ? place.document.uri : vscode.Uri.parse(place.uri));
  }

  dispose(): void {
    this.listener.dispose();
  }

  private remember(editor: vscode.TextEditor | undefined): void {
    if (editor && isEditable(editor) && hasKernels(editor.document)) this.lastEditor = editor;
  }

  private casesInView(): Address[] {
    const place = this.place();
    if (!place) return [];
    return 'document' in place ? casesAtCursor(place) : [place];
  }

  private place(): vscode.TextEditor | Address | undefined {
    const { activeTextEditor } = vscode.window;
    if (activeTextEditor && isEditable(activeTextEditor)) return activeTextEditor;
    const { lastEditor, panel } = this;
    const last = lastEditor && hasTab(lastEditor.document) ? lastEditor : undefined;
    return (panel.isVisible ? panel.view.address : undefined) ?? last;
  }
}
