// Tunes a benchmark, and reports the points that it tries as a sweep.
import { AnnotationError } from '../../core/expression/errors';
import { cancelled, PlacedFailure, problemOf, type Problem } from '../../core/result/failure';
import { formatCount, formatTime } from '../../core/result/format';
import type { Result } from '../../core/result/result';
import { timeUs } from '../../core/sweep/points';
import type { Sweep } from '../../core/sweep/sweep';
import { sizeOf } from '../../core/tuning/space';
import type { Benchmark } from '../backends/backend';
import { logUnexpected } from '../backends/failures';
import type { PrepareRequest } from '../backends/prepared';
import { Scope, type Services } from '../gpu/services';
import { firstStages } from '../pipeline/assemble';
import { PointRecord } from '../sweep/points';
import type { SweepRequest } from '../sweep/sweep';
import { onlyWaits, type OnProgress } from '../system/conditions';
import { Allowance, type Budget } from './budget';
import {
  conditionsOf,
  hintsFor,
  keepTrials,
  readEarlierTrials,
  timedSoFar,
  type EarlierTrials,
} from './earlierTrials';
import { leadOf, triedAxes } from './leads';
import { openTuning, unusableStart, type Opening } from './opening';
import { ProblemTuning } from './problemTuning';

export interface TuningRequest extends Omit<SweepRequest, 'benchmarks' | 'firstPointsOnly' | 'fingerprints'> {
  readonly benchmark: Benchmark;
  /** The search ends when either is spent. With neither, both have their defaults. */
  readonly budget: Budget;
  readonly seed?: number | undefined;
  /** Whether to ignore what earlier tunings and runs have shown. */
  readonly isFresh?: boolean | undefined;
}

export class TuningRun {
  private readonly indices = new Map<PointRecord, number>();
  private readonly results: Result[] = [];
  private readonly tunings: ProblemTuning[] = [];
  private readonly request: PrepareRequest;
  private readonly allowance: Allowance;
  /** Ends the compiles that are still running ahead. */
  private readonly ending = new AbortController();
  /** It has its launch, once that is found. */
  private benchmark: Benchmark;
  private unreachedCount = 0;
  private opening: Opening | undefined;
  private earlier: EarlierTrials = { timed: [], promising: [] };
  private state: Sweep['state'] = 'measuring';
  private problem: Problem | undefined;

  constructor(
    services: Services,
    private readonly given: TuningRequest,
  ) {
    this.benchmark = given.benchmark;
    this.allowance = Allowance.of(given.budget);
    const signal = AbortSignal.any([this.ending.signal, ...(given.signal ? [given.signal] : [])]);
    const onProgress = onlyWaits((text, code) => void this.publish([], text, code));
    this.request = { ...given, services, signal, scope: new Scope(), role: 'point', onProgress };
  }

  /** It never throws. */
  async execute(): Promise<Sweep> {
    const { services } = this.request;
    this.publish([], 'Finding the axes', 'compiling');
    try {
      await this.tune();
    } catch (error) {
      logUnexpected(services.platform, error);
      if (!this.given.signal?.aborted) this.fail(error);
    }
    this.ending.abort();
    await Promise.all([services.worker.release(), this.opening?.trials.settled()]);
    services.shared.scope.trim();
    this.state = this.given.signal?.aborted || this.problem ? 'cancelled' : 'finished';
    return this.publish([], '', 'checking');
  }

  /** An error with a place in the file becomes a failed point, which shows it at its line. */
  private fail(failure: unknown): void {
    const { benchmark, request } = this;
    this.problem = problemOf(failure);
    if (!(failure instanceof AnnotationError || failure instanceof PlacedFailure)) return;
    const report = { inference: benchmark.inference };
    const preparation = { benchmark, report, failure, code: () => ({ sources: {} }) };
    const point = new PointRecord({ ...firstStages(benchmark, request), preparation, point: { at: {} } });
    this.problem = point.result.problem ?? this.problem;
    this.publish([point]);
  }

