import { setImmediate as nextTurn } from 'node:timers/promises';
import { isGpuFull } from '../../core/gpu/driverErrors';
import type { Problem } from '../../core/result/failure';
import { checksOf, type Result } from '../../core/result/result';
import { axesOf } from '../../core/sweep/axes';
import { Progress } from '../../core/sweep/progress';
import { contendersOf, groupByProblem, isTie } from '../../core/sweep/ranking';
import type { Axis, Sweep, SweepHead } from '../../core/sweep/sweep';
import { Lane, Lanes } from './gpuPool';
import { PythonRun } from '../backends/python/run';
import type { Run } from '../pipeline/run';
import type { Shared } from '../gpu/station';
import { SweepPoints, type PointsRequest } from './points';
import type { Services } from '../backends/cuda/buildContext';

export interface SweepRequest extends PointsRequest {
  /** With `firstPointsOnly`, each is kept in the history, under the fingerprint at its subject's index. */
  readonly fingerprints?: readonly string[];
  /** `changed` are indices into the results. */
  readonly onUpdate?: (sweep: Sweep, changed: readonly number[], progress: string) => void;
}

/** Points start compiling this many at a time, so that the event loop is not held up. */
const BUILD_STRIDE = 250;
/** How far compiling runs ahead of measuring, in strides. */
const STRIDES_AHEAD = 2;
/** Two GPUs of one model may differ by this, so nearer rivals are ranked on the same one. */
const GPU_SPREAD = 0.05;

/** Compiles ahead, measures point after point, then takes a second look at each problem's fastest. */
export class SweepRun {
  private runs: Run[] = [];
  /** Those that have a result, in order. */
  private readonly done: Run[] = [];
  private readonly results: Result[] = [];
  private readonly indices = new Map<Run, number>();
  private readonly builds: Promise<void>[] = [];
  private axes: Axis[] = [];
  private state: SweepHead['state'] = 'measuring';
  private planned = 0;
  private lastProgress = '';
  private readonly lanes: Lanes;
  private readonly timedOn = new Map<Run, Lane>();
  /** How many points have been handed out, and those that came back from a job that ended. */
  private taken = 0;
  private readonly returned: Run[] = [];
  /** Those that a further GPU could not run, such as one that another program has filled. */
  private readonly refused: Run[] = [];
  private problem: Problem | undefined;

  constructor(
    shared: Shared,
    private readonly services: Services,
    private readonly request: SweepRequest,
  ) {
    this.lanes = new Lanes(shared, new Lane(services, request.settings.gpu), request.settings);
  }

  /** It throws only when there are too many points. */
  async execute(): Promise<Sweep> {
    const { signal } = this.request;
    try {
      this.publish([], 'Compiling');
      const onProgress = (stage: string): void => void this.publish([], stage);
      this.runs = await new SweepPoints(this.services, { ...this.request, onProgress }).list();
      this.planned = this.runs.length;
      await this.measureAll();
      await this.lanes.dispose(this.lanes.living);
      if (this.judge()) await this.checkAll();
    } finally {
      await Promise.all([this.services.worker.release(), this.dispose()]);
      await Promise.all(this.builds);
      this.services.compiler.trim();
    }
    const { firstPointsOnly, fingerprints = [] } = this.request;
    for (const run of firstPointsOnly ? this.done : []) await run.keep(fingerprints[this.runs.indexOf(run)]);
    this.state = signal?.aborted || this.problem ? 'cancelled' : 'finished';
    return this.publish(firstPointsOnly ? this.done : [], '');
  }

  /** Gives back the GPUs that it has taken besides the engine's own. */
  dispose(): Promise<void> {
    return this.lanes.dispose();
  }

  /** Where the rest is measured. Undefined once it is cancelled, or all its jobs have ended. */
  private judge(): Lane | undefined {
    const { living, loss } = this.lanes;
    if (this.request.signal?.aborted) return undefined;
    if (!living) this.problem = loss?.problem;
    return living;
  }

