// The one routine that times a launch, whatever its back end.
import { metricWarnings } from '../../core/call/warnings';
import { atMeasuredClocks, stateOf } from '../../core/gpu/clocks';
import { isAddressClash, MAX_CLASHES, needsRestart } from '../../core/gpu/driverErrors';
import type { Judgement } from '../../core/reference/judging';
import { compareTimes, referenceWarnings } from '../../core/reference/verdict';
import type { Timing } from '../../core/result/result';
import { gpuWarnings, timingWarnings } from '../../core/result/warnings';
import { measure as takeSamples, type SamplingOptions } from '../../core/statistics/sampling';
import type { Series } from '../../core/statistics/series';
import { boundedBy } from '../../core/statistics/summary';
import { unlessGpuIsFull } from '../gpu/outputs';
import type { StageRequest } from '../gpu/services';
import { awakeMs } from '../system/awakeClock';
import { blameReference, logUnexpected, ReferenceFailure } from './failures';
import { mergeReports, type Prepared, type Report } from './prepared';
import type { Device, Loaded, Session } from './session';

/** A sweep's points reuse a reading of the GPU's health for this long. */
const HEALTH_AGE_IN_SWEEP_MS = 500;

export interface MeasureRequest
  extends StageRequest, Pick<SamplingOptions, 'isBrief' | 'isSettled' | 'slowAboveUs'> {
  /** In a sweep: the warm-up and the floor that its points share on a device. */
  readonly seriesOn?: (device: Device) => Series;
  /** Called as soon as there is a time. The output's verdict is then pending, if there will be one. */
  readonly onTimed?: ((early: Measurement) => void) | undefined;
}

export interface Measurement<Own extends Prepared = Prepared> {
  /** What was run. It has lost its reference if that failed. */
  readonly prepared: Own;
  /** It is empty if there is a failure. */
  readonly report: Report;
  readonly failure?: unknown;
  /** Resolves once the buffers and the lock are freed. The time can be shown before that. */
  readonly released?: Promise<void>;
}

/** Samples a loaded launch and its reference. `reportWith` completes the report once the output is judged. */
export async function timeLoaded(
  device: Device,
  loaded: Loaded,
  { settings, signal, seriesOn, isBrief, isSettled, slowAboveUs }: MeasureRequest,
): Promise<{ timing: Timing; reportWith: (judgement: Judgement) => Report }> {
  const { gpu, node } = device;
  const { reference } = loaded;
  const probes = device.startProbes();
  const sampled = await takeSamples(
    {
      take: async (round) => probes.note(await loaded.take({ ...round, of: 'kernel' })),
      takeReference:
        reference &&
        (async (round) =>
          probes.note(await loaded.take({ ...round, of: 'reference' }).catch(blameReference))),
      nowMs: awakeMs,
      waits: { kernel: loaded.waits ?? false, reference: reference?.waits ?? false },
    },
    {
      mode: settings.mode,
      budgetMs: settings.budgetSeconds * 1000,
      minimumMs: settings.minimumSeconds * 1000,
      series: loaded.hasOwnFloor ? undefined : seriesOn?.(device),
      isBrief,
      isSettled,
      slowAboveUs,
    },
  );
  const health = await device.readHealth(signal, isBrief ? HEALTH_AGE_IN_SWEEP_MS : 0);
  const state = stateOf(health, sampled.smClockMhz, settings.lockClockMhz);
  const timing = { ...boundedBy(sampled.timing, loaded.surplusUs), restored: loaded.restored };
  const referenceTiming = sampled.reference && {
    ...boundedBy(sampled.reference, reference?.surplusUs),
    restored: [],
  };
  const { report, outputWarnings, ungatedWarnings } = loaded.describe({
    timing,
    hardware: atMeasuredClocks(gpu, state),
    copyGbps: await device.copyGbps(signal),
  });
  const laterWarnings = [
    ...gpuWarnings(gpu, health, state, probes),
    ...metricWarnings(report.call?.scopes ?? []),
    ...timingWarnings(timing)
      .filter(({ kind }) => kind !== 'below-resolution' || sampled.timing.belowUs !== undefined)
      .flatMap((each) => (each.kind === 'ungated' ? (ungatedWarnings ?? each) : each)),
    ...(referenceTiming ? referenceWarnings(referenceTiming, reference?.mayUseDefaultStream ?? false) : []),
    ...(report.warnings ?? []),
  ];
  const compared = reference &&
    referenceTiming && {
      name: reference.name,
      call: reference.call,
      estimate: reference.estimate,
      ...compareTimes(timing, referenceTiming, reference.isComparable),
    };
  const reportWith = (judgement: Judgement): Report =>
    mergeReports(report, {
      status: 'ok',
      timing,
      output: judgement.output,
      ...(compared && { reference: compared }),
      warnings: [...outputWarnings(judgement), ...laterWarnings],
      environment: { ...state, gpu, node },
    });
  return { timing, reportWith };
}

/** Times a session's launch, judges its output, and starts to release the session. It never throws. */
export async function measureIn<Own extends Prepared>(
  session: Session<Own>,
  request: MeasureRequest,
): Promise<Measurement<Own>> {
  let outcome: Pick<Measurement, 'report' | 'failure'>;
  try {
    const loaded = await session.load();
    const { timing, reportWith } = await timeLoaded(session.device, loaded, request);
    const show = async (report: Report): Promise<void> =>
      request.onTimed?.({ prepared: session.learnedSoFar?.() ?? (await session.learned()), report });
    if (loaded.canVerify && request.onTimed)
      await show(reportWith({ output: { verdict: 'pending' }, warnings: [] }));
    outcome = { report: reportWith(await unlessGpuIsFull(() => loaded.verify(timing))) };
    if (!loaded.canVerify) await show(outcome.report);
  } catch (failure) {
    await session.abandon(failure);
    outcome = { report: {}, failure };
  }
  return { ...outcome, prepared: await session.learned(), released: session.release() };
}

/**
 * Measures a prepared benchmark. If its reference fails, it is measured again alone. If a capture's addresses
 * are taken, or an extension was rebuilt, it is measured again in a new process. It never throws.
 */
export async function measure(
  prepared: Prepared,
  request: MeasureRequest,
  clashes = 0,
): Promise<Measurement> {
  const measurement = await prepared.open(request).then(
    (session) => measureIn(session, request),
    (failure: unknown): Measurement => ({ prepared, report: {}, failure }),
  );
  const { failure } = measurement;
  if (failure === undefined) return measurement;
  await measurement.released;
  if (failure instanceof ReferenceFailure)
    return measure(measurement.prepared.withoutReference(failure), request, clashes);
  if ((isAddressClash(failure) || needsRestart(failure)) && clashes < MAX_CLASHES)
    return measure(prepared, request, clashes + 1);
  logUnexpected(request.services.platform, failure);
  return measurement;
}

/** Waits until a measurement is released, and gives its report or throws its failure. */
export async function reportOf({ report, failure, released }: Measurement): Promise<Report> {
  await released;
  if (failure instanceof Error) throw failure;
  return report;
}
