import { setImmediate as nextTurn } from 'node:timers/promises';
import { isGpuFull } from '../../core/gpu/driverErrors';
import { problemOf, type Problem } from '../../core/result/failure';
import type { Check, Result } from '../../core/result/result';
import { axesOf } from '../../core/sweep/axes';
import { nextRankingStep } from '../../core/sweep/leading';
import { Progress } from '../../core/sweep/progress';
import { groupByProblem } from '../../core/sweep/ranking';
import type { Axis, Sweep, SweepHead } from '../../core/sweep/sweep';
import type { Benchmark } from '../backends/backend';
import { measure } from '../backends/measure';
import { isPrepared, prepare, type PrepareRequest } from '../backends/prepared';
import { Scope, type Services } from '../gpu/services';
import { latestPreparation, type Stages } from '../pipeline/assemble';
import { pendingChecks, runChecks } from '../pipeline/check';
import { keepRun } from '../pipeline/keep';
import { awakeMs } from '../system/awakeClock';
import { onlyWaits, type Conditions, type OnProgress, type ProgressCode } from '../system/conditions';
import { countEach, countWithinBudget, shareWriteBacks } from './counting';
import { GpuPool, PooledGpu } from './gpuPool';
import { listSweepPoints, type PointRecord } from './points';

export interface SweepRequest extends Omit<Conditions, 'onProgress' | 'inspectOnly'> {
  readonly benchmarks: readonly Benchmark[];
  /** Takes only the point that Benchmark would run, for each benchmark. */
  readonly firstPointsOnly?: boolean;
  /** With `firstPointsOnly`, each result is kept in the history, under the fingerprint at its benchmark's index. */
  readonly fingerprints?: readonly string[];
  /** `changed` has indices into the results. */
  readonly onUpdate?: (
    sweep: Sweep,
    changed: readonly number[],
    progress: string,
    code: ProgressCode,
  ) => void;
}

/** Points start compiling this many at a time, so that the event loop is not held up. */
const BUILD_STRIDE = 250;
/** How far compiling runs ahead of measuring, in strides. */
const STRIDES_AHEAD = 2;
const MEASURING_AGAIN = 'Measuring the fastest points again';

/** One try at measuring a point. The point has not changed until the sweep accepts the outputs. */
interface Attempt {
  readonly outputs: Pick<Stages, 'preparation' | 'measurement'>;
  /** What went wrong in this attempt, as opposed to an earlier stage. */
  readonly problem: Problem | undefined;
}

/** Compiles ahead, measures point after point, confirms and checks each problem's fastest point, and counts. */
export class SweepRun {
  private points: PointRecord[] = [];
  /** The points that have a result, each with its index in `results`. */
  private done = new Map<PointRecord, number>();
  private readonly results: Result[] = [];
  private readonly builds: Promise<void>[] = [];
  private readonly scope = new Scope();
  private readonly pool: GpuPool;
  private axes: Axis[] = [];
  private state: SweepHead['state'] = 'measuring';
  private planned = 0;
  private progress: Parameters<OnProgress> = ['Compiling', 'compiling'];
  private takenCount = 0;
  /** The points whose job ended while they were measured. */
  private readonly returned: PointRecord[] = [];
  /** The points that a further GPU could not run, as when another program has filled its memory. */
  private readonly refused: PointRecord[] = [];
  private problem: Problem | undefined;

  constructor(
    private readonly services: Services,
    private readonly request: SweepRequest,
  ) {
    this.pool = new GpuPool(new PooledGpu(services, request.settings.gpu));
  }

  /** It throws only when there are too many points. */
  async execute(): Promise<Sweep> {
    const { signal, firstPointsOnly, fingerprints = [] } = this.request;
    const request = this.requestOn(this.pool.first);
    const startMs = awakeMs();
    try {
      this.publish([]);
      this.points = await listSweepPoints(this.request, { ...request, onProgress: this.onProgress });
      this.planned = this.points.length;
      await this.measureAll();
      await Promise.all([this.pool.dispose(this.pool.living), this.scope.dispose()]);
      if (this.usableGpu()) await this.countAll(await this.rankAll(), startMs);
    } finally {
      await Promise.all([this.services.worker.release(), this.dispose()]);
      await Promise.all(this.builds);
      this.services.shared.scope.trim();
    }
    const changed = [...this.done].flatMap(([point, index]) => {
      if (point.result.roofline?.isCounting) point.add({ isCounting: false });
      return firstPointsOnly || point.result !== this.results[index] ? point : [];
    });
    const kept = firstPointsOnly ? [...this.done.keys()] : [];
    for (const point of kept)
      point.add(await keepRun(point.stages, fingerprints[this.points.indexOf(point)], request));
    this.state = signal?.aborted || this.problem ? 'cancelled' : 'finished';
    return this.publish(changed, '', 'checking');
  }

