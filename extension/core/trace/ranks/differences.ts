// Says what a late rank spent more time on than the ranks that run the same kernels.
import { groupBy, sum } from '../../aggregation';
import { median } from '../../statistics/quantiles';
import type { Cause } from '../analysis/idle';
import type { TimeRange } from '../model';
import { activityIn, type Activity, type ActivityTotal } from './activity';
import type { RankTrace } from './numbering';
import type { StepWaits } from './rankWait';

export interface Difference {
  readonly kind: Activity['kind'];
  /** An operator, or a kernel that has none, or a cause of idle time, or a range on the host. */
  readonly name: string;
  /** The operator's kernel that differs most. */
  readonly kernel: string | undefined;
  /** The late rank's time less the median of the others'. */
  readonly deltaUs: number;
  readonly ownUs: number;
  readonly othersUs: number;
  readonly ownCalls: number;
  readonly othersCalls: number;
  readonly place: Place;
}

/** A time in one rank's timeline. */
export interface Place extends TimeRange {
  readonly file: string;
  readonly device: string;
}

export interface Explanation {
  readonly rank: number;
  /** `kernel` is one kernel or operator, and `all kernels` is GPU work of which no one part stands out. */
  readonly cause: 'kernel' | 'all kernels' | Cause;
  /** The ranks that it is compared with. */
  readonly peers: readonly number[];
  /** All its GPU work but communication, and the median of the others'. */
  readonly workUs: number;
  readonly othersWorkUs: number;
  /** Largest first. The rows of kind `host` divide the same time as those of kind `idle`. */
  readonly differences: readonly Difference[];
}

/** Ranks are compared with those whose calls are at least this alike, as a share of the best likeness. */
const PEER_LIKENESS = 0.9;
const MAX_PEERS = 64;
/** The least share of the others' wait that a row is listed for, and that a cause is named for. */
const [LISTED_SHARE, CAUSE_SHARE] = [0.01, 0.25];
const MAX_ROWS = 200;

export const placeIn = ({ file, device }: RankTrace, { startUs, endUs }: TimeRange): Place => ({
  ...{ file, device: device.name },
  ...{ startUs, endUs },
});

type Total = ActivityTotal & { readonly trace: RankTrace };

/** A rank's activity, scaled to all the steps if it lacks some. */
export function activityOf(steps: readonly StepWaits[], rank: number): Total[] {
  const waits = steps.flatMap(({ ranks }) => ranks.filter(({ trace }) => trace.rank === rank));
  const scale = (steps.length / waits.length) * (waits[0]?.scale ?? 1);
  return [...groupBy(waits, ({ trace }) => trace)].flatMap(([trace, own]) =>
    activityIn(
      trace.device.activity!,
      own.map(({ range }) => range),
    ).map((total) => ({ ...total, trace, us: scale * total.us, calls: scale * total.calls })),
  );
}

/** An operator's kernels count together, because another shape on one rank often means another kernel. */
const rowKey = ({ kind, name, operator }: Activity): string => `${kind} ${operator ?? name}`;
const usOf = (totals: readonly Total[] = []): number => sum(totals.map(({ us }) => us));
const callsOf = (totals: readonly Total[] = []): number => sum(totals.map(({ calls }) => calls));

type Rows = ReadonlyMap<string, Total[]>;

/** From 0 to 1, the share of their calls that two ranks have in common. */
function likeness(a: Rows, b: Rows): number {
  let [common, all] = [0, 0];
  for (const key of new Set([...a.keys(), ...b.keys()])) {
    const calls = [callsOf(a.get(key)), callsOf(b.get(key))];
    common += Math.min(...calls);
    all += Math.max(...calls);
  }
  return all > 0 ? common / all : 1;
}

