import { afterAll, expect, test } from 'vitest';
import { addFile, REPORT, twoVectors } from '../support/python';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

test('axes, meta and where give the points, each checked against the reference', async () => {
  const lines = [twoVectors('sweep(pow2(7, 8))'), 'add(x, y)', 'reference = x + y'];
  const file = bench.write(
    'axes.py',
    addFile([...lines, 'meta.BLOCK = sweep(32, 256); where = meta.BLOCK <= n']),
  );
  const { results } = await bench.sweep(file);
  expect(results.map(({ point, launch, output }) => [point?.at, launch?.grid?.[0], output.verdict])).toEqual([
    [{ n: 128, 'meta.BLOCK': 32 }, 4, 'match'],
    [{ n: 256, 'meta.BLOCK': 32 }, 8, 'match'],
    [{ n: 256, 'meta.BLOCK': 256 }, 1, 'match'],
  ]);
});

test('a perf_report is swept over its axis and providers, with the bytes of its own formula', async () => {
  const { results } = await bench.sweep(bench.write('report.py', REPORT), { kernel: 'report' });
  expect(
    results.map(({ point, timing, roofline }) => [
      point?.at,
      Math.round(timing!.medianUs),
      roofline?.work.bytes,
    ]),
  ).toEqual([
    [{ size: 256, provider: 'triton' }, 20, 3072],
    [{ size: 256, provider: 'torch' }, 40, 3072],
    [{ size: 1024, provider: 'triton' }, 20, 12_288],
    [{ size: 1024, provider: 'torch' }, 40, 12_288],
  ]);
});

test('a meta value that nothing takes is an error', async () => {
  const { message } = await bench.runPython(addFile([twoVectors(8), 'add(x, y)', 'meta.BLOK = 64']));
  expect(message).toContain('`meta.BLOK` is no launch option');
});
