// A host function as the launch, over the stand-ins. There a kernel takes 20 us, and each further launch 3 more.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { launchText } from '../../extension/core/result/details';
import type { Result } from '../../extension/core/result/result';
import type { BenchOptions } from '../support/bench';
import { commitAll } from '../support/git';
import { standInBench } from '../support/standIn';

const bench = standInBench();
afterAll(() => bench.dispose());

/** Runs a file, and also says whether nvcc built its host code. */
async function run(file: string, text: string | undefined, options: BenchOptions = {}) {
  let isBuilt = false;
  const result = await bench.run(file, {
    ...options,
    ...(text !== undefined && { unsaved: { [file]: text } }),
    onProgress: (stage) => (isBuilt ||= stage.endsWith('with nvcc')),
  });
  return { ...result, isBuilt, why: result.message + bench.log };
}

const rowsOf = ({ call }: Result) =>
  call?.kernels?.map(({ name, count, totalUs }) => [name, count, Math.round(totalUs)]);

describe('a wrapper that allocates, waits and launches two kernels', () => {
  const SOURCE = `#include <unistd.h>
#define BLOCK 64
#define UNROLL 2
__device__ __noinline__ float acts_slow_going(float x) { return x * x; }
__device__ float shared_step(float x) { return x + 1; }
namespace ops {
// @bench n = 1024
// @bench run(n, rand(n), zeros(n))
template <typename T, int SIZE>
__global__ void k(int n, const T* x, T* y) {
  for (int i = 0; i < UNROLL; i++) y[threadIdx.x] = shared_step(x[i]);
}
__global__ void slow_going(float* scratch) { *scratch = shared_step(*scratch); }

void run(int count, const float* in, float* out, bool unused = false) {
  static int calls = 0;
  float* scratch;
  cudaMalloc(&scratch, 4096);
  usleep(2000);
  slow_going<<<1, 32>>>(scratch);
  cudaDeviceSynchronize();
  if (calls++ == 0) slow_going<<<1, 32>>>(scratch);
  if (count > 512) k<float, 8><<<count / BLOCK, BLOCK, 16>>>(count, in, out);
  cudaFree(scratch);
}
}
`;
  const file = bench.write('wrapper.cu', SOURCE);
  const edited = (from: string, to: string, options?: BenchOptions) =>
    run(file, SOURCE.replace(from, to), { kernel: 'k', ...options });

  test('is timed by the GPU work of its second call, with a row for each kernel', async () => {
    const result = await edited('', '');
    expect(result, result.why).toMatchObject({
      isBuilt: true,
      timing: { medianUs: expect.closeTo(63, 0), gated: true, restored: ['out'] },
      launch: { grid: [16, 1, 1], block: [64, 1, 1], sharedBytes: 16, instance: 'ops::k<float, 8>' },
      resources: { registers: expect.any(Number) },
    });
    expect(result.message).toMatch(/^run, which launches k, takes 63/);
    expect(launchText(result)).toBe('run(1024, rand(1024), zeros(1024))');
    expect(result.launch?.arguments[1]).toMatchObject({ name: 'in', type: 'const float*', sizeBytes: 4096 });
    expect(rowsOf(result)).toEqual([
      ['slow_going', 1, 40],
      ['k', 1, 23],
    ]);
  });

  test("runs an edit to the kernel, or to a macro that only it uses, without nvcc's build", async () => {
    const slower = await edited('shared_step(x[i]);', 'acts_slow_going(x[i]);');
    expect(slower, slower.why).toMatchObject({ isBuilt: false, timing: { medianUs: expect.closeTo(83, 0) } });
    expect(await edited('UNROLL 2', 'UNROLL 4')).toMatchObject({ isBuilt: false, status: 'ok' });
    expect(await edited('n = 1024', 'n = 2048')).toMatchObject({
      isBuilt: false,
      status: 'ok',
      launch: { grid: [32, 1, 1] },
    });
  });

  test('reports an error in the edited kernel at its line, and never times the old one', async () => {
    expect(await edited('x[i]', 'z[i]')).toMatchObject({
      isBuilt: false,
      status: 'failed',
      diagnostics: [{ line: 11, message: expect.stringContaining('"z"') }],
    });
  });

  test('rebuilds for a macro that the host uses, and for a function that the other kernel uses', async () => {
    expect(await edited('BLOCK 64', 'BLOCK 128')).toMatchObject({
      isBuilt: true,
      launch: { block: [128, 1, 1] },
    });
    expect(await edited('x + 1', 'x + 2')).toMatchObject({ isBuilt: true, status: 'ok' });
  });

  test('says so if the arguments make it launch other kernels', async () => {
    const { problem } = await edited('x + 1', 'x + 2', { set: ['n=256'] });
    expect(problem?.cause).toBe('`run` did not launch `k` with these arguments. It launched `slow_going`.');
  });
});

