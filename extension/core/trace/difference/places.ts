// Finds where a row changed most, and the same place in the other trace.
import { groupBy, sum } from '../../aggregation';
import { explainIdle } from '../analysis/idle';
import { Intervals } from '../analysis/intervals';
import { endOf, nameOf, type TimeRange } from '../model';
import type { Destination } from '../viewing/place';
import type { DeviceDifference } from './deviceDifference';
import { otherSide, pairOf, type Pair, type Side } from './difference';

/** A call is known in both traces by its period, its row, and how many calls of that row came before it. */
interface Call {
  /** Its work, by start. An operator's call may have several. */
  readonly slices: number[];
  readonly period: number;
  readonly row: number;
  readonly turn: number;
}

/** A call, an idle time, or the moment at which the other trace has one. */
interface Spot extends TimeRange {
  readonly period: number;
  readonly slice?: number;
  readonly isIdle?: boolean;
}

interface Gap extends TimeRange {
  /** The work that ended last before the gap, and the work that ended the gap, as far as they exist. */
  readonly neighbours: number[];
  /** The compared call that follows the gap, or else the last one. */
  readonly call: Call;
}

/** The view is this many times as long as the longer of the two spots. */
const CONTEXT = 4;
const MIN_VIEW_US = 20;

const lengthOf = ({ startUs, endUs }: TimeRange): number => endUs - startUs;

/** The compared calls of one trace. */
class Calls {
  readonly inPeriods: Call[][];
  private readonly byRow: Map<number, Call[]>[];

  constructor(
    private readonly compared: DeviceDifference,
    private readonly side: Side,
  ) {
    const rowOf = new Map<number, number>();
    for (const [row, { groups }] of compared.sources.entries())
      for (const group of groups)
        if (group.side === side) for (const slice of group.slices) rowOf.set(slice, row);
    this.byRow = compared.periods[side].map(() => new Map<number, Call[]>());
    this.inPeriods = compared.periods[side].map(({ work }, period) => {
      const keyOf = (slice: number): string | number => {
        const row = rowOf.get(slice)!;
        const { kind, name } = compared.difference.rows[row]!;
        return kind === 'operator'
          ? `${row} ${compared.subjects[side].origins.callAround(slice, name)}`
          : slice;
      };
      return Array.from(groupBy(work, keyOf).values(), (slices) => {
        const row = rowOf.get(slices[0]!)!;
        const earlier = this.byRow[period]!.get(row) ?? [];
        const call = { slices, period, row, turn: earlier.length };
        earlier.push(call);
        this.byRow[period]!.set(row, earlier);
        return call;
      });
    });
  }

  /** The period that stands for one of the other trace. */
  periodFor(period: number): number {
    return Math.min(period, this.inPeriods.length - 1);
  }

  /** Fused kernels and the calls that they replace differ in number, so they go by their share of the way. */
  counterpartOf({ period, row, turn }: Call, others: Calls): Call | undefined {
    const own = this.byRow[this.periodFor(period)]!.get(row) ?? [];
    const { kind } = this.compared.difference.rows[row]!;
    const scale =
      kind === 'fusion' || kind === 'class' ? own.length / others.byRow[period]!.get(row)!.length : 1;
    return own[Math.floor(turn * scale)];
  }

  durationUsOf({ slices }: Call): number {
    const { durationUs } = this.compared.subjects[this.side].trace;
    return sum(slices.map((slice) => durationUs[slice]!));
  }

  spotOf({ slices, period }: Call): Spot {
    const { trace } = this.compared.subjects[this.side];
    const slice = slices.reduce((a, b) => (trace.durationUs[b]! > trace.durationUs[a]! ? b : a));
    return { slice, period, startUs: trace.startUs[slice]!, endUs: endOf(trace, slice) };
  }

  /** Where a call of the other trace would be in this one: after the last call before it that both have. */
  momentFor(call: Call, others: Calls): Spot {
    const all = others.inPeriods[call.period]!;
    const before = all.slice(0, all.indexOf(call)).findLast((other) => this.counterpartOf(other, others));
    const period = this.periodFor(call.period);
    const timeUs = before
      ? this.spotOf(this.counterpartOf(before, others)!).endUs
      : this.compared.periods[this.side][period]!.startUs;
    return { period, startUs: timeUs, endUs: timeUs };
  }

