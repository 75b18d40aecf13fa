// The entry of the process that runs kernels, for timing, for a recording or under compute-sanitizer.
import type { Allocation } from '../core/launch/plan';
import * as protocol from '../core/protocol/worker';
import { addon, type GpuHandle } from './addon';
import { Regions } from './buffers';
import { GpuLock } from './gpuLock';
import { PreparedLaunch } from './preparedLaunch';
import { serve } from './server';

let opened: { gpu: GpuHandle; lock: GpuLock; memory: Regions } | undefined;
let launch: PreparedLaunch | undefined;

function required<Value>(value: Value | undefined, earlierMethod: string): Value {
  if (value === undefined) throw new Error(`\`${earlierMethod}\` must come first.`);
  return value;
}

function dropLaunch(next: readonly Allocation[] = []): void {
  const dropped = launch;
  launch = undefined;
  dropped?.unload();
  opened?.memory.recycleFor(next);
}

serve((handle) => {
  const gpu = (): GpuHandle => required(opened, 'open').gpu;

  handle(protocol.open, ({ ordinal }) => {
    const handleOfGpu = addon.open(ordinal);
    const description = addon.describe(handleOfGpu);
    opened = {
      gpu: handleOfGpu,
      lock: new GpuLock(handleOfGpu, description.uuid),
      memory: new Regions(handleOfGpu),
    };
    return description;
  });
  handle(protocol.start, () => {
    addon.start(gpu());
    return {};
  });
  handle(protocol.readHealth, () => addon.readHealth(gpu()));
  handle(protocol.acquire, ({ clockMhz }) => ({
    acquired: required(opened, 'open').lock.tryAcquire(clockMhz),
  }));
  handle(protocol.prepare, ({ plan, leaveEmptyUnwritten }) => {
    dropLaunch(plan.allocations);
    addon.start(gpu());
    // Kept before it loads, so that `release` frees whatever a failed load leaves.
    launch = new PreparedLaunch(gpu(), required(opened, 'open').memory, plan);
    return launch.load(leaveEmptyUnwritten);
  });
  handle(protocol.reference, ({ plan }) => required(launch, 'prepare').runReference(plan));
  handle(protocol.check, ({ survey, expectations }) =>
    required(launch, 'prepare').check(survey, expectations),
  );
  handle(protocol.sample, (request) => required(launch, 'prepare').sample(request));
  handle(protocol.timeCopies, ({ sizeBytes, count }) => addon.timeCopies(gpu(), sizeBytes, count));
  handle(protocol.burst, ({ launches }) => required(launch, 'prepare').burst(launches));
  handle(protocol.record, ({ launches, cupti }) => required(launch, 'prepare').record(launches, cupti));
  handle(protocol.release, () => {
    try {
      dropLaunch();
    } finally {
      opened?.lock.release();
    }
    return {};
  });
});