  /** Gives back the GPUs that it has taken besides the engine's own, and stops compiling ahead. */
  async dispose(): Promise<void> {
    await Promise.all([this.pool.dispose(), this.scope.dispose()]);
  }

  private readonly onProgress: OnProgress = (text, code) => void this.publish([], text, code);

  private requestOn({ services, ordinal }: PooledGpu): PrepareRequest {
    const { request, scope } = this;
    const settings = { ...request.settings, gpu: ordinal };
    return { ...request, services, settings, scope, role: 'point', onProgress: onlyWaits(this.onProgress) };
  }

  /** The GPU for the remaining work. Undefined once the sweep is cancelled, or all its jobs have ended. */
  private usableGpu(): PooledGpu | undefined {
    const { living, loss } = this.pool;
    if (this.request.signal?.aborted) return undefined;
    if (!living) this.problem = loss?.problem;
    return living;
  }

  private async measureAll(): Promise<void> {
    const { pool } = this;
    const { signal, settings, firstPointsOnly } = this.request;
    const progress = new Progress(() => performance.now());
    const handedOut = new AbortController();
    const more = firstPointsOnly ? 0 : Math.min(settings.jobs, this.points.length) - 1;
    const use = async (gpu: PooledGpu): Promise<void> => {
      await this.measureOn(gpu, progress, gpu !== pool.first);
      // Two sweeps could deadlock if each held one GPU's lock while it waited for another GPU.
      if (more > 0) await gpu.services.worker.release();
      // A job that is still queued is not waited for, unless this GPU was lost.
      if (!gpu.loss) handedOut.abort();
    };
    // Compiling opens the first GPU, whose model the others must match.
    await this.compileThrough(0);
    await Promise.all([
      use(pool.first),
      pool.addMore(more, signal ? AbortSignal.any([signal, handedOut.signal]) : handedOut.signal, use),
    ]);
    this.returned.push(...this.refused);
    for (let gpu; this.returned.length > 0 && (gpu = this.usableGpu());) await this.measureOn(gpu, progress);
    this.findAxes();
    if (more < 1) return;
    // The results are put in the order written, whichever GPU was quicker.
    const ordered = this.points.filter((point) => this.done.has(point));
    this.done = new Map();
    this.publish(ordered);
  }

  private async compileAhead(point: PointRecord): Promise<void> {
    const { benchmark, preparation } = point.stages;
    if (preparation) return;
    const request = this.requestOn(this.pool.first);
    if (benchmark.source.backend.compilesAtLaunch) void benchmark.compileAhead?.(request);
    else point.add({ preparation: await prepare(benchmark, request) });
  }

  private async compileThrough(index: number): Promise<void> {
    const { points, builds } = this;
    const wantedCount = Math.min(index + STRIDES_AHEAD * BUILD_STRIDE, points.length);
    while (builds.length < wantedCount && !this.request.signal?.aborted) {
      const next = points.slice(builds.length, builds.length + BUILD_STRIDE);
      builds.push(...next.map((point) => this.compileAhead(point)));
      await nextTurn();
    }
    await builds[index];
  }

  private async takePoint(): Promise<PointRecord | undefined> {
    if (this.returned.length > 0) return this.returned.shift();
    while (this.takenCount < this.points.length) {
      const index = this.takenCount++;
      await this.compileThrough(index);
      // Which axes set the problem shows as more points are compiled.
      if (Number.isInteger(Math.log2(index + 1))) this.findAxes();
      if (!this.points[index]?.stages.preparation?.isDropped) return this.points[index];
      this.planned--;
    }
    return undefined;
  }

  private findAxes(): void {
    const kept = this.points.filter(({ stages }) => !stages.preparation?.isDropped);
    this.axes = axesOf(kept.map(({ result }) => result));
  }

  /** Gives undefined if it was cancelled, or lost its job. */
  private async attempt(
    { stages }: PointRecord,
    gpu: PooledGpu,
    isBrief: boolean,
  ): Promise<Attempt | undefined> {
    const request = { ...this.requestOn(gpu), isBrief, seriesOn: gpu.seriesOn };
    const earlier = latestPreparation(stages);
    const preparation = earlier ?? (await prepare(stages.benchmark, request));
    const first = isPrepared(preparation) ? await measure(preparation, request) : undefined;
    await first?.released;
    const measurement = (await first?.prepared.confirmTime?.(first, request)) ?? first;
    const { failure } = measurement ?? preparation;
    const problem = failure === undefined ? undefined : problemOf(failure);
    const isNew = measurement !== undefined || !earlier;
    if (problem && (problem.kind === 'cancelled' || (isNew && gpu.loss))) return undefined;
    return { outputs: { preparation, measurement }, problem: isNew ? problem : undefined };
  }

