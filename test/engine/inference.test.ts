import { afterAll, describe, expect, test } from 'vitest';
import { statusOfResults } from '../../extension/cli/exitStatus';
import { launchText } from '../../extension/core/result/details';
import { diagnosticsOf } from '../../extension/core/result/result';
import { fixture, type BenchOptions } from '../support/bench';
import { standInBench } from '../support/standIn';

const bench = standInBench({ arch: 'sm_90a' });
afterAll(() => bench.dispose());

let projects = 0;
/** The kernel is in the first file. */
function project(files: string | Record<string, string>): string {
  const all = { ...(typeof files === 'string' ? { 'k.cu': files } : files), '.git/HEAD': '' };
  const root = `project${projects++}`;
  return Object.entries(all).map(([name, text]) => bench.write(`${root}/${name}`, text))[0]!;
}
const inspect = (files: Parameters<typeof project>[0], options: BenchOptions = {}) =>
  bench.run(project(files), { inspectOnly: true, ...options });

/** The launch as it compiles, with every value worked out. */
async function launchOf(files: Parameters<typeof project>[0], options?: BenchOptions) {
  const { launch, message, inference } = await inspect(files, options);
  expect(launch?.origin, `${message} ${inference?.reason}`).toBe('inferred');
  return launchText({ launch });
}

const I = 'int i = blockIdx.x * blockDim.x + threadIdx.x;';
const scale = (name = 'k') =>
  `__global__ void ${name}(const float* x, float* y, int n) { ${I} if (i < n) y[i] = 2 * x[i]; }\n`;
const ALLOCATE = 'float *x, *y; cudaMalloc(&x, n * sizeof(float)); cudaMalloc((void**)&y, sizeof(*y) * n);';
const inMain = (code: string) => `int main(int argc, char** argv) { int n = 1000; ${ALLOCATE}\n${code} }`;
const SCALED = 'k<<<8, 128>>>(rand(1000), empty(1000), 1000)';

