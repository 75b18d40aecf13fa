// Kernels in strings that a library compiles with NVRTC.
import { afterAll, expect, test } from 'vitest';
import { Bench, type BenchOptions } from '../support/bench';

const bench = new Bench({ memcheck: false, budgetSeconds: 0.2 });
afterAll(() => bench.dispose());

/** Its store is on line 5. */
const fileWith = (rest: string) => `import torch
SOURCE = r"""
extern "C" __global__ void twice(const float* x, float* y, int n) {
  int i = blockIdx.x * 256 + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}"""
${rest}`;

const TORCH = fileWith(`kernel = torch.cuda._compile_kernel(SOURCE, "twice")
# @bench x = torch.randn(1000, device="cuda"); y = torch.empty_like(x); reference = 2 * x
# @bench go(x, y)
def go(x, y):
    kernel(grid=(4, 1, 1), block=(256, 1, 1), args=[x, y, 1000])
`);

const cupyScript = (kernel: string) =>
  fileWith(`import cupy
def main():
    x = cupy.arange(1000, dtype=cupy.float32)
    ${kernel}((4,), (256,), (x, cupy.empty_like(x), cupy.int32(1000)))
main()
`);

async function run(text: string, options: BenchOptions = {}) {
  let ptx = '';
  const result = await bench.runPython(text, {
    kernel: 'twice',
    onCode: (code) => (ptx = code.ptx ?? ''),
    ...options,
  });
  return { ...result, ptx, why: result.message + JSON.stringify(result.memcheck) + bench.log };
}

test.each([
  ['_compile_kernel', TORCH, 'annotation'],
  ['RawKernel', cupyScript('cupy.RawKernel(SOURCE, "twice")'), 'captured'],
  ['RawModule', cupyScript('cupy.RawModule(code=SOURCE).get_function("twice")'), 'captured'],
])(
  'a kernel of %s is timed, and has its PTX and its errors on the lines of the file',
  async (_, text, origin) => {
    const result = await run(text);
    expect(result, result.why).toMatchObject({
      status: 'ok',
      launch: { origin, grid: [4, 1, 1] },
      resources: { registers: expect.any(Number) },
      ptx: expect.stringMatching(/\.loc\s+\d+ 5 /),
    });
    const broken = await run(text.replace('2 * x[i]', '2 * z[i]'));
    expect(broken.diagnostics, broken.why).toMatchObject([{ line: 5, source: 'compiler' }]);
  },
);

test.each([
  ['_compile_kernel', TORCH],
  ['RawKernel', cupyScript('cupy.RawKernel(SOURCE, "twice")')],
])('an overrun in a kernel of %s is found at its line', async (_, text) => {
  const { memcheck, why } = await run(text.replace('i < n', 'i <= n'), { settings: { memcheck: true } });
  expect(memcheck, why).toMatchObject({ verdict: 'errors', findings: [{ line: 5 }] });
});
