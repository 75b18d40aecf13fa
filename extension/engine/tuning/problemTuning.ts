// Tunes one problem: searches within its budget, and then measures and checks the finalists.
import { availableParallelism } from 'node:os';
import { Failure } from '../../core/result/failure';
import { flawOf } from '../../core/result/wording';
import { isSound, timeUs } from '../../core/sweep/points';
import { Search } from '../../core/tuning/search';
import { keyOf, type Combination } from '../../core/tuning/space';
import type { Axes } from './axes';
import { differenceOf, type Problem } from './problems';
import type { Trial, Trials } from './trials';

/** A point gets only a few samples if each is longer than this multiple of the best time, plus this margin. */
const CLEARLY_SLOW = { factor: 1.5, marginUs: 10 };
/** A point that is closer to the leader than this waits for the finalists to be checked. */
const LEAST_LEAD = 0.99;
const FINALISTS = { wanted: 3, tried: 10 };
/** The search gives up if this many of its first leaders cannot be compared. */
const MAX_UNCOMPARED = 3;
/** Each point that is chosen ahead is chosen without the times of those before it. */
const MAX_AHEAD = 12;

export interface ProblemRequest {
  readonly axes: Axes;
  readonly trials: Trials;
  readonly problem: Problem;
  readonly start: Trial;
  readonly seed: number;
  /** The times from an earlier run, which are Infinity for a point that failed. */
  readonly earlier: readonly { combination: Combination; us: number }[];
  /** These are tried first. */
  readonly promising: readonly Combination[];
  /** How many more points may be timed. It is 0 once the time is up. */
  readonly remaining: () => number;
  readonly onChange: () => void;
}

const usOf = ({ point }: Trial): number =>
  isSound(point.result) ? (timeUs(point.result) ?? Infinity) : Infinity;

export class ProblemTuning {
  /** The fastest point whose output was found right. */
  leader: Trial | undefined;
  isFinal = false;
  /** Each point's time in the search. It is Infinity for one that failed or was rejected. */
  readonly times = new Map<string, { combination: Combination; us: number }>();
  /** The points that would have led, had they been right. */
  readonly rejected = new Map<Trial, number>();
  private readonly timed = new Set<Trial>();
  private readonly space;
  private readonly search: Search;
  private uncomparedCount = 0;
  private hasCompared = false;

  constructor(readonly request: ProblemRequest) {
    this.space = request.axes.spaceWith(request.problem);
    this.search = new Search(this.space, request.seed);
  }

  private note(combination: Combination, us: number): void {
    this.times.set(keyOf(combination), { combination, us });
    this.search.note(this.space.own(combination), us);
  }

  private reject(trial: Trial): void {
    this.rejected.set(trial, timeUs(trial.point.result) ?? 0);
    this.note(trial.combination, Infinity);
  }

  private get hasReference(): boolean {
    const { result } = this.request.start.point;
    return result.reference !== undefined && !result.reference.problem;
  }

  /** With `isFinalist`, the point is measured in full, and always timed against the start. */
  private async isRight(trial: Trial, isFinalist: boolean): Promise<boolean> {
    const { trials, start } = this.request;
    const difference = differenceOf(start.point.result, trial.point.result);
    // With other scalars the reference may compute something else too, so only the start's output counts.
    const matches = (): boolean => difference === 'none' && trial.point.result.output.verdict === 'match';
    if (difference === 'problem') return false;
    if (isFinalist || (difference === 'none' && this.hasReference && !matches()))
      await trials.time(trial, { withReference: true, isBrief: !isFinalist });
    if (!isSound(trial.point.result)) return false;
    this.hasCompared ||= matches();
    if (!isSound(start.point.result) || (matches() && !isFinalist)) return matches();
    const { output, notes, problem } = await trials.compare(trial, start, difference === 'scalars');
    const isKnown = matches() || output?.verdict === 'match' || output?.verdict === 'mismatch';
    this.hasCompared ||= isKnown;
    if (!this.hasCompared && ++this.uncomparedCount >= MAX_UNCOMPARED)
      throw new Failure(
        'input',
        [
          "The faster points' outputs cannot be compared with the start's, so none can win.",
          ...notes,
          problem?.cause,
        ]
          .filter(Boolean)
          .join(' '),
        'Give the annotation a `reference`.',
      );
    return isKnown && isSound(trial.point.result);
  }