  private async measureAll(): Promise<void> {
    const { lanes } = this;
    const { signal, settings, firstPointsOnly } = this.request;
    const progress = new Progress(() => performance.now());
    const handedOut = new AbortController();
    const more = firstPointsOnly ? 0 : Math.min(settings.jobs, this.runs.length) - 1;
    const use = async (lane: Lane): Promise<void> => {
      await this.measureOn(lane, progress, lane !== lanes.first);
      // Held while another of its GPUs is waited for, the lock could leave two sweeps waiting for each other.
      if (more > 0) await lane.services.worker.release();
      // A job that is still queued is not waited for, unless it is needed.
      if (!lane.loss) handedOut.abort();
    };
    // It is compiled for the first GPU, which has to be known before the others are held against it.
    await this.compileThrough(0);
    await Promise.all([
      use(lanes.first),
      lanes.addMore(more, signal ? AbortSignal.any([signal, handedOut.signal]) : handedOut.signal, use),
    ]);
    this.returned.push(...this.refused);
    for (let lane; this.returned.length > 0 && (lane = this.judge());) await this.measureOn(lane, progress);
    this.findAxes();
    if (more < 1) return;
    // In the order written, whichever GPU was quicker.
    const order = new Map(this.runs.map((run, i) => [run, i]));
    this.done.sort((a, b) => (order.get(a) ?? 0) - (order.get(b) ?? 0));
    this.indices.clear();
    this.publish(this.done);
  }

  private async compileThrough(index: number): Promise<void> {
    const { runs, builds } = this;
    while (
      builds.length < Math.min(index + STRIDES_AHEAD * BUILD_STRIDE, runs.length) &&
      !this.request.signal?.aborted
    ) {
      for (const next of runs.slice(builds.length, builds.length + BUILD_STRIDE)) builds.push(next.compile());
      await nextTurn();
    }
    await builds[index];
  }

  private async takePoint(): Promise<Run | undefined> {
    if (this.returned.length > 0) return this.returned.shift();
    while (this.taken < this.runs.length) {
      const index = this.taken++;
      await this.compileThrough(index);
      // Which axes set the problem shows as more points are compiled.
      if (Number.isInteger(Math.log2(index + 1))) this.findAxes();
      if (!this.runs[index]?.isDropped) return this.runs[index];
      this.planned--;
    }
    return undefined;
  }

  private async measureOn(lane: Lane, progress: Progress, mayRefuse = false): Promise<void> {
    const { signal, firstPointsOnly } = this.request;
    for (let run; (run = await this.takePoint());) {
      const before = run.result;
      const isDone = await this.time(run, lane, { isBrief: !firstPointsOnly && this.axes.length > 0 });
      if (!isDone || (signal?.aborted && !run.result.timing)) {
        if (lane.loss) this.returned.push(run);
        return;
      }
      const { problem } = run.result;
      if (mayRefuse && problem && !before.problem && (problem.kind === 'machine' || isGpuFull(problem))) {
        this.lanes.notes.add('Some points could not run on a further GPU, and went to the first.');
        run.result = before;
        this.refused.push(run);
        continue;
      }
      this.done.push(run);
      this.publish([run], progress.step('Point', this.done.length, this.planned));
    }
  }

  private findAxes(): void {
    this.axes = axesOf(this.runs.filter(({ isDropped }) => !isDropped).map(({ result }) => result));
  }

  /** Says whether it came to an end. One that is cancelled, or loses its job, stays as it was. */
  private async time(run: Run, lane: Lane, { isBrief }: { isBrief: boolean }): Promise<boolean> {
    const before = run.result;
    run.moveTo(lane.services, lane.ordinal);
    // The worker keeps the GPU's lock between points.
    if (run instanceof PythonRun) await lane.services.worker.release();
    await run.time({
      isBrief,
      seriesOn: (worker) => lane.seriesOn(worker),
      onWait: (stage) => this.publish([], stage),
    });
    const { problem } = run.result;
    const isCutShort =
      problem?.kind === 'cancelled' || (lane.loss !== undefined && problem !== before.problem);
    if (isCutShort) run.result = before;
    else this.timedOn.set(run, lane);
    return !isCutShort;
  }

