// The strings that a library compiles itself. They get their Python lines, and the benchmarked kernel is also
// compiled here, with the same flags, so that its PTX and SASS can be shown.
import type { KernelChoice, PassedString } from '../../../../core/protocol/extensions';
import { withPlaces } from '../../../../core/python/stringPlaces';
import type { StageRequest } from '../../../gpu/services';
import { readCudaSource } from '../source';
import { compileAlone, isAt } from './compiling';
import { Revision } from './revision';

const PATH = '/string/kernel.cu';

export type StringCode = NonNullable<KernelChoice['code']>;

/** A string that defines the target. */
export interface TargetString {
  /** The first instance that the library is asked for. */
  readonly firstName: string;
  /** Gives undefined for a template without an instance. */
  readonly compile: (name: string, request: StageRequest) => Promise<StringCode | undefined>;
}

export function readString(
  { text, origin, target, flags, names, python, capability }: PassedString,
  request: StageRequest,
): { placed: string; withTarget: TargetString | undefined } {
  const revision = new Revision(
    {
      ...{ name: 'string', sources: [{ path: PATH, text }], origin, python, capability },
      ...{ cudaFlags: flags, cxxFlags: [], linkFlags: [], tools: '', canSwap: false, unsaved: {} },
    },
    request,
  );
  const [owner] = revision.sources;
  const source = readCudaSource(PATH, revision.unsaved);
  const definition =
    owner && source.kernels.map((kernel) => ({ owner, source, kernel })).find((each) => isAt(each, target));
  const name = names.find((each) => each.replace(/<.*/s, '').trim() === definition?.kernel.qualifiedName);
  return {
    placed: withPlaces(text, PATH, owner?.places ?? []),
    withTarget: definition && {
      firstName: name ?? '',
      compile: async (instance, current) =>
        (await compileAlone(definition, `${instance}()`, revision, current))?.code,
    },
  };
}