  private async take(trial: Trial): Promise<void> {
    const { leader } = this;
    const bestUs = leader ? usOf(leader) : Infinity;
    const slowAboveUs = CLEARLY_SLOW.factor * bestUs + CLEARLY_SLOW.marginUs;
    if (!trial.point.stages.measurement)
      await this.request.trials.time(trial, { withReference: false, isBrief: true, slowAboveUs });
    this.timed.add(trial);
    this.note(trial.combination, usOf(trial));
    if (!(usOf(trial) < LEAST_LEAD * bestUs)) return;
    if (!(await this.isRight(trial, false))) this.reject(trial);
    else if (usOf(trial) < bestUs) this.leader = trial;
    this.request.onChange();
  }

  /** The next points compile while one is measured. */
  async searchWithinBudget(): Promise<void> {
    const { trials, start, earlier, promising, remaining } = this.request;
    for (const { combination, us } of earlier) this.note(combination, us);
    this.note(start.combination, usOf(start));
    if (isSound(start.point.result)) this.leader = start;
    this.request.onChange();

    const waiting = promising.filter((each) => keyOf(each) !== keyOf(start.combination));
    const queue: Trial[] = [];
    const aheadCount = Math.min(availableParallelism(), MAX_AHEAD);
    for (let isExhausted = false; remaining() > 0;) {
      while (!isExhausted && queue.length < Math.min(aheadCount, remaining())) {
        const hinted = waiting.shift();
        const own = hinted ? this.space.own(hinted) : await this.search.next();
        const trial = own && (await trials.begin(this.space.whole(own)));
        if (trial && hinted && !this.search.has(own)) this.search.note(own, undefined);
        if (trial) queue.push(trial);
        isExhausted = own === undefined;
      }
      const next = queue.shift();
      if (!next) return;
      await this.take(next);
    }
  }

  /** The finalists that are clearly faster than the start, by their times against it. */
  private async rankFinalists(): Promise<Trial[]> {
    const { start } = this.request;
    const contenders = [...this.timed]
      .filter((trial) => !this.rejected.has(trial) && usOf(trial) < usOf(start))
      .sort((a, b) => usOf(a) - usOf(b));
    const finalists: Trial[] = [];
    for (const trial of contenders.slice(0, FINALISTS.tried)) {
      if (finalists.length === FINALISTS.wanted) break;
      if (await this.isRight(trial, true)) finalists.push(trial);
      else this.reject(trial);
    }
    if (!isSound(start.point.result)) return finalists.sort((a, b) => usOf(a) - usOf(b));
    const ratioOf = ({ point }: Trial): number => point.result.baseline?.ratio ?? 0;
    return finalists
      .filter(({ point }) => point.result.baseline?.verdict === 'faster')
      .sort((a, b) => ratioOf(a) - ratioOf(b));
  }

  /** The winner is the first finalist in which the sanitizer finds no error, or else the start. */
  async chooseWinner(): Promise<void> {
    const { trials, start } = this.request;
    let winner: Trial | undefined;
    for (let finalists = await this.rankFinalists(), rounds = 1; !winner;) {
      const next = finalists.shift() ?? (isSound(start.point.result) ? start : undefined);
      if (!next) break;
      await trials.check(next);
      if (flawOf(next.point.result) === undefined) winner = next;
      else if (next !== start) this.reject(next);
      // Points that are alike share their faults, so slower ones get one more chance.
      if (!winner && finalists.length === 0 && rounds++ === 1) finalists = await this.rankFinalists();
    }
    [this.leader, this.isFinal] = [winner, true];
  }
}
