import { atMeasuredClocks, stateOf } from '../../../core/gpu/clocks';
import * as protocol from '../../../core/protocol/worker';
import { constantInputOf, constantInputWarnings } from '../../../core/result/constantInput';
import { compareTimes, referenceWarnings } from '../../../core/reference/verdict';
import { Failure, problemOf, type Problem } from '../../../core/result/failure';
import type { Reference, Result } from '../../../core/result/result';
import { gpuWarnings, outputWarnings, printingWarnings, timingWarnings } from '../../../core/result/warnings';
import { rooflineWarnings } from '../../../core/roofline/wording';
import type { Settings } from '../../../core/settings';
import type { Take } from '../../../core/statistics/rounds';
import { measure, type SamplingOptions } from '../../../core/statistics/sampling';
import type { Series } from '../../../core/statistics/series';
import { awakeMs } from '../../system/awakeClock';
import { rooflineOf, type Build } from './build';
import type { CallOptions } from '../../system/child';
import { DRIVER_LIMIT, type OpenWorker } from '../../gpu/worker';
import { JobEnded } from '../../gpu/launcher/job';
import { spoilsProcess } from '../../gpu/outputs';
import type { ReferenceBuild } from './reference';
import { verifyLaunch } from './verifying';

export type Timed = Required<Pick<Result, 'timing' | 'warnings' | 'environment' | 'resources' | 'output'>> &
  Pick<Result, 'roofline'> & {
    readonly reference: Omit<Reference, 'name'> | undefined;
    /** Whether captured memory lay at other addresses than its own. */
    readonly isMoved: boolean;
  };

export interface TimingRequest {
  readonly build: Build;
  readonly reference: ReferenceBuild | undefined;
  readonly settings: Settings;
  readonly signal: AbortSignal | undefined;
  /** In a sweep. The worker then keeps its buffers and the GPU's lock, for the next point. */
  readonly series?: Series | undefined;
  readonly isBrief?: boolean | undefined;
  readonly isSettled?: SamplingOptions['isSettled'];
  /** Called with the time, if the output's verdict is still to come. */
  readonly onTimed?: ((timed: Timed) => void) | undefined;
}

/** A library such as cuBLAS loads its kernels at its first call. */
const LIBRARY_LOAD_MS = 60_000;
export const HEALTH_AGE_IN_SWEEP_MS = 500;

/** What went wrong was the reference's doing, and the kernel may still be timed alone. */
export class ReferenceFailure extends Error {
  constructor(
    readonly problem: Problem,
    cause: unknown,
  ) {
    super(problem.cause, { cause });
  }
}

/** Gives the options for a call that runs so many launches. */
export function launchLimits(
  { timeoutSeconds }: Settings,
  signal: AbortSignal | undefined,
): (count: number, moreMs?: number) => CallOptions {
  const failure = new Failure(
    'timeout',
    `The kernel did not finish within the time limit of ${timeoutSeconds} s, and was stopped.`,
    'Look for a loop or a wait that never ends, or raise the time limit.',
    'launch-timeout',
  );
  return (count, moreMs = 0) => ({
    signal,
    limit: { ms: count * timeoutSeconds * 1000 + moreMs, failure },
  });
}

export function blameReference(error: unknown): never {
  const problem = problemOf(error);
  if (problem.kind === 'cancelled' || error instanceof JobEnded) throw error;
  throw new ReferenceFailure({ ...problem, cause: problem.cause.replace(/^The kernel\b/, 'It') }, error);
}

/** Runs a build on a worker that holds the GPU's lock, and releases both. */
export function timeBuild(worker: OpenWorker, request: TimingRequest): Promise<Timed> {
  return usingWorker(worker, () => timePrepared(worker, request), request.series !== undefined);
}

/** Releases the launch and the lock, unless all went well and they are kept. */
export async function usingWorker<Value>(
  worker: OpenWorker,
  use: () => Promise<Value>,
  keeps = false,
): Promise<Value> {
  const { child } = worker;
  child.resetLog();
  try {
    const value = await use();
    if (!keeps) await worker.release();
    return value;
  } catch (error) {
    // A library may report a fault as its own error.
    if (error instanceof ReferenceFailure || spoilsProcess(error)) await child.kill();
    await worker.release();
    throw error;
  }
}

