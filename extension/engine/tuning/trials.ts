// Compiles, times, compares and checks the points of one tuning.
import { cancelled, problemOf } from '../../core/result/failure';
import type { Baseline, Check } from '../../core/result/result';
import { flawOf } from '../../core/result/wording';
import { keyOf, type Combination } from '../../core/tuning/space';
import { measure, type MeasureRequest } from '../backends/measure';
import { isPrepared, prepare, type PrepareRequest } from '../backends/prepared';
import { firstStages, latestPreparation } from '../pipeline/assemble';
import { pendingChecks, runChecks } from '../pipeline/check';
import { judged } from '../pipeline/compare/judging';
import { PooledGpu } from '../sweep/gpuPool';
import { PointRecord } from '../sweep/points';
import type { Axes } from './axes';

export interface Trial {
  readonly combination: Combination;
  readonly point: PointRecord;
  /** Settles once its code is compiled, as far as that can be done ahead. */
  readonly compiled: Promise<void>;
}

export interface Effort extends Pick<MeasureRequest, 'isBrief' | 'slowAboveUs'> {
  readonly withReference: boolean;
}

export class Trials {
  /** The trials that have been timed or have failed, in that order. */
  readonly tried = new Set<Trial>();
  private readonly known = new Map<string, Trial>();
  private readonly gpu: PooledGpu;

  /** `onChange` is called whenever a point's result has changed, from its first time on. */
  constructor(
    private readonly axes: Axes,
    private readonly request: PrepareRequest,
    private readonly onChange: (point: PointRecord) => void,
  ) {
    this.gpu = new PooledGpu(request.services, request.settings.gpu);
  }

  /** Gives a combination's trial, and starts to compile it. Undefined if `where` drops it. */
  async begin(combination: Combination): Promise<Trial | undefined> {
    const known = this.known.get(keyOf(combination));
    if (known) return known;
    const [found] = await this.axes.pointsAt([combination]);
    if (!found?.isKept) return undefined;
    const { benchmark, at } = found;
    const request = { ...this.request, role: 'baseline' } as const;
    const point = new PointRecord({ ...firstStages(benchmark, request), point: { at }, isCounting: false });
    let compiled = Promise.resolve();
    if (benchmark.source.backend.compilesAtLaunch) void benchmark.compileAhead?.(request);
    else compiled = prepare(benchmark, request).then((preparation) => point.add({ preparation }));
    const trial = { combination, point, compiled };
    this.known.set(keyOf(combination), trial);
    return trial;
  }

  /** A problem's first point, which is the one that Benchmark runs. Undefined if `where` drops all its points. */
  async firstOf(problem: ReadonlyMap<number, number>): Promise<Trial | undefined> {
    for await (const combination of this.axes.kept(problem)) {
      const trial = await this.begin(combination);
      await trial?.compiled;
      if (this.request.signal?.aborted) throw cancelled();
      if (trial && !trial.point.stages.preparation?.isDropped) return trial;
    }
    return undefined;
  }

  /** Measures a start in full, unless that has been done. */
  async timeStart(start: Trial): Promise<void> {
    if (!start.point.isConfirmed) await this.time(start, { withReference: true });
    start.point.isConfirmed = true;
  }

  /** Waits for the compiles that were begun for points which were never timed. */
  async settled(): Promise<void> {
    await Promise.all([...this.known.values()].map(({ compiled }) => compiled));
  }

  /** It throws only if the tuning was cancelled. */
  async time(trial: Trial, { withReference, ...effort }: Effort): Promise<void> {
    const { point, compiled } = trial;
    await compiled;
    const { benchmark, preparation: earlier } = point.stages;
    const request = {
      ...this.request,
      ...effort,
      role: withReference ? 'point' : 'baseline',
      seriesOn: this.gpu.seriesOn,
    } as const;
    if (benchmark.source.backend.compilesAtLaunch) await request.services.worker.release();
    const preparation = earlier && !withReference ? earlier : await prepare(benchmark, request);
    const first = isPrepared(preparation) ? await measure(preparation, request) : undefined;
    await first?.released;
    const measurement = (await first?.prepared.confirmTime?.(first, request)) ?? first;
    const { failure } = measurement ?? preparation;
    if (failure !== undefined && problemOf(failure).kind === 'cancelled') throw cancelled();
    point.add({ preparation, measurement, baseline: undefined });
    if (preparation.isDropped) return;
    this.tried.add(trial);
    this.onChange(point);
  }

  /**
   * Times a point and the start in alternation, and compares their outputs. The answer becomes its `baseline`.
   * Two right points may round differently, so a match with the reference stands, unless `ignoresReference`.
   */
  async compare({ point }: Trial, start: Trial, ignoresReference: boolean): Promise<Baseline> {
    const [prepared, other] = [point, start.point].map(({ stages }) => latestPreparation(stages));
    const { result, stages } = point;
    let baseline: Baseline = {
      kind: 'kernel',
      name: 'the start',
      verdict: 'unclear',
      changes: [],
      diff: [],
      notes: [],
    };
    try {
      await this.request.services.worker.release();
      const alternation =
        prepared && isPrepared(prepared) && other
          ? await prepared.alternate?.(
              { result: start.point.result, code: other.code(), isKept: false, notes: [] },
              { ...this.request, prepared, result },
            )
          : undefined;
      const output = result.output.verdict === 'match' && !ignoresReference ? undefined : alternation?.output;
      if (alternation) baseline = { ...baseline, ...judged({ ...alternation, output }, true) };
      const { measurement } = stages;
      if (output?.verdict === 'mismatch' && measurement && !flawOf(result))
        point.add({ measurement: { ...measurement, report: { ...measurement.report, output } } });
    } catch (error) {
      if (problemOf(error).kind === 'cancelled') throw error;
      baseline = { ...baseline, problem: problemOf(error) };
    }
    point.add({ baseline });
    this.onChange(point);
    return baseline;
  }

  /** Runs memcheck, and racecheck after it if the kernel uses shared memory. */
  async check({ point }: Trial): Promise<void> {
    const show = (checks: Check[]): void => {
      point.add({ checks });
      this.onChange(point);
    };
    await this.request.services.worker.release();
    show(await runChecks(point.stages, pendingChecks(this.request), this.request, show));
  }
}
