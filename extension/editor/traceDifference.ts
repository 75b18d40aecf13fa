import * as vscode from 'vscode';
import { Failure } from '../core/result/failure';

export function registerDifferencePages(_dist: vscode.Uri): vscode.Disposable {
  return vscode.Disposable.from();
}

/** From the explorer, the arguments are the clicked file and all that are selected. */
export function compareTraces(_dist: vscode.Uri, _clicked: unknown, _selected: unknown): Promise<void> {
  throw new Failure('input', 'Only one trace can be read at a time.', 'Give one file.');
}
