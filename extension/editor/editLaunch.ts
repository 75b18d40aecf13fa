import * as vscode from 'vscode';
import { hasSameDeclaration } from '../core/capture/signature';
import { settingsIn } from '../core/launch/annotationText';
import { annotationTemplate } from '../core/launch/template';
import type { Address } from '../core/protocol/panel';
import { caseOfText, settingsOf } from '../core/python/annotation';
import { pythonTemplate } from '../core/python/suggesting';
import type { Result } from '../core/result/result';
import { isPythonSubject, wantsLaunch, type AnySubject } from '../engine/backends/anySubject';
import { Captures } from '../engine/store/captures';
import type { Engine } from '../engine/engine';
import type { Benchmarks } from './benchmarks';
import { settingsToRun } from './configuration';
import { findSubject, folderOf, reveal, sourceOf, subjectAt } from './documents';
import { fingerprinterOf, usesChangedFile } from './results';

interface Shown {
  readonly result?: Result | undefined;
  readonly fingerprint?: string | undefined;
}

interface Finder {
  readonly engine: Engine;
  readonly benchmarks: Benchmarks;
}

/** The subject as it would be run: with a captured or inferred launch, if it has no other. */
export async function findLaunch(
  { engine, benchmarks }: Finder,
  address: Address,
  origin?: 'inferred',
  overrides: readonly string[] = [],
): Promise<{ document: vscode.TextDocument; subject: AnySubject }> {
  const { document, subject } = await findSubject(address);
  const settings = await settingsToRun(document.uri, isPythonSubject(subject));
  const sought = { ...subject, origin, overrides };
  // Looking for one may mean a wait for a GPU, which Cancel must end.
  const signal = wantsLaunch(sought) ? benchmarks.supersede() : undefined;
  const conditions = { settings, folder: folderOf(document.uri), signal };
  const progress = {
    location: vscode.ProgressLocation.Window,
    title: `Finding the launch of ${subject.kernel.name}`,
  };
  return {
    document,
    subject: await vscode.window.withProgress(progress, (shown) =>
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
function stillTakesCapture(subject: AnySubject): boolean {
  if (isPythonSubject(subject)) return false;
  const capture = new Captures(process.env).find(subject.source.file, subject.kernel.qualifiedName);
  return capture !== undefined && hasSameDeclaration(capture, subject.kernel);
}

/** The launch that a result was run with, if that still fits the code. */
async function launchOf(address: Address, { result, fingerprint }: Shown): Promise<string | undefined> {
  if (!result) return undefined;
  const { document, subject } = await findSubject(address);
  const isCurrent = fingerprint === fingerprinterOf(document)(subject.kernel) && !usesChangedFile(result);
  return isCurrent || (result.capture && stillTakesCapture(subject)) ? annotationOf(result) : undefined;
}

/** With the values that the panel gave the earlier one, where it still has them. */
async function findAgain(finder: Finder, address: Address): ReturnType<typeof findLaunch> {
  const found = await findLaunch(finder, address, 'inferred');
  const names = found.subject.inference?.variables.map(({ name }) => name) ?? [];
  const { set = [] } = finder.benchmarks.lastChoices(address);
  const kept = set.filter((text) => names.some((name) => text.startsWith(`${name}=`)));
  return kept.length > 0 ? findLaunch(finder, address, 'inferred', kept) : found;
}

/** Writes the launch of `shown`, or else a fresh one, above the kernel. One that is there already is only revealed. */
export async function editLaunch(finder: Finder, address: Address, shown: Shown = {}): Promise<void> {
  const known = await launchOf(address, shown);
  const { document, subject: found } = await (known === undefined
    ? findAgain(finder, address)
    : findSubject(address));
  // The file may have changed meanwhile.
  const source = sourceOf(document);
  const subject = subjectAt(source, address);
  if (!subject) return;
  const line = source.lines.lineOf((subject.case.launch ?? subject.kernel).start);
  const editor = await reveal(document.uri, line);
  if (subject.case.launch) return;
  const start = new vscode.Position(line - 1, document.lineAt(line - 1).firstNonWhitespaceCharacterIndex);
  const annotation =
    known ??
    found.inference?.annotation ??
    (isPythonSubject(subject)
      ? pythonTemplate(subject.kernel)
      : annotationTemplate(subject.kernel, source.text, found.inference?.instance));
  await editor.insertSnippet(snippetOf(annotation), start);
}
