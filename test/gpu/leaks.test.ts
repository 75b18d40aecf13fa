import { afterAll, expect, test } from 'vitest';
import { Bench } from '../support/bench';
import { usageAfter } from '../support/leaks';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

test('1,000 benchmarks in one worker leak neither host nor GPU memory', { timeout: 300_000 }, async () => {
  const [early, late] = await usageAfter(bench, [300, 700]);
  console.log(early, late);
  expect(late).toEqual({ ...early, hostMib: expect.any(Number) });
  expect(late!.hostMib - early!.hostMib).toBeLessThan(16);
});