describe('an edit is never mistaken for other code', () => {
  const SLOW = '__device__ __noinline__ float acts_slow_going(float x) { return x * x; }\n';

  test.each([
    [
      'namespace',
      'namespace v2 { __global__ void k(float* x) { *x = acts_slow_going(*x); } }',
      'v2::k<<<2, 1>>>(x)',
    ],
    ['overload', '__global__ void k(float* x, int) { *x = acts_slow_going(*x); }', 'k<<<2, 1>>>(x, 0)'],
  ])(
    "a header's slow kernel of the same name is not swapped for this one (%s)",
    async (name, other, launch) => {
      bench.write(`${name}/other.cuh`, SLOW + other);
      const text = `#include "other.cuh"
// @bench go(rand(4))
__global__ void k(float* x) { *x = 1; }
void go(float* x) { k<<<1, 1>>>(x); ${launch}; }
`;
      const result = await run(bench.write(`${name}/k.cu`, text), undefined);
      expect(result.timing?.medianUs, result.why).toBeGreaterThan(60);
    },
  );

  test('of two overloads, the result is of the one below the comment', async () => {
    const file = bench.write(
      'overloads.cu',
      `__global__ void k(int* x) { *x = 1; }
// @bench both = true
// @bench go(rand(4), both)
__global__ void k(float* x) { *x = 2; }
void go(float* x, bool both) { k<<<3, 1>>>((int*)x); if (both) k<<<5, 1>>>(x); }
`,
    );
    const both = await run(file, undefined, { nth: 1 });
    expect(both.launch?.grid, both.why).toEqual([5, 1, 1]);
    const { problem } = await run(file, undefined, { nth: 1, set: ['both=false'] });
    expect(problem?.cause).toContain('It launched another kernel of that name.');
  });

  test('a kernel that reads a pointer which the host stores is rebuilt, even on the line of its annotation', async () => {
    const text = (value: string) => `${SLOW}__device__ const float* input;
/* @bench go(rand(4), zeros(4)) */ __global__ void k(float* y) { *y = ${value}; }
void go(const float* x, float* y) { cudaMemcpyToSymbol(input, &x, sizeof x); k<<<1, 1>>>(y); }
`;
    const file = bench.write('pointer.cu', text('*input'));
    await run(file, undefined);
    const result = await run(file, text('acts_slow_going(*input)'));
    expect(result, result.why).toMatchObject({ isBuilt: true, timing: { medianUs: expect.closeTo(40, 0) } });
  });

  test('a kernel in an unnamed namespace is still swapped after a rebuild', async () => {
    const text = (other: string, own: string) => `${SLOW}namespace {
__global__ void other(float* x) { *x = ${other}; }
// @bench go(rand(4))
__global__ void k(float* x) { *x = ${own}; }
}
void go(float* x) { other<<<1, 1>>>(x); k<<<1, 1>>>(x); }
`;
    const file = bench.write('unnamed.cu', text('1', '1'));
    for (const other of ['1', '2']) await run(file, text(other, '1'), { kernel: 'k' });
    const result = await run(file, text('2', 'acts_slow_going(*x)'), { kernel: 'k' });
    expect(result, result.why).toMatchObject({ isBuilt: false, timing: { medianUs: expect.closeTo(63, 0) } });
  });

  test('baselines from git and from the history run their own host code and their own kernel', async () => {
    const text = (value: string, launches: number) => `${SLOW}// @bench go(rand(4))
static __global__ void k(float* x) { *x = ${value}; }
void go(float* x) { for (int i = 0; i < ${launches}; i++) k<<<1, 1>>>(x); }
`;
    const file = bench.write('repository/k.cu', text('*x * *x', 1));
    commitAll(join(bench.folder, 'repository'));
    const timesOf = async (source: string, baseline: BenchOptions['baseline']) => {
      const result = await run(bench.write(file, source), undefined, { fingerprint: 'f', baseline });
      const { old, new: now, isAlternated } = result.baseline?.times ?? {};
      return isAlternated && [old, now].map((timing) => Math.round(timing?.medianUs ?? 0));
    };
    const [HEAD, LATEST] = [{ kind: 'revision', revision: 'HEAD' }, { kind: 'latest' }] as const;
    expect(await timesOf(text('acts_slow_going(*x)', 1), HEAD)).toEqual([20, 40]);
    expect(await timesOf(text('*x * *x', 1), LATEST)).toEqual([40, 20]);
    expect(await timesOf(text('*x * *x', 2), LATEST)).toEqual([20, 43]);
    expect(await timesOf(text('*x * *x', 2), HEAD)).toEqual([20, 43]);
  });
});

