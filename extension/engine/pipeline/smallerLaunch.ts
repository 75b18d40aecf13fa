// The same compiled kernel on a smaller problem, for a check that the real one would make too slow.
import { isDeepStrictEqual } from 'node:util';
import { independentOf, smallerSizes } from '../../core/memcheck/sizes';
import { isPrepared, prepare, type Prepared } from '../backends/prepared';
import { Scope, type StageRequest } from '../gpu/services';
import type { Checked } from '../tools/sanitizer';

export interface SmallerLaunch {
  readonly checked: Checked;
  /** The variables that were changed, with their new values. */
  readonly sizes: Record<string, number>;
}

/** Undefined unless the annotation has sizes that can shrink while the binary and the block stay the same. */
export async function smallerLaunch(
  timed: Prepared,
  request: StageRequest,
): Promise<SmallerLaunch | undefined> {
  const { benchmark, report } = timed;
  const { variables = {}, launch } = report;
  if (launch?.origin !== 'annotation') return undefined;
  const independent = independentOf(benchmark.variables());
  const ofArguments = benchmark.argumentVariables?.();
  const sizes = smallerSizes(
    independent.filter((name) => ofArguments?.has(name)),
    variables,
  );
  const overrides = Object.entries(sizes).map(([name, value]) => `${name}=${value}`);
  if (overrides.length === 0) return undefined;

  const smaller = await prepare(benchmark.withOverrides(overrides), {
    ...request,
    onProgress: undefined,
    role: 'baseline',
    scope: new Scope(),
  });
  const isSameKernel =
    smaller.code().binaryPath === timed.code().binaryPath &&
    isDeepStrictEqual(smaller.report.launch?.block, launch.block) &&
    independent.every((name) => smaller.report.variables?.[name] === (sizes[name] ?? variables[name]));
  const checkable = isPrepared(smaller) && isSameKernel ? smaller.checkable?.(request.services) : undefined;
  return checkable && { checked: checkable.checked, sizes };
}