async function timePrepared(worker: OpenWorker, request: TimingRequest): Promise<Timed> {
  const { child, gpu } = worker;
  const { build, reference, settings, signal, series, isBrief, isSettled, onTimed } = request;
  const { plan, report, replay } = build;
  const { mode } = settings;
  const forLaunches = launchLimits(settings, signal);
  const forDriver = { signal, limit: DRIVER_LIMIT };

  const prepareStartMs = performance.now();
  const { blocksPerSm, addresses } = await child.call(
    protocol.prepare,
    { plan, leaveEmptyUnwritten: false },
    forDriver,
  );
  // Checking fills the buffers again, which is no part of the kernel's time.
  const refillMs = performance.now() - prepareStartMs;
  const loadMs = reference?.plan.code.kind === 'host' ? LIBRARY_LOAD_MS : 0;
  const ran =
    reference &&
    (await child
      .call(protocol.reference, { plan: reference.plan }, forLaunches(1, refillMs + loadMs))
      .catch(blameReference));
  const isBatched = mode === 'batch' || mode === 'graph';
  const outcome = await child.call(
    protocol.check,
    { survey: isBatched ? 'twice' : 'once' },
    forLaunches(isBatched ? 3 : 1, 2 * refillMs),
  );
  const probes = worker.startProbes();
  // A round is either short, or one sample: a launch or two, and as many again to upload a graph.
  const takeOf =
    (of: protocol.SampleRequest['of']): Take =>
    async (round) =>
      probes.note(await child.call(protocol.sample, { ...round, of }, forLaunches(isBatched ? 5 : 2)));
  const measured = await measure(
    {
      take: takeOf('kernel'),
      takeReference: reference && ((round) => takeOf('reference')(round).catch(blameReference)),
      nowMs: awakeMs,
    },
    {
      mode,
      budgetMs: settings.budgetSeconds * 1000,
      minimumMs: settings.minimumSeconds * 1000,
      series,
      isBrief,
      isSettled,
    },
  );
  const health = await worker.readHealth(signal, isBrief ? HEALTH_AGE_IN_SWEEP_MS : 0);

  const written = outcome.buffers.map((buffer) => buffer.written);
  const timing = {
    ...measured.timing,
    restored: plan.allocations.filter((_, i) => written[i]).map(({ name }) => name),
  };
  const state = stateOf(health, measured.smClockMhz, settings.lockClockMhz);
  const copyGbps = await worker.copyGbps(signal);
  const roofline = rooflineOf(build, atMeasuredClocks(gpu, state), { timing, written, copyGbps });
  const baseline = measured.reference && { ...measured.reference, restored: [] };
  // One that shares no buffer with the kernel may have solved a problem of any size.
  const isComparable =
    plan.allocations.length === 0 ||
    (ran?.written.includes(true) === true &&
      reference?.plan.allocations.some(({ pairedWith }) => pairedWith !== undefined) === true);
  const inputs = plan.allocations.filter((_, i) => !written[i]);
  const { occupancy } = report.resources;
  const timed: Timed = {
    timing,
    roofline,
    output: { verdict: 'unchecked' },
    reference: baseline && compareTimes(timing, baseline, isComparable),
    isMoved: plan.allocations.some(
      ({ saved }, i) => saved && !saved.mustMove && saved.address !== addresses[i],
    ),
    // The driver has the last word, should its rules differ from those known here.
    resources: {
      ...report.resources,
      occupancy:
        occupancy && blocksPerSm > 0 && blocksPerSm !== occupancy.blocksPerSm
          ? {
              blocksPerSm,
              fraction: (occupancy.fraction * blocksPerSm) / occupancy.blocksPerSm,
              limitedBy: [],
            }
          : occupancy,
    },
    warnings: [
      ...outputWarnings(plan.allocations, outcome),
      ...constantInputWarnings(constantInputOf(inputs)),
      ...printingWarnings(build.ptx, child.hasLogged),
      ...gpuWarnings(gpu, health, state, probes),
      ...(roofline ? rooflineWarnings(roofline, gpu.l2Bytes) : []),
      ...timingWarnings(timing),
      ...(baseline ? referenceWarnings(baseline, reference?.mayUseDefaultStream ?? false) : []),
      ...report.warnings,
    ],
    environment: { ...state, gpu, node: child.node },
  };
  if (!replay && !reference) return timed;
  onTimed?.({ ...timed, output: { verdict: 'pending' } });
  const { output, warnings } = await verifyLaunch(child, {
    ...{ build, outcome },
    reference: reference && ran && { ...reference, ...ran },
    options: forLaunches(2, 8 * refillMs),
  });
  return { ...timed, output, warnings: [...warnings, ...timed.warnings] };
}
