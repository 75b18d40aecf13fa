// What a device did while no communication held it up, as totals for a bounded number of periods.
import type { HostActivity } from '../analysis/hostActivity';
import { explainIdle } from '../analysis/idle';
import { Intervals } from '../analysis/intervals';
import { shortName } from '../kernelNames';
import { endOf, memoise, select, type Device, type TimeRange, type Trace } from '../model';
import { Attribution } from '../operators/attribution';
import { COMMUNICATION, type Communication } from './communication';

/** `work` and `idle` add up to the time. `host` divides the same idle time by what the host was in. */
export interface Activity {
  readonly kind: 'work' | 'idle' | 'host';
  /** A kernel, a cause of idle time, or a range on the host. */
  readonly name: string;
  readonly operator?: string | undefined;
  /** The longest call of a kernel. */
  longest?: TimeRange;
}

/** Each entry of the columns is one activity's total in one period. */
export interface ActivityLog {
  readonly activities: readonly Activity[];
  /** Period `i` lasts from entry `i` to entry `i + 1`. */
  readonly boundsUs: readonly number[];
  readonly period: Uint16Array;
  readonly activity: Uint16Array;
  readonly us: Float32Array;
  readonly calls: Uint32Array;
}

export interface ActivityTotal extends Activity {
  us: number;
  calls: number;
  /** A time that shows the activity: a kernel's longest call, or else the period with the most of it. */
  place: TimeRange;
}

const EVEN_BOUNDS = 32;
const STEP_BOUNDS = 64;
/** Ranks' traces mostly differ in their first and last few collectives, so these all end a period. */
const EDGE_BOUNDS = 4;
const HOST_RANGES_PER_PERIOD = 8;
const MAX_KERNELS = 2000;
const MAX_NAME_LENGTH = 120;

const thinned = (values: readonly number[], count: number): number[] =>
  values.filter((_, i) => i % Math.ceil(values.length / count) === 0);

/** Periods end where collectives end, because those moments are the same on all ranks. */
function boundsOf({ endUs, step }: Communication, startUs: number): number[] {
  const ends = Array.from(endUs);
  const chosen = [
    ...ends.slice(0, EDGE_BOUNDS),
    ...ends.slice(-EDGE_BOUNDS),
    ...thinned(ends, EVEN_BOUNDS),
    ...thinned(
      ends.filter((_, i) => step[i] !== step[i + 1]),
      STEP_BOUNDS,
    ),
  ];
  return [startUs, ...new Set(chosen.filter((us) => us > startUs).sort((a, b) => a - b))];
}

function unblocked(blocked: Intervals, { startUs, endUs }: TimeRange): Intervals {
  const free = new Intervals();
  let reachedUs = startUs;
  blocked.forEachIn(startUs, endUs, (fromUs, toUs) => {
    if (fromUs > reachedUs) free.add(reachedUs, fromUs);
    reachedUs = toUs;
  });
  if (endUs > reachedUs) free.add(reachedUs, endUs);
  return free;
}

