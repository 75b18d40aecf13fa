import { codeDependency } from '../../../store/dependencies';
import { withFoundAnnotation } from './foundLaunch';
import type { Platform } from '../../../system/platform';
import { infer } from './inference';
import type { CudaBenchmark } from '../benchmark';
import type { CudaBuildContext } from '../buildContext';

/** Gives the benchmark with an inferred launch, or with the reason why it has none. */
export async function withInferredLaunch(
  benchmark: CudaBenchmark,
  context: CudaBuildContext,
  platform: Platform,
  signal: AbortSignal | undefined,
): Promise<CudaBenchmark> {
  const { source, kernel } = benchmark;
  const found = await infer(
    platform,
    source,
    kernel,
    context.translationUnitsAround(source),
    context.target.limits,
    signal,
  );
  const { instance, isInstanceAssumed, files = [] } = found;
  const dependencies = files.flatMap(({ path, text }) =>
    path === source.file ? [] : codeDependency(path, text),
  );
  const common = { instance: instance && kernel.qualifiedName + instance, isInstanceAssumed };
  if ('reason' in found)
    return {
      ...benchmark,
      dependencies,
      inference: { ...common, reason: found.reason, assumptions: [], variables: [] },
    };

  const isFixed = found.isFixed && benchmark.case.definitions.size === 0 && !benchmark.overrides?.length;
  const { case: target, ...text } = withFoundAnnotation(benchmark, found.annotation, 'inferred');
  return {
    ...benchmark,
    case: target,
    dependencies,
    inference: {
      ...common,
      ...text,
      site: found.site,
      assumptions: found.assumptions,
      ...(isFixed && { isFixed }),
    },
  };
}
