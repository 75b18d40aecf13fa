import { afterAll, expect, test } from 'vitest';
import { Bench, fixture } from '../support/bench';
import { sweepCompilingAhead } from '../support/compilingAhead';
import { addFile, twoVectors } from '../support/python';

const bench = new Bench();
afterAll(() => bench.dispose());

test('a sweep goes on past a fault, and calls a point best only after memcheck', async () => {
  // 1 faults, 2 is fast and wrong, 3 is fast and writes past the end, 4 and 5 tie, and 6 is slow.
  const file = bench.write(
    'ways.cu',
    `// @bench way = sweep(steps(1, 6, 1)); bytes = 256
    // @bench ways<way><<<1, 64>>>(empty(64))
    // @bench reference = ways<6><<<1, 64>>>(empty(64))
    template <int way> __global__ void ways(int* out) {
      unsigned long long start, now;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
      do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
      while (now - start < (way < 4 ? 20000 : way < 6 ? 60000 : 90000));
      out[threadIdx.x] = way == 2 ? 0 : threadIdx.x;
      if (way == 1) out[1ll << 36] = 1;
      if (way == 3) out[64] = 1;
    }`,
  );
  const { results } = await bench.sweep(file);
  expect(results.map(({ status, output }) => `${status} ${output.verdict}`)).toEqual([
    'failed unchecked',
    'ok mismatch',
    ...Array(4).fill('ok match'),
  ]);
  expect(results[2]!.memcheck.verdict).toBe('errors');
  const ranks = results.map(({ point }) => point?.rank);
  expect([ranks.slice(0, 3), ranks.slice(3, 5).sort(), ranks[5]]).toEqual([
    Array(3).fill(undefined),
    ['best', 'tie'],
    undefined,
  ]);
});

test('a large saxpy is bound by memory, which a copy nearly saturates', async () => {
  const { roofline, message } = await bench.run(fixture('reference.cu'), {
    kernel: 'saxpy',
    set: ['n=1<<26'],
    settings: { memcheck: false },
  });
  expect(roofline?.bound, message).toBe('memory');
  for (const share of [roofline!.share!, roofline!.copyGbps! / roofline!.peakGbps!]) {
    expect(share).toBeGreaterThan(0.6);
    expect(share).toBeLessThan(1);
  }
});

test('Triton on the GPU finds every kernel that a process without one has compiled ahead', async () => {
  const lines = [twoVectors('1 << 24'), 'add(x, y)', 'reference = x + y'];
  const text = addFile([...lines, 'meta.BLOCK = sweep(256, 1024); meta.num_warps = sweep(2, 4)']);
  const { results, ahead, atEnd } = await sweepCompilingAhead(bench, 'ahead.py', text);
  expect(results.map(({ output }) => output.verdict)).toEqual(Array(4).fill('match'));
  expect(ahead).toHaveLength(4);
  expect(atEnd).toEqual(ahead);
});
