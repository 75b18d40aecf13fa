// Axes for a Triton launch that has none.
import { bracketedAt } from '../../python/calls';
import type { Line } from '../../python/lines';
import type { Variable } from '../../result/result';
import { halvesAndDoubles, roleOf } from './names';
import { LAUNCH_OPTIONS, namesComputedFrom, stringValue, wordsIn, type TritonSource } from './tritonSource';

/** `tl.dot` takes no smaller side. */
const LEAST_DOT_SIDE = 16;
const MOST_TILE_SIDE = 256;
const MOST_BLOCK_ELEMENTS = 16_384;
const DEFAULT_WARPS = 4;
const WARPS = [1, 2, 4, 8, 16];
const STAGES = [1, 2, 3, 4, 5];
const GROUPS = [1, 4, 8, 16];

export interface TritonAxis {
  readonly name: string;
  readonly current: number;
  readonly others: readonly number[];
  /** Whether it divides the work among programs, so that the grid must follow it. */
  readonly needsGrid: boolean;
}

/** Whether a name is the step of a loop, or divides a length into steps. */
function isLoopStep(name: string, body: readonly Line[]): boolean {
  const steps = body.flatMap(({ tokens }) =>
    tokens.flatMap(({ text }, at) => {
      const items = /^(?:(?:static_)?range|cdiv)$/.test(text)
        ? bracketedAt(tokens, at + 1)?.items
        : undefined;
      return items?.[text === 'cdiv' ? 1 : 2]?.value ?? [];
    }),
  );
  const isAdvanced = body.some(({ code }) => code.includes(' += ') && wordsIn({ code }).includes(name));
  return isAdvanced || steps.some(({ text }) => text === name);
}

/** Whether a name is multiplied with a program's index. */
function placesPrograms(name: string, body: readonly Line[]): boolean {
  const indices = namesComputedFrom(body, ['program_id'], (value) => !/ (?:arange|load) /.test(value));
  return body.some(({ code }) =>
    code.split(/ [-+,=] /).some((term) => {
      const words = wordsIn({ code: term });
      return words.includes('*') && words.includes(name) && words.some((word) => indices.has(word));
    }),
  );
}

/** The words of a kernel's body, and of the file's functions that it calls. */
function wordsReached(words: ReadonlySet<string>, lines: readonly Line[]): Set<string> {
  let isCalled = false;
  const called = lines.filter(({ indent, code }) => {
    if (indent === 0) isCalled = words.has(/^def (\w+)/.exec(code)?.[1] ?? '');
    return isCalled;
  });
  return new Set([...words, ...called.flatMap(wordsIn)]);
}

/**
 * The configuration with the warps that were asked for, or without any if that is not known. Warp specialization
 * adds warps of its own to those of the compiled kernel.
 */
export function withAskedWarps(
  configuration: Readonly<Record<string, Variable>>,
  chosen: ReadonlyMap<string, string>,
  fileText: string,
): Record<string, Variable> {
  const { num_warps: compiled, ...others } = configuration;
  const written = new Set(Array.from(fileText.matchAll(/num_warps *= *(\w+)/g), ([, value]) => value));
  const known = written.size === 0 ? DEFAULT_WARPS : written.size === 1 && [...written].join();
  const asked = Number(chosen.get('num_warps') ?? (fileText.includes('warp_specialize') ? known : compiled));
  return asked > 0 ? { ...others, num_warps: asked } : others;
}

/** The integers that the file's configurations give a name, as in `{"BLOCK": 64}` or `num_warps=8`. */
function writtenValues(name: string, lines: readonly Line[]): number[] {
  return lines
    .filter((line) => wordsIn(line).includes('Config'))
    .flatMap(({ tokens }) =>
      tokens.flatMap(({ text }, at) => {
        const written = tokens.slice(at + 1, at + 4).map((token) => token.text);
        return (stringValue(text) ?? text) === name && /^[:=] \d+ [,)}]$/.test(written.join(' '))
          ? Number(written[1])
          : [];
      }),
    );
}

/**
 * `configuration` has the values that the kernel was launched with, and `tunedNames` those that its autotuner
 * sets. A block that is neither a loop's step nor a program's share covers a whole dimension, and is left alone.
 */
export function tritonAxesFor(
  { body, computed }: TritonSource,
  fileLines: readonly Line[],
  configuration: Readonly<Record<string, Variable>>,
  tunedNames: ReadonlySet<string>,
): TritonAxis[] {
  const words = new Set(body.flatMap(wordsIn));
  const reached = wordsReached(words, fileLines);
  const hasDot = reached.has('dot') || reached.has('dot_scaled');
  const numbers = Object.entries(configuration).flatMap(([name, current]) =>
    typeof current === 'number' && Number.isInteger(current) && current > 0 && !computed.has(name)
      ? { name, current }
      : [],
  );
  // Only in a matrix product is a group known to order the programs, and do nothing else.
  const isGroup = (name: string): boolean => hasDot && /^group_(?:size_)?m$/i.test(name);
  const isStages = (name: string): boolean => /stages?$/i.test(name);
  const constexprs = numbers.filter(({ name }) => {
    if (LAUNCH_OPTIONS.includes(name)) return false;
    // An autotuner's author has said what may be tuned.
    if (tunedNames.size > 0) return tunedNames.has(name);
    return (
      words.has(name) &&
      roleOf(name) === 'tuning' &&
      (isGroup(name) || isStages(name) || isLoopStep(name, body) || placesPrograms(name, body))
    );
  });
  const sides = constexprs.filter(({ name }) => !isGroup(name) && !isStages(name));

  const valuesFor = (name: string, current: number): number[] => {
    if (name === 'num_warps') return hasDot ? WARPS.slice(1) : WARPS;
    if (isStages(name)) return STAGES;
    if (isGroup(name)) return GROUPS;
    if (roleOf(name) !== 'tuning') return [];
    if (hasDot) return halvesAndDoubles(current, Math.max(LEAST_DOT_SIDE, current / 4), MOST_TILE_SIDE);
    const factor = sides.length > 1 ? 4 : 8;
    return halvesAndDoubles(current, current / factor, Math.min(current * factor, MOST_BLOCK_ELEMENTS));
  };
  // The stages pipeline a loop's loads. The loop may be in a function that the kernel calls.
  const isStaged = tunedNames.size > 0 && writtenValues('num_stages', fileLines).length > 0;
  const usesStages = reached.has('for') || hasDot || isStaged;
  const options = numbers.filter(({ name }) => name === 'num_warps' || (name === 'num_stages' && usesStages));
  return [
    ...constexprs,
    ...options.toSorted((a, b) => LAUNCH_OPTIONS.indexOf(a.name) - LAUNCH_OPTIONS.indexOf(b.name)),
  ].map(({ name, current }) => ({
    name,
    current,
    others: [
      ...valuesFor(name, current),
      ...(tunedNames.has(name) ? writtenValues(name, fileLines) : []),
    ].sort((a, b) => a - b),
    needsGrid: !tunedNames.has(name) && !LAUNCH_OPTIONS.includes(name) && placesPrograms(name, body),
  }));
}
