import * as vscode from 'vscode';
import type { Engine } from '../engine';
import { settingsFor } from './configuration';

/** A command that needs a GPU calls this before it asks the user anything. It throws if there is none. */
export async function requireGpu(engine: Engine, uri: vscode.Uri): Promise<void> {
  const progress = { location: vscode.ProgressLocation.Window, title: 'Looking for the GPU' };
  await vscode.window.withProgress(progress, () => engine.requireGpu({ settings: settingsFor(uri) }));
}
