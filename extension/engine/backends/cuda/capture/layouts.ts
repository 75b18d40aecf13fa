// Records the structs of a capture's data, and checks before each replay that they are unchanged.
import type { Capture, SavedLaunch } from '../../../../core/capture/capture';
import {
  definitionsOf,
  requireSameDefinitions,
  type Definitions,
} from '../../../../core/capture/definitions';
import { readSignature } from '../../../../core/capture/signature';
import { variableName } from '../../../../core/compile/ptx';
import { Questionnaire } from '../../../../core/compile/questions';
import type { Warning } from '../../../../core/result/result';
import type { Kernel } from '../../../../core/source/kernels';
import { TooMuchCode } from '../../../../core/source/limits';
import type { Token } from '../../../../core/source/tokens';
import type { KernelCase } from '../benchmark';
import type { CudaBuildContext } from '../buildContext';
import { isHeader } from '../../../system/workspace';

const UNRECORDED: Warning = {
  kind: 'capture-outdated',
  message:
    "The capture does not say which fields its structs had, so a change within a struct's size would go unseen.",
  remedy: 'Capture it again.',
};

/** Gives the names in the kernel's parameter types, and the names of the variables that were saved. */
function rootsOf(kernel: Kernel, { signature, allocations }: SavedLaunch): string[] {
  const { templateArguments, parameters } = readSignature(signature);
  return [
    ...kernel.parameters.flatMap(({ name, tokens }) =>
      tokens.flatMap(({ text }) => (text === name ? [] : text)),
    ),
    ...[...templateArguments, ...parameters].flatMap((type) => type.match(/\w+/g) ?? []),
    ...allocations.flatMap(({ symbol, isInitial }) =>
      symbol === undefined || isInitial ? [] : variableName(symbol).split('::').slice(-1),
    ),
  ];
}

function inTranslationUnit<Value>(
  { source, kernel }: KernelCase,
  context: CudaBuildContext,
  macros: ReadonlyMap<string, string>,
  read: (tokens: readonly Token[]) => Value,
): Value | undefined {
  const expansion = context.unitOf(source, kernel).translationUnit.expandFor(context.target.arch, macros);
  try {
    return expansion && read(expansion.tokens);
  } catch (error) {
    if (error instanceof TooMuchCode) return undefined;
    throw error;
  }
}

export async function recordDefinitions(
  benchmark: KernelCase,
  launch: SavedLaunch,
  context: CudaBuildContext,
): Promise<Definitions | undefined> {
  const { source, kernel } = benchmark;
  const { templateArguments } = readSignature(launch.signature);
  const questionnaire = new Questionnaire();
  const text = templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '';
  questionnaire.note({ kind: 'entry', text, span: kernel.nameSpan });
  // Compiling finds the includer that a header takes its types from. The replay reports any errors.
  if (isHeader(source.file))
    await context
      .unitOf(source, kernel)
      .compile(questionnaire, new Map())
      .catch(() => undefined);
  return inTranslationUnit(benchmark, context, new Map(), (tokens) =>
    definitionsOf(tokens, rootsOf(kernel, launch)),
  );
}

/** It throws if a struct has changed, and warns if that cannot be known. */
export function checkDefinitions(
  benchmark: KernelCase,
  { definitions, launch }: Capture,
  context: CudaBuildContext,
  macros: ReadonlyMap<string, string>,
): Warning[] {
  if (definitions) {
    if (Object.keys(definitions).length > 0)
      inTranslationUnit(benchmark, context, macros, (tokens) => requireSameDefinitions(definitions, tokens));
    return [];
  }
  const now = inTranslationUnit(benchmark, context, macros, (tokens) =>
    definitionsOf(tokens, rootsOf(benchmark.kernel, launch)),
  );
  return Object.values(now ?? {}).some((fields) => fields.length > 1) ? [UNRECORDED] : [];
}
