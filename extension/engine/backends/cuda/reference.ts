import { dirname, resolve } from 'node:path';
import { AnnotationError } from '../../../core/expression/errors';
import { applyOverrides, readCases, type Case } from '../../../core/launch/annotation';
import { usesCapture } from '../../../core/launch/checking';
import { isVariable } from '../../../core/launch/names';
import type { ReferencePlan } from '../../../core/launch/plan';
import { usesOwnStream } from '../../../core/reference/hostCall';
import type { LoweredReference } from '../../../core/reference/lowering';
import { pairNumbers, type NeutralParameter } from '../../../core/reference/neutralParameters';
import { pairWithCall, pairWithKernel } from '../../../core/reference/pairing';
import { launchText } from '../../../core/result/details';
import { Failure } from '../../../core/result/failure';
import type { Build } from './build';
import { buildLaunch } from './launch/building';
import type { LaunchRequest } from './launch/lowering';
import type { CompiledLaunch } from './prepared';

/** A reference that is compiled and ready for a worker. */
export interface ReferenceBuild {
  readonly plan: ReferencePlan;
  readonly call: string;
  readonly mayUseDefaultStream: boolean;
  /** The kinds of arithmetic that it is known to do. */
  readonly peaks: readonly string[];
  /** Absent for a host call. */
  readonly ptx?: string | undefined;
  /** The kernel's numbers that are 0 or 1, and where the reference has them. */
  readonly numbers?: readonly NeutralParameter[] | undefined;
}

/** The words with which a call asks cuBLAS to multiply floats in a narrower type. */
const HOST_PRODUCTS = [
  ['TF32', 'tf32'],
  ['FAST_16BF', 'bf16'],
  ['FAST_16F', 'fp16'],
] as const;

type ReferenceOf<Kind> = Extract<LoweredReference['code'], { kind: Kind }>;
type Built = Omit<ReferencePlan, 'outputs'> & Omit<ReferenceBuild, 'plan'>;

export async function buildReference(
  reference: LoweredReference,
  launched: CompiledLaunch,
): Promise<ReferenceBuild> {
  const { code, name } = reference;
  const { call, mayUseDefaultStream, peaks, ptx, numbers, ...plan } =
    code.kind === 'host' ? await buildCall(code, launched) : await buildKernel(name, code, launched);
  const outputs = reference.outputs.filter((output) => {
    if (plan.allocations.some(({ pairedWith }) => pairedWith === output.allocation)) return true;
    if (!output.isNamed) return false;
    throw new Failure(
      'input',
      `It has no buffer like the output \`${launched.build.plan.allocations[output.allocation]?.name ?? ''}\`.`,
      'Give both outputs the same name, length and element type.',
    );
  });
  return { plan: { ...plan, outputs }, call, mayUseDefaultStream, peaks, ptx, numbers };
}

export async function buildCall(
  { call, memory }: ReferenceOf<'host'>,
  launched: CompiledLaunch,
): Promise<Built> {
  const { benchmark, build, context } = launched;
  const unit = context.unitOf(benchmark.source, benchmark.kernel);
  return {
    code: { kind: 'host', ...(await context.hostCalls.build(call, unit, build.macros)) },
    parameters: memory.parameters,
    allocations: pairWithCall(build.lowered, memory),
    call: call.text,
    mayUseDefaultStream: !usesOwnStream(call),
    peaks: HOST_PRODUCTS.filter(([word]) => call.text.includes(word)).map(([, peak]) => peak),
    numbers: pairNumbers(build.lowered, memory, true),
  };
}

