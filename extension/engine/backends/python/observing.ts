// Runs a Python benchmark's call without timing it, to see how its Triton kernel is launched.
import * as protocol from '../../../core/protocol/runner';
import { problemOf } from '../../../core/result/failure';
import { spanOf } from '../../../core/source/tokens';
import { applyEdits } from '../../../core/tuning/applying/edits';
import { readTritonSource } from '../../../core/tuning/proposing/tritonSource';
import { launchLimits } from '../../gpu/limits';
import { spoilsProcess } from '../../gpu/outputs';
import { OpenWorker, releaseIn } from '../../gpu/worker';
import type { PrepareRequest } from '../prepared';
import type { PythonBenchmark } from './benchmark';
import { withPythonLaunch } from './finding';
import { planOf } from './plan';
import { awaitRunner, runnersOf, whileLoading } from './runners';

async function observePlan(plan: protocol.CallPlan, request: PrepareRequest): Promise<protocol.Observation> {
  const { services, signal } = request;
  const runners = runnersOf(services);
  // The GPU worker may still hold the lock, after a sweep's point.
  await services.worker.release();
  return runners.withCurrentBuilds('time', async () => {
    const { child, worker } = await awaitRunner(await runners.open('time', request), signal);
    const options = whileLoading(signal);
    try {
      await child.call(protocol.prepare, { plan, forGraph: false }, options);
      if (!(worker instanceof OpenWorker)) return await child.call(protocol.inspect, {}, options);
      await child.call(protocol.warm, {}, options);
      const { forLaunches } = launchLimits(request.settings, signal);
      await child.call(protocol.wait, {}, forLaunches(1));
      return (await child.call(protocol.check, { twice: false }, options)).observation;
    } catch (error) {
      if (spoilsProcess(error)) await child.kill();
      throw error;
    } finally {
      await releaseIn(child);
    }
  });
}

/** The file's text with at most `count` of the autotuner's configurations, evenly spread. Its lines stay. */
function withFewConfigs({ source, kernel }: PythonBenchmark, count: number): string {
  const { autotuner } = readTritonSource(source.index, kernel);
  if (!autotuner || count === Infinity) return source.text;
  const { start, end } = spanOf(autotuner.configs.value);
  const text = `(lambda c: c[:: len(c) // ${count} + (len(c) % ${count} > 0) or 1])([*(${source.text.slice(start, end)})])`;
  return applyEdits(source.text, [{ file: source.file, start, end, text }]);
}

/** An autotuner compiles and times every configuration, so it is left at most `configCount` of them. */
export async function observeLaunch(
  given: PythonBenchmark,
  request: PrepareRequest,
  configCount: number,
): Promise<protocol.Observation> {
  const benchmark = await withPythonLaunch(given, request);
  const plan = planOf(benchmark, request.folder);
  const text = withFewConfigs(benchmark, configCount);
  try {
    return await observePlan({ ...plan, source: { ...plan.source, text } }, request);
  } catch (error) {
    // The few may all be pruned, or too large for the GPU.
    if (text === plan.source.text || problemOf(error).kind === 'cancelled') throw error;
    return observePlan(plan, request);
  }
}
