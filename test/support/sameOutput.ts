import { isFloat, scalarBytes } from '../../extension/core/compile/scalars';
import type { ReferencePlan } from '../../extension/core/launch/plan';
import * as protocol from '../../extension/core/protocol/worker';
import { comparedOf } from '../../extension/core/reference/judging';
import { buildLaunch } from '../../extension/engine/backends/cuda/launch/building';
import { Cache, cacheFolder } from '../../extension/engine/store/cache';
import { Scope, Services } from '../../extension/engine/gpu/services';
import { History } from '../../extension/engine/store/history';
import { compareCollected } from '../../extension/engine/gpu/outputs';
import type { CudaBenchmark } from '../../extension/engine/backends/cuda/benchmark';
import { CudaBuildContext } from '../../extension/engine/backends/cuda/buildContext';
import { DIST } from '../../scripts/project';
import type { Bench, BenchOptions } from './bench';

/** Runs a launch as Kernel Lens compiles it, and from another cubin, and compares what they write exactly. */
export async function compareWithBinary(bench: Bench, file: string, options: BenchOptions, cubin: string) {
  const platform = { distFolder: DIST, environment: bench.environment, log: () => undefined };
  const cache = new Cache(cacheFolder(platform.environment));
  const shared = { platform, cache, history: new History(platform.environment), scope: new Scope() };
  const services = new Services(shared);
  const request = bench.requestFor(file, options);
  try {
    const benchmark = (await bench.engine.withLaunch(request.benchmark, request)) as CudaBenchmark;
    const { plan } = await buildLaunch({
      ...benchmark,
      statement: benchmark.case.launch!,
      context: await CudaBuildContext.open({ ...request, services }),
    });
    const other: ReferencePlan = {
      code: { ...plan, binaryPath: cubin },
      parameters: plan.parameters,
      allocations: plan.allocations.map((each, i) => ({ ...each, pairedWith: i, isShared: !each.symbol })),
      outputs: plan.allocations.map(({ name, scalar: given, elementBytes }, allocation) => {
        const scalar = given && isFloat(given) ? given : 'u8';
        const lanes = elementBytes / scalarBytes(scalar);
        return { allocation, isNamed: false, parts: [{ name, scalar, lanes, offsetBytes: 0 }] };
      }),
    };
    const { child } = await services.worker.open(0);
    await child.call(protocol.prepare, { plan, leaveEmptyUnwritten: false });
    await child.call(protocol.reference, { plan: other });
    const parts = await child.call(protocol.collect, { variant: 0 });
    const exactly = { inputs: [], peaks: [], given: { atol: 0, rtol: 0 }, options: {}, isFinal: true };
    return (await compareCollected(child, parts, exactly)).map(comparedOf);
  } finally {
    await Promise.all([services.dispose(), shared.scope.dispose()]);
  }
}
