// Asks which program to run: the file's own, a launch configuration, a built executable or any command.
import { accessSync, constants, statSync } from 'node:fs';
import { basename, dirname, relative, resolve } from 'node:path';
import { parse, quote } from 'shell-quote';
import * as vscode from 'vscode';
import * as z from 'zod/mini';
import { wordOffer, type ProgramOffer } from '../core/capture/offers';
import { commandText } from '../core/capture/wording';
import { Failure } from '../core/result/failure';
import { MASK } from '../core/result/secrets';
import { lastCommandFor, type ProgramCommand } from '../engine';
import { folderOf, pathOf, plainLabel } from './documents';
import { askForText } from './prompts';

export const SHELL = ['/bin/sh', '-c'];
const MAX_SEARCHED = 5000;
const MAX_EXECUTABLES = 20;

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

const shellCommand = (typed: string, folder: string): ProgramCommand => ({
  words: [...SHELL, typed.trim()],
  folder,
});

async function typeCommand(folder: string, value: string): Promise<ProgramCommand | undefined> {
  const typed = await askForText({
    value,
    valueSelection: [value.length, value.length],
    placeHolder: './build/train --steps 3',
    prompt: 'A shell command, run in the workspace folder.',
  });
  return typed?.trim() ? shellCommand(typed, folder) : undefined;
}

/** What is typed is offered first, as a command. It also filters the other items. */
async function pickOrType(
  title: string,
  folder: string,
  listing: Promise<Item[]>,
): Promise<Item | undefined> {
  const picker = vscode.window.createQuickPick<Item>();
  let listed: Item[] = [];
  const typedItem = (): Item | undefined => {
    const typed = picker.value.trim();
    const choose = (): ProgramCommand => shellCommand(typed, folder);
    return typed
      ? { label: plainLabel(typed), description: 'run this command', alwaysShow: true, choose }
      : undefined;
  };
  const update = (): void => {
    const typed = typedItem();
    picker.items = !typed || listed.some(({ label }) => label === typed.label) ? listed : [typed, ...listed];
  };
  Object.assign(picker, {
    ignoreFocusOut: true,
    title,
    placeholder: 'Type a shell command, or choose a program',
    busy: true,
  });
  try {
    return await new Promise((resolve, reject) => {
      picker.onDidChangeValue(update);
      picker.onDidAccept(() => {
        // Enter may arrive before the list has caught up with the typing.
        const chosen = picker.selectedItems.find((item) => listed.includes(item)) ?? typedItem();
        if (chosen) resolve(chosen);
      });
      picker.onDidHide(() => resolve(undefined));
      picker.show();
      listing.then((items) => {
        listed = items;
        picker.busy = false;
        update();
      }, reject);
    });
  } finally {
    picker.dispose();
  }
}

export const placeOf = (uri: vscode.Uri): { file: string; folder: string } => ({
  file: pathOf(uri),
  folder: folderOf(uri),
});

export function programOffered(offer: ProgramOffer, place: ReturnType<typeof placeOf>): ProgramCommand {
  const { folder } = place;
  if (offer.kind === 'main') return { words: [], main: offer.file, folder };
  if (offer.kind === 'executable') return { words: [offer.file], folder };
  if (offer.kind === 'python' || offer.kind === 'caller') return { words: offer.command, folder };
  // The offer's command is masked, so the record is run, as long as it is still the one that was shown.
  const last = lastCommandFor(place, process.env);
  const isShown = (word: string, i: number): boolean => word.includes(MASK) || word === last?.words[i];
  if (last?.words.length === offer.command.length && offer.command.every(isShown))
    return { words: last.words, folder: last.folder };
  throw new Failure(
    'input',
    "The workspace's last command has changed.",
    'Click Run again, to see the new one.',
  );
}

/** A `main` is asked for its arguments. A command is shown, so that the user can add some. */
function offeredItem(offer: ProgramOffer, uri: vscode.Uri): Item {
  const place = placeOf(uri);
  const { action, reason } = wordOffer(offer, (path) => path);
  const choose = async (): Promise<ProgramCommand | undefined> => {
    const program = programOffered(offer, place);
    if (offer.kind !== 'main') return typeCommand(place.folder, `${quote([...program.words])} `);
    const typed = await askForText({ prompt: "The program's arguments, if any." });
    return typed === undefined ? undefined : { ...program, args: splitWords(typed) };
  };
  return { label: plainLabel(action), description: plainLabel(reason.replaceAll('`', '')), choose };
}

/** `offers` are the programs that were found to lead to a kernel. The last command comes before them. */
export async function chooseProgram(
  title: string,
  uri: vscode.Uri,
  offers: Promise<readonly ProgramOffer[]> = Promise.resolve([]),
): Promise<ProgramCommand | undefined> {
  const folder = folderOf(uri);
  const last = lastCommandFor(placeOf(uri), process.env);
  const items = async (): Promise<Item[]> => [
    ...(last
      ? [{ label: plainLabel(commandText(last.words)), description: 'last used', choose: () => last }]
      : []),
    ...(await offers).flatMap((offer) => (offer.kind === 'last-command' ? [] : offeredItem(offer, uri))),
    { label: 'Enter a command…', choose: () => typeCommand(folder, last ? commandText(last.words) : '') },
    ...configurations(uri),
    ...(await executables(folder)),
  ];
  return (await pickOrType(title, folder, items()))?.choose();
}

export async function askForNumber(
  prompt: string,
  value: string,
  pattern: RegExp,
  hint = 'Give a number.',
): Promise<number | undefined> {
  const validateInput = (text: string): string | undefined => (pattern.test(text.trim()) ? undefined : hint);
  const typed = await askForText({ prompt, value, validateInput });
  return typed === undefined ? undefined : Number(typed);
}
