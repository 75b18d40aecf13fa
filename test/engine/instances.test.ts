// Which instance of a kernel template is compiled, when no annotation names one.
import { afterAll, describe, expect, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { launchText } from '../../extension/core/result/details';
import type { BenchOptions } from '../support/bench';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

/** The kernel is in the first file. */
function project(name: string, files: string | Record<string, string>): string {
  const all = { ...(typeof files === 'string' ? { 'k.cu': files } : files), '.git/HEAD': '' };
  return Object.entries(all).map(([file, text]) => bench.write(`${name}/${file}`, text))[0]!;
}
const inspect = (file: string, options: BenchOptions = {}) =>
  bench.run(file, { inspectOnly: true, ...options });

const I = 'int i = blockIdx.x * blockDim.x + threadIdx.x;';

describe('the compiler lists the instances', () => {
  const modes = project(
    'modes',
    `#include <library_that_is_not_installed.h>
template <class T, int MODE> __global__ void k(T* x, int n) {
  static_assert(MODE < 3 && sizeof(T) != 4, "modes 0 to 2");
  ${I} if (i < n) x[i] = MODE;
}
template <class T, int MODE> void go(T* x, int n) { k<T, MODE><<<(n + 127) / 128, 128>>>(x, n); }
library_handle handle;
void (*bytes)(char*, int) = go<char, 1>;
void (*doubles)(double*, int) = go<double, 2>;
`,
  );

  test('in place of a guess, and past a missing header', async () => {
    const { inference, launch, diagnostics, message } = await inspect(modes);
    expect(inference?.instances, message).toEqual(['k<char, 1>', 'k<double, 2>']);
    expect([launch?.instance, inference?.isInstanceAssumed, diagnostics]).toEqual([
      'k<char, 1>',
      undefined,
      [],
    ]);
  });

  test.each(['2', '<double, 2>', 'k<double>'])(
    'and %s chooses one, with its own launch',
    async (instance) => {
      const result = await inspect(modes, { instance, set: ['n=256'] });
      expect(launchText(result), result.message).toBe('k<double, 2><<<2, 128>>>(empty(256), 256)');
      expect(result.launch?.arguments[0]?.sizeBytes).toBe(2048);
    },
  );

  test.each(['3', '<mistyped, 1>'])('and %s is an error in the request', async (instance) => {
    const result = await inspect(modes, { instance });
    expect([result.problem?.kind, result.diagnostics]).toEqual(['input', []]);
  });

  test('even where inference can tell, and another instance does not get the first one’s launch', async () => {
    const file = project(
      'two',
      `template <int W> __global__ void k(float* x) { x[blockIdx.x * W + threadIdx.x] = 1; }
int main() { float* x; cudaMalloc(&x, 1 << 20); k<256><<<1024, 256>>>(x); k<64><<<200, 64>>>(x); }`,
    );
    expect((await inspect(file)).inference?.instances).toEqual(['k<256>', 'k<64>']);
    expect(launchText(await inspect(file, { instance: '2' }))).toMatch(/^k<64><<<200, 64>>>/);
  });

  test('with the arguments of a function template that is itself an argument', async () => {
    const { inference, resources, message } = await inspect(
      project(
        'function',
        `namespace ops { template <class T, int K = 0> __device__ void put(char* p, const int& v) { *(T*)p = v + K; } }
typedef void (*Put)(char*, const int&);
template <Put first, void (*second)(char*, const int&)> __global__ void k(char* p) { first(p, 1); second(p, 2); }
void (*all[])(char*) = {k<ops::put<short, 4>, ops::put<long>>, k<ops::put<float>, ops::put<float>>};`,
      ),
    );
    expect(resources, message).toBeDefined();
    expect(inference?.instances).toEqual([
      'k<ops::put<short, 4>, ops::put<long, 0>>',
      'k<ops::put<float, 0>, ops::put<float, 0>>',
    ]);
  });

  test('with deduced arguments of types that only the includer declares', async () => {
    const { inference, resources, message } = await inspect(
      project('deduced', {
        'k.cuh': `namespace lib { template <class View, class... Rest> __global__ void k(View v, Rest...) { v(threadIdx.x) = 1; } }`,
        'main.cu': `#include "k.cuh"
namespace app { namespace { template <int N> struct Rows { float* p; __device__ float& operator()(int i) { return p[N * i]; } }; } }
template <class View> void launch(View v) { void* args[] = {&v}; cudaLaunchKernel((void*)lib::k<View>, 1, 32, args); }
auto rows(float* p) { return app::Rows<sizeof(long double)>{p}; }
void (*go)(decltype(rows(nullptr))) = launch;`,
      }),
    );
    expect(resources, message).toBeDefined();
    expect(inference?.instance).toBe('lib::k<app::Rows<16>>');
  });
});

describe('a guess that fails is not the user’s error', () => {
  const APPLY = 'template <class F> __global__ void k(F f, float* x) { x[threadIdx.x] = f(1.f); }\n';

  test.each([
    ['nothing', '', 'No file was found that instantiates it'],
    ['lambda', 'void go(float* x) { k<<<1, 32>>>([] __device__(float v) { return v; }, x); }', 'a lambda'],
  ])('a template that %s instantiates needs an instance', async (name, code, cause) => {
    const result = await inspect(project(name, APPLY + code));
    expect(result).toMatchObject({
      status: 'needs-launch',
      problem: { code: 'needs-instance', cause: expect.stringContaining(cause) },
      diagnostics: [],
    });
    expect(statusOfResults([result])).toBe(2);
  });

  test('but an error that any instance would have is', async () => {
    const result = await inspect(
      project('typo', 'template <class T> __global__ void k(T* x) {\n*x = mistyped; }'),
    );
    expect([result.problem?.kind, result.diagnostics]).toMatchObject(['compile', [{ line: 2 }]]);
  });
});

test('an annotation may name a type that is declared below the kernel', async () => {
  const { resources, message } = await inspect(
    project(
      'below',
      `// @bench k<Twice><<<1, 32>>>(zeros(32))
template <class Op> __global__ void k(float* x) { x[threadIdx.x] = Op()(x[threadIdx.x]); }
struct Twice { __device__ float operator()(float v) { return 2 * v; } };`,
    ),
  );
  expect(resources, message).toBeDefined();
});
