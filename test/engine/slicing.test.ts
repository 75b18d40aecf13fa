import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { toolchain } from '../../scripts/requirements';
import { fixture, warningKinds, type BenchOptions } from '../support/bench';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90' });
afterAll(() => bench.dispose());

const inspect = (text: string, options: BenchOptions = {}) =>
  bench.runText(text, { inspectOnly: true, kernel: 'k', ...options });
/** Its static shared memory shows what `size` was in the compiled code. */
const sized = (size: string) =>
  `__global__ void k(int n, char* out) { __shared__ volatile char tile[${size}]; out[0] = tile[n]; }\n`;

describe('what the kernel does not use cannot stop it', () => {
  test.each([
    [
      'missing libraries',
      '#include <torch/extension.h>\n#include "mpi.h"\nusing namespace at;\n#include <cute/tensor.hpp>\nusing namespace cute;\ntorch::Tensor f(torch::Tensor x) { return x; }',
    ],
    ['host code', '#include <vector>\nstd::vector<int> n, out;\nint main() { return n.size(); }'],
    [
      'a macro from a missing header',
      'REGISTER_OPERATOR(k, "k")\nPYBIND11_MODULE(name, m) { m.def("k", &k); }\nEXPORT_ALL(k)',
    ],
    [
      'a macro that makes a wrapper',
      '#define WRAP(name) Tensor name##_cuda(Tensor x) { k<<<1, 1>>>(x); }\nWRAP(a) WRAP(b)',
    ],
    [
      'host code that asks for the runtime',
      '#ifdef __DRIVER_TYPES_H__\nvoid fail() { fprintf(stderr, "no"); }\n#endif',
    ],
    ['an error in another kernel', '__global__ void other(float* p) { *p = missing; }'],
    ['a half-typed function', 'void host() { if (x) {\n  call(1,\n}'],
    ['an #error in a header for the host', '#include "needs_mpi.h"'],
  ])('%s', async (_, before) => {
    bench.write('needs_mpi.h', '#ifndef HAVE_MPI\n#error no MPI\n#endif\nvoid gather(MPI_Comm all);');
    const { resources, environment, message } = await inspect(`${before}\n${sized('16')}`);
    expect([resources?.staticSharedBytes, environment.compiler?.name], message).toEqual([16, 'NVRTC']);
  });

  test("a class's host methods", async () => {
    const view =
      'struct View { char a[24]; View() : a{} { check(); }\n void print(std::ostream& o) { o << a; } };';
    const { resources, message } = await inspect(`${view}\n${sized('sizeof(View)')}`);
    expect(resources?.staticSharedBytes, message).toBe(24);
  });
});

