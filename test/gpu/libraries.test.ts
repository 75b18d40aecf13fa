// CuPy, Numba, Gluon and JAX on a real GPU.
import { readFileSync } from 'node:fs';
import { afterAll, describe, expect, test } from 'vitest';
import type { Result } from '../../extension/core/result/result';
import { Bench, fixture, warningKinds, type BenchOptions } from '../support/bench';
import { blocksOf } from '../support/manual';

const FILE = fixture('python/libraries.py');
const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

/** These say something about the machine, and nothing about the call. */
const OF_MACHINE = ['shared-gpu', 'throttled', 'noisy', 'two-peaked', 'imprecise', 'unsteady'];
/** This starts the same doubts about the reference's samples. */
const NOISY_REFERENCE = 'For the reference:';

function described(result: Result, log: string) {
  const { message, problem, timing, call, launch, resources, output, reference, memcheck, warnings } = result;
  const facts = { problem, timing, call, launch, resources, output, reference, memcheck, warnings };
  const { minUs, p20Us, medianUs = NaN, p80Us } = timing ?? {};
  const kernels = call?.kernels?.map(({ name, totalUs }) => `${name} ${totalUs.toFixed(2)}`);
  console.log(message, JSON.stringify([minUs, p20Us, medianUs, p80Us]), kernels, warningKinds(result));
  return {
    ...result,
    us: medianUs,
    verdict: output.verdict,
    kinds: warnings
      .filter(({ kind, message: text }) => !OF_MACHINE.includes(kind) && !text.startsWith(NOISY_REFERENCE))
      .map(({ kind }) => kind),
    why: `${message}\n${JSON.stringify(facts)}\n${log.slice(-4000)}`,
  };
}

async function attempt(kernel: string, options: BenchOptions = {}, on = bench) {
  return described(await on.run(FILE, { kernel, ...options }), on.log);
}

async function run(kernel: string, options?: BenchOptions) {
  const result = await attempt(kernel, options);
  expect(result.status, result.why).toBe('ok');
  return result;
}

describe.each(['cupy_wait', 'numba_wait', 'gluon_wait'])('%s', (kernel) => {
  test.each([20, 200])('of %i µs reads within 0.3 µs + 1%', async (wanted) => {
    const { us, kinds, launch, resources, timing, why } = await run(kernel, { set: [`us=${wanted}`] });
    expect.soft(Math.abs(us - wanted), why).toBeLessThan(0.3 + 0.01 * wanted);
    expect
      .soft([kinds.filter((kind) => kind !== 'small-grid'), timing!.restored], why)
      .toEqual([[], ['out']]);
    expect.soft([launch!.grid, resources?.registers], why).toEqual([[1, 1, 1], expect.any(Number)]);
  });
});

describe('CuPy', () => {
  test.each([
    ['given', 0],
    ['returned', 1],
  ])('a %s array is compared, and is wrong if a part is left unwritten', async (_, nth) => {
    const { verdict, kinds, launch, resources, call, why } = await run('cupy_scale', { nth });
    expect.soft([verdict, kinds], why).toEqual(['match', []]);
    // It has 1 KiB of static and 1 KiB of dynamic shared memory, and nothing limits its occupancy.
    expect.soft(launch, why).toMatchObject({ grid: [4096, 1, 1], block: [256, 1, 1], sharedBytes: 2048 });
    expect.soft([call!.kernel, resources?.occupancy?.fraction], why).toEqual(['scale', 1]);
    const partial = await run('cupy_scale', { nth, set: ['skipped=1'] });
    expect.soft([partial.verdict, partial.kinds], partial.why).toEqual(['mismatch', ['partly-written']]);
  });

  test("a strided view of a tensor matches PyTorch's reference", async () => {
    const { verdict, kinds, why } = await run('cupy_of_tensor');
    expect([verdict, kinds], why).toEqual(['match', []]);
  });

  test('a cached result is no win', async () => {
    const { kinds, why } = await run('cupy_cached');
    expect(kinds, why).toContain('cached-result');
  });

  test('a call that shows no array is timed, and one that the profiler finds idle is refused', async () => {
    const hidden = await run('cupy_wait', { nth: 1 });
    expect.soft(Math.abs(hidden.us - 20), hidden.why).toBeLessThan(1);
    const idle = await attempt('on_host');
    expect([idle.problem?.cause, idle.timing], idle.why).toEqual([
      'The call does no work on the GPU.',
      undefined,
    ]);
  });

  test('work on a stream that does not wait for the default one is in the time', async () => {
    const { us, kinds, why } = await run('cupy_wait', { nth: 2, set: ['us=200'] });
    expect([Math.abs(us - 202) < 8, kinds], why).toEqual([true, ['side-stream']]);
  });
});

