import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { MODES } from '../../extension/core/result/result';
import { Bench, type BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { captureMode, runEdited } from '../support/program';
import { addFile, twoVectors } from '../support/python';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

const KEPT = { fingerprint: '', baseline: { kind: 'latest' } } as const;
const save = (name: string, text: string, options: BenchOptions = {}) =>
  bench.run(bench.write(name, text), { ...KEPT, ...options });

/** It waits by the GPU's own clock, so the true ratio is known. */
const waiting = (us: number, value = '2 * x[i]') => `// @bench wait<<<1, 128>>>(rand(128), empty(128))
__global__ void wait(const float* x, float* y) {
  const int i = threadIdx.x;
  y[i] = ${value};
  unsigned long long start, now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  } while (now - start < ${us * 1000});
}
`;

test.each(MODES)(
  'an unchanged kernel is the same, and a longer wait slower, in the %s mode',
  async (mode) => {
    const run = async (us: number) =>
      (await save(`${mode}.cu`, waiting(us), { settings: { mode } })).baseline;
    await run(100);
    expect(await run(100)).toMatchObject({
      verdict: 'same',
      times: { isAlternated: true },
      output: { verdict: 'match' },
    });
    expect(await run(110)).toMatchObject({ verdict: 'slower', ratio: expect.closeTo(1.1, 2) });
  },
);

test('a rewritten sum gives the same output, and one wrong element is placed', async () => {
  await save('output.cu', waiting(10));
  expect((await save('output.cu', waiting(10, 'x[i] + x[i]'))).baseline!.output!.verdict).toBe('match');
  const { baseline } = await save('output.cu', waiting(5, 'i == 77 ? -1 : 2 * x[i]'));
  expect(baseline!.output).toMatchObject({
    verdict: 'mismatch',
    compared: [{ mismatchCount: 1, first: { index: 77 } }],
  });
});

test('a revision that faults costs neither the time nor the memcheck verdict', async () => {
  bench.write('repository/wait.cu', waiting(10, '*(volatile float*)0'));
  commitAll(join(bench.folder, 'repository'));
  const options = { baseline: { kind: 'revision', revision: 'HEAD' }, settings: { memcheck: true } } as const;
  expect(await save('repository/wait.cu', waiting(10), options)).toMatchObject({
    status: 'ok',
    memcheck: { verdict: 'clean' },
    baseline: { problem: { kind: 'fault' } },
  });
});

test("a replay alternates with its last edit on the capture's memory", async () => {
  await captureMode(bench, 'scale', '', KEPT);
  expect(await runEdited(bench, 'scale', '2 * x[i]', 'x[i] + x[i]', KEPT)).toMatchObject({
    output: { verdict: 'match' },
    baseline: { times: { isAlternated: true }, notes: [] },
  });
});

test('a Triton call alternates with its last edit', async () => {
  const text = addFile([twoVectors('2**24'), 'add(x, y)']);
  await save('add.py', text);
  expect((await save('add.py', text)).baseline).toMatchObject({
    verdict: 'same',
    times: { isAlternated: true },
    output: { verdict: 'match' },
  });
  const { baseline } = await save('add.py', text.replace(/ {4}add_kernel\[.*\n/, '$&$&'));
  expect(baseline).toMatchObject({
    verdict: 'slower',
    ratio: expect.closeTo(2, 0),
    times: { isAlternated: true },
  });
});

test("a Triton edit's one wrong element is placed", async () => {
  const lines = [twoVectors('2**20'), 'add_kernel[(n // 128,)](x, y, torch.empty_like(x), n, BLOCK=128)'];
  await save('wrong.py', addFile(lines));
  const { baseline } = await save('wrong.py', addFile(lines, 'tl.where(i == 77, -1.0, a + b)'));
  expect(baseline!.output, JSON.stringify(baseline!.notes)).toMatchObject({
    verdict: 'mismatch',
    compared: [{ mismatchCount: 1, first: { index: 77 } }],
  });
});
