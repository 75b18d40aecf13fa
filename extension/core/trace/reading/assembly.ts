import { MAX_GPUS, MAX_ROWS_PER_TRACK, pastLimit } from '../limits';
import { concatenate, groupBy, type Device, type Gpu, type Layout, type Trace, type Track } from '../model';
import type { Collector } from './collector';
import { counterOf } from './counters';
import { findLinks } from './links';
import { MemoryTracks } from './memory';
import { nest } from './nesting';
import { pairBeginsWithEnds } from './pairing';
import { comparePlaces, Places, type Place } from './places';
import { sortByColumns } from './sorting';
import { findSteps } from './steps';
import { placeSlices } from './tracks';

/** Widens `bounds`, which are the first start and the last end, to hold some slices. */
function widen(bounds: Float64Array, startUs: Float64Array, durationUs: Float64Array): void {
  for (let i = 0; i < startUs.length; i++) {
    bounds[0] = Math.min(bounds[0]!, startUs[i]!);
    bounds[1] = Math.max(bounds[1]!, startUs[i]! + durationUs[i]!);
  }
}

function subtract(timesUs: Float64Array, us: number): void {
  for (let i = 0; i < timesUs.length; i++) timesUs[i]! -= us;
}

/**
 * Makes every time count from the first event. Returns the file's own time of that event, and the time of the
 * last.
 */
function rebase({ slices, flows, counters, baseUs = 0 }: Collector): { originUs: number; endUs: number } {
  const { startUs, durationUs } = slices.view();
  const bounds = Float64Array.of(Infinity, -Infinity);
  widen(bounds, startUs, durationUs);
  for (const { timesUs } of counters.values())
    widen(bounds, Float64Array.from(timesUs), new Float64Array(timesUs.length));
  const [firstUs, lastUs] = [bounds[0]!, bounds[1]!];
  subtract(startUs, firstUs);
  subtract(flows.view().timeUs, firstUs);
  for (const { timesUs } of counters.values()) timesUs.forEach((us, i) => (timesUs[i] = us - firstUs));
  return { originUs: firstUs === Infinity ? 0 : baseUs + firstUs, endUs: Math.max(lastUs - firstUs, 0) };
}

/** Only a chart needs a track's rows, so they are made when first asked for. */
class NestedTrack implements Track {
  readonly group: string;
  readonly label: string;
  readonly kind: Track['kind'];
  readonly rowCount: number;
  private knownRows: Uint32Array[] | undefined;

  constructor(
    place: Place,
    readonly slices: Uint32Array,
    private readonly layout: Pick<Layout, 'startUs' | 'durationUs' | 'parent' | 'depth'>,
    readonly counter: Track['counter'],
  ) {
    ({ group: this.group, label: this.label, kind: this.kind } = place);
    this.rowCount = nest(sortByColumns(slices, layout.startUs, layout.durationUs), layout);
  }

  get rows(): Uint32Array[] {
    return (this.knownRows ??= groupBy(this.slices, this.layout.depth, this.rowCount));
  }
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
      const work = sortByColumns(concatenate(own.map(({ slices }) => slices)), startUs);
      return [key, { name: place.group, gpu: gpus.get(place.gpuId ?? NaN), work }];
    }),
  );
}

/** The part of a trace that its events decide. */
type Assembled = Omit<
  Trace,
  | 'events'
  | 'warnings'
  | 'unprofiledWallUs'
  | 'lostLaunches'
  | 'whyNoWork'
  | 'rank'
  | 'worldSize'
  | 'hostName'
>;

/** Puts the collected events in order: pairs, tracks, rows, devices and arrows. */
export function assemble(
  collector: Collector,
  gpus: ReadonlyMap<number, Gpu>,
): { trace: Assembled; sharesLastRow: boolean } {
  const { startUs, durationUs, name, category, offset, argumentsId } = collector.slices.view();
  const { originUs, endUs } = rebase(collector);
  pairBeginsWithEnds(collector, endUs);
  const places = new Places(collector, gpus);
  const memory = new MemoryTracks(collector, places);
  const { found, track, members, workClass, ofThread } = placeSlices(collector, places, (ofSlices) =>
    memory.place(ofSlices),
  );

  const columns = {
    startUs,
    durationUs,
    parent: new Int32Array(track.length).fill(-1),
    depth: new Uint16Array(track.length),
  };
  const nested = found.map(
    (place, i) => new NestedTrack(place, members[i]!, columns, memory.counters.get(place)),
  );
  const tracks = [...nested, ...counterTracks(collector, places)];
  const layout: Layout = { ...columns, names: collector.names.texts, name, track, workClass, tracks, endUs };
  const trackOf = new Map(found.map((place, i) => [place, nested[i]!]));
  const tracksOfThread = ofThread.map((own) =>
    [...own].sort(comparePlaces).map((place) => trackOf.get(place)!),
  );
  const linked = findLinks(collector, layout, tracksOfThread);
  const devices = findDevices(found, layout, gpus);
  const trace = {
    ...layout,
    ...linked,
    ...findSteps(layout, linked.launch),
    category,
    offset,
    argumentsId,
    argumentsById: collector.keptArguments.parser(),
    devices: [...devices.values()],
    memory: memory.events([...devices.keys()]),
    originUs,
  };
  return { trace, sharesLastRow: nested.some(({ rowCount }) => rowCount === MAX_ROWS_PER_TRACK) };
}