async function buildKernel(
  name: string,
  code: ReferenceOf<'kernel'>,
  launched: CompiledLaunch,
): Promise<Built> {
  const { benchmark, build } = launched;
  const other = findKernel(name, code, launched);
  let built: Build;
  try {
    const [error] = other.case.errors;
    if (error) throw error;
    built = await buildLaunch(other);
  } catch (error) {
    if (!(error instanceof AnnotationError)) throw error;
    const { file, lines } = code.launch ? benchmark.source : other.source;
    throw new Failure(
      'input',
      `Its launch has an error on line ${lines.lineOf(error.span.start)} of ${file}.`,
      error.message,
    );
  }
  if (built.violation) throw built.violation.failure;

  const { parameters, allocations, ...kernel } = built.plan;
  const paired = pairWithKernel(build.lowered, { allocations, sources: built.lowered.sources });
  const { launch } = built.report;
  const args = launch.arguments.map((argument, i) => {
    const { allocation = -1, offsetBytes } = parameters[i]?.pointers[0] ?? {};
    const { isShared, pairedWith = -1 } = paired[allocation] ?? {};
    const shared = isShared && offsetBytes === 0 && argument.sizeBytes !== undefined;
    return { ...argument, value: shared ? (build.plan.allocations[pairedWith]?.name ?? '') : argument.value };
  });
  return {
    code: kernel,
    parameters,
    allocations: paired,
    call: launchText({
      ...built.report,
      launch: { ...launch, arguments: built.hostFunction ? launch.arguments : args },
    }),
    mayUseDefaultStream: false,
    peaks: built.arithmetic,
    ptx: built.ptx,
    numbers: pairNumbers(build.lowered, built.lowered, false),
  };
}

export function referenceKernelNamed(
  name: string,
  code: ReferenceOf<'kernel'>,
  { benchmark, context }: CompiledLaunch,
): Pick<LaunchRequest, 'source' | 'kernel'> {
  const file =
    code.file === undefined ? benchmark.source.file : resolve(dirname(benchmark.source.file), code.file);
  const source = context.sourceAt(file, benchmark.source);
  const sameNamed = source.kernels.filter(({ qualifiedName }) => `::${qualifiedName}`.endsWith(`::${name}`));
  // If a kernel names itself and has an overload or a twin in another namespace, it means that one.
  const kernels =
    sameNamed.length > 1 ? sameNamed.filter((kernel) => kernel !== benchmark.kernel) : sameNamed;
  const exact = kernels.filter(({ qualifiedName }) => qualifiedName === name);
  const [kernel, another] = exact.length > 0 ? exact : kernels;
  if (!kernel || another) {
    throw new Failure(
      'input',
      `${file} defines ${kernel ? 'several kernels' : 'no kernel'} named \`${name}\`.`,
      kernel
        ? 'Add its namespace, or rename one.'
        : 'Check the name. Write a kernel of another file as `"file.cu"::name`.',
    );
  }
  return { source, kernel };
}

/** Finds the reference kernel, and gives it a launch with the benchmark's variables. */
function findKernel(name: string, code: ReferenceOf<'kernel'>, launched: CompiledLaunch): LaunchRequest {
  const { benchmark, build, context } = launched;
  const { source, kernel } = referenceKernelNamed(name, code, launched);
  const isSameFile = source === benchmark.source;
  const unit = context.unitOf(source, kernel);
  // A kernel in another file gets only the macros and module variables that its code mentions.
  const applies = (variable: string): boolean =>
    isSameFile || unit.mentions(variable.replace(/^\w+\.|^.*::/g, ''));
  if (code.launch) {
    const own = [...benchmark.case.definitions].filter(([each]) =>
      each.includes('.') ? applies(each) : isVariable(each),
    );
    const target = { ...benchmark.case, definitions: new Map(own), conditions: [], launch: code.launch };
    return { source, kernel, case: target, point: build.lowered.point, statement: code.launch, context };
  }

  const cases = readCases(kernel);
  const target = cases.find((each) => each.name === benchmark.case.name) ?? cases[0];
  if (!target?.launch || usesCapture(target)) {
    throw new Failure(
      'input',
      `Nothing says how to launch \`${name}\`${target?.errors.length ? ', since its annotation has an error' : ''}.`,
      `Give it a \`@bench\` launch, or write one here: \`reference = ${name}<<<grid, block>>>(...)\`.`,
    );
  }
  const values = code.values.filter((value) => {
    const variable = value.slice(0, value.indexOf('='));
    return target.definitions.has(variable) || (variable.includes('.') && applies(variable));
  });
  const own = withoutReference(applyOverrides(target, values));
  return { source, kernel, case: own, statement: target.launch, context };
}

export function withoutReference(target: Case): Case {
  const definitions = new Map(target.definitions);
  definitions.delete('reference');
  return { ...target, definitions };
}
