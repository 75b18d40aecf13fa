// What follows a Python call's time: the table of its kernels, and its trace.
import { reportCall } from '../../../core/call/report';
import {
  absenceWarnings,
  metricWarnings,
  NO_WORK_SEEN,
  sideStreamWarning,
} from '../../../core/call/warnings';
import { Failure, problemOf } from '../../../core/result/failure';
import type { Timing } from '../../../core/result/result';
import type { StageRequest } from '../../gpu/services';
import { measureIn, reportOf, type Measurement } from '../measure';
import type { Report } from '../prepared';
import { tunedPlanOf } from './plan';
import type { PreparedCall } from './prepared';
import { profileCall, type Profiled } from './profiling';
import { runnersOf } from './runners';
import { openCallSession } from './session';
import { exceeds } from './streamTrial';

const NO_GPU_WORK = new Failure(
  'input',
  'The call does no work on the GPU.',
  'Give it tensors with `device="cuda"`.',
);

type Measured = Measurement<PreparedCall>;

const withReport = (measured: Measured, report: Report): Measured => ({
  ...measured,
  report: { ...measured.report, ...report },
});

/** Measures again for streams that Python does not see, such as an extension's own. */
async function withStreamsJoined(
  first: Measured,
  { medianUs }: Timing,
  stage: StageRequest,
): Promise<Measured> {
  const request = { ...stage, recordTrace: false };
  const second = await measureIn(await openCallSession(first.prepared.call, request, true), request);
  const { call, timing, warnings = [] } = await reportOf(second);
  const { observation } = second.prepared.call;
  return call && observation && timing && exceeds(timing.medianUs, medianUs)
    ? withReport(second, {
        call: { ...call, sideStreams: 'left' },
        warnings: [sideStreamWarning(observation), ...warnings],
      })
    : first;
}

function withKernels(measured: Measured, { kernels, regions, launch }: Profiled): Measured {
  const { facts, benchmark, stringCode } = measured.prepared.call;
  const { call, warnings = [] } = measured.report;
  if (!kernels || !facts || !call) return measured;
  const isCached = warnings.some(({ kind }) => kind === 'cached-result');
  if (kernels.length === 0 && !isCached) {
    const untimed = { timing: undefined, rooflineFacts: undefined, reference: undefined, warnings: [] };
    return { ...withReport(measured, untimed), failure: NO_GPU_WORK };
  }
  const report = reportCall({
    ...facts,
    profiledLaunch: launch,
    stringCode,
    ...(regions && { profiled: regions }),
  });
  const others = warnings.filter(
    ({ kind }) => !['metrics-overflow', 'kernel-not-launched', NO_WORK_SEEN.kind].includes(kind),
  );
  const absent = absenceWarnings(benchmark.kernel, facts.observation, warnings, kernels);
  return withReport(measured, {
    ...(launch && !measured.report.resources && { launch: report.launch, resources: report.resources }),
    rooflineFacts: report.rooflineFacts,
    call: { ...call, ...report.call, kernels },
    warnings: [...absent, ...others, ...metricWarnings(report.call.scopes)],
  });
}

/** If the profiler fails, the time stands and the report says why the rest is missing. */
export async function followCall(measured: Measured, request: StageRequest): Promise<Measured> {
  const { facts, bursts } = measured.prepared.call;
  const { timing, call } = measured.report;
  const wantsKernels = facts?.prepared.isLaunch === false;
  if (!timing || (!wantsKernels && !bursts)) return measured;
  if (bursts) request.onProgress?.('Recording', 'recording');
  else request.onProgress?.('Profiling its kernels', 'profiling');
  try {
    const plan = tunedPlanOf(measured.prepared.call);
    const profiled = await runnersOf(request.services).withCurrentBuilds('profile', () =>
      profileCall({ ...request, plan, timing, wantsKernels, bursts }),
    );
    // The samples of a JAX call cover only JAX's stream, so its kernels may take longer than they do.
    const kernelsUs = (profiled.kernels ?? []).reduce((sum, { totalUs }) => sum + totalUs, 0);
    const isOutside = call?.sideStreams
      ? call.sideStreams === 'joined' && exceeds(kernelsUs, timing.medianUs)
      : profiled.usesOtherStreams;
    const mayMissWork = isOutside && timing.mode !== 'graph';
    const latest = withKernels(
      mayMissWork ? await withStreamsJoined(measured, timing, request) : measured,
      profiled,
    );
    return bursts
      ? withReport(latest, { trace: { path: profiled.tracePath, launches: bursts.calls } })
      : latest;
  } catch (error) {
    const problem = problemOf(error);
    return withReport(measured, {
      call: call && wantsKernels ? { ...call, profileProblem: problem } : call,
      ...(bursts && { trace: { problem } }),
    });
  }
}

/** A point of a sweep is profiled only if its samples leave it open whether they missed any work. */
export async function confirmCallTime(measured: Measured, request: StageRequest): Promise<Measured> {
  const { streamTrial } = measured.prepared.call;
  const { timing } = measured.report;
  if (timing && streamTrial === 'longer')
    return withStreamsJoined(measured, timing, request).catch((failure: unknown) => ({
      ...measured,
      report: {},
      failure,
    }));
  return streamTrial === 'undecided' ? followCall(measured, request) : measured;
}
