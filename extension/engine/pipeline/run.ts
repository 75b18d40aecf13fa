import { isDeepStrictEqual } from 'node:util';
import type { Code } from '../../core/history/record';
import { annotationDiagnostic } from '../../core/launch/checking';
import { AnnotationError } from '../../core/launch/errors';
import { Failure, problemOf, type Problem } from '../../core/result/failure';
import { blameGuess } from '../../core/result/guess';
import { withoutPending, type Check, type Result, type Timing, type Tool } from '../../core/result/result';
import { Secrets } from '../../core/result/secrets';
import { flawOf, wordResult } from '../../core/result/wording';
import type { Series } from '../../core/statistics/series';
import type { Benchmark } from '../backends/anySubject';
import { checkWith, unaskedAfter } from './check';
import {
  compareWithBaseline,
  type Alternation,
  type BaselineChoice,
  type Contender,
  type BaselineRun,
} from './compare/comparing';
import type { OpenWorker } from '../gpu/worker';
import { keepRun } from './keep';
import { profileLaunch, type Profilable } from '../tools/profiling';
import type { CheckRequest } from '../tools/sanitizer';
import { lineOf } from '../backends/cuda/benchmark';
import type { Conditions, Services } from '../backends/cuda/buildContext';

export interface RunRequest<CudaBenchmark = Benchmark> extends Conditions {
  readonly benchmark: CudaBenchmark;
  /** After timing, record the kernel's launches as a trace. */
  readonly recordTrace?: boolean;
  /** After timing, run the launch under Nsight Compute. */
  readonly profile?: boolean;
  /** The sanitizer's tools to run besides what the settings ask for. */
  readonly tools?: readonly Tool[];
  /** What to compare its time with. */
  readonly baseline?: BaselineChoice | undefined;
  /** Keep it in the history, under this fingerprint of its code. */
  readonly fingerprint?: string | undefined;
  /** Called once it has been compiled or timed. */
  readonly onCode?: (code: Code) => void;
  readonly onProgress?: (stage: string) => void;
  /** Called with the time, and again with the trace, the comparison, the profile and each verdict. The last result is returned too. */
  readonly onUpdate?: (result: Result) => void;
}

/** How a sweep has a point timed. */
export interface Pace {
  readonly isBrief: boolean;
  readonly seriesOn: (worker: OpenWorker) => Series;
  readonly onWait: (stage: string) => void;
}

export interface Checkable extends Pick<CheckRequest, 'checked' | 'gpu' | 'ownFile'> {
  /** Ends the process that timed it. */
  readonly discard: () => void;
}

const STATUS_OF: Partial<Record<Problem['kind'], Result['status']>> = {
  'needs-launch': 'needs-launch',
  machine: 'not-timed',
};

/** The output matches, but not on other inputs or in a later call. */
const ONLY_RIGHT_HERE = ['other-inputs-differ', 'second-call-differs'];

/** A time that was not earned, or is not yet known to be, has no ratio. A flawed launch keeps only what has changed. */
function withoutUnearnedVerdicts(result: Result): Result {
  const isOnlyRightHere = result.warnings.some(({ kind }) => ONLY_RIGHT_HERE.includes(kind));
  if (!flawOf(result) && !isOnlyRightHere && result.output.verdict !== 'pending') return result;
  const { reference, baseline } = result;
  const { kind = 'previous', name = '', createdAt, changes = [], diff = [] } = baseline ?? {};
  return {
    ...result,
    reference: reference && { ...reference, speedup: undefined, verdict: undefined },
    baseline: baseline && { kind, name, createdAt, changes, diff, verdict: 'unclear', notes: [] },
  };
}

/** One subject on its way to a result: compile, time, record, compare, profile, check, keep. No step throws. */
export abstract class Run<CudaBenchmark extends Benchmark = Benchmark> implements Contender {
  result: Result;
  /** Whether its point turned out to be one that `where` drops. */
  isDropped = false;
  /** With the launch that was found for it, once that is known. */
  benchmark: CudaBenchmark;
  /** The freeing of what was timed, which the time need not wait for. */
  protected releasing: Promise<void> | undefined;
  private published: Result | undefined;
  private readonly tools: Tool[];
  private readonly secrets: Secrets;

