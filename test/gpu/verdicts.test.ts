// Verdicts that only the real sanitizer and a real GPU can give.
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { diagnosticsOf } from '../../extension/core/result/result';
import { VERDICT_CASES, VERDICTS_FOLDER } from '../benchmark/verdicts/cases';
import { Bench, warningKinds } from '../support/bench';
import { DISGUISED_PAIRS, expectedOf, foundIn } from '../support/disguisedPairs';
import { annotation, IMPORTS } from '../support/python';

const bench = new Bench();
afterAll(() => bench.dispose());

const reduction = (barrier: string) => `// @bench n = 1 << 22; sum<<<n / 256, 256>>>(rand(n), empty(n / 256))
__global__ void sum(const float* in, float* out) {
  __shared__ float part[256];
  part[threadIdx.x] = in[blockIdx.x * 256 + threadIdx.x];
  __syncthreads();
  for (int s = 128; s > 0; s /= 2) { if (threadIdx.x < s) part[threadIdx.x] += part[threadIdx.x + s]; ${barrier} }
  if (threadIdx.x == 0) out[blockIdx.x] = part[0];
}
`;

test('a reduction that lacks its barrier has a race on that line, and output that varies', async () => {
  const result = await bench.runText(reduction(''));
  expect(diagnosticsOf(result), result.message).toMatchObject([
    { line: 6, message: expect.stringContaining('races with') },
  ]);
  expect(warningKinds(result)).toContain('nondeterministic');
});

test('with the barrier it has neither', async () => {
  const result = await bench.runText(reduction('__syncthreads();'));
  expect(result.message).toContain('Memcheck is clean. Racecheck is clean in the first 16 blocks.');
  expect(warningKinds(result)).not.toContain('nondeterministic');
});

const copying = (
  setup: string,
  count: number,
) => `${IMPORTS}${annotation(`pool = torch.rand(4096, device="cuda"); ${setup}`, `copy[(1,)](x, y, ${count})`)}@triton.jit
def copy(x, y, n):
    i = tl.arange(0, 1024)
    tl.store(y + i, tl.load(x + i, mask=i < n) + 1, mask=i < n)
`;

test.each([
  ['x, y = pool[:1024], pool[2048:3048]', 1024, 'Writes `y[1000]`, 1 past its 1,000 elements'],
  ['x, y = pool[4:1004], pool[2048:]', 1024, 'Reads `x[1000]`, 1 past its 1,000 elements'],
  ['x, y = pool[1:1001], pool[1001:2001]', 1000, undefined],
])('the views %s of a pool have their own bounds', async (setup, count, finding) => {
  const { memcheck, message } = await bench.runPython(copying(setup, count));
  expect([memcheck.verdict, memcheck.findings[0]?.message], message).toEqual(
    finding ? ['errors', expect.stringContaining(finding)] : ['clean', undefined],
  );
});

test.each([
  [128, 2, 'errors'],
  [128, 1, 'inconclusive'],
  [64, 2, 'clean'],
])('a descriptor of %i rows over a tensor of 64, with %i blocks, is %s', async (rows, blocks, verdict) => {
  const launch = `store[(${blocks},)](TensorDescriptor(y, [${rows}, 128], [128, 1], [64, 128]))`;
  const { memcheck, message } =
    await bench.runPython(`${IMPORTS}from triton.tools.tensor_descriptor import TensorDescriptor
${annotation('y = torch.zeros(64, 128, device="cuda"); after = torch.zeros(1 << 16, device="cuda")', launch)}@triton.jit
def store(target):
    target.store([tl.program_id(0) * 64, 0], tl.full((64, 128), 7.0, tl.float32))
`);
  expect(memcheck.verdict, message).toBe(verdict);
});

test.each([
  ['tf32', 'tf32'],
  ['tf32x3', undefined],
  ['ieee', undefined],
])('a product in %s matches one in fp32, with the lower precision %s', async (precision, lower) => {
  const setup = 'a, b = (torch.randn(64, 64, device="cuda") for _ in range(2)); c = torch.empty_like(a)';
  const text = `${IMPORTS}${annotation(setup, 'product[(1,)](a, b, c); reference = a @ b')}@triton.jit
def product(a, b, c):
    at = tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    tl.store(c + at, tl.dot(tl.load(a + at), tl.load(b + at), input_precision="${precision}"))
`;
  const { output, message } = await bench.runPython(text, { settings: { memcheck: false } });
  expect([output.verdict, output.precision], message).toEqual(['match', lower]);
});