test('a header is built inside its includer, with structs by name, other sources and swept constants', async () => {
  bench.write('project/README.md', '');
  bench.write('project/rows.c', 'long rows_of(const long* shape) { return shape[1]; }\n');
  bench.write(
    'project/main.cu',
    `struct Tensor { void* data; long ne[2]; const Tensor* src[2]; const char* name; };
enum Mode { PLAIN, DOUBLED };
struct Pair { float a; int b; };
extern "C" long rows_of(const long*);
void never_called();
#include "op.cuh"
int main() { never_called(); }
`,
  );
  const file = bench.write(
    'project/op.cuh',
    `// @bench rows = 6; define.THREADS = sweep(128, 32)
// @bench op({.data = (float*)zeros(64), .name = "y", .src = {{.data = (float*)rand(64), .ne = {4, rows}}}},
//           DOUBLED, {7, 5}, zeros(4), stream)
__global__ void tunable(const float* x, float* y) { *y = *x; }
void op(Tensor* dst, Mode mode, const int* sizes, Pair* pairs, cudaStream_t stream) {
  constexpr int THREADS = 64;
  if (dst->name[0] != 'y' || !pairs) never_called();
  const dim3 grid(rows_of(dst->src[0]->ne), mode + 1, sizes[1]);
  tunable<<<grid, THREADS, 0, stream>>>((const float*)dst->src[0]->data, (float*)dst->data);
}
`,
  );
  const { results } = await bench.sweep(file);
  expect(results, results[0]?.message + bench.log).toMatchObject([
    {
      launch: { grid: [6, 2, 5], block: [128, 1, 1] },
      timing: { restored: ['dst.data'] },
      point: { rank: 'fastest' },
    },
    { launch: { block: [32, 1, 1] }, timing: { medianUs: expect.closeTo(30, 0) } },
  ]);
  expect(results[0]?.dependencies?.map(({ file: path }) => path.split('/').at(-1))).toEqual(
    expect.arrayContaining(['rows.c', 'main.cu']),
  );
});