function differenceOf(key: string, own: readonly Total[], peers: readonly Rows[]): Difference {
  const others = peers.map((rows) => rows.get(key) ?? []);
  const [ownUs, othersUs] = [usOf(own), median(others.map(usOf))];
  const excessUs = (name: string): number => {
    const usOfName = (totals: readonly Total[]): number =>
      usOf(totals.filter((total) => total.name === name));
    return usOfName(own) - median(others.map(usOfName));
  };
  const ranked = own.map((total) => ({ total, us: own.length > 1 ? excessUs(total.name) : 0 }));
  const { kind, name, operator, trace, place } = ranked.sort(
    (a, b) => b.us - a.us || b.total.us - a.total.us,
  )[0]!.total;
  return {
    ...{ kind, ownUs, othersUs, deltaUs: ownUs - othersUs },
    name: operator ?? name,
    kernel: kind === 'work' ? name : undefined,
    ownCalls: Math.round(callsOf(own)),
    othersCalls: Math.round(median(others.map(callsOf))),
    place: placeIn(trace, place),
  };
}

/**
 * Idle time after a synchronisation counts towards it for as long as the synchronisation took, and a rank that
 * waits for another synchronises for longer. So the same idle time can be launch-bound on one rank only.
 */
function withoutRelabelling(row: Difference, deltaOf: (key: string) => number): Difference {
  const pair: Cause[] = ['launch-bound', 'host synchronisation'];
  const other =
    row.kind === 'idle' &&
    pair.some((cause) => cause === row.name) &&
    pair.find((cause) => cause !== row.name);
  const relabelledUs = other ? Math.max(-deltaOf(`idle ${other}`), 0) : 0;
  return { ...row, deltaUs: row.deltaUs - relabelledUs, othersUs: row.othersUs + relabelledUs };
}

/** `waitedUs` is how long the `others` waited for the rank. */
export function explain(
  steps: readonly StepWaits[],
  rank: number,
  others: readonly number[],
  waitedUs: number,
): Explanation {
  const rowsOf = (which: number): Rows => groupBy(activityOf(steps, which), rowKey);
  const own = rowsOf(rank);
  const ranked = others.map((other) => ({ other, likeness: likeness(own, rowsOf(other)) }));
  ranked.sort((a, b) => b.likeness - a.likeness);
  const alike = ranked.filter((peer) => peer.likeness >= PEER_LIKENESS * ranked[0]!.likeness);
  const peers = alike.slice(0, MAX_PEERS).map(({ other }) => other);
  const peerRows = peers.map(rowsOf);

  const deltaOf = (key: string): number =>
    usOf(own.get(key)) - median(peerRows.map((rows) => usOf(rows.get(key))));
  const differences = [...own]
    .map(([key, totals]) => withoutRelabelling(differenceOf(key, totals, peerRows), deltaOf))
    .filter(({ deltaUs }) => deltaUs >= LISTED_SHARE * waitedUs)
    .sort((a, b) => b.deltaUs - a.deltaUs)
    .slice(0, MAX_ROWS);
  const totalsOf = (kind: Activity['kind']): [own: number, others: number] => {
    const totalUs = (rows: Rows): number =>
      usOf([...rows.values()].flat().filter((total) => total.kind === kind));
    return [totalUs(own), median(peerRows.map(totalUs))];
  };
  const [[workUs, othersWorkUs], [idleUs, othersIdleUs]] = [totalsOf('work'), totalsOf('idle')];
  const [moreWorkUs, moreIdleUs] = [workUs - othersWorkUs, idleUs - othersIdleUs];
  const [work, idle] = ['work', 'idle'].map((wanted) => differences.find(({ kind }) => kind === wanted));

  let cause: Explanation['cause'] = 'unknown';
  if (Math.max(moreWorkUs, moreIdleUs) >= CAUSE_SHARE * waitedUs) {
    if (moreIdleUs > moreWorkUs) cause = (idle?.name as Cause | undefined) ?? 'unknown';
    else {
      // The largest operator also grows most when all kernels slow down alike.
      const restRatio = work ? (workUs - work.ownUs) / (othersWorkUs - work.othersUs) : Infinity;
      const isAlike = work !== undefined && restRatio - 1 > work.deltaUs / work.othersUs / 2;
      cause = work && work.deltaUs >= moreWorkUs / 2 && !isAlike ? 'kernel' : 'all kernels';
    }
  }
  return { rank, cause, peers: peers.sort((a, b) => a - b), workUs, othersWorkUs, differences };
}
