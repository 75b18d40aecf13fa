import { expect, test } from 'vitest';
import { groupLaunches } from '../../extension/core/capture/launches';
import { groupLike, tracedLaunchOf } from '../../extension/core/capture/tracedLaunch';

const PROGRAM: [type: string, blocks: number, durationUs: number][] = [
  ['float', 8, 900],
  ['double', 4, 30],
  ['float', 4, 30],
  ['float', 4, 400],
];
const signatureOf = (type: string) => `void scale<${type}>(${type}*)`;
const groups = groupLaunches([
  PROGRAM.map(([type, blocks, durationUs], startUs) => ({
    signature: signatureOf(type),
    grid: [blocks, 1, 1],
    block: [128, 1, 1],
    startUs,
    durationUs,
  })),
]);

test.each([
  ['float', '[4, 1, 1]', 25, 3],
  ['float', '[4,1,1]', 500, 4],
  ['double', '[4, 1, 1]', 500, 2],
  ['float', '[16, 1, 1]', 30, undefined],
])(
  "a traced launch for %s with the grid %s that took %d µs is the program's launch %s",
  (type, grid, us, number) => {
    const traced = tracedLaunchOf(signatureOf(type), us, [
      ['grid', grid],
      ['block', '[128, 1, 1]'],
    ]);
    expect(groupLike(traced, groups)?.number).toBe(number);
  },
);
