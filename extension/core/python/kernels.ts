// Finds what can be benchmarked in a Python file.
import type { Span } from '../source/tokens';
import { isAnnotation } from './annotation';
import { KERNEL_DECORATORS, type KernelDecorator } from './decorators';
import { withGeneratedKernels } from './inductor';
import { readLines, type Line, type Piece } from './lines';
import { mayHoldStringKernels, stringKernelsIn, withoutBodies } from './stringKernels';

/** A decorated kernel, an annotated function or a `perf_report`, from its first decorator to its last line. */
export interface PythonKernel extends Span {
  readonly name: string;
  /** The name, qualified by the enclosing classes and functions. */
  readonly qualifiedName: string;
  readonly nameSpan: Span;
  /** A `cuda` kernel stands in a string. */
  readonly language: 'triton' | 'python' | 'cuda';
  /** Present for a function under one of the `KERNEL_DECORATORS`. */
  readonly library?: KernelDecorator['library'];
  /** Present if it may borrow a launch: the top-level names through which the file's code reaches it. */
  readonly reachedBy?: readonly string[];
  /** For a kernel in a string, where the statement that holds the string starts. */
  readonly annotatedAt?: number;
  readonly isReport: boolean;
  readonly parameters: readonly { readonly name: string; readonly isConstexpr: boolean }[];
  readonly comments: readonly Piece[];
}

export interface PythonIndex {
  readonly kernels: readonly PythonKernel[];
  readonly comments: readonly Piece[];
  readonly lines: readonly Line[];
  /** The code that decides a launch's arguments: all but the Triton functions' bodies and decorators. */
  readonly hostCode: string;
}

interface Definition {
  readonly name: Piece;
  readonly qualifiedName: string;
  readonly decorators: Line[];
  readonly head: Line;
  readonly body: Line[];
}

/** A quick test that saves scanning ordinary Python files. */
export function mayHoldPythonKernels(text: string): boolean {
  const hasLibrary = KERNEL_DECORATORS.some(({ word }) => text.includes(word));
  return (
    /@bench/i.test(text) || mayHoldStringKernels(text) || (hasLibrary && /\bjit\b|perf_report/.test(text))
  );
}

function definitionsIn(lines: readonly Line[]): Definition[] {
  const found: Definition[] = [];
  const open: Definition[] = [];
  let decorators: Line[] = [];
  for (const line of lines) {
    while (line.indent <= (open.at(-1)?.head.indent ?? -1)) open.pop();
    for (const { body } of open) body.push(line);
    const keyword = /^(?:def|async def|class) [\p{L}_]/u.test(line.code);
    const name = keyword ? line.tokens[line.code.startsWith('async') ? 2 : 1] : undefined;
    if (name) {
      const qualifiedName = [...open.map((outer) => outer.name.text), name.text].join('.');
      const definition = { name, qualifiedName, decorators, head: line, body: [] };
      open.push(definition);
      if (line.code.startsWith('def')) found.push(definition);
    }
    if (line.code.startsWith('@')) decorators.push(line);
    else decorators = [];
  }
  return found;
}

/**
 * Only the end of a dotted name is kept. It identifies the name, and each `a = a.b` makes the name longer.
 */
const MAX_DOTTED_CHARACTERS = 500;

/** Gives the full name of what a decorator calls, through the file's imports and aliases. */
function resolverFor(lines: readonly Line[]): (decorator: Line) => string {
  const aliases = new Map<string, string>();
  const resolve = (dotted: string): string => {
    const [first = '', ...rest] = dotted.split('.');
    return [aliases.get(first) ?? first, ...rest].join('.').slice(-MAX_DOTTED_CHARACTERS);
  };
  for (const { code } of lines) {
    const compact = code.replaceAll(/ ?\. ?/g, '.');
    const [, from, names] = /^(?:from ?(\S*?) ?)?import (.*)/.exec(compact) ?? [];
    for (const [, name = '', alias] of names?.matchAll(/([\w.]+)(?: as (\w+))?/g) ?? []) {
      if (from !== undefined) aliases.set(alias ?? name, `${from}.${name}`);
      else if (alias) aliases.set(alias, name);
    }
    const starred = names === '*' && KERNEL_DECORATORS.some(({ name }) => name.test(`${from}.jit`));
    if (starred) aliases.set('jit', `${from}.jit`);
    const [, alias, value] = /^(\w+) = ([\w.]+)$/.exec(compact) ?? [];
    if (alias && value) aliases.set(alias, resolve(value));
  }
  return ({ code }) => resolve(/^@([\w.]*)/.exec(code.replaceAll(' ', ''))?.[1] ?? '');
}

