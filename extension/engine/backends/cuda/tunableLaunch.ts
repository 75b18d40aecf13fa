// Gives names to the numbers of a CUDA launch, so that overrides can change them.
import { isDeepStrictEqual } from 'node:util';

import { isCall } from '../../../core/launch/statements';
import type { File } from '../../../core/source/preprocessor';
import { spell } from '../../../core/source/tokens';
import { asWritten } from '../../../core/tuning/applying/annotationEdits';
import { applyEdits } from '../../../core/tuning/applying/edits';

import { shapeOf, withVariablesForLiterals } from '../../../core/tuning/proposing/launchLiterals';
import { LaunchTerms } from '../../../core/tuning/proposing/launchTerms';
import { withLocalConstants } from '../../../core/tuning/proposing/localConstants';
import type { PrepareRequest } from '../prepared';
import type { CudaBenchmark } from './benchmark';
import { withCudaLaunch } from './launch/finding';
import { withFoundAnnotation, withFreeBlock } from './launch/foundLaunch';
import { findInProgram, type KernelInProgram } from './tuningAxes';

/** The benchmark with another text for its inferred launch. Its own assignments and overrides stay. */
function withInferredText(benchmark: CudaBenchmark, annotation: string): CudaBenchmark {
  const own =
    benchmark.origin === 'inferred'
      ? { ...benchmark.case, definitions: new Map(), conditions: [] }
      : asWritten(benchmark).case;
  const { case: target, ...text } = withFoundAnnotation({ ...benchmark, case: own }, annotation, 'inferred');
  // `withOverrides` changes only the case.
  const overridden = [...benchmark.case.definitions].filter(([, { replaces }]) => replaces);
  const definitions = new Map([...target.definitions, ...overridden]);
  return {
    ...benchmark,
    case: { ...target, definitions },
    inference: benchmark.inference && { ...benchmark.inference, ...text },
  };
}

/** The benchmark with the launch that is inferred if some files have other texts. Its annotation is ignored. */
export async function inferredWith(
  files: readonly File[],
  benchmark: CudaBenchmark,
  request: PrepareRequest,
): Promise<CudaBenchmark> {
  const { source, instance } = benchmark;
  const texts = [{ path: source.file, text: source.text }, ...files].map(
    ({ path, text }) => [path, text] as const,
  );
  const copy = source.backend.read(source.file, new Map([...source.unsaved, ...texts]));
  const [bare = benchmark] = copy.benchmarksOf(asWritten(benchmark, copy).kernel, [], 'inferred');
  return withCudaLaunch({ ...bare, instance }, request);
}

/** Inference keeps the names of local constants alone, so it is run again on a copy that has such constants. */
async function withConstantsNamed(
  benchmark: CudaBenchmark,
  found: KernelInProgram,
  request: PrepareRequest,
): Promise<CudaBenchmark> {
  const { kernel } = benchmark;
  const changed = found.launcher && withLocalConstants(found.launcher, found.program);
  if (!changed) return benchmark;
  const annotation = (await inferredWith([changed], benchmark, request)).inference?.annotation;
  if (annotation === undefined) return benchmark;
  const named = withInferredText(benchmark, annotation);
  const numbersOf = ({ case: target }: CudaBenchmark): unknown[] => {
    const terms = new LaunchTerms(kernel, target, new Map(), found.limits);
    const { launch } = target;
    return !launch || isCall(launch)
      ? []
      : [...shapeOf(launch), ...launch.args].map(({ tokens }) => terms.sizesOf(tokens, 'annotation'));
  };
  return isDeepStrictEqual(numbersOf(named), numbersOf(benchmark)) ? named : benchmark;
}

/**
 * The same launch with variables for its literal block and template arguments, and for the constants that inference
 * replaced by their values. Call it before `proposeCudaAxes`, which then finds more, and tune what it gives.
 */
export async function withTunableLaunch(
  given: CudaBenchmark,
  request: PrepareRequest,
): Promise<CudaBenchmark> {
  const found =
    given.case.launch &&
    given.case.errors.length === 0 &&
    !given.capture &&
    (await findInProgram(given, request));
  if (!found) return given;
  const benchmark = withFreeBlock(given.inference ? await withConstantsNamed(given, found, request) : given);
  const target = withVariablesForLiterals({ ...found, case: benchmark.case });
  const annotation = benchmark.inference?.annotation;
  if (!target?.launch || isCall(target.launch)) return benchmark;
  if (annotation === undefined) return { ...benchmark, case: target };
  const added = [...target.definitions.values()].filter(({ name }) => !benchmark.case.definitions.has(name));
  const edits = shapeOf(target.launch).map(({ start, end, tokens }) => ({
    file: '',
    start,
    end,
    text: spell(tokens),
  }));
  const line = added.map(({ name, value }) => `${name} = ${spell(value.tokens)}`).join('; ');
  return withInferredText(benchmark, `// @bench ${line}\n${applyEdits(annotation, edits)}`);
}
