import { chmodSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { fixture, warningKinds, type BenchOptions } from '../support/bench';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

/** The compilers of CUDA 12.0 do not quote the line of an error. */
const HAS_COLUMNS = process.env.TEST_CUDA !== 'oldestCuda';

const inspect = (text: string, options: BenchOptions = {}) =>
  bench.runText(text, { inspectOnly: true, ...options });
/** Its static shared memory shows what `size` was in the compiled code. */
const sized = (size: string) =>
  `// @bench k<<<132, 32>>>(${size}, empty(32))\n__global__ void k(int n, char* out) { __shared__ volatile char tile[${size}]; out[0] = tile[n]; }\n`;
const sizeOf = async (text: string, options?: BenchOptions) => {
  const { resources, launch, message } = await inspect(text, options);
  expect(launch?.arguments[0]?.value, message).toBe(String(resources?.staticSharedBytes));
  return resources?.staticSharedBytes;
};

describe.each([
  ['NVRTC', ''],
  // NVRTC has no standard library.
  ['nvcc', '#include <utility>\n__device__ std::pair<int, int> k(int);\n'],
])('with %s', (compiler, hostCode) => {
  test('it compiles the file, and is recorded with its flags', async () => {
    const { environment, resources } = await inspect(sized('64') + hostCode, {
      settings: { flags: ['--use_fast_math'] },
    });
    expect(environment.compiler).toMatchObject({
      name: compiler,
      arch: 'sm_90a',
      flags: expect.arrayContaining(['-lineinfo', '--use_fast_math']),
    });
    expect(resources).toMatchObject({
      staticSharedBytes: 64,
      occupancy: { blocksPerSm: 32, fraction: 0.5, limitedBy: ['blocks'] },
    });
  });

  test('a change to a header of a header is seen, saved or not', async () => {
    const folder = `${compiler} é, $(headers)`;
    bench.write(`${folder}/outer.cuh`, '#include "../deep/inner.cuh"');
    const inner = bench.write('deep/inner.cuh', '#define SIZE 16');
    const text = `#include <outer.cuh>\n${sized('SIZE')}${hostCode}`;
    const settings = { includePaths: [folder] };
    expect(await sizeOf(text, { settings })).toBe(16);
    writeFileSync(inner, '#define SIZE 32');
    expect(await sizeOf(text, { settings })).toBe(32);
    expect(await sizeOf(text, { settings, unsaved: { [inner]: '#define SIZE 48' } })).toBe(48);
    expect(await sizeOf(`// @bench define.SIZE = 80\n${text}`, { settings })).toBe(80);
  });

  test('a header saved by Windows, beside the source, is read as a clean one', async () => {
    bench.write('windows.cuh', Buffer.from('\ufeff// größe\r\n#define SIZE \\\r\n 96\r\n', 'utf16le'));
    expect(await sizeOf(`#include "windows.cuh"\n${sized('SIZE')}${hostCode}`)).toBe(96);
  });

  test('defines from the settings stay text', async () => {
    const defines = ['SIZE=(sizeof("$(exit 1), `x`") + 1)', 'FLAG'];
    expect(await sizeOf(sized('SIZE * FLAG') + hostCode, { settings: { defines } })).toBe(16);
  });

  test('an error in a header is a diagnostic there', async () => {
    const header = bench.write('broken.cuh', '\n__device__ int f() {\treturn  missing + 1; }');
    const result = await inspect(`#include "broken.cuh"\n${sized('16').replace('[n]', '[f()]')}${hostCode}`);
    expect(result).toMatchObject({ status: 'failed', problem: { kind: 'compile' } });
    expect(result.diagnostics).toMatchObject([
      {
        file: header,
        line: 2,
        ...(HAS_COLUMNS && { column: 30, endColumn: 37 }),
        message: expect.stringContaining('missing'),
      },
    ]);
  });
});

test('an error after the kernel keeps its line', async () => {
  const text = `__device__ int f(); ${sized('16').replace('[n]', '[f()]')}\n__device__ int f() { return y; }`;
  expect((await inspect(text)).diagnostics).toMatchObject([{ line: 4, ...(HAS_COLUMNS && { column: 29 }) }]);
});

test('an unknown flag is named', async () => {
  expect((await inspect(sized('16'), { settings: { flags: ['--no-such-flag'] } })).message).toContain(
    '--no-such-flag',
  );
});

test('a kernel that the preprocessor removes says so', async () => {
  expect((await inspect(`#ifdef NEVER\n${sized('16')}#endif`)).message).toContain(
    'The preprocessor leaves `k` out',
  );
});

test('a header named by a macro is never served from the cache', async () => {
  const text = `#define HEADER "named.cuh"\n#include HEADER\n${sized('SIZE')}`;
  for (const size of [16, 32]) {
    bench.write('named.cuh', `#define SIZE ${size}`);
    expect(await sizeOf(text)).toBe(size);
  }
});

test('the same source is compiled once, and again if its cached binary is damaged', async () => {
  const own = standInBench({ arch: 'sm_80' });
  const run = () => own.runText(sized('16'), { inspectOnly: true });
  await run();
  const cache = join(own.folder, 'home/cache');
  const [entry = ''] = readdirSync(cache);
  const binary = join(cache, entry, 'kernel.cubin');
  const [bytes, { mtimeMs }] = [readFileSync(binary), statSync(binary)];
  await run();
  expect([readdirSync(cache), statSync(binary).mtimeMs]).toEqual([[entry], mtimeMs]);
  writeFileSync(binary, 'damaged');
  await run();
  expect(readFileSync(binary).length).toBe(bytes.length);
  await own.dispose();
});

test('an annotation sees the macros and constants that the kernel sees', async () => {
  const before =
    '#define A 4\nnamespace n { constexpr int b = 3; const float c = 2; template <int N> struct S { enum { d = N }; };\n';
  const { launch } = await inspect(
    `${before}// @bench m = 5; k<<<dim3(A, b), S<m>::d>>>(c)\n__global__ void k(float) {}\n}\n#undef A\n#define A 9`,
  );
  expect(launch).toMatchObject({ grid: [4, 3, 1], block: [5, 1, 1], arguments: [{ value: '2.0f' }] });
});

test("the user's macros cannot break the questions", async () => {
  const macros = ['T', 'N', 'n', 'type', 'value', 'size', 'x', 'text']
    .map((name) => `#define ${name} 1\n`)
    .join('');
  const result = await inspect(
    `struct P { int a; float b; };\n${macros}// @bench k<<<N, 1>>>({1, 2})\n__global__ void k(P p) {}`,
  );
  expect(result.problem).toBeUndefined();
});

test('a header that is reached through a linked folder is watched', async () => {
  bench.write('real/kernels/k.cu', `#include "../size.h"\n${sized('SIZE')}`);
  symlinkSync(join(bench.folder, 'real/kernels'), join(bench.folder, 'linked'));
  for (const size of [16, 32]) {
    bench.write('real/size.h', `#define SIZE ${size}`);
    const { resources } = await bench.run(join(bench.folder, 'linked/k.cu'), { inspectOnly: true });
    expect(resources?.staticSharedBytes).toBe(size);
  }
});

test('a header that is saved during the compile does not get into the result or the cache', async () => {
  const header = bench.write('racing.h', '#define SIZE 16');
  const text = `#include <utility>\n#include "racing.h"\n${sized('SIZE')}__device__ std::pair<int, int> k(int);`;
  // NVRTC fails on the pair. nvcc then starts this host compiler, which saves the header the first time.
  const hostCompiler = bench.write(
    'saving/g++',
    `#!/bin/sh\nmkdir "$0.ran" 2>/dev/null && echo '#define SIZE 32' > "${header}"\nexec g++ "$@"\n`,
  );
  chmodSync(hostCompiler, 0o755);
  const options = { settings: { flags: [`-ccbin=${hostCompiler}`] } };
  expect(await sizeOf(text, options)).toBe(16);
  expect(readFileSync(header, 'utf8')).toContain('32');
  writeFileSync(header, '#define SIZE 16');
  expect(await sizeOf(text, options)).toBe(16);
});

test.each([
  ['0.5f', 4],
  ['-2 * 0.5f', 4],
  ['0.5', 8],
  ['0xffffffffu', 4],
  ['1ll', 8],
])('a macro redefined as %s keeps its size of %i', async (value, size) => {
  expect(await sizeOf(`#define M 'c'\n// @bench define.M = sweep(${value})\n${sized('sizeof(M)')}`)).toBe(
    size,
  );
});

test('a macro with a default is not defined ahead of the headers that use its name', async () => {
  const text = `template <class T> struct Uses {};\n#ifndef T\n#define T 16\n#endif\n// @bench define.T = 32\n${sized('T')}`;
  expect(await sizeOf(text, { settings: { flags: ['-std=c++11'] } })).toBe(32);
});

test('a redefinition that does not take effect is an error', async () => {
  bench.write('hidden.h', '#undef SIZE\n#define SIZE 16');
  const result = await inspect(
    `#define H "hidden.h"\n#include H\n// @bench define.SIZE = 32\n${sized('SIZE')}`,
  );
  expect(result).toMatchObject({
    status: 'failed',
    message: expect.stringContaining('define.SIZE has no effect'),
  });
});

test("of several architectures in the flags, the GPU's is taken", async () => {
  const flags = [90, 80].map((sm) => `-gencode arch=compute_${sm},code=sm_${sm}`);
  expect((await inspect(sized('16'), { settings: { arch: '', flags } })).environment.compiler?.arch).toBe(
    'sm_90',
  );
});

test.each([
  ['constexpr int s = 1;', 's = 7; k<<<1, 1>>>()', 'void k(int a = s)', '1'],
  ['', 'k<4><<<1, 1>>>()', 'template <int N, int M = N + 1> void k(int a = 2 * M)', '10'],
  ['constexpr long double h = 0.5L;', 'k<<<1, 1>>>(h)', 'void k(float a)', '0.5'],
  [
    'struct W { __host__ __device__ constexpr operator float() const { return 0.75f; } };',
    'k<<<1, 1>>>(W())',
    'void k(float a)',
    '0.75',
  ],
  [
    'template <class T> __host__ __device__ constexpr T up(T a, T b) { return (a + b - 1) / b; } constexpr int B = 8;',
    'n = 17; k<<<1, 1>>>(up(n, B))',
    'void k(int a)',
    '3',
  ],
  ['constexpr dim3 D(2, 3);', 'k<<<D, 1>>>(D)', 'void k(dim3 a)', 'dim3(2, 3, 1)'],
  ['struct Relu {};', 'k<<<1, 1>>>(Relu())', 'void k(Relu a)', 'Relu()'],
  ['#include <cuda/std/array>', 'k<<<1, 1>>>({1, 2, 3})', 'void k(cuda::std::array<int, 3> a)', '{1, 2, 3}'],
])('after `%s`, `%s` passes what C++ would', async (before, annotation, head, value) => {
  const { launch, message } = await inspect(
    `${before}\n// @bench ${annotation}\n${head.replace('void', '__global__ void')} {}`,
  );
  expect(launch?.arguments[0]?.value, message).toBe(value);
});

test('spills are reported', async () => {
  const body =
    'float a[64];\n#pragma unroll\nfor (int i = 0; i < 64; i++) a[i] = p[i];\n#pragma unroll\nfor (int i = 0; i < 64; i++) p[i] = a[63 - i];';
  const { resources } = await inspect(`__global__ void k(volatile float* p) {\n${body}\n}`, {
    settings: { flags: ['-maxrregcount=32'] },
  });
  expect(resources?.registers).toBe(32);
  expect(resources?.spillStoreBytes).toBeGreaterThan(0);
});

test('constant memory that nothing fills, and a macro that nothing uses, get warnings', async () => {
  const text =
    '__constant__ float w[4], unused[4];\n// @bench define.TYPO = 1; k<<<132, 1>>>(empty(1))\n__global__ void k(float* p) { *p = w[1]; }';
  const result = await inspect(text);
  expect(result.warnings.map(({ message }) => /`(\w+)`,|`(\w+)`\./.exec(message)?.[0])).toEqual([
    '`w`,',
    '`TYPO`.',
  ]);
  expect(warningKinds(await inspect(text, { set: ['global.w=rand(4)'] }))).toEqual(['macro-unused']);
});

test.each(['integers', 'vectors', 'structs', 'objects', 'elements', 'globals', 'unmangled'])(
  'the arguments of %s are laid out',
  async (kernel) => {
    expect((await bench.run(fixture('arguments.cu'), { kernel, inspectOnly: true })).problem).toBeUndefined();
  },
);

// The text between « and » is what must be marked.
test.each([
  ['k<<<«BLOKS», 1>>>()', '', 'neither assigned in the annotation nor declared'],
  ['k<<<1, 1>>>(«1 << 31»)', 'int n', 'from -2147483648 to 2147483647'],
  ['k<<<1, 1>>>(«4 - 5»)', 'size_t n', 'from 0 to'],
  ['k<<<1, 1>>>(«0.5»)', 'int n', 'needs a whole number'],
  ['k<<<1, 1>>>(«4»)', 'float* p', 'needs a buffer'],
  ['k<<<1, 1>>>(«rand(4)»)', 'float x', 'needs a number'],
  ['k<<<1, 1>>>(«rand(4)»)', 'int* p', 'Use `randint'],
  ['k<<<1, 1>>>(«iota(300)»)', 'unsigned char* p', 'cannot hold the values 0 to 299'],
  ['k<<<1, 1>>>(«zeros(4) + 5»)', 'float* p', 'outside its buffer of 4 elements'],
  ['x = zeros(4); k<<<1, 1>>>(x, «x»)', 'float* p, int* q', 'Cast it'],
  ['k<<<1, 1>>>(«{1, 2, 3}»)', 'float2 v', 'takes 2 values, not 3'],
  ['k<<<1, 1>>>(«{1}»)', 'Defaults d', 'a value for every field'],
  ['k<<<1, 1>>>(«{1, 2}»)', 'Bits b', 'cannot be filled field by field'],
  ['k<<<1, 1>>>(load(«"absent.npy"»))', 'float* p', 'there is no file'],
  ['«global.absent» = 1; k<<<1, 1>>>()', '', '`absent` is neither'],
  ['k<<<1, «dim3(64, 32)»>>>()', '', 'at most 1,024 threads'],
  ['k<<<«dim3(1, 65536)», 1>>>()', '', 'too large'],
  ['k<<<1, 1, «228 * 1024»>>>()', '', 'this GPU allows 232448'],
  ['cluster = 2; k<<<«3», 1>>>()', '', 'whole 2 × 1 × 1 clusters'],
  ['cooperative = true; k<<<«1000», 1024>>>()', '', 'only 264 of its 1000 blocks fit'],
])('`%s` for (%s) says %j there', async (marked, parameters, words) => {
  const line = `// @bench ${marked}`;
  const types = 'struct Defaults { int a; float b = 1; }; struct Bits { int a : 3, b : 5; };';
  const result = await inspect(`${types}\n${line.replace(/[«»]/g, '')}\n__global__ void k(${parameters}) {}`);
  expect(result.status).toBe('failed');
  expect(result.diagnostics).toMatchObject([
    {
      source: 'annotation',
      line: 2,
      column: line.indexOf('«') + 1,
      endColumn: line.indexOf('»'),
      message: expect.stringContaining(words),
    },
  ]);
});