describe('from a launch site', () => {
  test.each([
    [
      'constants and dim3',
      inMain('const int b = 128; dim3 block(b), grid((n + b - 1) / b); k<<<grid, block>>>(x, y, n);'),
    ],
    [
      'a macro that pastes the name',
      `#define GO(a) a##k < < < (n + 127) / 128, 128 >>> (x, y, n)\n${inMain('GO();')}`,
    ],
    [
      'wrappers',
      `int up(int a, int b) { return a % b ? a / b + 1 : a / b; }\nvoid go(float* x, float* y, int n, int b = 128) { k<<<up(n, b), b>>>(x, y, n); }\n${inMain('go(x, y, n);')}`,
    ],
    [
      'a selector that the command line sets',
      inMain(
        'int which = 1; if (argc > 1) which = atoi(argv[1]); int b = which == 7 ? 128 : 1; switch (which) { case 1: break; case 7: k<<<8, b>>>(x, y, n); }',
      ),
    ],
    ['a usage check', inMain('if (argc != 2) { puts("usage"); return 1; } k<<<8, 128>>>(x, y, n);')],
    [
      'a long reference loop, and a timing loop',
      inMain(
        'for (int a = 0; a < 9999; a++) for (int b = 0; b < 9999; b++) argc += b; for (int r = 0; r < 500; r++) k<<<8, 128>>>(x, y, n);',
      ),
    ],
    [
      'a class and a lambda',
      `struct Job { int n; Job(int m) : n(m) {} void run(float* x, float* y) { auto go = [&](int b) { k<<<(n + b - 1) / b, b>>>(x, y, n); }; go(128); } };\n${inMain('Job job(n); job.run(x, y);')}`,
    ],
    [
      'cudaLaunchKernel',
      inMain('void* args[] = {&x, &y, &n}; cudaLaunchKernel((void*)k, dim3(8), dim3(128), args, 0, 0);'),
    ],
    [
      'thrust',
      'int main() { thrust::device_vector<float> x(1000, 1.0f), y(x.size()); k<<<8, 128>>>(thrust::raw_pointer_cast(x.data()), y.data().get(), y.size()); }',
    ],
    [
      'a comparison that reads like a template',
      inMain('int m = 5; if (m < n && n > (m)) k<<<8, 128>>>(x, y, n); else k<<<1, 1>>>(x, y, 1);'),
    ],
  ])('through %s', async (_, host) => {
    expect(await launchOf(scale() + host)).toBe(SCALED);
  });

  test('a helper that finds no GPU does not make the launch a forced one', async () => {
    const helper = 'void pick() { int found = 0; if (found == 0) exit(1); }\n';
    const { inference } = await inspect(scale() + helper + inMain('pick(); k<<<8, 128>>>(x, y, n);'));
    expect(inference?.assumptions).toEqual(["The values in `x` are random, and not the program's."]);
  });

  test('a name is that of the nearest namespace', async () => {
    const version = (name: string, block: number) =>
      `namespace ${name} { constexpr int B = ${block}; ${scale()} void go(float* x, float* y, int n) { k<<<(n + B - 1) / B, B>>>(x, y, n); } }\n`;
    expect(
      await launchOf(version('a', 32) + version('b', 128) + inMain('a::go(x, y, 5); b::go(x, y, n);'), {
        nth: 1,
      }),
    ).toBe(`b::${SCALED}`);
  });

  test('in another file, and not in a neighbour with a namesake', async () => {
    const wrapper = 'void go(float* x, float* y, int n) { k<<<(n + 127) / 128, 128>>>(x, y, n); }';
    const files = {
      'lib/k.cuh': scale(),
      'lib/go.cu': `#include "k.cuh"\n${wrapper}`,
      'lib/alike.cpp': `void go(float*, float*, int) {}\n${inMain('go(x, y, 7);')}`,
      'app/main.cpp': `void go(float*, float*, int);\n${inMain('go(x, y, n);')}`,
    };
    expect(await launchOf(files)).toBe(SCALED);
    expect((await inspect(files)).inference?.site).toEqual({
      file: expect.stringMatching(/go\.cu$/),
      line: 2,
    });
  });

  test("of a program's several, the largest with the most usual block", async () => {
    const loops =
      'for (int m : {10, 1000, 100}) { int blocks[] = {32, 256, 1024}; for (int j = 0; j < 3; j++) k<<<(m + blocks[j] - 1) / blocks[j], blocks[j]>>>(x, y, m); }';
    expect(await launchOf(scale() + inMain(loops))).toBe('k<<<4, 256>>>(rand(1000), empty(1000), 1000)');
  });

  test.each([
    ['softmax_rows', 'softmax_rows<half><<<2048, 32>>>(rand(2048000), rand(2048000), 1000)'],
    ['gather', 'gather<<<8000, 256>>>(rand(1000), randint(2048000, 0, 1000), empty(2048000), 2048000)'],
    ['blur', 'blur<<<16000, 128>>>(rand(2048004), empty(2048000), 2048000)'],
  ])('%s gets its type, valid indices or constant memory', async (kernel, expected) => {
    const { launch, warnings, message } = await bench.run(fixture('program.cu'), {
      kernel,
      inspectOnly: true,
    });
    expect([launch && launchText({ launch }), warnings], message).toEqual([expected, []]);
  });

  test('structs, offsets into one buffer, zeros and shared memory are kept', async () => {
    const text = `struct P { const float* a; int2 size; };
      __global__ void k(P p, const float* b, float* sum, const float* bias) { atomicAdd(sum, p.a[threadIdx.x] + b[p.size.y]); }
      int main() { float *all, *sum; cudaMalloc(&all, 512); cudaMalloc(&sum, 4); cudaMemset(sum, 0, 4);
        P p; p.a = all; p.size = make_int2(3, 4); k<<<1, 64, 16 * sizeof(double)>>>(p, all + 64, sum, nullptr); }`;
    expect(await launchOf(text)).toBe(
      'k<<<1, 64, 128>>>({rand(128), {3, 4}}, rand(128) + 64, zeros(1), nullptr)',
    );
  });
});