  gaps(): Gap[] {
    const { trace, device } = this.compared.subjects[this.side];
    const covered = Intervals.over(this.compared.periods[this.side]);
    const calls = new Map(this.inPeriods.flat().flatMap((call) => call.slices.map((slice) => [slice, call])));
    const gaps: Gap[] = [];
    let [previous, reachedUs, lastCall] = [-1, -Infinity, this.inPeriods[0]![0]!];
    for (const next of [...device.work, -1]) {
      const call = (lastCall = calls.get(next) ?? lastCall);
      const neighbours = [previous, next].filter((slice) => slice >= 0);
      const nextUs = trace.startUs[next] ?? Infinity;
      if (nextUs > reachedUs)
        covered.forEachIn(reachedUs, nextUs, (startUs, endUs) =>
          gaps.push({ startUs, endUs, neighbours, call }),
        );
      if (next >= 0 && endOf(trace, next) > reachedUs) [previous, reachedUs] = [next, endOf(trace, next)];
    }
    return gaps;
  }

  idleUsIn(gap: Gap, cause: string): number {
    const { trace, host, device } = this.compared.subjects[this.side];
    const around = { ...device, work: Uint32Array.from(gap.neighbours) };
    const { causes } = explainIdle(trace, host, around, [Intervals.over([gap])])[0]!;
    return causes.find((each) => each.cause === cause)?.us ?? 0;
  }
}

/** Both take the trace with more of the row's time first, and return the spots in the same order. */
function callSpots(more: Calls, less: Calls, row: number): Spot[] {
  const grownUs = (call: Call): number => {
    const other = less.counterpartOf(call, more);
    return more.durationUsOf(call) - (other ? less.durationUsOf(other) : 0);
  };
  const calls = more.inPeriods.flat().filter((call) => call.row === row);
  if (calls.length === 0) return [];
  const call = calls.reduce((a, b) => (grownUs(b) > grownUs(a) ? b : a));
  const other = less.counterpartOf(call, more);
  return [more.spotOf(call), other ? less.spotOf(other) : less.momentFor(call, more)];
}

function idleSpots(more: Calls, less: Calls, cause: string): Spot[] {
  const otherGaps = new Map<Call | undefined, Gap>();
  for (const gap of less.gaps().sort((a, b) => lengthOf(a) - lengthOf(b))) otherGaps.set(gap.call, gap);
  let best: { gap: Gap; other: Gap | undefined; grownUs: number } | undefined;
  for (const gap of more.gaps().sort((a, b) => lengthOf(b) - lengthOf(a))) {
    if (best && lengthOf(gap) <= best.grownUs) break;
    const us = more.idleUsIn(gap, cause);
    if (us === 0) continue;
    const other = otherGaps.get(less.counterpartOf(gap.call, more));
    const grownUs = us - (other ? less.idleUsIn(other, cause) : 0);
    if (!best || grownUs > best.grownUs) best = { gap, other, grownUs };
  }
  if (!best) return [];
  const spotOf = ({ startUs, endUs, call }: Gap): Spot => ({
    startUs,
    endUs,
    period: call.period,
    isIdle: true,
  });
  return [spotOf(best.gap), best.other ? spotOf(best.other) : less.momentFor(best.gap.call, more)];
}

/** Both timelines get the same scale, so that the lengths in them can be compared by eye. */
export function placesOf(compared: DeviceDifference, rowIndex: number): Pair<Destination> {
  const { difference, subjects, periods } = compared;
  const row = difference.rows[rowIndex];
  const side: Side = row && (row.deltaUs || row.new.gpuUs - row.old.gpuUs) < 0 ? 'old' : 'new';
  const [more, less] = [new Calls(compared, side), new Calls(compared, otherSide(side))];
  const found = row?.kind === 'idle' ? idleSpots(more, less, row.name) : callSpots(more, less, rowIndex);
  const viewUs = Math.max(CONTEXT * Math.max(...found.map(lengthOf)), MIN_VIEW_US);
  return pairOf((own): Destination => {
    const { trace, device } = subjects[own];
    const spot = found[own === side ? 0 : 1];
    const step = periods.basis === 'step' ? periods[own][spot?.period ?? 0]!.label : undefined;
    if (!spot) return { device: device.name, step };
    const { startUs, endUs, slice, isIdle } = spot;
    const fromUs = startUs - (viewUs * (CONTEXT - 1)) / (2 * CONTEXT);
    return {
      device: device.name,
      zoom: { startUs: fromUs, endUs: fromUs + viewUs },
      ...(isIdle ? { range: { startUs, endUs } } : { step }),
      event: slice === undefined ? undefined : { slice, fullName: nameOf(trace, slice) },
    };
  });
}
