// Gives the kernel that a replay names as its reference a launch on the captured arguments.
import { annotationOf } from '../../../../core/capture/annotation';
import type { Capture } from '../../../../core/capture/capture';
import type { LoweredCapture } from '../../../../core/capture/lowering';
import { numberText, without } from '../../../../core/capture/reference';
import { declaredParameters, readSignature } from '../../../../core/capture/signature';
import { AnnotationError } from '../../../../core/expression/errors';
import { parseOverride, readCases, type Case } from '../../../../core/launch/annotation';
import { usesCapture } from '../../../../core/launch/checking';
import { DEFINE, isReservedName, isVariable } from '../../../../core/launch/names';
import type { LoweredReference } from '../../../../core/reference/lowering';
import { readReference } from '../../../../core/reference/syntax';
import { Failure, problemOf } from '../../../../core/result/failure';
import type { Kernel } from '../../../../core/source/kernels';
import { spell, tokenize } from '../../../../core/source/tokens';
import { buildKernelLaunch, type Build } from '../build';
import type { CompiledLaunch } from '../prepared';
import { referenceKernelNamed } from '../reference';

type Code = Extract<LoweredReference['code'], { kind: 'kernel' }>;

interface Launch {
  readonly target: Case;
  readonly takesCapture: boolean;
  /** The parameter that each stand-in buffer means, by its variable. */
  readonly named?: ReadonlyMap<string, number>;
  /** The variables that must come to these captured numbers, or the grid is for another size. */
  readonly expected?: readonly { variable: string; name: string; text: string }[];
}

const WRITE_LAUNCH = (name: string): string =>
  `Write its launch with the kernel's parameters: \`reference = ${name}<<<grid, block>>>(...)\`.`;

function assigning(target: Case, assignments: readonly string[]): Case {
  const added = assignments.map(parseOverride).map((each) => [each.name, each] as const);
  return { ...target, definitions: new Map([...target.definitions, ...added]) };
}

/** The capture as if it were of the other kernel, whose compiled types are still checked against it. */
function captureFor(kernel: Kernel, capture: Capture): Capture {
  const { launch } = capture;
  const signature =
    kernel.templateParameters.length > 0
      ? launch.signature
      : `${kernel.name}(${readSignature(launch.signature).parameters.join(', ')})`;
  return { ...capture, declared: declaredParameters(kernel), launch: { ...launch, signature } };
}

/** `reference = name<<<...>>>(...)`, in which the captured numbers and buffers are variables. */
function writtenLaunch({ capture, values }: LoweredCapture, { benchmark, build }: CompiledLaunch): Launch {
  const own = without(benchmark.case, (name) => !isVariable(name));
  const definition = benchmark.case.definitions.get('reference');
  const visible = values.filter(({ name }) => !own.definitions.has(name));
  // A parameter may have a name that the language gives a meaning, such as `output`.
  const variableOf = (name: string): string =>
    isReservedName(name) && visible.some((each) => each.name === name) ? `${name}_` : name;
  const tokens = definition?.value.tokens.map((token) => ({ ...token, text: variableOf(token.text) })) ?? [];
  const renamed =
    definition && new Map([['reference', { ...definition, value: { ...definition.value, tokens } }]]);
  const written = renamed && readReference({ ...own, definitions: renamed });
  const named = new Map<string, number>();
  const assignments = visible.flatMap(({ name, type, parameter = -1 }) => {
    const variable = variableOf(name);
    const { hex = '', pointers: [pointer] = [] } = build.plan.parameters[parameter] ?? {};
    if (type?.kind !== 'pointer') {
      const text = numberText(type, capture.launch.parameters[parameter] ?? hex);
      return text === undefined ? [] : [`${variable} = ${text}`];
    }
    if (!pointer) return [`${variable} = nullptr`];
    // The stand-in is never allocated. It gives the buffer a type, and an offset its unit.
    named.set(variable, parameter);
    return [`${variable} = zeros(${build.plan.allocations[pointer.allocation]?.sizeBytes ?? 1})`];
  });
  const launch = written?.kind === 'kernel' ? written.launch : undefined;
  const target = { ...assigning(own, assignments), conditions: [], launch };
  return { target, takesCapture: usesCapture(target), named };
}

