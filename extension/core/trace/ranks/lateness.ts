// Decides whether a rank held the others up. A wait passes from group to group, so that in the end every rank
// has waited except the one that caused it. The late ranks are therefore those that waited least.
import { groupBy, sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import type { RankWait, StepWaits } from './rankWait';

export interface LateRanks {
  /** Empty if no rank stands out. */
  readonly ranks: readonly number[];
  /** How much longer the typical other rank waited than they did. */
  readonly waitedUs: number;
}

export interface Lateness extends LateRanks {
  /** With `hidden`, the ranks arrive last, but the others lose no time by it. */
  readonly kind: 'late' | 'hidden' | 'changing' | 'balanced';
}

/** A wait matters from this share of the time. */
export const LEAST_SHARE = 0.02;
/** Late ranks stand apart from the next rank by this share of their distance to the typical one. */
const LEAST_SEPARATION = 1 / 3;
/** The share of the steps' waits that late ranks must cause, if they are late in most steps, and if not. */
const [USUAL_SHARE, DOMINANT_SHARE] = [2 / 3, 0.9];
/** Ranks that each wait for this share of the time, with none standing out, take turns at being late. */
const MUTUAL_SHARE = 0.05;

type Measure = 'waitedUs' | 'spareUs' | 'earlyUs' | 'blockedUs';

/** Each rank's total. A rank that lacks a step, as when a file is missing, gets the typical value for it. */
export function totalsOf(steps: readonly StepWaits[], measure: Measure): Map<number, number> {
  const typicalUs = steps.map(({ ranks }) => median(ranks.map((wait) => wait[measure])));
  const excesses = steps.flatMap(({ ranks }, i) =>
    ranks.map((wait: RankWait) => ({ rank: wait.trace.rank, us: wait[measure] - typicalUs[i]! })),
  );
  const baseUs = sum(typicalUs);
  return new Map(
    Array.from(
      groupBy(excesses, ({ rank }) => rank),
      ([rank, own]) => [rank, baseUs + sum(own.map(({ us }) => us))],
    ),
  );
}

export const lengthOfSteps = (steps: readonly StepWaits[]): number =>
  sum(steps.map(({ lengthUs }) => lengthUs));

/** The fewest ranks, and at most half of all, that waited clearly less than the rest. */
export function lateRanksOf(steps: readonly StepWaits[], measure: Measure = 'spareUs'): LateRanks {
  const sorted = [...totalsOf(steps, measure)].sort((a, b) => a[1] - b[1]);
  const waitsUs = sorted.map(([, us]) => us);
  const leastUs = Math.max(LEAST_SHARE * lengthOfSteps(steps), sum(steps.map(({ marginUs }) => marginUs)));
  for (let count = 1; 2 * count <= sorted.length; count++) {
    const gapUs = waitsUs[count]! - waitsUs[count - 1]!;
    if (gapUs < LEAST_SEPARATION * leastUs) continue;
    const typicalUs = median(waitsUs.slice(count));
    const waitedUs = typicalUs - waitsUs[count - 1]!;
    if (waitedUs >= leastUs && gapUs >= LEAST_SEPARATION * (typicalUs - waitsUs[0]!))
      return { ranks: sorted.slice(0, count).map(([rank]) => rank), waitedUs };
  }
  return { ranks: [], waitedUs: 0 };
}

export const typicalWaitUs = (steps: readonly StepWaits[]): number =>
  median([...totalsOf(steps, 'waitedUs').values()]);

/** Whether the ranks that are late in total are also the late ones from step to step. */
function isSteady(steps: readonly StepWaits[], { ranks, waitedUs }: LateRanks): boolean {
  // Without steps to tell by, the others must have waited mostly for these ranks. A pipeline's stages all wait.
  if (steps.length === 1) return steps[0]!.isPipeline || waitedUs > typicalWaitUs(steps) * USUAL_SHARE;
  const late = steps.map((step) => lateRanksOf([step])).filter((step) => step.ranks.length > 0);
  const agreeing = late.filter((step) => step.ranks.some((rank) => ranks.includes(rank)));
  const share = sum(agreeing.map((step) => step.waitedUs)) / sum(late.map((step) => step.waitedUs));
  return share >= (2 * agreeing.length > late.length ? USUAL_SHARE : DOMINANT_SHARE);
}

export function judgeLateness(steps: readonly StepWaits[]): Lateness {
  const late = lateRanksOf(steps);
  if (late.ranks.length > 0 && isSteady(steps, late)) return { kind: 'late', ...late };
  const waitedUs = typicalWaitUs(steps);
  const share = waitedUs / lengthOfSteps(steps);
  const lateInSteps = new Set(steps.map((step) => [...lateRanksOf([step]).ranks].sort().join()));
  lateInSteps.delete('');
  const takesTurns =
    (lateInSteps.size > 1 && share >= LEAST_SHARE) ||
    (share >= MUTUAL_SHARE &&
      Math.min(...totalsOf(steps, 'waitedUs').values()) > waitedUs / 3 &&
      !steps.some(({ isPipeline }) => isPipeline));
  if (late.ranks.length > 0 || takesTurns) return { kind: 'changing', ranks: [], waitedUs };
  const hidden = lateRanksOf(steps, 'earlyUs');
  return hidden.ranks.length > 0 && share < LEAST_SHARE
    ? { kind: 'hidden', ...hidden }
    : { kind: 'balanced', ranks: [], waitedUs };
}
