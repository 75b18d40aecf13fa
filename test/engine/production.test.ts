// Kernels that nvcc compiles in their own build, but that cannot simply be cut out of their files.
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

const inspect = (name: string, text: string, settings = {}) =>
  bench.run(bench.write(name, text), { inspectOnly: true, settings });

test("a kernel under the target's __CUDA_ARCH__ gets its launch", async () => {
  const guarded = (arch: number) => `#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= ${arch}
__global__ void mark(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = 1; }
#endif
void go(float* x) { mark<<<64, 256>>>(x); }
`;
  const { launch, message } = await inspect('guard/hopper.cu', guarded(900));
  expect(launch?.grid, message).toEqual([64, 1, 1]);
  expect((await inspect('guard/later.cu', guarded(1000))).message).toContain('keeps it for sm_100.');
});

const PACK = `#include <cuda_fp16.h>
constexpr int FAST = 2;
template <typename T, int MODE>
__global__ void pack(const T* in, T* out, int n) {
  static_assert(sizeof(T) == 2 && MODE < 3, "16-bit types, modes 0 to 2");
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = in[i];
}
`;

test.each([
  ['the kernel', 'template __global__ void pack<half, 1>(const half*, half*, int);', /^pack<(__)?half, 1>$/],
  [
    'the kernel, by a macro',
    '#define MAKE(T) template __global__ void pack<T, FAST>(const T*, T*, int);\nMAKE(short)',
    /^pack<short, 2>$/,
  ],
  [
    'its wrapper',
    `template <class T> void run(const T* in, T* out, int n) { pack<T, 0><<<(n + 255) / 256, 256>>>(in, out, n); }
template void run<half>(const half*, half*, int);`,
    /^pack<(__)?half, 0>$/,
  ],
])('a template takes its instance from an explicit instantiation of %s', async (name, code, instance) => {
  const { launch, resources, message } = await inspect(`${name}/pack.cu`, PACK + code);
  expect(resources, message).toBeDefined();
  expect(launch?.instance).toMatch(instance);
});

test.each([
  [
    'its wrapper',
    `template <class U, int HOW> void run(const U* in, U* out, int n) {
  switch (HOW) {
    case 0: break;
    case FAST: pack<U, HOW><<<(n + 127) / 128, 128>>>(in, out, n);
  }
}
#define MAKE(T, HOW) template void run<T, HOW>(const T*, T*, int);
MAKE(short, 0) MAKE(short, FAST)`,
  ],
  [
    'the kernel',
    `template __global__ void pack<short, FAST>(const short*, short*, int);
template <class T, int MODE> void run(const T* in, T* out, int n) {
  if (MODE == FAST) pack<T, MODE><<<(n + 127) / 128, 128>>>(in, out, n);
}`,
  ],
])('an instance that is never launched gives way to an explicit instantiation of %s', async (name, code) => {
  const { launch, message } = await inspect(`switch of ${name}/pack.cu`, PACK + code);
  expect(launch, message).toMatchObject({ instance: 'pack<short, 2>', block: [128, 1, 1] });
});

test('a file that only compiles inside its includer is compiled there', async () => {
  bench.write('body/binding.cu', '#include <cstdint>\n#define uint64_t own_uint64_t\n#include "body.cu"\n');
  const { resources, message } = await inspect(
    'body/body.cu',
    `#include <cstdint>
#include <cmath>
typedef unsigned long long uint64_t;
__global__ void stamp(uint64_t* x) { x[blockIdx.x * blockDim.x + threadIdx.x] = std::sqrt(4.f); }
`,
  );
  expect(resources, message).toBeDefined();
});

const twice = (header: string, type: string, factor = '2.f') => `#include <${header}>
// @bench twice<${type}><<<4, 256>>>(zeros(1024))
template <typename T>
__global__ void twice(T* x) { x[threadIdx.x] = T(${factor} * float(x[threadIdx.x])); }
`;

