import { afterAll, afterEach, expect, test } from 'vitest';
import { Bench, fixture, warningKinds } from '../support/bench';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

afterEach(async () => {
  const next = await bench.run(fixture('reference.cu'), { kernel: 'spin' });
  expect(Math.abs(next.timing!.medianUs - 10), next.message).toBeLessThan(2);
});

const spinFor = (seconds: number) => ({ kernel: 'spin', set: [`us=${seconds * 1e6}`] });

test('an illegal address is a fault, which memcheck then places', async () => {
  const result = await bench.runText(
    '// @bench k<<<1, 1>>>(nullptr)\n__global__ void k(int* p) {\n  p[1] = 1;\n}',
    { settings: { memcheck: true } },
  );
  expect(result).toMatchObject({
    status: 'failed',
    problem: { kind: 'fault' },
    memcheck: { findings: [{ line: 3 }] },
  });
  expect(result.timing).toBeUndefined();
});

test('a failed assertion is named, and its text reaches the log', async () => {
  const result = await bench.runText(
    '#include <cassert>\n// @bench k<<<1, 1>>>(3)\n__global__ void k(int n) { assert(n == 4); }',
    { settings: { memcheck: true } },
  );
  expect(result.message).toContain('An assertion in the kernel failed');
  expect(result.memcheck.findings).toMatchObject([
    { line: 3, message: expect.stringContaining('`n == 4` failed') },
  ]);
  expect((await bench.printed()).join()).toContain('n == 4');
});

test('a trap is a fault', async () => {
  const { problem } = await bench.runText('// @bench k<<<1, 1>>>()\n__global__ void k() { __trap(); }');
  expect(problem).toMatchObject({ kind: 'fault', cause: expect.stringContaining('trapped') });
});

test('a flood of printf is cut short, and warned of', async () => {
  const result = await bench.runText(
    '// @bench k<<<256, 256>>>()\n__global__ void k() { printf("%d\\n", threadIdx.x); }',
  );
  expect([warningKinds(result), bench.log.length < 20_000]).toEqual([
    expect.arrayContaining(['prints']),
    true,
  ]);
});

test('a kernel past the time limit is stopped', async () => {
  const result = await bench.run(fixture('reference.cu'), {
    ...spinFor(5),
    settings: { timeoutSeconds: 0.5 },
  });
  expect(result.problem?.kind).toBe('timeout');
});

test('a cancel ends a long kernel', async () => {
  const result = await bench.run(fixture('reference.cu'), {
    ...spinFor(5),
    signal: AbortSignal.timeout(700),
  });
  expect(result.problem?.kind).toBe('cancelled');
});

test('buffers larger than the GPU are refused with both sizes', async () => {
  const result = await bench.runText(
    '// @bench k<<<1, 1>>>(empty(1ll << 40))\n__global__ void k(char* p) { *p = 1; }',
  );
  expect(result.message).toMatch(/out of memory: 1048576 MiB more were needed, with \d+ MiB free/);
});
