// Lists a device's communication kernels, with the time for which each held up the device's compute.
import type { HostActivity } from '../analysis/hostActivity';
import { Intervals } from '../analysis/intervals';
import { CLASSES, shortName } from '../kernelNames';
import { argumentsOf, endOf, firstWhere, memoise, nameOf, select, type Device, type Trace } from '../model';
import type { SliceArguments } from '../sliceArguments';

/** What a trace says about a communication kernel, apart from its times. */
export interface CollectiveKind {
  /** It is the same on every rank of one collective. */
  readonly signature: string;
  /** The process group's name and ranks. Old traces have none. */
  readonly group: string | undefined;
  readonly stream: number;
  /** Without arguments this is `maybe`, because NCCL runs an all-to-all in the same kernel as a send. */
  readonly pointToPoint: 'yes' | 'no' | 'maybe';
}

/** Communication kernels as columns, by their ends. */
export interface Communication {
  readonly kinds: readonly CollectiveKind[];
  readonly kind: Uint32Array;
  readonly startUs: Float64Array;
  readonly endUs: Float64Array;
  /** The time for which the device's compute stood still because of the kernel. */
  readonly blockedUs: Float32Array;
  /** The index into the digest's steps, or -1. */
  readonly step: Int32Array;
  /** PyTorch's count of the group's collectives, or -1. */
  readonly sequence: Int32Array;
}

export const COMMUNICATION = 1 + CLASSES.indexOf('communication');
export const COPY = 1 + CLASSES.indexOf('copy/memset');

export const isCompute = ({ workClass }: Trace, slice: number): boolean =>
  workClass[slice] !== COMMUNICATION && workClass[slice] !== COPY;

/** A shorter pause between two compute kernels is the GPU's own. */
const LEAST_STALL_US = 30;
/** Every rank gives these the same number of elements. */
const EVEN_SIZE = /^(?:all_?reduce|broadcast|_\w+_base)/;
const SEND_OR_RECEIVE = /^(?:nccl:)?(?:send|recv)\b/;
const MAX_TEXT_LENGTH = 200;

/** PyTorch 2.1 has the arguments only on an operator around the launch, and older ones only a range's name. */
function recordOf(trace: Trace, kernel: number): SliceArguments {
  const own = argumentsOf(trace, kernel);
  if (own.collectiveName !== undefined) return own;
  let collectiveName: string | undefined;
  for (let slice = trace.launch[kernel]!; slice >= 0; slice = trace.parent[slice]!) {
    const around = argumentsOf(trace, slice);
    if (around.collectiveName !== undefined) return around;
    collectiveName ??= /^nccl:(\w+)/.exec(nameOf(trace, slice))?.[1];
  }
  return collectiveName === undefined ? {} : { collectiveName };
}

function kindOf(record: SliceArguments, kernelName: string, stream: number): CollectiveKind {
  const { collectiveName: name, groupName, groupRanks = '', inElements = '' } = record;
  const group = groupName === undefined ? undefined : `${groupName} ${groupRanks}`.slice(0, MAX_TEXT_LENGTH);
  const isSend = SEND_OR_RECEIVE.test(name ?? '');
  if (isSend || (kernelName.includes('SendRecv') && (name ?? 'coalesced') === 'coalesced'))
    return { signature: 'send or receive', group, stream, pointToPoint: name ? 'yes' : 'maybe' };
  const signature = name === undefined ? kernelName : `${name} ${EVEN_SIZE.test(name) ? inElements : ''}`;
  return { signature: signature.slice(0, MAX_TEXT_LENGTH), group, stream, pointToPoint: 'no' };
}

/** The times with no compute kernel. Each has the kernel that ended it, or -1. */
function computeGaps(trace: Trace, { work }: Device): { gaps: Intervals; nexts: number[] } {
  const [gaps, nexts] = [new Intervals(), [] as number[]];
  const add = (startUs: number, endUs: number, next: number): void => {
    gaps.starts.push(startUs);
    gaps.ends.push(endUs);
    nexts.push(next);
  };
  let reachedUs = -Infinity;
  for (const slice of work) {
    if (!isCompute(trace, slice)) continue;
    if (trace.startUs[slice]! > reachedUs) add(reachedUs, trace.startUs[slice]!, slice);
    reachedUs = Math.max(reachedUs, endOf(trace, slice));
  }
  add(reachedUs, Infinity, -1);
  return { gaps, nexts };
}

