import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import * as vscode from 'vscode';
import type { Owner } from '../core/history/record';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import {
  BACKENDS,
  overloadsOf,
  type Backend,
  type Benchmark,
  type FileType,
  type KernelOutline,
  type Source,
  type Unsaved,
} from '../engine';

/** Matches the files of these types. The default is every type that a back end reads. */
export function globOf(types: readonly FileType[] = BACKENDS.flatMap(({ fileTypes }) => fileTypes)): string {
  return `**/*.{${types.flatMap(({ extensions }) => extensions).join(',')}}`;
}

/** Selects the documents of these types, by language or by name. */
export function selectorOf(
  types: readonly FileType[] = BACKENDS.flatMap(({ fileTypes }) => fileTypes),
): vscode.DocumentFilter[] {
  return ['file', 'untitled'].flatMap((scheme) => [
    ...types.flatMap(({ languageIds }) => languageIds.map((language) => ({ scheme, language }))),
    { scheme, pattern: globOf(types) },
  ]);
}

const isOfType = (document: vscode.TextDocument, types: readonly FileType[]): boolean =>
  types.length > 0 && vscode.languages.match(selectorOf(types), document) > 0;

const backendFor = (document: vscode.TextDocument): Backend | undefined =>
  BACKENDS.findLast(({ fileTypes }) => isOfType(document, fileTypes));

/** Makes a function that computes its value once for each version of a document. */
export function perVersion<Value>(
  compute: (document: vscode.TextDocument) => Value,
): (document: vscode.TextDocument) => Value {
  const known = new WeakMap<vscode.TextDocument, { version: number; value: Value }>();
  return (document) => {
    let entry = known.get(document);
    if (entry?.version !== document.version)
      known.set(document, (entry = { version: document.version, value: compute(document) }));
    return entry.value;
  };
}

const mayHoldKernels = perVersion(
  (document) => backendFor(document)?.mayHoldKernels(document.getText()) ?? false,
);

/** Whether it is of a type that is dedicated to kernels, or has words that a kernel would have. */
export function hasKernels(document: vscode.TextDocument): boolean {
  const dedicated = BACKENDS.flatMap(({ fileTypes }) => fileTypes.filter(({ isDedicated }) => isDedicated));
  return isOfType(document, dedicated) || (backendFor(document) !== undefined && mayHoldKernels(document));
}

/** Gives the file's workspace folder, or its own folder if it is outside the workspace. */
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

/** The document as it is now. */
export const sourceOf = perVersion((document): Source => {
  const file = pathOf(document.uri);
  return (backendFor(document) ?? BACKENDS[0]).read(file, new Map([[file, document.getText()]]));
});

/** The document as it is now, with the other unsaved buffers, which it may include. */
export function sourceWithBuffers(document: vscode.TextDocument): Source {
  return { ...sourceOf(document), unsaved: unsavedBuffers() };
}

export function addressOf(
  document: Pick<vscode.TextDocument, 'uri'>,
  { source, kernel, case: target }: Pick<Benchmark, 'source' | 'kernel' | 'case'>,
): Address {
  const nth = overloadsOf(source, kernel.qualifiedName).indexOf(kernel);
  return { uri: document.uri.toString(), kernel: kernel.qualifiedName, nth, case: target.name };
}

export function keyOf(address: Address): string {
  return JSON.stringify([address.uri, address.kernel, address.nth, address.case]);
}

/** The kernel's name, with its case. */
export function titleOf({ kernel, case: name }: Address): string {
  return kernel + (name === undefined ? '' : ` [${name}]`);
}

export function ownerAt({ uri, ...rest }: Address): Owner {
  return { file: pathOf(vscode.Uri.parse(uri)), ...rest };
}

export function benchmarkAt(source: Source, address: Address): Benchmark | undefined {
  const kernel = overloadsOf(source, address.kernel)[address.nth];
  return kernel && source.benchmarksOf(kernel).find((benchmark) => benchmark.case.name === address.case);
}

/** A benchmark with the document that it was read from. */
export interface OpenBenchmark {
  readonly document: vscode.TextDocument;
  readonly benchmark: Benchmark;
}

export async function findBenchmark(address: Address): Promise<OpenBenchmark> {
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(address.uri));
  const benchmark = benchmarkAt(sourceWithBuffers(document), address);
  if (benchmark) return { document, benchmark };
  throw new Failure(
    'input',
    'That kernel is no longer in its file.',
    'Click Benchmark above the one you mean.',
  );
}

/** Escapes `$(name)`, which a lens or a quick pick would draw as an icon. */
export function plainLabel(text: string): string {
  return text.replaceAll('$(', '\\$(');
}

/** Breaks up `[text](command:...)` in a file's name, which a notification would turn into a link. */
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
