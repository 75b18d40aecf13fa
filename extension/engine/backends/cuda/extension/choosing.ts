// Decides what runs when an extension launches a kernel: its own code, or that code compiled as it is now.
import { namesReachedBy } from '../../../../core/hostFunction/deviceCode';
import type { FirstLaunch, KernelChoice } from '../../../../core/protocol/extensions';
import { problemOf } from '../../../../core/result/failure';
import type { StageRequest } from '../../../gpu/services';
import { changedSince } from '../hostFunction/splitting';
import { readCudaSource } from '../source';
import type { ExtensionBuild } from './builds';
import { compileAlone, isAt, type Definition } from './compiling';
import type { Revision } from './revision';

/** A rebuild comes with its reason. */
export type Choice = KernelChoice & { readonly reason?: string };

function definitionsOf(
  name: string,
  { sources, unsaved, files }: Revision,
): (Definition & { isStatic: boolean })[] {
  const texts = new Map([...unsaved, ...files.map(({ path, text }) => [path, text] as const)]);
  return sources.flatMap((owner) =>
    owner.split.declarations
      .filter(({ specifiers, bodyAt }) => specifiers.has('__global__') && bodyAt !== undefined)
      .filter(
        ({ names, namespaces }) => [...namespaces.filter(Boolean), ...names.toReversed()].join('::') === name,
      )
      .flatMap(({ tokens, specifiers, namespaces }) => {
        const source = readCudaSource(tokens[0]?.reading.file.path ?? '', texts);
        const isStatic = specifiers.has('static') || namespaces.includes('');
        const kernels = source.kernels.filter(({ qualifiedName }) =>
          `::${name}`.endsWith(`::${qualifiedName}`),
        );
        return (kernels.length > 0 ? kernels : [undefined]).map((kernel) => ({
          owner,
          source,
          kernel,
          isStatic,
        }));
      })
      .filter((each, i, all) => all.findIndex((other) => isSame(each, other)) === i),
  );
}

const isSame = (one: Definition, other: Definition): boolean =>
  one.source.file === other.source.file && one.kernel?.start === other.kernel?.start;

/** From CUDA 13 on, a template's instances are private to their source, so two may have the same symbol. */
const hasTwins = (definitions: readonly Definition[]): boolean =>
  definitions.some(
    (one) =>
      one.kernel?.templateParameters.length &&
      definitions.some(({ owner }) => !definitions.some((each) => each.owner === owner && isSame(each, one))),
  );

/** A kernel of a library, such as CUB's, is only in the build. It may call the user's device functions. */
function chooseForLibrary(
  { signature, name }: FirstLaunch,
  { sources }: Revision,
  build: ExtensionBuild,
): Choice {
  for (const [i, { split }] of sources.entries()) {
    const changed = changedSince(build.sources[i]?.device ?? [], split);
    const reached = changed.length > 0 ? namesReachedBy([signature], split) : undefined;
    const used = changed.find((each) => reached?.has(each));
    if (used !== undefined)
      return {
        action: 'rebuild',
        isTarget: false,
        reason: `\`${name}\` uses \`${used}\`, which has changed`,
      };
  }
  return { action: 'keep', isTarget: false };
}

export async function chooseKernel(
  launch: FirstLaunch,
  revision: Revision,
  build: ExtensionBuild,
  request: StageRequest & { readonly isUnderTool: boolean },
): Promise<Choice> {
  const { name, symbol, target, isQueried } = launch;
  const definitions = definitionsOf(name, revision);
  if (definitions.length === 0) return chooseForLibrary(launch, revision, build);
  const isEdited = definitions.some(
    ({ owner }) => owner.digest !== build.sources[revision.sources.indexOf(owner)]?.digest,
  );
  const isSole = definitions.length === 1;
  let isTarget = definitions.some((each) => isAt(each, target));
  // The user's own build may lack the line information that the sanitizer needs.
  const wantsLines = request.isUnderTool && build.library === revision.recipe.installed;
  if (!isEdited && !isTarget && !wantsLines) return { action: 'keep', isTarget };

  let reason = `\`${name}\` cannot be compiled apart from its host code`;
  let code: KernelChoice['code'];
  const isToldApart = isSole || (definitions.every((each) => !each.isStatic) && !hasTwins(definitions));
  for (const definition of isToldApart ? definitions : []) {
    const compiled = await compileAlone(definition, launch.signature, revision, request).catch(
      (error: unknown) => {
        if ((isEdited && isSole) || problemOf(error).kind === 'cancelled') throw error;
        return undefined;
      },
    );
    // Among overloads, only an equal symbol shows which one was launched.
    if (!compiled || (!isSole && compiled.code.symbol !== symbol)) continue;
    [code, isTarget] = [compiled.code, isAt(definition, target)];
    if (compiled.usesVariable)
      reason = `\`${name}\` uses a module variable, of which a swapped kernel would have its own`;
    else if (isQueried) reason = `the host code asks for the attributes or the occupancy of \`${name}\``;
    else if (build.isSwappable) return { action: 'swap', isTarget, code };
    break;
  }
  return isEdited
    ? { action: 'rebuild', isTarget, reason }
    : { action: 'keep', isTarget, ...(code && { code }) };
}
