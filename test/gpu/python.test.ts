import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { wordResult } from '../../extension/core/result/wording';
import { Bench, fixture, warningKinds, type BenchOptions } from '../support/bench';
import { addFile, POINTER_TABLE, PYTEST, REPORT, twoVectors, WITH_METADATA } from '../support/python';
import { PYTHON_SNIPPETS } from '../support/snippets';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

const SUSPICIONS = [
  'side-stream',
  'cached-result',
  'synchronises',
  'ungated',
  'wrote-nothing',
  'partly-written',
];
const suspicions = (result: Result) => warningKinds(result).filter((kind) => SUSPICIONS.includes(kind));

async function call(kernel: string, nth = 0, options: BenchOptions = {}, file = 'calls.py') {
  const result = await bench.run(fixture(`python/${file}`), { kernel, nth, ...options });
  console.log(`${result.message} ${result.call?.profileProblem?.cause ?? ''}`);
  expect(result.status, result.message + bench.log).toBe('ok');
  return { ...result, call: result.call!, us: result.timing!.medianUs, suspicions: suspicions(result) };
}

const expectNear = (us: number | undefined, wanted: number, slack: number) =>
  expect(Math.abs(us! - wanted), `${us} µs`).toBeLessThan(slack);

test.each(['cold', 'hot', 'batch', 'graph'] as const)(
  'a Triton wait of 10 µs reads so, in the %s mode',
  async (mode) => {
    const {
      us,
      resources,
      call: facts,
    } = await call('triton_spin', 0, { settings: { mode } }, 'reference.py');
    // Its store and its loop's last turn come on top.
    expectNear(us, 10.3, 0.8);
    expect([resources!.registers > 0, facts.isLaunch, facts.configuration!.num_warps]).toEqual([
      true,
      true,
      1,
    ]);
  },
);

test.each([
  ['is left there', 0, ['side-stream']],
  ['is left on a new one each time', 1, ['side-stream']],
  ['is joined', 2, []],
])('work on a side stream that %s is in the time', async (_, nth, warnings) => {
  const { us, suspicions } = await call('aside', nth);
  expectNear(us, 202, 8);
  expect(suspicions).toEqual(warnings);
});

test('work on a stream that only the profiler sees is in the time', async () => {
  const { us, suspicions } = await call('spin_aside', 0, {}, 'reference.py');
  expectNear(us, 202, 8);
  expect(suspicions).toEqual(['side-stream']);
});

test('so it is in a sweep, which does not profile its points', async () => {
  const { results } = await bench.sweep(fixture('python/reference.py'), { kernel: 'spin_aside' });
  expectNear(results[0]!.timing!.medianUs, 202, 8);
  expect(results.map(suspicions)).toEqual([['side-stream']]);
});

test('a call that zeroes its input is timed on the input that it was given', async () => {
  const { us, suspicions, timing } = await call('zeroing');
  expectNear(us, 203, 4);
  expect([suspicions, timing!.restored]).toEqual([[], ['us']]);
});

test.each([0, 1, 2])('a cached result is no win, by cache %i', async (nth) => {
  const result = await call('remembering', nth);
  expect(result.suspicions).toContain('cached-result');
  expect(wordResult(result)).toMatchObject({ tone: 'bad', brief: expect.stringContaining('cached result') });
});

test('a call that caches a table is under no suspicion', async () => {
  expect((await call('with_table')).suspicions).toEqual([]);
});

test('a call that waits for the GPU is labelled, with the line', async () => {
  const { suspicions, warnings, timing, us } = await call('reading_back');
  const line =
    readFileSync(fixture('python/calls.py'), 'utf8').split('\n').indexOf('    return wait(us).item()') + 1;
  expect([suspicions, timing!.gated, us > 50]).toEqual([['synchronises'], false, true]);
  expect(warnings[0]!.message).toContain(`calls.py:${line}`);
});

test('many small operators are CPU-bound, and too many cannot be queued ahead', async () => {
  const short = await call('many', 0);
  expect([short.call.isHostBound, short.suspicions]).toEqual([true, []]);
  expect(short.call.kernels!.map(({ count, share }) => [count, share])).toEqual([[100, 1]]);
  expect((await call('many', 1)).suspicions).toEqual(['ungated']);
});

test('a forward pass has its kernels, operators, memory and reference', async () => {
  const { call: facts, roofline, output, reference, suspicions, us } = await call('layer', 0);
  const [flops, outputBytes] = [2 * 4096 * 2048 * 1024, 4096 * 1024 * 2];
  expect(facts.operators).toMatchObject([
    { name: 'mm', flops, readBytes: (4096 + 1024) * 2048 * 2, writtenBytes: outputBytes },
    { name: 'clamp', readBytes: outputBytes, writtenBytes: outputBytes },
  ]);
  expect(facts.operators[1]!.flops).toBeUndefined();
  expect(facts.operators[0]!.measuredUs).toBeGreaterThan(facts.operators[1]!.measuredUs!);
  expect(roofline).toMatchObject({ flopsFrom: 'estimated', work: { flops }, peaks: ['bf16'] });
  expectNear(
    facts.kernels!.reduce((sum, { totalUs }) => sum + totalUs, 0),
    us,
    0.15 * us,
  );
  expect([facts.peakBytes, output.verdict, suspicions]).toEqual([2 * outputBytes, 'match', []]);
  expectNear(reference!.medianUs, us, 0.1 * us);
});

