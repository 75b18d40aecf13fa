// Gives each moment in which the GPU was busy to one of the calls that ran in it.
import { sum } from '../../aggregation';
import type { WorkClass } from '../kernelNames';
import { endOf, firstWhere, type Trace } from '../model';
import type { CallGroup } from './callGroups';
import { SIDES, type Side } from './difference';
import type { Match } from './matching';

/** Compute hides communication, and both hide copies. */
const tierOf = (workClass: WorkClass): number =>
  workClass === 'copy/memset' ? 2 : workClass === 'communication' ? 1 : 0;

/** It is 0 for work that only one trace has. */
function shorterMeanUs({ groups }: Match): number {
  const meanUs = (side: Side): number => {
    const own = groups.filter((group) => group.side === side);
    return sum(own.map(({ gpuUs }) => gpuUs)) / Math.max(sum(own.map(({ slices }) => slices.length)), 1);
  };
  return Math.min(...SIDES.map(meanUs));
}

/** Breaks ties in a way that does not depend on which trace is the new one. */
const labelOf = ({ groups }: Match): string =>
  groups.map(({ kernel, origin }) => `${kernel} ${origin?.key ?? ''}`).reduce((a, b) => (a < b ? a : b));

/**
 * The groups in the order in which they take a moment that several share. Within a tier, long calls hide short
 * ones. One order serves both traces, or else time would move between two rows of which neither changed.
 */
export function byPrecedence(matches: readonly Match[]): CallGroup[] {
  return matches
    .map((match) => ({ groups: match.groups, meanUs: shorterMeanUs(match), label: labelOf(match) }))
    .sort((a, b) => b.meanUs - a.meanUs || (a.label < b.label ? -1 : 1))
    .flatMap(({ groups }) => groups)
    .sort((a, b) => tierOf(a.class) - tierOf(b.class));
}

/** A kernel that was launched to overlap the one before it on its stream waits for that one's results. */
function delayedStartsUs(trace: Trace, work: Uint32Array, fromUs: number): Map<number, number> {
  const [startsUs, reachedUs] = [new Map<number, number>(), new Map<number, number>()];
  for (const slice of work) {
    const [track, endUs] = [trace.track[slice]!, endOf(trace, slice)];
    const freeUs = reachedUs.get(track) ?? fromUs;
    if (freeUs > trace.startUs[slice]!) startsUs.set(slice, Math.min(freeUs, endUs));
    reachedUs.set(track, Math.max(freeUs, endUs));
  }
  return startsUs;
}

/** The time from `fromUs` on that counts for each group of a trace. `work` has all their slices, by start. */
export function countedTimes(
  trace: Trace,
  work: Uint32Array,
  groups: readonly CallGroup[],
  fromUs: number,
): Map<CallGroup, number> {
  const delayedUs = delayedStartsUs(trace, work, fromUs);
  const startOf = (slice: number): number => delayedUs.get(slice) ?? trace.startUs[slice]!;
  const edgesUs = new Float64Array(2 * work.length);
  work.forEach((slice, i) => {
    edgesUs[2 * i] = startOf(slice);
    edgesUs[2 * i + 1] = endOf(trace, slice);
  });
  edgesUs.sort();
  // Piece i lies between edges i and i + 1. Each taken piece points to a later one, so that it is skipped.
  const skips = Uint32Array.from(edgesUs, (_, i) => i);
  const firstFree = (from: number): number => {
    let piece = from;
    while (skips[piece] !== piece) piece = skips[piece] = skips[skips[piece]!]!;
    return piece;
  };
  const take = (slice: number): number => {
    const [startUs, endUs] = [startOf(slice), endOf(trace, slice)];
    let takenUs = 0;
    let piece = firstFree(firstWhere(edgesUs.length, (i) => edgesUs[i]! >= startUs));
    for (; edgesUs[piece]! < endUs; piece = firstFree(piece)) {
      takenUs += edgesUs[piece + 1]! - edgesUs[piece]!;
      skips[piece] = piece + 1;
    }
    return takenUs;
  };
  return new Map(groups.map((group) => [group, sum(group.slices.map(take))]));
}
