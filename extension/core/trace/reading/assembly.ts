import { CLASSES, classify } from '../kernelNames';
import { MAX_GPUS, pastLimit } from '../limits';
import {
  groupBy,
  indices,
  memoise,
  sortIndices,
  type Device,
  type Gpu,
  type Layout,
  type Trace,
  type Track,
} from '../model';
import { ASYNC_BEGIN, ASYNC_END, ASYNC_INSTANT, END, INSTANT, LEFT_OUT, type Collector } from './collector';
import { counterOf } from './counters';
import { findLinks } from './links';
import { MemoryTracks } from './memory';
import { nest } from './nesting';
import { pairBeginsWithEnds } from './pairing';
import { comparePlaces, MARKER, Places, roleOf, type Place, type Role } from './places';
import { findSteps } from './steps';

const NO_TRACK = 2 ** 32 - 1;

/** Makes every time count from the first event. Returns the file's own time of that event, and the time of the last. */
function rebase({ slices, flows, counters, baseUs = 0 }: Collector): { originUs: number; endUs: number } {
  const [startUs, durationUs] = [slices.startUs.view(), slices.durationUs.view()];
  const counterTimes = [...counters.values()].map(({ timesUs }) => timesUs);
  let [firstUs, lastUs] = [Infinity, -Infinity];
  for (const times of [startUs, ...counterTimes]) {
    for (let i = 0; i < times.length; i++) {
      firstUs = Math.min(firstUs, times[i]!);
      lastUs = Math.max(lastUs, times[i]! + (times === startUs ? durationUs[i]! : 0));
    }
  }
  for (const times of [startUs, flows.timeUs.view(), ...counterTimes]) {
    for (let i = 0; i < times.length; i++) times[i] = times[i]! - firstUs;
  }
  return { originUs: firstUs === Infinity ? 0 : baseUs + firstUs, endUs: Math.max(lastUs - firstUs, 0) };
}

/** The place of each slice, as an index into the places in their final order, and its class of work. `morePlaces` adds places without slices. */
function placeSlices(
  collector: Collector,
  places: Places,
  morePlaces: (ofSlices: readonly Place[]) => Place[],
): { found: Place[]; track: Uint32Array; workClass: Uint8Array; ofThread: Set<Place>[] } {
  const { slices, threads } = collector;
  const { texts } = collector.names;
  const [thread, category, name, phase] = [
    slices.thread.view(),
    slices.category.view(),
    slices.name.view(),
    slices.phase.view(),
  ];
  const categoryRole = memoise((id) => roleOf(texts[id] ?? ''));
  const isMarker = memoise((id) => MARKER.test(texts[id] ?? ''));
  const classOf = memoise((id) => 1 + CLASSES.indexOf(classify(texts[id] ?? '')));
  const ROLES: Role[] = ['kernel', 'copy', 'unmarked', 'other', 'async'];

  // First find the distinct combinations of thread, category and role, of which there are few.
  const kinds = new Map<number, { index: number; thread: number; category: string; role: Role }>();
  const track = new Uint32Array(phase.length);
  for (let i = 0; i < phase.length; i++) {
    const own = phase[i]!;
    if (own === END || own === ASYNC_END || own === LEFT_OUT) {
      track[i] = NO_TRACK;
      continue;
    }
    let role =
      own === ASYNC_BEGIN || own === ASYNC_INSTANT
        ? 'async'
        : own === INSTANT
          ? 'other'
          : categoryRole(category[i]!);
    if (role === 'unmarked' && isMarker(name[i]!)) role = 'other';
    const key = (category[i]! * threads.length + thread[i]!) * ROLES.length + ROLES.indexOf(role);
    let kind = kinds.get(key);
    if (!kind)
      kinds.set(
        key,
        (kind = { index: kinds.size, thread: thread[i]!, category: texts[category[i]!] ?? '', role }),
      );
    track[i] = kind.index;
  }

  const all = [...kinds.values()];
  const placeAll = (gpuProcesses: Set<number>): Place[] =>
    all.map((kind) => places.of(kind.thread, kind.role, kind.category, gpuProcesses));
  const working = placeAll(new Set()).flatMap(({ device }, i) =>
    device === undefined ? [] : [threads[all[i]?.thread ?? 0]?.process ?? 0],
  );
  const distinct = new Map<string, Place>();
  const ofThread = threads.map(() => new Set<Place>());
  const placeOfKind = placeAll(new Set(working)).map((place, i) => {
    const key = JSON.stringify([place.order, place.kind]);
    const shared = distinct.get(key) ?? place;
    distinct.set(key, shared);
    if (all[i]?.role !== 'async') ofThread[all[i]?.thread ?? 0]?.add(shared);
    return shared;
  });
  const found = [...distinct.values(), ...morePlaces([...distinct.values()])].sort(comparePlaces);
  const indexOf = new Map(found.map((place, i) => [place, i]));
  const trackOfKind = placeOfKind.map((place) => indexOf.get(place) ?? 0);

  const workClass = new Uint8Array(phase.length);
  for (let i = 0; i < track.length; i++) {
    const kind = track[i]!;
    if (kind === NO_TRACK) continue;
    track[i] = trackOfKind[kind]!;
    if (placeOfKind[kind]?.kind === 'work')
      workClass[i] = all[kind]?.role === 'copy' ? 1 + CLASSES.indexOf('copy/memset') : classOf(name[i]!);
  }
  return { found, track, workClass, ofThread };
}

