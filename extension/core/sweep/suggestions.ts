// Axes for a launch that has none, and axes as a user types them.
import { Questionnaire } from '../compile/questions';
import { builtinType } from '../compile/types';
import { type Case } from '../launch/annotation';
import { isVariable } from '../launch/names';
import { AnnotationError, Pending } from '../expression/errors';
import { Evaluator, UnchosenAxis } from '../launch/evaluator';
import { axesIn } from '../launch/points';
import type { Expression } from '../expression/syntax';
import type { Content } from '../launch/values';
import { spell, splitAtCommas, tokenize } from '../source/tokens';

export interface Suggestion {
  readonly name: string;
  /** As written inside `sweep(...)`. */
  readonly values: string;
}

const MAX_BLOCK_THREADS = 1024n;
/** A number of at least this is taken to be the size of the problem. */
const LEAST_SIZE = 512n;

export function hasAxes({ definitions, launch, conditions }: Case): boolean {
  const parts = [
    launch?.templateArguments,
    launch?.grid,
    launch?.block,
    launch?.sharedBytes,
    launch?.args,
    conditions,
  ];
  return [
    ...[...definitions.values()].map(({ value }) => value),
    ...parts.flatMap((part) => part ?? []),
  ].some((node) => axesIn(node).length > 0);
}

/** Turns `n=1,2` or `n=pow2(4, 8)` into an axis. One plain value stays as it is. */
export function asAxis(assignment: string): string {
  const at = assignment.indexOf('=') + 1;
  const tokens = tokenize(assignment.slice(at));
  const isList = splitAtCommas(tokens).length > 1 || /^(?:pow2|steps) ?\(/.test(spell(tokens));
  return at > 0 && isList ? `${assignment.slice(0, at)}sweep(${assignment.slice(at)})` : assignment;
}

const mentions = (node: Expression | undefined, name: string): boolean =>
  node?.tokens.some(({ text }) => text === name) ?? false;

/** Repeated halves and doubles of a value, which best preserve what it is a multiple of. */
function scaled(value: bigint, halvings: number, doublings: number): bigint[] {
  const values = [value];
  for (let i = 0, least = value; i < halvings && least % 2n === 0n; i++) values.unshift((least /= 2n));
  for (let i = 1; i <= doublings; i++) values.push(value << BigInt(i));
  return values;
}

function listText(values: readonly bigint[]): string {
  const exponents = values.map((value) => Math.log2(Number(value)));
  const isRange = values.length > 6 && exponents.every(Number.isInteger);
  return isRange ? `pow2(${exponents[0] ?? 0}, ${exponents.at(-1) ?? 0})` : values.join(', ');
}

function valuesFor(name: string, value: Content, { launch }: Case): string | undefined {
  if (value.kind === 'boolean') return 'true, false';
  if (value.kind === 'symbol') {
    const type = builtinType(value.text);
    const isFloat = type?.kind === 'scalar' && /^b?f/.test(type.scalar);
    return isFloat ? [...new Set([value.text, 'float', 'double'])].join(', ') : undefined;
  }
  if (value.kind === 'dim3') {
    const shapes = value.sizes[1] > 1 ? ['8, 8', '16, 16', '32, 4', '32, 8', '32, 16', '32, 32'] : [];
    const z = value.sizes[2] > 1 ? `, ${value.sizes[2]}` : '';
    return spell(launch?.block?.tokens ?? []) === name
      ? shapes.map((shape) => `dim3(${shape}${z})`).join(', ')
      : undefined;
  }
  if (value.kind !== 'number' || typeof value.value !== 'bigint' || value.value < 1n) return undefined;
  if (spell(launch?.block?.tokens ?? []) === name) return listText(scaled(MAX_BLOCK_THREADS, 5, 0));
  const bare = name.replace(/^define\./, '');
  const isTuning =
    name !== bare ||
    mentions(launch?.block, bare) ||
    launch?.templateArguments?.some((node) => mentions(node, bare));
  return scaledValues(value.value, isTuning ?? false);
}

/** The values to sweep around a variable's current value. */
export function scaledValues(value: bigint, isTuning: boolean): string {
  if (isTuning || value < LEAST_SIZE) return listText(scaled(value, 2, value < 4n ? 3 : 1));
  // A small size is likely one side of a matrix, which a doubling makes four times as large.
  return listText(value >= 1n << 16n ? scaled(value, 8, 2) : scaled(value, 3, 1));
}

/** Suggests an axis for each variable that depends on no other, with values around its current one. */
export function suggestAxes(target: Case): Suggestion[] {
  const evaluator = new Evaluator(
    target,
    { questionnaire: new Questionnaire(), limits: undefined },
    new Map(),
  );
  return [...target.definitions.values()].flatMap(({ name, value: node }) => {
    if (!isVariable(name) || node.tokens.some(({ text }) => target.definitions.has(text))) return [];
    try {
      const values = valuesFor(name, evaluator.evaluate(node), target);
      return values ? [{ name, values }] : [];
    } catch (error) {
      if (error instanceof Pending || error instanceof AnnotationError || error instanceof UnchosenAxis)
        return [];
      throw error;
    }
  });
}
