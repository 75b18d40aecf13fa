// Finds the launches of a Triton kernel in a Python file, and changes the values that they pass.
import { argumentFor, bracketedAt, type Argument, type Bracketed } from '../../python/calls';
import type { PythonKernel } from '../../python/kernels';
import type { Line, Piece } from '../../python/lines';
import type { File } from '../../source/preprocessor';
import { spanOf } from '../../source/tokens';
import { LAUNCH_OPTIONS, wordsIn } from '../proposing/tritonSource';
import { lineAt, type FileEdit } from './edits';

/** A call, with the file that it is in. */
export interface PlacedCall {
  readonly file: File;
  readonly call: Bracketed;
}

/** `kernel[grid](...)` */
export interface Site extends PlacedCall {
  /** The lines of its file, and its own among them. */
  readonly lines: readonly Line[];
  readonly line: Line;
}

export function sitesIn(file: File, lines: readonly Line[], kernelName: string): Site[] {
  return lines.flatMap((line) =>
    line.tokens.flatMap(({ text }, at, tokens) => {
      const grid =
        text === kernelName && tokens[at + 1]?.text === '[' ? bracketedAt(tokens, at + 1) : undefined;
      const call =
        grid && tokens[grid.close + 1]?.text === '(' ? bracketedAt(tokens, grid.close + 1) : undefined;
      return call ? { file, lines, line, call } : [];
    }),
  );
}

export const argumentAt = (
  { call }: PlacedCall,
  { parameters }: PythonKernel,
  name: string,
): Argument | undefined =>
  argumentFor(
    call,
    name,
    parameters.findIndex((parameter) => parameter.name === name),
  );

/** Adds keyword arguments behind the last, each on a line of its own if that one is. */
export function appended({ file, call }: PlacedCall, texts: readonly string[]): FileEdit[] {
  const last = call.items.at(-1);
  if (!last || texts.length === 0) return [];
  const { start, indent } = lineAt(file.text, last.start);
  const separator = start + indent.length === last.start ? `,\n${indent}` : ', ';
  return [
    { file: file.path, start: last.end, end: last.end, text: texts.map((text) => separator + text).join('') },
  ];
}

/** The lines of the innermost function around a line, from its `def`. Undefined at the top level. */
function functionAround({ lines, line }: Site): readonly Line[] | undefined {
  let indent = line.indent;
  for (let at = lines.indexOf(line), above; (above = lines[--at]);) {
    if (above.indent >= indent) continue;
    indent = above.indent;
    if (!above.code.startsWith('def ')) continue;
    const end = lines.findIndex((each, i) => i > at && each.indent <= indent);
    return lines.slice(at, end < 0 ? undefined : end);
  }
  return undefined;
}

/** The lines outside the functions that have a constexpr of this name, in which the name means that. */
function outsideKernels(lines: readonly Line[], name: string): Line[] {
  let skipped: Line | undefined;
  return lines.filter((line) => {
    if (skipped && line.indent <= skipped.indent) skipped = undefined;
    if (line.code.startsWith('def ') && line.code.includes(` ${name} : tl . constexpr`)) skipped ??= line;
    return !skipped;
  });
}

const isLiteral = (value: readonly Piece[]): boolean =>
  value.length === 1 && /^(?:\d\w*|True|False|["'].*)$/.test(value[0]?.text ?? '');

/**
 * The literal that a launch passes, itself or through a variable. The variable must be set once, and be used only
 * by the launch and its grid, since nothing else was run with another value.
 */
function literalBehind(site: Site, { value }: Argument): Piece | undefined {
  if (isLiteral(value)) return value[0];
  const name = value.length === 1 ? value[0]?.text : undefined;
  if (name === undefined) return undefined;
  // A call's keyword and an attribute only have the same name.
  const mentionsIn = (tokens: readonly Piece[]): number =>
    tokens.filter(({ text }, i) => {
      const [before, after] = [tokens[i - 1]?.text ?? '', tokens[i + 1]?.text];
      return (
        text === name &&
        before !== '.' &&
        !(/^[(,]$/.test(before) && after === '=' && tokens[0]?.text !== 'def')
      );
    }).length;
  const inFunction = functionAround(site) ?? [];
  const isLocal = inFunction.some(({ tokens }, i) =>
    i === 0 ? mentionsIn(tokens) > 0 : tokens[0]?.text === name,
  );
  const isGrid = ({ code, tokens }: Line): boolean =>
    /^\w*grid\w* = /i.test(code) && wordsIn(site.line).includes(tokens[0]?.text ?? '');
  const [setting, other] = (isLocal ? inFunction : outsideKernels(site.lines, name)).filter(
    (line) => line !== site.line && mentionsIn(line.tokens) > 0 && !isGrid(line),
  );
  const [target, equals, ...literal] = setting?.tokens ?? [];
  const isPassedOnce = mentionsIn(site.call.items.flatMap((item) => item.value)) === 1;
  const isSet = target?.text === name && equals?.text === '=' && isLiteral(literal);
  return isSet && !other && isPassedOnce ? literal[0] : undefined;
}

/** The edits that make a launch pass these values. Undefined if it computes one, perhaps from the problem's size. */
export function editsAtSite(
  site: Site,
  kernel: PythonKernel,
  values: ReadonlyMap<string, string>,
): FileEdit[] | undefined {
  const edits: FileEdit[] = [];
  const added: string[] = [];
  for (const [name, text] of values) {
    const argument = argumentAt(site, kernel, name);
    const literal = argument && literalBehind(site, argument);
    const mayBeUnpacked = site.call.items.some(
      (item) => item.name === '**' || (item.name === '*' && !LAUNCH_OPTIONS.includes(name)),
    );
    if (literal) edits.push({ file: site.file.path, ...spanOf([literal]), text });
    else if (argument ?? mayBeUnpacked) return undefined;
    else added.push(`${name}=${text}`);
  }
  return [
    ...edits.filter(({ start, end, text }) => site.file.text.slice(start, end) !== text),
    ...appended(site, added),
  ];
}

/** The edits that take these arguments out of a launch. Undefined if that would move or miss one. */
export function withoutArguments(
  site: PlacedCall,
  kernel: PythonKernel,
  names: readonly string[],
): FileEdit[] | undefined {
  const { items } = site.call;
  const removed = new Set(names.flatMap((name) => argumentAt(site, kernel, name) ?? []));
  const movesOthers = items.some(
    (item, i) =>
      item.name === undefined && !removed.has(item) && items.slice(0, i).some((each) => removed.has(each)),
  );
  if (movesOthers || items.some(({ name }) => name?.startsWith('*')) || (items[0] && removed.has(items[0])))
    return undefined;
  return items.flatMap((item, i) =>
    removed.has(item)
      ? { file: site.file.path, start: items[i - 1]?.end ?? item.start, end: item.end, text: '' }
      : [],
  );
}
