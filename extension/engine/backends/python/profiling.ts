// Runs a call under torch.profiler, in the runner that is kept for it.
import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { ProfiledKernel } from '../../../core/call/call';
import {
  kernelsIn,
  launchIn,
  profileSchema,
  regionTimesIn,
  traceOf,
  usesOtherStreams,
  type Profile,
  type ProfiledLaunch,
} from '../../../core/call/profile';
import type { CallFacts } from '../../../core/call/report';
import * as protocol from '../../../core/protocol/runner';
import { Failure } from '../../../core/result/failure';
import type { Timing } from '../../../core/result/result';
import type { StageRequest } from '../../gpu/services';
import { holdingGpu } from '../../gpu/worker';
import { awaitRunner, runnersOf, whileLoading } from './runners';
import type { Bursts } from './session';

const MAX_PROFILE_BYTES = 256 << 20;
const SAMPLED_US = 50_000;
const MAX_SAMPLES = 10;

interface ProfileRequest extends StageRequest {
  readonly plan: protocol.CallPlan;
  readonly timing: Timing;

  readonly wantsKernels: boolean;
  /** Present if a trace is wanted. */
  readonly bursts: Bursts | undefined;
}

export interface Profiled {
  readonly kernels?: ProfiledKernel[];
  readonly regions?: CallFacts['profiled'];
  readonly launch?: ProfiledLaunch | undefined;
  readonly usesOtherStreams?: boolean;
  readonly tracePath?: string;
}

function readProfile(path: string): Profile {
  if (statSync(path).size > MAX_PROFILE_BYTES)
    throw new Failure(
      'input',
      `The call's profile is over ${MAX_PROFILE_BYTES >> 20} MiB.`,
      'Benchmark a smaller part of it.',
    );
  return profileSchema.parse(JSON.parse(readFileSync(path, 'utf8')));
}

export async function profileCall(request: ProfileRequest): Promise<Profiled> {
  const { services, plan, timing, bursts, signal } = request;
  const { cache } = services;
  const { child } = await awaitRunner(await runnersOf(services).open('profile', request), signal);
  const options = whileLoading(signal);
  const recordKernels = async (path: string): Promise<Profiled> => {
    const marked = await child.call(protocol.recordRegions, { path }, options);
    const found = regionTimesIn(readProfile(path), marked);
    const { mode, launchesPerSample, medianUs, hostUs } = timing;
    const sampleUs = launchesPerSample * Math.max(medianUs, hostUs, 1);
    const sampleCount = Math.min(Math.ceil(SAMPLED_US / sampleUs), MAX_SAMPLES);
    const samples = {
      of: 'kernel',
      mode,
      sampleCount,
      launchesPerSample,
      samplesPerFloor: 1,
      gated: false,
    } as const;
    await child.call(protocol.recordSamples, { path, request: samples }, options);
    const profile = readProfile(path);
    if (!profile.traceEvents.some(({ cat }) => cat === 'kernel'))
      throw new Failure(
        'machine',
        'torch.profiler recorded nothing on the GPU.',
        'Stop any other profiler, and check that PyTorch has CUPTI.',
      );
    return {
      kernels: kernelsIn(profile, sampleCount * launchesPerSample),
      regions: found && { regions: marked.regions, ...found },
      launch: launchIn(profile, plan.kernel.name),
      usesOtherStreams: usesOtherStreams(profile),
    };
  };

  return holdingGpu(child, request, 0, async () => {
    await child.call(protocol.prepare, { plan, forGraph: timing.mode === 'graph' }, options);
    await child.call(protocol.warm, {}, options);
    return cache.withScratch(async (scratch) => {
      const path = join(scratch, 'profile.json');
      const kernels = request.wantsKernels ? await recordKernels(path) : {};
      if (!bursts) return kernels;
      const marked = await child.call(protocol.recordTrace, { path, calls: bursts.calls }, options);
      const shown = traceOf(readProfile(path), marked, bursts.calls, bursts.unprofiledWallUs);
      return { ...kernels, tracePath: await cache.addTrace(plan.kernel.name, shown) };
    });
  });
}
