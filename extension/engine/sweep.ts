import { setImmediate as nextTurn } from 'node:timers/promises';
import { listPoints } from '../core/launch/points';
import { Failure, type Problem } from '../core/result/failure';
import type { Result } from '../core/result/result';
import { axesOf, nameAxes, placeOf } from '../core/sweep/axes';
import { Progress } from '../core/sweep/progress';
import { contendersOf, groupByProblem, isTie } from '../core/sweep/ranking';
import { MAX_POINTS, type Axis, type Sweep, type SweepHead } from '../core/sweep/sweep';
import { hasLaunch, isPythonSubject, wantsLaunch, type AnySubject } from './anySubject';
import { wantsCudaLaunch, withCudaLaunch } from './cudaLaunch';
import { CudaRun } from './cudaRun';
import { Lane, Lanes } from './lanes';
import { listPythonPoints } from './python/points';
import { PythonRun } from './python/run';
import type { PythonSubject } from './python/subject';
import type { Run } from './run';
import type { Shared } from './station';
import type { Subject } from './subject';
import { Workshop, type Conditions, type Services } from './workshop';

export interface SweepRequest extends Conditions {
  readonly subjects: readonly AnySubject[];
  /** Only the point that Benchmark would run, for each subject. */
  readonly firstPointsOnly?: boolean;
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
  private problem: Problem | undefined;
  private workshop: Promise<Workshop> | undefined;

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
      await this.plan();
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

  private async plan(): Promise<void> {
    const { subjects, firstPointsOnly, signal } = this.request;
    for (const subject of subjects) {
      if (signal?.aborted) return;
      if (firstPointsOnly || !(hasLaunch(subject) || wantsLaunch(subject)) || subject.case.errors.length > 0)
        this.runs.push(this.runOf(subject, {}));
      else
        this.runs = [
          ...this.runs,
          ...(await (isPythonSubject(subject) ? this.pythonRunsOf(subject) : this.runsOf(subject))),
        ];
      if (this.runs.length > MAX_POINTS)
        throw new Failure(
          'input',
          `A sweep may have ${MAX_POINTS} points at most.`,
          'Sweep fewer kernels or values.',
        );
    }
    this.planned = this.runs.length;
  }

  private async runsOf(given: Subject): Promise<Run[]> {
    let subject = given;
    try {
      const workshop = await this.openWorkshop();
      if (wantsCudaLaunch(subject))
        subject = await withCudaLaunch(this.services.host, subject, workshop, this.request);
      if (!subject.case.launch || subject.case.errors.length > 0) return [this.runOf(subject, {})];
      const unit = workshop.unitOf(subject.source, subject.kernel);
      const points = await listPoints(subject.case, workshop.target.limits, (questionnaire, macros) =>
        unit.compile(questionnaire, macros),
      );
      const names = nameAxes(subject.kernel, subject.case);
      const runs = new Map<string, Run>();
      for (const { point, evaluator } of points) {
        const at = placeOf(names, point, evaluator);
        // A value that is written twice is one point.
        const key = JSON.stringify(at);
        if (!runs.has(key)) runs.set(key, this.runOf({ ...subject, point }, at));
      }
      return [...runs.values()];
    } catch (error) {
      return [this.failedRun(subject, error)];
    }
  }

  private async pythonRunsOf(subject: PythonSubject): Promise<Run[]> {
    try {
      const onProgress = (stage: string): void => void this.publish([], stage);
      const points = await listPythonPoints(this.services, subject, { ...this.request, onProgress });
      return points.map((point) => this.runOf(point.subject, point.at));
    } catch (error) {
      return [this.failedRun(subject, error)];
    }
  }

  private failedRun(subject: AnySubject, error: unknown): Run {
    const run = this.runOf(subject, {});
    run.update({ inference: subject.inference });
    run.fail(error);
    return run;
  }

  private runOf(subject: AnySubject, at: NonNullable<Result['point']>['at']): Run {
    const { settings, folder, signal } = this.request;
    const run = isPythonSubject(subject)
      ? new PythonRun(this.services, { subject, settings, folder, signal }, false)
      : new CudaRun(this.services, { subject, settings, folder, signal }, () => this.openWorkshop());
    run.update({ point: { at } });
    return run;
  }

  private openWorkshop(): Promise<Workshop> {
    return (this.workshop ??= Workshop.open(this.services, this.request));
  }

  private async measureAll(): Promise<void> {
    const { lanes } = this;
    const { signal, settings, firstPointsOnly } = this.request;
    const progress = new Progress(() => performance.now());
    const handedOut = new AbortController();
    const use = async (lane: Lane): Promise<void> => {
      await this.measureOn(lane, progress);
      // A job that is still queued is not waited for, unless it is needed.
      if (!lane.loss) handedOut.abort();
    };
    const more = firstPointsOnly ? 0 : Math.min(settings.jobs, this.runs.length) - 1;
    // It is compiled for the first GPU, which has to be known before the others are held against it.
    await this.compileThrough(0);
    await Promise.all([
      use(lanes.first),
      lanes.addMore(more, signal ? AbortSignal.any([signal, handedOut.signal]) : handedOut.signal, use),
    ]);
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

  private async measureOn(lane: Lane, progress: Progress): Promise<void> {
    const { signal, firstPointsOnly } = this.request;
    for (let run; (run = await this.takePoint());) {
      const isDone = await this.time(run, lane, { isBrief: !firstPointsOnly && this.axes.length > 0 });
      if (!isDone || (signal?.aborted && !run.result.timing)) {
        if (lane.loss) this.returned.push(run);
        return;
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
        run = !isOnePoint && checked.result.memcheck.verdict === 'errors' ? leader : undefined;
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
