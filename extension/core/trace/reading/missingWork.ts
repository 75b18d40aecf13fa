// Finds out what GPU work a trace lacks, so that the program is not blamed for it.
import { formatCount } from '../../result/format';
import { concatenate, endOf, firstWhere, selectBy, type Layout, type TimeRange, type Trace } from '../model';
import { sortByColumns } from './sorting';

const LAUNCH = /^(?:cuda|cu|hip)(?:\w*Launch\w*Kernel\w*|GraphLaunch\w*)$/;
const CAPTURE = /^(?:cuda|cu|hip)Stream(Begin|End)Capture/;

const MAX_CALL_LENGTH = 64;

export interface Launches {
  readonly count: number;
  readonly lost: Uint32Array;
}

/**
 * The ranges in which graphs were captured, where a launch runs nothing. `calls` are the calls that begin and
 * end them, by start time.
 */
function capturesOf(layout: Layout, calls: Uint32Array, isBegin: (slice: number) => boolean): TimeRange[] {
  const captures: { startUs: number; endUs: number }[] = [];
  for (const call of calls) {
    const last = captures.at(-1);
    if (isBegin(call) && last?.endUs !== Infinity)
      captures.push({ startUs: layout.startUs[call]!, endUs: Infinity });
    else if (!isBegin(call) && last) last.endUs = endOf(layout, call);
    else if (!isBegin(call)) captures.push({ startUs: -Infinity, endUs: endOf(layout, call) });
  }
  return captures;
}

const [LAUNCHES, BEGINS, ENDS] = [1, 2, 3];

function kindOfCall(name: string): number {
  if (name.length > MAX_CALL_LENGTH) return 0;
  const word = CAPTURE.exec(name)?.[1];
  return LAUNCH.test(name) ? LAUNCHES : word === undefined ? 0 : word === 'Begin' ? BEGINS : ENDS;
}

/** What ties the GPU's work to launches. */
interface Ties {
  /** It is 1 for a call that some work is linked to. */
  readonly launchers: Uint8Array;
  /** The correlation ids of the work without a link. */
  readonly ids: Set<number>;
  untiedCount: number;
}

function addTies(
  ties: Ties,
  work: Uint32Array,
  launch: Int32Array,
  parent: Int32Array,
  correlation: Float64Array,
): void {
  for (let i = 0; i < work.length; i++) {
    const slice = work[i]!;
    const call = launch[slice]!;
    // A runtime call may have the driver's call inside it, and either may be the one that is linked.
    if (call >= 0) ties.launchers[call] = ties.launchers[parent[call]! < 0 ? call : parent[call]!] = 1;
    else if (Number.isNaN(correlation[slice])) ties.untiedCount++;
    else ties.ids.add(correlation[slice]!);
  }
}

/** A launch is lost if no GPU work has its correlation id, or a flow from it. */
export function findLaunches(layout: Layout, launch: Int32Array, correlation: Float64Array): Launches {
  const { name, parent, startUs, tracks } = layout;
  const ties: Ties = { launchers: new Uint8Array(launch.length), ids: new Set(), untiedCount: 0 };
  for (const { kind, slices } of tracks)
    if (kind === 'work') addTies(ties, slices, launch, parent, correlation);

  const kinds = Uint8Array.from(layout.names, kindOfCall);
  const isLaunch = kinds.map((kind) => Number(kind === LAUNCHES));
  const isMark = kinds.map((kind) => Number(kind > LAUNCHES));
  const calls = concatenate(
    tracks.flatMap(({ kind, slices }) => (kind === 'host' ? [selectBy(slices, name, kinds)] : [])),
  );
  const byStart = (slices: Uint32Array): Uint32Array => sortByColumns(slices.sort(), startUs);
  const captures = capturesOf(
    layout,
    byStart(selectBy(calls, name, isMark)),
    (call) => kinds[name[call]!] === BEGINS,
  );
  const isCaptured = (timeUs: number): boolean =>
    timeUs >=
    (captures[firstWhere(captures.length, (i) => captures[i]!.endUs >= timeUs)]?.startUs ?? Infinity);

  const launches = selectBy(calls, name, isLaunch);
  const lost: number[] = [];
  let count = 0;
  for (let i = 0; i < launches.length; i++) {
    const call = launches[i]!;
    if (parent[call]! >= 0 && isLaunch[name[parent[call]!]!] === 1) continue;
    if (captures.length > 0 && isCaptured(startUs[call]!)) continue;
    count++;
    if (ties.launchers[call] === 0 && !ties.ids.has(correlation[call]!)) lost.push(call);
  }
  // If enough work has no link to any launch, it may belong to these launches, so none counts as lost.
  return { count, lost: byStart(new Uint32Array(2 * ties.untiedCount >= lost.length ? [] : lost)) };
}

const launchesText = (count: number): string => `${formatCount(count)} launch${count === 1 ? '' : 'es'}`;

export function lostWarning({ count, lost }: Launches): string | undefined {
  if (lost.length === 0) return undefined;
  return `${formatCount(lost.length)} of ${launchesText(count)} ${lost.length === 1 ? 'has' : 'have'} no kernel in the trace, so the GPU may look idler than it was. The profiler may have dropped records, or stopped before they ran.`;
}

const DEVICE_WORDS = /(?<![a-z])(?:[gnthx]pu|device|stream|ascend|mtia|hardware)(?![a-z])/i;

export function whyNoWork(
  trace: Pick<Trace, 'devices' | 'tracks'>,
  { count }: Launches,
  isCutShort: boolean,
): string | undefined {
  if (trace.devices.length > 0) return undefined;
  const like = trace.tracks.find(
    ({ kind, group, label, slices }) =>
      kind === 'host' && slices.length > 0 && DEVICE_WORDS.test(`${group} ${label}`),
  );
  if (like)
    return `The track "${like.label.slice(0, 80)}" of "${like.group.slice(0, 80)}" looks like a device's, but its format is not understood. Its events are drawn, and not counted as GPU work.`;
  if (isCutShort)
    return "The file ends before any GPU work. Profilers often write the GPU's events last, so get the whole file.";
  if (count > 0)
    return `The trace has ${launchesText(count)} but no kernel. The profiler could not record the GPU, as when CUPTI is missing or another tool is using it. Look in the program's output for its warning.`;
  return 'The trace holds no GPU work: no kernel, copy or memset. Record it with GPU activity switched on.';
}