describe('Numba', () => {
  test("a kernel takes its launcher's annotation, and is compared with a reference on the host", async () => {
    const { verdict, launch, call, kinds, why } = await run('numba_scale');
    expect.soft([verdict, call!.kernel, launch!.block], why).toEqual(['match', 'numba_scale', [128, 1, 1]]);
    expect
      .soft(
        kinds.filter((kind) => kind !== 'reference-in-doubt'),
        why,
      )
      .toEqual([]);
    const wrong = await run('numba_scale', { set: ['factor=3'] });
    expect(wrong.verdict, wrong.why).toBe('mismatch');
  });

  test('a launcher that takes another path is warned of', async () => {
    const { kinds, why } = await run('numba_scale', { set: ['skipped=1 << 20'] });
    expect(kinds, why).toContain('kernel-not-launched');
  });

  test("the graph mode refuses a launch on PyTorch's tensors, which it would not record", async () => {
    const { problem, why } = await attempt('numba_scale', { nth: 1, settings: { mode: 'graph' } });
    expect(problem?.cause, why).toContain('graph');
  });
});

describe('JAX', () => {
  /** The profiler adds about 1 µs to a kernel, and its runs are not as evenly spaced as the samples. */
  const expectAsProfiled = (us: number, profiledUs: number, why: string) =>
    expect.soft(Math.abs(us - profiledUs), why).toBeLessThan(3 + 0.04 * profiledUs);

  test('a call reads as its kernel does, alone and in a sweep', async () => {
    const { us, call, timing, kinds, why } = await run('jax_scale');
    const profiledUs = call!.kernels![0]!.totalUs;
    expectAsProfiled(us, profiledUs, why);
    expect.soft([timing!.gated, kinds], why).toEqual([true, []]);
    expect.soft(timing!.p80Us - timing!.p20Us, why).toBeLessThan(0.04 * us);
    const text = readFileSync(FILE, 'utf8').replaceAll(
      /^# @bench\[(?:plain|checked|dropped)\] .*jax_scale.*\n/gm,
      '',
    );
    const { results } = await bench.sweep(bench.write('swept.py', text), { kernel: 'jax_scale' });
    const [half, whole] = results.map((result) => described(result, bench.log));
    expectAsProfiled(whole!.us, profiledUs, whole!.why);
    expect(Math.abs(half!.us / us - 0.5), half!.why).toBeLessThan(0.05);
  });

  test('a short call has nothing of the callback in its time', async () => {
    const { us, call, why } = await run('jax_scale', { set: ['n=1 << 18'] });
    expectAsProfiled(us, call!.kernels![0]!.totalUs, why);
  });

  test.each([
    ['float32', 2, 'match'],
    ['bfloat16', 2, 'match'],
    ['float32', 3, 'mismatch'],
  ])('an array of %s times %i is a %s', async (kind, factor, wanted) => {
    const set = ['n=1 << 22', `kind="${kind}"`, `factor=${factor}`];
    const { verdict, kinds, why } = await run('jax_scale', { nth: 1, set });
    expect([verdict, kinds], why).toEqual([wanted, []]);
  });

  test('work whose result is dropped is in the time', async () => {
    const { us, call, kinds, why } = await run('jax_scale', { nth: 2 });
    expectAsProfiled(us, call!.kernels![0]!.totalUs, why);
    expect(kinds, why).toEqual([]);
  });

  test('work on a stream that is not seen is in the time of a sweep', async () => {
    const { results } = await bench.sweep(FILE, { kernel: 'jax_aside' });
    const { us, kinds, why } = described(results[0]!, bench.log);
    expect([us > 2990 && us < 3150, kinds], why).toEqual([true, ['side-stream']]);
  });

  test.each([2, 20, 200])('a wait of %i µs reads within 0.3 µs + 1%', async (wanted) => {
    const { us, why } = await run('jax_wait', { set: [`us=${wanted}`] });
    expect(Math.abs(us - wanted), why).toBeLessThan(0.3 + 0.01 * wanted);
  });
});

test.each(blocksOf('library'))('the example at $place matches its reference', async ({ text }) => {
  const mended = text.replace('from numba import cuda', 'from mended_numba import numba\ncuda = numba.cuda');
  bench.write('mended_numba.py', readFileSync(fixture('python/mended_numba.py')));
  const { verdict, why } = described(await bench.runPython(mended), bench.log);
  expect(verdict, why).toBe('match');
});

test("memcheck finds an overrun inside CuPy's pool, and one in a Numba kernel at its line", async () => {
  // A finding ends the runner, so the second check has an engine of its own, which starts meanwhile.
  const other = new Bench();
  const options = { settings: { memcheck: true } };
  const [cupy, numba] = await Promise.all([
    attempt('cupy_overrun', options),
    attempt('numba_overrun', options, other).finally(() => other.dispose()),
  ]);
  const message = expect.stringContaining('`y[100]`, 1 past its 100 elements');
  const line = readFileSync(FILE, 'utf8').split('\n').indexOf('    y[cuda.grid(1)] = 1') + 1;
  expect.soft(cupy.memcheck.findings, cupy.why).toMatchObject([{ message }]);
  expect.soft(numba.memcheck.findings, numba.why).toMatchObject([{ message, file: FILE, line }]);
});
