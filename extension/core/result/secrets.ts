// Keeps environment values and secrets out of results, which people share.
import type { Result, Variable } from './result';

export const MASK = '***';

/** A shorter value could stand in other text by chance, so it is masked only beside its name. */
const LEAST_TRACED_LENGTH = 6;

/** `token` and `key` count only at a name's end, so that `KEY_DIM` and `--max-tokens` stay readable. */
const SECRET_NAME =
  /secret|passw(?:or)?d|passphrase|credential|(?:api|ai|access|private|licen[cs]e)_?key|(?:token|(?:^|_)(?:key|pass|pwd?|pat|jwt|bearer|auth|authorization|cookie|licen[cs]e))(?:_?\d+|_(?:id|str|string|value|hex|read|write))?$/;
/** Names that may not be secrets, since kernels sort keys and count tokens. */
const ALSO_KERNEL_WORD = /^(?!.*(?:secret|passw|api|access|private|licen[cs]e|auth)).*(?:token|key|pass)\d*$/;
const SIZE_OR_TYPE =
  /^(?:\d{1,5}|\d+ ?<< ?\d+|\w+_t|u?int|unsigned|long|float|double|half|forward|backward|[fb]wd)$/;
/** Secrets that are recognised by their format, whatever their name. */
const KNOWN_SECRET =
  /\b(?:hf_[A-Za-z\d]{30,}|sk-[\w-]{20,}|gh[pousr]_\w{30,}|glpat-[\w-]{20,}|AKIA[A-Z\d]{16})|(?<=\bBearer )[\w.~+/=-]{4,}|(?<=:\/\/)[^\s/@]+(?=@)/g;

function isSecret(name: string, value: string): boolean {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, '$1_$2')
    .replace(/[^a-z\d]+/gi, '_')
    .toLowerCase();
  // A switch such as `SORT_BY_KEY=1` hides nothing, and a comparison should show that it changed.
  const isHarmless =
    /^(?:\d{0,3}|true|false|\*+)$/i.test(value) ||
    (ALSO_KERNEL_WORD.test(words) && SIZE_OR_TYPE.test(value)) ||
    (words.endsWith('pwd') && value.startsWith('/'));
  return SECRET_NAME.test(words) && !isHarmless;
}

export function isSecretVariable(name: string, value: Variable): boolean {
  return (typeof value === 'string' || name.startsWith('define.')) && isSecret(name, unquoted(String(value)));
}

