// Tunes a benchmark, and reports the points that it tries as a sweep.
import { cancelled, problemOf, type Problem } from '../../core/result/failure';
import { formatCount, formatTime } from '../../core/result/format';
import type { Result } from '../../core/result/result';
import { timeUs } from '../../core/sweep/points';
import { MAX_POINTS, type Axis, type Sweep } from '../../core/sweep/sweep';
import { effectsOf } from '../../core/tuning/effects';
import { keyOf, sizeOf } from '../../core/tuning/space';
import type { Lead } from '../../core/tuning/tuning';
import type { Benchmark } from '../backends/backend';
import { logUnexpected } from '../backends/failures';
import type { PrepareRequest } from '../backends/prepared';
import { Scope, type Services } from '../gpu/services';
import type { PointRecord } from '../sweep/points';
import type { SweepRequest } from '../sweep/sweep';
import { awakeMs } from '../system/awakeClock';
import { onlyWaits, type OnProgress } from '../system/conditions';
import {
  conditionsOf,
  hintsFor,
  keepTrials,
  readEarlierTrials,
  timedSoFar,
  type EarlierTrials,
} from './earlierTrials';
import { openTuning, unusableStart, type Opening } from './opening';
import { ProblemTuning } from './problemTuning';

export interface Budget {
  readonly evaluations?: number | undefined;
  readonly seconds?: number | undefined;
}

export interface TuningRequest extends Omit<SweepRequest, 'benchmarks' | 'firstPointsOnly' | 'fingerprints'> {
  readonly benchmark: Benchmark;
  /** The search ends when either is spent. With neither, both have their defaults. */
  readonly budget: Budget;
  readonly seed?: number | undefined;
  /** Whether to ignore what earlier tunings and runs have shown. */
  readonly isFresh?: boolean | undefined;
}

const DEFAULT_BUDGET = { evaluations: 200, seconds: 60 };
/** The rest of the seconds is left for the finalists. */
const SEARCH_SHARE = 0.85;

export class TuningRun {
  private readonly indices = new Map<PointRecord, number>();
  private readonly results: Result[] = [];
  private readonly tunings: ProblemTuning[] = [];
  private readonly request: PrepareRequest;
  private readonly budget: Record<keyof Budget, number>;
  private readonly startMs = awakeMs();
  /** Ends the compiles that are still running ahead. */
  private readonly ending = new AbortController();
  private opening: Opening | undefined;
  private earlier: EarlierTrials = { timed: [], promising: [] };
  private state: Sweep['state'] = 'measuring';
  private problem: Problem | undefined;