test('a CUDA product in TF32 is in lower precision than one in float', async () => {
  const { output, message } = await bench.runText(
    `#include <mma.h>
using namespace nvcuda::wmma;
__global__ void plain(const float* a, const float* b, float* c) {
  float sum = 0;
  for (int k = 0; k < 8; k++) sum += a[threadIdx.y * 8 + k] * b[k * 16 + threadIdx.x];
  c[threadIdx.y * 16 + threadIdx.x] = sum;
}
// @bench a = randn(128); b = randn(128); c = empty(256); reference = plain<<<1, dim3(16, 16)>>>(a, b, c)
// @bench tensor<<<1, 32>>>(a, b, c)
__global__ void tensor(const float* a, const float* b, float* c) {
  fragment<matrix_a, 16, 16, 8, precision::tf32, row_major> left;
  fragment<matrix_b, 16, 16, 8, precision::tf32, row_major> right;
  fragment<accumulator, 16, 16, 8, float> sum;
  load_matrix_sync(left, a, 8), load_matrix_sync(right, b, 16), fill_fragment(sum, 0);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
}`,
    { kernel: 'tensor', settings: { memcheck: false } },
  );
  expect([output.verdict, output.precision], message).toEqual(['match', 'tf32']);
});

const BRIEFLY = { memcheck: false, budgetSeconds: 0.02 };

test.each(DISGUISED_PAIRS.filter(({ isForGpu }) => isForGpu))('$name: $verdict', async (pair) => {
  const result = await bench.runPython(pair.text, { kernel: 'f', settings: BRIEFLY });
  expect(foundIn(result), result.message).toEqual(expectedOf(pair));
});

const HIDDEN_ERRORS = VERDICT_CASES.filter(({ kernel }) =>
  /^(?:tf32_linear|tf32_two|scaled_matmul)/.test(kernel),
);

test.each(HIDDEN_ERRORS)('$name gets its verdict', async ({ file, kernel, set, isRight, language }) => {
  const { output, message } = await bench.run(file, { kernel, set: [...set], settings: BRIEFLY });
  const isCoarse = isRight && language === 'cuda' && kernel === 'tf32_two_layers';
  expect([output.verdict, output.checkedTo], message).toEqual([
    isRight ? 'match' : 'mismatch',
    isCoarse ? 'tf32' : undefined,
  ]);
});

test('a kernel that ignores the `beta` of a cuBLAS call is wrong', async () => {
  const reference =
    'reference=cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &alpha, b, n, a, n, &beta, c, n)';
  const run = async (bug: string) =>
    foundIn(
      await bench.run(join(VERDICTS_FOLDER, 'products.cu'), {
        kernel: 'scaled_matmul',
        set: [reference, `bug=${bug}`],
        settings: BRIEFLY,
      }),
    );
  expect(await run('None')).toEqual(['match']);
  expect(await run('BetaIgnored')).toEqual(expectedOf({ verdict: 'mismatch', reason: 'It ignores `beta`' }));
});

// Each side does what its `way` says, so that one compile serves every case.
const WAYS = `enum Way { Plain, NoBias, Scaling, Masked, Carrying };
__device__ float sums[1024];
// @bench mine = Plain; theirs = Plain; x = randn(1024); bias = zeros(1024); y = zeros(1024)
// @bench shift<<<4, 256>>>(mine, x, bias, y); reference = shift<<<4, 256>>>(theirs, x, bias, y)
__global__ void shift(int way, const float* x, const float* bias, float* y) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i >= 1000 && way == Masked) return;
  float value = way == NoBias ? x[i] : x[i] + bias[i];
  if (way == Carrying) value = sums[i] += value;
  y[i] = way == Scaling ? 0.5f * y[i] + value : value;
}
`;

test.each([
  ['Scaling', 'Scaling', 'match', undefined],
  ['NoBias', 'Plain', 'mismatch', 'It ignores `bias`'],
  ['Plain', 'Scaling', 'unchecked', 'depends on what `y` holds'],
  ['Plain', 'Masked', 'unchecked', 'that the reference does not write'],
  ['Carrying', 'Plain', 'unchecked', 'Only the first call matches'],
])('a CUDA kernel that is %s against one that is %s: %s', async (mine, theirs, verdict, reason) => {
  const result = await bench.runText(WAYS, { set: [`mine=${mine}`, `theirs=${theirs}`], settings: BRIEFLY });
  expect(foundIn(result), result.message).toEqual(expectedOf({ verdict, reason }));
});
