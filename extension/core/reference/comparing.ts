// Compares each part of an output, with a tolerance from how far the reference itself moves.
import { isFloat } from '../compile/scalars';
import type { Differences, Dither, Limits, Part, PartRequest, Totals } from '../protocol/outputs';
import {
  ditherBitsOf,
  gainOf,
  isTooCoarse,
  keptGainOf,
  limitsOf,
  productOf,
  slopeOf,
  typicalSpread,
  usesMovement,
  type Arithmetic,
} from './tolerance';

/** Two outputs on the GPU. */
export interface Sides {
  readonly parts: readonly Part[];
  /**
   * Whether the expected output is a saved result. Its code cannot be rerun, so the kernel's own movement is
   * measured instead.
   */
  readonly isSaved: boolean;
  readonly compare: (request: PartRequest) => Promise<Differences>;
  /**
   * Computes the expected output again. Returns undefined on failure, after which no more requests are made.
   */
  readonly redo: (parts: PartRequest[], dither?: Dither) => Promise<Totals[] | undefined>;
}

export interface PartOutcome extends Differences {
  readonly part: Part;
  readonly limits: Limits;
  /** The limits that were assumed before any movement was measured, if some value was beyond them. */
  readonly exceededLimits: Limits | undefined;
  readonly gain: number | undefined;
  /** By what share an update keeps too much of the initial values. */
  readonly keptGain: number | undefined;
  /** Whether the part has too few values, of too narrow a type, to show a small error. */
  readonly isCoarse: boolean;
  /** Whether every rerun gave the same integers in some order, as the indices of a sort are. */
  readonly isOnlyReordered: boolean;
  /** Whether the reference differs from its own rerun about as much as from the output. */
  readonly isUnrepeatable: boolean;
  /**
   * Whether the output is further off than float arithmetic would be. Known only if a side multiplies in a
   * narrower type.
   */
  readonly exceedsFloat: boolean;
}

/** How many dithered runs there are after each round. A round follows only where something is left to explain. */
const RUNS_BY_ROUND = [4, 16, 64];
/**
 * Inputs such as positions cannot be dithered, which hides the effect of intermediate roundings. So later
 * rounds also dither the results of operators.
 */
const OPERATOR_BYTES_BY_ROUND = [undefined, 4, 2];
const FEW_MISMATCHES = 16;

export const differs = ({ totals, gain }: Pick<PartOutcome, 'totals' | 'gain'>): boolean =>
  totals.mismatchCount > 0 || gain !== undefined;

class PartComparison {
  /** How each of the reference's dithered runs differed from its first run. */
  readonly reruns: Totals[] = [];
  /** The request with the tolerance that is assumed before any movement has been measured. */
  readonly assumed: PartRequest;
  /** Whether any value was beyond that tolerance. */
  readonly hadMismatches: boolean;
  earlierCount = Infinity;

  private constructor(
    private readonly index: number,
    public outcome: PartOutcome,
  ) {
    this.assumed = this.request;
    this.hadMismatches = outcome.totals.mismatchCount > 0;
  }

  static async of(sides: Sides, index: number, part: Part, arithmetic: Arithmetic): Promise<PartComparison> {
    const found = await compareWithin(sides, index, limitsOf(part, arithmetic, false));
    const asFloat = { inputs: [], peaks: [], given: {} };
    const exceedsFloat =
      productOf(arithmetic) !== undefined &&
      part.scalar === 'f32' &&
      (await compareWithin(sides, index, limitsOf(part, asFloat, false))).totals.mismatchCount > 0;
    const gain = gainOf(part, arithmetic, found.totals, []);
    const keptGain = keptGainOf(part, arithmetic, found.totals);
    const isCoarse = isTooCoarse(part, arithmetic, found.totals);
    const exceededLimits = found.totals.mismatchCount > 0 ? found.limits : undefined;
    const beforeReruns = { isOnlyReordered: false, isUnrepeatable: false, isCoarse, exceededLimits };
    return new PartComparison(index, { ...found, ...beforeReruns, part, gain, keptGain, exceedsFloat });
  }

  get request(): PartRequest {
    return { index: this.index, limits: this.outcome.limits };
  }

  async compareAgain(sides: Sides, arithmetic: Arithmetic): Promise<void> {
    const { part, totals } = this.outcome;
    const found = await compareWithin(sides, this.index, limitsOf(part, arithmetic, true));
    this.earlierCount = totals.mismatchCount;
    if (found.totals.movedCount === 0) return;
    const gain = gainOf(part, arithmetic, found.totals, this.reruns.map(slopeOf));
    const keptGain = keptGainOf(part, arithmetic, found.totals);
    const isOnlyReordered = this.reruns.every(({ hashDifference }) => hashDifference === 0);
    this.outcome = { ...this.outcome, ...found, first: found.first, gain, keptGain, isOnlyReordered };
  }

