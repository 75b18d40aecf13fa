// Records the structs of a capture's data, and checks before each replay that they are unchanged.
import type { Capture, SavedLaunch } from '../../../../core/capture/capture';
import {
  definitionsOf,
  requireSameDefinitions,
  type Definitions,
} from '../../../../core/capture/definitions';
import { readSignature } from '../../../../core/capture/signature';
import { variableName } from '../../../../core/compile/ptx';
import type { Warning } from '../../../../core/result/result';
import type { Kernel } from '../../../../core/source/kernels';
import { TooMuchCode } from '../../../../core/source/limits';
import type { Token } from '../../../../core/source/tokens';
import { isHeader } from '../../../system/workspace';
import type { KernelUnit } from '../compile/kernelUnit';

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

function inTokens<Value>(
  tokens: readonly Token[] | undefined,
  read: (tokens: readonly Token[]) => Value,
): Value | undefined {
  try {
    return tokens && read(tokens);
  } catch (error) {
    if (error instanceof TooMuchCode) return undefined;
    throw error;
  }
}

export async function recordDefinitions(
  unit: KernelUnit,
  launch: SavedLaunch,
): Promise<Definitions | undefined> {
  const { templateArguments } = readSignature(launch.signature);

  const text = templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '';

  // Compiling finds the includer that a header takes its types from. The replay reports any errors.
  if (isHeader(unit.file)) await unit.compileAlone(text).catch(() => undefined);
  return inTokens(unit.expand(new Map()), (tokens) => definitionsOf(tokens, rootsOf(unit.kernel, launch)));
}

/** It throws if a struct has changed, and warns if that cannot be known. */
export function checkDefinitions(
  unit: KernelUnit,
  { definitions, launch }: Capture,
  macros: ReadonlyMap<string, string>,
): Warning[] {
  if (definitions) {
    if (Object.keys(definitions).length > 0)
      inTokens(unit.expand(macros), (tokens) => requireSameDefinitions(definitions, tokens));
    return [];
  }
  const now = inTokens(unit.expand(macros), (tokens) => definitionsOf(tokens, rootsOf(unit.kernel, launch)));
  return Object.values(now ?? {}).some((fields) => fields.length > 1) ? [UNRECORDED] : [];
}
