// Pairs the communication kernels of two ranks. The ranks' clocks may differ by any offset, and drift apart.
// What they agree on is the order of the collectives, and the time from one's end to the next one's end.
import { median } from '../../statistics/quantiles';

/** One rank's kernels in one process group, by their ends. */
export interface Series {
  readonly startUs: Float64Array;
  readonly endUs: Float64Array;
  /** These three are equal on both ranks for one collective. A step or a sequence is -1 if unknown. */
  readonly signature: Int32Array;
  readonly step: Int32Array;
  readonly sequence: Int32Array;
  /** 1 for a broadcast, whose sender can leave before a receiver arrives. */
  readonly isOneWay: Uint8Array;
}

export interface Pair {
  readonly first: number;
  readonly second: number;
  /** What to add to the second rank's times, around this moment, to get the first rank's. */
  readonly offsetUs: number;
  /** Whether both kernels ran at once. */
  readonly overlaps: boolean;
  readonly endsTogether: boolean;
}

export interface Pairing {
  readonly pairs: readonly Pair[];
  /** Lower is better. */
  readonly cost: number;
  /** Shares of the kernels that lie between the first pair and the last. */
  readonly overlappingShare: number;
  readonly togetherShare: number;
  /** Whether nothing speaks against it: no rank left a collective before the other had arrived. */
  readonly isFlawless: boolean;
}

/** The most that NTP changes a clock's rate by, on each of two hosts. */
const MAX_DRIFT = 1e-3;
/** How far apart the ends of even a tiny collective may be. */
const END_SLACK_US = 50;

// A cost is the logarithm of a disagreement in microseconds, so that no one pair outweighs the others.
const COSTS = {
  noEvidence: 8,
  otherSignature: 12,
  otherStep: 1.5,
  otherSequence: 6,
  noOverlap: 1,
  certain: 1,
};
const SAMPLED_PAIRS = 48;
const FINALISTS = 16;
/** The least share of the shorter series that must lie within the other. */
const LEAST_OVERLAP = 0.25;
/** The offset is the median of this many recent pairs. */
const RECENT_PAIRS = 5;

const differs = (a: number, b: number): boolean => a !== b && a >= 0 && b >= 0;

function labelCost(a: Series, b: Series, i: number, j: number): number {
  return (
    (a.signature[i] === b.signature[j] ? 0 : COSTS.otherSignature) +
    (differs(a.step[i]!, b.step[j]!) ? COSTS.otherStep : 0) +
    (differs(a.sequence[i]!, b.sequence[j]!) ? COSTS.otherSequence : 0)
  );
}

const gapCost = (gapUs: number, otherGapUs: number): number =>
  Math.log1p(Math.max(Math.abs(gapUs - otherGapUs) - MAX_DRIFT * gapUs, 0) / 2);

/** How much the two ranks disagree about the time since the kernel before. */
function timeCost(a: Series, b: Series, i: number, j: number): number {
  if (i === 0 || j === 0) return COSTS.noEvidence;
  return gapCost(a.endUs[i]! - a.endUs[i - 1]!, b.endUs[j]! - b.endUs[j - 1]!);
}

const overlapCost = (a: Series, b: Series, pairs: number): number =>
  COSTS.noOverlap * (1 - pairs / Math.min(a.endUs.length, b.endUs.length));

/** The second series' indices that have a partner, if the first's index is `shift` more. */
const overlapOf = (a: Series, b: Series, shift: number): [from: number, to: number] => [
  Math.max(0, -shift),
  Math.min(b.endUs.length, a.endUs.length - shift),
];

function shiftCost(a: Series, b: Series, shift: number, samples: number): number {
  const [from, to] = overlapOf(a, b, shift);
  const stride = Math.max(Math.ceil((to - from) / samples), 1);
  let [total, count] = [0, 0];
  for (let j = from; j < to; j += stride, count++)
    total += labelCost(a, b, j + shift, j) + timeCost(a, b, j + shift, j);
  return total / count + overlapCost(a, b, to - from);
}

/** A quick estimate of a pairing's cost, which holds if the series start or end at the same collective. */
export const quickCost = (a: Series, b: Series): number =>
  Math.min(...[0, a.endUs.length - b.endUs.length].map((shift) => shiftCost(a, b, shift, SAMPLED_PAIRS)));

/** Training repeats itself, so a shift by a whole step also fits, but less exactly and with fewer pairs. */
function likelyShifts(a: Series, b: Series): number[] {
  const [lengthA, lengthB] = [a.endUs.length, b.endUs.length];
  if (lengthA === lengthB && shiftCost(a, b, 0, Infinity) < COSTS.certain) return [0];
  const least = Math.ceil(LEAST_OVERLAP * Math.min(lengthA, lengthB));
  const best = (shifts: number[], samples: number, count: number): number[] =>
    shifts
      .map((shift) => ({ shift, cost: shiftCost(a, b, shift, samples) }))
      .sort((x, y) => x.cost - y.cost)
      .slice(0, count)
      .map(({ shift }) => shift);
  const all = Array.from({ length: lengthA + lengthB - 2 * least + 1 }, (_, i) => least - lengthB + i);
  return [...new Set([0, lengthA - lengthB, ...best(best(all, SAMPLED_PAIRS, FINALISTS), Infinity, 2)])];
}