  constructor(
    protected services: Services,
    protected request: RunRequest<CudaBenchmark>,
  ) {
    const { benchmark, settings, tools = [] } = request;
    this.benchmark = benchmark;
    this.secrets = new Secrets(services.platform.environment);
    // A message may quote these before the result has them.
    this.secrets.inWords([...settings.flags, ...settings.defines.map((define) => `-D${define}`)]);
    this.secrets.inWords([...(benchmark.command?.words ?? []), ...(benchmark.command?.args ?? [])]);
    this.tools = [...new Set<Tool>([...(settings.memcheck ? ['memcheck' as const] : []), ...tools])];
    this.result = {
      kernel: benchmark.kernel.name,
      case: benchmark.case.name,
      file: benchmark.source.file,
      line: lineOf(benchmark),
      createdAt: new Date().toISOString(),
      status: 'not-timed',
      message: '',
      diagnostics: [],
      variables: {},
      memcheck: { tool: 'memcheck', verdict: 'skipped', findings: [] },
      checks: [],
      output: { verdict: 'unchecked' },
      warnings: [],
      environment: {},
    };
  }

  /** `checksSignal` cancels only what follows the time. */
  async execute(checksSignal: AbortSignal): Promise<Result> {
    const { signal } = this.request;
    await this.compile();
    await this.time();
    this.request.onCode?.(this.code());
    const { timing, problem } = this.result;
    const isWithdrawn = timing !== undefined && !blameGuess(this.result).timing;
    if ((timing && !isWithdrawn) || problem?.kind === 'fault') {
      const later = signal ? AbortSignal.any([signal, checksSignal]) : checksSignal;
      for (const tool of this.tools) this.setCheck({ tool, verdict: 'pending', findings: [] });
      if (timing && this.releasing) this.publish();
      await this.releasing;
      if (timing) await this.follow(timing, later);
      await this.compare(later);
      await this.profile(later);
      await this.check(later);
    }
    await this.releasing;
    await this.keep(this.request.fingerprint);
    // The last result is always handed out.
    this.published = undefined;
    return this.publish();
  }

  /** Hands out the time while the output is still being checked. The run's own result gets both together. */
  protected showTime(changes: Partial<Result>): void {
    const before = this.result;
    this.update(changes);
    for (const tool of this.tools) this.setCheck({ tool, verdict: 'pending', findings: [] });
    if (this.request.onUpdate && blameGuess(this.result).timing) {
      this.publish();
      this.request.onProgress?.('Checking the output');
    }
    this.result = before;
  }

  /** From here on it is timed and checked on another GPU of the same model. */
  moveTo(services: Services, gpu: number): void {
    this.services = services;
    this.request = { ...this.request, settings: { ...this.request.settings, gpu } };
  }

  abstract code(): Code;

  abstract alternateWith(baseline: BaselineRun, signal: AbortSignal): Promise<Alternation | undefined>;

  flagFiles(): readonly string[] {
    return [];
  }

  abstract contenderOf(benchmark: Benchmark, signal: AbortSignal): Promise<Contender>;

  private async compare(signal: AbortSignal): Promise<void> {
    const { baseline: choice, onProgress } = this.request;
    if (!choice || !this.result.timing || flawOf(this.result)) return;
    this.publish();
    onProgress?.('Comparing');
    this.update({ baseline: await compareWithBaseline(this.services, this, choice, signal) });
  }

  /** A failure leaves the time as it is. */
  private async profile(signal: AbortSignal): Promise<void> {
    const { profile: isWanted, settings, onProgress } = this.request;
    const { kernel, timing } = this.result;
    if (!isWanted || !timing) return;
    this.publish();
    onProgress?.('Profiling in Nsight Compute');
    try {
      const request = {
        ...this.profilable(),
        kernel,
        code: this.code(),
        medianUs: timing.medianUs,
        settings,
        signal,
        onWait: onProgress,
      };
      this.update({ profile: await profileLaunch(this.services.platform, this.services.cache, request) });
    } catch (error) {
      this.update({ profile: { problem: problemOf(error) } });
    }
  }

