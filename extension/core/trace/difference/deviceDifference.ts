// Compares one device of the old trace with one of the new.
import { sum } from '../../aggregation';
import type { HostActivity } from '../analysis/hostActivity';
import { explainIdle } from '../analysis/idle';
import { Intervals } from '../analysis/intervals';
import { sortIndices } from '../model';
import { callGroupsOf, type CallGroup } from './callGroups';
import { byPrecedence, countedTimes } from './countedTime';
import { pairOf, SIDES, type Change, type Difference, type Pair, type Row, type Side } from './difference';
import { matchCalls } from './matching';
import {
  choosePeriods,
  lengthsOf,
  type ChosenPeriods,
  type ChosenSteps,
  type Period,
  type Subject,
} from './periods';
import { changeOf, largestFirst, tidy, workRows, type RowSource } from './rows';
import { variationOf } from './variation';

export interface HostedSubject extends Subject {
  readonly host: HostActivity;
}

/** A difference, with what is needed to find its rows in the traces. */
export interface DeviceDifference {
  readonly difference: Difference;
  readonly subjects: Pair<HostedSubject>;
  readonly periods: ChosenPeriods;
  /** In the order of the difference's rows. */
  readonly sources: readonly RowSource[];
}

const OTHER_WORK = 'work launched outside the compared time';

interface Times {
  readonly counted: Map<CallGroup, number>;
  readonly causes: [string, number][];
  readonly sources: [string, number][];
  readonly otherWorkUs: number;
}

/** A step's number differs from step to step, and any edit to a Python file moves its lines. */
const lastingName = (source: string): string =>
  source.replace(/^ProfilerStep#\d+$/, '(in a step, outside any operator)').replace(/\.py\(\d+\)/, '.py');

function timesIn(
  { trace, device, host }: HostedSubject,
  periods: readonly Period[],
  groups: CallGroup[],
): Times {
  const own = Uint32Array.from(periods.flatMap((period) => Array.from(period.work)));
  const work = sortIndices(own, (a, b) => trace.startUs[a]! - trace.startUs[b]!);
  const covered = Intervals.over(periods);
  const [allBusy, ownBusy] = [Intervals.of(trace, device.work), Intervals.of(trace, work)];
  const idle = explainIdle(trace, host, device, [covered])[0]!;
  return {
    counted: countedTimes(trace, work, groups, periods[0]!.startUs),
    causes: idle.causes.map(({ cause, us }) => [cause, us]),
    sources: idle.sources.map(({ name, us }) => [lastingName(name), us]),
    otherWorkUs: sum(covered.ranges.map((range) => allBusy.coveredUs(range) - ownBusy.coveredUs(range))),
  };
}

/** Changes in times that have names, and no calls. */
function changesIn(times: Pair<readonly [string, number][]>, periods: Pair<number>): Change[] {
  const byName = new Map<string, Record<Side, number>>();
  for (const side of SIDES) {
    for (const [name, us] of times[side]) {
      const known = byName.get(name) ?? { old: 0, new: 0 };
      known[side] += us / periods[side];
      byName.set(name, known);
    }
  }
  return Array.from(byName, ([name, us]) =>
    changeOf(
      name,
      pairOf((side) => ({ calls: 0, us: us[side], gpuUs: 0 })),
    ),
  )
    .filter((change) => change.old.us > 0 || change.new.us > 0)
    .sort(largestFirst);
}

export function compareDevices(
  subjects: Pair<HostedSubject>,
  steps: ChosenSteps,
  shownName: (kernel: string) => string,
): DeviceDifference {
  const periods = choosePeriods(subjects, steps);
  const counts = pairOf((side) => periods[side].length);
  const matches = matchCalls(SIDES.flatMap((side) => callGroupsOf(subjects[side], periods[side], side)));
  const groups = byPrecedence(matches);
  const times = pairOf((side) =>
    timesIn(
      subjects[side],
      periods[side],
      groups.filter((group) => group.side === side),
    ),
  );
  const countedUs = (group: CallGroup): number => times[group.side].counted.get(group)!;
  const operatorCalls = (side: Side, slices: readonly number[], operator: string): number =>
    new Set(slices.map((slice) => subjects[side].origins.callAround(slice, operator))).size;
  const withoutCalls = (kind: Row['kind'], named: Pair<[string, number][]>): RowSource[] =>
    changesIn(named, counts).map((change) => ({ row: { ...change, kind, parts: [] }, groups: [] }));
  const sources = [
    ...workRows(matches, { periods: counts, countedUs, shownName, operatorCalls }),
    ...withoutCalls(
      'idle',
      pairOf((side) => times[side].causes),
    ),
    ...withoutCalls(
      'other work',
      pairOf((side) => [[OTHER_WORK, times[side].otherWorkUs]]),
    ),
  ].sort((a, b) => largestFirst(a.row, b.row));
  const rows = sources.map(({ row }) => row);

  const lengthsUs = pairOf((side) => lengthsOf(periods[side]));
  const compared = pairOf((side) => ({
    device: subjects[side].device.name,
    us: tidy(sum(lengthsUs[side]) / counts[side]),
    periods: periods[side].map(({ label }, i) => ({ label, us: tidy(lengthsUs[side][i]!) })),
  }));
  const totalUs = tidy(compared.new.us - compared.old.us);
  const idleUs = tidy(sum(rows.map(({ kind, deltaUs }) => (kind === 'idle' ? deltaUs : 0))));
  const communicationUs = tidy(
    sum(
      groups
        .filter((group) => group.class === 'communication')
        .map((group) => ((group.side === 'new' ? 1 : -1) * countedUs(group)) / counts[group.side]),
    ),
  );
  const difference: Difference = {
    totalUs,
    basis: periods.basis,
    ...compared,
    variation: variationOf(periods.estimatesUs ?? lengthsUs, totalUs),
    totals: { computeUs: tidy(totalUs - communicationUs - idleUs), communicationUs, idleUs },
    notes: periods.notes,
    rows,
    idleSources: changesIn(
      pairOf((side) => times[side].sources),
      counts,
    ),
  };
  return { difference, subjects, periods, sources };
}