describe('with open sizes', () => {
  const matmul = `template <class T> __global__ void k(const T* a, const T* b, T* c, int M, int N, int K) {
      int x = blockIdx.x * 16 + threadIdx.x, y = blockIdx.y * 16 + threadIdx.y; T sum = 0;
      for (int j = 0; j < K; j++) sum += a[y * K + j] * b[j * N + x];
      c[y * N + x] = sum; }
    torch::Tensor go(torch::Tensor a, torch::Tensor b) {
      const int M = a.size(0), K = a.size(1), N = b.size(1);
      TORCH_CHECK(N % 16 == 0, "N");
      auto c = torch::empty({M, N}, a.options());
      AT_DISPATCH_FLOATING_TYPES(a.scalar_type(), "go", [&] {
        k<scalar_t><<<dim3(N / 16, M / 16), dim3(16, 16)>>>(a.data_ptr<scalar_t>(), b.data_ptr<scalar_t>(), c.data_ptr<scalar_t>(), M, N, K); });
      return c; }`;

  test("a torch wrapper's sizes fill the GPU, and its formulas and checks hold for other values", async () => {
    const all = 4096 * 4096;
    expect(await launchOf(matmul)).toBe(
      `k<float><<<dim3(256, 256), dim3(16, 16)>>>(rand(${all}), rand(${all}), empty(${all}), 4096, 4096, 4096)`,
    );
    expect(await launchOf(matmul, { set: ['M=32', 'N=48', 'K=5'] })).toBe(
      'k<float><<<dim3(3, 2), dim3(16, 16)>>>(rand(160), rand(240), empty(1536), 32, 48, 5)',
    );
    expect(await inspect(matmul, { set: ['N=50'] })).toMatchObject({
      status: 'needs-launch',
      diagnostics: [],
    });
    expect((await inspect(matmul, { set: ['Q=1'] })).message).toContain('no variable Q');
  });

  test('indices into a table of open length get a range worth having', async () => {
    const text = `__global__ void k(const float* table, const int* picks, float* y, int rows, int width) { y[blockIdx.x] = table[picks[blockIdx.x] * width]; }
      void go(float* t, int* p, float* y, int rows, int width) { k<<<rows, 1>>>(t, p, y, rows, width); }`;
    expect(await launchOf(text)).toContain('(rand(16777216), randint(4096, 0, 4096), empty(4096)');
  });

  test('a filter is small beside its input', async () => {
    const text = `__global__ void k(const float* x, const float* f, float* y, int n, int m) { ${I} if (i > n - m) return; float s = 0; for (int j = 0; j < m; j++) s += x[i + j] * f[j]; y[i] = s; }
      void go(float* x, float* f, float* y, int n, int m) { k<<<(n - m + 256) / 256, 256>>>(x, f, y, n, m); }`;
    expect(await launchOf(text, { set: ['n=1024'] })).toMatch(
      /^k<<<4, 256>>>\(rand\(1024\), rand\(3\), \w+\(1024\), 1024, 3\)/,
    );
  });

  test('a size that a switch turns into a template argument takes one of its labels', async () => {
    const text = `template <int W> __global__ void k(float* x) { x[blockIdx.x * W + threadIdx.x] += 1; }
      void go(float* x, int rows, int width) { switch (width) { case 96: k<96><<<rows, width>>>(x); break; default: abort(); } }`;
    expect(await launchOf(text)).toBe(`k<96><<<65536, 96>>>(rand(${65536 * 96}))`);
  });
});

