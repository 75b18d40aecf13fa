// Plants slowdowns in real recordings. Everything after a planted delay is moved by its length.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { ROOT } from '../../scripts/project';

export interface RecordedEvent {
  ph: string;
  cat?: string;
  name: string;
  pid: number | string;
  tid: number | string;
  ts: number;
  dur?: number;
  args?: Record<string, unknown>;
}

/** The events of a fixture. Each is three iterations of one program, with no steps. */
export function recording(name: string): RecordedEvent[] {
  const text = gunzipSync(readFileSync(join(ROOT, 'test/fixtures/traces', `${name}.json.gz`))).toString();
  const events: RecordedEvent[] = JSON.parse(text).traceEvents.filter(({ ph }: RecordedEvent) => ph === 'X');
  const firstUs = Math.min(...events.map(({ ts }) => ts));
  return events.map((event) => ({ ...event, ts: event.ts - firstUs })).sort((a, b) => a.ts - b.ts);
}

const endOf = ({ ts, dur = 0 }: RecordedEvent): number => ts + dur;

export const workIn = (events: readonly RecordedEvent[]): RecordedEvent[] =>
  events.filter(({ cat = '' }) => /^(?:kernel|gpu_mem)/.test(cat));

const launchOf = (events: readonly RecordedEvent[], work: RecordedEvent): RecordedEvent =>
  events.find(
    ({ cat = '', args }) => cat.startsWith('cuda_') && args?.correlation === work.args!.correlation,
  )!;

/** The operator that launched a kernel, by the number that PyTorch gives to both. */
export const operatorOf = (
  events: readonly RecordedEvent[],
  work: RecordedEvent,
): RecordedEvent | undefined =>
  events.find(({ cat, args }) => cat === 'cpu_op' && args?.['External id'] === work.args!['External id']);

/** Inserts `us` at each time. An event that spans one grows, and `fill` gives the events of the inserted time. */
function withDelays(
  events: readonly RecordedEvent[],
  timesUs: readonly number[],
  us: number,
  fill: (startUs: number, index: number) => RecordedEvent[] = () => [],
): RecordedEvent[] {
  const moved = (timeUs: number): number => timeUs + us * timesUs.filter((atUs) => atUs < timeUs).length;
  return [
    ...events.map((event) => ({ ...event, ts: moved(event.ts), dur: moved(endOf(event)) - moved(event.ts) })),
    ...timesUs.flatMap((atUs, index) => fill(moved(atUs), index)),
  ].sort((a, b) => a.ts - b.ts);
}

export function withSlower(
  events: readonly RecordedEvent[],
  kernels: readonly RecordedEvent[],
  us: number,
): RecordedEvent[] {
  return withDelays(
    events,
    kernels.map((kernel) => kernel.ts + kernel.dur! / 2),
    us,
  );
}

/** Adds a kernel after each of the given ones, launched from within the same operator. */
export function withExtraKernel(
  events: readonly RecordedEvent[],
  after: readonly RecordedEvent[],
  name: string,
  us: number,
): RecordedEvent[] {
  const extraLaunches = after.map((kernel, index) => {
    const launch = launchOf(events, kernel);
    return { ...launch, ts: endOf(launch) + 0.01, dur: 0.01, args: { correlation: 1e9 + index } };
  });
  const timesUs = after.map((kernel) => endOf(kernel) + 0.01);
  return withDelays([...events, ...extraLaunches], timesUs, us, (ts, index) => [
    { ...after[index]!, name, ts, dur: us, args: { ...after[index]!.args, correlation: 1e9 + index } },
  ]);
}

/** Makes the host spend `us` in an event just before it launches each of the given kernels. */
export function withHostWait(
  events: readonly RecordedEvent[],
  before: readonly RecordedEvent[],
  wait: { cat: string; name: string },
  us: number,
): RecordedEvent[] {
  const launches = before.map((kernel) => launchOf(events, kernel));
  return withDelays(
    events,
    launches.map(({ ts }) => ts - 0.01),
    us,
    (ts, index) => [{ ...launches[index]!, ...wait, ts, dur: us, args: {} }],
  );
}

/** The first work of each of the three iterations. */
export function iterationStarts(events: readonly RecordedEvent[]): RecordedEvent[] {
  const work = workIn(events);
  return [0, 1, 2].map((i) => work[(i * work.length) / 3]!);
}

/** In each iteration, the first work that is launched while the GPU has nothing to do, the very first aside. */
export function launchedWhileIdle(events: readonly RecordedEvent[]): RecordedEvent[] {
  const work = workIn(events);
  return iterationStarts(events).map((start) =>
    work.find((own, i) => own.ts > start.ts && launchOf(events, own).ts > endOf(work[i - 1]!) + 1)!,
  );
}

/** Marks the iterations as the profiler's steps. */
export function withSteps(events: readonly RecordedEvent[]): RecordedEvent[] {
  const launches = iterationStarts(events).map((work) => launchOf(events, work));
  const edgesUs = [...launches.map(({ ts }) => ts - 1), endOf(workIn(events).at(-1)!)];
  const marks = launches.map(({ pid }, i) => ({
    ...{ ph: 'X', cat: 'user_annotation', name: `ProfilerStep#${i + 1}`, pid, tid: 1 },
    ...{ ts: edgesUs[i]!, dur: edgesUs[i + 1]! - edgesUs[i]! },
  }));
  return [...events, ...marks];
}