/**
 * A kernel blocks while no compute runs, if compute resumes only after the kernel has ended, or had already
 * been launched. It does not block while the host, which has launched no more compute, waits for data. Where
 * kernels overlap, the time counts for the one that ends first.
 */
function blocking(
  trace: Trace,
  host: HostActivity,
  device: Device,
  kernels: Uint32Array,
): { blockedUs: Float32Array; blocked: Intervals } {
  const { gaps, nexts } = computeGaps(trace, device);
  const blockedUs = new Float32Array(kernels.length);
  const blocked = new Intervals();
  const { starts, ends } = blocked;

  /** Adds a range to `blocked`, and gives the length that is new. */
  const claim = (startUs: number, endUs: number): number => {
    if (endUs <= startUs) return 0;
    const addedUs = endUs - startUs - blocked.coveredUs({ startUs, endUs });
    const from = firstWhere(ends.length, (i) => ends[i]! >= startUs);
    const count = firstWhere(starts.length, (i) => starts[i]! > endUs) - from;
    starts.splice(from, count, count > 0 ? Math.min(startUs, starts[from]!) : startUs);
    ends.splice(from, count, count > 0 ? Math.max(endUs, ends[from + count - 1]!) : endUs);
    return addedUs;
  };

  kernels.forEach((kernel, index) => {
    const kernelEndUs = endOf(trace, kernel);
    let sumUs = 0;
    gaps.forEachIn(trace.startUs[kernel]!, kernelEndUs, (fromUs, toUs, gap) => {
      const launch = trace.launch[nexts[gap]!] ?? -1;
      const queuedAtUs = launch < 0 ? -Infinity : endOf(trace, launch);
      let reachedUs = fromUs;
      if (toUs < kernelEndUs) {
        reachedUs = Math.max(fromUs, queuedAtUs);
        if (toUs - reachedUs < LEAST_STALL_US) return;
      } else if (launch >= 0) {
        host.loading(trace.track[launch]!).forEachIn(fromUs, Math.min(toUs, queuedAtUs), (start, end) => {
          sumUs += claim(reachedUs, start);
          reachedUs = Math.max(reachedUs, end);
        });
      }
      sumUs += claim(reachedUs, toUs);
    });
    blockedUs[index] = sumUs;
  });
  return { blockedUs, blocked };
}

/** `stepOf` gives a kernel's index among the digest's steps. `blocked` is the union of the blocked times. */
export function communicationOf(
  trace: Trace,
  host: HostActivity,
  device: Device,
  stepOf: (slice: number) => number,
): { communication: Communication; blocked: Intervals } {
  const kernels = select(device.work, (slice) => trace.workClass[slice] === COMMUNICATION).sort(
    (a, b) => endOf(trace, a) - endOf(trace, b),
  );
  const kernelName = memoise((id) => shortName(trace.names[id] ?? ''));
  const [kinds, ids] = [[] as CollectiveKind[], new Map<string, number>()];
  const [kind, sequence] = [new Uint32Array(kernels.length), new Int32Array(kernels.length)];
  kernels.forEach((kernel, i) => {
    const record = recordOf(trace, kernel);
    const own = kindOf(record, kernelName(trace.name[kernel]!), trace.track[kernel]!);
    const key = JSON.stringify(own);
    if (!ids.has(key)) ids.set(key, kinds.push(own) - 1);
    kind[i] = ids.get(key)!;
    // Two ranks count their sends and receives differently.
    sequence[i] = own.pointToPoint === 'no' ? (record.sequence ?? -1) : -1;
  });
  const { blockedUs, blocked } = blocking(trace, host, device, kernels);
  const communication = {
    ...{ kinds, kind, sequence, blockedUs },
    startUs: Float64Array.from(kernels, (slice) => trace.startUs[slice]!),
    endUs: Float64Array.from(kernels, (slice) => endOf(trace, slice)),
    step: Int32Array.from(kernels, stepOf),
  };
  return { communication, blocked };
}
