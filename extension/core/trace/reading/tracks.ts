// Puts each collected slice on its track.
import { CLASSES, classify } from '../kernelNames';
import { memoise } from '../model';
import { NO_TRACK_SOURCE, type Collector, type Source } from './collector';
import { comparePlaces, type Place, type Places } from './places';

const NO_TRACK = 2 ** 32 - 1;

export interface Placed {
  /** The places in their final order. A slice's track is an index into them. */
  readonly found: Place[];
  readonly track: Uint32Array;
  /** Each track's slices, in the file's order. */
  readonly members: Uint32Array[];
  readonly workClass: Uint8Array;
  /** The places of each thread's slices, without its async ones. */
  readonly ofThread: Set<Place>[];
}

/** Sources of the same place get the same object. */
function placeSources(sources: readonly Source[], { threads, names }: Collector, places: Places): Place[] {
  const placeAll = (gpuProcesses: Set<number>): Place[] =>
    sources.map(({ thread, role, category }) =>
      places.of(thread, role, names.texts[category]!, gpuProcesses),
    );
  const working = placeAll(new Set()).flatMap(({ device }, i) =>
    device === undefined ? [] : [threads[sources[i]!.thread]!.process],
  );
  const distinct = new Map<string, Place>();
  return placeAll(new Set(working)).map((place) => {
    const key = JSON.stringify([place.order, place.kind]);
    if (!distinct.has(key)) distinct.set(key, place);
    return distinct.get(key)!;
  });
}

/** Lists the slices by track. `next` has where each track's part of `listed` starts, and is used up. */
function listByTrack(
  source: Uint32Array,
  trackOfSource: Uint32Array,
  next: Uint32Array,
  listed: Uint32Array,
): void {
  for (let slice = 0; slice < source.length; slice++) listed[next[trackOfSource[source[slice]!]!]!++] = slice;
}

/** Replaces each value by its entry in a table. */
function translate(values: Uint32Array, table: Uint32Array): void {
  for (let i = 0; i < values.length; i++) values[i] = table[values[i]!]!;
}

/** `morePlaces` adds places without slices. The collector's column of sources becomes that of tracks. */
export function placeSlices(
  collector: Collector,
  places: Places,
  morePlaces: (ofSlices: readonly Place[]) => Place[],
): Placed {
  const { sources, threads, names } = collector;
  const { source, name } = collector.slices.view();
  const used = sources.filter(({ index, count }) => index !== NO_TRACK_SOURCE && count > 0);
  const placeOfUsed = placeSources(used, collector, places);
  const ofSlices = [...new Set(placeOfUsed)];
  const found = [...ofSlices, ...morePlaces(ofSlices)].sort(comparePlaces);
  const indexOf = new Map(found.map((place, i) => [place, i]));

  // The slices without a track are listed after all the others.
  const trackOfSource = new Uint32Array(sources.length).fill(found.length);
  const starts = new Uint32Array(found.length + 1);
  const ofThread = threads.map(() => new Set<Place>());
  used.forEach(({ index, count, role, thread }, i) => {
    const place = placeOfUsed[i]!;
    trackOfSource[index] = indexOf.get(place)!;
    starts[indexOf.get(place)! + 1]! += count;
    if (role !== 'async') ofThread[thread]!.add(place);
  });
  for (let i = 0; i < found.length; i++) starts[i + 1]! += starts[i]!;
  const listed = new Uint32Array(source.length);
  const members = found.map((_, i) => listed.subarray(starts[i], starts[i + 1]));
  listByTrack(source, trackOfSource, starts, listed);

  const workClass = new Uint8Array(source.length);
  const classOf = memoise((id) => 1 + CLASSES.indexOf(classify(names.texts[id] ?? '')));
  const copyClass = 1 + CLASSES.indexOf('copy/memset');
  const classifyAll = (work: Uint32Array): void => {
    for (let i = 0; i < work.length; i++) {
      const slice = work[i]!;
      workClass[slice] = sources[source[slice]!]!.role === 'copy' ? copyClass : classOf(name[slice]!);
    }
  };
  found.forEach(({ kind }, i) => kind === 'work' && classifyAll(members[i]!));

  translate(source, trackOfSource.fill(NO_TRACK, NO_TRACK_SOURCE, NO_TRACK_SOURCE + 1));
  return { found, track: source, members, workClass, ofThread };
}
