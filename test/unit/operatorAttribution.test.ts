import { expect, test } from 'vitest';
import { Attribution } from '../../extension/core/trace/operators/attribution';
import { BF16, operatorTrace, type OperatorCall } from '../support/operatorTraces';
import { call, host, kernel, readTrace } from '../support/traces';

function identities(content: unknown) {
  const trace = readTrace(content);
  const attribution = new Attribution(trace);
  return Array.from(trace.devices[0]!.work, (work) => {
    const operator = attribution.operatorOf(work);
    return operator < 0 ? undefined : attribution.identityOf(operator);
  });
}

/** Each operator calls the next, and the last launches a kernel. */
const chain = ([name, ...rest]: string[]): OperatorCall =>
  rest.length > 0 ? { name: name!, inner: [chain(rest)] } : { name: name!, kernels: [['k', 5]] };

test.each([
  ['aten::linear aten::addmm', 'aten::addmm'],
  ['aten::conv2d aten::convolution aten::_convolution aten::add_', 'aten::convolution'],
  ['aten::contiguous aten::clone aten::copy_', 'aten::copy_'],
  [
    'aten::scaled_dot_product_attention aten::_scaled_dot_product_flash_attention aten::_flash_attention_forward',
    'aten::_scaled_dot_product_flash_attention',
  ],
  ['c10d::allreduce_ record_param_comms', 'c10d::allreduce_'],
  ['vllm::moe_forward', 'vllm::moe_forward'],
  ['aten::add PythonSubclass aten::mul', 'aten::mul'],
  ['aten::add PythonSubclass', 'aten::add'],
  ['aten::mm aten::_scaled_mm', 'aten::_scaled_mm'],
  ['aten::mm aten::mm aten::matmul aten::bmm', 'aten::bmm'],
  ['aten::sum aten::to aten::_to_copy aten::copy_', 'aten::sum'],
  ['Optimizer.step#SGD.step', undefined],
])('work under %s counts towards %s', (names, expected) => {
  expect(identities(operatorTrace([chain(names.split(' '))]))[0]?.name).toBe(expected);
});

const product = (type: string, rows: number, rest: Partial<OperatorCall>): OperatorCall => ({
  name: 'aten::mm',
  inputs: [
    [type, [rows, 8]],
    [type, [8, 8]],
  ],
  ...rest,
});

test('under autocast, a product has the type that it ran in, and its casts are copies', () => {
  const inner = [
    chain(['aten::to', 'aten::_to_copy', 'aten::copy_']),
    product(BF16, 4, { kernels: [['k', 5]] }),
  ];
  expect(identities(operatorTrace([product('float', 4, { inner })]))).toMatchObject([
    { name: 'aten::copy_' },
    { name: 'aten::mm', shapes: 'bfloat16[4, 8], bfloat16[8, 8]' },
  ]);
});

test("a product of distributed tensors has the sizes of this rank's part", () => {
  const inner = [product(BF16, 4, { kernels: [['k', 5]] })];
  expect(identities(operatorTrace([product(BF16, 16, { inner })]))).toMatchObject([
    { shapes: 'bfloat16[4, 8], bfloat16[8, 8]' },
  ]);
});

test("a graph's replay and work without a launch have no operator", () => {
  const events = [
    host('cpu_op', 'CompiledFunction', 0, 10),
    call('cudaGraphLaunch', 1, 2, 1),
    kernel('replayed', 3, 4, 1),
    kernel('lost', 5, 6, 2),
  ];
  expect(identities(events)).toEqual([undefined, undefined]);
});

test('the key follows the shapes, and neither the strides nor the scalars', () => {
  const add = (rows: number, strides: number[], alpha: string): OperatorCall => ({
    name: 'aten::add',
    inputs: [[BF16, [rows, 4], strides], ['float', [4]], alpha],
    kernels: [['k', 5]],
  });
  const [first, second, third] = identities(
    operatorTrace([add(8, [4, 1], '1'), add(8, [1, 8], '0.5'), add(9, [4, 1], '1')]),
  );
  expect(first?.shapes).toBe('bfloat16[8, 4], float32[4]');
  expect(second?.key).toBe(first?.key);
  expect(third?.key).not.toBe(first?.key);
});
