// Chooses which combination to measure next, from the times so far.
import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import { Posterior } from './posterior';
import { oddSizeCounter } from './similarity';
import { combinationsOf, keyOf, neighboursOf, sizeOf, type Combination, type Space } from './space';
import { Weights } from './weights';

/** This many combinations are chosen at random, before there is anything to learn from. */
const RANDOM_COUNT = 10;
/** A space of up to this many combinations is listed. A larger one is sampled. */
const LISTED_SIZE = 12_000;
const SAMPLE = { wanted: 2000, batch: 2000, batches: 10 };
const MAX_CANDIDATES = 5000;
/** The neighbours of this many of the fastest combinations are always candidates. */
const LEADER_COUNT = 5;
/** The model's cost grows with the cube of what it knows, so it keeps only the fastest and the latest. */
const MAX_KNOWN = 240;
/** How many deviations above its mean a candidate is hoped to score. */
const OPTIMISM = 2;
/** A size that is not a power of two is expected to score this much lower, until the times say otherwise. */
const ODD_SIZE_PENALTY = 0.3;

const relearnsAfter = (knownCount: number): number => (knownCount < 100 ? 5 : 20);

/** Close to the quantile of the normal distribution. */
const normalScore = (share: number): number => 4.91 * (share ** 0.14 - (1 - share) ** 0.14);

interface Trial {
  readonly combination: Combination;
  /** It is Infinity for one that failed, and undefined until it has been measured. */
  us: number | undefined;
}

/**
 * A Gaussian process predicts the rank of each candidate's time, and the one that could be best is next. Ranks
 * make it indifferent to how slow the slow ones are, and let a failure count as the slowest.
 */
export class Search {
  private readonly trials = new Map<string, Trial>();
  private readonly verdicts = new Map<string, boolean>();
  private readonly weights: Weights;
  private readonly random: () => number;
  private readonly oddSizesOf: (combination: Combination) => number;
  private sample: Combination[] = [];
  private model: { posterior: Posterior; trialCount: number; leader: Trial | undefined } | undefined;

  constructor(
    private readonly space: Space,
    seed: number,
  ) {
    const generator = xoroshiro128plus(seed);
    // The first numbers of nearby seeds are alike.
    generator.jump();
    this.random = () => uniformFloat64(generator);
    this.weights = new Weights(space.axes);
    this.oddSizesOf = oddSizeCounter(space.axes);
  }

  has(combination: Combination): boolean {
    return this.trials.has(keyOf(combination));
  }

  /** Notes a combination's time, or that it is being measured. It need not have come from `next`. */
  note(combination: Combination, us: number | undefined): void {
    if (!this.has(combination)) this.model?.posterior.add(combination);
    this.trials.set(keyOf(combination), { combination, us });
  }

  /** Undefined once no combination is left. It may be asked again before the last one's time is known. */
  async next(): Promise<Combination | undefined> {
    const isEarly = this.trials.size < RANDOM_COUNT || this.ranked().length < 2;
    let chosen = isEarly ? await this.nextAtRandom() : await this.nextByModel();
    if (!chosen) {
      [this.sample, this.model] = [[], undefined];
      chosen = await this.nextByModel();
    }
    if (chosen) this.note(chosen, undefined);
    return chosen;
  }

  /** The measured trials, from the fastest. */
  private ranked(): (Trial & { us: number })[] {
    return [...this.trials.values()]
      .filter((trial): trial is Trial & { us: number } => trial.us !== undefined)
      .sort((a, b) => a.us - b.us || 0);
  }

  private async keptAmong(combinations: readonly Combination[]): Promise<Combination[]> {
    const distinct = new Map(combinations.map((each) => [keyOf(each), each]));
    const untried = [...distinct].filter(([key]) => !this.trials.has(key));
    const unknown = untried.filter(([key]) => !this.verdicts.has(key));
    const keeps = unknown.length > 0 ? await this.space.keeps(unknown.map(([, each]) => each)) : [];
    for (const [i, [key]] of unknown.entries()) this.verdicts.set(key, keeps[i] ?? false);
    return untried.flatMap(([key, each]) => (this.verdicts.get(key) ? [each] : []));
  }

