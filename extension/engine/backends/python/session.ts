// Runs a Python call in the runner that times, and reports what the runner saw.
import { estimateReference, reportCall, type CallFacts } from '../../../core/call/report';
import { absenceWarnings, callWarnings, NO_WORK_SEEN } from '../../../core/call/warnings';
import * as protocol from '../../../core/protocol/runner';
import { constantInputWarnings } from '../../../core/result/constantInput';
import type { Dependency, Launch, Timing, Warning } from '../../../core/result/result';
import { launchWarnings, printingWarnings } from '../../../core/result/warnings';
import { launchesToRecord } from '../../../core/trace/recording';
import { launchLimits } from '../../gpu/limits';
import { spoilsProcess } from '../../gpu/outputs';
import type { StageRequest } from '../../gpu/services';
import { acquireGpu, releaseIn, timeBursts, type OpenWorker } from '../../gpu/worker';
import { joined } from '../../store/dependencies';
import type { Child } from '../../system/child';
import { extensionsOf } from '../cuda/extensions';
import { blameReference } from '../failures';
import type { MeasureRequest } from '../measure';
import type { Report } from '../prepared';
import type { Description, Loaded, Session, Timed } from '../session';
import type { PythonBenchmark } from './benchmark';
import { followedFiles } from './imports';
import { preparedCall, type FoundCall, type PreparedCall, type ReadyCall } from './prepared';
import { runnersOf, whileLoading, type Runner } from './runners';
import { tryJoiningStreams } from './streamTrial';
import { codeOfString } from './stringKernels';
import { verifyCall, type Verification } from './verifying';

/** How many times `check` may run the call. */
const CHECK_CALLS = 10;
/** The time for the copies and comparisons between those calls. */
const CHECK_MS = 5000;

/** JAX's callback to the host takes up to about this long. */
const CALLBACK_US = 100;
const callbackUsIf = (waits: boolean): number | undefined => (waits ? CALLBACK_US : undefined);

/** The host's time for a number of calls without a profiler, which a trace is compared with. */
export interface Bursts {
  readonly calls: number;
  readonly unprofiledWallUs: number;
}

/** A call may also launch kernels in ways that Python does not see. Only the profiler can rule that out. */
function isSeenOnGpu({ observation, ...outcome }: protocol.CallOutcome): boolean {
  return (
    observation.launchesTarget ||
    observation.replays > 0 ||
    observation.regions.some(({ kind }) => kind === 'operator') ||
    observation.arguments.some(({ sizeBytes }) => sizeBytes) ||
    outcome.mayBeCached ||
    outcome.outputs.length > 0 ||
    outcome.peakBytes !== 0
  );
}

export interface LoadedCall extends Loaded {
  readonly observation: protocol.Observation;
  readonly verificationOf: (timing: Timing) => Verification;
}

export class CallSession implements Session<PreparedCall> {
  /** `joinsStreams` waits for every stream, even if the call was not seen to use another. */
  constructor(
    private call: ReadyCall,
    private readonly runner: Runner,
    readonly device: OpenWorker,
    private readonly request: MeasureRequest,
    private readonly joinsStreams = false,
  ) {}

