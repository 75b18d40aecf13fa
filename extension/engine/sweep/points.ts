import { groupBy } from '../../core/aggregation';
import { Failure } from '../../core/result/failure';
import type { Result, Variable } from '../../core/result/result';
import { isSecretVariable, MASK } from '../../core/result/secrets';
import { MAX_POINTS } from '../../core/sweep/sweep';
import type { Benchmark, SweepPoint } from '../backends/backend';
import { logUnexpected } from '../backends/failures';
import type { PrepareRequest } from '../backends/prepared';
import { assemble, firstStages, type Stages } from '../pipeline/assemble';
import type { PooledGpu } from './gpuPool';
import { SampleFile } from './sampleFile';
import type { SweepRequest } from './sweep';

/** Assembling copies each timing with its samples. The result takes the measurement's own timings instead. */
function withTimingsOf({ measurement }: Stages, result: Result): Result {
  const { timing, reference } = measurement?.report ?? {};
  if (timing && result.timing) result.timing = timing;
  if (reference?.timing && result.reference?.timing) result.reference.timing = reference.timing;
  return result;
}

/** A point of a sweep: the latest outputs of its stages, and the result that they give. */
export class PointRecord {
  /** The GPU that took its latest measurement. */
  gpu: PooledGpu | undefined;
  /** Whether it has been measured in full. */
  isConfirmed = false;
  private assembled: Result | undefined;

  constructor(
    private current: Stages,
    private readonly samples?: SampleFile,
  ) {}

  get stages(): Stages {
    return this.current;
  }

  get result(): Result {
    return (this.assembled ??= withTimingsOf(this.current, assemble(this.current)));
  }

  add(outputs: Partial<Stages>): void {
    const { timing, reference } = outputs.measurement?.report ?? {};
    for (const each of [timing, reference?.timing]) if (each) this.samples?.moveOut(each);
    this.current = { ...this.current, ...outputs };
    this.assembled = undefined;
  }

  /** Sets its group or its rank. The rest of the result does not depend on them, and is not assembled again. */
  place(changes: Partial<NonNullable<Result['point']>>): void {
    const point = { at: {}, ...this.current.point, ...changes };
    this.current = { ...this.current, point };
    this.assembled &&= { ...this.assembled, point };
  }
}

/** Each secret value is replaced by a number, so that its points stay apart. */
function withoutSecrets(at: SweepPoint['at'], secrets: Variable[]): SweepPoint['at'] {
  const shown = Object.entries(at).map(([name, value]): [string, Variable] => {
    if (!isSecretVariable(name, value)) return [name, value];
    if (!secrets.includes(value)) secrets.push(value);
    return [name, `${MASK} ${secrets.indexOf(value) + 1}`];
  });
  return Object.fromEntries(shown);
}

/** If the points cannot be listed, there is one point with the reason. */
async function pointsOf(
  given: Benchmark,
  request: PrepareRequest,
): Promise<(SweepPoint & Pick<Stages, 'preparation'>)[]> {
  const { hasLaunch, wantsLaunch } = given.abilities();
  if (!(hasLaunch || wantsLaunch) || given.case.errors.length > 0) return [{ benchmark: given, at: {} }];
  let benchmark = given;
  try {
    benchmark = await given.findLaunch(request);
    const points = await benchmark.listPoints(request);
    // A value that is written twice gives one point.
    return [...groupBy(points, ({ at }) => JSON.stringify(at)).values()].flatMap(([first]) => first ?? []);
  } catch (failure) {
    logUnexpected(request.services.platform, failure);
    const report = { inference: benchmark.inference };
    return [
      { benchmark, at: {}, preparation: { benchmark, report, failure, code: () => ({ sources: {} }) } },
    ];
  }
}

/** It throws only when there are too many points. */
export async function listSweepPoints(
  { benchmarks, firstPointsOnly, signal }: SweepRequest,
  request: PrepareRequest,
): Promise<PointRecord[]> {
  const records: PointRecord[] = [];
  const secrets: Variable[] = [];
  const samples = new SampleFile();
  for (const benchmark of benchmarks) {
    if (signal?.aborted) break;
    const first = firstStages(benchmark, request);
    for (const { at, ...own } of firstPointsOnly ? [{ at: {} }] : await pointsOf(benchmark, request))
      records.push(
        new PointRecord({ ...first, ...own, point: { at: withoutSecrets(at, secrets) } }, samples),
      );
    if (records.length > MAX_POINTS)
      throw new Failure(
        'input',
        `A sweep may have ${MAX_POINTS} points at most.`,
        'Sweep fewer kernels or values.',
      );
  }
  return records;
}
