import { reportCall, type CallFacts } from '../../../core/call/report';
import { callWarnings, metricWarnings } from '../../../core/call/warnings';
import { atMeasuredClocks, stateOf } from '../../../core/gpu/clocks';
import * as protocol from '../../../core/protocol/runner';
import type { SampleRequest } from '../../../core/protocol/worker';
import type { Judgement } from '../../../core/reference/judging';
import { compareTimes, referenceWarnings } from '../../../core/reference/verdict';
import { constantInputWarnings } from '../../../core/result/constantInput';
import { Failure } from '../../../core/result/failure';
import type { Launch, Result, Warning } from '../../../core/result/result';
import { gpuWarnings, launchWarnings, printingWarnings, timingWarnings } from '../../../core/result/warnings';
import { rooflineWarnings } from '../../../core/roofline/wording';
import type { Settings } from '../../../core/settings';
import type { Take } from '../../../core/statistics/rounds';
import { measure } from '../../../core/statistics/sampling';
import type { Series } from '../../../core/statistics/series';
import { awakeMs } from '../../system/awakeClock';
import type { OpenWorker } from '../../gpu/worker';
import { blameReference, HEALTH_AGE_IN_SWEEP_MS, launchLimits } from '../cuda/timing';
import { whileLoading, type Runner } from './runners';
import type { Verification } from './verifying';

export interface CallRequest {
  readonly plan: protocol.CallPlan;
  readonly origin: Launch['origin'];
  readonly settings: Settings;
  readonly signal: AbortSignal | undefined;
  readonly skipsReference: boolean;
  /** Wait for every stream, although the call was not seen to use another. */
  readonly joinsStreams: boolean;
  readonly series?: Series | undefined;
  readonly isBrief?: boolean | undefined;
  readonly onProgress: ((stage: string) => void) | undefined;
  readonly onPrepared: (prepared: protocol.Prepared) => void;
}

export interface TimedCall {
  readonly facts: CallFacts;
  /** All but a capture's result. */
  readonly verification: Omit<Verification, 'result'>;
  readonly changesWith: (judgement: Judgement) => Partial<Result>;
}

/** How many times `check` may run the call. */
const CHECK_CALLS = 10;
/** For the copies and comparisons between them. */
const CHECK_MS = 5000;

export const NO_GPU_WORK = new Failure(
  'input',
  'The call does no work on the GPU.',
  'Give it tensors with `device="cuda"`.',
);

const LATER_LAUNCH =
  "A program's first launch is often a small check. Take a later one with `kernel-lens capture --launch N`, or write one in a `@bench` comment.";

const QUEUE_FULL: Warning = {
  kind: 'ungated',
  message: "The call could not be queued ahead, so the host's delays are in the samples.",
  remedy:
    'It waits for the GPU, allocates, or has over about 1,000 launches. The graph mode gives the time of the GPU alone.',
};

/** The warnings that follow from the report, which a profile may revise. */
export function reportWarnings(
  { roofline, call }: Pick<Result, 'roofline' | 'call'>,
  l2Bytes: number,
): Warning[] {
  return [...(roofline ? rooflineWarnings(roofline, l2Bytes) : []), ...metricWarnings(call?.scopes ?? [])];
}

