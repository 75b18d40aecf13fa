// What only real tools show of file protection and freshness.
import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { Bench } from '../support/bench';
import { addFile, IMPORTS, twoVectors } from '../support/python';

const bench = new Bench({ memcheck: false });
afterAll(() => bench.dispose());

test('a size from a data file is checked anew, and a smaller one has a memory error', async () => {
  const size = JSON.stringify(join(bench.folder, 'size'));
  const text = `${IMPORTS}
# @bench copy[(1,)](torch.ones(int(open(${size}).read()), device="cuda"), torch.zeros(64, device="cuda"), BLOCK=64)
@triton.jit
def copy(x, y, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), tl.load(x + tl.arange(0, BLOCK)))
`;
  const verdictAt = async (count: number) => {
    bench.write('size', String(count));
    const { memcheck, message } = await bench.runPython(text, { settings: { memcheck: true } });
    return memcheck.verdict === 'skipped' ? message : memcheck.verdict;
  };
  expect([await verdictAt(64), await verdictAt(60)]).toEqual(['clean', 'errors']);
});

test('a script that would empty a file is stopped, and its kernel is still timed', async () => {
  const results = bench.write('writes/results.csv', 'kept');
  const file = bench.write(
    'writes/k.py',
    `${addFile([])}\nopen(${JSON.stringify(results)}, "w")\n${twoVectors(300)}\nadd(x, y)\n`,
  );
  const { status, launch, inference, message } = await bench.run(file);
  expect([status, launch?.origin, readFileSync(results, 'utf8')], message).toEqual([
    'ok',
    'inferred',
    'kept',
  ]);
  expect(inference?.assumptions[0]).toContain(`would change ${results}`);
});

test('a script that compiles with empty caches, and asks nvidia-smi, needs no question and leaves nothing', async () => {
  const caches = ['TRITON_CACHE_DIR', 'TORCHINDUCTOR_CACHE_DIR', 'CUDA_CACHE_PATH'];
  const fresh = new Bench(
    { memcheck: false },
    Object.fromEntries(caches.map((name) => [name, join(bench.folder, name)])),
  );
  const file = fresh.write(
    'project/k.py',
    `${addFile([])}
import subprocess
subprocess.run(["nvidia-smi", "-L"], check=True)
${twoVectors(300)}
add(torch.compile(lambda x: x.sin() + 1)(x), (y[:, None] @ y[None]).sum(0))
`,
  );
  try {
    const { launch, inference, message } = await fresh.run(file);
    expect([launch?.origin, readdirSync(dirname(file))], `${message} ${inference?.assumptions[0]}`).toEqual([
      'captured',
      ['k.py'],
    ]);
  } finally {
    await fresh.dispose();
  }
});

test('a reference that a formatter has wrapped still finds the wrong kernel', async () => {
  const kernel = (name: string, value: number) => `// @bench ${name}<<<n / 256, 256>>>(zeros(n))
__global__ void ${name}(float* y) { y[blockIdx.x * 256 + threadIdx.x] = ${value}; }
`;
  const { output, variables } =
    await bench.runText(`// @bench rows = 512; columns = 1024; block = 256; heads = 4; n = rows * columns
// * heads; flops = 2 * n; bytes = 12 * n; rtol = 0.001; atol = 0.001;
// reference = good
${kernel('errs', 2)}// @bench n = 1
${kernel('good', 1)}`);
  expect([variables.n, output.verdict]).toEqual([2_097_152, 'mismatch']);
});
