import { expect, test } from 'vitest';
import { selectionOfStep, type Selection } from '../../extension/core/trace/model';
import { OperatorTables } from '../../extension/core/trace/operators/table';
import { operatorsHeadline } from '../../extension/core/trace/operators/wording';
import { BF16, H100, operatorTrace, type Given, type OperatorCall } from '../support/operatorTraces';
import { call, host, kernel, readTrace } from '../support/traces';

// The H100 SXM's datasheet, scaled from its 1,830 MHz to the 1,980 MHz that the GPU reaches.
const BF16_FLOPS_PER_US = (989.4e6 * 1980) / 1830;
const BYTES_PER_US = 3.352e6;

function tableOf(calls: OperatorCall[], gpu: object = H100, selection?: Selection) {
  return new OperatorTables(readTrace(operatorTrace(calls, gpu))).of(0, selection);
}

const rowOf = (name: string, inputs: Given[], kernelName = 'k', more: object = {}) =>
  tableOf([{ name, inputs, more, kernels: [[kernelName, 1e6]] }]).rows[0]!;

const mm = (size: number, us: number, type = BF16, kernelName = 'gemm'): OperatorCall => ({
  name: 'aten::mm',
  inputs: [
    [type, [size, size]],
    [type, [size, size]],
  ],
  kernels: [[kernelName, us]],
});

const relu = (elements: number, us: number): OperatorCall => ({
  name: 'aten::relu',
  inputs: [['float', [elements]]],
  kernels: [['elementwise', us]],
});

test('one kernel gives a row for each shape, in the order of the time that could be won back', () => {
  const { rows, gainUs } = tableOf([mm(8192, 1100), mm(1024, 60), mm(1024, 60), relu(2 ** 26, 260)]);
  expect(rows).toMatchObject([
    { name: 'aten::mm', shapes: 'bfloat16[1024, 1024], bfloat16[1024, 1024]', calls: 2, gpuUs: 120 },
    { name: 'aten::relu', flops: undefined, bytes: 2 ** 29, bound: 'memory' },
    { name: 'aten::mm', flops: 2 * 8192 ** 3, bytes: 6 * 8192 ** 2, bound: 'compute' },
  ]);
  const limits = [
    (4 * 1024 ** 3) / BF16_FLOPS_PER_US,
    2 ** 29 / BYTES_PER_US,
    (2 * 8192 ** 3) / BF16_FLOPS_PER_US,
  ];
  for (const [i, limitUs] of limits.entries()) expect(rows[i]!.limitUs! / limitUs).toBeCloseTo(1, 3);
  expect(gainUs).toBeCloseTo(1480 - limits.reduce((a, b) => a + b), 0);
});

test.each([
  ['ampere_sgemm_128x64_nn', 'fp32'],
  ['sm80_xmma_gemm_f32f32_f32f32_f32_nn_n_tilesize64x64x8_stage3_warpsize1x4x1_ffma', 'fp32'],
  ['void cutlass::Kernel<cutlass_80_tensorop_s1688gemm_64x64_32x6_nn_align1>', 'tf32'],
  ['sm90_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x32', 'tf32'],
])('a product of floats by %s goes by the %s peak', (kernelName, peak) => {
  expect(tableOf([mm(4096, 5000, 'float', kernelName)]).rows[0]?.peak).toBe(peak);
});

test.each([
  ['is not in the catalogue', { ...H100, name: 'AMD Instinct MI250X' }],
  ["has fewer SMs than the catalogue's", { ...H100, numSms: 16 }],
])('a GPU that %s gets operations and bytes, but no limit', (_, gpu) => {
  const table = tableOf([mm(1024, 60)], gpu);
  expect(table.rows).toMatchObject([{ flops: 2 * 1024 ** 3, bytes: 6 * 1024 ** 2, noLimit: 'unknown-gpu' }]);
  expect(table.rows[0]?.limitUs).toBeUndefined();
  expect(operatorsHeadline(table)).toContain(`The peaks of ${gpu.name} are not known`);
});

