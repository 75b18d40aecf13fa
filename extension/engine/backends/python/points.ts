import * as protocol from '../../../core/protocol/runner';
import type { Variable } from '../../../core/result/result';
import type { Services } from '../cuda/buildContext';
import { withPythonLaunch, type Search } from './finding';
import { awaitRunner, whileLoading } from './runners';
import { planOf, type PythonBenchmark } from './benchmark';

/** The points of a sweep, each with its launch found and the value of each axis. */
export async function listPythonPoints(
  services: Services,
  given: PythonBenchmark,
  search: Search,
): Promise<{ benchmark: PythonBenchmark; at: Record<string, Variable> }[]> {
  const { runners } = services;
  await runners.discardIfOutdated();
  if (!runners.isWarm()) search.onProgress?.('Starting Python');
  const benchmark = await withPythonLaunch(services, given, search);
  if (benchmark.inference?.reason !== undefined) return [{ benchmark, at: {} }];
  const { child } = await awaitRunner(await runners.open('time', search), search.signal);
  const points = await child.call(
    protocol.points,
    { plan: planOf(benchmark, search.folder) },
    whileLoading(search.signal),
  );
  // A value that is written twice is one point.
  const distinct = new Map(points.map((each) => [JSON.stringify(each.at), each]));
  return [...distinct.values()].map(({ point, at }) => ({ benchmark: { ...benchmark, point }, at }));
}