/** Times a plan on a runner that holds the GPU's lock. */
export async function timeCall(runner: Runner, worker: OpenWorker, request: CallRequest): Promise<TimedCall> {
  const { child, target } = runner;
  const { plan, origin, settings, signal, series, isBrief, onProgress } = request;
  const { mode } = settings;
  const isBatched = mode === 'batch' || mode === 'graph';
  const forLaunches = launchLimits(settings, signal);

  onProgress?.('Setting up');
  const prepared = await child.call(
    protocol.prepare,
    { plan, forGraph: mode === 'graph' },
    whileLoading(signal),
  );
  request.onPrepared(prepared);
  const name = request.skipsReference ? undefined : prepared.reference;
  const ran =
    name === undefined
      ? undefined
      : await child.call(protocol.reference, {}, whileLoading(signal)).catch(blameReference);
  onProgress?.('Compiling and tuning');
  await child.call(protocol.warm, {}, whileLoading(signal));
  onProgress?.('Timing');
  // Only a kernel that never ends keeps this waiting.
  await child.call(protocol.wait, {}, forLaunches(1));
  const outcome = await child.call(protocol.check, { twice: isBatched }, forLaunches(CHECK_CALLS, CHECK_MS));
  const { observation } = outcome;
  const isSeen = observation.replays > 0 || observation.regions.some(({ kind }) => kind === 'operator');
  if (
    !isSeen &&
    !outcome.mayBeCached &&
    outcome.outputs.length === 0 &&
    !observation.arguments.some(({ sizeBytes }) => sizeBytes) &&
    !plan.kernel.isReport &&
    outcome.peakBytes === 0
  )
    throw NO_GPU_WORK;
  const peaks = outcome.products;
  if (request.joinsStreams) await child.call(protocol.join, {}, forLaunches(1));

  const synchronises = observation.waits.length > 0;
  const probes = worker.startProbes();
  const takeOf =
    (of: SampleRequest['of']): Take =>
    async (round) =>
      probes.note(
        await child.call(protocol.sample, { request: { ...round, of } }, forLaunches(isBatched ? 5 : 2)),
      );
  const measured = await measure(
    {
      take: takeOf('kernel'),
      takeReference: ran && ((round) => takeOf('reference')(round).catch(blameReference)),
      nowMs: awakeMs,
      waits: { kernel: synchronises, reference: ran?.waits ?? false },
    },
    {
      mode,
      budgetMs: settings.budgetSeconds * 1000,
      minimumMs: settings.minimumSeconds * 1000,
      // Joining the streams has a floor of its own.
      series: outcome.streams || ran?.joins ? undefined : series,
      isBrief,
    },
  );
  const health = await worker.readHealth(signal, isBrief ? HEALTH_AGE_IN_SWEEP_MS : 0);

  const timing = { ...measured.timing, restored: outcome.restored };
  const baseline = measured.reference && { ...measured.reference, restored: [] };
  const state = stateOf(health, measured.smClockMhz, settings.lockClockMhz);
  const facts = {
    ...{ prepared, observation, origin, timing },
    target: { ...target, hardware: atMeasuredClocks(worker.gpu, state) },
    copyGbps: await worker.copyGbps(signal),
  };
  const report = reportCall(facts);
  const { kernel } = observation;
  const geometry = prepared.isLaunch && kernel && { grid: kernel.grid };
  const { hasLogged } = child;
  const changesWith = ({ output, warnings }: Judgement): Partial<Result> => ({
    ...report,
    call: {
      ...report.call,
      peakBytes: outcome.peakBytes,
      synchronises,
      isHostBound: timing.gated && timing.hostUs > timing.medianUs,
      sideStreams: outcome.streams,
    },
    timing,
    output,
    ...(name !== undefined &&
      baseline && { reference: { name, ...compareTimes(timing, baseline, ran?.hasOutput ?? false) } }),
    warnings: [
      ...callWarnings(
        outcome,
        { output, warnings },
        plan.kernel.language === 'triton' ? plan.kernel.name : undefined,
      ),
      ...warnings,
      ...constantInputWarnings(outcome.constantInput),
      ...printingWarnings(kernel?.ptx ?? '', hasLogged),
      ...gpuWarnings(worker.gpu, health, state, probes),
      ...reportWarnings(report, worker.gpu.l2Bytes),
      ...timingWarnings(timing).flatMap((warning) =>
        warning.kind !== 'ungated' ? [warning] : synchronises ? [] : [QUEUE_FULL],
      ),
      ...(baseline ? referenceWarnings(baseline, false) : []),
      ...(geometry
        ? launchWarnings({ geometry, limits: target.limits, unsetConstants: [], unusedMacros: [] }).map(
            (warning) => (origin === 'captured' ? { ...warning, remedy: LATER_LAUNCH } : warning),
          )
        : []),
    ],
    environment: { ...state, gpu: worker.gpu, node: child.node },
  });
  const verification = {
    ...{ plan, outcome },
    sample: { mode, gated: timing.gated },
    reference: ran && { own: peaks, theirs: ran.products, carriesMemory: ran.carriesMemory },
    comparing: {
      inputs: outcome.inputScalars,
      referenceInputs: ran?.inputScalars,
      peaks: [...peaks, ...(ran?.products ?? [])],
      given: { atol: prepared.atol, rtol: prepared.rtol },
      options: forLaunches(CHECK_CALLS, CHECK_MS),
    },
  };
  return { facts, verification, changesWith };
}
