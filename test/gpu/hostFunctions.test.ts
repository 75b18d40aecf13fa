import { readFileSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { Bench, fixture, type BenchOptions } from '../support/bench';

const bench = new Bench({ memcheck: false, budgetSeconds: 0.2 });
afterAll(() => bench.dispose());

const FILE = fixture('wrappers.cu');
const TEXT = readFileSync(FILE, 'utf8');
const CHECKED = { settings: { memcheck: true } };

const run = (kernel: string, options: BenchOptions = {}) => bench.run(FILE, { kernel, ...options });
const edited = (kernel: string, from: string, to: string, options: BenchOptions = {}) =>
  run(kernel, { ...options, unsaved: { [FILE]: TEXT.replace(from, to) } });
const said = ({ message, memcheck, call }: Result) => message + JSON.stringify([memcheck, call]) + bench.log;
const lineOf = (text: string) => TEXT.slice(0, TEXT.indexOf(text)).split('\n').length;
const between = (low: number, high: number) => expect.toSatisfy((us: number) => low <= us && us <= high);

test('host work, allocations and waits are not in the time', async () => {
  const alone = await run('own_wait');
  expect(alone.timing, said(alone)).toMatchObject({ medianUs: between(19.5, 21.5), gated: true });
  const both = await run('own_wait', { nth: 1, recordTrace: true });
  expect(both, said(both)).toMatchObject({
    timing: { medianUs: between(70, 75) },
    call: {
      kernels: [
        { name: 'own_wait', totalUs: between(19, 22) },
        { name: 'other_wait', totalUs: between(49, 54) },
      ],
    },
    trace: { path: expect.any(String) },
  });
});

test.each(['cold', 'graph'] as const)('kernels on two streams still overlap in the %s mode', async (mode) => {
  const result = await run('own_wait', { nth: 2, settings: { mode } });
  expect(result.timing?.medianUs, said(result)).toEqual(between(199, 215));
});

test('an edit reaches every instance without a new host build, and is checked and compared', async () => {
  const first = await run('scale', { ...CHECKED, fingerprint: 'first' });
  expect(first, said(first)).toMatchObject({
    launch: { instance: 'scale<float, 3>', block: [128, 1, 1], sharedBytes: 65536 },
    output: { verdict: 'match' },
    memcheck: { verdict: 'clean' },
    call: { kernels: [{ count: 1 }, { count: 1 }] },
  });
  const stages: string[] = [];
  const onProgress = (stage: string) => void stages.push(stage);
  const right = await edited('scale', 'FACTOR * x[i]', 'x[i] * FACTOR', {
    onProgress,
    baseline: { kind: 'latest' },
  });
  expect(right.baseline, said(right)).toMatchObject({
    times: { isAlternated: true },
    output: { verdict: 'match' },
  });
  const wrong = await edited('scale', 'FACTOR * x[i]', '(FACTOR == 2 ? 2.1f : 3) * x[i]', { onProgress });
  const past = await edited('scale', 'y[i] = FACTOR', 'y[i + 1] = FACTOR', { ...CHECKED, onProgress });
  expect([wrong.output.verdict, past.memcheck.findings[0]?.line], said(past)).toEqual([
    'mismatch',
    lineOf('y[i] = FACTOR'),
  ]);
  expect(stages.filter((stage) => stage.includes('nvcc'))).toEqual([]);
});

test("a wrapper's constant is swept, and its kernel is profiled", async () => {
  const { results } = await bench.sweep(FILE, { kernel: 'mapped', set: ['n=sweep(1 << 16, 1 << 18)'] });
  expect(
    results.map(({ output, launch }) => [output.verdict, launch?.grid?.[0]]),
    results[0]?.message,
  ).toEqual([
    ['match', 256],
    ['match', 1024],
  ]);
  const result = await run('scale', { set: ['define.THREADS=256'], profile: true });
  expect([result.launch?.block, result.profile?.problem, result.profile?.counters], said(result)).toEqual([
    [256, 1, 1],
    undefined,
    expect.anything(),
  ]);
});

test('a reference that keeps a tensor map in a static variable follows the size', async () => {
  const set = ['n=sweep(1 << 16, 1 << 18)', 'reference=map_rows(n, n / 256, (float*)x, y)'];
  const { results } = await bench.sweep(FILE, { kernel: 'plain', set });
  expect(
    results.map(({ output }) => output.verdict),
    JSON.stringify(results[0]?.reference),
  ).toEqual(['match', 'match']);
});

test('calls of cuBLAS and CUB are part of the work', async () => {
  const scaled = await run('scale', { nth: 1, ...CHECKED });
  expect(scaled, said(scaled)).toMatchObject({
    output: { verdict: 'match' },
    memcheck: { verdict: 'clean' },
    call: { kernels: [{ name: 'scale' }, { fullName: 'cublasSscal_v2', totalUs: between(1, 30) }] },
  });
  const mean = await bench.run(fixture('cubWrapper.cu'));
  expect(
    mean.call?.kernels?.map(({ name }) => name),
    said(mean),
  ).toEqual([
    'memset',
    expect.stringContaining('DeviceReduce'),
    expect.stringContaining('DeviceReduce'),
    'divide',
  ]);
});

test("the wrapper's own memory and constants are as its kernel expects them in every sample", async () => {
  const result = await run('weigh', CHECKED);
  expect(result, said(result)).toMatchObject({
    output: { verdict: 'match' },
    memcheck: { verdict: 'clean' },
    checks: [{ tool: 'racecheck', verdict: 'clean' }],
    call: { kernels: [{ name: 'weigh' }] },
  });
});

test('a tensor map is checked against its buffer, and a fault is found at its line', async () => {
  const fits = await run('mapped', CHECKED);
  expect([fits.output.verdict, fits.memcheck.verdict], said(fits)).toEqual(['match', 'clean']);
  const larger = await run('mapped', { ...CHECKED, set: ['rows=n / 256 + 1'] });
  expect(larger.memcheck.findings, said(larger)).toMatchObject([
    { message: expect.stringContaining('1,024 bytes past the end of `x`') },
  ]);
  const faulting = await edited('mapped', '(map, y)', '(map, y + (1ll << 40))', CHECKED);
  expect([faulting.problem?.kind, faulting.memcheck.findings[0]?.line], said(faulting)).toEqual([
    'fault',
    lineOf('= 6 * x[threadIdx.x]'),
  ]);
});
