// Settles which instance of a kernel template is compiled, when no annotation or capture names one.
import {
  hasNamelessType,
  isPlainInstance,
  namesInstance,
  sharedArgumentCount,
} from '../../../../core/compile/instances';
import type { Inferred, NotInferred } from '../../../../core/infer/inference';
import { DEFINE } from '../../../../core/launch/names';
import { Failure } from '../../../../core/result/failure';
import { plural } from '../../../../core/result/format';
import { needsTemplateArguments, type Kernel } from '../../../../core/source/kernels';
import type { PrepareRequest } from '../../prepared';
import type { CudaBenchmark } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { observeInstances, type Observed } from '../compile/instances';
import type { KernelUnit } from '../compile/kernelUnit';

/** Each try of an instance is a compile. */
const MAX_TRIES = 3;

type Found = Inferred | NotInferred;

/** Infers a launch of one instance, or without one, of whichever the code comes to first. */
export type Evaluate = (instance?: string) => Promise<Found>;

/** Reads the user's choice: a place in the list, or template arguments with or without the kernel's name. */
function readChoice(choice: string, kernel: Kernel, { instances }: Observed): string {
  const text = choice.trim();
  const written = /^[\w$:]*\s*(<.*>)$/s.exec(text)?.[1];
  const matching = instances.filter((instance) => written !== undefined && namesInstance(written, instance));
  const instance = /^\d+$/.test(text)
    ? instances[Number(text) - 1]
    : (matching.find((each) => each === written) ?? (matching.length === 1 ? matching[0] : written));
  if (instance !== undefined) return instance;
  throw new Failure(
    'input',
    `\`${kernel.name}\` has no instance ${text}.`,
    instances.length > 0
      ? `Give a number up to ${instances.length} from the list that \`inspect\` prints, or template arguments such as \`${instances[0] ?? ''}\`.`
      : 'Give its template arguments in angle brackets.',
  );
}

const withoutInstance = (reason: string): NotInferred => ({
  instance: undefined,
  reason,
  needsInstance: true,
});

/** Gives an instance that can be written beside the kernel, and is as like the guess as possible. */
async function nearestTo(
  guess: string,
  { instances }: Observed,
  unit: KernelUnit,
): Promise<string | undefined> {
  const likeliest = instances
    .filter((instance) => !hasNamelessType(instance))
    .sort((a, b) => sharedArgumentCount(guess, b) - sharedArgumentCount(guess, a));
  for (const instance of likeliest.slice(0, MAX_TRIES))
    if (isPlainInstance(instance) || (await unit.tryInstance(instance)).verdict !== 'unknown-arguments')
      return instance;
  return undefined;
}

/** With no instance to go by, a guess stands only if it compiles. */
async function checkGuess(guess: Found, { obstacle }: Observed, unit: KernelUnit): Promise<Found> {
  const reason =
    obstacle === undefined
      ? 'No file was found that instantiates it.'
      : `The compiler could not list those that the code makes (${obstacle}).`;
  if (guess.instance === undefined)
    return 'reason' in guess && guess.isLeftOut ? guess : withoutInstance(reason);
  const { verdict } = await unit.tryInstance(guess.instance);
  if (verdict === 'compiles') return guess;
  // An error that no argument causes is the kernel's own, and is reported when the kernel is compiled.
  if (verdict === 'always-fails') return { ...guess, isInstanceAssumed: undefined };
  return verdict === 'fails' && !guess.isInstanceAssumed ? guess : withoutInstance(reason);
}

/** `instances` are those that the compiler makes, if it was asked. */
export async function inferForInstance(
  { source, kernel, case: target, instance: choice }: CudaBenchmark,
  request: PrepareRequest,
  evaluate: Evaluate,
): Promise<Found & { observed?: Observed }> {
  const quick = await evaluate();
  if (kernel.templateParameters.length === 0) return quick;
  const context = await CudaBuildContext.of(request);
  const unit = context.unitOf(source, kernel);
  // An instance is tried without the annotation's macros, so with any the try would say nothing.
  const canTry = ![...target.definitions.keys()].some((name) => name.startsWith(DEFINE));
  const isWritable = async ({ instance }: Found): Promise<boolean> =>
    instance === undefined
      ? !needsTemplateArguments(kernel)
      : isPlainInstance(instance) ||
        !canTry ||
        ['compiles', 'always-fails'].includes((await unit.tryInstance(instance)).verdict);
  const isGuess = quick.isInstanceAssumed === true || 'isForced' in quick;
  const isSettled = choice === undefined && !isGuess && (await isWritable(quick));
  if (isSettled && !request.inspectOnly) return quick;

  request.onProgress?.('Listing the instances', 'finding-launch');
  const observed = await observeInstances({
    source,
    kernel,
    translationUnits: context.translationUnitsAround(source),
    context: context.tools,
    cache: request.services.shared.cache,
    readsLargePackages: !isSettled,
  });
  if (isSettled) return { ...quick, observed };
  unit.instantiatingUnit = observed.translationUnit;
  const { instances } = observed;
  if (choice === undefined && instances.length === 0)
    return canTry ? checkGuess(quick, observed, unit) : quick;

  const instance =
    choice === undefined
      ? await nearestTo(quick.instance ?? '<>', observed, unit)
      : readChoice(choice, kernel, observed);
  if (instance === undefined || hasNamelessType(instance)) {
    const which =
      instance === undefined && instances.length > 1
        ? 'Those that the code makes have'
        : 'The one that the code makes has';
    const reason = `${which} a template argument that cannot be written outside the launching code, such as a lambda.`;
    return { ...withoutInstance(reason), observed };
  }
  const isReal = instances.includes(instance);
  if (!isReal && canTry) {
    const { verdict, error = '' } = await unit.tryInstance(instance);
    if (verdict === 'unknown-arguments')
      throw new Failure(
        'input',
        `\`${kernel.name}${instance}\` is no instance (${error}).`,
        'Correct its arguments.',
      );
  }
  const isQuick =
    quick.instance !== undefined &&
    namesInstance(quick.instance, instance) &&
    namesInstance(instance, quick.instance) &&
    (await isWritable(quick));
  const found = { ...(isQuick ? quick : await evaluate(instance)), isInstanceAssumed: undefined, observed };
  if ('reason' in found || choice !== undefined || instances.length === 1) return found;
  const note = `The code makes ${plural(instances.length, 'instance')} of it, and this is one of them.`;
  return { ...found, assumptions: [note, ...found.assumptions] };
}
