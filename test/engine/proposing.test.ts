import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import type { Winner } from '../../extension/core/tuning/applying/edits';
import { cudaEditsFor } from '../../extension/engine/backends/cuda/applying';
import type { CudaBenchmark } from '../../extension/engine/backends/cuda/benchmark';
import { withTunableLaunch } from '../../extension/engine/backends/cuda/tunableLaunch';
import { proposeCudaAxes } from '../../extension/engine/backends/cuda/tuningAxes';
import { saveEdits, withLaunch } from '../support/applying';
import type { BenchOptions } from '../support/bench';
import { buildProgram, PROGRAM, SYMBOLS } from '../support/driverProgram';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

let projects = 0;

/** Writes a project of its own, whose first file has the kernel `k`, and proposes axes if that has none. */
async function open(text: string, others: Record<string, string> = {}, options: BenchOptions = {}) {
  const folder = join(bench.folder, `project${projects++}`);
  for (const [name, other] of Object.entries({ ...others, '.git/HEAD': '' }))
    bench.write(join(folder, name), other);
  const file = bench.write(join(folder, 'k.cu'), text);
  const own = { kernel: 'k', folder, ...options };
  const { benchmark: found, request } = await withLaunch<CudaBenchmark>(bench, file, own);
  const benchmark = found.hasAxes() ? found : await withTunableLaunch(found, request);
  const axes = found.hasAxes() ? [] : await proposeCudaAxes(benchmark, request);
  const read = (name = 'k.cu') => readFileSync(join(folder, name), 'utf8');
  return {
    axes,
    read,
    run: () => bench.run(file, { ...own, command: undefined }),
    async apply(...values: Winner['values'][]) {
      const winners = values.map((each) => ({ problem: {}, values: each }));
      saveEdits(await cudaEditsFor(benchmark.withOverrides(axes) as CudaBenchmark, winners, request));
      return read();
    },
  };
}

const TILED = `__global__ void k(int n, const float* in, float* out) {
  __shared__ float held[TILE][TILE + PAD];
  const int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
  held[threadIdx.y][threadIdx.x] = in[y * n + x];
  __syncthreads();
  out[y * n + x] = held[threadIdx.x][threadIdx.y];
}
`;
const MACROS = '#define TILE 16  // a side\n#define PAD 0\n';
const TILED_LAUNCH =
  '// @bench n = 256\n// @bench k<<<dim3(n / TILE, n / TILE), dim3(TILE, TILE)>>>(n, rand(n * n), empty(n * n))\n';
const host = (side: string) => `int main() {
  const int n = 256;
  float *in, *out;
  cudaMalloc(&in, n * n * 4);
  cudaMalloc(&out, n * n * 4);
  k<<<dim3(n / ${side}, n / ${side}), dim3(${side}, ${side})>>>(n, in, out);
}
`;
const WINNER = { 'define.TILE': 8, 'define.PAD': 1 };
const RUNS_WINNER = {
  launch: { grid: [32, 32, 1], block: [8, 8, 1] },
  resources: { staticSharedBytes: 8 * 9 * 4 },
};
const SCALE = `__global__ void k(int n, float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) x[i] *= 2;
}
`;
const namesOf = (axes: string[]) =>
  axes.filter((each) => each.includes('sweep')).map((each) => each.split(' ')[0]);

