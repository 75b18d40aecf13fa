import * as protocol from '../../../core/protocol/worker';
import { Failure, problemOf } from '../../../core/result/failure';
import type { Result, Timing } from '../../../core/result/result';
import {
  chromeTraceOf,
  flawOf,
  launchesToRecord,
  MIN_LAUNCHES,
  type Recording,
} from '../../../core/trace/recording';
import { DRIVER_LIMIT } from '../../gpu/limits';
import type { StageRequest } from '../../gpu/services';
import { acquireGpu, timeBursts } from '../../gpu/worker';
import { Child, workerCommand } from '../../system/child';
import { findCupti, missingCupti } from '../../tools/toolchain';
import type { Build } from './build';
import type { CompiledLaunch } from './prepared';

const WARM_UP_MS = 100;
/** The time that CUPTI gets to load and attach, on top of the kernel's time limit. */
const ATTACH_MS = 30_000;

export interface RecordRequest extends StageRequest {
  /** The kernel's name, which the file takes. */
  readonly kernel: string;
  readonly cupti: string;
  readonly build: Build;
  readonly launches: number;
}

/**
 * Records a build's launches, and returns the path of the trace. It takes a worker of its own,
 * because CUPTI slows a process for good.
 */
export async function recordTrace(request: RecordRequest): Promise<string> {
  const { platform, cache } = request.services;
  // What the kernel prints is in the log already, from its timing.
  const child = new Child({ ...platform, log: () => undefined }, workerCommand(platform, 'measure'));
  let recording: Recording;
  try {
    recording = await recordIn(child, request);
  } catch (error) {
    if (['crash', 'fault'].includes(problemOf(error).kind)) platform.log(child.lastOutput);
    throw error;
  } finally {
    await child.kill();
  }
  const flaw = flawOf(recording);
  if (flaw) throw flaw;
  return cache.addTrace(request.kernel, chromeTraceOf(recording));
}

async function recordIn(
  child: Child,
  { cupti, build, launches, settings, signal, onProgress }: RecordRequest,
): Promise<Recording> {
  const forDriver = { signal, limit: DRIVER_LIMIT };
  const gpu = await child.call(protocol.open, { ordinal: settings.gpu }, forDriver);
  await acquireGpu(child, { signal, onProgress });
  onProgress?.('Recording', 'recording');
  const prepareStartMs = performance.now();
  await child.call(protocol.prepare, { plan: build.plan, leaveEmptyUnwritten: false }, forDriver);

  // Each burst fills the buffers again. Only a short kernel gets more than the fewest launches.
  const burstMs =
    performance.now() - prepareStartMs + Math.min(launches, MIN_LAUNCHES) * settings.timeoutSeconds * 1000;
  const failure = new Failure(
    'timeout',
    `${launches} launches in a row did not finish within the time limit, and were stopped.`,
    'Look for a wait that depends on what an earlier launch wrote, or raise the time limit.',
  );
  const forBurst = { signal, limit: { ms: burstMs, failure } };
  const record = (): Promise<protocol.Records> =>
    child.call(protocol.record, { cupti, launches }, { signal, limit: { ms: burstMs + ATTACH_MS, failure } });

  const warmAtMs = performance.now() + WARM_UP_MS;
  do await child.call(protocol.burst, { launches }, forBurst);
  while (performance.now() < warmAtMs);
  const unprofiledWallUs = await timeBursts(child, launches, forBurst);

  // The first pass pays for CUPTI's start, and may record nothing.
  await record();
  const instances = build.hostFunction?.steps.flatMap(({ name, launch }) => (launch ? name : [])) ?? [
    build.report.launch.instance,
  ];
  return { ...(await record()), instances, gpuName: gpu.name, launches, unprofiledWallUs };
}

/** A failure is returned as a problem, since the time stands without a trace. */
export async function traceOf(
  launch: CompiledLaunch,
  { medianUs }: Timing,
  request: StageRequest,
): Promise<Result['trace']> {
  const { benchmark, build, gpu, context } = launch;
  request.onProgress?.('Recording', 'recording');
  try {
    const { environment } = request.services.platform;
    const cupti = findCupti(context.search, environment, gpu.driverCudaVersion)?.library;
    if (cupti === undefined) throw missingCupti(request.settings);
    if (build.hostFunction?.steps.some(({ name, launch: kernel }) => !kernel && name.startsWith('cublas')))
      throw new Failure(
        'input',
        "The kernels of the host function's cuBLAS calls cannot be named.",
        'Use Trace a Program.',
      );
    const launches = launchesToRecord(medianUs);
    return {
      path: await recordTrace({ ...request, kernel: benchmark.kernel.name, cupti, build, launches }),
      launches,
    };
  } catch (error) {
    return { problem: problemOf(error) };
  }
}
