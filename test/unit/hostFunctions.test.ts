import { describe, expect, test } from 'vitest';
import {
  definesName,
  parameterListsOf,
  readSymbol,
  withoutInstantiations,
} from '../../extension/core/hostFunction/declaration';
import { constantsOf, namesReachedBy, splitDeviceCode } from '../../extension/core/hostFunction/deviceCode';
import { judgeTensorMaps } from '../../extension/core/memcheck/tensorMaps';
import { redefineConstants } from '../../extension/core/source/constants';
import { preprocess } from '../../extension/core/source/preprocessor';

const split = (text: string) =>
  splitDeviceCode(
    preprocess({ path: '/k.cu', text }, () => undefined, 'sm_90'),
    (name) => name === 'IN_UNREAD_HEADER',
  );

/** `«old|new»` marks an edit. */
function edit(marked: string) {
  const [old, now] = [
    split(marked.replace(/«(.*?)\|.*?»/gs, '$1')),
    split(marked.replace(/«.*?\|(.*?)»/gs, '$1')),
  ];
  const changed = [...now.device.keys()].filter((name) => old.device.get(name) !== now.device.get(name));
  return { isHostChanged: old.host !== now.host, changed, now };
}

describe('an edit', () => {
  test.each([
    ['__global__ void k(int* x) { *x = «1|2»; }', ['k']],
    ['__global__ void k(int* x) { *x = x[1]«++ + | + ++»x[2]; }', ['k']],
    ['__global__ void k() {\n#pragma unroll «2|4»\nfor (;;); }', ['k']],
    ['struct S { __device__ int f() { return «1|2»; } };', ['f']],
    ['__device__ int f(int ghost) { return «1|2»; }', ['f']],
    ['CUTLASS_DEVICE int f() { return «1|2»; }', ['f']],
    ['#define INLINE __device__ inline\nINLINE int f() { return «1|2»; }', ['f']],
    ['#define N «1|2»\n__global__ void k(int* x) { *x = N; }', ['k', 'N']],
    ['void run() {« |\n// Soon.\n»go(__LINE__); }', []],
  ])('to %j keeps the host code, and changes %j', (marked, changed) => {
    expect(edit(marked)).toMatchObject({ isHostChanged: false, changed });
  });

  test.each([
    'void run() { k<<<«1|2», 1>>>(); }',
    'int run(int a, int b) { return a«-- - | - --»b; }',
    '__global__ void k(«int|long» x) {}',
    '__global__ void __launch_bounds__(«64|128») k() {}',
    '__host__ __device__ int f() { return «1|2»; }',
    'constexpr __device__ int f() { return «1|2»; }',
    '__device__ auto f() { return «1|2.0»; }',
    'template <bool ON_DEVICE> void run() { go(«1|2»); }',
    'void run(int gpu = DEFAULT_DEVICE) { go(«1|2»); }',
    'void run() // Launches the __global__ function.\n{ go(«1|2»); }',
    'SOME_LIBRARY_DEVICE int f() { return «1|2»; }',
    '#ifdef __CUDA_ARCH__\n#define MY_DEVICE __device__\n#else\n#define MY_DEVICE\n#endif\nMY_DEVICE int f() { return «1|2»; }',
    '#ifdef __CUDA_ARCH__\n__device__\n#endif\nint f() { return «1|2»; }',
    '#ifndef __CUDA_ARCH__\nint f() { return «1|2»; }\n#endif',
    '#define N «1|2»\n#define M N\n__global__ void k(int* x) { *x = N; }\nint f() { return M; }',
    '#define N «1|2»\n__global__ void k(int* x) { *x = N; }\n#if N > 5\nint y;\n#endif',
    '#define IN_UNREAD_HEADER «1|2»\n__global__ void k(int* x) { *x = IN_UNREAD_HEADER; }',
    '__global__ void k() {\n#define N «1|2»\n}\nint f() { return N; }',
    '#define MAKE(v) __global__ void k(int* x) { *x = v; }\nMAKE(«1|2»)',
  ])('to %j changes the host code', (marked) => {
    expect(edit(marked).isHostChanged).toBe(true);
  });

  const F = '__device__ int f() { return «1|2»; }\n__global__ void k(int* x) { *x = f(); }\n';
  const LAMBDA = 'void each<run()::{lambda()#1}>(run()::{lambda()#1})';
  test.each([
    [false, `${F}__global__ void other() {}`, ['other()']],
    [true, `${F}__device__ int g() { return f(); }\n__global__ void other() { g(); }`, ['other()']],
    [true, `${F}struct Op { __device__ int get() { return f(); } };`, ['void cub::Reduce<Op>(Op)']],
    [true, `${F}struct P {};\n__device__ int abs(P) { return f(); }`, ['void cub::Reduce<P>(P*)']],
    [false, `${F}struct P {};`, ['void cub::Reduce<P>(P*)']],
    [true, `${F}void run() { each<<<1, 1>>>([] __device__ () { f(); }); }`, [LAMBDA]],
    [false, `${F}void run() { each<<<1, 1>>>([] __device__ () {}); k<<<1, 1>>>(0); }`, [LAMBDA]],
    [true, `${F}__device__ int (*pointer)() = f;`, []],
    [false, `${F}auto launched = k;`, []],
    [
      true,
      '#define N_A «1|2»\n#define OF(x) N_##x\n__global__ void k(int* x) { *x = N_A; }\n__global__ void other(int* x) { *x = OF(A); }',
      ['other(int*)'],
    ],
  ])('reaches code that is not swapped (%s) in %j', (isReached, marked, others) => {
    const { changed, now } = edit(marked);
    expect(changed.some((name) => namesReachedBy(others, now).has(name))).toBe(isReached);
  });
});

