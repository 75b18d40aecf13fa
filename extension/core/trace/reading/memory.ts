// PyTorch's `[memory]` events, as columns and as counter tracks.
import { groupBy } from '../../aggregation';
import { MAX_ALLOCATORS, pastLimit } from '../limits';
import { indices, select, sortIndices, type MemoryEvents, type Track } from '../model';
import { LEFT_OUT, type Collector } from './collector';
import { counterOf } from './counters';
import type { Place, Places } from './places';

/** The values of PyTorch's `c10::DeviceType`. */
const [CPU, CUDA, HIP] = [0, 1, 6];

/** The collected events by time, without their devices, which are known only once there are tracks. */
function orderMemoryEvents({ memory, slices }: Collector): Omit<MemoryEvents, 'device'> {
  const collected = memory.view();
  const { slice } = collected;
  const { startUs, phase } = slices.view();
  const order = sortIndices(
    select(indices(slice.length), (i) => phase[slice[i]!] !== LEFT_OUT),
    (a, b) => startUs[slice[a]!]! - startUs[slice[b]!]!,
  );
  const ordered = (values: ArrayLike<number>): Float64Array => {
    const result = new Float64Array(order.length);
    for (let i = 0; i < order.length; i++) result[i] = values[order[i]!]!;
    return result;
  };
  return {
    slice: new Uint32Array(ordered(slice)),
    deviceType: ordered(collected.deviceType),
    deviceId: ordered(collected.deviceId),
    address: ordered(collected.address),
    bytes: ordered(collected.bytes),
    allocatedBytes: ordered(collected.allocatedBytes),
    reservedBytes: ordered(collected.reservedBytes),
  };
}

/** One process's memory on one device. */
interface Allocator {
  readonly process: number;
  readonly deviceType: number;
  readonly deviceId: number;
  readonly events: number[];
}

const isOnGpu = ({ deviceType }: Allocator): boolean => deviceType === CUDA || deviceType === HIP;

function ownerOf(allocator: Allocator): string {
  const { deviceType, deviceId } = allocator;
  if (deviceType === CPU) return 'CPU';
  return isOnGpu(allocator) ? `GPU ${deviceId}` : `Device ${deviceId} of type ${deviceType}`;
}

function findAllocators(collector: Collector, memory: Omit<MemoryEvents, 'device'>): Allocator[] {
  const thread = collector.slices.view().thread;
  const allocators = new Map<string, Allocator>();
  let last: Allocator | undefined;
  for (let i = 0; i < memory.slice.length; i++) {
    const { process } = collector.threads[thread[memory.slice[i]!]!]!;
    const [deviceType, deviceId] = [memory.deviceType[i]!, memory.deviceId[i]!];
    if (last?.process !== process || last.deviceType !== deviceType || last.deviceId !== deviceId) {
      const key = `${process} ${deviceType} ${deviceId}`;
      last = allocators.get(key) ?? { process, deviceType, deviceId, events: [] };
      allocators.set(key, last);
      if (allocators.size > MAX_ALLOCATORS)
        throw pastLimit(`memory events of over ${MAX_ALLOCATORS} devices`);
    }
    last.events.push(i);
  }
  return [...allocators.values()];
}

/** An allocator's series of values, each with the words that follow "memory" in its label. */
function seriesOf({ events }: Allocator, memory: Omit<MemoryEvents, 'device'>): [string, number[]][] {
  const allocated = events.map((i) => memory.allocatedBytes[i]!);
  const reserved = events.map((i) => memory.reservedBytes[i]!);
  if (allocated.some(Number.isNaN)) {
    // Without totals, what was allocated before the recording is unknown.
    let sum = 0;
    return [['change', events.map((i) => (sum += memory.bytes[i]!))]];
  }
  const hasReserved = !reserved.some(Number.isNaN) && reserved.some((bytes) => bytes > 0);
  return hasReserved
    ? [
        ['allocated', allocated],
        ['reserved', reserved],
      ]
    : [['allocated', allocated]];
}

/**
 * Gives a place of the work on an allocator's GPU, where it is clear which GPU that is. Some versions of ROCm
 * count the CPUs too when they number the GPUs of kernels, so those numbers can differ from PyTorch's.
 */
function workFinder(
  allocators: readonly Allocator[],
  ofSlices: readonly Place[],
): (allocator: Allocator) => Place | undefined {
  const onOneDevice = (works: readonly Place[] = []): Place | undefined =>
    works.every(({ device }) => device === works[0]?.device) ? works[0] : undefined;
  const works = ofSlices.filter(({ device }) => device !== undefined);
  const worksOfGpu = groupBy(works, ({ gpuId }) => gpuId);
  const hipIds = new Set(allocators.flatMap((own) => (own.deviceType === HIP ? own.deviceId : [])));
  const numbersAgree = [...hipIds].every((id) => worksOfGpu.has(id));
  return (allocator) => {
    if (allocator.deviceType === HIP && hipIds.size === 1 && onOneDevice(works)) return works[0];
    const isNumbered = allocator.deviceType === CUDA || (allocator.deviceType === HIP && numbersAgree);
    return isNumbered ? onOneDevice(worksOfGpu.get(allocator.deviceId)) : undefined;
  };
}

export class MemoryTracks {
  readonly counters = new Map<Place, Track['counter']>();
  private readonly memory: Omit<MemoryEvents, 'device'>;
  private readonly allocators: Allocator[];
  private readonly deviceKeys = new Map<Allocator, string | undefined>();

  constructor(
    private readonly collector: Collector,
    private readonly places: Places,
  ) {
    this.memory = orderMemoryEvents(collector);
    this.allocators = findAllocators(collector, this.memory);
  }

  /**
   * Makes each allocator's counters, and returns their places. They go below their GPU's work if that is known,
   * and else below their process's threads.
   */
  place(ofSlices: readonly Place[]): Place[] {
    const { memory, places, allocators } = this;
    const startUs = this.collector.slices.view().startUs;
    const workOf = workFinder(allocators, ofSlices);
    const ofOwner = groupBy(allocators, ownerOf);
    for (const allocator of allocators) {
      const { process, events } = allocator;
      const owner = ownerOf(allocator);
      const work = workOf(allocator);
      this.deviceKeys.set(allocator, work?.device);
      const timesUs = events.map((i) => startUs[memory.slice[i]!]!);
      for (const [what, values] of seriesOf(allocator, memory)) {
        const place = work
          ? places.belowWork(work, `Memory ${what}`, ofOwner.get(owner)!.length > 1 ? process : undefined)
          : places.belowThreads(process, `${owner} memory ${what}`);
        this.counters.set(place, { ...counterOf(timesUs, values), unit: 'bytes' });
      }
    }
    return [...this.counters.keys()];
  }

  /** `deviceKeys` are those of the trace's devices, in their order. */
  events(deviceKeys: readonly (string | undefined)[]): MemoryEvents {
    const device = new Int32Array(this.memory.slice.length);
    for (const allocator of this.allocators) {
      const index = deviceKeys.indexOf(this.deviceKeys.get(allocator));
      for (const i of allocator.events) device[i] = index;
    }
    return { ...this.memory, device };
  }
}
