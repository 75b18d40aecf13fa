// What follows a Python call's time: the table of its kernels, and its trace.
import { reportCall } from '../../../core/call/report';
import { SIDE_STREAM } from '../../../core/call/warnings';
import { problemOf } from '../../../core/result/failure';
import type { Timing } from '../../../core/result/result';
import type { StageRequest } from '../../gpu/services';
import { measureIn, rateWarnings, reportOf, type Measurement } from '../measure';
import type { Report } from '../prepared';
import { tunedPlanOf } from './plan';
import type { PreparedCall } from './prepared';
import { profileCall, type Profiled } from './profiling';
import { NO_GPU_WORK, openCallSession } from './session';

/** If joining every stream adds less than the sum of these, the first measurement missed no work. */
const JOIN_SLACK = { share: 0.05, us: 2 };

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
  return call && timing && timing.medianUs > medianUs * (1 + JOIN_SLACK.share) + JOIN_SLACK.us
    ? withReport(second, { call: { ...call, sideStreams: 'left' }, warnings: [SIDE_STREAM, ...warnings] })
    : first;
}

function withKernels(measured: Measured, { kernels, regions }: Profiled): Measured {
  const { facts, gpu } = measured.prepared.call;
  const { call, warnings = [] } = measured.report;
  if (!kernels || !facts || !call) return measured;
  if (kernels.length === 0 && !warnings.some(({ kind }) => kind === 'cached-result')) {
    const untimed = { timing: undefined, roofline: undefined, reference: undefined, warnings: [] };
    return { ...withReport(measured, untimed), failure: NO_GPU_WORK };
  }
  const report = reportCall({ ...facts, ...(regions && { profiled: regions }) });
  const others = warnings.filter(({ kind }) => kind !== 'above-peak' && kind !== 'metrics-overflow');
  return withReport(measured, {
    roofline: report.roofline,
    call: { ...call, ...report.call, kernels },
    warnings: [...others, ...rateWarnings(report, gpu.l2Bytes)],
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
    const profiled = await profileCall({ ...request, plan, timing, wantsKernels, bursts });
    const mayMissWork = profiled.usesOtherStreams && !call?.sideStreams && timing.mode !== 'graph';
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
