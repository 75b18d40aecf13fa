// Learns how much each feature matters, by making the scores so far as likely as possible.
import { dot, Posterior, type Similarity } from './posterior';
import { featuresOf, similarityUnder, type Feature } from './similarity';
import type { Combination, Space } from './space';

/** With many scores the weights move little, and each step is costly. */
const stepsFor = (knownCount: number): number => (knownCount < 60 ? 8 : 3);
const STEP_SIZE = 0.15;
/** How quickly a step's length forgets earlier slopes. */
const DECAY = 0.9;

export class Weights {
  private readonly features: Feature[];
  private readonly logs: number[];
  private readonly meanSquares: number[];
  private stepCount = 0;

  constructor(private readonly axes: Space['axes']) {
    this.features = featuresOf(axes);
    this.logs = this.features.map(({ usualWeight }) => Math.log(usualWeight));
    this.meanSquares = this.features.map(() => 0);
  }

  get similarity(): Similarity {
    return similarityUnder(this.axes, this.features, this.logs.map(Math.exp));
  }

  /** The slope of the log-likelihood along each weight's logarithm. */
  private slopes(known: readonly Combination[], scores: Float64Array): number[] {
    const { similarity, features } = this;
    const posterior = new Posterior(similarity, []);
    for (const combination of known) posterior.add(combination);
    const inverse = posterior.inverse();
    const solved = scores.map((_, i) =>
      scores.reduce((total, score, k) => total + score * inverse[Math.max(i, k)]![Math.min(i, k)]!, 0),
    );
    const scale = dot(solved, scores, scores.length) / scores.length || 1;
    const slopes = features.map(() => 0);
    for (const [i, combination] of known.entries()) {
      const pulls = similarity(combination, known.slice(0, i)).map(
        (own, k) => own * (inverse[i]![k]! - (solved[i]! * solved[k]!) / scale),
      );
      for (const [feature, { axis, distance }] of features.entries())
        for (let k = 0; k < i; k++)
          slopes[feature]! += pulls[k]! * distance(combination[axis]!, known[k]![axis]!);
    }
    return slopes.map((slope, feature) => slope * Math.exp(this.logs[feature]!));
  }

  /** Takes a few steps from the current weights. Each is also pulled towards its usual value. */
  learn(known: readonly Combination[], scores: Float64Array): void {
    const { logs, meanSquares } = this;
    for (let step = 0; step < stepsFor(known.length); step++) {
      this.stepCount++;
      for (const [i, own] of this.slopes(known, scores).entries()) {
        const slope = own - (logs[i]! - Math.log(this.features[i]!.usualWeight));
        meanSquares[i] = DECAY * meanSquares[i]! + (1 - DECAY) * slope ** 2;
        logs[i]! += (STEP_SIZE * slope) / (Math.sqrt(meanSquares[i] / (1 - DECAY ** this.stepCount)) + 1e-6);
      }
    }
  }
}
