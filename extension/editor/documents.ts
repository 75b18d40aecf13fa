import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Owner } from '../core/history/record';
import type { Address } from '../core/protocol/panel';
import { mayHoldPythonKernels } from '../core/python/kernels';
import { Failure } from '../core/result/failure';
import { CUDA_GLOB, mayHoldKernels, PYTHON_GLOB, SOURCE_GLOB } from '../core/source/fileKinds';
import {
  overloadsOf,
  readSource,
  benchmarksIn,
  type KernelOutline,
  type Source,
  type Benchmark,
} from '../engine/backends/anySubject';
import type { Unsaved } from '../engine/system/files';

function documentsOf(languages: readonly string[], pattern: string): vscode.DocumentFilter[] {
  return ['file', 'untitled'].flatMap((scheme) => [
    ...languages.map((language) => ({ scheme, language })),
    { scheme, pattern },
  ]);
}

const CUDA_DOCUMENTS = documentsOf(['cuda-cpp', 'cuda'], CUDA_GLOB);
/** What the providers are registered for. Each asks `isCuda` first. */
export const SOURCE_DOCUMENTS = documentsOf(['cuda-cpp', 'cuda', 'cpp', 'c'], SOURCE_GLOB);
export const PYTHON_DOCUMENTS = documentsOf(['python'], PYTHON_GLOB);

const searched = new WeakMap<vscode.TextDocument, { version: number; found: boolean }>();

const isPython = (document: vscode.TextDocument): boolean =>
  vscode.languages.match(PYTHON_DOCUMENTS, document) > 0;

/** A CUDA file, or a C++ or Python file with words that a kernel would have. */
export function hasKernels(document: vscode.TextDocument): boolean {
  if (vscode.languages.match(CUDA_DOCUMENTS, document) > 0) return true;
  if (vscode.languages.match(SOURCE_DOCUMENTS, document) === 0 && !isPython(document)) return false;
  let known = searched.get(document);
  if (known?.version !== document.version) {
    const search = isPython(document) ? mayHoldPythonKernels : mayHoldKernels;
    known = { version: document.version, found: search(document.getText()) };
    searched.set(document, known);
  }
  return known.found;
}

export const isCuda = (document: vscode.TextDocument): boolean => !isPython(document) && hasKernels(document);

/** The workspace folder, or the file's own outside any. */
export function folderOf(uri: vscode.Uri): string {
  const folder = vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath;
  if (folder !== undefined) return folder;
  return uri.path.startsWith('/')
    ? dirname(uri.fsPath)
    : (vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir());
}

/** An untitled document is taken to lie in the workspace, so that its includes are found. */
export function pathOf(uri: vscode.Uri): string {
  return uri.path.startsWith('/') ? uri.fsPath : join(folderOf(uri), uri.path);
}

export function uriOf(path: string): vscode.Uri {
  return (
    vscode.workspace.textDocuments.find(({ uri, isUntitled }) => isUntitled && pathOf(uri) === path)?.uri ??
    vscode.Uri.file(path)
  );
}

export function unsavedBuffers(): Unsaved {
  const dirty = vscode.workspace.textDocuments.filter(
    ({ isDirty, uri }) => isDirty && ['file', 'untitled'].includes(uri.scheme),
  );
  return new Map(dirty.map((document) => [pathOf(document.uri), document.getText()]));
}

const scanned = new WeakMap<vscode.TextDocument, { version: number; source: Source }>();

/** The document as it is now. It is scanned once for each version. */
export function sourceOf(document: vscode.TextDocument): Source {
  let known = scanned.get(document);
  if (known?.version !== document.version) {
    const file = pathOf(document.uri);
    known = {
      version: document.version,
      source: readSource(file, new Map([[file, document.getText()]]), isPython(document)),
    };
    scanned.set(document, known);
  }
  return known.source;
}

/** The same, with the other unsaved buffers, which it may include. */
export function sourceWithBuffers(document: vscode.TextDocument): Source {
  return { ...sourceOf(document), unsaved: unsavedBuffers() };
}

export function addressOf(
  document: vscode.TextDocument,
  { source, kernel, case: target }: Benchmark,
): Address {
  const nth = overloadsOf(source, kernel.qualifiedName).indexOf(kernel);
  return { uri: document.uri.toString(), kernel: kernel.qualifiedName, nth, case: target.name };
}

export function keyOf(address: Address): string {
  return JSON.stringify([address.uri, address.kernel, address.nth, address.case]);
}

export function ownerAt({ uri, ...rest }: Address): Owner {
  return { file: pathOf(vscode.Uri.parse(uri)), ...rest };
}

export function benchmarkAt(source: Source, address: Address): Benchmark | undefined {
  const kernel = overloadsOf(source, address.kernel)[address.nth];
  return kernel && benchmarksIn(source, kernel).find((benchmark) => benchmark.case.name === address.case);
}

export async function findBenchmark(
  address: Address,
): Promise<{ document: vscode.TextDocument; benchmark: Benchmark }> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(address.uri));
  const benchmark = benchmarkAt(sourceWithBuffers(document), address);
  if (benchmark) return { document, benchmark };
  throw new Failure(
    'input',
    'That kernel is no longer in its file.',
    'Click Benchmark above the one you mean.',
  );
}

/** A lens or a quick pick would draw `$(name)` as an icon. */
export function plainLabel(text: string): string {
  return text.replaceAll('$(', '\\$(');
}

/** A notification would turn [text](command:...) in a file's name into a link. */
export function withoutLinks(text: string): string {
  return text.replaceAll('](', '] (');
}

/** The kernel that holds the line or is annotated on it, else the next one, else the last. */
export function kernelNear({ kernels, lines }: Source, line: number): KernelOutline | undefined {
  return kernels.find(({ end }) => lines.lineOf(end) >= line) ?? kernels.at(-1);
}

/** Shows a place in the editor that already has its file, and never on top of the panel. */
export async function reveal(
  uri: vscode.Uri,
  line: number,
  column = 1,
  otherwise = vscode.ViewColumn.One,
): Promise<vscode.TextEditor> {
  const { visibleTextEditors } = vscode.window;
  const editor =
    visibleTextEditors.find(({ document }) => document.uri.toString() === uri.toString()) ??
    visibleTextEditors[0];
  const position = new vscode.Position(line - 1, column - 1);
  const options = {
    viewColumn: editor?.viewColumn ?? otherwise,
    selection: new vscode.Range(position, position),
  };
  return vscode.window.showTextDocument(uri, options);
}
