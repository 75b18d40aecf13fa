import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parseSettings } from '../../extension/core/settings';
import type { RecordingRequest } from '../../extension/engine/trace/programRecording';
import { Bench } from '../support/bench';
import { processesWith } from '../support/processes';
import { buildWithNvcc, PROGRAM_FILE, runEdited } from '../support/program';

const bench = new Bench();
afterAll(() => bench.dispose());

let [program, script] = ['', ''];
beforeAll(async () => {
  const [executable, library] = await Promise.all([
    buildWithNvcc(bench.folder, 'program', '-cudart=shared'),
    buildWithNvcc(bench.folder, 'extension.so', '-shared'),
  ]);
  program = executable;
  script = bench.write(
    'train.py',
    `import ctypes, torch
x, y = torch.rand(1000, device="cuda"), torch.zeros(1000, device="cuda")
for step in range(3):
    with torch.profiler.record_function("step"):
        ctypes.CDLL("${library}").launch_scale(*(ctypes.c_void_p(each.data_ptr()) for each in (x, y)), 1000)
        x = y.sin()
`,
  );
});

const captureBy = (words: string[], options = {}) =>
  bench.run(PROGRAM_FILE, {
    kernel: 'scale',
    command: { words, folder: bench.folder, launch: 2 },
    ...options,
  });

describe('capturing', () => {
  test("a script's child with the shared runtime gives its second launch, and is ended there", async () => {
    const { output, message } = await captureBy(['/bin/sh', '-c', '"$0" steps; sleep 15', program]);
    expect([output.verdict, processesWith(`KERNEL_LENS_FOLDER=${bench.folder}`)], message).toEqual([
      'match',
      [],
    ]);
  });

  test("PyTorch's tensors have their own bounds", async () => {
    const { output, memcheck, message } = await captureBy(['python3', script]);
    expect([output.verdict, memcheck.verdict], message + bench.log).toEqual(['match', 'clean']);
    const overrun = await runEdited(
      bench,
      'scale',
      'if (i < n) y[i] = 2 * x[i]',
      'if (i <= n) y[i] = 2 * x[0]',
    );
    expect(overrun.memcheck.findings).toMatchObject([
      { line: 16, message: expect.stringContaining('`y[1000]`') },
    ]);
  });

  test("with PyTorch's caching allocator, they are unknown", async () => {
    const { output, memcheck, message } = await captureBy([
      'env',
      '-u',
      'PYTORCH_NO_CUDA_MEMORY_CACHING',
      'python3',
      script,
    ]);
    expect([output.verdict, memcheck.verdict], message).toEqual(['match', 'inconclusive']);
  });
});

test("a file's own main is linked with cuBLAS, and its launch keeps its cluster", async () => {
  const file = bench.write(
    'clustered.cu',
    `#include <cooperative_groups.h>
#include <cublas_v2.h>
__global__ void ranked(const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  y[i] = x[i] + cooperative_groups::this_cluster().block_rank();
}
int main() {
  float *x, *y, two = 2;
  cudaMalloc(&x, 4096), cudaMalloc(&y, 4096), cudaMemset(x, 0x3f, 4096);
  cublasHandle_t cublas;
  cublasCreate(&cublas), cublasSscal(cublas, 1024, &two, x, 1);
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {4, 1, 1};
  cudaLaunchConfig_t config{8, 128, 0, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&config, ranked, x, y);
  return cudaDeviceSynchronize();
}`,
  );
  const { output, launch, memcheck, message } = await bench.run(file, {
    command: { words: [], folder: bench.folder, launch: 1 },
  });
  expect([output.verdict, launch?.cluster, memcheck.verdict], message + bench.log).toEqual([
    'match',
    [4, 1, 1],
    'clean',
  ]);
});

