// Tunes one problem: searches within its budget, and then measures and checks the finalists.
import { availableParallelism } from 'node:os';
import { cancelled } from '../../core/result/failure';
import { isSound, timeUs } from '../../core/sweep/points';
import { Search } from '../../core/tuning/search';
import { keyOf, type Combination } from '../../core/tuning/space';
import type { Axes } from './axes';
import type { Allowance } from './budget';
import { isAt, type Problem } from './problems';
import type { Trial, Trials } from './trials';
import { hasReference, Verifier } from './verifying';

/** A point gets only a few samples if each is longer than this multiple of the best time, plus this margin. */
const CLEARLY_SLOW = { factor: 1.5, marginUs: 10 };
/** A point's output is compared at once if it takes less than this share of the leader's time. */
const LEAST_LEAD = 0.99;
const FINALISTS = { wanted: 3, tried: 10 };
/** Few points are chosen ahead, since each is chosen without the times of those still waiting. */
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
  readonly allowance: Allowance;
  readonly signal: AbortSignal | undefined;
  readonly onChange: () => void;
}

const usOf = ({ point }: Trial): number =>
  isSound(point.result) ? (timeUs(point.result) ?? Infinity) : Infinity;

const fastestFirst = (trials: Iterable<Trial>): Trial[] => [...trials].sort((a, b) => usOf(a) - usOf(b));

export class ProblemTuning {
  /** Whether the finalists have been measured and checked, which makes the leader the winner. */
  isFinal = false;
  /** Each point's time in the search. It is Infinity for one that failed or was rejected. */
  readonly times = new Map<string, { combination: Combination; us: number }>();
  /** The points that would have led, had they been right, with their times. */
  readonly rejected = new Map<Trial, number>();
  /** The points of this run besides the start. */
  readonly timed = new Set<Trial>();
  /** The points whose output was found right. */
  private readonly verified = new Set<Trial>();
  private readonly space;
  private readonly search: Search;
  private readonly verifier: Verifier;
  private winner: Trial | undefined;

  constructor(readonly request: ProblemRequest) {
    this.space = request.axes.spaceWith(request.problem);
    this.search = new Search(this.space, request.seed);
    this.verifier = new Verifier(request.trials, request.start);
  }

  /** The fastest point whose output was found right, and in which no fault has been found since. */
  get leader(): Trial | undefined {
    if (this.isFinal) return this.winner;
    return fastestFirst([this.request.start, ...this.verified].filter((each) => usOf(each) < Infinity))[0];
  }

  private get bestUs(): number {
    const { leader } = this;
    return leader ? usOf(leader) : Infinity;
  }

  private throwIfCancelled(): void {
    if (this.request.signal?.aborted) throw cancelled();
  }

  private note(combination: Combination, us: number): void {
    this.times.set(keyOf(combination), { combination, us });
    this.search.note(this.space.own(combination), us);
  }

  private reject(trial: Trial): void {
    this.verified.delete(trial);
    this.rejected.set(trial, timeUs(trial.point.result) ?? 0);
    this.note(trial.combination, Infinity);
  }

  private async verify(trial: Trial, isFinalist: boolean): Promise<boolean> {
    const isRight = await this.verifier.isRight(trial, isFinalist);
    // A step that was cut short proves nothing, and a rejection would be remembered by later runs.
    this.throwIfCancelled();
    if (isRight) this.verified.add(trial);
    else this.reject(trial);
    this.request.onChange();
    return isRight;
  }

  /** Times a point, and compares its output if it would lead. */
  private async take(trial: Trial): Promise<void> {
    const { bestUs } = this;
    const slowAboveUs = CLEARLY_SLOW.factor * bestUs + CLEARLY_SLOW.marginUs;
    if (!this.request.trials.tried.has(trial))
      await this.request.trials.time(trial, { withReference: false, isBrief: true, slowAboveUs });
    this.timed.add(trial);
    this.note(trial.combination, usOf(trial));
    if (usOf(trial) < LEAST_LEAD * bestUs) await this.verify(trial, false);
  }