function counterTracks(collector: Collector, places: Places): Track[] {
  const placed = [...collector.counters.values()].map((counter) => ({
    ...counter,
    place: places.ofCounter(counter.process, counter.name),
  }));
  return placed
    .sort((a, b) => comparePlaces(a.place, b.place))
    .map(({ place: { group, label, kind }, timesUs, values }) => ({
      group,
      label,
      kind,
      slices: new Uint32Array(0),
      rows: [],
      counter: counterOf(timesUs, values),
    }));
}

/** The devices by their keys. */
function findDevices(
  found: readonly Place[],
  { tracks, startUs }: Layout,
  gpus: ReadonlyMap<number, Gpu>,
): Map<string, Device> {
  const byDevice = new Map<string, { place: Place; own: Track[] }>();
  for (const [i, place] of found.entries()) {
    if (place.device === undefined) continue;
    if (!byDevice.has(place.device)) byDevice.set(place.device, { place, own: [] });
    byDevice.get(place.device)!.own.push(tracks[i]!);
  }
  if (byDevice.size > MAX_GPUS) throw pastLimit(`over ${MAX_GPUS} GPUs`);
  return new Map(
    Array.from(byDevice, ([key, { place, own }]) => {
      const work = Uint32Array.from(own.flatMap(({ slices }) => Array.from(slices)));
      sortIndices(work, (a, b) => startUs[a]! - startUs[b]!);
      return [key, { name: place.group, gpu: gpus.get(place.gpuId ?? NaN), work }];
    }),
  );
}

/** Puts the collected events in order: pairs, tracks, rows, devices and arrows. */
export function assemble(
  collector: Collector,
  gpus: ReadonlyMap<number, Gpu>,
): Omit<
  Trace,
  | 'events'
  | 'warnings'
  | 'unprofiledWallUs'
  | 'lostLaunches'
  | 'whyNoWork'
  | 'rank'
  | 'worldSize'
  | 'hostName'
> {
  const { slices } = collector;
  const { originUs, endUs } = rebase(collector);
  pairBeginsWithEnds(collector, endUs);
  const places = new Places(collector, gpus);
  const memory = new MemoryTracks(collector, places);
  const { found, track, workClass, ofThread } = placeSlices(collector, places, (ofSlices) =>
    memory.place(ofSlices),
  );

  const count = track.length;
  const columns = {
    startUs: slices.startUs.view(),
    durationUs: slices.durationUs.view(),
    parent: new Int32Array(count).fill(-1),
    depth: new Uint16Array(count),
  };
  const members = groupBy(indices(count), track, found.length);
  const trackOf = new Map(
    found.map((place, i): [Place, Track] => {
      const own = members[i] ?? new Uint32Array(0);
      const counter = memory.counters.get(place);
      return [
        place,
        {
          group: place.group,
          label: place.label,
          kind: place.kind,
          slices: own,
          rows: nest(own, columns),
          ...(counter && { counter }),
        },
      ];
    }),
  );
  const tracks = [...trackOf.values(), ...counterTracks(collector, places)];
  const layout: Layout = {
    ...columns,
    names: collector.names.texts,
    name: slices.name.view(),
    track,
    workClass,
    tracks,
    endUs,
  };
  const tracksOfThread = ofThread.map((own) =>
    [...own].sort(comparePlaces).flatMap((place) => trackOf.get(place) ?? []),
  );
  const linked = findLinks(collector, layout, tracksOfThread);
  const devices = findDevices(found, layout, gpus);
  return {
    ...layout,
    ...linked,
    ...findSteps(layout, linked.launch),
    category: slices.category.view(),
    offset: slices.offset.view(),
    argumentsId: slices.argumentsId.view(),
    argumentsById: collector.keptArguments.parser(),
    devices: [...devices.values()],
    memory: memory.events([...devices.keys()]),
    originUs,
  };
}
