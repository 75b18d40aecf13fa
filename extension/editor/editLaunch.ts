import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import type { Result } from '../core/result/result';
import type { Span } from '../core/source/tokens';
import type { Benchmark } from '../engine';
import type { Parts } from './commands';
import { settingsToRun } from './configuration';
import { benchmarkAt, findBenchmark, folderOf, reveal, sourceOf, type OpenBenchmark } from './documents';
import { isCurrent, type Shown } from './results';

type Finder = Pick<Parts, 'engine' | 'runs'>;

/** Gives the benchmark as it would be run, with a captured or inferred launch if it has no other. */
export async function findLaunch(
  { engine, runs }: Finder,
  address: Address,
  origin?: 'inferred',
  overrides: readonly string[] = [],
): Promise<OpenBenchmark> {
  const { document, benchmark } = await findBenchmark(address);
  const settings = await settingsToRun(document.uri, benchmark.source.backend.needsInterpreter);
  const sought = { ...benchmark, origin, overrides, instance: runs.lastChoices(address).instance };
  // Finding a launch may wait for a GPU, and Cancel must be able to end that wait.
  const signal = runs.alongside();
  const conditions = { settings, folder: folderOf(document.uri), signal };
  const title = `Finding the launch of ${benchmark.kernel.name}`;
  const found = await vscode.window.withProgress(
    { location: vscode.ProgressLocation.Window, title },
    (shown) =>
      engine.withLaunch(sought, { ...conditions, onProgress: (message) => shown.report({ message }) }),
  );
  return { document, benchmark: found };
}

function snippetOf(annotation: string, stops: Span[]): vscode.SnippetString {
  const snippet = new vscode.SnippetString();

  let copied = 0;
  for (const { start, end } of stops.sort((a, b) => a.start - b.start)) {
    snippet.appendText(annotation.slice(copied, start)).appendPlaceholder(annotation.slice(start, end));
    copied = end;
  }
  return snippet.appendText(`${annotation.slice(copied)}\n`);
}

const annotationOf = (result: Result): string | undefined =>
  result.inference?.annotation ?? result.capture?.annotation ?? result.suggestion;

/** The launch that a result was run with, if that still fits the code. */
async function launchOf(address: Address, shown: Shown): Promise<string | undefined> {
  const { result } = shown;
  if (!result) return undefined;
  const { document, benchmark } = await findBenchmark(address);

  // A capture's launch has no arguments to go out of date, so it serves while the parameters are the same.
  return isCurrent(shown, document, benchmark.kernel) ||
    (result.capture && benchmark.fitsStoredCapture?.(process.env))
    ? annotationOf(result)
    : undefined;
}

/** Infers the launch again, and keeps the panel's values for the variables that it still has. */
async function findAgain(finder: Finder, address: Address): Promise<OpenBenchmark> {
  const found = await findLaunch(finder, address, 'inferred');
  const names = found.benchmark.inference?.variables.map(({ name }) => name) ?? [];
  const { set = [] } = finder.runs.lastChoices(address);
  const kept = set.filter((text) => names.some((name) => text.startsWith(`${name}=`)));
  return kept.length > 0 ? findLaunch(finder, address, 'inferred', kept) : found;
}

/** Writes the launch of `shown`, or a new one, above the kernel. An existing launch is only revealed. */
export async function editLaunch(finder: Finder, address: Address, shown: Shown = {}): Promise<void> {
  const known = await launchOf(address, shown);
  const { document, benchmark: found } = await (known === undefined
    ? findAgain(finder, address)
    : findBenchmark(address));
  await insertAnnotation(
    document,
    address,
    (benchmark) =>
      known ?? found.inference?.annotation ?? benchmark.annotationTemplate(found.inference?.instance),
  );
}

/** Inserts an annotation above the kernel as a snippet, or reveals the launch that it has. */
export async function insertAnnotation(
  document: vscode.TextDocument,
  address: Address,
  annotationFor: (benchmark: Benchmark) => string,
): Promise<void> {
  // The file may have changed since the annotation was worked out.
  const source = sourceOf(document);
  const benchmark = benchmarkAt(source, address);
  if (!benchmark) return;
  const { annotatedAt, start: kernelStart } = benchmark.kernel;
  const line = source.lines.lineOf(benchmark.case.launch?.start ?? annotatedAt ?? kernelStart);
  const editor = await reveal(document.uri, line);
  if (benchmark.case.launch) return;
  const start = new vscode.Position(line - 1, document.lineAt(line - 1).firstNonWhitespaceCharacterIndex);
  const annotation = annotationFor(benchmark);
  await editor.insertSnippet(snippetOf(annotation, source.backend.placeholdersIn(annotation)), start);
}
