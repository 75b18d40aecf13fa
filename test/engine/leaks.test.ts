import { afterAll, expect, test } from 'vitest';
import { usageAfter } from '../support/leaks';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

test('1,000 benchmarks in one worker leak neither host nor GPU memory', async () => {
  const [early, late] = await usageAfter(bench, [300, 700]);
  expect(late).toEqual({ ...early, hostMib: expect.any(Number) });
  expect(late!.hostMib - early!.hostMib).toBeLessThan(16);
});
