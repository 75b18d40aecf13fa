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

test("a sweep's roofline uses the counts only if they are all of the call's", async () => {
  const text = addFile([twoVectors('4096'), 'more = sweep(0, 1)', 'add(x, y).exp() if more else add(x, y)']);
  const { results } = await bench.sweep(bench.write('swept.py', text));
  expect(results.map(({ roofline, message }) => roofline?.bytesFrom ?? message)).toEqual([
    'counted',
    'estimated',
  ]);
});

test('a long set-up is repeated in another process than the one that times', async () => {
  const logged =
    '_ = (__import__("time").sleep(1.1), print("process", __import__("os").getpid(), flush=True))';
  const launch = 'add_kernel[(4,)](x, y, torch.empty_like(x), 4096, BLOCK=1024)';
  const { counts } = await bench.runPython(addFile([twoVectors('4096'), logged, launch]));
  expect([counts?.readBytes, await bench.printed('process')]).toEqual([640, [expect.any(String)]]);
});