function parametersOf({ code }: Line): PythonKernel['parameters'] {
  const parameters: { name: string; isConstexpr: boolean }[] = [];
  let depth = 0;
  const words = code.split(' ');
  for (const [i, word] of words.entries()) {
    if (depth === 1 && /^[(,]$/.test(words[i - 1] ?? '') && /^[\p{L}_]/u.test(word))
      parameters.push({ name: word, isConstexpr: false });
    const last = parameters.at(-1);
    if (last && word === 'constexpr') last.isConstexpr = true;
    depth += /^[([{]$/.test(word) ? 1 : /^[)\]}]$/.test(word) ? -1 : 0;
  }
  return parameters;
}

export function indexPython(text: string): PythonIndex {
  return withGeneratedKernels(indexModule(text), indexModule);
}

function indexModule(text: string): PythonIndex {
  const { lines, comments } = readLines(text);
  const nameOf = resolverFor(lines);
  const decorated = ({ decorators }: Definition, pattern: RegExp): boolean =>
    decorators.some((decorator) => pattern.test(nameOf(decorator)));
  const definitions = definitionsIn(lines);
  const jitted = new Map(
    definitions.flatMap((definition) => {
      const found = KERNEL_DECORATORS.find(({ name }) => decorated(definition, name));
      return found ? [[definition, found] as const] : [];
    }),
  );

  const deviceLines = new Set([...jitted.keys()].flatMap(({ body }) => body));
  const usedOnDevice = new Set([...deviceLines].flatMap(({ code }) => code.split(' ')));
  const launched = new Set(
    lines.flatMap((line) =>
      deviceLines.has(line)
        ? []
        : Array.from(line.code.matchAll(/(?<!\S)(\S+) (?:\[|\. run \()/g), ([, name]) => name),
    ),
  );
  const isKernel = (definition: Definition, { neverKernel, kernelLine }: KernelDecorator): boolean => {
    const { name, head, decorators } = definition;
    if (decorators.some(({ code }) => neverKernel?.test(code))) return false;
    // A body may follow on its `def` line.
    const body = [head, ...definition.body];
    if (launched.has(name.text) || decorated(definition, /\b(?:autotune|heuristics)$/)) return true;
    if (usedOnDevice.has(name.text) || body.some(({ code }) => /(?:^|: )return (?!None$)/.test(code)))
      return false;
    return body.some(({ code }) => kernelLine.test(code));
  };

  const kernels = definitions.flatMap((definition): PythonKernel[] => {
    const { name, qualifiedName, decorators, head, body } = definition;
    const own = [...decorators, head].flatMap((line) => line.comments);
    const decorator = jitted.get(definition);
    const isReport = decorated(definition, /\bperf_report$/);
    if (!isReport && !own.some(isAnnotation) && !(decorator && isKernel(definition, decorator))) return [];
    return [
      {
        name: name.text,
        qualifiedName,
        nameSpan: name,
        start: (decorators[0] ?? head).start,
        end: (body.at(-1) ?? head).end,
        language: decorator?.language ?? 'python',
        library: decorator?.library,
        reachedBy: decorator?.language === 'python' ? qualifiedName.split('.', 1) : undefined,
        isReport,
        parameters: parametersOf(head),
        comments: own,
      },
    ];
  });
  const skipped = new Set(
    [...jitted].flatMap(([{ decorators, body }, { language }]) =>
      language === 'triton' ? [...decorators, ...body] : [],
    ),
  );
  const inStrings = mayHoldStringKernels(text) ? stringKernelsIn(lines) : [];
  kernels.push(...inStrings);
  kernels.sort((a, b) => a.start - b.start);
  return {
    kernels,
    comments,
    lines,
    hostCode: spellLines(
      withoutBodies(
        lines.filter((line) => !skipped.has(line)),
        inStrings,
      ),
    ),
  };
}

/** The lines as text, without comments and with uniform spacing. */
export function spellLines(lines: readonly Line[]): string {
  return lines
    .map(({ indent, tokens }) => `${indent} ${tokens.map(({ text }) => text).join(' ')}`)
    .join('\n');
}