  /** The next points compile while one is measured. */
  async searchWithinBudget(): Promise<void> {
    const { trials, start, problem, earlier, promising, allowance } = this.request;
    for (const { combination, us } of earlier) this.note(combination, us);
    this.note(start.combination, usOf(start));
    this.request.onChange();
    // These were timed to find the axes that set the problem, so the budget has already paid for them.
    for (const trial of [...trials.tried])
      if (trial !== start && isAt(problem, trial.combination)) await this.take(trial);

    const offered = new Set([start, ...this.timed].map(({ combination }) => keyOf(combination)));
    const fastestEarlier = earlier.toSorted((a, b) => a.us - b.us || 0);
    const queue: Trial[] = [];
    // The search never repeats an earlier run's point. If the fastest of those fail now, the next get a turn.
    const nextHint = (): Combination | undefined =>
      promising.find((each) => !offered.has(keyOf(each))) ??
      fastestEarlier.find(
        ({ combination, us }) =>
          queue.length === 0 && us < LEAST_LEAD * this.bestUs && !offered.has(keyOf(combination)),
      )?.combination;
    const aheadCount = Math.min(availableParallelism(), MAX_AHEAD);
    const remaining = (): number => allowance.remaining(trials.tried.size);
    for (let isExhausted = false; remaining() > 0;) {
      while (queue.length < Math.min(aheadCount, remaining())) {
        this.throwIfCancelled();
        const hinted = nextHint();
        const own: Combination | undefined = hinted
          ? this.space.own(hinted)
          : isExhausted
            ? undefined
            : await this.search.next();
        isExhausted ||= !own;
        if (!own) break;
        offered.add(keyOf(this.space.whole(own)));
        const trial = await trials.begin(this.space.whole(own));
        if (trial && !this.search.has(own)) this.search.note(own, undefined);
        if (trial) queue.push(trial);
      }
      this.throwIfCancelled();
      const next = queue.shift();
      if (!next) return;
      await this.take(next);
    }
  }

  /** The finalists that are clearly faster than the start, by their times against it. */
  private async rankFinalists(): Promise<Trial[]> {
    const { start, allowance } = this.request;
    const contenders = fastestFirst(
      [...this.timed].filter((trial) => !this.rejected.has(trial) && usOf(trial) < usOf(start)),
    );
    // The leader's place is certain, even if many points that were never compared are slightly faster.
    const tried = new Set([
      ...contenders.slice(0, FINALISTS.tried),
      ...contenders.filter((trial) => this.verified.has(trial)).slice(0, 1),
    ]);
    const finalists: Trial[] = [];
    for (const trial of tried) {
      if (finalists.length >= (allowance.isOverdue ? 1 : FINALISTS.wanted)) break;
      if (await this.verify(trial, true)) finalists.push(trial);
    }
    if (!isSound(start.point.result)) return fastestFirst(finalists);
    const ratioOf = ({ point }: Trial): number => point.result.baseline?.ratio ?? 0;
    return finalists
      .filter(({ point }) => point.result.baseline?.verdict === 'faster')
      .sort((a, b) => ratioOf(a) - ratioOf(b));
  }

  private async firstWithoutFault(trials: readonly Trial[]): Promise<Trial | undefined> {
    for (const trial of trials) {
      await this.request.trials.check(trial);
      this.throwIfCancelled();
      if (isSound(trial.point.result)) return trial;
      if (trial !== this.request.start) this.reject(trial);
    }
    return undefined;
  }

  /** The winner is the first finalist in which the sanitizer finds no error, or else the start. */
  async chooseWinner(): Promise<void> {
    const { start } = this.request;
    const finalists = await this.rankFinalists();
    let winner = await this.firstWithoutFault(finalists);
    // Points that are alike share their faults, so slower ones get one more chance.
    if (!winner && finalists.length > 0) winner = await this.firstWithoutFault(await this.rankFinalists());
    if (!winner && isSound(start.point.result)) {
      winner = await this.firstWithoutFault([start]);
      // If the start is faulty, a slower point may win, but only a reference can show that it is right.
      if (!winner && hasReference(start.point.result))
        winner = await this.firstWithoutFault(await this.rankFinalists());
    }
    [this.winner, this.isFinal] = [winner, true];
  }
}