describe('a size is right by evidence, or refused', () => {
  const BLOCK = 'struct Block { unsigned short scale; unsigned char q[63]; };\n';
  const decoding = (types: string, read: string) => `${types}
    __global__ void k(const void* raw, float* y) { y[blockIdx.x * 32 + threadIdx.x] = ${read}; }
    void go(const void* raw, float* y, long n) { k<<<n / 32, 32>>>(raw, y); }`;

  test.each([
    ['padding', BLOCK, 'q[threadIdx.x]', 66],
    ['a base class', 'struct Head { float scales[8]; }; struct Block : Head { int q; };', 'q', 36],
    ['a union', 'struct Block { union { float d; short s[2]; }; char q[16]; };', 'q[threadIdx.x / 2]', 20],
    ['a typedef', 'typedef struct { short d; char q[32]; } Block;', 'q[threadIdx.x]', 34],
    ['fields of one size', 'struct Block { float a, b, c; };', 'c', 12],
  ])('an untyped buffer holds whole structs with %s', async (_, types, field, blockBytes) => {
    const text = decoding(types, `((const Block*)raw)[blockIdx.x].${field}`);
    const { launch, message } = await inspect(text, { set: ['n=32000'] });
    const sizeBytes = launch?.arguments[0]?.sizeBytes;
    expect(sizeBytes, message).toBeGreaterThanOrEqual(1000 * blockBytes);
    // A length is rounded up to a power of two of the variable.
    expect(sizeBytes).toBeLessThan(blockBytes === 12 ? 2000 * blockBytes : 1000 * blockBytes + 1);
  });

  test('an untyped buffer that mixes two kinds of struct is refused', async () => {
    const types = `${BLOCK}struct Head { int count; char name[5]; };`;
    const text = decoding(types, '((const Block*)((const Head*)raw + gridDim.x))[blockIdx.x].scale');
    expect((await inspect(text)).inference?.reason).toContain('The length of `raw`');
  });

  test("a program's own count of bytes holds for structs of any size", async () => {
    const text = `struct Pair { float a; double b; char c; };
      __global__ void k(Pair* p) { p[threadIdx.x].a = 1; }
      int main() { Pair* p; cudaMalloc(&p, 2400); k<<<1, 100>>>(p); }`;
    const { launch, message } = await inspect(text);
    expect(launch?.arguments[0]?.sizeBytes, message).toBe(2400);
  });

  const shared = (ask: string) =>
    `__global__ void k(float* x) { x[blockIdx.x * 256 + threadIdx.x] = 1; }
    int main() { int parts; ${ask}; int n = (1 << 30) / parts / 64; float* x; cudaMalloc(&x, n * sizeof(float)); k<<<(n + 255) / 256, 256>>>(x); }`;

  test('an MPI program is one rank', async () => {
    expect(await launchOf(shared('MPI_Comm_size(MPI_COMM_WORLD, &parts)'))).toBe(
      `k<<<65536, 256>>>(empty(${2 ** 24}))`,
    );
  });

  test('a number from outside that divides the work is not taken for a size', async () => {
    const { inference } = await inspect(shared('count_workers(&parts)').replace(' / 64', ' * 16'));
    expect([inference?.annotation, inference?.reason]).toEqual([
      undefined,
      expect.stringContaining('`parts` divides the work'),
    ]);
  });

  test('many open extents and strides are not made up', async () => {
    const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'j', 'n'];
    const parameters = names.map((name) => `int ${name}`).join(', ');
    const text = `__global__ void k(float* x, ${parameters}) { ${I} if (i < n) x[i] = ${names.join(' + ')}; }
      void go(float* x, ${parameters}) { k<<<n / 256, 256>>>(x, ${names.join(', ')}); }`;
    expect((await inspect(text)).inference?.reason).toContain('leaves 10 of its integers');
  });

  test('a toy size comes with one that fills the GPU', async () => {
    const text = scale() + inMain('k<<<(n + 127) / 128, 128>>>(x, y, n);');
    const { inference, warnings } = await inspect(text);
    // Four waves on an H100 are 4 × 132 SMs × 16 blocks of 128 threads.
    expect(inference?.fullSize).toEqual({ set: ['n=2048000'], blocks: 16000 });
    expect(warnings).toMatchObject([{ kind: 'small-grid', remedy: expect.stringContaining('`n=2048000`') }]);
    const larger = await inspect(text, { set: inference?.fullSize?.set });
    expect([launchText(larger), larger.warnings]).toEqual([
      'k<<<16000, 128>>>(rand(2048000), empty(2048000), 2048000)',
      [],
    ]);
  });

  test.each([
    ['the buffers would not grow', inMain('int m = 1000; k<<<(m + 127) / 128, 128>>>(x, y, m);')],
    ['the work would not grow', inMain('int blocks = 8; k<<<blocks, 128>>>(x, y, n);')],
    ['the program would launch another', inMain('if (n < 5000) k<<<(n + 127) / 128, 128>>>(x, y, n);')],
  ])('no larger size is offered if %s', async (_, code) => {
    const { inference, launch } = await inspect(scale() + code);
    expect([launch?.grid, inference?.fullSize]).toEqual([[8, 1, 1], undefined]);
  });
});

