// Finds a trace's steps, and the GPU work that each launched.
import { groupBy } from '../../aggregation';
import { endOf, firstWhere, nameOf, selectBy, type Layout, type Trace } from '../model';

interface Mark {
  readonly name: string;
  readonly startUs: number;
  readonly endUs: number;
  /** The process or device whose track it is on. */
  readonly group: string;
}

function findMarks(layout: Layout): Mark[] {
  const { name, startUs } = layout;
  const isStep = Uint8Array.from(layout.names, (text) => Number(/^ProfilerStep#\d+$/.test(text)));
  const marks = layout.tracks.flatMap(({ kind, group, label, slices }) => {
    const marking = label.startsWith('Steps')
      ? slices
      : kind === 'host'
        ? selectBy(slices, name, isStep)
        : [];
    return Array.from(marking, (slice) => ({
      name: nameOf(layout, slice),
      startUs: startUs[slice]!,
      endUs: endOf(layout, slice),
      group,
    }));
  });
  return marks.sort((a, b) => a.startUs - b.startUs);
}

/**
 * Returns, for each slice of GPU work, the index of the mark that its launch lies in, and for each mark, when
 * its work ends.
 */
function assignWork(
  layout: Layout,
  launch: Int32Array,
  marks: readonly Mark[],
): { step: Int32Array; workEndsUs: number[] } {
  const step = new Int32Array(marks.length > 0 ? launch.length : 0).fill(-1);
  const workEndsUs = marks.map(({ endUs }) => endUs);
  const all = marks.map((_, i) => i);
  const byGroup = groupBy(all, (i) => marks[i]!.group);
  const ofTrack = layout.tracks.map(({ group }) => byGroup.get(group));
  const ofOthers = byGroup.size === 1 ? all : [];
  // Most work has the same mark as the work before it, so the last answer is cached with its time range.
  let known = { among: ofOthers, index: -1, startUs: 0, endUs: 0 };
  const around = (among: number[], timeUs: number): number => {
    if (among === known.among && timeUs >= known.startUs && timeUs < known.endUs) return known.index;
    const next = firstWhere(among.length, (i) => marks[among[i]!]!.startUs > timeUs);
    const mark = next > 0 ? marks[among[next - 1]!]! : undefined;
    if (!mark || timeUs >= mark.endUs) return -1;
    const endUs = Math.min(mark.endUs, next < among.length ? marks[among[next]!]!.startUs : Infinity);
    known = { among, index: among[next - 1]!, startUs: mark.startUs, endUs };
    return known.index;
  };

  for (const [track, { kind, slices }] of layout.tracks.entries()) {
    if (kind !== 'work' || marks.length === 0) continue;
    // XLA marks its steps on the device, so work is assigned by its own time. The same is done if no work has
    // a launch.
    const onDevice = ofTrack[track];
    const goesByTime = onDevice !== undefined || slices.every((slice) => launch[slice]! < 0);
    let last = -1;
    for (let i = 0; i < slices.length; i++) {
      const slice = slices[i]!;
      const call = launch[slice]!;
      if (goesByTime) last = around(onDevice ?? all, layout.startUs[slice]!);
      // A stream runs its work in order, so work whose launch is missing goes with the work before it.
      else if (call >= 0) last = around(ofTrack[layout.track[call]!] ?? ofOthers, layout.startUs[call]!);
      step[slice] = last;
      if (last >= 0) workEndsUs[last] = Math.max(workEndsUs[last]!, endOf(layout, slice));
    }
  }
  return { step, workEndsUs };
}

export function findSteps(layout: Layout, launch: Int32Array): Pick<Trace, 'steps' | 'step'> {
  const marks = findMarks(layout);
  const { step, workEndsUs } = assignWork(layout, launch, marks);
  const isMerged = new Set(marks.map(({ group }) => group)).size > 1;
  const turns = new Map<string, number>();
  const steps = marks.map(({ group, ...mark }, i) => {
    const owned = isMerged ? `${mark.name} of ${group}` : mark.name;
    const turn = turns.get(owned) ?? 0;
    turns.set(owned, turn + 1);
    return { ...mark, label: turn === 0 ? owned : `${owned} (${turn + 1})`, turn, workEndUs: workEndsUs[i]! };
  });
  return { steps, step };
}
