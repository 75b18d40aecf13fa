// The stages of one run, in their order: prepare, measure, follow up, compare, count, profile, check, keep.
import { isDeepStrictEqual } from 'node:util';
import type { Code } from '../../core/history/record';
import { orFromCounts } from '../../core/profile/fromCounts';
import { problemOf } from '../../core/result/failure';
import type { Check, Result, Tool } from '../../core/result/result';
import { flawOf } from '../../core/result/wording';
import type { Benchmark } from '../backends/backend';
import { measure, type Measurement } from '../backends/measure';
import { isPrepared, prepare, type Prepared } from '../backends/prepared';
import { Scope, type StageRequest } from '../gpu/services';
import type { Conditions } from '../system/conditions';
import { profileLaunch } from '../tools/profiling';
import { assemble, combine, firstStages } from './assemble';
import { hasFaulted, pendingChecks, runChecks } from './check';
import { compareWithBaseline, type BaselineChoice } from './compare/comparing';
import { startCounting } from './count';
import { keepRun } from './keep';
import { offersFor, wantsOffers } from './offers';

export interface RunRequest extends Conditions {
  readonly benchmark: Benchmark;
  /** After timing, record the kernel's launches as a trace. */
  readonly recordTrace?: boolean;
  /** After timing, count the launch's work whatever the settings say, and run it under Nsight Compute. */
  readonly profile?: boolean | undefined;
  /** The sanitizer's tools to run besides those that the settings ask for. */
  readonly tools?: readonly Tool[];
  readonly baseline?: BaselineChoice | undefined;
  /** With a fingerprint of its code, the run is kept in the history. */
  readonly fingerprint?: string | undefined;
  /** Called once the benchmark has been compiled or timed. */
  readonly onCode?: (code: Code) => void;
  /** Called with the time, again whenever a stage has added to it, and with the final result. */
  readonly onUpdate?: (result: Result) => void;
}

/** A failure leaves the time as it is. */
async function profile(
  prepared: Prepared,
  result: Result,
  request: StageRequest,
): Promise<Result['profile']> {
  request.onProgress?.('Profiling in Nsight Compute', 'profiling');
  try {
    const profilable = prepared.profilable?.(request.services, result);
    const medianUs = result.timing?.medianUs ?? 0;
    const launch = { kernel: result.kernel, code: prepared.code(), medianUs };
    return profilable && (await profileLaunch({ ...request, ...profilable, ...launch }));
  } catch (error) {
    return { problem: problemOf(error) };
  }
}

/** `laterSignal` cancels only the stages that follow the time. No stage throws. */
export async function runBenchmark(
  request: RunRequest & StageRequest,
  laterSignal: AbortSignal,
): Promise<Result> {
  const { benchmark, signal, baseline, onUpdate, onProgress } = request;
  const pending = pendingChecks(request);
  let stages = firstStages(benchmark, request);
  let published: Result | undefined;
  const publish = (result = assemble(stages)): void => {
    if (!isDeepStrictEqual(result, published)) onUpdate?.((published = result));
  };
  const onTimed = (measurement: Measurement): void => {
    const early = assemble({ ...stages, measurement, checks: pending });
    if (!early.timing) return;
    publish(early);
    if (early.output.verdict === 'pending') onProgress?.('Checking the output', 'checking');
  };

  const preparation = await prepare(benchmark, { ...request, role: 'single', scope: new Scope() });
  stages = { ...stages, preparation };
  let measurement = isPrepared(preparation)
    ? await measure(preparation, { ...request, onTimed: onUpdate && onTimed })
    : undefined;
  stages = { ...stages, measurement };
  request.onCode?.((measurement?.prepared ?? preparation).code());

  const later = { ...request, signal: signal ? AbortSignal.any([signal, laterSignal]) : laterSignal };
  // An inferred launch that does not work loses its time in `assemble`.
  const timed = assemble({ ...stages, checks: pending });
  let counted: Promise<void> | undefined;
  if (measurement && timed.timing) {
    stages = { ...stages, checks: pending };
    publish(timed);
    await measurement.released;
    measurement = (await measurement.prepared.followUp?.(measurement, later)) ?? measurement;
    stages = { ...stages, measurement };
    const { prepared } = measurement;
    const result = combine(stages);
    const finishCounting = result.timing && startCounting(prepared, result, later);
    if (baseline && result.timing && !flawOf(result)) {
      publish();
      onProgress?.('Comparing', 'comparing');
      stages = { ...stages, baseline: await compareWithBaseline({ ...later, prepared, result }, baseline) };
    }
    publish();
    // The copy runs while the sanitizer's process starts.
    counted = finishCounting?.().then((counts) => {
      stages = { ...stages, counts, isCounting: false };
      publish();
    });
    if (request.profile && result.timing) {
      await counted;
      const profiled = await profile(prepared, combine(stages), later);
      stages = { ...stages, profile: orFromCounts(profiled, stages.counts) };
    }
  }
  await measurement?.released;
  if (timed.timing ?? hasFaulted(stages)) {
    const note = (checks: Check[]): void => {
      stages = { ...stages, checks };
      publish();
    };
    const checks = await runChecks(stages, pending, later, note, counted);
    stages = { ...stages, checks };
    if (counted && stages.isCounting) publish();
  }
  await counted;
  if (!request.inspectOnly && wantsOffers(assemble(stages), benchmark)) {
    publish();
    stages = { ...stages, offers: await offersFor(later) };
  }
  const result = assemble({ ...stages, ...(await keepRun(stages, request.fingerprint, request)) });
  onUpdate?.(result);
  return result;
}
