// Runs a Python call in the runner that times.
import * as protocol from '../../../core/protocol/runner';
import { burst } from '../../../core/protocol/worker';
import { Failure } from '../../../core/result/failure';
import type { Timing } from '../../../core/result/result';
import { median } from '../../../core/statistics/quantiles';
import { launchesToRecord, UNPROFILED_BURSTS } from '../../../core/trace/recording';
import { launchLimits } from '../../gpu/limits';
import { spoilsProcess } from '../../gpu/outputs';
import { acquireGpu, releaseIn, type OpenWorker } from '../../gpu/worker';
import type { CallOptions, Child } from '../../system/child';
import { blameReference } from '../failures';
import type { MeasureRequest } from '../measure';
import type { Loaded, Session } from '../session';
import { preparedCall, type PreparedCall, type ReadyCall } from './prepared';
import { dependenciesOf, describeCall, originOf } from './reporting';
import { runnersOf, whileLoading, type Runner } from './runners';
import { verifyCall, type Verification } from './verifying';

/** How many times `check` may run the call. */
const CHECK_CALLS = 10;
/** The time for the copies and comparisons between those calls. */
const CHECK_MS = 5000;

export const NO_GPU_WORK = new Failure(
  'input',
  'The call does no work on the GPU.',
  'Give it tensors with `device="cuda"`.',
);

/** The host's time for a number of calls without a profiler, which a trace is compared with. */
export interface Bursts {
  readonly calls: number;
  readonly unprofiledWallUs: number;
}

function hasGpuWork({ observation, ...outcome }: protocol.CallOutcome): boolean {
  return (
    observation.replays > 0 ||
    observation.regions.some(({ kind }) => kind === 'operator') ||
    observation.arguments.some(({ sizeBytes }) => sizeBytes) ||
    outcome.mayBeCached ||
    outcome.outputs.length > 0 ||
    outcome.peakBytes !== 0
  );
}

async function timeBursts(child: Child, { medianUs, hostUs }: Timing, options: CallOptions): Promise<Bursts> {
  const launches = launchesToRecord(Math.max(medianUs, hostUs));
  const wallsUs: number[] = [];
  while (wallsUs.length < UNPROFILED_BURSTS)
    wallsUs.push((await child.call(burst, { launches }, options)).wallUs);
  return { calls: launches, unprofiledWallUs: median(wallsUs) };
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
    await child.call(protocol.warm, {}, loading);
    onProgress?.('Timing', 'timing');
    // Only a kernel that never ends keeps this call waiting.
    await child.call(protocol.wait, {}, forLaunches(1));
    const outcome = await child.call(protocol.check, { twice: isBatched }, checking);
    if (!plan.kernel.isReport && !hasGpuWork(outcome)) throw NO_GPU_WORK;
    if (this.joinsStreams) await child.call(protocol.join, {}, forLaunches(1));

    const { observation, products } = outcome;
    const result = benchmark.capture?.result;
    const verificationOf = ({ mode, gated }: Timing): Verification => ({
      ...{ plan, outcome, result },
      sample: { mode, gated },
      reference: ran && { own: products, theirs: ran.products, carriesMemory: ran.carriesMemory },
      comparing: {
        inputs: outcome.inputScalars,
        referenceInputs: ran?.inputScalars,
        peaks: [...products, ...(ran?.products ?? [])],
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
      hasOwnFloor: Boolean(outcome.streams ?? ran?.joins),
      reference: ran && { name: ran.name, waits: ran.waits, isComparable: ran.hasOutput },
      canVerify: (ran ?? result) !== undefined || outcome.remembers || outcome.mayBeCached,
      take: (round) => child.call(protocol.sample, { request: round }, forRound),
      describe: ({ hardware, ...timed }) => {
        const target = { ...runner.target, hardware };
        const facts = { ...timed, prepared, observation, target, origin: originOf(benchmark) };
        this.call = { ...this.call, facts, observation };
        return describeCall(facts, outcome, benchmark, runner);
      },
      verify: async (timing) => {
        // The bursts come first, because verifying may replace the loaded call.
        if (request.recordTrace)
          this.call = { ...this.call, bursts: await timeBursts(child, timing, loading) };
        return verifyCall(child, verificationOf(timing));
      },
    };
  }

  async learned(): Promise<PreparedCall> {
    const { call } = this;
    const dependencies = await dependenciesOf(call, this.runner.child, this.request);
    return preparedCall({ ...call, report: { ...call.report, dependencies } });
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
