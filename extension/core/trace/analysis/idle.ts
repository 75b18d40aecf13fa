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

class Totals<Key> extends Map<Key, number> {
  add(key: Key, us: number): void {
    if (us > 1e-7) this.set(key, (this.get(key) ?? 0) + us);
  }

  largestFirst(): [Key, number][] {
    return [...this].sort((a, b) => b[1] - a[1]);
  }
}

/** Idle time by its cause, and by the number of the name that the host was in. */
class Explained {
  readonly causes = new Totals<Cause>();
  readonly sources = new Totals<number>();
  gaps = 0;

  with(other: Explained, { names }: Trace): IdleTime {
    for (const [cause, us] of other.causes) this.causes.add(cause, us);
    for (const [name, us] of other.sources) this.sources.add(name, us);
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

function* gapsOf(trace: Trace, { work }: Device): Generator<Gap> {
  let [previous, startUs] = [-1, -Infinity];
  for (const next of work) {
    if (trace.startUs[next]! > startUs) yield { previous, next, startUs, endUs: trace.startUs[next]! };
    if (endOf(trace, next) > startUs) [previous, startUs] = [next, endOf(trace, next)];
  }
  yield { previous, next: -1, startUs, endUs: Infinity };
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
  device: Device,
  rangeSets: readonly Intervals[],
): IdleTime[] {
  const common = new Explained();
  let { causes, sources } = common;
  const launchOf = (slice: number): number => (slice < 0 ? -1 : trace.launch[slice]!);

  /** Attributes a time range to the activity of the first thread that was busy at each moment. */
  function addSources(startUs: number, endUs: number, threads: readonly number[], first = 0): void {
    if (endUs <= startUs) return;
    const track = threads[first];
    if (track === undefined) return sources.add(NO_SOURCE, endUs - startUs);
    const { parts, names } = host.timeline(track);
    let reachedUs = startUs;
    parts.forEachIn(startUs, endUs, (fromUs, toUs, i) => {
      addSources(reachedUs, fromUs, threads, first + 1);
      sources.add(names[i]!, toUs - fromUs);
      reachedUs = toUs;
    });
    addSources(reachedUs, endUs, threads, first + 1);
  }

  function addHostCauses(gap: Gap, late: TimeRange, track: number, otherwise: Cause): void {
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
   * The time from which unrecorded work may have run in a gap, if the trace lacks work that was launched
   * between the gap's two sides.
   */
  function unrecordedFromUs({ previous, next, startUs, endUs }: Gap): number {
    const { lostLaunches, tracks, track } = trace;
    if (lostLaunches.length === 0) return Infinity;
    const [before, after] = [launchOf(previous), launchOf(next)];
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

  function explain(gap: Gap, startUs: number, endUs: number): void {
    const launch = launchOf(gap.next);
    const before = launchOf(gap.previous);
    const threads = launch < 0 ? [] : [trace.track[launch]!];
    if (before >= 0 && trace.track[before] !== threads[0]) threads.push(trace.track[before]!);
    const queuedAtUs = launch < 0 ? Infinity : endOf(trace, launch);
    const wasQueued = queuedAtUs <= gap.startUs;
    const changesStream = gap.previous >= 0 && trace.track[gap.previous] !== trace.track[gap.next];
    const wasHeld =
      gap.endUs - Math.max(queuedAtUs, gap.startUs) > START_LATENCY_US || (wasQueued && changesStream);
    const splitUs = wasQueued || wasHeld ? Math.min(Math.max(queuedAtUs, startUs), endUs) : endUs;

    const [thread] = threads;
    if (thread === undefined) causes.add('unknown', splitUs - startUs);
    else if (splitUs > startUs)
      addHostCauses(gap, { startUs, endUs: splitUs }, thread, launch < 0 ? 'unknown' : 'launch-bound');
    addSources(startUs, splitUs, threads);
    if (splitUs === endUs) return;
    // Without evidence of another stream, the delay could equally be another process's turn on the GPU.
    const hasOtherStream = changesStream || host.firstStreamWaitUs(trace.track[launch]!) < queuedAtUs;
    causes.add(
      !wasHeld ? 'between queued kernels' : hasOtherStream ? 'waiting on a stream' : 'unknown',
      endUs - splitUs,
    );
    sources.add(host.labelOf(launch), endUs - splitUs);
  }

  function addPart(into: Explained, gap: Gap, startUs: number, endUs: number): void {
    if (endUs - startUs <= 1e-7) return;
    ({ causes, sources } = into);
    into.gaps++;
    const knownUs = Math.min(Math.max(unrecordedFromUs(gap), startUs), endUs);
    if (knownUs > startUs) explain(gap, startUs, knownUs);
    causes.add('missing records', endUs - knownUs);
    sources.add(UNRECORDED, endUs - knownUs);
  }

  const answers = rangeSets.map((ranges) => ({ ranges, own: new Explained() }));
  for (const gap of gapsOf(trace, device)) {
    if (rangeSets.every((ranges) => ranges.holds(gap))) addPart(common, gap, gap.startUs, gap.endUs);
    else
      for (const { ranges, own } of answers)
        ranges.forEachIn(gap.startUs, gap.endUs, (startUs, endUs) => addPart(own, gap, startUs, endUs));
  }
  return answers.map(({ own }) => own.with(common, trace));
}