describe('a wrapper with a tensor map, a constant and ways to fail', () => {
  const file = bench.write(
    'maps.cu',
    `#include <cuda.h>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
__constant__ float weight;
void undefined_anywhere(int);
// @bench n = 64; claimed = n; how = 0
// @bench go(claimed, zeros(n), how)
__global__ void through_map(const __grid_constant__ CUtensorMap map, float* out) {
  asm volatile("cp.async.bulk.prefetch.tensor.1d.L2.global [%0, {0}];" ::"l"(&map));
  *out = weight;
}
cudaError_t go(int claimed, float* out, int how) {
  if (how == 1) throw std::runtime_error("bad shape");
  if (how == 2) std::puts("no such tile"), std::exit(3);
  if (how == 3) undefined_anywhere(1);
  if (how == 4) cudaGraphLaunch(nullptr, nullptr);
  if (how == 5) return cudaErrorInvalidValue;
  // The stand-in's memory is the host's, so this is work that no recording sees.
  if (how == 6) out[9] = 5;
  static CUtensorMap map;
  static bool isEncoded = false;
  const cuuint64_t sizes[] = {cuuint64_t(claimed)};
  const cuuint32_t box[] = {4}, steps[] = {1};
  if (!isEncoded)
    cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, out, sizes, sizes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                           CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  isEncoded = true;
  const float one = 1;
  cudaMemcpyToSymbol(weight, &one, sizeof one);
  through_map<<<1, 32>>>(map, out);
  return cudaSuccess;
}
`,
  );
  const checked = (...set: string[]) => run(file, undefined, { set, settings: { memcheck: true } });

  test('is clean if the map fits its buffer, and uploading the constant is no part of the time', async () => {
    const result = await checked();
    expect([result.memcheck.verdict, rowsOf(result)], result.why).toEqual([
      'clean',
      [['through_map', 1, 20]],
    ]);
  });

  test('has a memory error if the map is larger than its buffer', async () => {
    expect((await checked('claimed=68')).memcheck).toMatchObject({
      verdict: 'errors',
      findings: [{ line: 9, message: expect.stringContaining('16 bytes past the end of `out`') }],
    });
  });

  test('has its maps judged by the edited kernel', async () => {
    const change = 'tensormap.replace.tile.rank.global.b1024.b32 [%0], 1;';
    const text = readFileSync(file, 'utf8').replace(/cp\.async.*;(?=")/, change);
    const { memcheck } = await run(file, text, { settings: { memcheck: true } });
    expect(memcheck.problem?.cause).toContain('changes a tensor map');
  });

  test.each([
    [1, 'the exception "bad shape"'],
    [2, 'ended its process (exit status 3). Its last line was "no such tile"'],
    [3, 'calls `undefined_anywhere`, which was not built with it'],
    [4, 'uses `cudaGraphLaunch`, which cannot be recorded'],
    [5, 'returned cudaErrorInvalidValue'],
    [6, 'does work that cannot be recorded'],
  ])('failure %i is named', async (how, cause) => {
    const { problem, timing } = await checked(`how=${how}`);
    expect([problem?.cause, timing]).toEqual([expect.stringContaining(cause), undefined]);
  });

  test('is not suggested a launch with a number for the map', async () => {
    const { suggestion } = await bench.runText(
      '#include <cuda.h>\n__global__ void k(const __grid_constant__ CUtensorMap map, int* out) { *out = 1; }\n',
    );
    expect(suggestion).toContain('@bench your_host_function(zeros(n))');
  });

  test('is inspected without running it', async () => {
    const result = await run(file, undefined, { inspectOnly: true, set: ['how=2'] });
    expect(result, result.why).toMatchObject({
      status: 'not-timed',
      resources: { registers: expect.any(Number) },
    });
  });
});

test.each([
  ['k(zeros(4))', '`k` is the kernel, so it needs `<<<grid, block>>>`'],
  ['nowhere(zeros(4))', '`nowhere` is not declared'],
  ['go(zeros(4))', "Write out all of a template's arguments"],
  ['go<float>(zeros(4), 2)', 'fewer parameters'],
  ['go<float>(3)', '`x` is `float*` and needs a buffer'],
  ['go<float>(zeros(4)); cluster = 2', '`cluster` is up to `go`'],
])('`%s` is an error in the annotation', async (call, message) => {
  const { diagnostics } = await bench.runText(
    `// @bench ${call}\n__global__ void k(float* x) { *x = 1; }\ntemplate <class T> void go(T* x) { k<<<1, 1>>>(x); }\n`,
  );
  expect(diagnostics).toMatchObject([
    { line: 1, source: 'annotation', message: expect.stringContaining(message) },
  ]);
});
