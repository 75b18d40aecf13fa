// Finds which communication kernels of several ranks are one collective.
import { groupBy, sum } from '../../aggregation';
import { connectClocks } from './clocks';
import type { CollectiveKind } from './communication';
import type { DeviceDigest } from './digest';
import { pairSeries, quickCost, type Pairing, type Series } from './pairing';

export interface RankSeries extends Series, Pick<CollectiveKind, 'group' | 'pointToPoint'> {
  /** The index into the ranks. */
  readonly owner: number;
  /** The indices into that rank's communication. */
  readonly kernels: readonly number[];
}

export interface Collective {
  /** How many ranks have it. */
  count: number;
  /** The shortest kernel, which waited for nobody. */
  shortestUs: number;
  leastBlockedUs: number;
  /** The rank that arrived last, and its arrival, counted from the collective's end. */
  last: number;
  lastArrivalUs: number;
  /** Whether every rank was still in it when the last arrived. */
  holdsAll: boolean;
  readonly step: string | undefined;
}

export interface Member {
  readonly series: RankSeries;
  /** For each of its kernels, the index into the group's collectives, or -1. */
  readonly collective: Int32Array;
  /** At the first and the last collective: its time, and what to add to get the first member's. */
  readonly clock: readonly [ClockReading, ClockReading];
  /** How well its kernels fit the first member's. Lower is better. */
  readonly cost: number;
}

export interface ClockReading {
  readonly timeUs: number;
  readonly offsetUs: number;
}

/** There is a collective for each kernel of the first member, which may be the only one. */
export interface Group {
  readonly members: Member[];
  readonly collectives: readonly Collective[];
}

/** The least shares of a series' kernels that must fit, where the traces name their group and where not. */
const LEAST_OVERLAPPING = 0.5;
const LEAST_TOGETHER = 0.6;
const LEAST_PAIRED = 0.25;
const CLEARLY_CHEAPER = 1;
/** Few traces match in all their kernels, because they start and end at different ones. */
const WELL_MATCHED = 0.9;
/** Without groups' names a series is tried against the groups that look most like it, at most this many. */
const MAX_CANDIDATES = 12;

export const stepOfKernel = ({ steps, communication }: DeviceDigest, kernel: number): string | undefined =>
  steps[communication.step[kernel]!]?.name;

/** Without a group's name the stream stands for it, since PyTorch gave each group a stream of its own. */
function seriesOf(
  device: DeviceDigest,
  owner: number,
  idOf: (text?: string) => number,
  usesStreams: boolean,
): RankSeries[] {
  const { kinds, kind, startUs, endUs, sequence } = device.communication;
  const onlyGroups = new Map<number, string | undefined>();
  for (const { stream, group, pointToPoint } of kinds) {
    if (group === undefined || pointToPoint !== 'no') continue;
    onlyGroups.set(stream, !onlyGroups.has(stream) || onlyGroups.get(stream) === group ? group : undefined);
  }
  // A kernel that was launched before the recording began has no arguments.
  const grouped = kinds.map((own) =>
    own.pointToPoint === 'no' ? { ...own, group: own.group ?? onlyGroups.get(own.stream) } : own,
  );
  const keys = grouped.map(({ group, stream, pointToPoint }) =>
    JSON.stringify([group, pointToPoint, group === undefined && usesStreams && stream]),
  );
  return Array.from(groupBy(kind.keys(), (i) => keys[kind[i]!]).values(), (kernels) => {
    const { group, pointToPoint } = grouped[kind[kernels[0]!]!]!;
    return {
      ...{ owner, kernels, group, pointToPoint },
      startUs: Float64Array.from(kernels, (i) => startUs[i]!),
      endUs: Float64Array.from(kernels, (i) => endUs[i]!),
      signature: Int32Array.from(kernels, (i) => idOf(kinds[kind[i]!]!.signature)),
      step: Int32Array.from(kernels, (i) => idOf(stepOfKernel(device, i))),
      sequence: Int32Array.from(kernels, (i) => sequence[i]!),
      isOneWay: Uint8Array.from(kernels, (i) => Number(/broadcast/i.test(kinds[kind[i]!]!.signature))),
    };
  });
}

function startGroup(series: RankSeries, device: DeviceDigest): Group {
  const collectives = series.kernels.map((kernel, i) => {
    const shortestUs = series.endUs[i]! - series.startUs[i]!;
    return {
      ...{ count: 1, shortestUs, last: series.owner, lastArrivalUs: -shortestUs, holdsAll: true },
      leastBlockedUs: device.communication.blockedUs[kernel]!,
      step: stepOfKernel(device, kernel),
    };
  });
  const same = { timeUs: 0, offsetUs: 0 };
  const collective = Int32Array.from(collectives.keys());
  return { members: [{ series, collective, clock: [same, same], cost: 0 }], collectives };
}

