import { endOf, firstWhere, type Device, type TimeRange, type Trace } from '../model';
import type { HostActivity } from './hostActivity';
import type { Intervals } from './intervals';

export const CAUSES = [
  'launch-bound',
  'host synchronisation',
  'data loading',
  'waiting on a stream',
  'between queued kernels',
  'missing records',
  'unknown',
] as const;
export type Cause = (typeof CAUSES)[number];

export interface IdleTime {
  /** Largest first. Each list adds up to all the idle time. */
  readonly causes: { cause: Cause; us: number }[];
  readonly sources: { name: string; us: number }[];
  readonly gaps: number;
}

/** Launched work starts within this time, unless something holds it back. */
const START_LATENCY_US = 30;
/** How far the host's and the GPU's clocks may disagree. */
const CLOCK_SKEW_US = 5;
const [NO_SOURCE, UNRECORDED] = [-1, -2];

/** Shorter times are errors of rounding. */
const LEAST_US = 1e-7;

class Totals<Key> {
  private readonly cells = new Map<Key, { us: number }>();

  add(key: Key, us: number): void {
    if (!(us > LEAST_US)) return;
    const cell = this.cells.get(key);
    if (cell) cell.us += us;
    else this.cells.set(key, { us });
  }

  addAll(other: Totals<Key>): void {
    for (const [key, { us }] of other.cells) this.add(key, us);
  }

  largestFirst(): [Key, number][] {
    return Array.from(this.cells, ([key, { us }]): [Key, number] => [key, us]).sort((a, b) => b[1] - a[1]);
  }
}

/** Idle time by its cause, and by the number of the name that the host was in. */
class Explained {
  readonly causes = new Totals<Cause>();
  readonly sources = new Totals<number>();
  gaps = 0;

  with(other: Explained, { names }: Trace): IdleTime {
    this.causes.addAll(other.causes);
    this.sources.addAll(other.sources);
    return {
      causes: this.causes.largestFirst().map(([cause, us]) => ({ cause, us })),
      sources: this.sources.largestFirst().map(([name, us]) => ({
        name:
          names[name] ??
          (name === NO_SOURCE ? '(nothing recorded on the host)' : '(launches without a kernel)'),
        us,
      })),
      gaps: this.gaps + other.gaps,
    };
  }
}

/** A time with no work on a device, between the slice that ended last and the next. Either may be -1. */
interface Gap extends TimeRange {
  readonly previous: number;
  readonly next: number;
}

/** Attributes a time range to a thread's activity, and where it had none, to another's. Either may be -1. */
function addSources(
  sources: Totals<number>,
  host: HostActivity,
  startUs: number,
  endUs: number,
  track: number,
  otherTrack: number,
): void {
  if (track < 0) return sources.add(NO_SOURCE, endUs - startUs);
  const { parts, names } = host.timeline(track);
  const { starts, ends } = parts;
  for (let i = parts.firstEndingAfter(startUs), reachedUs = startUs; reachedUs < endUs; i++) {
    const fromUs = i < starts.length ? Math.min(starts[i]!, endUs) : endUs;
    if (fromUs > reachedUs) addSources(sources, host, reachedUs, fromUs, otherTrack, -1);
    if (fromUs === endUs) break;
    const toUs = Math.min(ends[i]!, endUs);
    sources.add(names[i]!, toUs - Math.max(fromUs, reachedUs));
    reachedUs = toUs;
  }
}

/** Divides the `late` part of a gap among a thread's waits for the GPU, the loading of data, and the rest. */
function addHostCauses(
  causes: Totals<Cause>,
  host: HostActivity,
  gap: Gap,
  late: TimeRange,
  track: number,
  otherwise: Cause,
): void {
  const synchronising = host.synchronising(track);
  // After a wait that drains the queue, the host is no longer ahead of the GPU. Idle time up to the length
  // of that wait is attributed to it.
  let costEndsUs = -Infinity;
  synchronising.forEachIn(gap.startUs - CLOCK_SKEW_US, gap.startUs, (_from, _to, i) => {
    costEndsUs = gap.startUs + synchronising.ends[i]! - synchronising.starts[i]!;
  });
  let reachedUs = late.startUs;
  const addUpTo = (endUs: number): void => {
    const splitUs = Math.min(Math.max(costEndsUs, reachedUs), endUs);
    const waitedUs = splitUs - reachedUs + synchronising.coveredUs({ startUs: splitUs, endUs });
    causes.add('host synchronisation', waitedUs);
    causes.add(otherwise, endUs - reachedUs - waitedUs);
  };
  host.loadingInProcess(track).forEachIn(late.startUs, late.endUs, (fromUs, toUs) => {
    addUpTo(fromUs);
    // Another thread's loading delays this thread only while this thread has nothing to do.
    const part = { startUs: fromUs, endUs: toUs };
    const workingUs = Math.max(
      host.timeline(track).parts.coveredUs(part) - host.loading(track).coveredUs(part),
      0,
    );
    causes.add('data loading', toUs - fromUs - workingUs);
    causes.add(otherwise, workingUs);
    reachedUs = toUs;
  });
  addUpTo(late.endUs);
}

