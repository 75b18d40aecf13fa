import { listPoints } from '../../core/launch/points';
import { Failure } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { isSecretVariable, MASK } from '../../core/result/secrets';
import { nameAxes, placeOf } from '../../core/sweep/axes';
import { MAX_POINTS } from '../../core/sweep/sweep';
import { hasLaunch, isPythonSubject, wantsLaunch, type Benchmark } from '../backends/anySubject';
import { wantsCudaLaunch, withCudaLaunch } from '../backends/cuda/launch/finding';
import { CudaRun } from '../backends/cuda/run';
import { listPythonPoints } from '../backends/python/points';
import { PythonRun } from '../backends/python/run';
import type { PythonBenchmark } from '../backends/python/benchmark';
import type { Run } from '../pipeline/run';
import type { CudaBenchmark } from '../backends/cuda/benchmark';
import { CudaBuildContext, type Conditions, type Services } from '../backends/cuda/buildContext';

type Place = NonNullable<Result['point']>['at'];

export interface PointsRequest extends Conditions {
  readonly benchmarks: readonly Benchmark[];
  /** Only the point that Benchmark would run, for each subject. */
  readonly firstPointsOnly?: boolean;
}

/** Makes a run of each point of a sweep. Those in CUDA share one workshop. */
export class SweepPoints {
  private readonly secrets: Place[string][] = [];
  private context: Promise<CudaBuildContext> | undefined;

  constructor(
    private readonly services: Services,
    private readonly request: PointsRequest & { readonly onProgress: (stage: string) => void },
  ) {}

  /** It throws only when there are too many. */
  async list(): Promise<Run[]> {
    let runs: Run[] = [];
    const { benchmarks, firstPointsOnly, signal } = this.request;
    for (const benchmark of benchmarks) {
      if (signal?.aborted) break;
      if (firstPointsOnly || !(hasLaunch(benchmark) || wantsLaunch(benchmark)) || benchmark.case.errors.length > 0)
        runs.push(this.runOf(benchmark, {}));
      else
        runs = [
          ...runs,
          ...(await (isPythonSubject(benchmark) ? this.pythonRunsOf(benchmark) : this.runsOf(benchmark))),
        ];
      if (runs.length > MAX_POINTS)
        throw new Failure(
          'input',
          `A sweep may have ${MAX_POINTS} points at most.`,
          'Sweep fewer kernels or values.',
        );
    }
    return runs;
  }

  private async runsOf(given: CudaBenchmark): Promise<Run[]> {
    let benchmark = given;
    try {
      const context = await this.openContext();
      if (wantsCudaLaunch(benchmark))
        benchmark = await withCudaLaunch(this.services.platform, benchmark, context, this.request);
      if (!benchmark.case.launch || benchmark.case.errors.length > 0) return [this.runOf(benchmark, {})];
      const unit = context.unitOf(benchmark.source, benchmark.kernel);
      const points = await listPoints(benchmark.case, context.target.limits, (questionnaire, macros) =>
        unit.compile(questionnaire, macros),
      );
      const names = nameAxes(benchmark.kernel, benchmark.case);
      const runs = new Map<string, Run>();
      for (const { point, evaluator } of points) {
        const at = placeOf(names, point, evaluator);
        // A value that is written twice is one point.
        const key = JSON.stringify(at);
        if (!runs.has(key)) runs.set(key, this.runOf({ ...benchmark, point }, at));
      }
      return [...runs.values()];
    } catch (error) {
      return [this.failedRun(benchmark, error)];
    }
  }

  private async pythonRunsOf(benchmark: PythonBenchmark): Promise<Run[]> {
    try {
      const points = await listPythonPoints(this.services, benchmark, this.request);
      return points.map((point) => this.runOf(point.benchmark, point.at));
    } catch (error) {
      return [this.failedRun(benchmark, error)];
    }
  }

  private failedRun(benchmark: Benchmark, error: unknown): Run {
    const run = this.runOf(benchmark, {});
    run.update({ inference: benchmark.inference });
    run.fail(error);
    return run;
  }

  private runOf(benchmark: Benchmark, at: Place): Run {
    const { settings, folder, signal } = this.request;
    const run = isPythonSubject(benchmark)
      ? new PythonRun(this.services, { benchmark, settings, folder, signal }, false)
      : new CudaRun(this.services, { benchmark, settings, folder, signal }, () => this.openContext());
    run.update({ point: { at: this.withoutSecrets(at) } });
    return run;
  }

  /** Each secret value gets a number, so that its points stay apart. */
  private withoutSecrets(at: Place): Place {
    const shown = Object.entries(at).map(([name, value]): [string, Place[string]] => {
      if (!isSecretVariable(name, value)) return [name, value];
      if (!this.secrets.includes(value)) this.secrets.push(value);
      return [name, `${MASK} ${this.secrets.indexOf(value) + 1}`];
    });
    return Object.fromEntries(shown);
  }

  private openContext(): Promise<CudaBuildContext> {
    return (this.context ??= CudaBuildContext.open(this.services, this.request));
  }
}
