import { indices, selectBy, sortIndices, type Layout, type Trace, type Track } from '../model';
import { FLOW_END_NEXT, FLOW_START, FLOW_STEP, INSTANT, type Collector } from './collector';

type Flows = ReturnType<Collector['flows']['view']>;

/** Arrows between slices, as they are found. */
interface Arrows {
  readonly launch: Int32Array;
  readonly from: number[];
  readonly to: number[];
}

/** The index of the first of some slices that starts after a time. */
function firstAfter(slices: Uint32Array, startUs: Float64Array, timeUs: number): number {
  let low = 0;
  for (let high = slices.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (startUs[slices[middle]!]! > timeUs) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The innermost slice of a track around a time, or the first one to start from then on. */
function sliceAt(
  { startUs, durationUs, parent }: Layout,
  { slices }: Track,
  timeUs: number,
  takesNext: boolean,
  phase: Uint8Array,
): number {
  const after = firstAfter(slices, startUs, timeUs + (takesNext ? -0.001 : 0.001));
  if (takesNext) return slices[after] ?? -1;
  let before = after - 1;
  while (before >= 0 && phase[slices[before]!] === INSTANT && after - before < 64) before--;
  let slice = before < 0 ? -1 : slices[before]!;
  while (slice >= 0 && startUs[slice]! + durationUs[slice]! < timeUs - 0.001) slice = parent[slice]!;
  return slice;
}

/** The events of each flow together, by time, and a start ahead of an end at the same time. */
function orderFlows({ timeUs, id, category, phase }: Flows): Uint32Array {
  return sortIndices(
    indices(id.length),
    (a, b) =>
      category[a]! - category[b]! ||
      id[a]! - id[b]! ||
      Math.sign(timeUs[a]! - timeUs[b]!) * 2 +
        (phase[b] === FLOW_START ? 1 : 0) -
        (phase[a] === FLOW_START ? 1 : 0),
  );
}

/** Returns how many flow events have no slice at their time. */
function followFlows(
  flows: Flows,
  slicePhase: Uint8Array,
  layout: Layout,
  tracksOfThread: readonly (readonly Track[])[],
  { launch, from, to }: Arrows,
): number {
  const { timeUs, id, category, thread, phase } = flows;
  const { workClass, track, tracks } = layout;
  const order = orderFlows(flows);
  let unbound = 0;
  for (let i = 0, source = -1, previous = order[0]!; i < order.length; i++) {
    const flow = order[i]!;
    if (category[previous] !== category[flow] || id[previous] !== id[flow]) source = -1;
    previous = flow;
    const isStart = phase[flow] === FLOW_START;
    if (source < 0 && !isStart) continue;
    const candidates = tracksOfThread[thread[flow]!]!;
    let slice = -1;
    for (let k = 0; k < candidates.length && slice < 0; k++)
      slice = sliceAt(layout, candidates[k]!, timeUs[flow]!, phase[flow] === FLOW_END_NEXT, slicePhase);
    unbound += slice < 0 ? 1 : 0;
    if (!isStart && slice >= 0 && slice !== source) {
      if (tracks[track[source]!]!.kind === 'host' && workClass[slice]! > 0) {
        launch[slice] = source;
      } else {
        from.push(source);
        to.push(slice);
      }
    }
    if (isStart || phase[flow] === FLOW_STEP) source = slice;
  }
  return unbound;
}

const AMBIGUOUS = -1;

/** Adds the host's calls to a map by their correlation ids. */
function addCalls(
  calls: Map<number, number>,
  slices: Uint32Array,
  correlation: Float64Array,
  parent: Int32Array,
): void {
  for (let i = 0; i < slices.length; i++) {
    const slice = slices[i]!;
    const key = correlation[slice]!;
    if (Number.isNaN(key)) continue;
    // A runtime call and the driver call inside it share their id.
    const known = calls.get(key);
    if (known !== parent[slice]! || known === AMBIGUOUS)
      calls.set(key, known === undefined ? slice : AMBIGUOUS);
  }
}

function addLaunches(
  work: Uint32Array,
  calls: ReadonlyMap<number, number>,
  correlation: Float64Array,
  { launch, from, to }: Arrows,
): void {
  for (let i = 0; i < work.length; i++) {
    const slice = work[i]!;
    const call = calls.get(correlation[slice]!) ?? AMBIGUOUS;
    if (call !== AMBIGUOUS) launch[slice] = call;
    if (launch[slice]! < 0) continue;
    from.push(launch[slice]!);
    to.push(slice);
  }
}

/**
 * Joins slices by their flow events. A launch is the host call with the same correlation id, and
 * a flow decides where there is none or several, as in a merge of ranks.
 */
export function findLinks(
  collector: Collector,
  layout: Layout,
  tracksOfThread: readonly (readonly Track[])[],
): Pick<Trace, 'launch' | 'links'> {
  const { phase, category, id: correlation } = collector.slices.view();
  const arrows: Arrows = { launch: new Int32Array(phase.length).fill(-1), from: [], to: [] };
  const unbound = followFlows(collector.flows.view(), phase, layout, tracksOfThread, arrows);
  collector.note('left out as a flow with no slice at its time', unbound);

  const calls = new Map<number, number>();
  const isCorrelated = new Uint8Array(layout.names.length);
  for (const id of collector.correlatedCategories) isCorrelated[id] = 1;
  for (const { kind, slices } of layout.tracks)
    if (kind === 'host')
      addCalls(calls, selectBy(slices, category, isCorrelated), correlation, layout.parent);
  for (const { kind, slices } of layout.tracks)
    if (kind === 'work') addLaunches(slices, calls, correlation, arrows);
  return {
    launch: arrows.launch,
    links: { from: new Uint32Array(arrows.from), to: new Uint32Array(arrows.to) },
  };
}
