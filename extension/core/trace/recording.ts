// A recording of one kernel's launches, and the Chrome trace that is saved from it.
import type { Records } from '../protocol/worker';
import { Failure } from '../result/failure';

const TARGET_US = 20_000;
export const MIN_LAUNCHES = 5;
const MAX_LAUNCHES = 200;
/** A recording runs its launches about eight times over, so a slow kernel gets fewer. */
const MAX_BURST_US = 500_000;
export const UNPROFILED_BURSTS = 5;
const GPU_PID = 0;

export interface Recording extends Records {
  /** The kernels of one launch in their order, with their namespaces and template arguments. */
  readonly instances: readonly string[];
  readonly gpuName: string;
  readonly launches: number;
  /** The host's time for the same launches and the wait for them, before CUPTI was loaded. */
  readonly unprofiledWallUs: number;
}

/** How many launches of a kernel to record. */
export function launchesToRecord(medianUs: number): number {
  const launchUs = Math.max(medianUs, 1);
  const wanted = Math.min(Math.max(Math.round(TARGET_US / launchUs), MIN_LAUNCHES), MAX_LAUNCHES);
  return Math.max(Math.min(wanted, Math.floor(MAX_BURST_US / launchUs)), 1);
}

/** Why the records are incomplete, if they are. A missing record would look like an idle GPU. */
export function flawOf({ kernels, droppedCount, launches, instances }: Recording): Failure | undefined {
  if (droppedCount > 0) {
    return new Failure(
      'machine',
      `CUPTI dropped ${droppedCount} of its records.`,
      'Record again. If it recurs, use smaller buffers, since CUPTI needs GPU memory too.',
    );
  }
  if (kernels.length === launches * instances.length) return undefined;
  return new Failure(
    'machine',
    `CUPTI recorded ${kernels.length || 'no'} kernels for ${launches * instances.length} launches.`,
    "Stop any other profiler, and use the CUPTI of the driver's CUDA version.",
  );
}

/** The trace, by the conventions of PyTorch's profiler. Its times are in microseconds. */
export function chromeTraceOf(recording: Recording): object {
  const { kernels, calls, instances, gpuName, launches, unprofiledWallUs } = recording;
  const timesOf = ({ startNs, endNs }: { startNs: number; endNs: number }): object => ({
    ts: startNs / 1000,
    dur: (endNs - startNs) / 1000,
  });
  const callOf = new Map(calls.map((call) => [call.correlation, call]));

  const callEvents = calls.map((call) => ({
    ph: 'X',
    cat: 'cuda_driver',
    name: call.name,
    pid: call.process,
    tid: call.thread,
    ...timesOf(call),
    args: { correlation: call.correlation },
  }));
  const kernelEvents = kernels
    .toSorted((a, b) => a.correlation - b.correlation)
    .flatMap((kernel, i) => {
      const { correlation, stream, grid, block } = kernel;
      const track = { pid: GPU_PID, tid: stream };
      const args = { correlation, stream, grid, block };
      const slice = {
        ph: 'X',
        cat: 'kernel',
        name: instances[i % instances.length],
        ...track,
        ...timesOf(kernel),
        args,
      };
      const call = callOf.get(correlation);
      if (!call) return [slice];
      const flow = { cat: 'ac2g', name: 'ac2g', id: correlation };
      return [
        slice,
        { ph: 's', ...flow, pid: call.process, tid: call.thread, ts: call.startNs / 1000 },
        { ph: 'f', ...flow, ...track, ts: kernel.startNs / 1000, bp: 'e' },
      ];
    });
  return {
    traceEvents: [...trackNamesOf(recording), ...callEvents, ...kernelEvents],
    displayTimeUnit: 'ns',
    deviceProperties: [{ id: GPU_PID, name: gpuName }],
    kernelLens: { version: 1, unprofiledWallUs, launches },
  };
}

function trackNamesOf({ kernels, calls }: Records): object[] {
  const naming = (what: 'process' | 'thread', pid: number, tid: number, name: string): object => ({
    ph: 'M',
    name: `${what}_name`,
    pid,
    tid,
    args: { name },
  });
  const processOf = new Map(calls.map(({ thread, process }) => [thread, process]));
  const streams = new Set(kernels.map(({ stream }) => stream));
  return [
    ...[...new Set(processOf.values())].map((pid) => naming('process', pid, 0, 'Host')),
    ...[...processOf].map(([tid, pid]) => naming('thread', pid, tid, `thread ${tid}`)),
    naming('process', GPU_PID, 0, `GPU ${GPU_PID}`),
    ...[...streams].map((stream) => naming('thread', GPU_PID, stream, `stream ${stream}`)),
  ];
}
