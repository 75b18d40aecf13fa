// Decides which slices a search finds, and goes through them in time.
import type { Chart, SearchTerms, TraceAnswers } from '../../protocol/trace';
import {
  endOf,
  isOfStep,
  touches,
  workNames,
  type Layout,
  type Selection,
  type TimeRange,
  type Trace,
} from '../model';
import type { Labels } from './labels';

export interface Matches {
  /** 1 for each name that the search finds. This is tested first, because it is the cheaper test. */
  readonly names: Uint8Array;
  /** Whether a slice lies where the search looks. */
  readonly isInScope: (slice: number) => boolean;
}

/** A text is looked for in any case, in the full name and in the label. */
function matchNames(trace: Trace, labels: Labels, { search, exact }: SearchTerms): Uint8Array {
  // A kernel is matched by its shown name, which is unique, since the page may have only part of its full
  // name.
  if (exact)
    return Uint8Array.from(trace.names, (name, id) =>
      Number((exact.device === undefined ? name : labels.ofWork(id)) === exact.name),
    );
  const isWork = workNames(trace);
  // A label that was cut ends in an ellipsis, which the full name lacks.
  const wanted = search.toLowerCase().replace(/(?<=.)…$/, '');
  const holds = (text: string): boolean => text.toLowerCase().includes(wanted);
  return Uint8Array.from(trace.names, (name, id) =>
    Number(holds(name) || (isWork[id] === 1 && holds(labels.ofWork(id)))),
  );
}

/** A step covers its mark on the host, and on a device its own work and the annotations over that work. */
function scopeOf(trace: Trace, selection: Selection): Matches['isInScope'] {
  const { step } = selection;
  const mark = trace.steps[step ?? -1];
  if (step === undefined || !mark) return (slice) => touches(trace, slice, selection);
  const onDevice = new Map<string, TimeRange>();
  for (const { name, work } of trace.devices) {
    const range = { startUs: Infinity, endUs: -Infinity };
    for (const slice of work) {
      if (!isOfStep(trace, slice, step)) continue;
      range.startUs = Math.min(range.startUs, trace.startUs[slice]!);
      range.endUs = Math.max(range.endUs, endOf(trace, slice));
    }
    onDevice.set(name, range);
  }
  const ranges = trace.tracks.map(({ group, kind }) =>
    kind === 'host' ? mark : (onDevice.get(group) ?? mark),
  );
  return (slice) =>
    trace.workClass[slice]! > 0
      ? isOfStep(trace, slice, step)
      : touches(trace, slice, ranges[trace.track[slice]!]!);
}

export function matchesOf(
  trace: Trace,
  labels: Labels,
  layout: Layout,
  chart: Chart,
  terms: SearchTerms,
): Matches {
  const { exact, within } = terms;
  const names = matchNames(trace, labels, terms);
  // A merged view holds nothing but its selection.
  const isSelected = chart.kind === 'timeline' && within ? scopeOf(trace, within) : (): boolean => true;
  if (!exact) return { names, isInScope: isSelected };
  const { device } = exact;
  if (device === undefined)
    return { names, isInScope: (slice) => layout.workClass[slice] === 0 && isSelected(slice) };
  // A view that is merged by GPU time has one track for each device.
  const tracks = new Set(
    chart.kind === 'timeline' ? trace.devices[device]?.work.map((slice) => trace.track[slice]!) : [device],
  );
  return {
    names,
    isInScope: (slice) =>
      layout.workClass[slice]! > 0 && tracks.has(layout.track[slice]!) && isSelected(slice),
  };
}

/** The next or previous match in time from a slice, wrapping round at the ends. */
export function findMatch(
  layout: Layout,
  { names, isInScope }: Matches,
  after: number | undefined,
  backwards: boolean,
): TraceAnswers['find'] {
  const { startUs, name, tracks } = layout;
  const compare = (a: number, b: number): number => startUs[a]! - startUs[b]! || a - b;
  const sign = backwards ? -1 : 1;
  const found: number[] = [];
  for (const { slices } of tracks)
    for (let i = 0; i < slices.length; i++)
      if (names[name[slices[i]!]!] && isInScope(slices[i]!)) found.push(slices[i]!);
  const ahead = after === undefined ? [] : found.filter((slice) => sign * compare(slice, after) > 0);
  if (found.length === 0) return { count: 0, position: 0, slice: undefined };
  const slice = (ahead.length > 0 ? ahead : found).reduce((best, other) =>
    sign * compare(other, best) < 0 ? other : best,
  );
  return {
    count: found.length,
    position: found.reduce((count, other) => count + Number(compare(other, slice) <= 0), 0),
    slice,
  };
}