test('a variable is constant only if the host cannot store to it', () => {
  const text = `__constant__ const float table[2] = {2 * 3, 1};
__device__ const float* input;
__device__ float* const fixed = nullptr;
constexpr const char* label = "";
__device__ View<const float> view;
namespace a { const int n = 1; }
namespace b { __device__ int n; }`;
  expect([...constantsOf(split(text))]).toEqual(['table', 'fixed', 'label']);
});

describe("a host function's declaration", () => {
  test.each([
    ['void run(void);', [[]]],
    ['void run(const float* __restrict__ x, long ne[4], Pair<int, 2> p = {1, 2});', [['x', 'ne', 'p']]],
    ['void run(unsigned int, const Shape, std::size_t, float* const);', [Array(4).fill(undefined)]],
    ['void run(int old);\nvoid run(int n) {}\n__global__ void run(float* x) {}', [['n'], ['old']]],
    ['template <> void run<Pair<int, 2>>(int n) {}', [['n']]],
  ])('%j has the parameters %j', (text, names) => {
    const lists = parameterListsOf('ops::run', split(text).declarations);
    expect(lists.map((list) => list.map(({ name }) => name))).toEqual(names);
  });

  test.each([
    ['rows_of', 'rows_of', undefined],
    ['_Z4rowsPK6Tensor', 'rows', true],
    ['_Z4rows6Tensor', 'rows', true],
    ['_ZNK3ops6Tensor4rowsEv', 'rows', true],
    ['_ZN3ops5countE', 'count', false],
    ['_ZTV6Tensor', 'Tensor', false],
  ])('the symbol %s is read as %s', (symbol, name, hasParameters) => {
    expect(readSymbol(symbol)).toEqual({ name, hasParameters });
  });

  test.each([
    ['int f() { return 1; }', true],
    ['int S::f() { return 1; }', true],
    ['extern const int f = 1;', true],
    ['int f();', false],
    ['extern int f;', false],
    ['static int f() { return 1; }', false],
    ['int g() { return f(); } // int f() {}', false],
  ])('%j defines `f` for other files: %s', (text, isDefined) => {
    expect(definesName(text, 'f')).toBe(isDefined);
  });

  test('explicit instantiations are blanked, unless their macro also declares something else', () => {
    const kept = `template <class T> void run(T) {}
template <> void run(char) {}
#define ONE(T) template void run(T);
#define BOTH(T) template void run(T); T other;
BOTH(long)
`;
    const text = `${kept}ONE(int)\ntemplate void\nrun(float);`;
    const blanked = (callee: string) => withoutInstantiations(text, callee, split(text).declarations);
    expect(blanked('run').replace(/ +$/gm, '')).toBe(`${kept}\n\n`);
    expect(blanked('elsewhere')).toBe(text);
  });
});

test.each([
  'constexpr int N = «64|8»;',
  'static const size_t M = 1, N = «max(1, 2)|8», K = 3;',
  'constexpr int N = «Tile<4, 2>::size|8»;',
  'constexpr bool N = «a < b|8», M = a > b;',
  'constexpr int N{«64|8»};',
  'int const N = «1 +\n2|8\n»;',
  'class C { public: static constexpr int N = «64|8»; };',
  'void f() { const int N = «1|8»; }\nvoid g() { const int N = «2|8»; }',
  'int N = 1; void f() { N = 2; }',
  'template <const int N = 4> void f(const int N = 4);',
  'constexpr bool small = N == 4; // constexpr int N = 4;',
  'constexpr Shape s = {.N = 4};',
])('a constant is redefined as in %j', (marked) => {
  const { text, found } = redefineConstants(marked.replace(/«(.*?)\|.*?»/gs, '$1'), new Map([['N', '8']]));
  expect([text, found.has('N')]).toEqual([marked.replace(/«.*?\|(.*?)»/gs, '$1'), marked.includes('«')]);
});

describe('a tensor map', () => {
  const LOAD = 'cp.async.bulk.tensor.2d.shared::cluster.global';
  // Doubles cannot tell addresses this large apart.
  const at = (offset: number, sizeBytes: number) => ({
    address: String(2n ** 60n + BigInt(offset)),
    sizeBytes,
  });
  const judge = (ptx: string, ...maps: ReturnType<typeof at>[]) =>
    judgeTensorMaps(ptx, maps, [
      { name: 'a', ...at(0, 256) },
      { name: 'b', ...at(256, 256) },
    ]);

  test('is clean if it ends with its buffer, or if no kernel uses one', () => {
    expect(judge(LOAD, at(0, 256), at(272, 240))).toEqual({ overruns: [] });
    expect(judge('cp.async.bulk.shared::cluster.global', at(0, 999))).toEqual({ overruns: [] });
  });

  test('overruns its buffer even where another buffer follows, and that outweighs a doubt', () => {
    expect(judge(LOAD, at(16, 241), at(16, 241), at(0, 0))).toEqual({
      overruns: [expect.stringContaining('1 byte past the end of `a`')],
    });
  });

  test.each([
    ['no tensor map was seen', LOAD, []],
    ['interleaved', LOAD, [at(0, 0)]],
    ['bounds are unknown', LOAD, [at(0, 16), at(512, 16)]],
    ['changes a tensor map', 'tensormap.replace.tile.global_address', [at(0, 16)]],
  ])('is in doubt: %s', (cause, ptx, maps) => {
    expect(judge(ptx, ...maps).doubt?.cause).toContain(cause);
  });
});
