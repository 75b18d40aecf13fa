// Writes winners as the configurations of a Triton kernel's autotuner.
import { bracketedAt } from '../../python/calls';
import type { Line } from '../../python/lines';
import type { File } from '../../source/preprocessor';
import { spanOf } from '../../source/tokens';
import {
  LAUNCH_OPTIONS,
  namesComputedFrom,
  stringValue,
  wordsIn,
  type Autotuner,
  type TritonSource,
} from '../proposing/tritonSource';
import { lineAt, type FileEdit } from './edits';
import { appended } from './tritonLaunches';

/** The Python text of each value, by the name of its constexpr or launch option. */
export type Config = ReadonlyMap<string, string>;

export const listText = (names: readonly string[]): string =>
  `[${names.map((name) => `"${name}"`).join(', ')}]`;

function configText(config: Config, more: readonly string[]): string {
  const entries = [...config];
  const constexprs = entries
    .filter(([name]) => !LAUNCH_OPTIONS.includes(name))
    .map(([name, value]) => `"${name}": ${value}`);
  const options = entries.filter(([name]) => LAUNCH_OPTIONS.includes(name)).map((parts) => parts.join('='));
  return `triton.Config(${[`{${constexprs.join(', ')}}`, ...options, ...more].join(', ')})`;
}

/** A list with a configuration on each line. `indent` is that of the line on which it starts. */
export function configsText(
  configs: readonly Config[],
  indent: string,
  step: string,
  more: readonly string[] = [],
): string {
  const texts = [...new Set(configs.map((config) => configText(config, more)))];
  return `[\n${texts.map((text) => `${indent}${step}${text},\n`).join('')}${indent}]`;
}

/** One level of the file's indentation. */
export const indentStep = (text: string): string => (/^\t/m.test(text) ? '\t' : '    ');

/** The `pre_hook` of the old configurations as an argument, if they may have one. */
export function hookOf({ configs: { value } }: Autotuner, { text }: File, lines: readonly Line[]): string[] {
  const words = value.map((token) => token.text);
  const isImported = lines.some(
    (line) => /^(?:from|import) /.test(line.code) && wordsIn(line).includes(words[0] ?? ''),
  );
  const mayHaveHook = words.includes('Config')
    ? words.includes('pre_hook')
    : isImported || text.includes('pre_hook');
  if (!mayHaveHook) return [];
  const named = new Set(Array.from(words.join(' ').matchAll(/pre_hook = (\w+) [,)]/g), ([, name]) => name));
  const { start, end } = spanOf(value);
  return [`pre_hook=${named.size === 1 ? [...named].join() : `[*(${text.slice(start, end)})][0].pre_hook`}`];
}

/** Whether the autotuner is seen to have one configuration, and so has never launched the kernel twice. */
export function hasOneConfig({ configs: { value } }: Autotuner): boolean {
  return (
    value.filter(({ text }) => text === 'Config').length === 1 && !value.some(({ text }) => text === 'for')
  );
}

/**
 * The tensors that the kernel may write. An autotuner launches it many times, and must put them back each time.
 * If the kernel's own lines show no store, it may write any.
 */
export function writtenTensors({ body }: TritonSource, tensors: readonly string[]): string[] {
  const targets = body.flatMap(({ tokens }) =>
    tokens.flatMap(({ text }, at) =>
      /^(?:store|atomic_\w+)$/.test(text)
        ? [tokens[at - 2] ?? [], bracketedAt(tokens, at + 1)?.items[0]?.value ?? []].flat()
        : [],
    ),
  );
  const written = tensors.filter((tensor) => {
    const pointers = namesComputedFrom(body, [tensor], (value) => !value.includes(' load '));
    return targets.some(({ text }) => pointers.has(text));
  });
  // An autotuner cannot copy a tensor descriptor, nor an argument that is `None` in another call.
  const canCopy = (name: string): boolean =>
    !body.some(({ code }) => new RegExp(`\\b${name} (?:is |\\. (?:load|store) )`).test(code));
  return (written.length > 0 ? written : tensors).filter(canCopy);
}

/** The names in the autotuner's `key`. Undefined if that is not a list of strings. */
export function keyNamesOf({ key }: Autotuner): string[] | undefined {
  const names =
    key &&
    bracketedAt(key.value, 0)?.items.map(({ value }) =>
      value.length === 1 ? stringValue(value[0]?.text ?? '') : undefined,
    );
  return names?.every((name) => name !== undefined) ? names : undefined;
}

/** The fewest of the later arguments that, with those of `kept`, tell the sizes apart. Undefined if none do. */
export function keyTellingApart(
  sizes: readonly ReadonlyMap<string, string>[],
  winners: readonly string[],
  kept: readonly string[],
): string[] | undefined {
  const clashes = (names: readonly string[]): number => {
    const keys = sizes.map((size) => JSON.stringify(names.map((name) => size.get(name))));
    return keys.flatMap((key, i) =>
      keys.filter((other, k) => k < i && other === key && winners[i] !== winners[k]),
    ).length;
  };
  let key = [...kept];
  for (const name of sizes[0]?.keys() ?? []) if (clashes([...key, name]) < clashes(key)) key = [...key, name];
  return clashes(key) === 0 ? key : undefined;
}

/** Replaces the list of an autotuner. `addedKey` and `restored` are names for its `key` and `restore_value`. */
export function autotunerEdits(
  file: File,
  autotuner: Autotuner,
  configs: string,
  addedKey: readonly string[],
  restored: readonly string[],
): FileEdit[] {
  const { call, key } = autotuner;
  const edits: FileEdit[] = [{ file: file.path, ...spanOf(autotuner.configs.value), text: configs }];
  if (key && addedKey.length > 0) {
    const span = spanOf(key.value);
    const names = keyNamesOf(autotuner);
    const text = names
      ? listText([...names, ...addedKey])
      : `[*${file.text.slice(span.start, span.end)}, ${listText(addedKey).slice(1)}`;
    edits.push({ file: file.path, ...span, text });
  }
  const restores = call.items.some(({ name }) =>
    /^(?:restore_value|reset_to_zero|pre_hook)$/.test(name ?? ''),
  );
  return [
    ...edits,
    ...appended(
      { file, call },
      restores || restored.length === 0 ? [] : [`restore_value=${listText(restored)}`],
    ),
  ];
}

/** Puts an autotuner above a kernel's first decorator, so that its heuristics see the chosen values. */
export function newAutotuner(
  file: File,
  at: number,
  configs: readonly Config[],
  key: readonly string[],
  restored: readonly string[],
): FileEdit {
  const { indent } = lineAt(file.text, at);
  const step = indentStep(file.text);
  const items = [
    `configs=${configsText(configs, indent + step, step)}`,
    `key=${listText(key)}`,
    ...(restored.length > 0 ? [`restore_value=${listText(restored)}`] : []),
  ];
  const text = `@triton.autotune(\n${items.map((item) => `${indent}${step}${item},\n`).join('')}${indent})\n${indent}`;
  return { file: file.path, start: at, end: at, text };
}
