// The axes of a benchmark that is to be tuned, and its points by their indices.
import { Failure } from '../../core/result/failure';
import type { Variable } from '../../core/result/result';
import { isSecretVariable, MASK } from '../../core/result/secrets';
import { combinationsOf, type Combination, type Space } from '../../core/tuning/space';
import type { Benchmark, IndexedPoint } from '../backends/backend';
import type { PrepareRequest } from '../backends/prepared';

const FIRST_POINT = { batch: 500, most: 100_000 };

/** A secret value is shown as its place in its axis, so that its points stay apart. */
function maskedPoint(point: IndexedPoint, combination: Combination = []): IndexedPoint {
  const shown = Object.entries(point.at).map(([name, value], axis): [string, Variable] => [
    name,
    isSecretVariable(name, value) ? `${MASK} ${(combination[axis] ?? 0) + 1}` : value,
  ]);
  return { ...point, at: Object.fromEntries(shown) };
}

export class Axes {
  private constructor(
    readonly pointsAt: (combinations: readonly Combination[]) => Promise<IndexedPoint[]>,
    readonly names: readonly string[],
    readonly values: Space['axes'],
  ) {}

  /** Looks along each axis from the first combination, which gives its values without listing the rest. */
  static async of(benchmark: Benchmark, request: PrepareRequest): Promise<Axes> {
    const pointsAt = async (combinations: readonly Combination[]): Promise<IndexedPoint[]> => {
      const points = await benchmark.pointsAt?.(combinations, request);
      if (!points)
        throw new Failure('input', `\`${benchmark.kernel.name}\` cannot be tuned.`, 'Sweep it instead.');
      return points.map((point, i) => maskedPoint(point, combinations[i]));
    };
    const [first] = await pointsAt([[]]);
    const { at, counts } = first ?? { at: {}, counts: [] };
    const names = Object.keys(at);
    const zeros = counts.map(() => 0);
    const lines: IndexedPoint[][] = [];
    for (const [axis, length] of counts.entries())
      lines.push(await pointsAt(Array.from({ length }, (_, index) => zeros.with(axis, index))));
    const others = [...lines.flat(), ...(await pointsAt([counts.map(() => Number.MAX_SAFE_INTEGER)]))];
    const values = lines.map((line, axis): Variable[] => {
      const length = Math.max(...others.map((point) => point.counts[axis] ?? 0));
      // If an axis is longer at other values of the earlier ones, only the order of its values is the same.
      return length > line.length
        ? Array.from({ length }, (_, index) => index + 1)
        : line.map((point) => point.at[names[axis] ?? ''] ?? '');
    });
    return new Axes(pointsAt, names, values);
  }

  /** The combinations in which each axis of `fixed` has the index given there. Such an axis has one value in it. */
  spaceWith(
    fixed: ReadonlyMap<number, number>,
  ): Space & { whole: (own: Combination) => Combination; own: (whole: Combination) => Combination } {
    const whole = (own: Combination): Combination => own.map((index, axis) => fixed.get(axis) ?? index);
    return {
      axes: this.values.map((values, axis) => (fixed.has(axis) ? values.slice(0, 1) : values)),
      keeps: async (combinations) =>
        (await this.pointsAt(combinations.map(whole))).map(({ isKept }) => isKept),
      whole,
      own: (combination) => combination.map((index, axis) => (fixed.has(axis) ? 0 : index)),
    };
  }

  /** The combination with these values, if every axis has its value. */
  combinationOf(
    variables: Readonly<Record<string, Variable>>,
    fixed: ReadonlyMap<number, number>,
  ): Combination | undefined {
    const indices = this.names.map(
      (name, axis) => fixed.get(axis) ?? this.values[axis]?.indexOf(variables[name] ?? NaN) ?? -1,
    );
    return indices.includes(-1) ? undefined : indices;
  }

  /** The combinations that `where` may keep, in order. A `where` that needs the compiler drops none here. */
  async *kept(fixed: ReadonlyMap<number, number>): AsyncGenerator<Combination> {
    const { axes, keeps, whole } = this.spaceWith(fixed);
    const all = combinationsOf(axes);
    for (let count = 0; count < FIRST_POINT.most;) {
      const batch: Combination[] = [];
      for (let next; batch.length < (count === 0 ? 1 : FIRST_POINT.batch) && !(next = all.next()).done;)
        batch.push(next.value);
      if (batch.length === 0) return;
      const verdicts = await keeps(batch);
      yield* batch.filter((_, i) => verdicts[i]).map(whole);
      count += batch.length;
    }
  }
}
