// What each parser's inputs are made from.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { ROOT } from '../../scripts/project';
import { RECORD } from '../support/captures';
import { npy } from '../support/npy';
import { TRAINING } from '../support/traces';
import type { Material } from './mutations';

/** A larger one only makes each run slower. */
const MAX_SAMPLE_BYTES = 64 << 10;

function filesLike(pattern: RegExp, folders = ['examples', 'test/fixtures']): string[] {
  return folders
    .flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(ROOT, folder, String(name))),
    )
    .filter((path) => pattern.test(path))
    .sort()
    .map((path) => (path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path)))
    .filter(({ length }) => length <= MAX_SAMPLE_BYTES)
    .map((bytes) => bytes.toString('latin1'));
}

const examplesIn = (language: string): string[] =>
  filesLike(/\.md$/, ['docs']).flatMap((page) =>
    Array.from(page.matchAll(new RegExp(`\`\`\`${language}\\n([^\`]*)\`\`\``, 'g')), ([, text]) => text!),
  );

const COMMON = [...'()[]{}<>,;:."\'\\/*#=-+&? \t\n\r0a', '\r\n', '\\\n', '\xef\xbb\xbf', '\xc3\xa9', '\xff'];
const material = (samples: string[], words = ''): Material => ({
  samples,
  words: [...COMMON, ...words.split('|').filter(Boolean)],
});

const BENCH_WORDS =
  '@bench|@bench[a]|sweep(|sweep(1, 2)|range(0, 99999)|pow2(0, 62)|; where = |; n@@ = n@<|; flops = ';
const JSON_WORDS = 'null|"a":|{"a":|"a@@":1,|{},|[],|\\u0000|\\ud800|{"toString":1,"valueOf":1}|\\"|1e999';

export const CUDA = material(
  [...filesLike(/\.cu$/), ...examplesIn('cuda')],
  [
    BENCH_WORDS,
    '\n// @bench |\n// @bench[c@@] n = 1|\n// @bench n@@ = {n@<, n@<}|\n// @bench a@@ = sweep(1, 2)|\n// |<<<|>>>',
    'rand(|load("x")|dim3(|sizeof(|(float*)|captured|define.A|global.g|; reference = |; output = |; cluster = |.x|[0]',
    '__global__ |__global__ void k@@(int n) {}\n|__device__ |__launch_bounds__(|template <|typename T|void |operator',
    'namespace n {|struct s {|enum |extern "C" {|using namespace |::|->|requires |/*|*/|//|R"(|)"|...|##|__VA_ARGS__',
    '\n#if |\n#if 0\n|\n#if 1\n|\n#else\n|\n#elif |\n#endif\n|defined(|__has_include(|\n#include "self"\n|#include ',
    '\n#define |\n#define F(x) x x\n|F(|\n#define G __global__ void\n|G |\n#define M@@ M@< M@<\n|M40|\n#line ',
  ].join('|'),
);

export const PROGRAMS = material(
  [
    ...filesLike(/\.cu$/),
    `template <typename T, int B> __global__ void k(const T* x, T* y, int n) {
  for (int i = blockIdx.x * B + threadIdx.x; i < n; i += gridDim.x * B) y[i] = 2 * x[i];
}
void go(torch::Tensor x, torch::Tensor y) {
  const int n = x.size(0) * x.size(1);
  TORCH_CHECK(n % 4 == 0);
  k<float, 128><<<dim3((n + 127) / 128), 128>>>(x.data_ptr<float>(), y.data_ptr<float>(), n);
}`,
    `struct Shape { int rows, cols; int size() const { return rows * cols; } };
__global__ void k(const float* x, const int* at, float* y, Shape s) {
  extern __shared__ float tile[];
  int r = blockIdx.y * blockDim.y + threadIdx.y, c = blockIdx.x * blockDim.x + threadIdx.x;
  if (r < s.rows && c < s.cols) y[r * s.cols + c] = x[at[c]] + tile[threadIdx.x];
}
int main(int argc, char** argv) {
  Shape s{argc > 1 ? atoi(argv[1]) : 64, 1 << 7};
  std::vector<int> host(s.cols);
  for (int i = 0; i < s.cols; i++) host[i] = rand() % 10;
  float *x, *y; int* at;
  cudaMalloc(&x, s.size() * sizeof(float)); cudaMalloc(&y, s.size() * 4); cudaMalloc(&at, 4 * s.cols);
  cudaMemcpy(at, host.data(), 4 * s.cols, cudaMemcpyHostToDevice);
  dim3 block(16, 16), grid(s.cols / block.x, s.rows / block.y);
  k<<<grid, block, 64>>>(x, at, y, s);
}`,
  ],
  'while (1) |for (;;) |if (n) |return |break;|goto a;|main();|auto |sizeof(|[&]() {}| << | / 0| % | ? 1 : |++|->|::|n|(int)',
);

