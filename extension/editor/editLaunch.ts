import * as vscode from 'vscode';
import { settingsIn } from '../core/launch/annotationText';
import { annotationTemplate } from '../core/launch/template';
import type { Address } from '../core/protocol/panel';
import { caseOfText, settingsOf } from '../core/python/annotation';
import { pythonTemplate } from '../core/python/suggesting';
import type { Result } from '../core/result/result';
import { isPythonSubject, wantsLaunch, type AnySubject } from '../engine/anySubject';
import type { Engine } from '../engine/engine';
import type { Benchmarks } from './benchmarks';
import { settingsToRun } from './configuration';
import { findSubject, folderOf, reveal, sourceOf, subjectAt } from './documents';

interface Finder {
  readonly engine: Engine;
  readonly benchmarks: Benchmarks;
}

/** The subject as it would be run: with a captured or inferred launch, if it has no other. */
export async function findLaunch(
  { engine, benchmarks }: Finder,
  address: Address,
  origin?: 'inferred',
): Promise<{ document: vscode.TextDocument; subject: AnySubject }> {
  const { document, subject } = await findSubject(address);
  const settings = await settingsToRun(document.uri, isPythonSubject(subject));
  const sought = { ...subject, origin };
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

/** Writes the launch of `shown`, or else a fresh one, above the kernel. One that is there already is only revealed. */
export async function editLaunch(finder: Finder, address: Address, shown: Result | undefined): Promise<void> {
  const known = shown?.inference?.annotation ?? shown?.capture?.annotation ?? shown?.suggestion;
  const { document, subject: found } = await (known === undefined
    ? findLaunch(finder, address, 'inferred')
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