/**
 * The time from which unrecorded work may have run in a gap, if the trace lacks work that was launched between
 * the gap's two sides.
 */
function unrecordedFromUs(trace: Trace, { previous, next, startUs, endUs }: Gap): number {
  const { lostLaunches, launch, tracks, track } = trace;
  const [before, after] = [launch[previous] ?? -1, launch[next] ?? -1];
  const [fromUs, toUs] = [trace.startUs[before] ?? startUs, trace.startUs[after] ?? endUs];
  const group = tracks[track[Math.max(before, after)] ?? -1]?.group;
  for (
    let i = firstWhere(lostLaunches.length, (at) => trace.startUs[lostLaunches[at]!]! >= fromUs);
    i < lostLaunches.length;
    i++
  ) {
    const call = lostLaunches[i]!;
    if (trace.startUs[call]! >= toUs) break;
    if (group === undefined || tracks[track[call]!]?.group === group) return endOf(trace, call);
  }
  return Infinity;
}

/** Explains the part of a gap from `startUs` to `partEndUs`. */
function addPart(
  into: Explained,
  trace: Trace,
  host: HostActivity,
  gap: Gap,
  startUs: number,
  partEndUs: number,
): void {
  if (partEndUs - startUs <= LEAST_US) return;
  into.gaps++;
  const { causes, sources } = into;
  const { track, lostLaunches } = trace;
  const { previous, next } = gap;
  const endUs =
    lostLaunches.length === 0
      ? partEndUs
      : Math.min(Math.max(unrecordedFromUs(trace, gap), startUs), partEndUs);

  const launch = next < 0 ? -1 : trace.launch[next]!;
  const before = previous < 0 ? -1 : trace.launch[previous]!;
  const earlierThread = before < 0 ? -1 : track[before]!;
  const thread = launch < 0 ? earlierThread : track[launch]!;
  const queuedAtUs = launch < 0 ? Infinity : trace.startUs[launch]! + trace.durationUs[launch]!;
  const wasQueued = queuedAtUs <= gap.startUs;
  const changesStream = previous >= 0 && (next < 0 || track[previous] !== track[next]);
  const wasHeld =
    gap.endUs - Math.max(queuedAtUs, gap.startUs) > START_LATENCY_US || (wasQueued && changesStream);
  const splitUs = wasQueued || wasHeld ? Math.min(Math.max(queuedAtUs, startUs), endUs) : endUs;

  if (splitUs > startUs) {
    const otherwise = launch < 0 ? 'unknown' : 'launch-bound';
    // Most gaps are near no wait and no load.
    if (thread < 0 || !host.waitsOrLoadsIn(thread, gap.startUs - CLOCK_SKEW_US, splitUs))
      causes.add(otherwise, splitUs - startUs);
    else addHostCauses(causes, host, gap, { startUs, endUs: splitUs }, thread, otherwise);
    addSources(sources, host, startUs, splitUs, thread, earlierThread === thread ? -1 : earlierThread);
  }
  if (splitUs < endUs) {
    // Without evidence of another stream, the delay could equally be another process's turn on the GPU.
    const hasOtherStream = changesStream || host.firstStreamWaitUs(thread) < queuedAtUs;
    causes.add(
      !wasHeld ? 'between queued kernels' : hasOtherStream ? 'waiting on a stream' : 'unknown',
      endUs - splitUs,
    );
    sources.add(host.labelOf(launch), endUs - splitUs);
  }
  if (endUs < partEndUs) {
    causes.add('missing records', partEndUs - endUs);
    sources.add(UNRECORDED, partEndUs - endUs);
  }
}

/**
 * Each gap is explained by the work that ended it. Until that work's launch returned, the host was late, and
 * its thread shows why. After that, the work was queued and waiting on the GPU.
 *
 * Returns an answer for each set of ranges. A gap that lies within all of them is explained once.
 */
export function explainIdle(
  trace: Trace,
  host: HostActivity,
  { work }: Device,
  rangeSets: readonly Intervals[],
): IdleTime[] {
  const common = new Explained();
  const answers = rangeSets.map((ranges) => ({ ranges, own: new Explained() }));
  const addToEach = (gap: Gap): void => {
    for (const { ranges, own } of answers)
      ranges.forEachIn(gap.startUs, gap.endUs, (startUs, endUs) =>
        addPart(own, trace, host, gap, startUs, endUs),
      );
  };
  let previous = -1;
  let startUs = -Infinity;
  for (let i = 0; i < work.length; i++) {
    const next = work[i]!;
    const endUs = trace.startUs[next]!;
    if (endUs > startUs) {
      const gap = { previous, next, startUs, endUs };
      let holding = 0;
      while (holding < rangeSets.length && rangeSets[holding]!.holds(gap)) holding++;
      if (holding === rangeSets.length) addPart(common, trace, host, gap, startUs, endUs);
      else addToEach(gap);
    }
    const nextEndUs = endUs + trace.durationUs[next]!;
    previous = nextEndUs > startUs ? next : previous;
    startUs = Math.max(startUs, nextEndUs);
  }
  addToEach({ previous, next: -1, startUs, endUs: Infinity });
  return answers.map(({ own }) => own.with(common, trace));
}