describe('from the signature alone', () => {
  const [n, side] = [2 ** 24, 4096];
  test.each([
    [
      `__global__ void k(float* x, int n) { ${I} int r = i / n, c = i % n; if (r < n && c < n) x[r * n + c] = 1; }`,
      `k<<<65536, 256>>>(empty(${n}), ${side})`,
    ],
    [
      `__global__ void k(const int* v, int* h, int n, int bins) { ${I} if (i < n && v[i] >= 0 && v[i] < bins) atomicAdd(&h[v[i]], 1); }`,
      `k<<<65536, 256>>>(randint(${n}, 0, 256), zeros(256), ${n}, 256)`,
    ],
    [scale(), `k<<<65536, 256>>>(rand(${n}), empty(${n}), ${n})`],
    [
      `#define MOST 128\n${scale('__launch_bounds__(MOST, 2) k')}`,
      `k<<<131072, 128>>>(rand(${n}), empty(${n}), ${n})`,
    ],
    [
      `__global__ void k(float* x, size_t n, float a) { for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) x[i] *= a; }`,
      `k<<<65536, 256>>>(rand(${n}), ${n}, 1.0)`,
    ],
    [
      `__global__ void k(float* x, int n) { ${I} i *= 4; if (i >= n) return; *(float4*)&x[i] = {}; }`,
      `k<<<16384, 256>>>(empty(${n}), ${n})`,
    ],
    [
      `__global__ void k(const int* a, int* b, int w, int h) { ${I} int j = blockIdx.y * blockDim.y + threadIdx.y; if (i < w && j < h) b[i * h + j] = a[j * w + i]; }`,
      `k<<<dim3(256, 256), dim3(16, 16)>>>(randint(${n}, 0, 100), empty(${n}), ${side}, ${side})`,
    ],
  ])('%s', async (text, expected) => {
    expect(await launchOf(text)).toBe(expected);
  });
});

describe('where nothing sound can be inferred, there is a reason and a template, and no time', () => {
  test.each([
    [
      'do not settle',
      `__global__ void k(float* x, int n) { __shared__ float s[64]; ${I} s[threadIdx.x] = 1; __syncthreads(); if (i < n) x[i] = s[0]; }`,
    ],
    ['do not settle', `__global__ void k(float* x) { ${I} x[i] = 1; }`],
    ['do not settle', `__global__ void k(float* x, int n, int w) { ${I} if (i < n) x[i / w + i % w] = 1; }`],
    [
      '`rounds` decides',
      `__global__ void k(float* x, int n, int rounds) { ${I} if (i < n) for (int r = 0; r < rounds; r++) x[i] *= 2; }`,
    ],
    [
      '`starts` holds decides',
      `__global__ void k(const int* starts, float* y, int n) { ${I} if (i < n) for (int j = starts[i]; j < starts[i + 1]; j++) y[i] += j; }`,
    ],
    [
      'cudaTextureObject_t',
      `__global__ void k(cudaTextureObject_t t, float* y) {}\nvoid go(cudaTextureObject_t t, float* y) { k<<<1, 1>>>(t, y); }`,
    ],
    [
      '`order',
      `__constant__ int order[2];\n__global__ void k(int* y) { *y = order[1]; }\nvoid go(int* y) { k<<<1, 1>>>(y); }`,
    ],
    [
      '`count`',
      `__managed__ int count;\n__global__ void k(int* y) { if (threadIdx.x < count) *y = 1; }\nvoid go(int* y) { count = 5; k<<<1, 9>>>(y); }`,
    ],
    [
      'grid',
      `__global__ void k(float* y) { y[blockIdx.x] = 1; }\nvoid go(float* y, int* found) { int c; cudaMemcpy(&c, found, 4, cudaMemcpyDeviceToHost); k<<<c, 1>>>(y); }`,
    ],
  ])('%s: %s', async (reason, text) => {
    const result = await bench.run(project(text));
    expect(result).toMatchObject({
      status: 'needs-launch',
      message: expect.stringContaining(reason),
      suggestion: expect.stringContaining('// @bench k<<<'),
    });
    expect(result.timing).toBeUndefined();
  });

  test.each([
    ['threadIdx.x /* not threadIdx.y */', 'k<<<4096, 256>>>(zeros(1048576))'],
    ['blockIdx.y', 'k<<<dim3(64, 64), dim3(16, 16)>>>(zeros(1048576))'],
    ['threadIdx.z', 'k<<<dim3(16, 16, 32), dim3(8, 8, 4)>>>(zeros(2097152))'],
  ])('the template has the axes of %s, and compiles as it is', async (index, expected) => {
    const text = `__global__ void k(float* x) { x[${index}] = 1; __syncthreads(); }`;
    const { suggestion } = await bench.run(project(text));
    expect(launchText(await inspect(`${suggestion}\n${text}`))).toBe(expected);
  });

  test('inspect still reports a named instance of a template', async () => {
    const { message } = await inspect(
      'template <class T, int N> __global__ void k(T* x) { __shared__ T s[N]; *x = s[0]; }',
    );
    expect(message).toMatch(/^k<float, 32> compiles for sm_90a with \d+ registers/);
  });

  test('code that never ends is given up quickly', async () => {
    const startMs = performance.now();
    const endless = 'int f(int a) { return f(a) + f(a + 1); }\ntemplate <int N> struct S { S<N + 1> a, b; };';
    await inspect(`${scale()}${endless}\n${inMain('S<0> s; while (true) f(1); k<<<f(n), 1>>>(x, y, n);')}`);
    await inspect(scale() + inMain(`${'n = (n * n + n) % 7 + 1;'.repeat(60)} k<<<n, 1>>>(x, y, n);`));
    expect(performance.now() - startMs).toBeLessThan(10_000);
  });
});

