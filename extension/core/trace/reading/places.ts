// Which track an event goes on, and which events are GPU work. Each producer has its own way to say so.
import type { Gpu, Track } from '../model';
import type { Collector, Metadata } from './collector';

export interface Place {
  readonly group: string;
  readonly label: string;
  readonly kind: Track['kind'];
  /** For GPU work, the key that identifies its device. */
  readonly device: string | undefined;
  /** For GPU work, the number that its process gives its GPU, if that is known. */
  readonly gpuId?: number | undefined;
  /** The key that tracks are sorted by. */
  readonly order: readonly (number | string)[];
}

export const ROLES = ['kernel', 'copy', 'unmarked', 'other', 'async'] as const;
/** What an event's category says about it. */
export type Role = (typeof ROLES)[number];

export function roleOf(category: string): Role {
  if (/^kernel$/i.test(category)) return 'kernel';
  if (/^(?:gpu_)?mem(?:cpy|set)$/i.test(category)) return 'copy';
  return ['', 'Op', 'cuda'].includes(category) ? 'unmarked' : 'other';
}

/** Names of GPU rows that are no work, among events that have no category. */
export const MARKER = /^(?:Barrier\w*|Marker\w*|UserMarker|InternalMarker)$/;

/** The device of a thread whose events have no category, if they are GPU work. */
function unmarkedDevice(processName: string, threadName: string, process: number): string | undefined {
  // TensorFlow 1 has a process for each stream, and repeats them all in stream:all and memcpy.
  const ofStream = /(gpu:\d+)\/stream:\d+/i.exec(processName)?.[1];
  if (ofStream) return ofStream.toUpperCase().replace(':', ' ');
  // The converters of Nsight Systems' reports write these.
  const number = /^Device (\d+)$/.exec(processName)?.[1];
  if (number !== undefined) return /^Stream \d/.test(threadName) ? `GPU ${number}` : undefined;
  // XLA repeats the streams' work in rows such as "XLA Ops". The second pattern is for ROCm's rpd.
  const isWork = /\/device:GPU:\d+(?!\S)/.test(processName)
    ? threadName.startsWith('Stream')
    : /^GPU ?\d+$/.test(processName);
  return isWork ? `#${process}` : undefined;
}

export class Places {
  constructor(
    private readonly collector: Collector,
    private readonly gpus: ReadonlyMap<number, Gpu>,
  ) {}

  private text(id: number): string {
    return this.collector.names.texts[id] ?? '';
  }

  private metadata(key: string): Metadata {
    return this.collector.metadata.get(key) ?? {};
  }

  private processOrder(process: number): (number | string)[] {
    // Kineto's own bookkeeping rows have text for an id.
    return [
      Number(!/^\d/.test(this.text(process))),
      this.metadata(`${process}`).sortIndex ?? 0,
      this.text(process),
    ];
  }

  private processLabel(process: number): string {
    const { name, label } = this.metadata(`${process}`);
    const id = this.text(process);
    if (label?.startsWith('GPU') && !name?.includes('GPU')) return label;
    if (name) return /^\d+$/.test(id) && !/gpu/i.test(name) ? `${name} (${id})` : name;
    if (id === '') return 'No process';
    return /^[\d-]/.test(id) ? `Process ${id}` : id;
  }

  private deviceOf(device: string, process: number): Pick<Place, 'group' | 'gpuId'> {
    const own = device.startsWith('#') ? this.processLabel(process) : device;
    const id = this.text(process);
    const label = /gpu/i.test(own) ? own : /^\d{1,2}$/.test(id) ? `GPU ${id}` : id ? `GPU of ${own}` : 'GPU';
    const number = /^GPU (\d+)$/.exec(label)?.[1];
    const model = this.gpus.get(Number(number))?.name;
    return {
      group: model ? `${label} (${model})` : label,
      gpuId: number === undefined ? undefined : Number(number),
    };
  }

  /** A counter below a device's other tracks. Its label names the `process`, if one is given. */
  belowWork({ group, order }: Place, name: string, process: number | undefined): Place {
    const label = process === undefined ? name : `${name}, ${this.processLabel(process)}`;
    return { group, label, kind: 'counter', device: undefined, order: [...order.slice(0, 2), 2, label] };
  }

  belowThreads(process: number, label: string): Place {
    return { ...this.ofCounter(process, label), order: [1, ...this.processOrder(process), 2, 0, label] };
  }

  ofCounter(process: number, label: string): Place {
    return {
      group: this.processLabel(process),
      label,
      kind: 'counter',
      device: undefined,
      order: [2, ...this.processOrder(process), label],
    };
  }

  /** `gpuProcesses` are the processes with GPU work. Their other rows go right below that work. */
  of(threadIndex: number, role: Role, category: string, gpuProcesses: ReadonlySet<number>): Place {
    const { process = 0, thread = 0 } = this.collector.threads[threadIndex] ?? {};
    const { name: threadName = '', sortIndex = 0 } = this.metadata(`${process}:${thread}`);
    const processName = this.metadata(`${process}`).name ?? '';
    const id = this.text(thread);
    const device =
      role === 'kernel' || role === 'copy'
        ? `#${process}`
        : role === 'unmarked'
          ? unmarkedDevice(processName || this.text(process), threadName || id, process)
          : undefined;
    const named = (fallback: string): string =>
      threadName.trim() || (/^\D/.test(id) && id !== '-1' ? id : `${fallback} ${id}`.trim());
    if (device !== undefined) {
      const stream = /stream:\d+/.exec(processName)?.[0];
      const label = stream ? `${stream}${id === '0' ? '' : ` (${id})`}` : named('stream');
      return {
        ...this.deviceOf(device, process),
        label,
        kind: 'work',
        device,
        order: [0, device.startsWith('#') ? this.text(process) : device, 0, label],
      };
    }
    const isOnGpu =
      /^(?:gpu_|cuda_sync)/.test(category) ||
      (gpuProcesses.has(process) && /gpu/i.test(this.processLabel(process)));
    if (isOnGpu) {
      const label = `${named('stream')} (not counted as work)`;
      return {
        group: this.deviceOf(`#${process}`, process).group,
        label,
        kind: 'other',
        device,
        order: [0, this.text(process), 1, label],
      };
    }
    const order = [1, ...this.processOrder(process)];
    // Kineto files CUPTI's own work under process -1.
    const isOverhead = category === 'overhead' && this.text(process) === '-1';
    const group = isOverhead ? 'Profiler overhead' : this.processLabel(process);
    return role === 'async'
      ? { group, label: `async ${category}`.trim(), kind: 'other', device, order: [...order, 1, 0, category] }
      : {
          group,
          label: named(id === '' ? 'no thread' : 'thread'),
          kind: /^\D/.test(this.text(process)) && category === 'Trace' ? 'other' : 'host',
          device,
          order: [...order, 0, sortIndex, id],
        };
  }
}

const natural = (a: string, b: string): number =>
  (/^\d+$/.test(a + b) || a.replace(/\d+/g, '') === b.replace(/\d+/g, '') ? a.length - b.length : 0) ||
  (a < b ? -1 : Number(a > b));

export function comparePlaces(a: Place, b: Place): number {
  for (const [i, own] of a.order.entries()) {
    const other = b.order[i] ?? '';
    const difference =
      typeof own === 'number' && typeof other === 'number'
        ? own - other
        : natural(String(own), String(other));
    if (difference !== 0) return difference;
  }
  return 0;
}
