import { afterAll, expect, test } from 'vitest';
import { addFile, twoVectors } from '../support/python';
import { STAND_IN_COUNTS, standInBench } from '../support/standIn';

const bench = standInBench({ countWork: true }, STAND_IN_COUNTS);
afterAll(() => bench.dispose());

const countsOf = async (call: string) => (await bench.runPython(addFile([twoVectors('4096'), call]))).counts;

test("a Triton kernel is counted under its call, and the counts say whether they are all of the call's", async () => {
  const [alone, part] = [await countsOf('add(x, y)'), await countsOf('add(x, y).exp()')];
  expect(alone, bench.log).toMatchObject({ readBytes: 640, writtenBytes: 320 });
  expect([alone?.isPartOfCall, part?.isPartOfCall]).toEqual([undefined, true]);
});
