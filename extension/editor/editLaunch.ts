import * as vscode from 'vscode';
import { hasSameDeclaration } from '../core/capture/signature';
import { settingsIn } from '../core/launch/annotationText';
import { annotationTemplate } from '../core/launch/template';
import type { Address } from '../core/protocol/panel';
import { caseOfText, settingsOf } from '../core/python/annotation';
import { pythonTemplate } from '../core/python/suggesting';
import type { Result } from '../core/result/result';
import { isPythonSubject, wantsLaunch, type Benchmark } from '../engine/backends/anySubject';
import { Captures } from '../engine/store/captures';
import type { Engine } from '../engine/engine';
import type { Runs } from './runs';
import { settingsToRun } from './configuration';
import { findBenchmark, folderOf, reveal, sourceOf, benchmarkAt } from './documents';
import { fingerprinterOf, usesChangedFile } from './results';

interface Shown {
  readonly result?: Result | undefined;
  readonly fingerprint?: string | undefined;
}

interface Finder {
  readonly engine: Engine;
  readonly runs: Runs;
}

/** The subject as it would be run: with a captured or inferred launch, if it has no other. */
export async function findLaunch(
  { engine, runs }: Finder,
  address: Address,
  origin?: 'inferred',
  overrides: readonly string[] = [],
): Promise<{ document: vscode.TextDocument; benchmark: Benchmark }> {
  const { document, benchmark } = await findBenchmark(address);
  const settings = await settingsToRun(document.uri, isPythonSubject(benchmark));
  const sought = { ...benchmark, origin, overrides };
  // Looking for one may mean a wait for a GPU, which Cancel must end.
  const signal = wantsLaunch(sought) ? runs.supersede() : undefined;
  const conditions = { settings, folder: folderOf(document.uri), signal };
  const progress = {
    location: vscode.ProgressLocation.Window,
    title: `Finding the launch of ${benchmark.kernel.name}`,
  };
  return {
    document,
    benchmark: await vscode.window.withProgress(progress, (shown) =>
      engine.withLaunch(sought, { ...conditions, onProgress: (message) => shown.report({ message }) }),
    ),
  };
}

function snippetOf(annotation: string): vscode.SnippetString {
  const snippet = new vscode.SnippetString();
  const configuration = /(?<=<<<).*(?=>>>)/.exec(annotation);
  const stops = [
    ...(annotation.startsWith('#') ? settingsOf(caseOfText(annotation)) : settingsIn(annotation)),
    ...(configuration
      ? [{ start: configuration.index, end: configuration.index + configuration[0].length }]
      : []),
  ];
  let copied = 0;
  for (const { start, end } of stops.sort((a, b) => a.start - b.start)) {
    snippet.appendText(annotation.slice(copied, start)).appendPlaceholder(annotation.slice(start, end));
    copied = end;
  }
  return snippet.appendText(`${annotation.slice(copied)}\n`);
}

const annotationOf = (result: Result): string | undefined =>
  result.inference?.annotation ?? result.capture?.annotation ?? result.suggestion;

/** A capture's launch has no arguments to go out of date, so it serves while the parameters are the same. */
function stillTakesCapture(benchmark: Benchmark): boolean {
  if (isPythonSubject(benchmark)) return false;
  const capture = new Captures(process.env).find(benchmark.source.file, benchmark.kernel.qualifiedName);
  return capture !== undefined && hasSameDeclaration(capture, benchmark.kernel);
}

/** The launch that a result was run with, if that still fits the code. */
async function launchOf(address: Address, { result, fingerprint }: Shown): Promise<string | undefined> {
  if (!result) return undefined;
  const { document, benchmark } = await findBenchmark(address);
  const isCurrent = fingerprint === fingerprinterOf(document)(benchmark.kernel) && !usesChangedFile(result);
  return isCurrent || (result.capture && stillTakesCapture(benchmark)) ? annotationOf(result) : undefined;
}

/** With the values that the panel gave the earlier one, where it still has them. */
async function findAgain(finder: Finder, address: Address): ReturnType<typeof findLaunch> {
  const found = await findLaunch(finder, address, 'inferred');
  const names = found.benchmark.inference?.variables.map(({ name }) => name) ?? [];
  const { set = [] } = finder.runs.lastChoices(address);
  const kept = set.filter((text) => names.some((name) => text.startsWith(`${name}=`)));
  return kept.length > 0 ? findLaunch(finder, address, 'inferred', kept) : found;
}

/** Writes the launch of `shown`, or else a fresh one, above the kernel. One that is there already is only revealed. */
export async function editLaunch(finder: Finder, address: Address, shown: Shown = {}): Promise<void> {
  const known = await launchOf(address, shown);
  const { document, benchmark: found } = await (known === undefined
    ? findAgain(finder, address)
    : findBenchmark(address));
  // The file may have changed meanwhile.
  const source = sourceOf(document);
  const benchmark = benchmarkAt(source, address);
  if (!benchmark) return;
  const line = source.lines.lineOf((benchmark.case.launch ?? benchmark.kernel).start);
  const editor = await reveal(document.uri, line);
  if (benchmark.case.launch) return;
  const start = new vscode.Position(line - 1, document.lineAt(line - 1).firstNonWhitespaceCharacterIndex);
  const annotation =
    known ??
    found.inference?.annotation ??
    (isPythonSubject(benchmark)
      ? pythonTemplate(benchmark.kernel)
      : annotationTemplate(benchmark.kernel, source.text, found.inference?.instance));
  await editor.insertSnippet(snippetOf(annotation), start);
}