/** A collective ends together on its ranks, so the shortest kernel arrived last, unless it had left by then. */
function join(group: Group, series: RankSeries, { pairs, cost }: Pairing, device: DeviceDigest): void {
  const first = group.members[0]!.series;
  const collective = new Int32Array(series.kernels.length).fill(-1);
  for (const { first: i, second: j, offsetUs, overlaps } of pairs) {
    const shared = group.collectives[(collective[j] = i)]!;
    const durationUs = series.endUs[j]! - series.startUs[j]!;
    const arrivalUs = overlaps ? -durationUs : series.startUs[j]! + offsetUs - first.endUs[i]!;
    shared.count++;
    shared.holdsAll &&= overlaps;
    shared.shortestUs = Math.min(shared.shortestUs, durationUs);
    shared.leastBlockedUs = Math.min(
      shared.leastBlockedUs,
      device.communication.blockedUs[series.kernels[j]!]!,
    );
    if (arrivalUs > shared.lastArrivalUs) [shared.last, shared.lastArrivalUs] = [series.owner, arrivalUs];
  }
  const [head, tail] = [pairs[0]!, pairs.at(-1)!].map(({ second, offsetUs }) => ({
    timeUs: series.endUs[second]!,
    offsetUs,
  }));
  group.members.push({ series, collective, clock: [head!, tail!], cost });
}

function canJoin(
  { members }: Group,
  { owner, pointToPoint }: RankSeries,
  signatures: ReadonlySet<number>,
): boolean {
  return (
    pointToPoint !== 'yes' &&
    members.every(({ series }) => series.owner !== owner) &&
    members[0]!.series.signature.some((id) => signatures.has(id))
  );
}

function fits({ collectives }: Group, series: RankSeries, pairing: Pairing, isStrict: boolean): boolean {
  if (series.group !== undefined) return pairing.overlappingShare >= LEAST_OVERLAPPING;
  // A few kernels fit somewhere in any long series, and a single one fits anywhere.
  const longest = Math.max(collectives.length, series.kernels.length);
  const isEnough = pairing.pairs.length >= Math.max(LEAST_PAIRED * longest, Math.min(longest, 2));
  return isEnough && pairing.togetherShare >= LEAST_TOGETHER && (pairing.isFlawless || !isStrict);
}

/** Another group's steps can fit a part of a series, while its real partner is still to come. */
function hasBetterPartner(
  series: RankSeries,
  { pairs, cost }: Pairing,
  later: readonly RankSeries[],
): boolean {
  return (
    series.group === undefined &&
    pairs.length < WELL_MATCHED * series.kernels.length &&
    later.some((other) => other.owner !== series.owner && quickCost(series, other) < cost - CLEARLY_CHEAPER)
  );
}

/** Each series joins the group that it fits best, or starts one. */
function addSeries(
  groups: Group[],
  alike: readonly RankSeries[],
  devices: readonly DeviceDigest[],
  isStrict: boolean,
): Group[] {
  for (const [i, series] of alike.entries()) {
    const signatures = new Set(series.signature);
    const [best] = groups
      .filter((group) => canJoin(group, series, signatures))
      .map((group) => ({ group, cost: quickCost(group.members[0]!.series, series) }))
      .sort((a, b) => a.cost - b.cost)
      .slice(0, MAX_CANDIDATES)
      .map(({ group }) => ({ group, pairing: pairSeries(group.members[0]!.series, series) }))
      .filter(({ group, pairing }) => fits(group, series, pairing, isStrict))
      .sort((a, b) => a.pairing.cost - b.pairing.cost);
    if (best && !hasBetterPartner(series, best.pairing, alike.slice(i + 1)))
      join(best.group, series, best.pairing, devices[series.owner]!);
    else groups.push(startGroup(series, devices[series.owner]!));
  }
  return groups;
}

/**
 * Groups that have no names run the same collectives at nearly the same times, so at first only a flawless
 * pairing puts two series into one group. A rough one will do for what is then left apart.
 */
function groupsOf(devices: readonly DeviceDigest[], usesStreams: boolean): Group[] {
  const ids = new Map<string, number>();
  const idOf = (text?: string): number =>
    text === undefined ? -1 : (ids.get(text) ?? ids.set(text, ids.size).size - 1);
  const all = devices
    .flatMap((device, owner) => seriesOf(device, owner, idOf, usesStreams))
    .sort((a, b) => b.kernels.length - a.kernels.length);
  const sets = [...groupBy(all, ({ group, pointToPoint }) => `${pointToPoint} ${group ?? ''}`).values()];
  const strict = sets.flatMap((alike) => {
    const groups = addSeries([], alike, devices, true);
    const alone = groups.flatMap(({ members }) => (members.length > 1 ? [] : members[0]!.series));
    const shared = groups.filter(({ members }) => members.length > 1);
    return addSeries(shared, alone, devices, false);
  });
  const connected = connectClocks(devices.length, strict).size;
  if (connected === devices.length) return strict;
  const rough = sets.flatMap((alike) => addSeries([], alike, devices, false));
  return connectClocks(devices.length, rough).size > connected ? rough : strict;
}

function matchedKernels(groups: readonly Group[]): number {
  return sum(
    groups.map(({ members: { length }, collectives }) =>
      length > 1 ? length * collectives.filter(({ count }) => count === length).length : 0,
    ),
  );
}

/** A graph's replay may run a collective on any stream, so streams are ignored if that matches far more. */
export function findGroups(devices: readonly DeviceDigest[]): Group[] {
  const byStream = groupsOf(devices, true);
  const matched = matchedKernels(byStream);
  const all = sum(devices.map(({ communication }) => communication.kind.length));
  const isNamed = byStream.every(({ members }) => members[0]!.series.group !== undefined);
  if (isNamed || matched >= WELL_MATCHED * all) return byStream;
  const merged = groupsOf(devices, false);
  const connected = (groups: readonly Group[]): number => connectClocks(devices.length, groups).size;
  const isBetter =
    matched < WELL_MATCHED * matchedKernels(merged) && connected(merged) >= connected(byStream);
  return isBetter ? merged : byStream;
}
