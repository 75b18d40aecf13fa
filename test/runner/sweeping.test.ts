import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { winnersOf } from '../../extension/core/tuning/wording';
import { sweepCompilingAhead } from '../support/compilingAhead';
import { processesWith } from '../support/processes';
import { addFile, addKernel, annotation, IMPORTS, REPORT, twoVectors } from '../support/python';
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

test('the runner that times finds what was compiled ahead, except by code that would write or see other values', async () => {
  const log = bench.write('log.txt', '');
  const lines = [
    'way = sweep("first", "tuned", "unaligned", "huge", "writes", "differs")',
    'x = vector(way); y = torch.rand(256, device="cuda")',
    'add(x, y, way)',
    'reference = x + y',
  ];
  const { results, ahead, atEnd } = await sweepCompilingAhead(
    bench,
    'ahead.py',
    `${IMPORTS}
IS_AHEAD = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
EXTRA = tl.constexpr(0)

${annotation(...lines)}${addKernel('a + b + EXTRA')}
tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64)], key=[])(add_kernel)

def vector(way):
    if way == "writes":
        open("${log}", "a").write("once")
    if way == "differs" and IS_AHEAD:
        globals()["EXTRA"] = tl.constexpr(1)
    if way == "huge" and IS_AHEAD:
        return (torch.randn(1 << 17, 1 << 16, device="cuda") * 2).flatten()[:256]
    return torch.rand(257, device="cuda")[1:] if way == "unaligned" else torch.rand(256, device="cuda")

def add(x, y, way):
    out, grid = torch.empty_like(y), lambda meta: (256 // meta["BLOCK"],)
    if way == "tuned":
        tuned[grid](x, y, out, 256)
    else:
        add_kernel[grid](x, y, out, 256, BLOCK=256, num_warps={"huge": 1, "writes": 2, "differs": 8}.get(way, 4))
    return out
`,
  );
  expect(results.map(({ output, message }) => (output.verdict === 'match' ? '' : message))).toEqual(
    Array(6).fill(''),
  );
  // The autotuner has two binaries. The runner that times adds only those of the last two points.
  expect([ahead.length, atEnd.length]).toEqual([5, 7]);
  // The leader is measured a second time.
  expect(readFileSync(log, 'utf8')).toMatch(/^(once){1,2}$/);
  const withoutGpu = processesWith('CUDA_VISIBLE_DEVICES=\0');
  expect(processesWith(bench.folder).filter((pid) => withoutGpu.includes(pid))).toEqual([]);
});

test('Tune passes over a call that skips its work, and keeps to a budget of one point', async () => {
  const repeated = `def repeated(x, y, times):
    out = torch.zeros_like(x)
    for _ in range(times):
        add_kernel[(2,)](x, y, out, x.numel(), BLOCK=128)
    return out
`;
  const lines = [twoVectors(256), 'times = sweep(3, 0, 1)', 'repeated(x, y, times)'];
  const file = bench.write('tuned.py', addFile(lines) + repeated);
  const least = await bench.tune(file, { budget: { evaluations: 1 } });
  expect([least.state, least.results.length]).toEqual(['finished', 1]);
  const sweep = await bench.tune(file);
  expect(winnersOf(sweep).map(({ values }) => values)).toEqual([{ times: 1 }]);
  expect(sweep.results.find(({ point }) => point?.at.times === 0)?.output.verdict).toBe('mismatch');
});
