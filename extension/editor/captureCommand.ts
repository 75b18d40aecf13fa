import * as vscode from 'vscode';
import type { Address } from '../core/protocol/panel';
import { Failure } from '../core/result/failure';
import { isPythonSubject } from '../engine/anySubject';
import { recallCommand } from '../engine/python/commands';
import type { CaptureCommand } from '../engine/python/subject';
import { findSubject, folderOf } from './documents';

const SHELL = ['/bin/sh', '-c'];

/** Asks for the command that launches a Triton kernel. Undefined if the user gives up. */
export async function askForCommand(address: Address): Promise<CaptureCommand | undefined> {
  const { document, subject } = await findSubject(address);
  const { name } = subject.kernel;
  if (!isPythonSubject(subject) || subject.kernel.language !== 'triton')
    throw new Failure(
      'input',
      `${name} is not a Triton kernel, and only those can be captured.`,
      'Use Benchmark.',
    );
  if (subject.case.launch)
    throw new Failure(
      'input',
      `${name} has a launch in its annotation, which comes first.`,
      'Remove that line to capture one.',
    );
  let earlier: CaptureCommand | undefined;
  try {
    earlier = recallCommand(subject, process.env);
  } catch {
    // The new one replaces it.
  }
  const typed = await vscode.window.showInputBox({
    title: `Capture a launch of ${name}`,
    value: earlier?.words[0] === SHELL[0] ? earlier?.words.at(-1) : '',
    placeHolder: 'pytest tests/test_ops.py -k large',
    prompt: 'A shell command that launches it, run in the workspace folder. Leave it empty to run this file.',
  });
  if (typed === undefined) return undefined;
  return { words: typed.trim() === '' ? [] : [...SHELL, typed], folder: folderOf(document.uri), launch: 1 };
}
