// Reads what torch.profiler recorded of a call, among the harness's own kernels.
import * as z from 'zod/mini';
import { groupBy } from '../aggregation';
import type { Dim3 } from '../launch/plan';
import type { Marked } from '../protocol/runner';
import { distinctNames } from '../trace/shownNames';
import type { Metric, ProfiledKernel } from './call';
import { metricsOf } from './regions';
import { metricText } from './wording';

const eventSchema = z.looseObject({
  name: z._default(z.string(), ''),
  ph: z.optional(z.string()),
  cat: z.optional(z.string()),
  ts: z.optional(z.number()),
  dur: z.optional(z.number()),
  args: z.optional(z.looseObject({ correlation: z.optional(z.number()), stream: z.optional(z.number()) })),
});
type Event = z.infer<typeof eventSchema>;

export const profileSchema = z.looseObject({ traceEvents: z.array(eventSchema) });
export type Profile = z.infer<typeof profileSchema>;

const WORK = ['kernel', 'gpu_memcpy', 'gpu_memset'];
const MARK = 'kl_harness_mark';
/** The track of the scopes. The high number puts it in a row of its own, below the streams. */
const SCOPE_TRACK = 1_000_000;

const isOwn = ({ name }: Event): boolean => name.startsWith('kl_harness_');
const durationOf = (events: readonly Event[]): number => events.reduce((sum, { dur = 0 }) => sum + dur, 0);

/**
 * The GPU's work in launch order. The events of one graph share a correlation ID, so start times break ties.
 */
function workIn({ traceEvents }: Profile): Event[] {
  return traceEvents
    .filter(({ cat = '' }) => WORK.includes(cat))
    .sort((a, b) => (a.args?.correlation ?? 0) - (b.args?.correlation ?? 0) || (a.ts ?? 0) - (b.ts ?? 0));
}

/** The kernels of one call, averaged over the `calls` that were recorded, longest first. */
export function kernelsIn(profile: Profile, calls: number): ProfiledKernel[] {
  const work = workIn(profile).filter((event) => !isOwn(event));
  const allUs = durationOf(work);
  const byName = groupBy(work, ({ name }) => name);
  const names = distinctNames([...byName.keys()]);
  return [...byName]
    .map(([fullName, events], i) => ({
      name: names[i] ?? fullName,
      fullName,
      count: events.length / calls,
      totalUs: durationOf(events) / calls,
      share: allUs > 0 ? durationOf(events) / allUs : 0,
    }))
    .sort((a, b) => b.totalUs - a.totalUs);
}

/** Whether any work is on another stream than the timer's. */
export function usesOtherStreams(profile: Profile): boolean {
  const work = workIn(profile);
  const timed = work.find((event) => isOwn(event) && event.name !== MARK)?.args?.stream;
  return timed !== undefined && work.some((event) => !isOwn(event) && event.args?.stream !== timed);
}

const dim3 = z.tuple([z.number(), z.number(), z.number()]);
const launchArgumentsSchema = z.object({
  grid: dim3,
  block: dim3,
  'registers per thread': z.number(),
  'shared memory': z.number(),
});

/** One launch, as the driver reported it to the profiler. */
export interface ProfiledLaunch {
  readonly name: string;
  readonly grid: Dim3;
  readonly block: Dim3;
  readonly registers: number;
  /** Static and dynamic together. */
  readonly sharedBytes: number;
}