  /** Untried combinations from all over the space. */
  private async sampled(): Promise<Combination[]> {
    const { axes } = this.space;
    this.sample = this.sample.filter((each) => !this.has(each));
    if (this.sample.length > 0) return this.sample;
    if (sizeOf(axes) <= LISTED_SIZE) {
      const all = await this.keptAmong([...combinationsOf(axes)]);
      this.sample = all.filter(() => this.random() * all.length < MAX_CANDIDATES);
      return this.sample;
    }
    for (let batch = 0; batch < SAMPLE.batches && this.sample.length < SAMPLE.wanted; batch++) {
      const drawn = Array.from({ length: SAMPLE.batch }, () =>
        axes.map(({ length }) => Math.floor(this.random() * length)),
      );
      this.sample = await this.keptAmong([...this.sample, ...drawn]);
    }
    return this.sample;
  }

  private async nextAtRandom(): Promise<Combination | undefined> {
    const sample = await this.sampled();
    // The least of these waits picks each combination in proportion to its rate.
    const rateOf = (each: Combination): number => Math.exp(-3 * ODD_SIZE_PENALTY * this.oddSizesOf(each));
    const waits = sample.map((each) => -Math.log(1 - this.random()) / rateOf(each));
    return sample[waits.indexOf(Math.min(...waits))];
  }

  /** What the model is to explain: the normal score of each one's rank, less what was expected of it. */
  private scoresOf(known: readonly Combination[]): Float64Array {
    const times = known.map((each) => this.trials.get(keyOf(each))?.us);
    const sorted = times.filter((us) => us !== undefined).sort((a, b) => b - a || 0);
    return Float64Array.from(known, (each, i) => {
      const us = times[i];
      if (us === undefined) return NaN;
      const rank = (sorted.indexOf(us) + sorted.lastIndexOf(us) + 1) / 2;
      return normalScore(rank / sorted.length) + ODD_SIZE_PENALTY * this.oddSizesOf(each);
    });
  }

  /** The model is built again as the trials grow, and for a new leader whose neighbours are no candidates yet. */
  private async posterior(): Promise<Posterior> {
    const ranked = this.ranked();
    const { model, trials, weights } = this;
    const isDue = !model || trials.size - model.trialCount >= relearnsAfter(trials.size);
    if (!isDue && (model.leader === ranked[0] || sizeOf(this.space.axes) <= MAX_CANDIDATES))
      return model.posterior;
    const leaders = ranked
      .slice(0, LEADER_COUNT)
      .flatMap(({ combination }) => neighboursOf(this.space.axes, combination));
    const candidates = await this.keptAmong([...(await this.sampled()), ...leaders]);
    if (
      !isDue &&
      new Set([...model.posterior.candidates, ...candidates].map(keyOf)).size ===
        model.posterior.candidates.length
    ) {
      model.leader = ranked[0];
      return model.posterior;
    }
    const fastest = new Set<Trial>(ranked.slice(0, MAX_KNOWN / 2));
    const others = [...trials.values()]
      .filter((trial) => !fastest.has(trial))
      .slice(fastest.size - MAX_KNOWN);
    const measured = [...fastest, ...others].flatMap(({ combination, us }) =>
      us === undefined ? [] : [combination],
    );
    if (isDue && measured.length > 1) weights.learn(measured, this.scoresOf(measured));
    const posterior = new Posterior(weights.similarity, candidates);
    for (const { combination } of [...fastest, ...others]) posterior.add(combination);
    this.model = { posterior, trialCount: isDue ? trials.size : model.trialCount, leader: ranked[0] };
    return posterior;
  }

  private async nextByModel(): Promise<Combination | undefined> {
    const posterior = await this.posterior();
    const { means, deviations } = posterior.predict(this.scoresOf(posterior.known));
    let [chosen, most]: [Combination | undefined, number] = [undefined, -Infinity];
    for (const [i, candidate] of posterior.candidates.entries()) {
      const hope = means[i]! + OPTIMISM * deviations[i]!;
      if (hope <= most) continue;
      const expected = hope - ODD_SIZE_PENALTY * this.oddSizesOf(candidate);
      if (expected > most && !this.has(candidate)) [chosen, most] = [candidate, expected];
    }
    return chosen;
  }
}