  async load(): Promise<LoadedCall> {
    const { runner, request } = this;
    const { child } = runner;
    const { benchmark, plan, report, skipsReference } = this.call;
    const { settings, signal, onProgress } = request;
    const { isBatched, forLaunches, forRound } = launchLimits(settings, signal);
    const loading = whileLoading(signal);
    const checking = forLaunches(CHECK_CALLS, CHECK_MS);

    onProgress?.('Setting up', 'compiling');
    const prepared = await child.call(
      protocol.prepare,
      { plan, forGraph: settings.mode === 'graph' },
      loading,
    );
    const { reference: name, variables } = prepared;
    const reference = report.reference ?? (name === undefined ? undefined : { name });
    this.call = { ...this.call, report: { ...report, variables, reference } };
    const ran =
      name === undefined || skipsReference
        ? undefined
        : { name, ...(await child.call(protocol.reference, {}, loading).catch(blameReference)) };
    onProgress?.('Compiling and tuning', 'compiling');
    const compiled = await child.call(protocol.warm, {}, loading);
    runnersOf(request.services).noteCompiled(benchmark, compiled, runner);
    onProgress?.('Timing', 'timing');
    // Only a kernel that never ends keeps this call waiting.
    await child.call(protocol.wait, {}, forLaunches(1));
    const outcome = await child.call(protocol.check, { twice: isBatched }, checking);
    if (this.joinsStreams) await child.call(protocol.join, {}, forLaunches(1));

    const { observation, products } = outcome;
    this.call = {
      ...this.call,
      extensionFiles: extensionsOf(request.services).filesOf(observation.extensions),
    };
    const result = benchmark.capture?.result;
    const verificationOf = ({ mode, gated }: Timing): Verification => ({
      ...{ plan, outcome, result },
      sample: { mode, gated },
      reference: ran && { ...ran, isLaunch: prepared.isLaunch },
      comparing: {
        inputs: outcome.inputScalars,
        referenceInputs: ran?.inputScalars,
        peaks: [...products.peaks, ...(ran?.products.peaks ?? [])],
        given: { atol: prepared.atol, rtol: prepared.rtol },
        options: checking,
      },
    });
    return {
      observation,
      verificationOf,
      restored: outcome.restored,
      waits: observation.waits.length > 0,
      // Joining streams takes time, which raises the floor.
      hasOwnFloor: this.joinsStreams || Boolean(outcome.streams ?? ran?.joins),
      surplusUs: callbackUsIf(
        observation.libraries.includes('jax') && (this.joinsStreams || outcome.streams === 'left'),
      ),
      reference: ran && {
        name: ran.name,
        surplusUs: callbackUsIf(ran.waitsForCallback),
        waits: ran.waits,
        isComparable: ran.hasOutput,
        estimate: estimateReference(ran.regions),
      },
      canVerify: (ran ?? result) !== undefined || outcome.remembers || outcome.mayBeCached,
      take: (round) => child.call(protocol.sample, { request: round }, forRound),
      describe: ({ hardware, ...timed }) => {
        const target = { ...runner.target, hardware };
        const facts = { ...timed, prepared, observation, target, origin: launchOriginOf(benchmark) };
        this.call = { ...this.call, facts, observation };
        return describeCall(facts, outcome, benchmark, runner);
      },
      verify: async (timing) => {
        // The trial and the bursts come first, because verifying may replace the loaded call.
        if (request.seriesOn && !prepared.isLaunch && !this.joinsStreams)
          this.call = {
            ...this.call,
            streamTrial: await tryJoiningStreams(child, outcome, timing, forRound),
          };
        if (request.recordTrace) {
          const calls = launchesToRecord(Math.max(timing.medianUs, timing.hostUs));
          this.call = {
            ...this.call,
            bursts: { calls, unprofiledWallUs: await timeBursts(child, calls, loading) },
          };
        }
        return verifyCall(child, verificationOf(timing));
      },
    };
  }

  learnedSoFar(): PreparedCall {
    return preparedCall(this.call);
  }

  async learned(): Promise<PreparedCall> {
    const { call } = this;
    const dependencies = await dependenciesOf(call, this.runner.child, this.request);
    const stringCode = await codeOfString(call, this.request);
    return preparedCall({ ...call, stringCode, report: { ...call.report, dependencies } });
  }

  async abandon(error: unknown): Promise<void> {
    if (spoilsProcess(error)) await this.runner.child.kill();
  }

  release(): Promise<void> {
    return releaseIn(this.runner.child);
  }
}

export async function openCallSession(
  call: ReadyCall,
  request: MeasureRequest,
  joinsStreams = false,
): Promise<CallSession> {
  const { services, settings, seriesOn } = request;
  // Between the points of a sweep, the GPU worker still holds the lock.
  if (seriesOn) await services.worker.release();
  const { runner, worker } = await runnersOf(services).openOnGpu(request);
  runner.child.resetLog();
  await acquireGpu(runner.child, request, settings.lockClockMhz);
  return new CallSession(call, runner, worker, request, joinsStreams);
}

