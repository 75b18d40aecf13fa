import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { benchmarkFile } from '../../extension/core/trace/operators/benchmark/file';
import type { Cost } from '../../extension/core/trace/operators/cost';
import { ROOT } from '../../scripts/project';
import { callCases, costsIn, type Estimate } from '../support/operatorCases';
import { annotation, IMPORTS, IS_OLDER_PYTHON } from '../support/python';
import { PYTHON_SNIPPETS } from '../support/snippets';
import { standInBench } from '../support/standIn';

const bench = standInBench({ assumedGpu: 'A100 SXM 80GB' }, { PYTHONPATH: undefined });
afterAll(() => bench.dispose());

async function inspect(text: string) {
  const result = await bench.runPython(text, { inspectOnly: true });
  expect(result.problem, bench.log).toBeUndefined();
  return { ...result, call: result.call! };
}

const tensor = (shape: string, more = '') => `torch.ones(${shape}, device="cuda"${more})`;
const HALF = ', dtype=torch.float16';
const callOf = (setup: string, body: string) =>
  inspect(`${IMPORTS}${annotation(setup, 'f(a, b)')}def f(a, b):\n    ${body}\n`);

test("a product's estimate is its operations at 75% of the datasheet's peak", async () => {
  const { call, roofline } = await callOf(
    `a = ${tensor('4096, 2048', HALF)}; b = ${tensor('2048, 8192', HALF)}`,
    'return a @ b',
  );
  const flops = 2 * 4096 * 2048 * 8192;
  const [readBytes, writtenBytes] = [2 * 2048 * (4096 + 8192), 2 * 4096 * 8192];
  expect(call.operators).toMatchObject([{ name: 'mm', flops, readBytes, writtenBytes }]);
  const { computeUs, transferUs, estimateUs } = call.operators[0]!;
  expect(computeUs! / (flops / (0.75 * 312e6))).toBeCloseTo(1, 2);
  expect(transferUs! / ((readBytes + writtenBytes) / 2.039e6)).toBeCloseTo(1, 2);
  expect(estimateUs).toBe(computeUs);
  expect(roofline).toMatchObject({
    work: { flops, bytes: readBytes + writtenBytes },
    flopsFrom: 'estimated',
  });
});

test('a broadcast is read once, views and creation are free, and no formula means unknown', async () => {
  const { call, roofline } = await callOf(
    `a = ${tensor('64, 32')}; b = ${tensor('32')}`,
    'torch.zeros(99, device="cuda"); return a.t().t().view(64, 32) + b.expand(64, 32)',
  );
  expect(call.operators).toMatchObject([
    { name: 'zeros', estimateUs: 0 },
    { name: 'add', readBytes: 4 * (64 * 32 + 32), writtenBytes: 4 * 64 * 32 },
  ]);
  const { flops, computeUs, transferUs, estimateUs } = call.operators[1]!;
  expect([flops, computeUs, estimateUs, roofline?.work.flops]).toEqual([
    undefined,
    undefined,
    transferUs,
    undefined,
  ]);
});

test('a gather reads what it returns, and a copy does not read its target', async () => {
  const { call } = await callOf(
    `a = ${tensor('1000, 16')}; b = ${tensor('10', ', dtype=torch.int64')}`,
    'a[:10].copy_(torch.nn.functional.embedding(b, a))',
  );
  expect(call.operators).toMatchObject([
    { name: 'embedding', readBytes: 80 + 640, writtenBytes: 640 },
    { name: 'copy_', readBytes: 640, writtenBytes: 640 },
  ]);
});

test('a scatter counts the rows that it touches, and under a mask is unknown', async () => {
  const { call, roofline } = await callOf(
    `a = ${tensor('1000, 16')}; b = torch.tensor([3, 5], device="cuda")`,
    'a[b] = a[0].clone(); a.index_add_(0, b, a[:2].clone()); a[a[:, 0] > 5] = a[0].clone()',
  );
  expect(
    call.operators
      .filter(({ name }) => name.startsWith('index'))
      .map((each) => [each.readBytes, each.writtenBytes]),
  ).toEqual([
    [16 + 64, 128],
    [16 + 128 + 128, 128],
    [undefined, undefined],
  ]);
  expect(roofline?.work.bytes).toBeUndefined();
});

// PyTorch 2.4 has no formula for this product, and 2.7 cannot describe its block scales without a GPU.
test.skipIf(IS_OLDER_PYTHON).each([
  ['fp8', 'torch.ones((), device="cuda")'],
  ['mxfp8', 'torch.empty(512, device="cuda", dtype=torch.float8_e8m0fnu)'],
])('an FP8 product goes by the %s peak when its scales are `%s`', async (peak, scales) => {
  const operand = 'torch.empty(128, 128, device="cuda", dtype=torch.float8_e4m3fn)';
  const { roofline } = await callOf(
    `a = ${operand}; b = ${scales}`,
    'return torch._scaled_mm(a, a.t(), b, b, out_dtype=torch.bfloat16)',
  );
  expect(roofline?.peaks).toEqual([peak]);
});

test("a custom operator leaves the call's operations unknown", async () => {
  const { roofline } = await inspect(`${IMPORTS}@torch.library.custom_op("mine::square", mutates_args=())
def square(a: torch.Tensor) -> torch.Tensor:
    return a @ a
${annotation(`a = ${tensor('8, 8')}`, 'f(a)')}def f(a):\n    return square(a) @ a\n`);
  expect(roofline?.work).toEqual({ bytes: 5 * 256 });
});