describe('running it', () => {
  const launched = (name: string) =>
    project(scale(name) + inMain(`${name}<<<(n + 127) / 128, 128>>>(x, y, n);`));

  test('the time says that the launch is inferred, and the annotation gives the same launch', async () => {
    const { message, inference, launch } = await bench.run(launched('k'));
    expect(message).toMatch(/takes 20.0 µs.*The launch is inferred/);
    expect(inference?.annotation).toBe(
      '// @bench n = 1000\n// @bench k<<<cdiv(n, 128), 128>>>(rand(n), empty(n), n)',
    );
    expect((await inspect(`${inference?.annotation}\n${scale()}`)).launch).toEqual({
      ...launch,
      origin: 'annotation',
    });
  });

  test.each([
    ['faults', 'faults'],
    ['write_past_end', 'fails memcheck'],
    ['idles', 'writes nothing'],
  ])("the guess is blamed when it %s at a size that is not the program's", async (name, mishap) => {
    const result = await bench.run(launched(name), { settings: { memcheck: true }, set: ['n=512'] });
    expect(result).toMatchObject({
      status: 'needs-launch',
      message: expect.stringMatching(`${mishap}.*guess may be wrong`),
      suggestion: result.inference!.annotation,
    });
    expect([result.timing, diagnosticsOf(result)]).toEqual([undefined, []]);
  });

  test.each([
    ['write_past_end', 'ok'],
    ['faults', 'failed'],
  ])("with all of `main`'s own sizes, the finding in %s is the kernel's", async (name, status) => {
    const result = await bench.run(launched(name), { settings: { memcheck: true } });
    expect([result.status, diagnosticsOf(result).map(({ line }) => line), statusOfResults([result])]).toEqual(
      [status, [1], 1],
    );
  });

  test.each([
    [
      'a wrapper gives the size',
      `${scale()}void f(float* x, float* y, int n) { k<<<(n + 127) / 128, 128>>>(x, y, n); }`,
    ],
    ['no allocation is seen', `${scale()}float* get();\nint main() { k<<<8, 128>>>(get(), get(), 1024); }`],
    [
      'its indices are made up',
      `__global__ void k(const int* at, float* y) { y[at[threadIdx.x]] = 1; }\nvoid load(int*);\nint main() { int* at; float* y; cudaMalloc(&at, 128); cudaMalloc(&y, 400); int h[32]; fread(h, 4, 32, stdin); cudaMemcpy(at, h, 128, cudaMemcpyHostToDevice); k<<<1, 32>>>(at, y); }`,
    ],
  ])('the launch is not fixed when %s', async (_, text) => {
    const { inference } = await inspect(text);
    expect([inference?.annotation, inference?.isFixed], inference?.reason).toEqual([
      expect.any(String),
      undefined,
    ]);
  });

  test("an error in the kernel is still the kernel's", async () => {
    const { status, diagnostics } = await bench.run(
      project(scale().replace('2 *', 'typo *') + inMain('k<<<8, 128>>>(x, y, n);')),
    );
    expect([status, diagnostics[0]?.line]).toEqual(['failed', 1]);
  });

  test('what an annotation without a launch assigns still holds', async () => {
    const { variables, roofline, inference } = await bench.run(
      project(`// @bench n = 256; flops = n\n${scale()}`),
    );
    expect([variables, roofline?.work.flops, inference?.annotation]).toEqual([
      { n: 256 },
      256,
      expect.not.stringContaining('n ='),
    ]);
  });

  test('its variables can be swept', async () => {
    const { results } = await bench.sweep(launched('k'), { kernel: 'k', set: ['n=sweep(128, 256)'] });
    expect(results.map(({ status, launch }) => [status, launch?.grid[0]])).toEqual([
      ['ok', 1],
      ['ok', 2],
    ]);
  });
});