export const PYTHON = material(
  [...filesLike(/(?:examples|fixtures\/python)\/\w+\.py$/), ...examplesIn('python')],
  `${BENCH_WORDS}|\n# @bench |\n# @bench[c@@] n = 1|\n# |"""|'''|\n@triton.jit|\ndef f@@():|\nclass |async |\n    |\nimport |\nfrom |\na@@ = a@<.b|\na = a.a| as |tl.constexpr|return |f[`,
);

export const TRACE = material(
  [...filesLike(/fixtures\/traces\//), JSON.stringify({ traceEvents: TRAINING })],
  [
    JSON_WORDS,
    '"traceEvents":|"ph":"B",|"ph":"E",|"ph":"C",|"ph":"M",|"ph":"s",|"ph":"f",|"ph":"b",|"ph":"i",|"id":1,|"args":|_ZN|void ',
    ...[...'XBEbeCsfiM'].map(
      (phase) => `{"ph":"${phase}","name":"n@@","cat":"kernel","id":1,"ts":@@,"dur":9e5,"args":{"a@@":1}},`,
    ),
    '{"ph":"X","cat":"kernel","pid":@@,"tid":@@,"ts":1,"dur":1},',
    '{"ph":"i","name":"[memory]","ts":@@,"args":{"Device Type":1,"Device Id":@@,"Bytes":-@@}},',
    '{"ph":"X","cat":"cpu_op","name":"aten::mm","ts":@@,"dur":1,"args":{"Input Dims":[[@@,2],[2,@<]]}},',
    '"Input Dims":|"Input type":|"Total Allocated":|"correlation":|"deviceProperties":|"distributedInfo":',
  ].join('|'),
);

export const CAPTURE = material([JSON.stringify(RECORD)], `${JSON_WORDS}|"managed"|"virtual"|"00",|ff|1,`);

export const NPY = material(
  [
    npy('<f4', '(2, 3)', new Float32Array(6)),
    npy('>i8', '(4,)', new BigInt64Array(4), { version: 2 }),
    npy('|V2', '()', new Uint16Array(1), { fortran: true, version: 3 }),
  ].map((bytes) => bytes.toString('latin1')),
  "'descr': |'shape': (|True|L|9",
);

export const PROPERTIES = material(
  [
    `{
  // As the C/C++ extension writes it.
  "env": { "roots": ["\${workspaceFolder}/a", "b"], "flag": "-DX=\${env:KERNEL_LENS_UNSET}" },
  "configurations": [{
    "name": "Linux", "includePath": ["\${roots}/**", "\${default}"], "defines": ["N=4", "F(x)=x"],
    "forcedInclude": "a.h", "cppStandard": "c++17", "compilerArgs": ["-arch sm_90", "\${flag}"],
  }],
}`,
  ],
  `${JSON_WORDS}|\${|\${roots}|\${flag}|//|/*|*/|"a",|-I `,
);

export const COMMANDS = material(
  [
    JSON.stringify([
      {
        directory: '.',
        file: 'k.cu',
        command: `nvcc -I. -DN=4,M="a b" -Xptxas -O2,-v -gencode arch=compute_90,code=sm_90 -std=c++17 -c k.cu`,
      },
      { directory: 'sub', file: 'other.cu', arguments: ['clang++', '-x', 'cuda', '-include', 'a.h'] },
    ]),
  ],
  `${JSON_WORDS}| -I| -DM@@| -Xptxas | -Xcompiler | --options-file | @|$|\${|a/|../`,
);

export const SANITIZER = material(
  filesLike(/\.xml$/),
  '<record>|</record>|<what>|<frame>|&amp;|&#0;|<![CDATA[|<!--',
);

export const COMPILE_LOG = material(
  [
    `k.cu(3): error: identifier "x" is undefined
    y[i] = x;
           ^
          detected during instantiation of "void k<T>() [with T=float]" at line 9 of main.cu

k.cu:1:10: fatal error: a.h: No such file or directory
ptxas info    : Compiling entry function 'k' for 'sm_90'
    0 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
ptxas info    : Used 10 registers, used 1 barriers, 4096 bytes smem
nvcc fatal   : Unsupported gpu architecture 'compute_1'
`,
  ],
  'error|warning|: note | at line 1|(1): error: |\n  k.cu(1): error: a',
);

export const PTX = material(
  filesLike(/code\.json\.gz$/).map((code) => (JSON.parse(code) as { ptx: string }).ptx),
  '\n.func f@@ {|\n.visible .entry |\n.global .align 4 .b8 v@@[4] = {1, 2};|\n.loc 1 1 1|\n.file 1 "|inlined_at |@[|%',
);

export const SASS = material(filesLike(/\.sass$/), '\n//## File "a", line 1|/*0010*/|`(|@P0 |%|\\377');

export const NCU = material(filesLike(/ncu\/.*\.csv$/), '==PROF==|"Address",|"0x10",|"",|stall_');

export const RESULTS = material(filesLike(/(?:results-v1|\/result)\.json$/), JSON_WORDS);