/** A bare name keeps the grid of its own annotation, at the captured sizes. Without one, it gets the captured grid. */
function bareLaunch(
  kernel: Kernel,
  code: Code,
  { capture, values }: LoweredCapture,
  { benchmark }: CompiledLaunch,
): Launch {
  const cases = readCases(kernel);
  const annotated = cases.find((each) => each.name === benchmark.case.name) ?? cases[0];
  const own = without(annotated ?? benchmark.case, (name) => /^(?:reference|output|global\..*)$/.test(name));
  const [found = own] = own.launch
    ? []
    : readCases({ ...kernel, comments: tokenize(annotationOf(kernel, capture.launch)) });
  const target = {
    ...found,
    errors: own.errors,
    definitions: new Map([...found.definitions, ...own.definitions]),
  };
  const shared = code.values.filter((text) => {
    const name = text.slice(0, text.indexOf('='));
    const isGeometry = benchmark.capture?.annotation !== undefined && /^(?:grid|block|shared)$/.test(name);
    return name.startsWith(DEFINE) || (own.definitions.has(name) && !isGeometry);
  });
  const sizes = (usesCapture(target) ? [] : (target.launch?.args ?? [])).flatMap((argument, i) => {
    const text = numberText(values[i]?.type, capture.launch.parameters[i] ?? '') ?? '';
    const name = kernel.parameters[i]?.name ?? `argument${i + 1}`;
    return /^-?\d+$/.test(text) ? [{ argument, text, name, variable: `kl_argument${i}` }] : [];
  });
  const assignments = sizes.flatMap(({ argument, text, variable }) => [
    ...(argument.kind === 'name' && target.definitions.has(argument.name)
      ? [`${argument.name} = ${text}`]
      : []),
    // The sum has the compiler evaluate a constant that is only named.
    `${variable} = (${spell(argument.tokens)}) + 0`,
  ]);
  return { target: assigning(target, [...shared, ...assignments]), takesCapture: true, expected: sizes };
}

export async function buildReferenceKernel(
  name: string,
  code: Code,
  captured: LoweredCapture,
  launched: CompiledLaunch,
): Promise<{ built: Build; named: ReadonlyMap<string, number> }> {
  const { source, kernel } = referenceKernelNamed(name, code, launched);
  const launch = code.launch
    ? writtenLaunch(captured, launched)
    : bareLaunch(kernel, code, captured, launched);
  const { target, takesCapture, named = new Map<string, number>(), expected = [] } = launch;
  const { capture } = captured;
  const otherParameters = (why: string): Failure =>
    new Failure('input', `\`${name}\` cannot take the captured arguments. ${why}`, WRITE_LAUNCH(name));
  const order = kernel.parameters.find(
    (each, i) =>
      each.name !== capture.declared[i]?.name && capture.declared.some((other) => other.name === each.name),
  );
  if (takesCapture && order) throw otherParameters(`It has \`${order.name ?? ''}\` in another place.`);

  let built: Build;
  try {
    const [error] = target.errors;
    if (error) throw error;
    if (!target.launch) throw new Error('The reference has no launch.');
    built = await buildKernelLaunch({
      source,
      kernel,
      case: target,
      statement: target.launch,
      context: launched.context,
      ...(code.launch && { point: launched.build.lowered.point }),
      ...(takesCapture && { capture: { saved: captureFor(kernel, capture), variables: [] } }),
    });
  } catch (error) {
    if (error instanceof AnnotationError)
      throw new Failure('input', 'Its launch has an error.', error.message);
    if (problemOf(error).kind === 'needs-launch')
      throw otherParameters('Its parameters or their types differ.');
    throw error;
  }
  if (built.violation) throw built.violation.failure;
  const other = expected.find(({ variable, text }) => String(built.lowered.variables[variable]) !== text);
  if (other) throw otherParameters(`Its own launch is not for \`${other.name}\` = ${other.text}.`);
  return { built, named: takesCapture ? new Map() : named };
}