/** Whether a kernel has this name, apart from its namespaces, tags, template arguments and parameters. */
export function isKernelNamed(fullName: string, name: string): boolean {
  // The profiler leaves a name mangled if it is very long.
  if (fullName.startsWith('_Z')) return fullName.includes(`${name.length}${name}`);
  const [qualified = ''] = fullName.replaceAll('(anonymous namespace)', '').split(/[[(<]/, 1);
  return qualified.split(/[ :]/).at(-1) === name;
}

/** The first launch of the kernel named `target`, or else of the call's only kernel. */
export function launchIn(profile: Profile, target: string): ProfiledLaunch | undefined {
  const kernels = workIn(profile).filter((event) => event.cat === 'kernel' && !isOwn(event));
  const names = [...new Set(kernels.map(({ name }) => name))];
  const named = names.find((name) => isKernelNamed(name, target));
  const fullName = named ?? (names.length === 1 ? names[0] : undefined);
  const { data } = launchArgumentsSchema.safeParse(kernels.find(({ name }) => name === fullName)?.args);
  if (!data || fullName === undefined) return undefined;
  return {
    name: named === undefined ? (distinctNames([fullName])[0] ?? fullName) : target,
    grid: data.grid,
    block: data.block,
    registers: data['registers per thread'],
    sharedBytes: data['shared memory'],
  };
}

interface Attribution {
  /** The work in each region, by its index. */
  readonly inside: Event[][];
  /** The work that is not the call's. */
  readonly foreign: Set<Event>;
  readonly outsideOperators: Event[];
}

/** Assigns the GPU's work to regions. Returns undefined if the profiler has lost a mark. */
function attribute(profile: Profile, { regions, marks }: Marked): Attribution | undefined {
  const work = workIn(profile);
  if (work.filter(({ name }) => name === MARK).length !== marks.length) return undefined;
  const found: Attribution = { inside: regions.map(() => []), foreign: new Set(), outsideOperators: [] };
  const open = new Set<number>();
  const isIn = (kind: string): boolean => [...open].some((index) => regions[index]?.kind === kind);
  let next = 0;
  for (const event of work) {
    if (event.name === MARK) {
      const index = marks[next++] ?? 0;
      if (!open.delete(index)) open.add(index);
    }
    if (isOwn(event) || isIn('own')) found.foreign.add(event);
    else for (const index of open) found.inside[index]?.push(event);
    const isDeclared = [...open].some((index) => regions[index]?.metrics.length);
    if (!found.foreign.has(event) && !isIn('operator') && !isDeclared) found.outsideOperators.push(event);
  }
  return found;
}

export function regionTimesIn(
  profile: Profile,
  marked: Marked,
): { times: number[]; hasOtherKernels: boolean } | undefined {
  const found = attribute(profile, marked);
  return found && { times: found.inside.map(durationOf), hasOtherKernels: found.outsideOperators.length > 0 };
}

function scopeEvents({ regions }: Marked, inside: readonly Event[][]): object[] {
  return regions.flatMap((region, index) => {
    const work = inside[index] ?? [];
    const [first] = work;
    if (region.kind !== 'scope' || !first) return [];
    const ts = work.reduce((least, event) => Math.min(least, event.ts ?? 0), Infinity);
    const end = work.reduce((most, event) => Math.max(most, (event.ts ?? 0) + (event.dur ?? 0)), ts);
    const entry = (metric: Metric): [string, string] => [metric.name, metricText(metric)];
    const args = Object.fromEntries(metricsOf([region], durationOf(work)).map(entry));
    return [
      {
        ph: 'X',
        cat: 'gpu_user_annotation',
        name: region.name,
        pid: first.pid,
        tid: SCOPE_TRACK,
        ts,
        dur: end - ts,
        args,
      },
    ];
  });
}

/** The trace that is shown: without the harness's launches, and with each scope's metrics and rates. */
export function traceOf(
  profile: Profile,
  marked: Marked,
  launches: number,
  unprofiledWallUs: number,
): object {
  const work = workIn(profile);
  const { inside = [], foreign = new Set(work.filter(isOwn)) } = attribute(profile, marked) ?? {};
  const correlations = new Set([...foreign].map(({ args }) => args?.correlation));
  for (const event of work) if (!foreign.has(event)) correlations.delete(event.args?.correlation);
  correlations.delete(undefined);
  const isForeign = (event: Event): boolean =>
    foreign.has(event) || correlations.has(event.cat === 'ac2g' ? Number(event.id) : event.args?.correlation);
  const scopes = scopeEvents(marked, inside);
  const track = {
    ph: 'M',
    name: 'thread_name',
    pid: work[0]?.pid,
    tid: SCOPE_TRACK,
    args: { name: 'scopes' },
  };
  // PyTorch's GPU-side copies of its ranges are dropped, because the ranges would otherwise show twice.
  const kept = profile.traceEvents.filter(
    (event) => !isForeign(event) && event.cat !== 'gpu_user_annotation',
  );
  return {
    ...profile,
    traceEvents: [...kept, ...(scopes.length > 0 ? [track, ...scopes] : [])],
    kernelLens: { version: 1, unprofiledWallUs, launches },
  };
}
