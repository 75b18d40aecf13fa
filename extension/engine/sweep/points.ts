import { listPoints } from '../../core/launch/points';
import { Failure } from '../../core/result/failure';
import type { Result } from '../../core/result/result';
import { isSecretVariable, MASK } from '../../core/result/secrets';
import { nameAxes, placeOf } from '../../core/sweep/axes';
import { MAX_POINTS } from '../../core/sweep/sweep';
import { hasLaunch, isPythonSubject, wantsLaunch, type AnySubject } from '../backends/anySubject';
import { wantsCudaLaunch, withCudaLaunch } from '../backends/cuda/launch/finding';
import { CudaRun } from '../backends/cuda/run';
import { listPythonPoints } from '../backends/python/points';
import { PythonRun } from '../backends/python/run';
import type { PythonSubject } from '../backends/python/subject';
import type { Run } from '../pipeline/run';
import type { Subject } from '../backends/cuda/subject';
import { Workshop, type Conditions, type Services } from '../backends/cuda/buildContext';

type Place = NonNullable<Result['point']>['at'];

export interface PointsRequest extends Conditions {
  readonly subjects: readonly AnySubject[];
  /** Only the point that Benchmark would run, for each subject. */
  readonly firstPointsOnly?: boolean;
}

/** Makes a run of each point of a sweep. Those in CUDA share one workshop. */
export class SweepPoints {
  private readonly secrets: Place[string][] = [];
  private workshop: Promise<Workshop> | undefined;

  constructor(
    private readonly services: Services,
    private readonly request: PointsRequest & { readonly onProgress: (stage: string) => void },
  ) {}

  /** It throws only when there are too many. */
  async list(): Promise<Run[]> {
    let runs: Run[] = [];
    const { subjects, firstPointsOnly, signal } = this.request;
    for (const subject of subjects) {
      if (signal?.aborted) break;
      if (firstPointsOnly || !(hasLaunch(subject) || wantsLaunch(subject)) || subject.case.errors.length > 0)
        runs.push(this.runOf(subject, {}));
      else
        runs = [
          ...runs,
          ...(await (isPythonSubject(subject) ? this.pythonRunsOf(subject) : this.runsOf(subject))),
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
      const points = await listPythonPoints(this.services, subject, this.request);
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

  private runOf(subject: AnySubject, at: Place): Run {
    const { settings, folder, signal } = this.request;
    const run = isPythonSubject(subject)
      ? new PythonRun(this.services, { subject, settings, folder, signal }, false)
      : new CudaRun(this.services, { subject, settings, folder, signal }, () => this.openWorkshop());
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

  private openWorkshop(): Promise<Workshop> {
    return (this.workshop ??= Workshop.open(this.services, this.request));
  }
}
