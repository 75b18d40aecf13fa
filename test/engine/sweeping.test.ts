import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import type { Sweep } from '../../extension/core/sweep/sweep';
import { wordSweep } from '../../extension/core/sweep/wording';
import { kernelNamed, standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

let files = 0;
const sweep = (text: string, options?: Parameters<typeof bench.sweep>[1]) =>
  bench.sweep(bench.write(`k${files++}.cu`, text), options);
const places = ({ results }: Sweep) => results.map(({ point }) => Object.values(point!.at).join(' '));
const cacheEntries = () => readdirSync(join(bench.folder, 'home/cache')).length;

/** On the stand-in, a `tunable` kernel takes 20 µs with 128 or 256 threads, and 30 µs otherwise. */
const blocks = (name: string, values: string, more = '') => `
  // @bench n = sweep(2048, 4096); block = sweep(${values}); grid = cdiv(n, block)${more}
  // @bench ${name}<<<grid, block>>>(n, rand(n), zeros(n))
  __global__ void ${name}(int n, const float* x, float* y) { y[threadIdx.x] = x[n - 1]; }`;

describe('points', () => {
  test('the first axis changes slowest, variables follow, and `where` and repeats drop out', async () => {
    const done = await sweep(blocks('plain', 'pow2(5, 7), 64', '; where = n > 2048 || block > 32'));
    expect(places(done)).toEqual(['2048 64', '2048 128', '4096 32', '4096 64', '4096 128']);
    expect(done.results.map(({ launch }) => launch?.grid[0])).toEqual([32, 16, 128, 64, 32]);
    expect(done).toMatchObject({
      planned: 5,
      state: 'finished',
      axes: [
        { name: 'n', values: [2048, 4096], setsProblem: true },
        { name: 'block', setsProblem: false },
      ],
    });
  });

  test('axes may be types, template arguments, macros and block shapes', async () => {
    const done = await sweep(`#define PAD 0
      // @bench T = sweep(float, double); define.PAD = sweep(1, 2)
      // @bench tile<T, sweep(4, 8)><<<4, dim3(32, sweep(2))>>>(rand(64), zeros(64))
      template <class T, int ROWS> __global__ void tile(const T* in, T* out) {
        __shared__ T held[ROWS][32 + PAD];
        held[threadIdx.y][threadIdx.x] = in[threadIdx.x];
        __syncthreads();
        out[threadIdx.x] = held[in[0] > 0][threadIdx.x + 1];
      }`);
    expect(done.axes.map(({ name, setsProblem }) => [name, setsProblem])).toEqual([
      ['T', true],
      ['define.PAD', false],
      ['ROWS', false],
      ['block.y', false],
    ]);
    const expected = [4, 8].flatMap((size) =>
      [33, 34].flatMap((width) => [4, 8].map((rows) => size * width * rows)),
    );
    expect(done.results.map(({ resources }) => resources?.staticSharedBytes)).toEqual(expected);
  });

  test("axes and `where` see the source's constants as a swept macro changes them", async () => {
    const done = await sweep(`#define TILE 1\nconstexpr int AREA = TILE * TILE;
      // @bench n = sweep(AREA + 0, 2 * AREA); define.TILE = sweep(4, 8, 16); where = AREA < 256
      // @bench k<<<4, n>>>(zeros(n))
      __global__ void k(float* out) { *out = AREA; }`);
    expect(done.results.map(({ launch }) => launch?.block[0])).toEqual([16, 32, 64, 128]);
    expect(done.planned).toBe(4);
  });

  test('each binary is compiled once, even where every point asks the compiler something else', async () => {
    const before = cacheEntries();
    const done = await sweep(`#define BLOCKS(n) ((n) / 32)
      // @bench n = sweep(steps(128, 640, 32)); U = sweep(1, 2)
      // @bench k<U><<<BLOCKS(n), 32>>>(zeros(n))
      template <int U> __global__ void k(float* out) { *out = U; }`);
    expect(done.results.map(({ launch }) => launch?.grid[0]).slice(-3)).toEqual([19, 20, 20]);
    expect(cacheEntries() - before).toBe(2);
  });

  test('a point that cannot compile, fit, allocate, run or match has its reason, and the rest go on', async () => {
    const { results } = await sweep(`constexpr int checked(int x) { return 100 / x; }
      // @bench way = sweep(steps(0, 7, 1)); block = way == 2 ? 2048 : way == 4 ? 32 : way == 5 ? 64 : 128
      // @bench picky<way == 1><<<checked(way), block>>>(zeros(way == 3 ? 1ll << 32 : 64))
      // @bench reference = plain<<<4, 128>>>(zeros(64))
      template <bool refuses> __global__ void picky(float* out) { static_assert(!refuses, "not this one"); }
      __global__ void plain(float* out) {}`);
    expect(results.map(({ problem, output }) => problem?.kind ?? output.verdict)).toEqual([
      ...['input', 'compile', 'launch', 'launch', 'fault'],
      ...['mismatch', 'match', 'match'],
    ]);
    expect(results[1]!.message).toContain('not this one');
  });

  test('too many points are refused before anything runs', async () => {
    const startMs = performance.now();
    const { results } = await sweep(blocks('plain', 'steps(1, 99999, 1)'));
    expect(results).toMatchObject([
      { status: 'failed', message: expect.stringContaining('10000 points at most') },
    ]);
    expect(performance.now() - startMs).toBeLessThan(10_000);
  });

  test('without a GPU every point gets its compile-time report', async () => {
    const without = standInBench({}, { CUDA_VISIBLE_DEVICES: '' });
    const { results } = await without.sweep(without.write('k.cu', blocks('plain', '32, 64')));
    await without.dispose();
    expect(results.map(({ status, resources }) => [status, resources?.occupancy?.fraction])).toEqual(
      [0.5, 1, 0.5, 1].map((fraction) => ['not-timed', fraction]),
    );
  });
});

describe('the best point', () => {
  const ranks = ({ results }: Sweep) => results.map(({ point }) => point?.rank ?? '');

  test('of each size is measured again and memchecked, and ties are called ties', async () => {
    const seen: string[] = [];
    const done = await sweep(blocks('tunable', '64, 128, 256, 512'), {
      settings: { memcheck: true },
      onUpdate: ({ results }, changed) =>
        seen.push(...changed.map((i) => `${results[i]!.point?.rank} ${results[i]!.memcheck.verdict}`)),
    });
    for (const size of [ranks(done).slice(0, 4), ranks(done).slice(4)])
      expect([size[0], size.slice(1, 3).sort(), size[3]]).toEqual(['', ['best', 'tie'], '']);
    expect(done.results.map(({ point }) => point?.group)).toEqual([0, 0, 0, 0, 1, 1, 1, 1]);
    expect(seen.filter((text) => text.startsWith('best') && text !== 'best clean')).toEqual([]);
    expect(
      readFileSync(join(bench.folder, 'home/sanitizer-runs.txt'), 'utf8').trim().split('\n'),
    ).toHaveLength(2);
  });

  test('is only the fastest without memcheck, and is never a wrong one', async () => {
    const done = await sweep(
      blocks('tunable_picky', '64, 128', '; reference = plain') + blocks('plain', '128'),
      { kernel: 'tunable_picky' },
    );
    expect(done.results.map(({ timing }) => Math.round(timing!.medianUs))).toEqual([15, 20, 15, 20]);
    expect(ranks(done)).toEqual(['', 'fastest', '', 'fastest']);
  });

  test('passes from a kernel with a memcheck error to the next', async () => {
    const done = await sweep(blocks('past_end', '128') + blocks('slow_going', '128'), {
      settings: { memcheck: true },
    });
    expect(done.results.map(({ memcheck }) => memcheck.verdict)).toEqual([
      'errors',
      'errors',
      'clean',
      'clean',
    ]);
    expect(ranks(done)).toEqual(['', '', 'best', 'best']);
  });

  test('is not chosen between kernels that do different work', async () => {
    const done = await sweep(
      blocks('first', '128', '; flops = n') + blocks('second', '128', '; flops = n * n'),
      {
        firstPointsOnly: true,
        settings: { memcheck: true },
      },
    );
    expect([done.axes, ranks(done)]).toEqual([[], ['', '']]);
    expect(done.results.map(({ memcheck }) => memcheck.verdict)).toEqual(['clean', 'clean']);
  });
});

describe('what competes', () => {
  const kernel = (name: string, variables: string, launch: string, type = 'float') => `
    // @bench ${variables}
    // @bench ${name}${launch}
    __global__ void ${name}(int m, const ${type}* x, float* y) { y[threadIdx.x] = x[m]; }`;
  const problems = async (text: string) =>
    new Set((await sweep(text)).results.map(({ point }) => point?.group)).size;

  test.each([
    [2, 'n = sweep(256, 4096)', '<<<n / 256, 256>>>(1, rand(256), zeros(n))'],
    [2, 'loops = sweep(1, 100); bytes = 512', '<<<2, 32>>>(loops, rand(64), zeros(64))'],
    [1, 'items = sweep(1, 2); bytes = 512', '<<<2 / items, 32>>>(items, rand(64), zeros(64))'],
    [1, 'block = sweep(32, 64)', '<<<64 / block, block>>>(block, rand(64), zeros(64))'],
    [1, 'grid = sweep(2, 4); flops = 4096 + grid', '<<<grid, 32>>>(1, rand(4096), zeros(grid))'],
    [1, 'splits = sweep(1, 8); flops = 4096', '<<<splits, 32>>>(splits, rand(64), zeros(64 * splits))'],
  ])('there are %i problems in `%s; k%s`', async (count, variables, launch) => {
    expect(await problems(kernel('k', variables, launch))).toBe(count);
  });

  test.each([
    [1, 'flops = 64', '<<<2, 32>>>(1, rand(64), zeros(64))', 'float'],
    [2, 'n = 1', '<<<2, 32>>>(1, rand(64), zeros(4096))', 'float'],
    [2, 'n = 1', '<<<2, 32>>>(1, iota(64), zeros(64))', 'int'],
  ])('there are %i problems in a copy of 64 floats and `%s; other%s` of %s', async (count, ...other) => {
    expect(
      await problems(kernel('k', 'n = 1', '<<<1, 64>>>(1, rand(64), zeros(64))') + kernel('other', ...other)),
    ).toBe(count);
  });

  test('a failed reference is named, and costs no rank where no rival was checked', async () => {
    const done = await sweep(blocks('tunable', '128', '; reference = typo') + blocks('slow_going', '128'));
    expect(wordSweep(done).headline).toMatch(
      /tunable with block = 128 is fastest.*The reference did not run at 2 points/,
    );
  });

  test('a reference that shares no buffer with the kernel gives no ratio', async () => {
    const { reference } = await bench.runText(`// @bench reference = slow_going<<<8, 32>>>(zeros(4096))
      ${kernelNamed('small')}__global__ void slow_going(float* out) {}`);
    expect([reference?.medianUs, reference?.speedup]).toEqual([expect.closeTo(40, 0), undefined]);
  });
});

test('a cancelled sweep keeps its finished points, told of the time left, and frees the GPU', async () => {
  const stop = new AbortController();
  const stages: string[] = [];
  const done = await sweep(blocks('dawdles', 'steps(32, 320, 32)'), {
    signal: stop.signal,
    onUpdate: ({ results }, _changed, progress) => {
      stages.push(progress);
      if (results.length === 4) stop.abort();
    },
  });
  expect([done.state, done.planned, done.results.map(({ status }) => status)]).toEqual([
    'cancelled',
    20,
    Array(4).fill('ok'),
  ]);
  expect(stages).toContainEqual(expect.stringMatching(/^Point 4 of 20, about \d+ s left$/));

  const other = standInBench({}, { KERNEL_LENS_HOME: bench.environment.KERNEL_LENS_HOME });
  expect((await other.runText(blocks('plain', '32'))).status).toBe('ok');
  await other.dispose();
});

describe('an unannotated kernel', () => {
  const ROW = `__global__ void tunable(int n, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 1;
  }
  int main() { float* y; cudaMalloc(&y, 4000); tunable<<<(1000 + 255) / 256, 256>>>(1000, y); }`;
  const PLANE = `__global__ void plane(int w, int h, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, j = blockIdx.y * blockDim.y + threadIdx.y;
    if (i < w && j < h) y[j * w + i] = 1;
  }`;
  const found = async (text: string) => {
    const request = bench.requestFor(bench.write(`k${files++}.cu`, text));
    return { request, benchmark: await bench.engine.withLaunch(request.benchmark, request) };
  };

  test('is offered its block, and the grid follows each value', async () => {
    const { request, benchmark } = await found(PLANE);
    expect(benchmark.suggestAxes().map(({ name }) => name)).toEqual(['block', 'w', 'h']);
    const swept = benchmark.withOverrides(['w=100', 'h=60', 'block=sweep(dim3(8, 8), dim3(32, 4))']);
    const { results } = await bench.engine.sweep({ ...request, benchmarks: [swept] });
    expect(results.map(({ launch }) => `${launch?.grid} of ${launch?.block}`)).toEqual([
      '13,8,1 of 8,8,1',
      '4,15,1 of 32,4,1',
    ]);
  });

  test('takes a block from the command line', async () => {
    const done = await sweep(ROW.replace(/int main.*/, ''), {
      kernel: 'tunable',
      set: ['n=1000', 'block=sweep(64, 128)'],
    });
    expect(done.results.map(({ launch }) => launch?.grid?.[0])).toEqual([16, 8]);
    expect(wordSweep(done).brief).toContain('block = 128 is fastest');
  });

  test('has its launch found while a sweep goes on', async () => {
    const stop = new AbortController();
    let isOver = false;
    const running = sweep(blocks('dawdles', 'steps(8, 1024, 8)'), { signal: stop.signal });
    void running.then(() => (isOver = true));
    const { benchmark } = await found(ROW);
    expect([benchmark.abilities().hasLaunch, isOver]).toEqual([true, false]);
    stop.abort();
    await running;
  });
});

test("an inferred launch's block cannot be swept if a function in a header has shared memory, or assumes its size", async () => {
  const takesBlock = async (helper: string) => {
    bench.write(
      'one.cuh',
      `__device__ float inner() { ${helper} return 1; }\n__device__ float one() { return inner(); }`,
    );
    const file = bench.write(
      'free.cu',
      `#include "one.cuh"
__device__ float unused() { __shared__ float other[32]; return other[0]; }
__global__ void k(int n, float* y) { int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = one(); }
int main() { int n = 4096; float* y; cudaMalloc(&y, 4 * n); k<<<(n + 63) / 64, 64>>>(n, y); }`,
    );
    const { benchmark, ...conditions } = bench.requestFor(file);
    return (await bench.engine.withLaunch(benchmark, conditions)).takesOverride('block');
  };
  expect(await takesBlock('')).toBe(true);
  expect(await takesBlock('__shared__ float parts[128];')).toBe(false);
  expect(await takesBlock('int threads = 64;')).toBe(false);
});
