import { homedir } from 'node:os';
import { resolve } from 'node:path';
import type { PythonExtension } from '@vscode/python-extension';
import * as vscode from 'vscode';
import { isSupported } from '../core/compile/releases';
import { parseSettings, SETTING_NAMES, type Settings } from '../core/settings';
import { findCompilers } from '../engine';
import { folderOf } from './documents';

export const SECTION = 'kernelLens';

/** The settings for a file. Its paths may start with `~` or `${workspaceFolder}`, or be relative to that. */
export function settingsFor(uri: vscode.Uri | undefined): Settings {
  const configuration = vscode.workspace.getConfiguration(SECTION, uri);
  const given = Object.fromEntries(SETTING_NAMES.map((name) => [name, configuration.get(name) ?? undefined]));
  // The setting's default must not undo a larger limit that the command line has set.
  given.historyLimitMib = configuration.inspect('historyLimitMib')?.globalValue;
  const settings = parseSettings(given, (name) => `The setting ${SECTION}.${name}`);
  const folder = uri ? folderOf(uri) : (vscode.workspace.workspaceFolders?.[0]?.uri.fsPath ?? homedir());
  const expand = (text: string): string => text.replaceAll('${workspaceFolder}', () => folder);
  const toPath = (text: string): string =>
    text && resolve(folder, expand(text.trim()).replace(/^~(?=\/|$)/, homedir));
  return {
    ...settings,
    toolkitPath: toPath(settings.toolkitPath),
    sanitizerPath: toPath(settings.sanitizerPath),
    ncuPath: toPath(settings.ncuPath),
    pythonPath: settings.pythonPath.includes('/') ? toPath(settings.pythonPath) : settings.pythonPath,
    includePaths: settings.includePaths.map(toPath),
    flags: settings.flags.map(expand),
  };
}

function hasCompiler(settings: Settings, uri: vscode.Uri | undefined): boolean {
  const { nvrtcs, nvccs } = findCompilers({ ...settings, folder: uri && folderOf(uri) }, process.env);
  return nvccs.length > 0 || nvrtcs.some(({ release }) => isSupported(release));
}

/** Gives the settings with the Python extension's interpreter, unless a setting names another. */
export async function settingsToRun(
  uri: vscode.Uri | undefined,
  needsInterpreter = false,
): Promise<Settings> {
  const settings = settingsFor(uri);
  const extension = vscode.extensions.getExtension<Partial<PythonExtension> | undefined>('ms-python.python');
  if (settings.pythonPath !== '' || !extension) return settings;
  // The extension is slow to start. A CUDA kernel starts it only to find NVRTC in its interpreter.
  if (!needsInterpreter && !extension.isActive && hasCompiler(settings, uri)) return settings;
  const api = await Promise.resolve(extension.activate()).catch(() => undefined);
  const path = api?.environments?.getActiveEnvironmentPath(uri).path ?? '';
  // The path is just `python` until the user has chosen an interpreter.
  return { ...settings, pythonPath: path.includes('/') ? path : '' };
}