describe("a program's costliest launch", () => {
  // The launch in the graph is the largest, but cannot be captured and has no number.
  const TEXT = `#include <vector>
__global__ void scalar_axpy(int count, float factor, const float* in, float* out) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    out[i] += factor * in[i];
}
__global__ void axpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}
int main() {
  const int n = 1 << 23;
  std::vector<float> values(n);
  for (int i = 0; i < n; i++) values[i] = 0.001f * (i % 1009) - 0.5f;
  float *x, *y;
  cudaMalloc(&x, 4 * n), cudaMalloc(&y, 4 * n), cudaMemset(y, 0, 4 * n);
  cudaMemcpy(x, values.data(), 4 * n, cudaMemcpyDefault);
  axpy<<<1, 256>>>(256, 1, x, y);
  cudaDeviceSynchronize();
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t ready;
  cudaStreamCreate(&stream), cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  axpy<<<n / 128, 128, 0, stream>>>(n, 1, x, y);
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&ready, graph, 0);
  cudaGraphLaunch(ready, stream), cudaDeviceSynchronize();
  for (int i = 0; i < 8; i++) axpy<<<n / 256, 256>>>(n, 2.5f, x, y);
  return cudaDeviceSynchronize();
}`;
  const file = bench.write('costliest.cu', TEXT);
  const options = { kernel: 'axpy', settings: { memcheck: false, budgetSeconds: 0.1 } };
  const command = { words: [], folder: bench.folder };

  test('is listed first, by the number that captures it', async () => {
    const { benchmark, ...conditions } = bench.requestFor(file, options);
    const { launches } = await bench.engine.listLaunches(benchmark, { ...conditions, command });
    const shapes = launches.map(({ number, grid }) => [number, grid[0]]);
    expect(shapes[0]?.[1], JSON.stringify(launches)).toBe(32768);
    expect(shapes).toEqual(
      expect.arrayContaining([
        [1, 1],
        [2, 32768],
      ]),
    );
    expect(launches.reduce((sum, { count }) => sum + count, 0)).toBe(9);
    const { launch, output, message } = await bench.run(file, {
      ...options,
      command: { ...command, launch: 2 },
    });
    expect([launch?.grid, output.verdict], message).toEqual([[32768, 1, 1], 'match']);
  });

  test.each([
    ['cublasSaxpy(cublas, n, &a, x, 1, y, 1)', 'match'],
    ['scalar_axpy', 'match'],
    ['scalar_axpy<<<1024, 256>>>(n / 2, a, x, y)', 'mismatch'],
  ])('is timed against %s, with a %s', async (written, verdict) => {
    const text = TEXT.replace('__global__ void axpy', `// @bench reference = ${written}\n$&`);
    const { reference, output, message } = await bench.run(file, { ...options, unsaved: { [file]: text } });
    expect([reference?.problem, output.verdict], message + bench.log).toEqual([undefined, verdict]);
    expect(reference?.medianUs).toBeGreaterThan(5);
  });
});

describe('tracing', () => {
  async function record(words: string[], part: Partial<RecordingRequest> = {}) {
    const { paths, failure } = await bench.engine.record({
      words,
      settings: parseSettings({}),
      folder: bench.folder,
      ...part,
    });
    expect([paths.length, failure], bench.log).toEqual([1, undefined]);
    const { traceEvents } = JSON.parse(readFileSync(paths[0]!, 'utf8'));
    return (category: string): string[] =>
      traceEvents.flatMap(({ cat, name }: Record<string, string>) => (cat === category ? [name] : []));
  }

  test('a program has its kernels, copies, memsets, calls and ranges', async () => {
    const names = await record([program, 'steps']);
    expect(names('kernel')).toEqual(Array(6).fill('scale(float const*, float*, int)'));
    expect(names('gpu_memcpy').sort()).toEqual([...Array(3).fill('Memcpy DtoD'), 'Memcpy HtoD']);
    expect([names('gpu_memset').length, names('user_annotation')]).toEqual([5, ['step', 'step', 'step']]);
    expect(names('cuda_runtime')).toContain('cudaMalloc');
  });

  test('one range has its own work alone', async () => {
    const names = await record([program, 'steps'], { scope: 'step', skip: 1 });
    expect(['kernel', 'gpu_memset', 'gpu_memcpy'].map((category) => names(category).length)).toEqual([
      2, 1, 1,
    ]);
  });

  test('a stretch of time ends the program', async () => {
    const count = (await record([program, 'endless'], { delaySeconds: 2, durationSeconds: 0.5 }))(
      'kernel',
    ).length;
    expect([count > 20, count <= 51], `${count}`).toEqual([true, true]);
  });

  test('a stretch of time under PyTorch has nothing from before it or after it', async () => {
    const phases = bench.write(
      'phases.py',
      `import time, torch
x = torch.rand(1000, device="cuda")
for operator, count in ((x.cos, 10), (x.sin, 1500)):
    for _ in range(count):
        operator()
        time.sleep(0.01)
`,
    );
    const names = await record(['python3', phases], { delaySeconds: 2, durationSeconds: 0.5 });
    const count = names('kernel').length;
    expect([...new Set(names('cpu_op'))]).toEqual(['aten::sin']);
    expect([count > 20, count <= 51], `${count}`).toEqual([true, true]);
  });

  test.each([
    [{}, 3],
    [{ scope: 'step', skip: 1 }, 1],
  ])("PyTorch's operators show, for %j", async (part, steps) => {
    const names = await record(['python3', script], part);
    expect(names('cpu_op').filter((name) => name === 'aten::sin')).toHaveLength(steps);
    expect(names('kernel').filter((name) => name.startsWith('scale'))).toHaveLength(steps);
  });
});
