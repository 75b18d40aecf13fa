import { resolve } from 'node:path';
import { parse } from 'shell-quote';
import { stampOf } from '../../../../system/files';
import { readOnce } from './readOnce';

export const MAX_OPTIONS_BYTES = 1 << 20;
export const MAX_OPTIONS_FILES = 32;

/** The words of a shell command. Nothing is expanded or run. */
export function splitCommand(command: string): string[] {
  try {
    return parse(command, (name) => `$${name}`).flatMap((word) =>
      typeof word === 'string' ? word : 'pattern' in word ? word.pattern : [],
    );
  } catch {
    throw new Error('a command in it is malformed');
  }
}

const readOptions = readOnce(MAX_OPTIONS_BYTES, splitCommand);

/** Puts the contents of each `--options-file` and `@file` in its place, and adds its path to `opened`. */
export function withOptionsFiles(
  words: readonly string[],
  folder: string,
  problems: string[],
  opened = new Set<string>(),
): string[] {
  const open = (name: string): string[] => {
    const path = resolve(folder, name);
    if (opened.has(path)) return [];
    if (opened.size < MAX_OPTIONS_FILES) {
      opened.add(path);
      return expand(readOptions(path, problems) ?? []);
    }
    problems.push(`${path} is not read: a command may have ${MAX_OPTIONS_FILES} options files at most.`);
    return [];
  };
  const expand = (given: readonly string[]): string[] =>
    given.flatMap((word, i) => {
      // The word after a flag such as `-Xptxas` belongs to another tool.
      if (/^-X\w+$/.test(given[i - 1] ?? '')) return word;
      if (/^(?:--options-file|-optf)$/.test(word)) return [];
      const isValue = /^(?:--options-file|-optf)$/.test(given[i - 1] ?? '');
      const names = isValue ? word : /^(?:--options-file|-optf)=(.+)/.exec(word)?.[1];
      if (names !== undefined) return names.split(',').flatMap(open);
      return word.startsWith('@') ? open(word.slice(1)) : word;
    });
  return expand(words);
}

/** Gives the stamps of the options files that a tool reads itself, as in `-Xptxas --options-file=FILE`. */
export function optionsFileStamps(flags: readonly string[]): string[] {
  const named = flags.join(' ').matchAll(/(?:(?:--options-file|-optf)[= ,]|(?<=^|[= ,])@)(\S+)/g);
  return [...named].flatMap(([, paths = '']) => paths.split(',').map(stampOf));
}