// The bandwidths are the datasheets', in GB/s.
test.each([
  ['NVIDIA A100-SXM4-40GB', 108, 1555],
  ['A100-PCIE-40GB', 108, 1555],
  ['NVIDIA A100-SXM4-80GB', 108, 2039],
  ['NVIDIA A100 80GB PCIe', 108, 1935],
  ['NVIDIA L4', 58, 300],
  ['NVIDIA L40S', 142, 864],
  ['NVIDIA GeForce RTX 4090', 128, 1008],
  ['NVIDIA H100 PCIe', 114, 2039],
  ['NVIDIA H200', 132, 4800],
  ['NVIDIA B200', 148, 7700],
])('the GPU that a trace calls %s has its own bandwidth', (name, numSms, gbps) => {
  const [row] = tableOf([relu(2 ** 26, 1e4)], { id: 0, name, numSms }).rows;
  expect(2 ** 29 / row!.limitUs! / 1e3 / gbps).toBeCloseTo(1, 1.5);
});

test.each([
  ['NVIDIA A100-PG509-200', 108],
  ['NVIDIA A800-SXM4-80GB', 108],
  ['NVIDIA H100', 132],
  ['NVIDIA H100 NVL', 132],
  ['NVIDIA H200 NVL', 132],
  ['NVIDIA GH200 480GB', 132],
  ['NVIDIA GB200', 148],
  ['NVIDIA GeForce RTX 4090 Laptop GPU', 76],
])('%s does not get the peaks of a GPU with a similar name', (name, numSms) => {
  expect(tableOf([relu(2 ** 26, 1e4)], { id: 0, name, numSms }).rows[0]?.noLimit).toBe('unknown-gpu');
});

// Ada's whitepaper gives these TFLOP/s.
test.each([
  ['ampere_fp16_s16816gemm_fp16_256x128_ldg8_f2f_stages_32x3_nn', 165.2],
  ['ampere_h16816gemm_256x128_ldg8_stages_32x3_nn', 330.3],
])('on a GeForce card, the limit of %s follows the type of its sums', (kernelName, tflops) => {
  const gpu = { id: 0, name: 'NVIDIA GeForce RTX 4090', numSms: 128 };
  const [row] = tableOf([mm(8192, 1e4, 'c10::Half', kernelName)], gpu).rows;
  expect((2 * 8192 ** 3) / row!.limitUs! / 1e6).toBeCloseTo(tflops, 0);
});

test('a limit that an operator beats is not given, and L2 explains only what could fit in it', () => {
  const { rows, gainUs } = tableOf([relu(2 ** 22, 6), relu(2 ** 28, 100), mm(8192, 500)]);
  expect(rows.map(({ noLimit, limitUs, gainUs }) => [noLimit, limitUs, gainUs])).toEqual([
    ['beaten', undefined, undefined],
    ['beaten', undefined, undefined],
    ['cached', undefined, undefined],
  ]);
  expect(gainUs).toBe(0);
});

test('a trace without shapes has no zeros, and says how to record them', () => {
  const table = tableOf([{ name: 'aten::mm', kernels: [['gemm', 5]] }]);
  expect(table.rows).toMatchObject([{ gpuUs: 5, flops: undefined, bytes: undefined, noLimit: 'no-shapes' }]);
  expect(operatorsHeadline(table)).toContain('record_shapes=True');
});

test('a step has the calls that it launched, and a range has its share of a call that it cuts', () => {
  const steps = [[mm(1024, 60)], [mm(1024, 80), mm(1024, 100)]];
  const trace = readTrace(operatorTrace(steps.map((inner, i) => ({ name: `ProfilerStep#${i}`, inner }))));
  const tables = new OperatorTables(trace);
  expect(tables.of(0, selectionOfStep(trace.steps, 1)).rows).toMatchObject([{ calls: 2, gpuUs: 180 }]);
  const startUs = trace.startUs[trace.devices[0]!.work[0]!]!;
  expect(tables.of(0, { startUs, endUs: startUs + 15 }).rows).toMatchObject([
    { calls: 1, gpuUs: 15, flops: 1024 ** 3 / 2 },
  ]);
});

test("a call's kernels that overlap count once, and work outside operators is told apart", () => {
  const table = new OperatorTables(
    readTrace([
      host('cpu_op', 'aten::convolution', 0, 10),
      ...[1, 2].map((id) => call('cudaLaunchKernel', id, id + 1, id)),
      call('cudaLaunchKernel', 20, 21, 3),
      kernel('a', 100, 150, 1),
      kernel('b', 120, 160, 2, 8),
      kernel('own', 200, 207, 3),
      kernel('earlier', 50, 53, 9),
    ]),
  ).of(0);
  expect(table).toMatchObject({ rows: [{ calls: 1, gpuUs: 60 }], outsideUs: 7, unlaunchedUs: 3, workUs: 70 });
});

