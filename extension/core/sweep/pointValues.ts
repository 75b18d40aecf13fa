// A point of a sweep as assignments, with which it can be run alone or written into the annotation.
import { Failure } from '../result/failure';
import type { Variable } from '../result/result';
import { findClosing, splitAtCommas, tokenize, type Span } from '../source/tokens';

export const hasAxis = (text: string): boolean => /(?<![\w.])sweep\s*\(/.test(text);

/** Splits `name = value`. */
export function partsOf(assignment: string): [name: string, value: string] {
  const at = assignment.indexOf('=');
  return [assignment.slice(0, at).trim(), assignment.slice(at + 1).trim()];
}

/** The values of `sweep(a, b)` as they are written. Undefined for any other expression. */
export function itemsOf(text: string): string[] | undefined {
  const tokens = tokenize(text);
  if (tokens[0]?.text !== 'sweep' || findClosing(tokens, 1) !== tokens.length - 1) return undefined;
  return splitAtCommas(tokens.slice(2, -1))
    .filter(({ length }) => length > 0)
    .map((item) => text.slice(item[0]?.start, item.at(-1)?.end));
}

function numberIn(text: string): number {
  const [, base, operator, exponent] = /^(\d+) *(<<|\*\*) *(\d+)$/.exec(text) ?? [];
  if (operator === '<<') return Number(base) * 2 ** Number(exponent);
  if (operator === '**') return Number(base) ** Number(exponent);
  return /^-?0\d/.test(text) ? NaN : Number(text.replaceAll('_', '').replace(/(?<!x.*)[ful]+$/i, ''));
}

/** A shape is recorded with all three of its sizes. */
const compact = (text: string): string => text.replace(/\s/g, '').replace(/(?<=^dim3\(.*)(?:,1)+\)$/, ')');

function isSpelling(item: string, value: Variable): boolean {
  if (typeof value === 'number') return numberIn(item) === value;
  if (typeof value === 'boolean') return item.toLowerCase() === String(value);
  return (
    compact(item) === compact(value) ||
    [`"${value}"`, `'${value}'`].includes(item) ||
    item.endsWith(`.${value}`)
  );
}

/** The axis's own spelling is preferred, since it has the value's type. A number may also come from a range. */
function spellingOf(value: Variable, items: readonly string[]): string | undefined {
  const written = items.find((item) => isSpelling(item, value));
  if (written !== undefined || typeof value !== 'number') return written;
  return Number.isInteger(value) && items.some((item) => /\d\./.test(item))
    ? value.toFixed(1)
    : String(value);
}

/** `swept` has the assignments that made the sweep: its axes, and any other values that were typed. */
export function assignmentsAt(at: Readonly<Record<string, Variable>>, swept: readonly string[]): string[] {
  const texts = new Map(swept.map(partsOf));
  return [...new Set([...Object.keys(at), ...texts.keys()])].map((name) => {
    const text = texts.get(name) ?? '';
    const items = itemsOf(text);
    const value = Object.hasOwn(at, name) ? at[name] : undefined;
    const spelling =
      value === undefined ? (hasAxis(text) ? undefined : text) : items && spellingOf(value, items);
    if (spelling !== undefined) return `${name} = ${spelling}`;
    throw new Failure(
      'input',
      `This point's value of ${name} cannot be written as an assignment.`,
      'Give the axis a variable of its own that lists its values, as in `block = sweep(128, 256)`, and sweep again.',
    );
  });
}

/** Benchmark runs an axis's first value, so an axis keeps its other values behind this one. */
export function withValueFirst(text: string, value: string): string {
  const others = itemsOf(text)?.filter((item) => compact(item) !== compact(value));
  return others ? `sweep(${[value, ...others].join(', ')})` : value;
}

type Assignment = Span & { readonly name: string; readonly text: string };

export interface Annotated {
  assignments(): Assignment[];
  variables(): ReadonlyMap<string, string>;
  takesOverride(name: string): boolean;
}

/** The changes that make Benchmark run a point: new texts for values that are written, and new assignments. */
export function editsFor(
  values: readonly string[],
  annotated: Annotated,
): { replaced: Assignment[]; added: string[] } {
  const assignments = annotated.assignments();
  const [replaced, added]: [Assignment[], string[]] = [[], []];
  for (const [name, value] of values.map(partsOf)) {
    const written = assignments.findLast((each) => each.name === name);
    if (written) replaced.push({ ...written, text: withValueFirst(written.text, value) });
    else if (annotated.variables().has(name))
      throw new Failure(
        'input',
        `${name} is assigned together with other names.`,
        `Change it by hand, to ${value}.`,
      );
    else if (annotated.takesOverride(name)) added.push(`${name} = ${value}`);
    else throw new Failure('input', `The annotation no longer assigns ${name}.`, 'Sweep the kernel again.');
  }
  return { replaced, added };
}
