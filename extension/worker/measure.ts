// The entry of the process that runs kernels, for timing, for a recording or under compute-sanitizer.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Allocation, Plan } from '../core/launch/plan';
import { countPlan } from '../core/protocol/counting';
import { compare, redo } from '../core/protocol/outputs';
import * as protocol from '../core/protocol/worker';
import { addon, type GpuHandle } from './addon';
import { Regions } from './buffers';
import { readSums, withCopy } from './counting';
import { PreparedLaunch } from './preparedLaunch';
import { serve, type Handle } from './server';

let opened: { gpu: GpuHandle; memory: Regions } | undefined;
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

serve((handle, sayWaiting) => {
  const gpu = (): GpuHandle => required(opened, 'open').gpu;
  const handleOnGpu: Handle = (method, handler) => {
    handle(method, async (params) => {
      try {
        for (let turn = addon.resumeLock(gpu()); !turn.isOurs; turn = addon.resumeLock(gpu())) {
          sayWaiting(turn.holder);
          await sleep(protocol.LOCK_POLL_MS);
        }
        return await handler(params);
      } finally {
        addon.restLock(gpu());
      }
    });
  };

  handle(protocol.open, ({ ordinal }) => {
    const handleOfGpu = addon.open(ordinal);
    const description = addon.describe(handleOfGpu);
    opened = { gpu: handleOfGpu, memory: new Regions(handleOfGpu) };
    return description;
  });
  handle(protocol.start, () => {
    addon.start(gpu());
    return {};
  });
  handle(protocol.readHealth, () => addon.readHealth(gpu()));
  handle(protocol.acquire, ({ clockMhz }) => addon.acquireLock(gpu(), clockMhz));
  const load = (plan: Plan, leaveEmptyUnwritten = false): ReturnType<PreparedLaunch['load']> => {
    dropLaunch(plan.allocations);
    addon.start(gpu());
    // The launch is stored before it loads, so that `release` frees whatever a failed load leaves.
    launch = new PreparedLaunch(gpu(), required(opened, 'open').memory, plan);
    return launch.load(leaveEmptyUnwritten);
  };
  handleOnGpu(protocol.prepare, ({ plan, leaveEmptyUnwritten }) => load(plan, leaveEmptyUnwritten));
  handleOnGpu(countPlan, ({ plan, replaces, copy }) => {
    load(plan);
    const real = required(launch, 'prepare').sampleOutputs();
    load(withCopy(plan, copy, replaces));
    const instrumented = required(launch, 'prepare');
    const outputs = instrumented.sampleOutputs();
    const { kernel, call } = instrumented.code;
    return {
      real,
      copy: outputs,
      sums: readSums(gpu(), required(kernel ?? call?.kernels[0], 'prepare'), copy.sums),
    };
  });
  handleOnGpu(protocol.reference, ({ plan }) => required(launch, 'prepare').runReference(plan));
  handleOnGpu(protocol.check, ({ survey }) => required(launch, 'prepare').check(survey));
  handleOnGpu(protocol.recordCall, () => required(required(launch, 'prepare').code.call, 'prepare').record());
  handleOnGpu(protocol.collect, (request) => required(launch, 'prepare').collect(request).parts);
  handleOnGpu(compare, (request) => required(launch?.collected, 'collect').compare(request));
  handleOnGpu(redo, ({ parts, dither }) => required(launch?.collected, 'collect').redo(parts, dither));
  handleOnGpu(protocol.repeat, () => required(launch, 'prepare').repeat());
  handleOnGpu(protocol.sample, (request) => required(launch, 'prepare').sample(request));
  handleOnGpu(protocol.timeCopies, ({ sizeBytes, count }) => addon.timeCopies(gpu(), sizeBytes, count));
  handleOnGpu(protocol.burst, ({ launches }) => required(launch, 'prepare').burst(launches));
  handleOnGpu(protocol.record, ({ launches, cupti }) => required(launch, 'prepare').record(launches, cupti));
  handle(protocol.release, () => {
    try {
      dropLaunch();
    } finally {
      if (opened) addon.releaseLock(opened.gpu);
    }
    return {};
  });
});