test("a package's headers are found through the interpreter and followed, and the kernel's own error is still shown", async () => {
  const header = 'package/.venv/lib/python3.12/site-packages/numbers/include/numbers/real.h';
  const settings = { pythonPath: bench.write('package/.venv/bin/python', '') };
  const run = (factor?: string) =>
    inspect('package/twice.cu', twice('numbers/real.h', 'real', factor), settings);
  bench.write(header, 'using real = double;\n');
  expect((await run()).launch?.arguments[0]?.sizeBytes).toBe(8192);
  bench.write(header, 'using real = float;\n');
  const { launch, dependencies } = await run();
  expect([launch?.arguments[0]?.sizeBytes, dependencies]).toMatchObject([
    4096,
    [{ file: join(bench.folder, header) }],
  ]);
  expect((await run('mistyped')).diagnostics).toMatchObject([
    { file: join(bench.folder, 'package/twice.cu'), line: 4, message: expect.stringContaining('mistyped') },
  ]);
});

test('a using-declaration goes with the host operator that it names, so broken host code does not matter', async () => {
  const { resources, message } = await inspect(
    'operators/k.cu',
    `namespace inner {
struct Real { float value; };
__device__ Real operator+(Real a, Real b) { return {a.value + b.value}; }
inline Stream& operator<<(Stream& out, Real a) { return out << a.value; }
}
namespace outer { using inner::Real; using inner::operator+; using inner::operator<<; }
// @bench k<<<1, 1>>>(zeros(1))
__global__ void k(outer::Real* x) { *x = outer::operator+(*x, *x); }
`,
  );
  expect(resources, message).toBeDefined();
});

test("a kernel behind a large library's macro is compiled, and says which target it needs", async () => {
  bench.write('large/.git/HEAD', '');
  bench.write(
    'large/include/library/config.h',
    `#include <cassert>
#define LIBRARY_SM100_SUPPORTED
__device__ inline void multiply(float* x) {
#if __CUDA_ARCH__ >= 1000
  *x *= 2;
#else
  assert(0 && "multiply needs LIBRARY_SM100A_ENABLED");
#endif
}
// ${'x'.repeat(4 << 20)}
`,
  );
  const text = `#include <library/config.h>
#ifdef LIBRARY_SM100_SUPPORTED
__global__ void k(float* x) { multiply(x); }
#endif
`;
  const { resources, warnings, message } = await inspect('large/examples/k.cu', text);
  expect(resources, message).toBeDefined();
  expect(warnings).toMatchObject([
    { kind: 'needs-later-target', message: expect.stringContaining('needs sm_100a') },
  ]);
});

test("a folder of wrappers for other vendors' headers does not hide the toolkit's", async () => {
  bench.write('vendors/.git/HEAD', '');
  bench.write('vendors/wrappers/cuda.h', '#pragma once\n#include <cuda.h>\n');
  bench.write('vendors/wrappers/other.h', '#pragma once\n#include <other.h>\n');
  const { resources, message } = await inspect(
    'vendors/k.cu',
    `#ifdef USE_OTHER
#include "wrappers/other.h"
#else
#include "wrappers/cuda.h"
#endif
__global__ void k(CUresult* x) { *x = CUDA_SUCCESS; }
`,
  );
  expect(resources, message).toBeDefined();
});

test('a standard header that came through a missing one is supplied', async () => {
  const { resources, message } = await inspect(
    'standard/k.cu',
    `#include <framework/tensor.h>
__global__ void k(int* x) { constexpr int most = std::max({1, 2, std::gcd(6, 9)}); *x = most; }
`,
  );
  expect(resources, message).toBeDefined();
});

test('a missing header is the first cause, and the errors that it brings to the probe are not shown', async () => {
  const text = `${twice('absent/real.h', 'absent::real')}template __global__ void twice<absent::real>(absent::real*);`;
  const { message } = await inspect('absent/twice.cu', text);
  expect(message).toContain('absent/real.h');
  expect(message + bench.log).not.toMatch(/kl_|kernel-lens-probe/);
});