export function logActivity(
  trace: Trace,
  host: HostActivity,
  device: Device,
  { communication, blocked }: { communication: Communication; blocked: Intervals },
  startUs: number,
): ActivityLog {
  const work = select(device.work, (slice) => trace.workClass[slice] !== COMMUNICATION);
  const attribution = new Attribution(trace);
  const kernelName = memoise((id) => shortName(trace.names[id] ?? ''));
  const [activities, ids] = [[] as Activity[], new Map<string, number>()];
  const idOf = (kind: Activity['kind'], name: string, operator?: string): number => {
    const key = `${kind}\n${name}\n${operator ?? ''}`;
    if (!ids.has(key)) ids.set(key, activities.push({ kind, name, operator }) - 1);
    return ids.get(key)!;
  };
  const workIds = new Map<number, number>();
  const idOfWork = (slice: number): number => {
    const [name, operator] = [trace.name[slice]!, trace.name[attribution.operatorOf(slice)] ?? -1];
    const key = (operator + 1) * trace.names.length + name;
    if (workIds.has(key)) return workIds.get(key)!;
    if (workIds.size >= MAX_KERNELS) return idOf('work', '(other kernels)');
    workIds.set(key, idOf('work', kernelName(name), trace.names[operator]?.slice(0, MAX_NAME_LENGTH)));
    return workIds.get(key)!;
  };

  const boundsUs = boundsOf(communication, startUs);
  const entries: { period: number; activity: number; us: number; calls: number }[] = [];
  // `last` is the work that ended last among all before `next`.
  let [last, next] = [0, 0];
  for (let period = 0; period + 1 < boundsUs.length; period++) {
    const range = { startUs: boundsUs[period]!, endUs: boundsUs[period + 1]! };
    const free = unblocked(blocked, range);
    const totals = new Map<number, (typeof entries)[number]>();
    const add = (activity: number, us: number, calls = 0): void => {
      const total = totals.get(activity) ?? { period, activity, us: 0, calls: 0 };
      totals.set(activity, total);
      total.us += us;
      total.calls += calls;
    };
    const first = last;
    // Where kernels overlap, the time counts for the one that started first.
    let reachedUs = range.startUs;
    const addWork = (slice: number, calls: number): void => {
      const [id, endUs] = [idOfWork(slice), endOf(trace, slice)];
      const part = { startUs: Math.max(trace.startUs[slice]!, reachedUs), endUs };
      if (endUs > range.startUs) add(id, endUs > reachedUs ? free.coveredUs(part) : 0, calls);
      reachedUs = Math.max(reachedUs, endUs);
      const { longest } = activities[id]!;
      if (!longest || trace.durationUs[slice]! > longest.endUs - longest.startUs)
        activities[id]!.longest = { startUs: trace.startUs[slice]!, endUs };
    };
    if (next > 0) addWork(work[last]!, 0);
    for (; next < work.length && trace.startUs[work[next]!]! < range.endUs; next++) {
      addWork(work[next]!, 1);
      if (endOf(trace, work[next]!) > endOf(trace, work[last]!)) last = next;
    }
    const [idle] = explainIdle(trace, host, { ...device, work: work.subarray(first, next + 1) }, [free]);
    for (const { cause, us } of idle!.causes) add(idOf('idle', cause), us);
    for (const { name, us } of idle!.sources.slice(0, HOST_RANGES_PER_PERIOD))
      add(idOf('host', name.slice(0, MAX_NAME_LENGTH)), us);
    entries.push(...totals.values());
  }
  return {
    activities,
    boundsUs,
    period: Uint16Array.from(entries, ({ period }) => period),
    activity: Uint16Array.from(entries, ({ activity }) => activity),
    us: Float32Array.from(entries, ({ us }) => us),
    calls: Uint32Array.from(entries, ({ calls }) => calls),
  };
}

/** The totals within some ranges. A period that they cover in part counts by that share. */
export function activityIn(log: ActivityLog, ranges: readonly TimeRange[]): ActivityTotal[] {
  const covered = Intervals.over([...ranges].sort((a, b) => a.startUs - b.startUs));
  const periods = log.boundsUs.slice(1).map((endUs, i) => ({ startUs: log.boundsUs[i]!, endUs }));
  const shares = periods.map((period) => covered.coveredUs(period) / (period.endUs - period.startUs));
  const totals = new Map<number, { total: ActivityTotal; mostUs: number }>();
  log.activity.forEach((id, i) => {
    const [share, period] = [shares[log.period[i]!]!, periods[log.period[i]!]!];
    if (share === 0) return;
    const activity = log.activities[id]!;
    const found = totals.get(id) ?? { total: { ...activity, us: 0, calls: 0, place: period }, mostUs: 0 };
    totals.set(id, found);
    const us = share * log.us[i]!;
    found.total.us += us;
    found.total.calls += share * log.calls[i]!;
    if (us > found.mostUs) [found.mostUs, found.total.place] = [us, period];
    if (activity.longest && covered.holds(activity.longest)) found.total.place = activity.longest;
  });
  return Array.from(totals.values(), ({ total }) => total);
}