test('calls that differ only in a float or an `out` tensor share a row, and those with other strides do not', () => {
  const x = (strides?: number[]): Given => ['float', [64, 64], strides];
  const add = (...inputs: Given[]): OperatorCall => ({ name: 'aten::add', inputs, kernels: [['k', 5]] });
  const { rows } = tableOf([add(x(), x(), '0.5'), add(x(), x(), '0.25', x()), add(x(), x([1, 64]), '0.5')]);
  expect(rows.map(({ calls, layout }) => [calls, layout])).toEqual([
    [2, undefined],
    [1, 'contiguous, transposed'],
  ]);
});

const X: Given = ['float', [8, 8]];

test.each<[string, Given[], string, string]>([
  ['aten::copy_', [X, X, 'False'], 'Memcpy HtoD (Pinned -> Device)', 'transfer'],
  ['c10d::allreduce_', [{ list: [[8]] }], 'ncclDevKernel_AllReduce_Sum', 'communication'],
  ['vllm::moe_forward', [X], 'k', 'no-formula'],
  ['aten::_foreach_sqrt', [{ list: [] }], 'k', 'long-list'],
  ['aten::_foreach_sqrt', [{ list: [[8]] }], 'k', 'list-type'],
  ['aten::sum', [X, '', '', null], 'k', 'no-values'],
  ['aten::index', [X, null], 'k', 'depends-on-data'],
  ['aten::mm', [X, ['float', [9, 8]]], 'k', 'other-arguments'],
  ['aten::mm', [X, ['float', [8, -8]]], 'k', 'other-arguments'],
  ['aten::mm', [['float', [8, 8], []], X], 'sparse', 'other-arguments'],
  ['aten::add_', [X, ['float', [8, 8], []], '1'], 'sparse', 'other-arguments'],
  ['aten::bmm', [X, ['float', [8, 8, 8]]], 'k', 'other-arguments'],
  ['aten::convolution', [X, X, null, '[1]', '[0]', '[1]', 'False', '[0]', '1'], 'k', 'other-arguments'],
  ['aten::relu', [['c10::qint8', [8]]], 'k', 'other-arguments'],
])('the work of %s on %j in %s is unknown, with the reason %s', (name, inputs, kernelName, noLimit) => {
  expect(rowOf(name, inputs, kernelName)).toMatchObject({ noLimit, flops: undefined, bytes: undefined });
});

test.each([
  ['CatArrayBatchedCopy<at::native::(anonymous namespace)::OpaqueType<2u>, unsigned int, 4, 64, 64>', 2],
  ['CatArrayBatchedCopy_aligned16_contig<double, unsigned int, 1, 128, 1>', 8],
])('the kernel %s shows the size of the elements in a list', (kernelName, size) => {
  expect(rowOf('aten::cat', [{ list: [[10], [20]] }, '0'], kernelName).bytes).toBe(2 * 30 * size);
});

test("a generated kernel touches no more of a tensor than its loops reach, unless Inductor's figure is there", () => {
  const name = 'triton_poi_fused_embedding_0';
  const inputs: Given[] = [['long int', [4]], ['float', [1000, 16]], ['float', [4, 16]], '64'];
  expect(rowOf(name, inputs)).toMatchObject({ bytes: 32 + 256 + 256, caveat: 'least-bytes' });
  expect(rowOf(name, inputs, name, { kernel_num_gb: 6e-7 })).toMatchObject({ bytes: 600, caveat: undefined });
  expect(rowOf('triton_tem_fused_mm_0', [X, X, X])).toMatchObject({ noLimit: 'no-formula' });
  expect(rowOf('triton_tem_fused_mm_0', [X, X, X], 'k', { kernel_flop: 1024 })).toMatchObject({
    flops: 1024,
  });
});

test.each<[string, Given[], number]>([
  // The diagonal ends in the last key, so 4 queries see 3 to 6 keys.
  ['_scaled_dot_product_flash_attention', ['0.', 'True', 'False', null], 3 + 4 + 5 + 6],
  ['_scaled_dot_product_efficient_attention', [null, 'True', '0.', 'True', null], 1 + 2 + 3 + 4],
  ['_scaled_dot_product_cudnn_attention', [null, 'True', '0.', 'False', 'False', null], 4 * 6],
])('%s with grouped queries counts the pairs that it scores', (name, settings, pairs) => {
  const keys: Given = [BF16, [1, 2, 6, 16]];
  const { flops } = rowOf(`aten::${name}`, [[BF16, [1, 8, 4, 16]], keys, keys, ...settings]);
  expect(flops).toBe(8 * pairs * 2 * (16 + 16));
});
