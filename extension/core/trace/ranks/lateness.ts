// Decides whether a rank held the others up. A wait passes from group to group, so that in the end every rank
// has waited except the one that caused it. The late ranks are therefore those that waited least.
import { groupBy, sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import { chanceUs } from './chance';
import type { RankWait, StepWaits } from './rankWait';

export interface LateRanks {
  /** Empty if no rank stands out. */
  readonly ranks: readonly number[];
  /** How much longer the typical other rank waited than they did. */
  readonly waitedUs: number;
}

export interface Lateness extends LateRanks {
  /** With `hidden`, the others lose no time by the late ranks. With `uncertain`, those may be late by chance. */
  readonly kind: 'late' | 'uncertain' | 'hidden' | 'changing' | 'balanced';
}

/** A wait matters from this share of the time. */
export const LEAST_SHARE = 0.02;
/** Late ranks stand apart from the next rank by this share of their distance to the typical one. */
const LEAST_SEPARATION = 1 / 3;
/** Late ranks are late in most of the steps that have a late rank, or else cause nearly all of those steps' waits. */
const [MOST_STEPS, MOST_WAITS, NEARLY_ALL_WAITS] = [3 / 4, 2 / 3, 0.9];
/** A wait of this share of the time is never put down to chance. */
const CERTAIN_SHARE = 0.1;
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

const typicalWaitUs = (steps: readonly StepWaits[]): number =>
  median([...totalsOf(steps, 'waitedUs').values()]);

const othersIn = (step: StepWaits, late: LateRanks): RankWait[] =>
  step.ranks.filter(({ trace }) => !late.ranks.includes(trace.rank));

/** With only one step, its quarters show whether the others waited for the late ranks all along. */
function isLateInEachQuarter([step, another]: readonly StepWaits[], late: LateRanks): boolean {
  if (!step || another || step.isPipeline) return false;
  const others = othersIn(step, late);
  const { quartersUs } = step.ranks.find(({ trace }) => trace.rank === late.ranks[0])!;
  const leastUs = late.waitedUs / quartersUs.length / 4;
  return quartersUs.every((us, i) => median(others.map((other) => other.quartersUs[i]!)) - us > leastUs);
}

/** Whether the ranks that are late in total are also the late ones from step to step. */
function isSteady(steps: readonly StepWaits[], total: LateRanks): boolean {
  if (steps.length === 1) {
    // The others must then have waited mostly for these ranks. A pipeline's stages all wait.
    const othersUs = median(othersIn(steps[0]!, total).map(({ waitedUs }) => waitedUs));
    return steps[0]!.isPipeline || total.waitedUs > MOST_WAITS * othersUs;
  }
  const late = steps.map((step) => lateRanksOf([step])).filter(({ ranks }) => ranks.length > 0);
  const agreeing = late.filter(({ ranks }) => ranks.some((rank) => total.ranks.includes(rank)));
  const share = sum(agreeing.map(({ waitedUs }) => waitedUs)) / sum(late.map(({ waitedUs }) => waitedUs));
  return share >= (agreeing.length >= MOST_STEPS * late.length ? MOST_WAITS : NEARLY_ALL_WAITS);
}

export function judgeLateness(steps: readonly StepWaits[]): Lateness {
  const late = lateRanksOf(steps);
  const isThroughout = late.ranks.length > 0 && isLateInEachQuarter(steps, late);
  if (isThroughout || (late.ranks.length > 0 && isSteady(steps, late))) {
    const certainUs = Math.min(
      chanceUs(steps, late.ranks, isThroughout),
      CERTAIN_SHARE * lengthOfSteps(steps),
    );
    return { kind: late.waitedUs >= certainUs ? 'late' : 'uncertain', ...late };
  }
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
