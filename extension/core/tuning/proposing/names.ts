// What a name says about a number: whether it tunes a kernel, and which values are worth trying.

/** The words of `BLOCK_SIZE_M`, `kBlockM` or `threadsPerBlock`, in lower case with `_` between them. */
const wordsOf = (name: string): string =>
  name
    .replace(/^(?:define|meta)\./, '')
    .replace(/^k(?=[A-Z])/, '')
    .replace(/(?<=[a-z\d])(?=[A-Z])/g, '_')
    .toLowerCase();

/** A pattern for any of these whole words. Each may be followed by `s` or by digits. */
const anyOf = (words: string): RegExp => new RegExp(`(?:^|_)(?:${words.replaceAll(' ', '|')})s?\\d*(?:_|$)`);

/** These are fixed by the hardware, by a data format or by the task, whatever else the name has. */
const FIXED = anyOf(
  'warp_?size lane bank align(?:ment)? w?g?mma_[mnk] head headdim dmodel radius tap bin log page ' +
    'mask seed mode dir order kind layout is has use enable even quant qk vocab',
);
const TUNING = anyOf(
  '[xyzr]?block(?:size|dim)?[xyzmnkd]? blk tile(?:size|dim)?[xyzmnk]? n?thread(?:block)? tpb n?warp unroll stage ' +
    'vec(?:tor)?_(?:size|width) item ilp coarsen(?:ing)? pad(?:ding)? skew per_thread group_(?:size_)?m',
);
const MOST_SHARE = 32;
const TILE_SIDE = /^(?:[btw][mnk]|b[cdrstv])$/;
const SIZE = anyOf(
  '[bcdhkmntw] n[xyz] size len(?:gth)? dim width height row col(?:umn)? batch channel count num ' +
    'elem(?:ent)? iter(?:ation)? step rep(?:eat)? seq(?:len)? hidden filter kernel window stride max min total',
);

/** Undefined if the name does not say. */
export function roleOf(name: string): 'tuning' | 'problem' | undefined {
  const words = wordsOf(name);
  if (FIXED.test(words) || /^(?:n|num|total|max)_?(?:block|tile|item)s$/.test(words)) return 'problem';
  if (TUNING.test(words) || TILE_SIDE.test(words)) return 'tuning';
  return SIZE.test(words) ? 'problem' : undefined;
}

/** Whether a name that sounds like a size may count each thread's share, as `ROWS_RESULT_STEPS = 8` does. */
export function mayBeShare(name: string, value: number): boolean {
  const words = wordsOf(name);
  return !FIXED.test(words) && words.includes('_') && value <= MOST_SHARE;
}

export const isPadding = (name: string): boolean => anyOf('pad(?:ding)? skew').test(wordsOf(name));

/** A value's halves and doubles from `least` to `most`. These best preserve what it is a multiple of. */
export function halvesAndDoubles(value: number, least: number, most: number): number[] {
  const values: number[] = [];
  for (let half = value / 2; Number.isInteger(half) && half >= Math.max(least, 1); half /= 2)
    values.unshift(half);
  for (let double = value * 2; double > 0 && double <= most; double *= 2) values.push(double);
  return values;
}

/** The other values to try for a tuning number of a CUDA kernel. */
export function valuesNear(name: string, value: number): number[] {
  if (isPadding(name)) return [0, 1, 2, 4, 8];
  if (anyOf('stage').test(wordsOf(name))) return [2, 3, 4, 5];
  return halvesAndDoubles(value, value / 4, Math.max(value * (value >= 128 ? 2 : 4), 8));
}

/** An override whose first value is the current one. Undefined if there is no other. */
export function axisText(
  name: string,
  current: number | string,
  others: readonly (number | string)[],
): string | undefined {
  const values = [...new Set([current, ...others])];
  return values.length > 1 ? `${name} = sweep(${values.join(', ')})` : undefined;
}