  constructor(
    services: Services,
    private readonly given: TuningRequest,
  ) {
    const { evaluations, seconds } = given.budget;
    this.budget =
      (evaluations ?? seconds) === undefined
        ? DEFAULT_BUDGET
        : { evaluations: evaluations ?? MAX_POINTS, seconds: seconds ?? Infinity };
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
      if (!this.given.signal?.aborted) this.problem = problemOf(error);
    }
    this.ending.abort();
    await Promise.all([services.worker.release(), this.opening?.trials.settled()]);
    services.shared.scope.trim();
    this.state = this.given.signal?.aborted || this.problem ? 'cancelled' : 'finished';
    return this.publish([], '', 'checking');
  }

  private async tune(): Promise<void> {
    const { request, given } = this;
    // Until the axes are settled, the points are not shown, since they may lack the axes that get proposed.
    const opening = await openTuning(
      given.benchmark,
      request,
      (point) => this.opening && this.publish([point]),
    );
    const { benchmark, axes, trials, problems } = (this.opening = opening);
    this.publish([...trials.tried].map(({ point }) => point));
    const unusable = unusableStart(opening.start);
    if (unusable) throw unusable;

    const conditions = conditionsOf(opening, request);
    if (!given.isFresh) this.earlier = await readEarlierTrials(benchmark, conditions, request);
    try {
      for (const [i, problem] of problems.entries()) {
        const start = await trials.startOf(problem);
        if (!start) continue;
        const tuning = new ProblemTuning({
          ...{ axes, trials, problem, start, seed: given.seed ?? 0 },
          ...hintsFor(axes, problem, this.earlier, this.tunings),
          remaining: this.shareOfBudget(problems.length - i),
          onChange: () => void this.publish([]),
        });
        this.tunings.push(tuning);
        this.state = 'measuring';
        await tuning.searchWithinBudget();
        this.state = 'checking';
        await tuning.chooseWinner();
        if (request.signal?.aborted) throw cancelled();
        this.placePoints(tuning, i);
      }
    } finally {
      await keepTrials(benchmark, conditions, timedSoFar(axes, this.earlier, this.tunings), request);
    }
  }

  /** The problems that are left share what is left equally. The starts of the later ones need a point each. */
  private shareOfBudget(problemCount: number): () => number {
    const { evaluations, seconds } = this.budget;
    const nowMs = awakeMs();
    const deadlineMs = nowMs + (SEARCH_SHARE * (this.startMs + 1000 * seconds - nowMs)) / problemCount;
    const lastCount =
      this.results.length +
      Math.floor((evaluations - this.results.length - (problemCount - 1)) / problemCount);
    return () => {
      if (this.request.signal?.aborted) throw cancelled();
      return awakeMs() < deadlineMs ? lastCount - this.results.length : 0;
    };
  }

  private placePoints({ leader, times, request: { trials } }: ProblemTuning, group: number): void {
    const own = [...trials.tried]
      .filter(({ combination }) => times.has(keyOf(combination)))
      .map(({ point }) => point);
    for (const point of own) point.place({ group });
    leader?.point.place({ rank: leader.point.result.memcheck.verdict === 'clean' ? 'best' : 'fastest' });
    this.publish(own);
  }

  private leadOf({
    leader,
    isFinal,
    rejected,
    times,
    request: { axes, problem, start },
  }: ProblemTuning): Lead {
    const at = Object.entries(start.point.result.point?.at ?? {});
    const leaderUs = (leader && timeUs(leader.point.result)) ?? Infinity;
    return {
      problem: Object.fromEntries(at.filter((_, axis) => problem.has(axis))),
      start: this.indices.get(start.point) ?? 0,
      leader: leader && this.indices.get(leader.point),
      isFinal: isFinal && !this.given.signal?.aborted,
      rejectedCount: [...rejected.values()].filter((us) => us < leaderUs).length,
      effects: leader && isFinal ? effectsOf(axes.names, leader.combination, [...times.values()]) : [],
    };
  }

  private shownAxes(): Axis[] {
    return (this.opening?.axes.names ?? []).map((name, axis) => {
      const order = this.opening?.axes.values[axis] ?? [];
      const tried = new Set(this.results.flatMap(({ point }) => point?.at[name] ?? []));
      const values = [...tried].sort((a, b) => order.indexOf(a) - order.indexOf(b));
      return { name, values, setsProblem: this.opening?.problems[0]?.has(axis) ?? false };
    });
  }

  private progressText(): string {
    const leader = this.tunings.at(-1)?.leader;
    const best = leader ? `, best ${formatTime(timeUs(leader.point.result) ?? 0)}` : '';
    return this.state === 'checking'
      ? `Checking the finalists${best}`
      : `Point ${formatCount(this.results.length)}${best}`;
  }

  private publish(changed: readonly PointRecord[], ...progress: Parameters<OnProgress> | []): Sweep {
    const { results, state, problem } = this;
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
      leads: this.tunings.map((each) => this.leadOf(each)),
    };
    const planned =
      state === 'measuring'
        ? Math.max(Math.min(this.budget.evaluations, combinations), results.length)
        : results.length;
    const sweep = { axes: this.shownAxes(), planned, state, results, problem, tuning };
    const [text, code] = progress.length === 2 ? progress : [this.progressText(), 'timing' as const];
    this.given.onUpdate?.(sweep, indices, text, code);
    return sweep;
  }
}