  private async tune(): Promise<void> {
    const { request, given, allowance } = this;
    const [error] = given.benchmark.case.errors;
    if (error) throw error;
    this.benchmark = await given.benchmark.findLaunch(request);
    // Until the axes are settled, the points are not shown, since they may lack the axes that get proposed.
    const onChange = (point: PointRecord): void => {
      if (this.opening) this.publish([point]);
    };
    const opening = await openTuning(this.benchmark, { request, allowance, onChange });
    const { benchmark, axes, trials, problems } = (this.opening = opening);
    this.benchmark = benchmark;
    this.publish([...trials.tried].map(({ point }) => point));
    const unusable = unusableStart(opening.start);
    if (unusable) throw unusable;

    const conditions = conditionsOf(opening, request);
    if (!given.isFresh) this.earlier = await readEarlierTrials(benchmark, conditions, request);
    try {
      for (const [i, problem] of problems.entries()) {
        const start = await trials.firstOf(problem);
        if (!start) continue;
        const isPaid = trials.tried.has(start) && (start === opening.start || !allowance.isOverdue);
        if (!isPaid && allowance.remaining(trials.tried.size) === 0) {
          this.unreachedCount = problems.length - i;
          break;
        }
        await trials.timeStart(start);
        const tuning = new ProblemTuning({
          ...{ axes, trials, problem, start, seed: given.seed ?? 0 },
          ...hintsFor(axes, problem, this.earlier, this.tunings),
          allowance: allowance.share(trials.tried.size, problems.length - i),
          signal: request.signal,
          onChange: () => void this.publish([]),
        });
        this.tunings.push(tuning);
        this.state = 'measuring';
        // Without a usable start, nothing could show that another point is right.
        if (!unusableStart(start)) await tuning.searchWithinBudget();
        this.state = 'checking';
        await tuning.chooseWinner();
        if (request.signal?.aborted) throw cancelled();
        this.placePoints(tuning, i);
      }
    } finally {
      await keepTrials(benchmark, conditions, timedSoFar(axes, this.earlier, this.tunings), request);
    }
  }

  private placePoints({ leader, timed, request: { start } }: ProblemTuning, group: number): void {
    const own = [start, ...timed].map(({ point }) => point).filter((point) => this.indices.has(point));
    for (const point of own) point.place({ group });
    leader?.point.place({ rank: leader.point.result.memcheck.verdict === 'clean' ? 'best' : 'fastest' });
    this.publish(own);
  }

  private progressText(): string {
    const leader = this.tunings.at(-1)?.leader;
    const best = leader ? `, best ${formatTime(timeUs(leader.point.result) ?? 0)}` : '';
    return this.state === 'checking'
      ? `Checking the finalists${best}`
      : `Point ${formatCount(this.results.length)}${best}`;
  }

  private publish(changed: readonly PointRecord[], ...progress: Parameters<OnProgress> | []): Sweep {
    const { results, state, problem, opening } = this;
    const proposed = [...(this.opening?.proposed ?? [])];
    const indices = changed.map((point) => {
      const index = this.indices.get(point) ?? this.indices.size;
      this.indices.set(point, index);
      results[index] = point.result;
      return index;
    });
    const combinations = this.opening ? sizeOf(this.opening.axes.values) : 0;
    const tuning = {
      combinations,
      earlierCount: this.earlier.timed.length,
      proposed,
      leads: opening ? this.tunings.map((each) => leadOf(each, opening, this.indices)) : [],
      unreachedCount: this.unreachedCount || undefined,
    };
    const planned =
      state === 'measuring'
        ? Math.max(Math.min(this.allowance.evaluations, combinations), results.length)
        : results.length;
    const sweep = {
      axes: opening ? triedAxes(opening, results) : [],
      planned,
      state,
      results,
      problem,
      tuning,
    };
    const [text, code] = progress.length === 2 ? progress : [this.progressText(), 'timing' as const];
    this.given.onUpdate?.(sweep, indices, text, code);
    return sweep;
  }
}