  /** Without a fingerprint it is not kept, and neither is a run that was cancelled before its time. */
  async keep(fingerprint: string | undefined): Promise<void> {
    const result = this.worded();
    if (fingerprint === undefined || result.problem?.kind === 'cancelled') return;
    const { benchmark, services, request } = this;
    const { historyLimitMib: limitMib } = request.settings;
    this.update({
      history: await keepRun(services, { benchmark, result, code: this.code(), fingerprint, limitMib }),
    });
  }

  abstract compile(): Promise<void>;

  abstract time(pace?: Pace): Promise<void>;

  /** What comes between the time and the checks. The next update carries it. */
  protected abstract follow(timing: Timing, signal: AbortSignal): Promise<void>;

  protected abstract profilable(): Profilable;

  protected abstract checkable(): Checkable | undefined;

  async check(signal: AbortSignal | undefined, onStart?: () => void): Promise<void> {
    const isWanted = this.result.timing !== undefined || this.result.problem?.kind === 'fault';
    const checkable = isWanted ? this.checkable() : undefined;
    if (!checkable) {
      this.result = withoutPending(this.result);
      return;
    }
    const { settings, onProgress } = this.request;
    const { file, line, inference } = this.result;
    const tools = [...this.tools];
    for (const tool of tools) {
      const isUnasked = !this.tools.includes(tool);
      this.setCheck({ tool, verdict: 'pending', findings: [] });
      this.publish();
      onStart?.();
      onProgress?.(`Running ${tool}`);
      const request = {
        ...checkable,
        tool,
        settings,
        folder: this.request.folder,
        signal,
        inference,
        isUnasked,
        onWait: onProgress,
        kernel: { file, line },
      };
      const check = await checkWith(this.services, request);
      this.setCheck(check);
      // A stray write may have hit the harness's own memory.
      if (check.verdict === 'errors' && tool === 'memcheck') checkable.discard();
      const next = this.result.timing && unaskedAfter(check, request, tools);
      if (next) tools.push(next);
    }
  }

  private setCheck(check: Check): void {
    const { checks } = this.result;
    const others = checks.some(({ tool }) => tool === check.tool)
      ? checks.map((old) => (old.tool === check.tool ? check : old))
      : [...checks, check];
    this.update(check.tool === 'memcheck' ? { memcheck: check } : { checks: others });
  }

  fail(error: unknown): void {
    const { source, case: target, inference } = this.benchmark;
    const found = inference?.annotation ?? this.result.capture?.annotation;
    if (error instanceof AnnotationError && found !== undefined) {
      // Its text stands in no file.
      this.update({ status: 'failed', problem: { kind: 'launch', cause: error.message, remedy: '' } });
      return;
    }
    if (error instanceof AnnotationError) {
      const errors = target.errors.includes(error) ? target.errors : [error];
      const diagnostics = [
        ...errors.map((each) => annotationDiagnostic(each, source.file, source.lines)),
        ...this.result.diagnostics,
      ];
      const cause = `The annotation has an error on line ${source.lines.lineOf(error.span.start)}.`;
      this.update({
        status: 'failed',
        diagnostics,
        problem: { kind: 'input', cause, remedy: error.message },
      });
      return;
    }
    if (!(error instanceof Failure) && error instanceof Error)
      this.services.platform.log(`${error.stack ?? error.message}\n`);
    const problem = problemOf(error);
    this.update({ status: STATUS_OF[problem.kind] ?? 'failed', problem });
  }

  update(changes: Partial<Result>): void {
    const masked = this.secrets.inResult(changes);
    this.result = {
      ...this.result,
      ...masked,
      environment: { ...this.result.environment, ...masked.environment },
    };
  }

  private worded(): Result {
    const shown = withoutUnearnedVerdicts(blameGuess(this.result));
    return { ...shown, message: wordResult(shown).headline };
  }

  /** Words the result as it stands, and hands it out if it has changed. */
  publish(): Result {
    const result = this.worded();
    if (!isDeepStrictEqual(result, this.published)) this.request.onUpdate?.(result);
    this.published = result;
    return result;
  }
}