  /**
   * Whether another round is worthwhile. More runs explain mismatches from rounding, but not those from an
   * error.
   */
  mayBeExplainedAfter(round: number): boolean {
    const { mismatchCount, nonFiniteCount, finiteCount } = this.outcome.totals;
    if (!differs(this.outcome) || nonFiniteCount > FEW_MISMATCHES) return false;
    if (round === 0) return mismatchCount <= Math.max(finiteCount / 2, FEW_MISMATCHES);
    return mismatchCount > 0 && mismatchCount <= Math.max((2 * this.earlierCount) / 3, FEW_MISMATCHES);
  }

  /** Whether a second run on the same inputs, with the totals `rerun`, differs about as much. */
  isExplainedBy(rerun: Totals | undefined): boolean {
    const { mismatchCount, worstMismatch } = this.outcome.totals;
    return (
      rerun !== undefined &&
      rerun.mismatchCount > 0 &&
      4 * rerun.mismatchCount >= mismatchCount &&
      4 * Math.max(rerun.worstMismatch, 0) >= worstMismatch
    );
  }
}

async function compareWithin(
  { compare }: Sides,
  index: number,
  given: Limits,
): Promise<Differences & { limits: Limits }> {
  const all = await compare({ index, limits: given });
  if (all.totals.spreadCount === 0) return { ...all, limits: given };
  const leastSpread = await typicalSpread(
    all.totals,
    async (mostSpreadLog) => (await compare({ index, limits: { ...given, mostSpreadLog } })).totals,
  );
  const limits = { ...given, leastSpread };
  return { ...(await compare({ index, limits })), limits };
}

/** Reruns the expected side on dithered inputs. Returns whether every run succeeded. */
async function measureMovement(
  sides: Sides,
  arithmetic: Arithmetic,
  comparisons: readonly PartComparison[],
): Promise<boolean> {
  const bits = ditherBitsOf(sides.parts, arithmetic);
  let [open, seed] = [comparisons, 0];
  for (const [round, runs] of RUNS_BY_ROUND.entries()) {
    if (open.length === 0) break;
    // An integer changes only when a boundary is crossed. Intermediate roundings can cross one from further
    // away, so later rounds dither more widely.
    const isWider = round > 0 && open.every(({ outcome }) => !isFloat(outcome.part.scalar));
    const requests = open.map(({ request }) => request);
    while (seed < runs) {
      const moved = await sides.redo(requests, {
        seed: ++seed,
        mantissaBits: isWider ? bits - 1 : bits,
        leastOperatorBytes: OPERATOR_BYTES_BY_ROUND[round],
      });
      if (!moved) return false;
      for (const [i, totals] of moved.entries()) open[i]?.reruns.push(totals);
    }
    for (const comparison of open) await comparison.compareAgain(sides, arithmetic);
    open = open.filter((comparison) => comparison.mayBeExplainedAfter(round));
  }
  return true;
}

/** The parts that a second run on the same inputs changes about as much. Undefined if that run fails. */
async function unrepeatableOf(
  sides: Sides,
  comparisons: readonly PartComparison[],
): Promise<PartComparison[] | undefined> {
  const differing = comparisons.filter((each) => each.hadMismatches || each.outcome.totals.mismatchCount > 0);
  const reruns = differing.length === 0 ? [] : await sides.redo(differing.map(({ assumed }) => assumed));
  return reruns && differing.filter((comparison, i) => comparison.isExplainedBy(reruns[i]));
}

/**
 * Compares all parts that can be compared. With `isBrief`, a part that passes at once is not examined
 * further.
 */
export async function compareParts(
  sides: Sides,
  arithmetic: Arithmetic,
  isBrief = false,
): Promise<PartOutcome[]> {
  const all: PartComparison[] = [];
  for (const [index, part] of sides.parts.entries())
    if (!part.otherShapes && !part.isMissing)
      all.push(await PartComparison.of(sides, index, part, arithmetic));
  const open = all.filter(
    ({ outcome }) =>
      outcome.part.isWritten &&
      usesMovement(outcome.part, arithmetic.given) &&
      (differs(outcome) || (!isBrief && outcome.totals.worstError > 0)),
  );
  if (sides.isSaved) {
    // A race in the kernel would widen its own tolerance, so unrepeatable parts get no movement.
    const racing = await unrepeatableOf(sides, open);
    const steady = racing ? open.filter((each) => !racing.includes(each)) : [];
    await measureMovement(sides, arithmetic, steady);
  } else if (await measureMovement(sides, arithmetic, open)) {
    for (const each of (await unrepeatableOf(sides, all)) ?? [])
      each.outcome = { ...each.outcome, isUnrepeatable: true };
  }
  return all.map(({ outcome }) => outcome);
}