test('a backward pass has both of its products, and the forward one is set-up', async () => {
  const lines = [
    `a = ${tensor('8, 16', ', requires_grad=True')}; b = ${tensor('16, 32', ', requires_grad=True')}`,
    'y = f(a, b); dy = torch.ones_like(y)',
    'y.backward(dy, retain_graph=True)',
  ];
  const { roofline } = await inspect(`${IMPORTS}${annotation(...lines)}def f(a, b):\n    return a @ b\n`);
  expect(roofline?.work.flops).toBe(2 * 2 * 8 * 16 * 32);
});

const read = (file: string) => readFileSync(join(ROOT, file), 'utf8');
const documented = Array.from(read('docs/python.md').matchAll(/```python\n([^`]*)```/g), ([, text], i) => ({
  prefix: `of the manual, ${i + 1}`,
  text: IMPORTS + text!,
}));

test.each([...PYTHON_SNIPPETS, ...documented, { prefix: 'softmax.py', text: read('examples/softmax.py') }])(
  'the example $prefix has a launch',
  async ({ text }) => {
    const { launch, diagnostics } = await inspect(text);
    expect([launch?.origin, diagnostics]).toEqual(['annotation', []]);
  },
);

test.each([
  ['empty_like(x)', 2],
  ['empty_like(x).fill_(1)', 4],
])('a custom operator that writes to %s reads it only if it holds values', async (made, passes) => {
  const { roofline } =
    await inspect(`${IMPORTS}@torch.library.custom_op("mine::into${passes}", mutates_args={"out"})
def into(x: torch.Tensor, out: torch.Tensor) -> None:
    out.copy_(x)
# @bench f(torch.randn(1000, device="cuda"))
def f(x):
    out = torch.${made}
    into(x, out)
    return out
`);
  expect(roofline?.work.bytes).toBe(passes * 4000);
});

describe("a trace's operators", () => {
  let estimates: Estimate[];
  let costs: Cost[];
  beforeAll(async () => {
    await callCases(bench, 'record', IS_OLDER_PYTHON ? 'False' : 'True');
    estimates = JSON.parse(readFileSync(join(bench.folder, 'estimates.json'), 'utf8')) as Estimate[];
    costs = costsIn(bench, 'cases.json');
  });
  const fileOf = ({ call }: Cost) => benchmarkFile(call!, { calls: 1, gpuUs: 1, peak: undefined });
  const costOf = (start: string) => costs[estimates.findIndex(({ line }) => line.includes(start))]!;

  test("have the operations and bytes of the runner's estimates", () => {
    expect(estimates.length).toBeGreaterThan(130);
    const differing = estimates.flatMap(({ line, flops, readBytes, writtenBytes }, i) => {
      const { work, noWork } = costs[i]!;
      // Only the runner sees the few bytes of the seeds that attention returns.
      const allowedBytes = /^meta .*attention/.test(line) ? 32 : 0;
      const isSame =
        work && work.flops === flops && Math.abs(work.bytes - readBytes - writtenBytes) <= allowedBytes;
      return isSame
        ? []
        : { line, runner: [flops, readBytes + writtenBytes], trace: noWork ?? [work?.flops, work?.bytes] };
    });
    expect(differing).toEqual([]);
  });

  test("count only the pairs under a causal mask, and only a group's own channels", () => {
    // Five queries see 1 to 5 keys.
    expect(costOf('attention_for_cpu(').work?.flops).toBe(2 * 3 * (1 + 2 + 3 + 4 + 5) * 2 * (8 + 8));
    // Each of 2 × 4 × 7 × 6 results depends on 3 channels of 3 × 3, and there are two gradients.
    expect(costOf('convolution_backward(').work?.flops).toBe(2 * (2 * 4 * 7 * 6) * 2 * (3 * 3 * 3));
  });

  test('get benchmarks that run, and call the operator with the recorded shapes, strides, types and scalars', async () => {
    const isMeta = (i: number) => estimates[i]!.line.startsWith('meta');
    const texts = costs.map((cost, i) => fileOf(cost).replaceAll('"cuda"', isMeta(i) ? '"meta"' : '"cpu"'));
    bench.write('files.json', JSON.stringify(texts));
    await callCases(bench, 'replay');
    // The forward pass lays out its own result and seeds, and a dimension of 1 may have any stride.
    const described = ({ call }: Cost, i: number) => ({
      line: estimates[i]!.line,
      inputs: call?.parameters
        .filter(({ name }) => !['out', 'seed', 'offset'].includes(name))
        .map(({ name }) => call.input(name))
        .map((input) =>
          input.kind === 'tensor'
            ? { ...input, strides: input.strides?.filter((_, axis) => input.dims[axis]! > 1) }
            : input,
        ),
    });
    expect(costsIn(bench, 'replayed.json').map(described)).toEqual(costs.map(described));
  });

  test.each(['addmm(', 'cat(', 'index(f(4', 'max_pool2d_with_indices_backward(', '_fused_adamw_('])(
    'the runner takes the benchmark of %s as it is, and estimates the same work',
    async (start) => {
      const cost = costOf(start);
      const { roofline, diagnostics } = await inspect(fileOf(cost));
      expect([diagnostics, roofline?.work.bytes]).toEqual([[], cost.work?.bytes]);
    },
  );
});
