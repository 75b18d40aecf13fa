// Groups a program's launches of one kernel, so that the user can choose which to capture.
import type { Dim3 } from '../launch/plan';
import { formatCount, formatDim3, formatTime } from '../result/format';
import { readSignature } from './signature';

/** One launch in a recording. */
export interface RecordedLaunch {
  /** The kernel's symbol, demangled. */
  readonly signature: string;
  readonly grid: Dim3;
  readonly block: Dim3;
  readonly startUs: number;
  readonly durationUs: number;
}

/** The launches that have one instance and shape, and a similar time. */
export interface LaunchGroup {
  /** The number that captures the first of them. Absent if another process reaches each of their numbers first. */
  readonly number: number | undefined;
  readonly instance: string;
  readonly grid: Dim3;
  readonly block: Dim3;
  readonly count: number;
  readonly medianUs: number;
  readonly totalUs: number;
}

export interface LaunchListing {
  /** The costliest group, by its total time, comes first. */
  readonly launches: LaunchGroup[];
  /** Why the program may make launches that are not listed. */
  readonly notes: string[];
}

/** A persistent kernel has one grid for every size, so launches this far apart in time are kept apart. */
const GAP = { ratio: 2, leastUs: 10 };

/** The name by which native/inject knows a kernel: with its namespaces, and without any brackets. */
export function qualifiedNameIn(signature: string): string {
  let name = signature.replaceAll('(anonymous namespace)::', '');
  for (const [opener, closer] of ['()', '<>']) {
    let end = name.length;
    for (let depth = 0; end > 0 && (depth > 0 || name[end - 1] === closer); end--)
      depth += Number(name[end - 1] === closer) - Number(name[end - 1] === opener);
    name = name.slice(0, end);
  }
  return name.slice(name.lastIndexOf(' ') + 1);
}

export function instanceIn(signature: string): string {
  const { templateArguments } = readSignature(signature);
  return (
    qualifiedNameIn(signature) + (templateArguments.length > 0 ? `<${templateArguments.join(', ')}>` : '')
  );
}

function splitByTime(launches: readonly RecordedLaunch[]): RecordedLaunch[][] {
  const parts: RecordedLaunch[][] = [];
  let lastUs = 0;
  for (const launch of launches.toSorted((a, b) => a.durationUs - b.durationUs)) {
    const isApart = launch.durationUs >= Math.max(GAP.ratio * lastUs, lastUs + GAP.leastUs);
    if (isApart || parts.length === 0) parts.push([]);
    parts.at(-1)?.push(launch);
    lastUs = launch.durationUs;
  }
  return parts;
}

/** Each process has its launches in the order in which it made them. The first to reach a number is captured. */
export function groupLaunches(processes: readonly (readonly RecordedLaunch[])[]): LaunchGroup[] {
  const captured: RecordedLaunch[] = [];
  const shapes = new Map<string, RecordedLaunch[]>();
  for (const launches of processes) {
    for (const [i, launch] of launches.entries()) {
      if (launch.startUs < (captured[i]?.startUs ?? Infinity)) captured[i] = launch;
      const key = [launch.signature, launch.grid, launch.block].join(' ');
      const same = shapes.get(key) ?? [];
      shapes.set(key, same);
      same.push(launch);
    }
  }
  const numbers = new Map(captured.map((launch, i) => [launch, i + 1]));
  const groups = [...shapes.values()].flatMap(splitByTime).flatMap((launches): LaunchGroup[] => {
    const middle = launches[launches.length >> 1];
    if (!middle) return [];
    const { signature, grid, block, durationUs: medianUs } = middle;
    const first = launches.reduce((least, each) => Math.min(least, numbers.get(each) ?? Infinity), Infinity);
    const totalUs = launches.reduce((sum, { durationUs }) => sum + durationUs, 0);
    const instance = instanceIn(signature);
    const number = first === Infinity ? undefined : first;
    return [{ number, instance, grid, block, count: launches.length, medianUs, totalUs }];
  });
  return groups.sort((a, b) => b.totalUs - a.totalUs);
}

export const shapeText = ({ grid, block }: LaunchGroup): string =>
  `grid ${formatDim3(grid)}, block ${formatDim3(block)}`;

export const costText = ({ count, medianUs, totalUs }: LaunchGroup): string =>
  count === 1
    ? `${formatTime(totalUs)}, once`
    : `${formatTime(totalUs)} in ${formatCount(count)} launches of ${formatTime(medianUs)}`;
