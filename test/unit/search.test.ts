import { expect, test } from 'vitest';
import { effectsOf } from '../../extension/core/tuning/effects';
import { Search } from '../../extension/core/tuning/search';
import { combinationsOf, keyOf, type Combination, type Space } from '../../extension/core/tuning/space';

const upTo = (count: number) => Array.from({ length: count }, (_, i) => i + 1);
const spaceOf = (axes: Space['axes'], keep: (each: Combination) => boolean = () => true): Space => ({
  axes,
  keeps: async (all) => all.map(keep),
});

/** `aheadCount` points are chosen before the first of them is timed. */
async function searched(
  space: Space,
  usOf: (each: Combination) => number,
  count: number,
  { seed = 0, aheadCount = 1 } = {},
) {
  const search = new Search(space, seed);
  const tried: Combination[] = [];
  for (let next; tried.length < count && (next = await search.next());) {
    tried.push(next);
    const due = tried.at(-aheadCount);
    if (due) search.note(due, usOf(due));
  }
  return tried;
}

test('120 of a million points come within 5% of the best, although each is chosen three ahead', async () => {
  // One point in 2,000 is that close, so 120 random ones find it 6 times in 100.
  const usOf = ([a, b, c]: Combination) =>
    1 + 0.06 * (Math.abs(a! - 6) + Math.abs(b! - 2)) + 0.3 * Math.abs(c! - 9);
  const powers = upTo(10).map((n) => 2 ** n);
  const axes = [powers, powers, upTo(20), upTo(10), upTo(10), ['a', 'b', 'c', 'd', 'e']];
  let askedCount = 0;
  const tried = await searched(
    spaceOf(axes, () => ++askedCount > 0),
    usOf,
    120,
    { aheadCount: 4 },
  );
  expect(Math.min(...tried.map(usOf))).toBeLessThan(1.05);
  expect(askedCount).toBeLessThan(10_000);
});

test('it learns to stay out of the half of a space that fails', async () => {
  const usOf = ([a, b]: Combination) => (a! >= 10 ? Infinity : 1 + ((7 * a! + 3 * b!) % 5));
  const tried = await searched(spaceOf([upTo(20), upTo(20)]), usOf, 60);
  expect(tried.slice(20).filter((each) => usOf(each) === Infinity).length).toBeLessThan(10);
});

test.each([
  ['all times are equal', () => 1],
  ['every point fails', () => Infinity],
])('it tries each kept point once and then ends, when %s', async (_, usOf) => {
  const axes = [upTo(6), [true, false], ['x'], [0, -1, 0.5]];
  const keep = ([a, b]: Combination) => a! !== b!;
  const tried = await searched(spaceOf(axes, keep), usOf, 100);
  expect(tried.map(keyOf).sort()).toEqual([...combinationsOf(axes)].filter(keep).map(keyOf).sort());
  expect(tried).toHaveLength(30);
});

test('an axis matters by how much the best point without its winning value loses', () => {
  const timed = Object.entries({ '0,0,0': 10, '1,0,0': 30, '1,1,0': 20, '0,1,0': 10.5, '2,0,0': Infinity });
  const trials = timed.map(([key, us]) => ({ combination: key.split(',').map(Number), us }));
  expect(effectsOf(['tile', 'unroll', 'fixed'], [0, 0, 0], trials)).toEqual([
    { name: 'tile', slowdown: 2 },
    { name: 'unroll', slowdown: 1.05 },
  ]);
});
