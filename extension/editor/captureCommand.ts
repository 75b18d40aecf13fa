// Asks what to capture a kernel's launch from, and lets the user delete captures.
import { basename } from 'node:path';
import * as vscode from 'vscode';
import { captureText, commandText } from '../core/capture/wording';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { hasMain } from '../core/source/entryPoint';
import { Captures, type Benchmark, type CaptureCommand } from '../engine';
import { findBenchmark, folderOf, plainLabel } from './documents';
import { askForNumber, chooseProgram, lastCommand, SHELL } from './programs';

async function askForScriptCommand(
  benchmark: Benchmark,
  folder: string,
): Promise<Omit<CaptureCommand, 'launch'> | undefined> {
  const { name } = benchmark.kernel;
  const earlier = lastCommand(benchmark)?.words ?? [];
  const typed = await vscode.window.showInputBox({
    title: `Capture a launch of ${name}`,
    value: earlier.length > 0 ? commandText(earlier) : '',
    placeHolder: 'pytest tests/test_ops.py -k large',
    prompt: 'A shell command that launches it, run in the workspace folder. Leave it empty to run this file.',
  });
  return typed === undefined ? undefined : { words: typed.trim() === '' ? [] : [...SHELL, typed], folder };
}

/**
 * Gives undefined if the user cancels. Without `asksAll`, a program's last capture is repeated. If there is
 * none, the first launch is taken, from the file's own `main` or from the command that was last given.
 */
export async function askForCommand(address: Address, asksAll: boolean): Promise<CaptureCommand | undefined> {
  const { document, benchmark } = await findBenchmark(address);
  const { name, qualifiedName } = benchmark.kernel;
  const folder = folderOf(document.uri);
  const { capturesFrom, takesCapture } = benchmark.abilities();
  const isProgram = capturesFrom === 'program';
  if (!takesCapture)
    throw new Failure(
      'input',
      `${name} has a launch in its annotation, which comes first.`,
      `Remove that line${isProgram ? ', or give it `(captured)` as its arguments' : ''}.`,
    );
  if (!capturesFrom)
    throw new Failure('input', `${name} is no kernel, so it has no launch to capture.`, 'Use Benchmark.');
  const earlier = new Captures(process.env)
    .list()
    .find(
      ({ capture }) => capture?.file === benchmark.source.file && capture.kernel === qualifiedName,
    )?.capture;
  if (earlier && !asksAll)
    return {
      words: earlier.command,
      args: earlier.args,
      folder: earlier.workingFolder,
      launch: earlier.number,
    };
  const canBuild = isProgram && hasMain(benchmark.source.text);
  const program = !isProgram
    ? await askForScriptCommand(benchmark, folder)
    : !asksAll && (canBuild || lastCommand({ folder }))
      ? { words: [], folder }
      : await chooseProgram(`Capture a launch of ${name} from`, document.uri, canBuild);
  const prompt = `Which launch of ${name}, counted from 1?`;
  const launch =
    program && asksAll
      ? await askForNumber(prompt, '1', /^[1-9]\d{0,14}$/, 'Give a whole number from 1.')
      : 1;
  return program && launch ? { ...program, launch } : undefined;
}

export async function deleteCaptures(): Promise<void> {
  const store = new Captures(process.env);
  const items = store.list().map((stored) => {
    const { capture, folder, isNewer } = stored;
    return {
      label: plainLabel(capture?.kernel ?? (isNewer ? 'Of a newer release' : 'Damaged')),
      description: plainLabel(basename(capture?.file ?? '')),
      detail: plainLabel(capture ? captureText(capture) : folder),
      stored,
    };
  });
  if (items.length === 0) return void vscode.window.showInformationMessage('There are no captures.');
  const picked = await vscode.window.showQuickPick(items, {
    title: 'Captures: tick those to delete',
    canPickMany: true,
  });
  for (const { stored } of picked ?? []) store.delete(stored);
}
