// The most memory that PyTorch had allocated on a device, and the operators that had allocated it.
import { firstWhere, type TimeRange, type Trace } from '../model';
import type { HostActivity } from './hostActivity';

export interface MemoryHolder {
  /** The outermost operator around the allocations, or else the innermost Python line or range. */
  readonly name: string;
  readonly bytes: number;
  readonly allocations: number;
}

export interface MemoryPeak {
  readonly allocatedBytes: number;
  /** If the trace has no totals, `allocatedBytes` counts from the start of the recording. */
  readonly isGrowth: boolean;
  readonly reservedBytes: number | undefined;
  readonly atUs: number;
  /** The process whose memory it is, if several use the device. */
  readonly process: string | undefined;
  /** What made the allocation that reached the peak, named as a holder is. */
  readonly during: string | undefined;
  /** Largest first. They add up to `allocatedBytes`, and there are none if the trace has no addresses. */
  readonly holders: MemoryHolder[];
}

const NO_OPERATOR = '(outside any operator)';
const EARLIER = '(allocated before the recording)';

interface Peak {
  readonly process: string;
  /** The process's events on the device, up to the one that set the peak. */
  readonly events: readonly number[];
  readonly bytes: number;
  readonly isGrowth: boolean;
}

/** The level at the range's start is that of the last event before it. */
function peakOf(trace: Trace, process: string, events: number[], range: TimeRange): Peak | undefined {
  const { slice, bytes, allocatedBytes } = trace.memory;
  const firstAfter = (timeUs: number): number =>
    firstWhere(events.length, (i) => trace.startUs[slice[events[i]!]!]! > timeUs);
  const [first, end] = [firstAfter(range.startUs) - 1, firstAfter(range.endUs)];
  const isGrowth = events.some((event) => Number.isNaN(allocatedBytes[event]));
  let [level, most, at] = [0, -Infinity, -1];
  for (let i = 0; i < end; i++) {
    level = isGrowth ? level + bytes[events[i]!]! : allocatedBytes[events[i]!]!;
    if (i >= first && level > most) [most, at] = [level, i];
  }
  return most > 0 ? { process, events: events.slice(0, at + 1), bytes: most, isGrowth } : undefined;
}

function allocatorOf(trace: Trace, host: HostActivity, event: number): string | undefined {
  const around = trace.parent[trace.memory.slice[event]!]!;
  return around < 0 ? undefined : trace.names[host.labelOf(around)];
}

function holdersAt(
  trace: Trace,
  host: HostActivity,
  { events, bytes: peakBytes, isGrowth }: Peak,
): MemoryHolder[] {
  const { address, bytes } = trace.memory;
  if (isGrowth || events.some((event) => Number.isNaN(address[event]))) return [];
  const live = new Map<number, number>();
  for (const event of events) {
    if (bytes[event]! > 0) live.set(address[event]!, event);
    else live.delete(address[event]!);
  }
  const holders = new Map<string, MemoryHolder>();
  let earlierBytes = peakBytes;
  for (const event of live.values()) {
    const name = allocatorOf(trace, host, event) ?? NO_OPERATOR;
    const known = holders.get(name);
    holders.set(name, {
      name,
      bytes: (known?.bytes ?? 0) + bytes[event]!,
      allocations: (known?.allocations ?? 0) + 1,
    });
    earlierBytes -= bytes[event]!;
  }
  // A thread that the profiler does not see has freed some of them, and which ones is unknown.
  if (earlierBytes < 0) return [];
  const earlier = earlierBytes > 0 ? [{ name: EARLIER, bytes: earlierBytes, allocations: 0 }] : [];
  return [...holders.values(), ...earlier].sort((a, b) => b.bytes - a.bytes);
}

/** `range` is in the host's time, since memory is allocated when work is queued and not when it runs. */
export function memoryPeakOf(
  trace: Trace,
  host: HostActivity,
  device: number,
  range: TimeRange,
): MemoryPeak | undefined {
  const { memory, tracks, track } = trace;
  const byProcess = new Map<string, number[]>();
  for (let event = 0; event < memory.slice.length; event++) {
    if (memory.device[event] !== device) continue;
    const process = tracks[track[memory.slice[event]!]!]!.group;
    if (!byProcess.has(process)) byProcess.set(process, []);
    byProcess.get(process)!.push(event);
  }
  const [peak] = [...byProcess]
    .flatMap(([process, events]) => peakOf(trace, process, events, range) ?? [])
    .sort((a, b) => b.bytes - a.bytes);
  if (!peak) return undefined;
  const event = peak.events.at(-1)!;
  const timeUs = trace.startUs[memory.slice[event]!]!;
  return {
    allocatedBytes: peak.bytes,
    isGrowth: peak.isGrowth,
    reservedBytes: memory.reservedBytes[event]! > 0 ? memory.reservedBytes[event] : undefined,
    atUs: Math.max(timeUs, range.startUs),
    process: byProcess.size > 1 ? peak.process : undefined,
    during: timeUs >= range.startUs ? allocatorOf(trace, host, event) : undefined,
    holders: holdersAt(trace, host, peak),
  };
}
