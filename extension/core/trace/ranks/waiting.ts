// Measures how long each rank waited for others, step by step, in the time that all the traces cover.
import { groupBy, sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import type { TimeRange } from '../model';
import { connectClocks, sharedUs, type Clock } from './clocks';
import { findGroups, stepOfKernel, type Collective, type Group } from './collectives';
import type { RankTrace } from './numbering';
import { rangeOfKernels, type RankWait, type StepWaits } from './rankWait';
import { hasStages, measureStages } from './stages';

export interface CycleWaits {
  readonly steps: readonly StepWaits[];
  /** The traces that cover too little of the others' time. */
  readonly short: readonly RankTrace[];
}

/** A rank with less than this share of its group's collectives would leave too little to compare. */
const LEAST_COVERAGE = 1 / 3;

/** For each of a rank's communication kernels. */
interface Partners {
  /** Absent if the kernel was not found on every rank of its group. */
  readonly collective: (Collective | undefined)[];
  /** Those up to the first that held up their whole group. They also wait for other profilers to start. */
  readonly opening: Set<number>;
  lastOpening: number;
}

function partnersOf(traces: readonly RankTrace[], groups: readonly Group[]): Partners[] {
  const all = traces.map((): Partners => ({ collective: [], opening: new Set(), lastOpening: -1 }));
  for (const { members, collectives } of groups) {
    for (const { series, collective } of members) {
      const own = all[series.owner]!;
      let hasMet = false;
      series.kernels.forEach((kernel, i) => {
        const shared = collectives[collective[i]!];
        if (members.length > 1 && shared?.count === members.length) own.collective[kernel] = shared;
        if (hasMet) return;
        own.opening.add(kernel);
        hasMet =
          own.collective[kernel]?.holdsAll === true && shared!.leastBlockedUs >= shared!.shortestUs / 2;
        if (hasMet) own.lastOpening = Math.max(own.lastOpening, kernel);
      });
    }
  }
  return all;
}

/**
 * The shared time in which a collective must end to count. If a rank has collectives before the first that its
 * whole group has, then another rank's way to that first one was not recorded, so it does not count either.
 */
function commonTime(groups: readonly Group[], clocks: ReadonlyMap<number, Clock>): TimeRange {
  let [startUs, endUs] = [-Infinity, Infinity];
  for (const { members, collectives } of groups) {
    const complete = [...collectives.keys()].filter((i) => collectives[i]!.count === members.length);
    if (members.length < 2 || complete.length === 0 || !clocks.has(members[0]!.series.owner)) continue;
    const places = (index: number): { isFirst: boolean; isLast: boolean; us: number }[] =>
      members.map(({ series, collective }) => {
        const i = collective.indexOf(index);
        const us = sharedUs(clocks.get(series.owner)!, series.endUs[i]!);
        return { isFirst: i === 0, isLast: i === collective.length - 1, us };
      });
    const [firsts, lasts] = [places(complete[0]!), places(complete.at(-1)!)];
    if (complete.length > 1 && !firsts.every(({ isFirst }) => isFirst))
      startUs = Math.max(startUs, ...firsts.map(({ us }) => us));
    if (!lasts.every(({ isLast }) => isLast)) endUs = Math.min(endUs, Math.max(...lasts.map(({ us }) => us)));
  }
  return { startUs, endUs };
}

/**
 * A rank lost no more than it was blocked for longer than the others, and no more than its kernels outlasted
 * theirs. `headStartUs` is how much earlier its recording began than the last rank's. That part of its first
 * waits shows when the profilers started, and is left out.
 */
function waitOf(
  trace: RankTrace,
  owner: number,
  partners: Partners,
  kernels: readonly number[],
  headStartUs: number,
): RankWait {
  const { startUs, endUs, blockedUs } = trace.device.communication;
  const totals = { longer: 0, blockedLonger: 0, blocked: 0, collectives: 0, lastArrivals: 0 };
  let longestWait: RankWait['longestWait'];
  let blockedToSkipUs = headStartUs;
  const quartersUs = [0, 0, 0, 0];
  for (const [i, kernel] of kernels.entries()) {
    const shared = partners.collective[kernel];
    totals.blocked += blockedUs[kernel]!;
    if (!shared) continue;
    if (partners.lastOpening >= 0 && kernel > partners.lastOpening) blockedToSkipUs = 0;
    const longerUs = endUs[kernel]! - startUs[kernel]! - shared.shortestUs;
    const blockedLongerUs = Math.max(blockedUs[kernel]! - shared.leastBlockedUs, 0);
    const us = Math.max(blockedLongerUs - blockedToSkipUs, 0);
    totals.longer += Math.max(longerUs - (partners.opening.has(kernel) ? headStartUs : 0), 0);
    totals.blockedLonger += us;
    quartersUs[Math.floor((quartersUs.length * i) / kernels.length)]! += us;
    totals.blocked -= blockedLongerUs - us;
    blockedToSkipUs = Math.max(blockedToSkipUs - blockedLongerUs, 0);
    totals.collectives++;
    totals.lastArrivals += Number(shared.last === owner);
    if (us > (longestWait?.us ?? 0)) longestWait = { startUs: startUs[kernel]!, endUs: endUs[kernel]!, us };
  }
  const waitedUs = Math.min(totals.longer, totals.blockedLonger);
  return {
    ...{ trace, longestWait, collectives: totals.collectives, lastArrivals: totals.lastArrivals },
    ...{ range: rangeOfKernels(trace, kernels), scale: 1, quartersUs, waitedUs, spareUs: waitedUs },
    ...{ kernels: kernels.length, comparedKernels: totals.collectives },
    earlyUs: totals.longer,
    blockedUs: totals.blocked,
  };
}

function shortRanks(groups: readonly Group[]): Set<number> {
  const longest = new Map<number, { own: number; most: number }>();
  for (const { members, collectives } of groups) {
    // A rank is judged by the group that has the most collectives.
    for (const { series } of members)
      if (members.length > 1 && collectives.length > (longest.get(series.owner)?.most ?? 0))
        longest.set(series.owner, { own: series.kernels.length, most: collectives.length });
  }
  return new Set(
    [...longest].flatMap(([owner, { own, most }]) => (own < LEAST_COVERAGE * most ? [owner] : [])),
  );
}

/** `isWhole` says that no rank of the job is known to be missing. */
export function measureWaits(traces: readonly RankTrace[], isWhole: boolean): CycleWaits {
  const devices = traces.map(({ device }) => device);
  const found = findGroups(devices);
  const isPipeline = hasStages(traces, found);
  // With ranks missing, the slowest stage here may be one that nobody waits for.
  if (isPipeline && isWhole) return { steps: measureStages(traces), short: [] };
  // One stage's kernels look much like another's, so only a group's name shows which belong together.
  const groups = found.filter(
    ({ members: [first] }) =>
      !isPipeline || (first!.series.group !== undefined && first!.series.pointToPoint === 'no'),
  );
  const short = shortRanks(groups);
  if (short.size > 0 && traces.length - short.size > 1) {
    const rest = measureWaits(
      traces.filter((_, i) => !short.has(i)),
      false,
    );
    return { steps: rest.steps, short: [...traces.filter((_, i) => short.has(i)), ...rest.short] };
  }

  const partners = partnersOf(traces, groups);
  const clocks = connectClocks(devices.length, groups);
  const common = commonTime(groups, clocks);
  const startsUs = new Map(Array.from(clocks, ([i, clock]) => [i, sharedUs(clock, devices[i]!.startUs)]));
  const lastStartUs = Math.max(...startsUs.values());

  const parts = [...clocks].flatMap(([owner, clock]) => {
    const [device, own] = [devices[owner]!, partners[owner]!];
    const { endUs, kind } = device.communication;
    const stepOf = (i: number): string | undefined => own.collective[i]?.step ?? stepOfKernel(device, i);
    const isCommon = (i: number): boolean =>
      sharedUs(clock, endUs[i]!) > common.startUs && sharedUs(clock, endUs[i]!) <= common.endUs;
    return [...groupBy(kind.keys(), stepOf)].flatMap(([name, all]) => {
      const kernels = all.filter(isCommon);
      if (kernels.length === 0) return [];
      const isFirst = common.startUs === -Infinity && (name === undefined || name === device.steps[0]?.name);
      const headStartUs = isFirst ? lastStartUs - startsUs.get(owner)! : 0;
      const wait = waitOf(traces[owner]!, owner, own, kernels, headStartUs);
      return {
        name,
        wait,
        lengthUs: Math.max(wait.range.endUs - wait.range.startUs - headStartUs, 0),
        isCut: kernels.length < all.length,
      };
    });
  });

  const shared = [...groupBy(parts, ({ name }) => name)].filter(([, own]) => own.length === clocks.size);
  const named = shared.filter(([name]) => name !== undefined);
  const whole = named.filter(([, own]) => !own.some(({ isCut }) => isCut));
  const mayBePipeline = groups.some(({ members }) => members[0]!.series.pointToPoint === 'maybe');
  const steps = ([whole, named].find((chosen) => chosen.length > 0) ?? shared).map(([name, own]) => {
    const lengthUs = median(own.map((part) => part.lengthUs));
    // One of two stages ends its step later than the other, and waits longer without having time to spare.
    const ranks = own.map(({ wait, ...part }) =>
      mayBePipeline ? { ...wait, spareUs: wait.spareUs - (part.lengthUs - lengthUs) } : wait,
    );
    return { name, lengthUs, marginUs: 0, isPipeline, ranks };
  });
  return { steps: sum(steps.map(({ lengthUs }) => lengthUs)) > 0 ? steps : [], short: [] };
}
