// Writes a Python file that benchmarks an operator on its recorded inputs. Every name in it comes from this
// project's tables, and every value from a number, so nothing in a trace can become code.
import { formatTime, listWords } from '../../../result/format';
import type { PeakName } from '../../../roofline/peaks';
import { typeOfCode } from '../elementTypes';
import { isPythonNumber } from '../formulas/elementwise';
import { isScalar } from '../inputs';
import { expectThat, Unknown, type OperatorCall, type Parameter } from '../operatorCall';
import type { OperatorRow } from '../table';
import { scalarCode } from './expressions';
import { forwardPassOf } from './forwardPass';
import { argumentCode } from './tensors';

/** These also return seeds and workspaces, which hold nothing that could be compared. */
const FIRST_RESULT_ONLY = /(?:attention(?:_for_cpu|_forward)?|batch_norm)$/;

/** Whether the set-up makes a parameter's argument, so that the function takes it by name. */
function isMade(call: OperatorCall, name: string): boolean {
  const { kind } = call.input(name);
  return ['tensor', 'tensors', 'indices'].includes(kind) && !isPythonNumber(call, name);
}

function valueCode(call: OperatorCall, { name, takes }: Parameter): string {
  const input = call.input(name);
  if (isMade(call, name)) return name;
  if (input.kind === 'tensor') return input.type.kind === 'float' ? '0.5' : '2';
  if (input.kind === 'scalars') return `[${input.items.map(scalarCode).join(', ')}]`;
  if (input.kind === 'unrecorded' || (takes === 'setting' && !call.recorded.hasValues))
    throw new Unknown('no-values');
  if (!isScalar(input)) return 'None';
  if (!name.endsWith('dtype')) return scalarCode(input);
  const type = typeOfCode(input.value);
  expectThat(type !== undefined);
  return `torch.${type.name}`;
}

function callCode(
  name: string,
  parameters: readonly Parameter[],
  codeOf: (own: Parameter) => string,
): string {
  const values = parameters.flatMap((parameter) => {
    const code = codeOf(parameter);
    if (!parameter.isKeyword) return code;
    return code === 'None' ? [] : `${parameter.name}=${code}`;
  });
  return `torch.ops.aten.${name}(${values.join(', ')})`;
}

function assignments(call: OperatorCall, name: string): string[] {
  const input = call.input(name);
  const codes = call.tensors(name).map((tensor, nth) => argumentCode(call, name, tensor, nth));
  if (input.kind === 'tensor') return [`${name} = ${codes[0]!}`];
  const items = [...Array<string>(input.kind === 'indices' ? input.firstAxis : 0).fill('None'), ...codes];
  return items.length < 2
    ? [`${name} = [${items.join('')}]`]
    : [`${name} = [`, ...items.map((item) => `    ${item},`), ']'];
}

function setUp(call: OperatorCall, made: readonly string[]): string[] {
  const forward = forwardPassOf(call);
  const lines = made
    .filter((name) => !forward?.results.includes(name))
    .flatMap((name) => assignments(call, name));
  if (!forward) return lines;
  const codeOf = (parameter: Parameter): string =>
    forward.settings.get(parameter.name) ?? valueCode(call, parameter);
  return [...lines, `${forward.results.join(', ')} = ${callCode(forward.name, forward.parameters, codeOf)}`];
}

/** Products of floats run as the trace's kernels did, whatever PyTorch's default is. */
function precisionLines({ name }: OperatorCall, peak: PeakName | undefined): string[] {
  if ((peak !== 'tf32' && peak !== 'fp32') || name.includes('attention')) return [];
  const backend = name.includes('convolution') ? 'cudnn' : 'cuda.matmul';
  return ['', `torch.backends.${backend}.allow_tf32 = ${peak === 'tf32' ? 'True' : 'False'}`];
}

function assumptions(call: OperatorCall): string[] {
  const named = (keep: (parameter: Parameter) => boolean): string =>
    listWords(call.parameters.filter(keep).map(({ name }) => `\`${name}\``));
  const [strings, numbers] = [
    named(({ takes }) => takes === 'string'),
    named(({ name }) => isPythonNumber(call, name)),
  ];
  const lacksStrides = call.recorded.inputs.some((input) => input.kind === 'tensor' && !input.strides);
  return [
    'A trace has no values of tensors, so these are made up.',
    strings && `It does not record ${strings} either, which is left at its default.`,
    numbers && `It does not record the number ${numbers} either.`,
    lacksStrides && 'It has no strides either, so the tensors are contiguous.',
    call.name === 'cat' && 'Of the element type, it may show only the size.',
  ].filter((line) => typeof line === 'string' && line !== '') as string[];
}

/** It throws `Unknown` if the trace lacks an argument. */
export function benchmarkFile(
  call: OperatorCall,
  row: Pick<OperatorRow, 'calls' | 'gpuUs' | 'limitUs' | 'peak'>,
): string {
  const own = `my_${call.name.replace(/^_+(?:scaled_dot_product_)?|_+$/g, '')}`;
  const made = call.parameters.map(({ name }) => name).filter((name) => isMade(call, name));
  const operator = callCode(call.name, call.parameters, (parameter) => valueCode(call, parameter));
  const reference = operator + (FIRST_RESULT_ONLY.test(call.name) ? '[0]' : '');
  const head = `${own}(${made.join(', ')})`;
  const limit =
    row.limitUs === undefined ? '' : `, against a limit of ${formatTime(row.limitUs / row.calls)}`;
  return [
    `# ${call.name} took ${formatTime(row.gpuUs / row.calls)} a call in the trace${limit}.`,
    "# Write your own version below. Benchmark checks it and times it against PyTorch's.",
    ...assumptions(call).map((line) => `# ${line}`),
    'import torch',
    ...precisionLines(call, row.peak),
    '',
    '',
    ...[...setUp(call, made), head, `reference = ${reference}`].map((line) =>
      /^\w/.test(line) ? `# @bench ${line}` : `# ${line}`,
    ),
    `def ${head}:`,
    `    return ${reference}`,
    '',
  ].join('\n');
}