  private async checkAll(): Promise<void> {
    const { signal, settings } = this.request;
    this.state = 'checking';
    const groups = groupByProblem(this.results, this.axes).map((indices) =>
      indices.flatMap((index) => this.done[index] ?? []),
    );
    groups.forEach((runs, group) => {
      for (const run of runs) run.update({ point: { at: {}, ...run.result.point, group } });
    });
    this.publish(this.done, 'Measuring the fastest points again');

    // In the one-point case each was measured in full, and each is a benchmark that is owed a verdict.
    const isOnePoint = this.axes.length === 0;
    const confirmed = new Set(isOnePoint ? this.done : []);
    const leaders: (Run | undefined)[] = [];
    for (const group of groups) leaders.push(await this.findLeader(group, confirmed));
    if (!settings.memcheck) return;

    const progress = new Progress(() => performance.now());
    const toCheck = groups.flatMap((group, i) =>
      (isOnePoint ? group : [leaders[i]]).flatMap((run) => (run ? [{ run, group }] : [])),
    );
    for (const [i, { run: first, group }] of toCheck.entries()) {
      const stage = progress.step('Memcheck', i + 1, toCheck.length);
      for (let run: Run | undefined = first; run;) {
        const lane = this.judge();
        if (!lane) return;
        await lane.services.worker.release();
        const checked: Run = run;
        checked.moveTo(lane.services, lane.ordinal);
        await checked.check(signal, () => this.publish([checked], stage));
        this.publish([checked], stage);
        const leader = await this.findLeader(group, confirmed);
        const isFaulty = checksOf(checked.result).some(({ verdict }) => verdict === 'errors');
        run = !isOnePoint && isFaulty ? leader : undefined;
      }
    }
  }

  /** The fastest of many is partly lucky, so it leads only if a second measurement keeps it there. */
  private async findLeader(group: readonly Run[], confirmed: Set<Run>): Promise<Run | undefined> {
    const runOf = new Map<Result, Run>();
    for (;;) {
      for (const run of group) runOf.set(run.result, run);
      const contenders = contendersOf(group.map(({ result }) => result)).flatMap(
        (result) => runOf.get(result) ?? [],
      );
      const [fastest] = contenders;
      if (group.length === 1) return fastest;
      const leader =
        fastest && contenders.find((run) => confirmed.has(run) && isTie(run.result, fastest.result));
      const lane = this.judge();
      const nearUs = (1 + GPU_SPREAD) * (fastest?.result.timing?.medianUs ?? 0);
      const abroad = contenders.find(
        (run) =>
          this.timedOn.get(run) !== (lane ?? this.timedOn.get(leader ?? run)) &&
          (run.result.timing?.medianUs ?? 0) <= nearUs,
      );
      const next = abroad ?? (leader ? undefined : fastest);
      if (!next || !lane) {
        this.rank(group, abroad ? undefined : leader, contenders);
        return abroad ? undefined : leader;
      }
      const isBrief = next !== fastest;
      if ((await this.time(next, lane, { isBrief })) && !isBrief) confirmed.add(next);
      this.publish([next], 'Measuring the fastest points again');
    }
  }

  private rank(group: readonly Run[], leader: Run | undefined, contenders: readonly Run[]): void {
    const changed = group.filter((run) => {
      const { point = { at: {} }, memcheck } = run.result;
      const isTied = leader !== undefined && contenders.includes(run) && isTie(run.result, leader.result);
      const lead = memcheck.verdict === 'clean' ? 'best' : 'fastest';
      const rank = run === leader ? lead : isTied ? 'tie' : undefined;
      if (rank !== point.rank) run.update({ point: { ...point, rank } });
      return rank !== point.rank;
    });
    if (changed.length > 0) this.publish(changed);
  }

  private publish(changed: readonly Run[], progress = this.lastProgress): Sweep {
    const { axes, planned, state, results, indices } = this;
    const changedIndices = changed.map((run) => {
      const index = indices.get(run) ?? indices.size;
      indices.set(run, index);
      results[index] = run.publish();
      return index;
    });
    const sweep = {
      axes,
      planned,
      state,
      results,
      problem: this.problem,
      notes: this.lanes.notes.size > 0 ? [...this.lanes.notes] : undefined,
    };
    this.request.onUpdate?.(sweep, changedIndices, (this.lastProgress = progress));
    return sweep;
  }
}
