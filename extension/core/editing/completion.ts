import { readCases } from '../launch/annotation';
import { isVariable } from '../launch/names';
import { isCall } from '../launch/statements';
import { PEAK_NAMES } from '../roofline/peaks';
import type { Kernel, Parameter, SourceIndex } from '../source/kernels';
import { spell, type Token } from '../source/tokens';
import { findCursor, type Cursor } from './cursor';
import { VOCABULARY, type Word } from './vocabulary';

export interface Completion {
  readonly name: string;
  readonly kind: Word['kind'] | 'variable' | 'parameter' | 'kernel';
  /** What is inserted. A `fill` is a placeholder to type over. */
  readonly parts: readonly (string | { readonly fill: string })[];
  readonly detail: string;
  readonly meaning?: string;
}

/** The completions at an offset, likeliest first. Empty outside annotations. */
export function completionsAt(index: SourceIndex, offset: number): Completion[] {
  const cursor = findCursor(index, offset);
  const typed = cursor && statementBefore(cursor);
  if (!cursor || !typed) return [];
  const seen = new Set<string>();
  return candidates(index, cursor, typed).filter(({ name }) => !seen.has(name) && seen.add(name));
}

function candidates({ kernels }: SourceIndex, cursor: Cursor, typed: readonly Token[]): Completion[] {
  const { kernel } = cursor;
  // A host function has parameters of its own, which only its build shows.
  const isCalled =
    /^[\w$:]+(?:<[^<]*>)?\(/.test(typed.map(({ text }) => text).join('')) ||
    (kernel !== undefined && readCases(kernel).some(({ launch }) => isCall(launch)));
  const parameters = (kernel && !isCalled ? kernel.parameters : []).flatMap(({ name, tokens }) =>
    name === undefined ? [] : [plain(name, 'parameter', spell(tokens))],
  );
  const wordsOf = (...kinds: Word['kind'][]): Completion[] =>
    VOCABULARY.filter(({ kind }) => kinds.includes(kind)).map(fromWord);
  if (typed.length === 0) {
    const assignments = [...variablesOf(cursor), ...parameters].map((item) => ({
      ...item,
      parts: [`${item.name} = `],
    }));
    return [...(kernel ? [launchOf(kernel)] : []), ...assignments, ...wordsOf('reserved')];
  }
  const assigned = typed[1]?.text === '=' ? typed[0]?.text : undefined;
  if (assigned === 'peak') return PEAK_NAMES.map((name) => plain(name, 'constant', ''));
  if (assigned === 'output') return [...parameters, ...variablesOf(cursor)];
  if (assigned === 'reference' && typed.length === 2)
    return kernels.filter((other) => other !== kernel).map(({ name }) => plain(name, 'kernel', 'kernel'));
  return [
    ...variablesOf(cursor),
    ...(innermostCall(typed) === 'sweep' ? wordsOf('range') : []),
    ...wordsOf('buffer', 'function', 'constant'),
    ...parameters,
  ];
}

/** The statement up to the word being typed. Undefined where no name of the annotation can stand. */
function statementBefore({ offset, line, lines }: Cursor): Token[] | undefined {
  if (offset < line.start || (offset === line.start && line.markerStart !== undefined)) return undefined;
  const last = lines.indexOf(line);
  const first = lines.findLastIndex(({ continues }, i) => i <= last && !continues);
  const tokens = lines
    .slice(first, last + 1)
    .flatMap((each) => each.tokens)
    .filter(({ start, kind }) => start < offset && kind !== 'comment');
  const current = tokens.at(-1);
  if (current && current.end >= offset && current.kind !== 'mark') {
    if (current.kind !== 'name') return undefined;
    tokens.pop();
  }
  if (/^(?:\.|::)$/.test(tokens.at(-1)?.text ?? '')) return undefined;
  return tokens.slice(tokens.findLastIndex(({ text }) => text === ';') + 1);
}

function innermostCall(tokens: readonly Token[]): string | undefined {
  const open: (string | undefined)[] = [];
  tokens.forEach(({ text }, i) => {
    if (text === '(') open.push(tokens[i - 1]?.text);
    if (text === ')') open.pop();
  });
  return open.at(-1);
}

/**
 * The annotation's variables. They are read line by line, because the statement being typed may have an open
 * bracket, which would make all later lines part of it.
 */
function variablesOf({ line, lines }: Cursor): Completion[] {
  const visible = lines.filter(
    ({ caseName }) => caseName === undefined || line.caseName === undefined || caseName === line.caseName,
  );
  return visible.flatMap(({ tokens }) =>
    tokens.flatMap(({ kind, text }, i) => {
      const startsStatement = i === 0 || tokens[i - 1]?.text === ';';
      if (kind !== 'name' || !startsStatement || tokens[i + 1]?.text !== '=') return [];
      if (!isVariable(text) || text === 'where') return [];
      const end = tokens.findIndex((token, at) => at > i && (token.text === ';' || token.kind === 'comment'));
      return [plain(text, 'variable', spell(tokens.slice(i + 1, end < 0 ? undefined : end)))];
    }),
  );
}

function plain(name: string, kind: Completion['kind'], detail: string): Completion {
  return { name, kind, detail, parts: [name] };
}

function fills(names: readonly string[]): Completion['parts'] {
  return names.flatMap((fill, i) => (i === 0 ? [{ fill }] : [', ', { fill }]));
}

function fromWord({ name, kind, usage, meaning }: Word): Completion {
  const args = /\((.*)\)/.exec(usage)?.[1];
  const assignment = name.endsWith('.') ? [{ fill: 'NAME' }, ' = '] : [' = '];
  const rest = args ? ['(', ...fills(args.split(', ')), ')'] : kind === 'reserved' ? assignment : [];
  return { name, kind, meaning, detail: usage.slice(name.length), parts: [name, ...rest] };
}

function launchOf({ name, templateParameters, parameters }: Kernel): Completion {
  const required = (all: readonly Parameter[]): string[] =>
    all.filter(({ defaultValue }) => !defaultValue).map((each) => each.name ?? spell(each.tokens));
  const types = required(templateParameters);
  const parts = [
    name,
    ...(types.length > 0 ? ['<', ...fills(types), '>'] : []),
    ...['<<<', ...fills(['grid', 'block']), '>>>(', ...fills(required(parameters)), ')'],
  ];
  const text = parts.map((part) => (typeof part === 'string' ? part : part.fill)).join('');
  return {
    name,
    kind: 'kernel',
    parts,
    detail: text.slice(name.length),
    meaning: 'Launches the kernel below.',
  };
}