describe('proposed axes', () => {
  test('tile macros start at their values, within the limits on threads and shared memory', async () => {
    expect((await open(MACROS + TILED_LAUNCH + TILED)).axes).toEqual([
      'define.TILE = sweep(16, 4, 8, 32, 64)',
      'define.PAD = sweep(0, 1, 2, 4, 8)',
      'where = define.TILE * define.TILE <= 1024',
      'where = 4 * define.TILE * (define.TILE + define.PAD) <= 49152',
    ]);
  });

  test('a macro that the grid does not follow is left out', async () => {
    const fixed = '// @bench k<<<dim3(16, 16), dim3(16, 16)>>>(256, rand(65536), empty(65536))\n';
    expect(namesOf((await open(MACROS + fixed + TILED)).axes)).toEqual(['define.PAD']);
  });

  test('sizes, flags, the warp and constants that the kernel does not reach are left out', async () => {
    const { axes } = await open(`
      constexpr int CELLS = 64, HEAD_DIM = 64, WARP_SIZE = 32, OTHER_TILE = 8, UNROLL = 4;
      #define USE_BLOCKS 1
      // @bench STAGES = 2; ROWS = 8; k<STAGES, ROWS, true, 1><<<4, 128>>>(rand(CELLS * ROWS))
      template <int STAGES, int ROWS, bool IS_TILED, int ASCENDS> __global__ void k(float* x) {
        static_assert(STAGES * UNROLL <= 16, "too many");
        float held[STAGES][CELLS][HEAD_DIM / WARP_SIZE];
        #pragma unroll UNROLL
        for (int i = 0; i < ROWS; i++) x[i] = held[i][i][USE_BLOCKS];
      }`);
    expect(axes).toEqual([
      'STAGES = sweep(2, 3, 4, 5)',
      'define.UNROLL = sweep(4, 1, 2, 8, 16)',
      'where = STAGES * define.UNROLL <= 16',
    ]);
  });

  test("a template's count of threads is left out if the block does not follow it", async () => {
    const launch = '// @bench width = 512; k<128><<<4, width / 4>>>(width, rand(width))';
    expect((await open(`${launch}\ntemplate <int NUM_THREADS> ${SCALE}`)).axes).toEqual([]);
  });

  test('a variable that stands for a macro of the kernel follows it, under the name that inference gives it', async () => {
    const run = 'void run(float* x) { k<<<4, WARP_COUNT * 32>>>(x); }';
    const { axes } = await open(`#define WARP_COUNT 4
__global__ void k(float* x) { __shared__ float sums[WARP_COUNT]; x[blockDim.x] = sums[threadIdx.x / 32]; }
${run}`);
    expect(axes.slice(0, 2)).toEqual([
      'define.WARP_COUNT = sweep(4, 1, 2, 8, 16)',
      'WARP_COUNT_2 = define.WARP_COUNT',
    ]);
  });

  test('a block is left out if the kernel has its size as a number, or the grid is fixed', async () => {
    const launch = (grid: string) => `// @bench n = 1024; k<<<${grid}, 256>>>(n, rand(n))\n`;
    expect((await open(launch('n / 256') + SCALE.replace('blockDim.x', '256'))).axes).toEqual([]);
    expect((await open(launch('4') + SCALE)).axes).toEqual([]);
  });
});