test.each(['cold', 'graph'] as const)(
  'a backward pass never adds to an earlier gradient, in the %s mode',
  async (mode) => {
    const { call: facts, suspicions, roofline } = await call('layer', 1, { settings: { mode } });
    expect(facts.operators.filter(({ name }) => name.startsWith('add'))).toEqual([]);
    expect(facts.kernels!.filter(({ fullName }) => /add/i.test(fullName))).toEqual([]);
    expect([roofline!.work.flops, suspicions]).toEqual([4 * 4096 * 2048 * 1024, []]);
  },
);

test('a compiled function runs compiled, and gets no estimate from part of its kernels', async () => {
  const { call: facts, suspicions, roofline } = await call('layer', 2);
  expect(facts.kernels!.some(({ name }) => name.startsWith('triton_'))).toBe(true);
  expect([facts.hasOtherKernels, roofline, suspicions]).toEqual([true, undefined, []]);
});

test.each([
  ['a call', 0, [1, 2, 3]],
  ["a graph's replay", 1, [5, 6, 7]],
])('the metrics of %s are those at each scope, in order', async (_, nth, counts) => {
  const { call: facts, suspicions } = await call('replay', nth);
  const later = counts.map((count) => count + 10);
  expect(facts.scopes).toMatchObject([
    { path: [], metrics: [{ name: 'last', values: [later[2]] }] },
    {
      path: ['experts'],
      metrics: [
        { name: 'tokens', values: counts },
        { name: 'flops', total: 4e6 },
      ],
    },
    {
      path: ['experts', 'second'],
      metrics: [
        { name: 'tokens', values: later },
        { name: 'share', total: 100 },
      ],
    },
  ]);
  const [, outer, inner] = facts.scopes;
  expectNear(outer!.gpuUs, 205, 6);
  expectNear(inner!.gpuUs, 102.5, 3);
  expectNear(inner!.metrics[0]!.perSecond! * inner!.gpuUs! * 1e-6, later[0]! + later[1]! + later[2]!, 1e-6);
  expect(suspicions).toEqual([]);
});

test('a metric costs no time, and one that does not fit is reported', async () => {
  const [plain, scoped, overflow] = [
    await call('scoped', 0),
    await call('scoped', 1),
    await call('scoped', 2),
  ];
  expectNear(scoped.us, plain.us, 0.3);
  expect(scoped.call.scopes[0]!.metrics[0]!.total).toBe(100);
  expect(warningKinds(overflow)).toContain('metrics-overflow');
});

test("a trace has the call's kernels and scopes, and none of the harness's", async () => {
  const { trace } = await call('replay', 0, { recordTrace: true });
  const { traceEvents, kernelLens } = JSON.parse(readFileSync(trace!.path!, 'utf8'));
  const named = (name: string) => traceEvents.filter((event: { name: string }) => event.name.includes(name));
  expect([named('wait_kernel').length >= 2 * trace!.launches!, named('kl_harness')]).toEqual([true, []]);
  expect(
    named('second').find(({ cat }: { cat: string }) => cat === 'gpu_user_annotation').args.tokens,
  ).toMatch(/^36 = \[11; 12; 13\], at \d+ k\/s$/);
  expectNear(kernelLens.unprofiledWallUs / trace!.launches!, 215, 15);
});

test('a kernel that writes half of its output does not pass on what an earlier call left there', async () => {
  const lines = [twoVectors('1 << 20'), 'add(x, y)', 'reference = x + y'];
  expect((await bench.runPython(addFile(lines))).output.verdict).toBe('match');
  const half = await bench.runPython(addFile(lines).replace('a + b, mask=i < n', 'a + b, mask=i < n // 2'));
  expect(half.output.compared).toMatchObject([
    { mismatchCount: 1 << 19, first: { actual: 'unwritten (NaN)' } },
  ]);
});

test('autotuning stays out of the time, and meta narrows it', async () => {
  const configs = '[triton.Config({"BLOCK": b}, num_warps=w) for b in (32, 1024) for w in (2, 4)]';
  const text = addFile([twoVectors('1 << 24'), 'add(x, y)'])
    .replace('@triton.jit', `@triton.autotune(${configs}, key=["n"])\n@triton.jit`)
    .replace(', BLOCK=128', '');
  const [tuned, forced] = [
    await bench.runPython(text),
    await bench.runPython(text, { set: ['meta.BLOCK=32'] }),
  ];
  expect(tuned.call, tuned.message).toMatchObject({ configuration: { BLOCK: 1024 }, tunedAmong: 4 });
  expect(forced.call, forced.message).toMatchObject({ configuration: { BLOCK: 32 }, tunedAmong: 2 });
  expect(tuned.roofline!.work.bytes).toBe(12 << 24);
  expect(tuned.roofline!.share).toBeGreaterThan(0.6);
});

