// Runs a CUDA launch in the GPU worker.
import { geometrySchema, type ReferencePlan } from '../../../core/launch/plan';
import * as protocol from '../../../core/protocol/worker';
import { constantInputOf, constantInputWarnings } from '../../../core/result/constantInput';
import { problemOf } from '../../../core/result/failure';
import type { Resources } from '../../../core/result/result';
import { outputWarnings, printingWarnings } from '../../../core/result/warnings';
import { estimateTraffic } from '../../../core/roofline/traffic';
import { DRIVER_LIMIT, launchLimits } from '../../gpu/limits';
import { spoilsProcess } from '../../gpu/outputs';
import { acquireGpu, releaseIn } from '../../gpu/worker';
import type { Child } from '../../system/child';
import { blameReference, ReferenceFailure } from '../failures';
import type { MeasureRequest } from '../measure';
import type { Prepared, Report } from '../prepared';
import type { Loaded, Session } from '../session';
import { rooflineFactsOf } from './build';
import { failureOf, recordingOptions } from './hostFunction/observing';
import { rowsOf } from './hostFunction/rows';
import type { CompiledLaunch } from './prepared';
import { verifyLaunch } from './verifying';

/** A library such as cuBLAS loads its kernels at its first call. */
const LIBRARY_LOAD_MS = 60_000;

const usesLibrary = (code: ReferencePlan['code'] | undefined): boolean =>
  code?.kind === 'host' || (code?.call?.cublas ?? code?.call?.cublasLt) !== undefined;

type Launched = Pick<CompiledLaunch, 'build' | 'reference'>;

/** The driver's count of blocks wins if it differs from the computed one. */
function withDriverOccupancy<Own extends Pick<Resources, 'occupancy'>>(
  resources: Own,
  blocksPerSm: number,
): Own {
  const { occupancy } = resources;
  if (!occupancy || blocksPerSm <= 0 || blocksPerSm === occupancy.blocksPerSm) return resources;
  const fraction = (occupancy.fraction * blocksPerSm) / occupancy.blocksPerSm;
  return { ...resources, occupancy: { blocksPerSm, fraction, limitedBy: [] } };
}

async function load(
  child: Child,
  { build, reference }: Launched,
  { capture, reference: named }: Report,
  request: MeasureRequest,
): Promise<Loaded> {
  const { plan, report, replay } = build;
  const { settings, signal } = request;
  const { isBatched, forLaunches, forRound } = launchLimits(settings, signal);

  const prepareStartMs = performance.now();
  const { blocksPerSm, addresses } = await child.call(
    protocol.prepare,
    { plan, leaveEmptyUnwritten: false },
    { signal, limit: DRIVER_LIMIT },
  );
  // Checking fills the buffers again, which must not count against the kernel's time limit.
  const refillMs = performance.now() - prepareStartMs;
  const loadMs = usesLibrary(reference?.plan.code) ? LIBRARY_LOAD_MS : 0;
  const ran =
    reference &&
    (await child
      .call(protocol.reference, { plan: reference.plan }, forLaunches(1, refillMs + loadMs))
      .catch(blameReference));
  const outcome = await child.call(
    protocol.check,
    { survey: isBatched ? 'twice' : 'once' },
    forLaunches(isBatched ? 3 : 1, 2 * refillMs + (usesLibrary(plan) ? LIBRARY_LOAD_MS : 0)),
  );
  const { hostFunction } = build;
  const recorded =
    hostFunction && (await child.call(protocol.recordCall, {}, recordingOptions(request, refillMs)));
  if (recorded?.error) throw failureOf(recorded.error);
  // The function may choose another grid for an edited kernel than it was first seen to.
  const queued = recorded?.steps.find(({ launch }) => launch?.symbol === hostFunction?.symbol)?.launch;
  const written = outcome.buffers.map((buffer) => buffer.written);
  const isMoved = plan.allocations.some(
    ({ saved }, i) => saved && !saved.mustMove && saved.address !== addresses[i],
  );
  return {
    restored: plan.allocations.filter((_, i) => written[i]).map(({ name }) => name),
    reference: reference && {
      name: named?.name ?? '',
      call: reference.call,
      estimate: {
        bytes: estimateTraffic(reference.plan.allocations, [], ran?.written).bytes,
        from: 'buffers',
      },
      mayUseDefaultStream: reference.mayUseDefaultStream,
      // A reference that shares no buffer with the kernel may have solved a problem of any size.
      isComparable:
        plan.allocations.length === 0 ||
        (ran?.written.includes(true) === true &&
          reference.plan.allocations.some(({ pairedWith }) => pairedWith !== undefined)),
    },
    canVerify: (replay ?? reference) !== undefined,
    take: (round) => child.call(protocol.sample, round, forRound),
    describe({ hardware, ...timed }) {
      const own = [
        ...outputWarnings(plan.allocations, outcome),
        ...constantInputWarnings(constantInputOf(plan.allocations.filter((_, i) => !written[i]))),
        ...printingWarnings(build.ptx, child.hasLogged),
      ];
      return {
        report: {
          rooflineFacts: rooflineFactsOf(build, hardware, { ...timed, written }),
          resources: withDriverOccupancy(report.resources, queued?.blocksPerSm ?? blocksPerSm),
          ...(queued && { launch: { ...report.launch, ...geometrySchema.parse(queued) } }),
          ...(recorded &&
            report.call &&
            new Set(recorded.steps.map(({ name }) => name)).size === 1 && {
              call: { ...report.call, kernels: rowsOf(recorded.steps, [timed.timing.medianUs]) },
            }),
          capture: capture && { ...capture, isMoved },
          warnings: report.warnings,
        },
        outputWarnings: ({ warnings }) => [...warnings, ...own],
      };
    },
    verify: () =>
      verifyLaunch(child, {
        build,
        outcome,
        isOneLaunch: !recorded || recorded.steps.length === 1,
        reference: reference && ran && { ...reference, ...ran },
        options: forLaunches(2, 8 * refillMs),
      }),
  };
}

export async function openSession(
  prepared: Prepared,
  launched: Launched,
  request: MeasureRequest,
): Promise<Session> {
  const { services, settings, signal, onProgress } = request;
  const cooperative = [launched.build.plan, launched.reference?.plan.code].some(
    (code) => code?.kind === 'cuda' && code.cooperative,
  );
  const worker = await services.worker.openFor({ cooperative }, settings.gpu, signal);
  const { child } = worker;
  await acquireGpu(child, request, settings.lockClockMhz);
  onProgress?.('Timing', 'timing');
  child.resetLog();
  // In a sweep the worker keeps its buffers and the lock for the next point, unless this one fails.
  let isKept = request.seriesOn !== undefined;
  return {
    device: worker,
    load: () => load(child, launched, prepared.report, request),
    learned: () => Promise.resolve(prepared),
    async abandon(error) {
      isKept = false;
      const { hostFunction } = launched.build;
      if (problemOf(error).code === 'outdated-build') await hostFunction?.forget();
      // A library that a reference calls may report a fault as an error of its own. A host function
      // that was stopped may have left anything behind.
      if (error instanceof ReferenceFailure || hostFunction || spoilsProcess(error)) await child.kill();
    },
    release: () => (isKept ? Promise.resolve() : releaseIn(child)),
  };
}
