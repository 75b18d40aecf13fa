import { MAX_ROWS_PER_TRACK } from '../limits';
import {
  endOf,
  groupBy,
  indices,
  isOfStep,
  sortIndices,
  type Layout,
  type Selection,
  type Trace,
} from '../model';

/** A call tree as a layout. Its slices are the tree's nodes, and their durations are totals. */
export interface Merged extends Layout {
  readonly calls: readonly number[];
}

/** Nodes are made after their parents. */
class Tree {
  readonly parent: number[] = [];
  readonly name: number[] = [];
  readonly workClass: number[] = [];
  readonly track: number[] = [];
  readonly totalUs: number[] = [];
  readonly calls: number[] = [];
  private readonly children = new Map<number, number>();

  constructor(private readonly trace: Trace) {}

  /** Adds a slice to the child of `parent` that has the same name. A root's parent is -1. */
  count(parent: number, slice: number, track: number): number {
    const { names, name, workClass, tracks } = this.trace;
    const owner = parent < 0 ? track : tracks.length + parent;
    const key = 2 * (owner * names.length + name[slice]!) + Number(workClass[slice]! > 0);
    let node = this.children.get(key);
    if (node === undefined) {
      this.children.set(key, (node = this.parent.push(parent) - 1));
      this.name.push(name[slice]!);
      this.workClass.push(workClass[slice]!);
      this.track.push(track);
      this.totalUs.push(0);
      this.calls.push(0);
    }
    this.calls[node] = this.calls[node]! + 1;
    return node;
  }

  add(node: number, us: number): void {
    this.totalUs[node] = this.totalUs[node]! + us;
  }
}

/**
 * Merges equal call stacks, heaviest on the left. By GPU time there is a track for each device, and
 * each kernel sits under the calls that launched it. By host time there is one for each thread.
 */
export function merge(
  trace: Trace,
  by: 'gpu' | 'host',
  selection: Selection = { startUs: 0, endUs: trace.endUs },
): Merged {
  const { step } = selection;
  // On the host a step covers its mark, and on the GPU the work that it launched.
  const range = trace.steps[step ?? -1] ?? selection;
  const tree = new Tree(trace);
  const insideUs = (slice: number): number =>
    Math.min(endOf(trace, slice), range.endUs) - Math.max(trace.startUs[slice]!, range.startUs);
  const nodeOf = new Int32Array(trace.startUs.length).fill(-1);
  const threads = trace.tracks.filter(({ kind }) => kind === 'host');

  const countStack = (slice: number, track: number): number => {
    const uncounted: number[] = [];
    let outer = slice;
    for (; outer >= 0 && tree.track[nodeOf[outer]!] !== track; outer = trace.parent[outer]!)
      uncounted.push(outer);
    return uncounted.reduceRight(
      (node, inner) => (nodeOf[inner] = tree.count(node, inner, track)),
      outer < 0 ? -1 : nodeOf[outer]!,
    );
  };
  (by === 'gpu' ? trace.devices.map(({ work }) => work) : threads.map(({ slices }) => slices)).forEach(
    (slices, track) => {
      for (const slice of slices) {
        const isByLaunch = by === 'gpu' && step !== undefined;
        const us = isByLaunch
          ? Number(isOfStep(trace, slice, step)) * trace.durationUs[slice]!
          : insideUs(slice);
        if (us <= 0) continue;
        if (by === 'host') tree.add(countStack(slice, track), us);
        else
          for (
            let node = tree.count(countStack(trace.launch[slice]!, track), slice, track);
            node >= 0;
            node = tree.parent[node]!
          )
            tree.add(node, us);
      }
    },
  );
  const heads =
    by === 'gpu'
      ? trace.devices.map(({ name }) => ({ group: name, label: 'GPU time by launching call' }))
      : threads;
  return layOut(trace, tree, heads);
}

function layOut({ names }: Trace, tree: Tree, heads: readonly { group: string; label: string }[]): Merged {
  const count = tree.parent.length;
  const [parent, durationUs] = [Int32Array.from(tree.parent), Float64Array.from(tree.totalUs)];
  const [startUs, depth] = [new Float64Array(count), new Uint16Array(count)];
  for (let node = 0; node < count; node++) {
    if (parent[node]! >= 0) depth[node] = Math.min(depth[parent[node]!]! + 1, MAX_ROWS_PER_TRACK - 1);
  }
  // Where the next child of each node starts, and the next root of each track.
  const [nextUs, nextRootUs] = [new Float64Array(count), new Float64Array(heads.length)];
  for (const node of sortIndices(
    indices(count),
    (a, b) => depth[a]! - depth[b]! || durationUs[b]! - durationUs[a]!,
  )) {
    const [next, owner] = parent[node]! < 0 ? [nextRootUs, tree.track[node]!] : [nextUs, parent[node]!];
    startUs[node] = nextUs[node] = next[owner]!;
    next[owner] = next[owner]! + durationUs[node]!;
  }
  const inOrder = sortIndices(indices(count), (a, b) => startUs[a]! - startUs[b]! || depth[a]! - depth[b]!);
  const tracks = groupBy(inOrder, tree.track, heads.length).map((slices, i) => ({
    group: heads[i]?.group ?? '',
    label: heads[i]?.label ?? '',
    kind: 'host' as const,
    slices,
    rows: groupBy(
      slices,
      depth,
      slices.reduce((rows, node) => Math.max(rows, depth[node]! + 1), 0),
    ),
  }));
  const columns = {
    name: Uint32Array.from(tree.name),
    track: Uint32Array.from(tree.track),
    workClass: Uint8Array.from(tree.workClass),
  };
  return {
    names,
    startUs,
    durationUs,
    parent,
    depth,
    ...columns,
    tracks,
    endUs: nextRootUs.reduce((a, b) => Math.max(a, b), 0),
    calls: tree.calls,
  };
}