test("a kernel's launch_metadata is read on the device, and given rates", async () => {
  const { call, timing, message } = await bench.runPython(WITH_METADATA);
  expect(call?.scopes, message).toMatchObject([
    { path: ['add 1000'], metrics: [{ total: 1000 }, { name: 'positive', total: 1000 }] },
  ]);
  expect([call!.kernels?.length, timing!.gated]).toEqual([1, true]);
  expect(call!.scopes[0]!.metrics[0]!.perSecond).toBeGreaterThan(1000 / 10e-6);
});

test('a perf_report is swept over its axis and providers', async () => {
  const text = REPORT.replace('[256, 1024]', '[1 << 20, 1 << 24]');
  const { results } = await bench.sweep(bench.write('report.py', text), { kernel: 'report' });
  expect(results.map(({ roofline, message }) => roofline?.work.bytes ?? message)).toEqual([
    12 << 20,
    12 << 20,
    12 << 24,
    12 << 24,
  ]);
  expect(results[3]!.roofline!.share).toBeGreaterThan(0.6);
});

test.each(PYTHON_SNIPPETS)('the snippet $prefix runs, under no suspicion', async ({ text }) => {
  const result = await bench.runPython(text);
  expect([result.status, suspicions(result)], result.message).toEqual(['ok', []]);
  expect(result.output.verdict).not.toBe('mismatch');
});

test("a command's second launch is captured, after its first has compiled and run", async () => {
  bench.write('test_library.py', PYTEST);
  const words = ['python3', '-c', 'import test_library; test_library.test_add()'];
  const { launch, output, message } = await bench.run(
    bench.write('library.py', addFile(['reference = x + y'])),
    {
      command: { words, folder: bench.folder, launch: 2 },
    },
  );
  expect([launch?.origin, launch?.grid, output.verdict], message).toEqual(['captured', [6, 1, 1], 'match']);
});

test('an exact convolution matches a reference that uses tf32', async () => {
  const { output, message } = await bench.runPython(`import torch
import torch.nn.functional as F
# @bench x = torch.randn(8, 64, 32, 32, device="cuda"); w = torch.randn(64, 64, 3, 3, device="cuda")
# @bench exact(x, w)
# @bench reference = F.conv2d(x, w)
def exact(x, w):
    return F.conv2d(x.double(), w.double()).float()
`);
  expect(output.verdict, message).toBe('match');
});

test('each point of a sweep has a compile of its own', async () => {
  const text = `import torch
shapes = []
def backend(graph, inputs):
    shapes.append(any(isinstance(each, torch.SymInt) for each in inputs))
    return graph.forward
# @bench x = torch.randn(sweep(8, 16), device="cuda"); _ = f(x); dynamic = shapes[-1]
# @bench f(x)
@torch.compile(backend=backend)
def f(x):
    return x.sin()
`;
  const { results } = await bench.sweep(bench.write('compiled.py', text));
  expect(results.map(({ variables, message }) => variables.dynamic ?? message)).toEqual([false, false]);
});

test('a table of pointers is captured with what it points to', async () => {
  const { output, timing, message, memcheck } = await bench.runPython(POINTER_TABLE, {
    settings: { memcheck: true },
  });
  expect([output.verdict, timing?.restored, memcheck.verdict], message).toEqual([
    'match',
    ['table[1]'],
    'clean',
  ]);
});

test('an unmasked store is found at its line, with no annotation', async () => {
  const { memcheck, launch, message } = await bench.run(fixture('python/unmasked.py'), {
    settings: { memcheck: true },
  });
  expect([launch?.origin, memcheck.verdict], message).toEqual(['captured', 'errors']);
  expect(memcheck.findings).toMatchObject([
    {
      file: fixture('python/unmasked.py'),
      line: 8,
      message: expect.stringContaining('`out[124]`, 1 past its 124 elements'),
    },
  ]);
});

test('a fault is placed by memcheck, and the next call runs', async () => {
  const lines = [twoVectors(1024), 'add(x, y)'];
  const wild = addFile(lines).replace('tl.store(out + i', 'tl.store(out + (1 << 40) + i');
  const { problem, memcheck, message } = await bench.runPython(wild, { settings: { memcheck: true } });
  expect([problem?.kind, memcheck.findings[0]?.line], message).toEqual(['fault', 10]);
  expect((await bench.runPython(addFile(lines))).status).toBe('ok');
});

test('a kernel that runs past the time limit is stopped', async () => {
  const options = { kernel: 'triton_spin', set: ['us=2_000_000'], settings: { timeoutSeconds: 0.5 } };
  expect((await bench.run(fixture('python/reference.py'), options)).problem?.kind).toBe('timeout');
});