/** The second series' indices in the run of pairs that fits best. A lost record spoils the shift past it. */
function bestRun(a: Series, b: Series, shift: number): number[] {
  const [from, to] = overlapOf(a, b, shift);
  const length = Math.min(RECENT_PAIRS, to - from);
  let best = { start: from, cost: Infinity };
  for (let start = from; start + length <= to; start++) {
    let cost = 0;
    for (let j = start; j < start + length; j++)
      cost += labelCost(a, b, j + shift, j) + (j > start ? timeCost(a, b, j + shift, j) : 0);
    if (cost < best.cost) best = { start, cost };
  }
  return Array.from({ length }, (_, i) => best.start + i);
}

/** Pairs kernels from a known place onwards or backwards, and follows the clocks' drift as it goes. */
function follow(a: Series, b: Series, [i, j]: [number, number], by: 1 | -1, offsetsUs: number[]): Pair[] {
  const pairs: Pair[] = [];
  const recentUs = [...offsetsUs];
  let offsetUs = median(recentUs);
  const missUs = (x: number, y: number): number =>
    a.signature[x] !== undefined && a.signature[x] === b.signature[y]
      ? Math.abs(a.endUs[x]! - b.endUs[y]! - offsetUs)
      : Infinity;
  // The clocks drift between this pair and those that gave the offset, which at the start lie on either side.
  const slackUs = (x: number): number => {
    const beforeUs = a.endUs[x]! - a.endUs[Math.max(x - RECENT_PAIRS, 0)]!;
    const afterUs = a.endUs[Math.min(x + RECENT_PAIRS, a.endUs.length - 1)]! - a.endUs[x]!;
    return END_SLACK_US + MAX_DRIFT * Math.max(beforeUs, afterUs);
  };
  const endTogether = (x: number, y: number): boolean =>
    missUs(x, y) <= slackUs(x) + Math.min(a.endUs[x]! - a.startUs[x]!, b.endUs[y]! - b.startUs[y]!) / 2;

  while (i >= 0 && j >= 0 && i < a.endUs.length && j < b.endUs.length) {
    const ownUs = missUs(i, j);
    const [withoutFirstUs, withoutSecondUs] = [missUs(i + by, j), missUs(i, j + by)];
    const apartUs = Math.max(a.startUs[i]! - b.endUs[j]! - offsetUs, b.startUs[j]! + offsetUs - a.endUs[i]!);
    const overlaps = apartUs <= slackUs(i);
    const isInStep =
      (by > 0 ? a.endUs.length - i === b.endUs.length - j : i === j) ||
      [1, 2].some((ahead) => endTogether(i + by * ahead, j + by * ahead));
    const hasBetter = ownUs > END_SLACK_US && 4 * Math.min(withoutFirstUs, withoutSecondUs) < ownUs;
    if (ownUs < Infinity && (isInStep || (overlaps && !hasBetter))) {
      pairs.push({ first: i, second: j, offsetUs, overlaps, endsTogether: endTogether(i, j) });
      if (recentUs.push(a.endUs[i]! - b.endUs[j]!) > RECENT_PAIRS) recentUs.shift();
      offsetUs = median(recentUs);
      [i, j] = [i + by, j + by];
    } else if (by * (a.endUs[i]! - b.endUs[j]! - offsetUs) < 0) i += by;
    else j += by;
  }
  return pairs;
}

/** The mean cost of the kernels between the first pair and the last. One that is left out gives no evidence. */
function costOfPairs(a: Series, b: Series, pairs: readonly Pair[]): number {
  let [total, count] = [0, 0];
  pairs.forEach(({ first, second }, i) => {
    const before = pairs[i - 1];
    const unpaired = before ? Math.min(first - before.first, second - before.second) - 1 : 0;
    const ownUs = before ? a.endUs[first]! - a.endUs[before.first]! : 0;
    const otherUs = before ? b.endUs[second]! - b.endUs[before.second]! : 0;
    total += labelCost(a, b, first, second) + (before ? gapCost(ownUs, otherUs) : COSTS.noEvidence);
    total += unpaired * COSTS.otherSignature;
    count += 1 + unpaired;
  });
  return count === 0 ? Infinity : total / count + overlapCost(a, b, pairs.length);
}

function pairFrom(a: Series, b: Series, shift: number): Pairing {
  const run = bestRun(a, b, shift);
  const offsetsUs = run.map((j) => a.endUs[j + shift]! - b.endUs[j]!);
  const start = run[run.length >> 1]!;
  const pairs = [
    ...follow(a, b, [start + shift - 1, start - 1], -1, offsetsUs).reverse(),
    ...follow(a, b, [start + shift, start], 1, offsetsUs),
  ];
  const [from, to] = overlapOf(a, b, shift);
  const [head, tail] = [pairs[0], pairs.at(-1)];
  const between = head && tail ? Math.max(tail.first - head.first, tail.second - head.second) + 1 : 0;
  const shareOf = (holds: (pair: Pair) => boolean): number =>
    pairs.filter(holds).length / Math.max(between, to - from);
  return {
    pairs,
    cost: costOfPairs(a, b, pairs),
    // A lost record leaves a kernel out on one side only.
    isFlawless: pairs.every(({ first, second, overlaps }, i) => {
      const before = pairs[i - 1] ?? { first, second };
      return (
        (overlaps || a.isOneWay[first] === 1) && Math.min(first - before.first, second - before.second) < 2
      );
    }),
    overlappingShare: shareOf(({ overlaps }) => overlaps),
    togetherShare: shareOf(({ endsTogether }) => endsTogether),
  };
}

/** Both series have a kernel. The caller decides whether the best pairing is good enough. */
export function pairSeries(a: Series, b: Series): Pairing {
  return likelyShifts(a, b)
    .map((shift) => pairFrom(a, b, shift))
    .reduce((best, pairing) => (pairing.cost < best.cost ? pairing : best));
}
