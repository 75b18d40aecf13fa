// A Gaussian process over a fixed list of candidates, which takes in one combination at a time.
import type { Combination } from './space';

export type Similarity = (combination: Combination, others: readonly Combination[]) => Float64Array;

/** The share of the scores' variance that is put down to noise. */
const NOISE = 0.02;

export function dot(a: Float64Array, b: Float64Array, length: number): number {
  let total = 0;
  for (let i = 0; i < length; i++) total += a[i]! * b[i]!;
  return total;
}

function addScaled(to: Float64Array, values: Float64Array, factor: number): void {
  for (let i = 0; i < values.length; i++) to[i]! += factor * values[i]!;
}

export class Posterior {
  readonly known: Combination[] = [];
  /** The rows of the Cholesky factor of the known combinations' similarities. */
  private readonly factor: Float64Array[] = [];
  /** For each known combination, its part of the candidates' similarities that the earlier ones do not explain. */
  private readonly projections: Float64Array[] = [];
  private readonly variances: Float64Array;

  constructor(
    private readonly similarity: Similarity,
    readonly candidates: readonly Combination[],
  ) {
    this.variances = new Float64Array(candidates.length).fill(1);
  }

  private solve(values: Float64Array): Float64Array {
    for (const [i, row] of this.factor.entries()) values[i] = (values[i]! - dot(row, values, i)) / row[i]!;
    return values;
  }

  /** Its score is not needed yet, so a combination that is still being measured can be added too. */
  add(combination: Combination): void {
    const count = this.known.length;
    this.known.push(combination);
    const row = this.solve(this.similarity(combination, this.known));
    const diagonal = (row[count] = Math.sqrt(Math.max(1 - dot(row, row, count), 0) + NOISE));
    const projection = this.similarity(combination, this.candidates);
    for (const [i, earlier] of this.projections.entries()) addScaled(projection, earlier, -row[i]!);
    for (let i = 0; i < projection.length; i++) this.variances[i]! -= (projection[i]! /= diagonal) ** 2;
    this.factor.push(row);
    this.projections.push(projection);
  }

  /** `scores` are those of the known combinations. One that is NaN is taken to be what the earlier ones suggest. */
  predict(scores: Float64Array): { means: Float64Array; deviations: Float64Array } {
    const surprises = new Float64Array(scores.length);
    const means = new Float64Array(this.candidates.length);
    let measuredCount = 0;
    for (const [i, row] of this.factor.entries()) {
      if (Number.isNaN(scores[i])) continue;
      measuredCount++;
      surprises[i] = (scores[i]! - dot(row, surprises, i)) / row[i]!;
      addScaled(means, this.projections[i]!, surprises[i]);
    }
    const scale = dot(surprises, surprises, surprises.length) / measuredCount || 1;
    return { means, deviations: this.variances.map((variance) => Math.sqrt(scale * Math.max(variance, 0))) };
  }

  /** The rows of the inverse of the known combinations' similarities, up to the diagonal. */
  inverse(): Float64Array[] {
    const count = this.known.length;
    // These are the rows of the factor's inverse.
    const rows: Float64Array[] = [];
    for (const [i, own] of this.factor.entries()) {
      const row = new Float64Array(i + 1);
      row[i] = 1 / own[i]!;
      for (const [k, earlier] of rows.entries()) addScaled(row, earlier, -own[k]! / own[i]!);
      rows.push(row);
    }
    const inverse = Array.from({ length: count }, (_, i) => new Float64Array(i + 1));
    for (const row of rows)
      for (let i = 0; i < row.length; i++) addScaled(inverse[i]!, row.subarray(0, i + 1), row[i]!);
    return inverse;
  }
}
