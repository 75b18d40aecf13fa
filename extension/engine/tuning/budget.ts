// How many points a tuning may try, and for how long.
import { MAX_POINTS } from '../../core/sweep/sweep';
import { awakeMs } from '../system/awakeClock';

export interface Budget {
  readonly evaluations?: number | undefined;
  readonly seconds?: number | undefined;
}

const DEFAULT_BUDGET = { evaluations: 200, seconds: 60 };
/** The search gets this share of the seconds, and the finalists get the rest. */
const SEARCH_SHARE = 0.85;

/** A part of the budget. A step that has begun is finished, even if the time runs out meanwhile. */
export class Allowance {
  private constructor(
    readonly evaluations: number,
    private readonly endMs: number,
    private readonly searchEndMs = endMs,
  ) {}

  static of({ evaluations, seconds }: Budget): Allowance {
    if ((evaluations ?? seconds) === undefined) return Allowance.of(DEFAULT_BUDGET);
    return new Allowance(evaluations ?? MAX_POINTS, awakeMs() + 1000 * (seconds ?? Infinity));
  }

  get isOverdue(): boolean {
    return awakeMs() >= this.endMs;
  }

  /** How many more points may be timed, after `triedCount` in the whole tuning. */
  remaining(triedCount: number): number {
    return awakeMs() < this.searchEndMs ? Math.max(this.evaluations - triedCount, 0) : 0;
  }

  /** One problem's equal share of what is left. A point is set aside for the start of each later problem. */
  share(triedCount: number, problemCount: number): Allowance {
    const nowMs = awakeMs();
    const ownMs = (this.endMs - nowMs) / problemCount;
    const ownCount = Math.floor((this.evaluations - triedCount - (problemCount - 1)) / problemCount);
    return new Allowance(triedCount + ownCount, nowMs + ownMs, nowMs + SEARCH_SHARE * ownMs);
  }
}
