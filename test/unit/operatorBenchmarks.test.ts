import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readSummary } from '../../extension/cli/trace';
import { findGeneratedSource } from '../../extension/core/trace/operators/benchmark/generatedSource';
import { OperatorTables } from '../../extension/core/trace/operators/table';
import { Viewer } from '../../extension/core/trace/viewing/viewer';
import { readText } from '../../extension/engine';
import { BF16, H100, operatorTrace, type Given, type OperatorCall } from '../support/operatorTraces';
import { readTrace } from '../support/traces';

const folder = mkdtempSync(join(tmpdir(), 'kernel-lens-test-'));
afterAll(() => rmSync(folder, { recursive: true }));

function write(name: string, text: string): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

function planFor(call: OperatorCall, gpu: object = H100) {
  const tables = new OperatorTables(readTrace(operatorTrace([{ kernels: [['k', 100]], ...call }], gpu)));
  return tables.planOf(tables.of(0).rows[0]!);
}

function textFor(call: OperatorCall, gpu?: object): string {
  const plan = planFor(call, gpu);
  return plan.kind === 'file' ? plan.text : '';
}

const ADDMM_INPUTS: Given[] = [
  [BF16, [512]],
  [BF16, [2048, 1024]],
  [BF16, [1024, 512], [1, 1024]],
  '1',
  '0.5',
];
const ADDMM: OperatorCall = { name: 'aten::addmm', inputs: ADDMM_INPUTS, kernels: [['nvjet', 8]] };

test("a benchmark has the recorded tensors and scalars, and PyTorch's operator as its reference", () => {
  expect(textFor(ADDMM).split('\n').slice(6)).toEqual([
    '# @bench bias = torch.randn(512, dtype=torch.bfloat16, device="cuda")',
    '# @bench a = torch.randn(2048, 1024, dtype=torch.bfloat16, device="cuda")',
    '# @bench b = torch.randn(512, 1024, dtype=torch.bfloat16, device="cuda").t()',
    '# @bench my_addmm(bias, a, b)',
    '# @bench reference = torch.ops.aten.addmm(bias, a, b, beta=1, alpha=0.5)',
    'def my_addmm(bias, a, b):',
    '    return torch.ops.aten.addmm(bias, a, b, beta=1, alpha=0.5)',
    '',
  ]);
});

test.each([
  ['sm90_xmma_gemm_f32f32_tf32f32_f32', 'True'],
  ['ampere_sgemm_128x64_nn', 'False'],
])('the benchmark of a product that ran as %s sets TF32 to %s', (kernel, allowed) => {
  const x: Given = ['float', [64, 64]];
  const text = textFor({ name: 'aten::mm', inputs: [x, x], kernels: [[kernel, 9]] });
  expect(text).toContain(`torch.backends.cuda.matmul.allow_tf32 = ${allowed}`);
});

const HOSTILE = [
  '1); __import__("os").system("planted"); (1',
  '1\nplanted()',
  '[1, planted()]',
  '[1]+planted+[1]',
  'float\rplanted()',
  'True or planted',
  '__class__.planted',
];

test.each(HOSTILE)('the text %j in a trace reaches no benchmark', (text) => {
  const replacing = (at: number, input: Given): OperatorCall => ({
    ...ADDMM,
    inputs: ADDMM_INPUTS.with(at, input),
  });
  const refused = [
    { ...ADDMM, name: `aten::addmm${text}` },
    { ...ADDMM, name: `aten::${text}` },
    replacing(0, [text, [512]]),
    replacing(0, [BF16, [text as never]]),
    replacing(4, text),
  ];
  expect(refused.map((call) => planFor(call).kind)).toEqual(refused.map(() => 'none'));
  const written = [
    textFor({ ...ADDMM, kernels: [[text, 8]] }),
    textFor(ADDMM, { ...H100, name: text }),
    textFor({ ...ADDMM, more: { 'Concrete Inputs': [text, text, text, '1', '1'], kernel_kwargs: text } }),
    textFor(replacing(0, [BF16, [512], [text as never]])),
  ];
  for (const file of written)
    expect([file.includes('def my_addmm'), file.includes('planted')]).toEqual([true, false]);
});

test.each(['aten::constructor', 'aten::__proto__', 'aten::from_file', 'other::addmm'])(
  'the operator %s is not called, since it has no formula',
  (name) => expect(planFor({ ...ADDMM, name })).toEqual({ kind: 'none', reason: 'no-formula' }),
);

const IN_CACHE = '3h/c3hjsf23tstaqp2kowprasxx3asnle6dxq37zgjbektuwql2ga2w.py';
const KERNEL = 'import triton\n\n@triton.jit\ndef triton_poi_fused_add_0(x):\n    pass\n';

test("a generated kernel is found at its recorded path, or else in this machine's cache", () => {
  const path = write(`cache/${IN_CACHE}`, KERNEL);
  expect(findGeneratedSource(path, '/nowhere', readText)).toEqual({ path, line: 4 });
  expect(findGeneratedSource(join(folder, 'gone', IN_CACHE), join(folder, 'cache'), readText).path).toBe(
    path,
  );
});

test('a path that is not like those in the cache is refused unread', () => {
  const paths = [
    join(folder, 'notes.py'),
    IN_CACHE,
    `/${folder}/${IN_CACHE}`,
    `${folder}/cache/../${IN_CACHE}`,
    `${folder}/\u001b[2J/${IN_CACHE}`,
    `file://${folder}/${IN_CACHE}`,
  ];
  for (const path of paths)
    expect(() => findGeneratedSource(path, folder, () => KERNEL), path).toThrow(
      "not one in Inductor's cache",
    );
});

test('a link from the cache to another kind of file is not opened', () => {
  const path = join(folder, 'linked', IN_CACHE);
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(write('private.txt', 'private'), path);
  expect(() => findGeneratedSource(path, folder, readText)).toThrow('has no generated kernel');
});

test('the terminal numbers the rows, and gives the same file as the viewer or else the reason', async () => {
  const generated = {
    name: 'triton_poi_fused_add_0',
    more: { kernel_file: write(`own/${IN_CACHE}`, KERNEL) },
  };
  const content = operatorTrace([
    ADDMM,
    { ...generated, kernels: [['k', 5]] },
    { name: 'mine::op', kernels: [['k', 3]] },
  ]);
  const { text, benchmark } = await readSummary(write('a.trace.json', JSON.stringify(content)), { top: '5' });
  expect(text()).toMatch(/^ {2}1 .* addmm bfloat16\[512\].*\n[^]*^ {2}3 .* no formula +mine::op$/m);
  const viewer = new Viewer(readTrace(content));
  expect(viewer.benchmark(viewer.summary({ kind: 'summary' })[0]!.operators.rows[0]!)).toEqual({
    kind: 'file',
    text: benchmark(1),
  });
  expect(benchmark(2)).toBe(KERNEL);
  expect(() => benchmark(3)).toThrow('no formula');
  expect(() => benchmark(4)).toThrow('no row 4');
});
