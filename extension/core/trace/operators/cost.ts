// Works out what one call of an operator has to do, from its recorded inputs and its kernels' names.
import type { PeakName } from '../../roofline/peaks';
import { CLASSES } from '../kernelNames';
import { argumentsOf, nameOf, type Trace } from '../model';
import { definitionOf, NAMESPACE, withoutResults } from './definitions';
import { GENERATED_KERNEL, generatedWork } from './formulas/inductor';
import { listTypeOf } from './formulas/lists';
import { TAKES_INDICES, withIndices } from './indices';
import { inputsOf, type Input } from './inputs';
import { expectThat, OperatorCall, Unknown, type NoWork, type Work } from './operatorCall';

export interface Cost {
  readonly inputs: readonly Input[];
  /** Present if the operator has a formula that these inputs fit. */
  readonly call?: OperatorCall | undefined;
  readonly work?: Work;
  /** The peak that applies to the work's operations. */
  readonly peak?: PeakName | undefined;
  readonly noWork?: NoWork;
}

const COMMUNICATION = 1 + CLASSES.indexOf('communication');
const TRANSFER = /^Memcpy (?:HtoD|DtoH|HtoH|PtoP)|^Copy(?:HostToDevice|DeviceToHost)/;
/** What the kernels of cuBLAS, cuDNN and CUTLASS say when they multiply `float32` on tensor cores. */
const TENSOR_CORES = /tf32|tensorop|s16?8[48]|s16816|wmma|gmma|nvjet|fmha_cutlass/i;
/** What they say when they add up `float16` in `float16`, which a GeForce card does twice as fast. */
const HALF_SUMS = /_h(?:884|1688|16816)|_f16f16_f16f16/;
const PEAKS = new Map<string, PeakName>([
  ['float16', 'fp16'],
  ['bfloat16', 'bf16'],
  ['float64', 'fp64_tensor'],
  ['int8', 'int8'],
  ['float4_e2m1fn_x2', 'fp4'],
]);

function peakOf({ operand, hasBlockScales }: Work, evidence: readonly string[]): PeakName | undefined {
  const type = operand?.name ?? '';
  if (type === 'float32') return evidence.some((text) => TENSOR_CORES.test(text)) ? 'tf32' : 'fp32';
  if (type === 'float16' && evidence.some((text) => HALF_SUMS.test(text))) return 'fp16_acc16';
  return type.startsWith('float8') ? (hasBlockScales ? 'mxfp8' : 'fp8') : PEAKS.get(type);
}

const isAmount = (value: number): boolean => Number.isInteger(value) && value >= 0;

/** `work` has a slice for each distinct kernel, copy or memset of the call. */
export function costOf(trace: Trace, operator: number, work: readonly number[]): Cost {
  const [name, recorded] = [nameOf(trace, operator), argumentsOf(trace, operator)];
  const kernels = work.map((slice) => nameOf(trace, slice));
  const given = inputsOf(recorded);
  const all = given && TAKES_INDICES.test(name) ? withIndices(trace, operator, given) : (given ?? []);
  const inputs = withoutResults(name, all);
  const transfers = kernels.filter((kernel) => TRANSFER.test(kernel)).length;
  if (work.some((slice) => trace.workClass[slice] === COMMUNICATION))
    return { inputs, noWork: 'communication' };
  if (transfers === kernels.length || (transfers > 0 && name === 'aten::copy_'))
    return { inputs, noWork: 'transfer' };
  const definition = definitionOf(name);
  if (!definition && !GENERATED_KERNEL.test(name)) return { inputs, noWork: 'no-formula' };
  if (!given) return { inputs, noWork: 'no-shapes' };

  try {
    const hasValues = recorded.concreteInputs !== undefined;
    const listType = inputs.some(({ kind }) => kind === 'tensors') ? listTypeOf(kernels) : undefined;
    const call =
      definition &&
      new OperatorCall(name.slice(NAMESPACE.length), definition, { inputs: all, hasValues, listType });
    const found = call ? call.definition.work(call) : generatedWork(name, inputs, recorded);
    expectThat(isAmount(found.bytes) && found.bytes > 0 && isAmount(found.flops ?? 0));
    const isTf32Allowed = /ALLOW_TF32=True|PRECISION='?tf32/.test(recorded.kernelKwargs ?? '');
    return { inputs, call, work: found, peak: peakOf(found, isTf32Allowed ? ['tf32'] : kernels) };
  } catch (error) {
    if (error instanceof Unknown) return { inputs, noWork: error.reason };
    throw error;
  }
}