const LATER_LAUNCH =
  "A program's first launch is often a small check. Take a later one with `kernel-lens capture --launch N`, or write one in a `@bench` comment.";

const QUEUE_FULL: Warning = {
  kind: 'ungated',
  message: "The call could not be queued ahead, so the host's delays are in the samples.",
  remedy:
    'It waits for the GPU, allocates, or has over about 1,000 launches. The graph mode gives the time of the GPU alone.',
};

const UNSAVED: Warning = {
  kind: 'capture-outdated',
  message: 'The arguments come from the file as it is saved, without your changes outside the kernels.',
  remedy: 'Save it, and the command runs again.',
};

export const launchOriginOf = ({ capture, script, inference }: PythonBenchmark): Launch['origin'] =>
  (capture ?? script) ? 'captured' : inference ? 'inferred' : 'annotation';

/** The files that the search for the launch read, and those that the runner has read since. */
export async function dependenciesOf(
  { benchmark, folder }: FoundCall,
  child: Child,
  { services }: StageRequest,
): Promise<Dependency[] | undefined> {
  const read = await runnersOf(services).filesReadBy(child, followedFiles(benchmark.source, folder));
  return joined(benchmark.dependencies, read);
}

/** Adds what the capture and the compiler contribute. */
export function completeReport(
  report: Report,
  { capture, script }: PythonBenchmark,
  { versions, target }: Runner,
  { kernel }: protocol.Observation,
): Report {
  const { call, warnings = [] } = report;
  const compiler = { name: 'Triton' as const, version: versions.triton ?? '', arch: target.arch, flags: [] };
  return {
    ...report,
    call: call && { ...call, site: (capture ?? script)?.site, command: capture?.command },
    warnings: [...warnings, ...(capture?.isBehind ? [UNSAVED] : []), ...(capture?.warnings ?? [])],
    environment: { compiler: kernel && (kernel.compiler ?? compiler) },
  };
}

function describeCall(
  facts: CallFacts & Pick<Timed, 'timing'>,
  outcome: protocol.CallOutcome,
  benchmark: PythonBenchmark,
  runner: Runner,
): Description {
  const { prepared, observation, timing, origin, target } = facts;
  const { kernel } = observation;
  const report = reportCall(facts);
  const synchronises = observation.waits.length > 0;
  const isHostBound = timing.gated && timing.hostUs > timing.medianUs;
  const call = {
    ...report.call,
    // Only PyTorch's allocator is asked.
    peakBytes: observation.libraries.length > 0 ? undefined : outcome.peakBytes,
    ...(benchmark.kernel.reachedBy &&
      !prepared.text.startsWith(benchmark.kernel.name) && { isAroundKernel: true }),
    synchronises,
    isHostBound,
    sideStreams: outcome.streams,
  };
  const geometry = prepared.isLaunch && kernel && { grid: kernel.grid };
  const warnings = (
    geometry ? launchWarnings({ geometry, limits: target.limits, unsetConstants: [], unusedMacros: [] }) : []
  ).map((warning) => (origin === 'captured' ? { ...warning, remedy: LATER_LAUNCH } : warning));
  // A gated sample leaves out the host's part, so a time above the floor is work on the GPU.
  const mayBeIdle = !isSeenOnGpu(outcome) && (!timing.gated || timing.belowUs !== undefined);
  const printing = printingWarnings(kernel?.ptx ?? '', runner.child.hasLogged);
  return {
    report: completeReport({ ...report, call, warnings }, benchmark, runner, observation),
    outputWarnings: (judgement) => [
      ...(mayBeIdle ? [NO_WORK_SEEN] : []),
      ...absenceWarnings(benchmark.kernel, observation, judgement.warnings),
      ...callWarnings(outcome, judgement),
      ...judgement.warnings,
      ...constantInputWarnings(outcome.constantInput),
      ...printing,
    ],
    // A call that synchronises has a warning of its own.
    ungatedWarnings: synchronises ? [] : [QUEUE_FULL],
  };
}