const unquoted = (text: string): string => text.replace(/^\\?(["'])(.*?)\\?\1$/s, '$2');

const QUOTED = String.raw`"(?:[^"\\\n]|\\.){0,4096}"|'[^'\n]{0,4096}'`;
const SHELL_WORD = new RegExp(String.raw`(?:[^\s"'\\;&|()]|\\.|${QUOTED}|["'])+|[;&|(\n]`, 'g');

/** In each pattern, the first group is the text before the value, and the second is the name in that text. */
const IN_CODE = [
  String.raw`((?:-D|define\.)(\w{1,200}) ?= ?)(${QUOTED}|[^\s;,\x60]+)`,
  String.raw`(#\s*define\s+(\w{1,200})[ \t]+)([^\n]+)`,
  String.raw`(\b(\w{1,200})["']? ?[=:] ?)(${QUOTED})`,
].map((pattern) => new RegExp(pattern, 'g'));
const IN_WORD = [
  ...IN_CODE,
  /((?<![\w.-])([\w.-]{1,200})=)([^\s&,]+)/g,
  // An assignment that follows an option's own `=`, as in `--env=NAME=value`.
  /((?<==)([\w.-]{1,200})=)([^\s&,]+)/g,
  /((?<=^|=)([\w-]{1,200}): +)([^'"]+)/g,
  /((?<=[{,] ?)([\w-]{1,200}): +)([^\s,}]+)/g,
];

/** Masks secrets beside their names, and remembers their values to mask them wherever else they stand. */
export class Secrets {
  private readonly values = new Set<string>();

  constructor(environment: Readonly<Record<string, string | undefined>> = {}) {
    for (const [name, value = ''] of Object.entries(environment)) this.masked(name, value);
  }

  /** The copy can learn further secrets without changing this one. */
  copy(): Secrets {
    const copy = new Secrets();
    for (const value of this.values) copy.values.add(value);
    return copy;
  }

  private masked(name: string, value: string): string {
    const plain = unquoted(value);
    if (!isSecret(name, plain)) return value;
    if (plain.length >= LEAST_TRACED_LENGTH) this.values.add(plain);
    return MASK;
  }

  private maskedBy(patterns: readonly RegExp[], text: string): string {
    const named = patterns.reduce(
      (rest, pattern) =>
        rest.replace(
          pattern,
          (_, before: string, name: string, value: string) => before + this.masked(name, value),
        ),
      text.replace(KNOWN_SECRET, MASK),
    );
    return [...this.values].reduce((rest, value) => rest.replaceAll(value, MASK), named);
  }

  /** A command without the values of its environment variables, and without its secret arguments. */
  inWords(words: readonly string[]): string[] {
    let mayAssign = true;
    let option = '';
    return words.map((word, i) => {
      const previous = words[i - 1] ?? '';
      const [, head = '', name = '', value = ''] =
        /^((?:--(?:env|export|setenv)=(?:\w+,)*|-D|-{1,2}|\++)?([A-Za-z_][\w.-]*)=)(.*)$/s.exec(word) ?? [];
      const isVariable =
        /^--(?:env|export|setenv)=./.test(head) ||
        (head === `${name}=` &&
          (mayAssign || /^[A-Z\d_]+$/.test(name) || /^(?:-[ex]|--env)$/.test(previous)));
      // Assignments come first in a command, and after `env` or `export` and their options.
      mayAssign =
        /^(?:[;&|({!\n]|(?:.*\/)?env|export|sudo|time|if|then|else|do)$/.test(word) ||
        (mayAssign && (isVariable || word.startsWith('-') || /^-[uC]$/.test(previous)));
      if (head !== '' && (this.masked(name, value) === MASK || isVariable)) return head + MASK;
      // An option with a plural name takes every word up to the next option.
      if (/^-[\w-]+$|^\w+(?:\.[A-Z_]+)+$/.test(previous)) option = previous;
      else if (!option.endsWith('s')) option = '';
      const isValue =
        !word.startsWith('-') || (option === previous && /passw/.test(option) && !word.startsWith('--'));
      if (isValue && this.masked(option, word) === MASK) return MASK;
      const inner = unquoted(word);
      // The word may be a command itself, as after `sh -c`.
      const shown =
        /\s/.test(inner.trim()) && /^-\w*[cS]$/.test(previous) ? this.inCommandLine(inner) : inner;
      return word.replace(inner, () => this.maskedBy(IN_WORD, shown));
    });
  }

  inCommandLine(line: string): string {
    const words = this.inWords(line.match(SHELL_WORD) ?? []);
    return line.replace(SHELL_WORD, () => words.shift() ?? '');
  }

  /** Masks the secrets in a whole result, or in changes to one. */
  inResult<Part extends Partial<Result>>(part: Part): Part {
    // Commands, flags and variables come first, so that their secrets are known for the other texts.
    const named = mapLeaves(part, (key, value, holder) => {
      if (key === 'command' || key === 'flags')
        return Array.isArray(value) ? this.inWords(value.map(String)) : value;
      if (key === 'variables' && !Array.isArray(value)) return this.inVariables(value as Result['variables']);
      const { name } = holder as { name?: unknown };
      const isNamedValue = /^(?:text|value|old|new)$/.test(key) && typeof name === 'string';
      return isNamedValue && typeof value === 'string' && isLiteral(name, value)
        ? this.masked(name.replaceAll('`', ''), value)
        : value;
    });
    return mapLeaves(named, (key, value) =>
      typeof value === 'string' && TEXT_FIELDS.has(key) ? this.maskedBy(IN_CODE, value) : value,
    );
  }

  private inVariables(variables: Result['variables']): Result['variables'] {
    return Object.fromEntries(
      Object.entries(variables).map(([name, value]) => [
        name,
        isSecretVariable(name, value) ? this.masked(name, String(value)) : value,
      ]),
    );
  }
}

/** A kernel's own `key` is a buffer or a number, and no secret. */
const isLiteral = (name: string, value: string): boolean => name.includes('define.') || /^["']/.test(value);

/** The fields that hold free text. Names, paths and codes are left alone. */
const TEXT_FIELDS = new Set(
  'message cause remedy notes doubts diff annotation suggestion assumptions reason instance call text value old new globals'.split(
    ' ',
  ),
);

/**
 * Passes each field to `change`, and recurses into those that it leaves unchanged. A list's items get the
 * list's key. A part in which nothing changes is not copied, so the points of a sweep can share it.
 */
function mapLeaves<Value>(
  value: Value,
  change: (key: string, field: unknown, holder: object) => unknown,
  key = '',
): Value {
  if (typeof value !== 'object' || value === null) return value;
  const isList = Array.isArray(value);
  let copy: object | undefined;
  for (const place of Object.keys(value)) {
    if (place === 'samplesUs' && 'medianUs' in value) continue;
    const [name, field] = [isList ? key : place, (value as Record<string, unknown>)[place]];
    const isPassed = field !== undefined && !(isList && typeof field === 'object');
    const changed = isPassed ? change(name, field, value) : field;
    const mapped = changed === field ? mapLeaves(field, change, name) : changed;
    if (mapped !== field) Reflect.set((copy ??= isList ? value.slice() : { ...value }), place, mapped);
  }
  return (copy ?? value) as Value;
}

export const maskWords = (words: readonly string[]): string[] => new Secrets().inWords(words);
export const maskText = (commandLine: string): string => new Secrets().inCommandLine(commandLine);