describe('what it uses comes along', () => {
  test.each([
    [
      'a specialization after the template',
      'template <class T> struct S { enum { n = 8 }; };\ntemplate <> struct S<int> { enum { n = 32 }; };',
      'S<int>::n',
    ],
    ['every overload', 'constexpr int f(long) { return 8; }\nconstexpr int f(int) { return 32; }', 'f(1)'],
    [
      'an operator',
      'struct A { int v; };\nconstexpr int operator+(A a, A b) { return a.v + b.v; }',
      'A{8} + A{24}',
    ],
    ['a pasted name', 'constexpr int size_b = 32;\n#define SIZE(x) size_##x', 'SIZE(b)'],
    [
      'a constant that a macro makes beside a wrapper',
      '#define BOTH constexpr int made = 32; Tensor wrapper(Tensor x) { return x; }\nBOTH',
      'made',
    ],
    [
      'a namespace and its alias',
      'namespace a::b { const int n = 32; void host(); }\nnamespace c = a::b;\nusing namespace c;',
      'c::n',
    ],
    [
      "the C library's names",
      '#include <cstdint>\n#include <climits>',
      'sizeof(uint64_t) * sizeof(std::int32_t) * (INT_MAX > 0)',
    ],
    ['half, which only torch included', '#include <torch/types.h>', '16 * sizeof(half)'],
    [
      'the branch that nvcc takes',
      '#if defined(__GNUC__) && !defined(__CUDACC_RTC__) && __CUDA_ARCH__ >= 900\nconst int n0 = 32;\n#else\nconst int n0 = 8;\n#endif',
      'n0',
    ],
  ])('%s', async (_, before, size) => {
    const { resources, environment, message } = await inspect(`${before}\n${sized(size)}`);
    expect([resources?.staticSharedBytes, environment.compiler?.name], message).toEqual([32, 'NVRTC']);
  });

  test.each([
    '#include <climits>\n#if UINT_MAX == 0xffffffff',
    '#include <cuda_fp16.h>\n#ifdef __CUDA_FP16_TYPES_EXIST__',
  ])('the branch that %j takes', async (condition) => {
    const { resources, message } = await inspect(
      `${condition}\n#define SIZE 32\n#else\n#define SIZE 8\n#endif\n${sized('SIZE')}`,
    );
    expect(resources?.staticSharedBytes, message).toBe(32);
  });

  test('an assertion about its constants', async () => {
    const { message } = await inspect(
      `const int size = 33;\nstatic_assert(size % 2 == 0, "must be even");\n${sized('size')}`,
    );
    expect(message).toContain('must be even');
  });

  test('a host function that it calls is named as one', async () => {
    const { diagnostics } = await inspect('int f() { return 1; }\n__global__ void k(int* p) { *p = f(); }');
    expect(diagnostics[0]).toMatchObject({ line: 2, message: expect.stringContaining('__host__ function') });
  });

  test('a kernel that it launches is named as unsupported', async () => {
    const { message } = await inspect(
      '__global__ void child() {}\n__global__ void k() { child<<<1, 1>>>(); }',
    );
    expect(message).toContain('dynamic parallelism is not supported');
  });

  test("a call of CUDA's runtime is named as unsupported", async () => {
    const { message } = await inspect('__global__ void k(int** p) { cudaFree(*p); }');
    expect(message).toMatch(/calls CUDA's runtime.*dynamic parallelism is not supported/);
  });

  test("an error that only nvcc gets far enough to meet is not hidden by NVRTC's", async () => {
    const { message } = await inspect(
      `#include <limits>\n${sized('std::numeric_limits<unsigned short>::max()')}`,
    );
    expect(message).toMatch(/nvcc cannot compile the kernel.*too much shared data/);
  });

  test('a name that may be from a missing header gets that remedy', async () => {
    const { diagnostics, message } = await inspect(`#include "absent.h"\n${sized('ABSENT')}`);
    expect([diagnostics[0]?.line, message]).toEqual([2, expect.stringMatching(/absent\.h.*include paths/)]);
  });

  test("a parameter's type from a missing header is named, and not the errors that it causes", async () => {
    const { message } = await inspect(
      '#include "absent.h"\n__global__ void k(Absent*, Absent*, int n);\n__global__ void k(Absent* a, Absent* b, int n) { a[n] = b[n]; }',
    );
    expect(message).toMatch(/"Absent" is undefined.*absent\.h.*include paths/);
  });
});

describe('in a project', () => {
  let projects = 0;
  async function inspectIn(files: Record<string, string>, options: BenchOptions = {}) {
    const root = `project ${projects++}`;
    const [first] = Object.entries({ ...files, '.git/HEAD': '' }).map(([name, text]) =>
      bench.write(`${root}/${name}`, text.replaceAll('ROOT', join(bench.folder, root))),
    );
    return bench.run(first!, { inspectOnly: true, ...options });
  }
  const kernel = { 'a/src/k.cu': `#include <lib/size.h>\n${sized('SIZE')}` };
  const headers = { 'a/include/lib/size.h': '#define SIZE 16', 'b/lib/size.h': '#define SIZE (32 + MORE)' };
  const database = JSON.stringify([
    {
      directory: 'ROOT/build',
      file: '../a/src/k.cu',
      command: 'nvcc -I../b -DMORE=16 -arch=sm_75 -c ../a/src/k.cu',
    },
  ]);

  test.each([
    ['the nearest header of that name', {}, {}, 16],
    ['compile_commands.json', { 'build/compile_commands.json': database }, {}, 48],
    ['the settings before it', { 'build/compile_commands.json': database }, { defines: ['MORE=32'] }, 64],
  ])('it takes %s', async (_, more, settings, size) => {
    const { resources, environment, message } = await inspectIn(
      { ...kernel, ...headers, ...more },
      { settings },
    );
    expect([resources?.staticSharedBytes, environment.compiler?.arch], message).toEqual([size, 'sm_90']);
  });

  test('a broken compile_commands.json is named in a warning', async () => {
    const result = await inspectIn({ ...kernel, ...headers, 'compile_commands.json': '[{' });
    expect([result.resources?.staticSharedBytes, warningKinds(result)]).toEqual([16, ['build-settings']]);
  });

  test('a header is compiled behind what its includer declares, and keeps its lines', async () => {
    const main = {
      'main.cu': '#include <GL/missing.h>\nconstexpr int SIZE = 16;\n#include "k.cuh"\nint main() {}',
    };
    expect((await inspectIn({ 'k.cuh': sized('SIZE'), ...main })).resources?.staticSharedBytes).toBe(16);
    const { diagnostics } = await inspectIn({ 'k.cuh': `\n${sized('SIZE + typo')}`, ...main });
    expect(diagnostics).toMatchObject([
      { file: expect.stringMatching(/k\.cuh$/), line: 2, message: expect.stringContaining('typo') },
    ]);
  });
});

test('slow headers are precompiled once, and removed with their process', async () => {
  const own = standInBench({ arch: 'sm_90' });
  const cache = join(own.folder, 'home/cache');
  const precompiled = () =>
    readdirSync(cache, { recursive: true, encoding: 'utf8' })
      .filter((name) => name.endsWith('.pch'))
      .map((name) => statSync(join(cache, name)).mtimeMs);
  const run = (value: number) =>
    own.runText(
      `#include <cooperative_groups.h>\n__global__ void k(uint32_t* p) { p[cooperative_groups::this_grid().thread_rank()] = ${value}; }`,
      { inspectOnly: true },
    );
  const { environment } = await run(1);
  const first = precompiled();
  expect(await run(2)).toMatchObject({ diagnostics: [], environment: { compiler: { name: 'NVRTC' } } });
  // NVRTC precompiles headers from CUDA 12.8 on.
  const canPrecompile = environment.compiler!.version.localeCompare('12.8', 'en', { numeric: true }) >= 0;
  expect([first.length, precompiled()]).toEqual([canPrecompile ? 1 : 0, first]);
  await own.engine.dispose();
  expect(precompiled()).toEqual([]);
  await own.dispose();
});

/** Division and square roots are subroutines, whose calls cost more once a kernel's address is taken. */
const CALLING = `#include <algorithm>
__global__ void root(float* x) { x[threadIdx.x] = sqrtf(x[threadIdx.x]); }
__global__ void ratio(double* x) { x[threadIdx.x] /= x[0]; }
__global__ void standard(float* x) { x[threadIdx.x] = sqrtf(x[threadIdx.x]) / std::numeric_limits<short>::max(); }`;

test.each([
  [['softmax_rows', 'gather', 'blur'], undefined],
  [['root', 'ratio', 'standard'], CALLING],
])("the slices of %s have the machine code of nvcc's whole file", async (kernels, text) => {
  const own = standInBench({ arch: 'sm_90' });
  const [file, whole] = [
    text ? own.write('calling.cu', text) : fixture('program.cu'),
    join(own.folder, 'whole.cubin'),
  ];
  execFileSync(toolchain.nvcc!, [
    '-cubin',
    '-arch=sm_90',
    '-lineinfo',
    '--expt-relaxed-constexpr',
    '-o',
    whole,
    file,
  ]);
  const codeIn = (binary: string, symbol: string) =>
    execFileSync('readelf', ['-x', `.text.${symbol}`, binary], { encoding: 'utf8', stdio: 'pipe' }).match(
      /^ {2}0x.*/gm,
    );
  for (const kernel of kernels) await own.run(file, { kernel, inspectOnly: true });
  const cache = join(own.folder, 'home/cache');
  const entries = readdirSync(cache).filter(
    (name) => existsSync(join(cache, name, 'kernel.cubin')) && !name.startsWith('scratch'),
  );
  const symbols = entries.map((entry) => {
    const { ptx } = JSON.parse(readFileSync(join(cache, entry, 'record.json'), 'utf8'));
    const [[, symbol]] = [...ptx.matchAll(/\.entry (\w+)/g)];
    expect(codeIn(join(cache, entry, 'kernel.cubin'), symbol)).toEqual(codeIn(whole, symbol) ?? 'no code');
    return symbol;
  });
  expect(new Set(symbols).size).toBe(3);
  await own.dispose();
});
