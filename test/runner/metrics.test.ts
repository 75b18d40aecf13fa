import { afterAll, expect, test } from 'vitest';
import { annotation, IMPORTS, WITH_METADATA } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

const tensor = (shape: string) => `torch.ones(${shape}, device="cuda")`;
const callOf = (setup: string, body: string, ...more: string[]) =>
  bench.runPython(`${IMPORTS}import triton.profiler as proton
${annotation(setup, 'f(a, b)', ...more)}def f(a, b):\n    ${body}\n`);

test('declared work comes before the estimate', async () => {
  const { roofline } = await callOf(
    `a = b = ${tensor('8, 8')}`,
    'return a @ b',
    'flops = a.sum(); bytes = 7',
  );
  expect(roofline).toMatchObject({
    work: { flops: 64, bytes: 7 },
    flopsFrom: 'declared',
    bytesFrom: 'declared',
  });
});

test("a scope's metric is its tensor's value on entry, summed over the scope's calls", async () => {
  const { call } = await callOf(
    `a = torch.tensor([1, 2], device="cuda"); b = ${tensor('1')}`,
    `with proton.scope("outer", {"share": b / 4}):
        for _ in range(2):
            with proton.scope("inner", {"tokens": a}):
                a += 10`,
  );
  expect(call?.scopes).toMatchObject([
    { path: ['outer'], count: 1, metrics: [{ name: 'share', total: 0.25 }] },
    { path: ['outer', 'inner'], count: 2, metrics: [{ name: 'tokens', values: [12, 14], total: 26 }] },
  ]);
});

test("a kernel's launch_metadata names its scope and gives its work", async () => {
  const { call, roofline } = await bench.runPython(WITH_METADATA);
  expect(call?.scopes).toMatchObject([
    {
      path: ['add 1000'],
      metrics: [
        { name: 'flops', total: 1000 },
        { name: 'positive', total: 1000 },
      ],
    },
  ]);
  expect(roofline?.work).toMatchObject({ flops: 1000, bytes: 12_000 });
});