describe('applying a winner', () => {
  test('changes the macros, and keeps the line ends, the byte order mark and the comments', async () => {
    const saved = (macros: string) => `\ufeff${macros}${TILED_LAUNCH}${TILED}`.replaceAll('\n', '\r\n');
    const { apply, run } = await open(saved(MACROS));
    expect(await apply(WINNER)).toBe(saved('#define TILE 8  // a side\n#define PAD 1\n'));
    expect(await run()).toMatchObject(RUNS_WINNER);
  });

  test("changes a header's macro and constant, which an inferred launch follows", async () => {
    const text = `#include "tiles.h"\n${TILED}${host('TILE')}`;
    const { axes, apply, read, run } = await open(text, {
      'tiles.h': '#define TILE 16\nconstexpr int PAD = 0;\n',
    });
    expect(namesOf(axes)).toEqual(['define.TILE', 'define.PAD']);
    const tried = await bench.runText(
      `#include "pad.h"\n#define TILE 8\n// @bench define.PAD = 1\n${TILED_LAUNCH}${TILED}`,
      {
        unsaved: { [join(bench.folder, 'pad.h')]: 'constexpr int PAD = 0;\n' },
      },
    );
    expect(tried).toMatchObject(RUNS_WINNER);
    expect(await apply(WINNER)).toBe(text);
    expect(read('tiles.h')).toBe('#define TILE 8\nconstexpr int PAD = 1;\n');
    expect(await run()).toMatchObject(RUNS_WINNER);
  });

  const OTHER_KERNEL = '__global__ void other(float* x) { x[TILE] = 0; }\n';
  const PINNED = '// @bench define.TILE = 8\n// @bench define.PAD = 1\n';

  test.each([
    ['another kernel uses a macro', OTHER_KERNEL, {}],
    ["the program's launch does not follow a macro", host('16'), {}],
    ['the build sets a macro', '', { settings: { flags: ['-DTILE=16'] } }],
  ])('writes only the annotation if %s', async (_, rest, options) => {
    const { apply } = await open(MACROS + TILED_LAUNCH + TILED + rest, {}, options);
    expect(await apply(WINNER)).toBe(MACROS + TILED_LAUNCH + PINNED + TILED + rest);
  });

  test("leaves a header that another file's kernel uses, and writes the inferred launch", async () => {
    const others = { 'tiles.h': MACROS, 'other.cu': `#include "tiles.h"\n${OTHER_KERNEL}` };
    const { apply, read, run } = await open(`#include "tiles.h"\n${TILED}${host('TILE')}`, others);
    expect(await apply(WINNER)).toContain('TILE = define.TILE');
    expect(read('tiles.h')).toBe(MACROS);
    expect(await run()).toMatchObject({
      ...RUNS_WINNER,
      launch: { ...RUNS_WINNER.launch, origin: 'annotation' },
    });
  });

  test("puts the winner first in the annotation's axes, also in the launch itself", async () => {
    const file = (pad: number, pads: string, blocks: string) =>
      `#define PAD ${pad}\n// @bench define.PAD = sweep(${pads})\n// @bench k<<<4, sweep(${blocks})>>>(PAD, rand(64))\n${SCALE}`;
    const { apply } = await open(file(0, '0, 2', '32, 64'));
    expect(await apply({ 'define.PAD': 2, block: 64 }, { 'define.PAD': 0, block: 32 })).toBe(
      file(2, '2, 0', '64, 32'),
    );
  });

  test('rewrites a literal block together with its grid', async () => {
    const file = (block: number) =>
      `// @bench n = 1000; k<<<(n + ${block - 1}) / ${block}, ${block}>>>(n, rand(n))\n${SCALE}`;
    const { axes, apply } = await open(file(256));
    expect(axes[0]).toBe('block = sweep(256, 32, 64, 128, 512, 1024)');
    expect(await apply({ block: 64 })).toBe(file(64));
  });

  test('keeps the elements of each thread as it rewrites a literal block', async () => {
    const { apply } = await open(`// @bench n = 4096; k<<<cdiv(n, 512), 128>>>(n, rand(n))\n${SCALE}`);
    expect(await apply({ block: 64 })).toContain('k<<<cdiv(n, (4 * 64)), 64>>>');
  });

  test("changes the launching function's own variable", async () => {
    const file = (threads: number) => `${SCALE}void run(float* x) {
      int n = 1000, threads = ${threads};
      k<<<(n + threads - 1) / threads, threads>>>(n, x);
    }`;
    const { apply, run } = await open(file(256));
    expect(await apply({ threads: 64 })).toBe(file(64));
    expect((await run()).launch).toMatchObject({ grid: [16, 1, 1], block: [64, 1, 1] });
  });

  test("a capture's grid keeps its threads as the block changes", async () => {
    const text = PROGRAM.replace(/(void picky\(.*?\{)/s, '$1 if (blockIdx.x * blockDim.x > 1 << 20) return;');
    const command = { words: [buildProgram(bench), SYMBOLS.picky], folder: bench.folder, launch: 1 };
    const { axes, apply, run } = await open(text, {}, { kernel: 'picky', command });
    expect(axes).toContain('grid = cdiv(1024, block)');
    await apply({ block: 64 });
    expect((await run()).launch).toMatchObject({ grid: [16, 1, 1], block: [64, 1, 1] });
  });

  test('an axis inside an expression is refused with the values to write by hand', async () => {
    const text = `// @bench block = 1 << sweep(5, 6); k<<<4, block>>>(8, rand(8))\n${SCALE}`;
    const { apply, read } = await open(text);
    await expect(apply({ block: 64 })).rejects.toThrow('Write the values by hand: block = 64.');
    expect(read()).toBe(text);
  });
});
