import * as vscode from 'vscode';
import { checksWithDiagnostics, type Diagnostic, type Finding, type Result } from '../core/result/result';
import { followLine } from '../core/source/lineEdits';
import { isFile } from '../engine';
import { hasKernels, pathOf, perVersion, sourceOf, uriOf } from './documents';
import { isEntryCurrent, isPlaced, type Entry, type Results } from './results';

type Placed = Diagnostic & { related?: Finding['related'] };

function documentAt(file: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri }) => uri.scheme !== 'git' && pathOf(uri) === file);
}

/** A run's diagnostics are dropped once their file is deleted or renamed. */
function isPresent(file: string): boolean {
  const { uri, isDirty } = documentAt(file) ?? {};
  return isDirty === true || (uri !== undefined && uri.scheme !== 'file') || isFile(file);
}

function rangeOf(place: Pick<Diagnostic, 'file' | 'line'> & Partial<Diagnostic>): vscode.Range {
  const { file, line, column, endLine = line, endColumn } = place;
  if (column !== undefined)
    return new vscode.Range(line - 1, column - 1, endLine - 1, (endColumn ?? column + 1) - 1);
  const document = documentAt(file);
  const text = document && line <= document.lineCount ? document.lineAt(line - 1) : undefined;
  const start = text?.firstNonWhitespaceCharacterIndex ?? 0;
  return new vscode.Range(line - 1, start, line - 1, text?.text.length ?? 1000);
}

function toEditorDiagnostic(placed: Placed): vscode.Diagnostic {
  const severity =
    placed.severity === 'error' ? vscode.DiagnosticSeverity.Error : vscode.DiagnosticSeverity.Warning;
  const diagnostic = new vscode.Diagnostic(rangeOf(placed), placed.message, severity);
  diagnostic.source = 'Kernel Lens';
  diagnostic.code = placed.source;
  diagnostic.relatedInformation = (placed.related ?? []).map(
    (place) =>
      new vscode.DiagnosticRelatedInformation(
        new vscode.Location(uriOf(place.file), rangeOf(place)),
        place.note,
      ),
  );
  return diagnostic;
}

function reachedCompiler({ environment, problem }: Result): boolean {
  return (environment.compiler ?? environment.python) !== undefined || problem?.kind === 'compile';
}

/** Moves what a run reported along with later edits. What was on an edited line is dropped. */
function reportedBy({ result, edits }: Entry, hasCompilerMessages: boolean): Placed[] {
  if (!result) return [];
  const findings = checksWithDiagnostics(result).flatMap(({ tool, findings: found }) =>
    found.map((finding): Placed => ({ ...finding, severity: 'error', source: tool })),
  );
  const others = result.diagnostics.filter(({ source }) => source !== 'compiler' || hasCompilerMessages);
  const follow = (place: { file: string; line: number }): ReturnType<typeof followLine> =>
    followLine(place.line, edits.get(place.file) ?? []);
  return [...others, ...findings].flatMap((placed: Placed) => {
    const { line, touched } = follow(placed);
    const related = placed.related?.map((place) => ({ ...place, line: follow(place).line })) ?? [];
    return touched
      ? []
      : [{ ...placed, line, endLine: line + (placed.endLine ?? placed.line) - placed.line, related }];
  });
}

function inOrderOfRunning(entries: readonly Entry[]): Entry[] {
  const restored = entries
    .filter(({ isRestored }) => isRestored)
    .sort((a, b) => (a.result?.createdAt ?? '').localeCompare(b.result?.createdAt ?? ''));
  return [...restored, ...entries.filter(({ isRestored }) => !isRestored)];
}

const annotationErrorsOf = perVersion((document) =>
  document.getText().includes('@bench') ? sourceOf(document).checkAnnotations() : [],
);

/** Shows the annotations' errors as they are typed, and what the runs reported. */
export class Diagnostics implements vscode.Disposable {
  private readonly collection = vscode.languages.createDiagnosticCollection('Kernel Lens');

  constructor(private readonly results: Results) {}

  refresh(): void {
    const entries = inOrderOfRunning(this.results.all().filter(isPlaced));
    const compiled = entries.filter(({ result, stage }) => stage ?? (result && reachedCompiler(result)));
    const latest = new Map(compiled.map((entry) => [entry.address.uri, entry]));
    // Compiler messages cover the whole file, so a later run's replace them, unless a lens still reports them.
    const hasCompilerMessages = (entry: Entry): boolean =>
      latest.get(entry.address.uri) === entry ||
      (entry.result?.problem?.kind === 'compile' &&
        this.results.get(entry.address) === entry &&
        isEntryCurrent(entry));
    const all = [
      ...vscode.workspace.textDocuments.filter(hasKernels).flatMap(annotationErrorsOf),
      ...entries
        .filter(({ address }) => isPresent(pathOf(vscode.Uri.parse(address.uri))))
        .flatMap((entry) => reportedBy(entry, hasCompilerMessages(entry)))
        .filter(({ file }) => isPresent(file)),
    ];
    const distinct = new Map(
      all.map((placed) => [
        JSON.stringify([placed.file, placed.line, placed.column, placed.message]),
        placed,
      ]),
    );
    this.collection.clear();
    this.collection.set(
      [...distinct.values()].map((placed): [vscode.Uri, vscode.Diagnostic[]] => [
        uriOf(placed.file),
        [toEditorDiagnostic(placed)],
      ]),
    );
  }

  dispose(): void {
    this.collection.dispose();
  }
}
