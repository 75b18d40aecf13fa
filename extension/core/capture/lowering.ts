// The arguments of `kernel<<<...>>>(captured)`.
import { askLayout } from '../compile/layouts';
import { parameterTypeText } from '../compile/probe';
import { variableName } from '../compile/ptx';
import type { Questionnaire } from '../compile/questions';
import type { Type } from '../compile/types';
import type { Case } from '../launch/annotation';
import { AnnotationError, mapAll } from '../expression/errors';
import type { Evaluator } from '../launch/evaluator';
import type { FillContext } from '../launch/fills';
import type { Lanes } from '../launch/plan';
import { partsOf, toleranceNamed, type LoweredReference } from '../reference/lowering';
import type { Given } from '../reference/tolerance';
import { readOutputNames } from '../reference/syntax';
import type { Kernel } from '../source/kernels';
import type { Span } from '../source/tokens';
import type { Capture } from './capture';
import { BYTE, typeMemory, type TypedMemory } from './memory';
import { lowerReplayReference, type CapturedValue } from './reference';
import { requireSameDeclaration, requireSameTypes } from './signature';

export interface CaptureContext {
  readonly capture: Capture;
  /** The kernel's definition. */
  readonly code: string;
  /**
   * Whether to ask the compiler for structs' fields and variables' types. It cannot answer for all of them.
   */
  readonly asksTypes: boolean;
}

export interface LoweredCapture extends TypedMemory {
  readonly capture: Capture;
  readonly symbol: string;
  /** For each allocation, the parts to compare. Empty for an allocation that `output` leaves out. */
  readonly parts: readonly (Lanes & { name: string })[][];
  readonly tolerance: Given;
  readonly reference: LoweredReference | undefined;
  /** What the reference may name. The kernel's parameters come first. */
  readonly values: readonly CapturedValue[];
}

export function lowerCapture(
  { capture, code, asksTypes }: CaptureContext,
  call: { kernel: Kernel; templateArguments: string; span: Span },
  lowering: { target: Case; evaluator: Evaluator; questionnaire: Questionnaire; context: FillContext },
): LoweredCapture {
  const { target, evaluator, questionnaire } = lowering;
  const { kernel, templateArguments, span } = call;
  for (const { name, nameSpan } of target.definitions.values()) {
    if (name.startsWith('global.'))
      throw new AnnotationError(
        `\`${name}\` cannot go with \`captured\`, which has its own inputs and result.`,
        nameSpan,
      );
  }
  requireSameDeclaration(capture, kernel);
  const entryQuestion = { kind: 'entry', text: templateArguments, span } as const;
  questionnaire.note(entryQuestion);
  // Struct layouts are requested together with the entry, which saves a compile.
  for (const [i, hex] of capture.launch.parameters.entries())
    if (asksTypes && hex.length > 16)
      questionnaire.note({ kind: 'layout', text: parameterTypeText(templateArguments, i), span });
  const entry = questionnaire.ask(entryQuestion);
  const layoutOf = (struct: Type, text = struct.name): Type =>
    asksTypes ? askLayout(questionnaire, { text, span }) : struct;
  const parameters = entry.parameters.map((type, i) => ({
    name:
      (kernel.parameters.length === entry.parameters.length && kernel.parameters[i]?.name) ||
      `argument${i + 1}`,
    type,
    laidOut: () => (type.kind === 'struct' ? layoutOf(type, parameterTypeText(templateArguments, i)) : type),
  }));
  requireSameTypes(capture, parameters);

  const memory = typeMemory(capture.launch, parameters, {
    layoutOf,
    typeOfVariable: (symbol) => {
      const name = variableName(symbol);
      const isInScope = !symbol.startsWith('_ZZ') && code.match(/[\w$:.]+(?:<(?![<=]))?/g)?.includes(name);
      return asksTypes && isInScope ? evaluator.typeOf(`decltype((${name}))`, span) : undefined;
    },
  });
  const named = readOutputNames(target)?.map((token) => {
    const parameter = memory.parameters[parameters.findIndex(({ name }) => name === token.text)];
    const variable = memory.allocations.findIndex(({ name }) => name === token.text);
    if (parameter?.pointers.length) return parameter.pointers.map(({ allocation }) => allocation);
    if (variable < 0)
      throw new AnnotationError(`\`${token.text}\` is not one of this launch's buffers.`, token);
    return [variable];
  });
  const parts = mapAll(memory.allocations, ({ name, element = BYTE }, i): LoweredCapture['parts'][number] => {
    if (named && !named.flat().includes(i)) return [];
    if (element.kind === 'pointer') return [{ name, offsetBytes: 0, scalar: 'u64', lanes: 1 }];
    // Looking up a struct's fields costs a compile, so it is done only for buffers that the kernel writes.
    const isWritten = capture.launch.allocations[i]?.isWritten;
    return partsOf(element, 0, name, span, (struct) => (isWritten ? layoutOf(struct) : struct));
  });
  const tolerance = { atol: toleranceNamed('atol', evaluator), rtol: toleranceNamed('rtol', evaluator) };
  const compared = lowerReplayReference(parameters, memory, capture.launch, lowering);
  return { ...memory, ...compared, capture, symbol: entry.symbol, parts, tolerance };
}
