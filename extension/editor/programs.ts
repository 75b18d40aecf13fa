// Asks which program to run: the file's own, a launch configuration, a built executable or any command.
import { accessSync, constants, statSync } from 'node:fs';
import { basename, dirname, relative, resolve } from 'node:path';
import { parse, quote } from 'shell-quote';
import * as vscode from 'vscode';
import * as z from 'zod/mini';
import { commandText } from '../core/capture/wording';
import { recallCommand, type CaptureCommand } from '../engine';
import { folderOf } from './documents';

export const SHELL = ['/bin/sh', '-c'];
const MAX_SEARCHED = 5000;
const MAX_EXECUTABLES = 20;

export type ProgramCommand = Pick<CaptureCommand, 'words' | 'args' | 'folder'>;
type Item = vscode.QuickPickItem & {
  choose: () => ProgramCommand | undefined | Promise<ProgramCommand | undefined>;
};

const configurationSchema = z.object({
  name: z.string(),
  program: z.string(),
  args: z._default(z.union([z.array(z.string()), z.string()]), []),
  cwd: z.optional(z.string()),
  env: z._default(z.record(z.string(), z.string()), {}),
  environment: z._default(z.array(z.object({ name: z.string(), value: z.string() })), []),
});

/** Lists the launch configurations, except those with a variable that only a debugger can fill in. */
function configurations(uri: vscode.Uri): Item[] {
  const folder = folderOf(uri);
  const values: Partial<Record<string, string>> = {
    workspaceFolder: folder,
    file: uri.fsPath,
    fileDirname: dirname(uri.fsPath),
    fileBasenameNoExtension: basename(uri.fsPath).replace(/\.\w+$/, ''),
  };
  const fill = (text: string): string =>
    text.replaceAll(/\$\{(env:)?(\w+)\}/g, (all, isEnv: string | undefined, name: string) =>
      isEnv ? (process.env[name] ?? '') : (values[name] ?? all),
    );
  const given: unknown = vscode.workspace.getConfiguration('launch', uri).get('configurations');
  return (Array.isArray(given) ? given : []).flatMap((each): Item[] => {
    const { data } = configurationSchema.safeParse(each);
    if (!data) return [];
    const { name, program, args, cwd = folder, env, environment } = data;
    const variables = [...Object.entries(env), ...environment.map((pair) => [pair.name, pair.value])].map(
      (pair) => pair.join('='),
    );
    const words = [
      ...(variables.length > 0 ? ['env', ...variables] : []),
      ...(program.endsWith('.py') ? ['python3'] : []),
      resolve(folder, fill(program)),
      ...(typeof args === 'string' ? splitWords(args) : args),
    ].map(fill);
    if ([...words, fill(cwd)].some((word) => word.includes('${'))) return [];
    return [
      {
        label: name,
        description: 'launch configuration',
        detail: words.join(' '),
        choose: () => ({ words, folder: resolve(folder, fill(cwd)) }),
      },
    ];
  });
}

function modifiedIfExecutable(path: string): number | undefined {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).mtimeMs;
  } catch {
    return undefined;
  }
}

/** Lists the workspace's executables, newest first. */
async function executables(folder: string): Promise<Item[]> {
  const pattern = new vscode.RelativePattern(folder, '{*,*/*,build*/**,bin/**,out/**}');
  const uris = await vscode.workspace.findFiles(pattern, '**/{.*,node_modules,CMakeFiles}/**', MAX_SEARCHED);
  return uris
    .filter(({ fsPath }) => /^[^.]+(?:\.out)?$/.test(basename(fsPath)))
    .flatMap(({ fsPath: path }) =>
      [modifiedIfExecutable(path) ?? []].flat().map((modifiedMs) => ({ path, modifiedMs })),
    )
    .sort((a, b) => b.modifiedMs - a.modifiedMs)
    .slice(0, MAX_EXECUTABLES)
    .map(({ path }) => ({
      label: relative(folder, path),
      description: 'executable',
      choose: () => typeCommand(folder, `${quote([`./${relative(folder, path)}`])} `),
    }));
}

function splitWords(text: string): string[] {
  return parse(text, (name) => `$${name}`).map((word) => {
    if (typeof word === 'string') return word;
    return 'pattern' in word ? word.pattern : 'op' in word ? word.op : word.comment;
  });
}

async function typeCommand(folder: string, value: string): Promise<ProgramCommand | undefined> {
  const typed = await vscode.window.showInputBox({
    value,
    valueSelection: [value.length, value.length],
    placeHolder: './build/train --steps 3',
    prompt: 'A shell command, run in the workspace folder.',
  });
  return typed?.trim() ? { words: [...SHELL, typed.trim()], folder } : undefined;
}

/** A damaged record is treated as missing, because the next command replaces it. */
export function lastCommand(owner: Parameters<typeof recallCommand>[0]): CaptureCommand | undefined {
  try {
    return recallCommand(owner, process.env);
  } catch {
    return undefined;
  }
}

/** `canBuild` offers the file's own `main`. */
export async function chooseProgram(
  title: string,
  uri: vscode.Uri,
  canBuild: boolean,
): Promise<ProgramCommand | undefined> {
  const folder = folderOf(uri);
  const last = lastCommand({ folder });
  const own: Item = {
    label: `Build and run ${basename(uri.fsPath)}`,
    choose: async () => {
      const typed = await vscode.window.showInputBox({ prompt: "The program's arguments, if any." });
      return typed === undefined ? undefined : { words: [], args: splitWords(typed), folder };
    },
  };
  const items = async (): Promise<Item[]> => [
    ...(canBuild ? [own] : []),
    ...(last ? [{ label: commandText(last.words), description: 'last used', choose: () => last }] : []),
    { label: 'Enter a command…', choose: () => typeCommand(folder, last ? commandText(last.words) : '') },
    ...configurations(uri),
    ...(await executables(folder)),
  ];
  return (await vscode.window.showQuickPick(items(), { title }))?.choose();
}

export async function askForNumber(
  prompt: string,
  value: string,
  pattern: RegExp,
  hint = 'Give a number.',
): Promise<number | undefined> {
  const validateInput = (text: string): string | undefined => (pattern.test(text.trim()) ? undefined : hint);
  const typed = await vscode.window.showInputBox({ prompt, value, validateInput });
  return typed === undefined ? undefined : Number(typed);
}