  private async measureOn(gpu: PooledGpu, progress: Progress, mayRefuse = false): Promise<void> {
    const { signal, firstPointsOnly } = this.request;
    for (let point; (point = await this.takePoint());) {
      const attempt = await this.attempt(point, gpu, !firstPointsOnly && this.axes.length > 0);
      if (!attempt || (signal?.aborted && !attempt.outputs.measurement?.report.timing)) {
        if (gpu.loss) this.returned.push(point);
        return;
      }
      const { outputs, problem } = attempt;
      if (mayRefuse && problem && (problem.kind === 'machine' || isGpuFull(problem))) {
        this.pool.notes.add('Some points could not run on a further GPU, and went to the first.');
        this.refused.push(point);
        continue;
      }
      point.add(outputs);
      point.gpu = gpu;
      this.publish([point], progress.step('Point', this.done.size + 1, this.planned), 'timing');
    }
  }

  private async countAll(groups: readonly PointRecord[][], startMs: number): Promise<void> {
    const { settings, firstPointsOnly } = this.request;
    if (!firstPointsOnly) shareWriteBacks(groups);
    if (!settings.countWork) return;
    const counting = {
      groups,
      request: () => {
        const gpu = this.usableGpu();
        return gpu && this.requestOn(gpu);
      },
      onProgress: () => this.onProgress('Counting the work', 'checking'),
    };
    await this.pool.living?.services.worker.release();
    await (firstPointsOnly ? countEach(counting) : countWithinBudget(counting, awakeMs() - startMs));
  }

  /** Gives the points by the problem that they solve. */
  private async rankAll(): Promise<PointRecord[][]> {
    const done = [...this.done.keys()];
    this.state = 'checking';
    const groups = groupByProblem(this.results, this.axes).map((indices) =>
      indices.flatMap((i) => done[i] ?? []),
    );
    for (const [group, points] of groups.entries()) for (const point of points) point.place({ group });
    this.publish(done, MEASURING_AGAIN, 'timing');

    // Without axes each point is a benchmark of its own. It was measured in full, and it needs a verdict.
    const hasNoAxes = this.axes.length === 0;
    for (const point of done) point.isConfirmed = hasNoAxes;
    const toCheck: { first: PointRecord; group: PointRecord[] }[] = [];
    for (const group of groups) {
      const leader = await this.findLeader(group);
      for (const first of hasNoAxes ? group : [leader]) if (first) toCheck.push({ first, group });
    }
    if (!this.request.settings.memcheck) return groups;

    const progress = new Progress(() => performance.now());
    for (const [i, { first, group }] of toCheck.entries()) {
      const stage = progress.step('Memcheck', i + 1, toCheck.length);
      for (let point: PointRecord | undefined = first; point;) {
        const gpu = this.usableGpu();
        if (!gpu) return groups;
        const isFaulty = await this.check(point, gpu, stage);
        const leader = await this.findLeader(group);
        point = !hasNoAxes && isFaulty ? leader : undefined;
      }
    }
    return groups;
  }

  /** Says whether the sanitizer found errors. */
  private async check(point: PointRecord, gpu: PooledGpu, stage: string): Promise<boolean> {
    const show = (checks: Check[]): void => {
      point.add({ checks });
      this.publish([point], stage, 'checking');
    };
    await gpu.services.worker.release();
    const checks = await runChecks(point.stages, pendingChecks(this.request), this.requestOn(gpu), show);
    show(checks);
    return checks.some(({ verdict }) => verdict === 'errors');
  }

  /** Measures points again until the group's leader is known, and then ranks the group. */
  private async findLeader(group: readonly PointRecord[]): Promise<PointRecord | undefined> {
    for (;;) {
      const gpu = this.usableGpu();
      const ruling = nextRankingStep(group, gpu);
      if ('ranks' in ruling) {
        const changed = group.filter((point) => ruling.ranks.get(point) !== point.result.point?.rank);
        for (const point of changed) point.place({ rank: ruling.ranks.get(point) });
        if (changed.length > 0) this.publish(changed);
        return ruling.leader;
      }
      const { again: point, isBrief } = ruling;
      const attempt = gpu && (await this.attempt(point, gpu, isBrief));
      if (!attempt) continue;
      point.add(attempt.outputs);
      point.gpu = gpu;
      point.isConfirmed ||= !isBrief;
      this.publish([point], MEASURING_AGAIN, 'timing');
    }
  }

  /** Without `progress`, the last one is repeated. */
  private publish(changed: readonly PointRecord[], ...progress: Parameters<OnProgress> | []): Sweep {
    const { axes, planned, state, results, done, problem } = this;
    const indices = changed.map((point) => {
      const index = done.get(point) ?? done.size;
      done.set(point, index);
      results[index] = point.result;
      return index;
    });
    const notes = this.pool.notes.size > 0 ? [...this.pool.notes] : undefined;
    const sweep = { axes, planned, state, results, problem, notes };
    if (progress.length === 2) this.progress = progress;
    this.request.onUpdate?.(sweep, indices, ...this.progress);
    return sweep;
  }
}
