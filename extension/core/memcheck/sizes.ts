// Racecheck's time grows with the work of one block, and so a smaller problem may get a verdict in time.
import type { Variable } from '../result/result';

/** A smaller variable may be the size of a tile or of a head, which the kernel relies on. */
const LEAST_SIZE = 1024;
/** No size is made smaller than this, so that it still holds a few tiles. */
const LEAST_SMALLER_SIZE = 256;
const LARGEST_FACTOR = 16;

/** The names of the variables whose text names no other variable. */
export function independentOf(texts: ReadonlyMap<string, string>): string[] {
  return [...texts].flatMap(([name, text]) =>
    text.match(/[A-Za-z_][\w.]*/g)?.some((word) => texts.has(word)) ? [] : name,
  );
}

/** Divides the large ones among `names` by one power of two, which keeps their ratios. */
export function smallerSizes(
  names: readonly string[],
  values: Readonly<Record<string, Variable>>,
): Record<string, number> {
  const sizes = names.flatMap((name) => {
    const value = values[name];
    const isSize = typeof value === 'number' && value >= LEAST_SIZE && value % LARGEST_FACTOR === 0;
    return isSize ? [[name, value] as const] : [];
  });
  const least = Math.min(...sizes.map(([, value]) => value));
  const factor = Math.min(LARGEST_FACTOR, 2 ** Math.floor(Math.log2(least / LEAST_SMALLER_SIZE)));
  return Object.fromEntries(sizes.map(([name, value]) => [name, value / factor]));
}
