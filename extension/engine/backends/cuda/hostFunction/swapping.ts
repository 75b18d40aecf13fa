// Compiles the instances of a kernel alone, so that they can run in place of those in its host code's build.
import { basename } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { readSignature } from '../../../../core/capture/signature';
import { placeOfEntry, variableName, variablesUsedBy } from '../../../../core/compile/ptx';
import { Questionnaire } from '../../../../core/compile/questions';
import { constantsOf, kernelsNamed, type SplitCode } from '../../../../core/hostFunction/deviceCode';
import type { Step } from '../../../../core/hostFunction/outcome';
import type { Kernel } from '../../../../core/source/kernels';
import { overloadsOf } from '../../backend';
import type { Binary } from '../compile/kernelUnit';
import type { TranslationUnit } from '../compile/translationUnit';
import type { CallRequest, LoweredHostCall } from './lowering';

const TURNS_TO_SEND = 10;

export interface Swap {
  /** The symbol in the host code's build. */
  readonly replaces: string;
  readonly symbol: string;
  readonly binary: Binary;
}

export function templateArgumentsIn({ name }: Pick<Step, 'name'>): string {
  const { templateArguments } = readSignature(name);
  return templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '';
}

/** The kernel's own file may not show its outer namespaces, which a macro or an includer can open. */
export function isNameOf(name: string, kernel: Kernel, split: SplitCode): boolean {
  if (name === kernel.qualifiedName) return true;
  return (
    name.endsWith(`::${kernel.qualifiedName}`) &&
    !kernelsNamed(kernel.name, split).includes(kernel.qualifiedName)
  );
}

function hasNamesakes({ source, kernel }: CallRequest, split: SplitCode): boolean {
  return (
    overloadsOf(source, kernel.qualifiedName).length > 1 ||
    kernelsNamed(kernel.name, split).filter((name) => isNameOf(name, kernel, split)).length > 1
  );
}

/** Whether a launch of the kernel's name is that of an overload. `ptx` must be built from the present source. */
export function isOfOverload({ launch }: Step, ptx: string, request: CallRequest, split: SplitCode): boolean {
  const { source, kernel } = request;
  const place = hasNamesakes(request, split) ? placeOfEntry(ptx, launch?.symbol ?? '') : undefined;
  if (!place) return false;
  const isWithin =
    source.lines.lineOf(kernel.start) <= place.line && place.line <= source.lines.lineOf(kernel.end);
  return !isWithin || basename(place.file) !== basename(source.file);
}

/** A swapped kernel has module variables of its own, so it would not see what the host or other kernels store. */
export function usesSharedVariable({ binary, symbol }: Omit<Swap, 'replaces'>, split: SplitCode): boolean {
  const constants = constantsOf(split);
  // An empty object of a library takes one byte, and holds nothing.
  return variablesUsedBy(binary.ptx, symbol).some(
    (variable) =>
      !constants.has(variableName(variable.symbol)) &&
      !/^_ZN.*(?:cuda|cute|thrust)/.test(variable.sizeBytes === 1 ? variable.symbol : ''),
  );
}

function compileInstances(
  instances: readonly Step[],
  { source, kernel, context, onCompiled }: CallRequest,
  macros: ReadonlyMap<string, string>,
): Promise<Swap[]> {
  const unit = context.unitOf(source, kernel);
  return Promise.all(
    instances.map(async (step): Promise<Swap> => {
      const questionnaire = new Questionnaire();
      const entry = { kind: 'entry', text: templateArgumentsIn(step), span: kernel.nameSpan } as const;
      questionnaire.note(entry);
      const binary = await unit.compile(questionnaire, macros, onCompiled);
      return { replaces: step.launch?.symbol ?? '', symbol: questionnaire.ask(entry).symbol, binary };
    }),
  );
}

/** For each benchmark, the instances that were last swapped, and the file of their translation unit. */
const lastSwapped = new LRUCache<string, { path: string; instances: readonly Step[] }>({ max: 100 });

const keyOf = ({ source, kernel, case: target }: CallRequest, macros: ReadonlyMap<string, string>): string =>
  JSON.stringify([source.file, kernel.qualifiedName, target.name, [...macros]]);

/**
 * Starts to compile the instances of the last run, which an edit most likely needs again. The compiler then
 * works while the host code is compared with its last build.
 */
export async function compileAhead(
  request: CallRequest,
  macros: ReadonlyMap<string, string>,
  units: Iterable<TranslationUnit>,
): Promise<void> {
  const { source, kernel, context } = request;
  const last = context.conditions.role === 'single' ? lastSwapped.get(keyOf(request, macros)) : undefined;
  for (const translationUnit of last ? units : []) {
    if (translationUnit.file.path !== last?.path) continue;
    context.unitOf(source, kernel).translationUnit = translationUnit;
    compileInstances(last.instances, { ...request, onCompiled: () => undefined }, macros).catch(
      () => undefined,
    );
    // The request reaches the compiler's process only after a few turns of the event loop.
    for (let turn = 0; turn < TURNS_TO_SEND; turn++) await nextTurn();
    return;
  }
}

/** Gives undefined if the kernel cannot be swapped faithfully. It throws if an instance does not compile. */
export async function compileSwaps(
  instances: readonly Step[],
  request: CallRequest,
  { code, macros }: LoweredHostCall,
): Promise<Swap[] | undefined> {
  const swaps = await compileInstances(instances, request, macros);
  // With overloads or specializations, only an equal symbol shows that this is the kernel that was launched.
  const isAmbiguous = hasNamesakes(request, code.split);
  const isFaithful = (swap: Swap): boolean =>
    (!isAmbiguous || swap.symbol === swap.replaces) && !usesSharedVariable(swap, code.split);
  if (!swaps.every(isFaithful)) return undefined;
  lastSwapped.set(keyOf(request, macros), { path: code.translationUnit.file.path, instances });
  return swaps;
}
