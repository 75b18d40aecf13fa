import { call, host, kernel } from './traces';

/** A tensor as its C++ type and its sizes, a list of tensors as their sizes, or a scalar as PyTorch prints it. */
export type Given =
  | readonly [type: string, dims: readonly number[], strides?: readonly number[]]
  | { readonly list: readonly (readonly number[])[] }
  | string
  | null;

export const BF16 = 'c10::BFloat16';

const dense = (dims: readonly number[]) => dims.map((_, i) => dims.slice(i + 1).reduce((a, b) => a * b, 1));

/** The arguments that `record_shapes` writes. */
export function recorded(inputs: readonly Given[]) {
  const columns = inputs.map((input) => {
    if (input === null) return ['', [], [], ''];
    if (typeof input === 'string') return [input.startsWith('[') ? 'ScalarList' : 'Scalar', [], [], input];
    if ('list' in input) return ['TensorList', input.list, input.list.map(dense), ''];
    return [input[0], input[1], input[2] ?? dense(input[1]), ''];
  });
  const keys = ['Input type', 'Input Dims', 'Input Strides', 'Concrete Inputs'];
  return Object.fromEntries(keys.map((key, i) => [key, columns.map((column) => column[i])]));
}

export interface OperatorCall {
  readonly name: string;
  /** Without them, the operator is as in a trace without shapes. */
  readonly inputs?: readonly Given[];
  readonly more?: object;
  /** Each kernel's name and duration. */
  readonly kernels?: readonly (readonly [name: string, us: number])[];
  readonly inner?: readonly OperatorCall[];
}

export const H100 = { id: 0, name: 'NVIDIA H100 80GB HBM3', computeMajor: 9, computeMinor: 0, numSms: 132 };

/** A trace in which the calls follow each other, and each waits for its kernels. */
export function operatorTrace(calls: readonly OperatorCall[], gpu: object = H100) {
  const traceEvents: object[] = [];
  let [nowUs, correlation] = [0, 0];
  const add = ({ name, inputs, more, kernels = [], inner = [] }: OperatorCall): void => {
    const startUs = nowUs++;
    inner.forEach(add);
    for (const [kernelName, us] of kernels) {
      const work = kernel(kernelName, nowUs + 1, nowUs + 1 + us, ++correlation);
      traceEvents.push(call('cudaLaunchKernel', nowUs, nowUs + 1, correlation), {
        ...work,
        cat: kernelName.startsWith('Memcpy') ? 'gpu_memcpy' : work.cat,
      });
      nowUs += us + 2;
    }
    const category = name.startsWith('ProfilerStep#') ? 'user_annotation' : 'cpu_op';
    traceEvents.push({
      ...host(category, name, startUs, nowUs++),
      args: { ...(inputs && recorded(inputs)), ...more },
    });
  };
  calls.forEach(add);
  return { deviceProperties: [gpu], traceEvents };
}
