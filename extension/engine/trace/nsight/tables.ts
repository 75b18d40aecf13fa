// The tables of an export that hold events, and the Chrome events that their rows become.
import type { NsightDatabase } from './database';
import type { NsightTracks } from './tracks';

/** A column that the table lacks is null. */
export type Row = Readonly<Record<string, number | null>> & {
  readonly process: number;
  readonly thread: number;
};

/** A Chrome event without its times. */
export interface UntimedEvent {
  /** `b` is a range that another thread may end, and need not nest. */
  readonly ph: 'X' | 'i' | 'b';
  readonly cat: string;
  readonly name: string;
  readonly pid: string | number;
  readonly tid: string | number;
  readonly args?: object;
}

export interface Context {
  readonly database: NsightDatabase;
  readonly tracks: NsightTracks;
}

export interface EventTable {
  readonly name: string;
  /** The columns to read, beside the times, the process, the thread and any `text`. */
  readonly integers: readonly string[];
  readonly eventOf: (row: Row, text: string | null, context: Context) => UntimedEvent | undefined;
}

function workTable(
  name: string,
  cat: string,
  integers: readonly string[],
  nameOf: (row: Row, database: NsightDatabase) => string,
): EventTable {
  return {
    name,
    integers: ['deviceId', 'streamId', 'correlationId', ...integers],
    eventOf(row, _, { database, tracks }) {
      const { process, deviceId, streamId, correlationId = null, bytes } = row;
      const { pid, tid } = tracks.streamOf(process, deviceId ?? 0, streamId ?? 0);
      const args = { correlation: tracks.correlationOf(process, correlationId), bytes: bytes ?? undefined };
      return { ph: 'X', cat, name: nameOf(row, database), pid, tid, args };
    },
  };
}

// These follow the ids of `ENUM_CUDA_MEMCPY_OPER` and `ENUM_CUDA_MEM_KIND`, which old exports lack.
const DIRECTIONS = 'Unknown HtoD DtoH HtoA AtoH AtoA AtoD DtoA DtoD HtoH PtoP HtoD DtoH DtoD'.split(' ');
const MEMORY_KINDS = ['Pageable', 'Pinned', 'Device', 'Array', 'Managed', 'Device Static', 'Managed Static'];
const memoryKind = (id: number | null | undefined): string => MEMORY_KINDS[id ?? -1] ?? 'Unknown';

/** A call's name ends in the version of CUDA that added it, and may name the thread's own default stream. */
const CALL_SUFFIX = /(?:_pt(?:sz|ds))?(?:_v\d{4,})?(?:_pt(?:sz|ds))?$/;

function callTable(name: string): EventTable {
  return {
    name,
    integers: ['nameId', 'correlationId'],
    eventOf: ({ process, thread, nameId = null, correlationId = null }, _, { database, tracks }) => ({
      ph: 'X',
      cat: 'cuda_runtime',
      name: database.stringOf(nameId)?.replace(CALL_SUFFIX, '') ?? 'CUDA call',
      pid: process,
      tid: thread,
      args: { correlation: tracks.correlationOf(process, correlationId) },
    }),
  };
}

/** By the ids of `ENUM_NSYS_EVENT_TYPE`. Its other events only name domains, categories and threads. */
const NVTX_PHASES: Partial<Record<number, UntimedEvent['ph']>> = {
  34: 'i',
  59: 'X',
  60: 'b',
  65: 'i',
  70: 'X',
  71: 'b',
};

/** PyTorch's `emit_nvtx` adds these to each name, which would make every call's name unique. */
const TORCH_SUFFIX = /, (?:seq|op_id) = \d/;
const TORCH_OPERATOR = /^(?:[a-z_]\w*::\w+|autograd::engine::.*|\w+Backward\d*)$/;

function rangeOf(text: string): Pick<UntimedEvent, 'cat' | 'name'> {
  const suffixAt = text.search(TORCH_SUFFIX);
  const name = suffixAt < 0 ? text : text.slice(0, suffixAt);
  return { cat: suffixAt >= 0 && TORCH_OPERATOR.test(name) ? 'cpu_op' : 'user_annotation', name };
}

export const WHOLE_GRAPHS = 'CUPTI_ACTIVITY_KIND_GRAPH_TRACE';

/** Names follow PyTorch's profiler, so that the analyses and a comparison treat both alike. */
export const EVENT_TABLES: readonly EventTable[] = [
  workTable(
    'CUPTI_ACTIVITY_KIND_KERNEL',
    'kernel',
    ['demangledName', 'shortName'],
    ({ demangledName = null, shortName = null }, database) =>
      database.stringOf(demangledName) ?? database.stringOf(shortName) ?? 'Unnamed kernel',
  ),
  workTable(
    'CUPTI_ACTIVITY_KIND_MEMCPY',
    'gpu_memcpy',
    ['bytes', 'copyKind', 'srcKind', 'dstKind'],
    ({ copyKind, srcKind, dstKind }) =>
      `Memcpy ${DIRECTIONS[copyKind ?? 0] ?? 'Unknown'} (${memoryKind(srcKind)} -> ${memoryKind(dstKind)})`,
  ),
  workTable(
    'CUPTI_ACTIVITY_KIND_MEMSET',
    'gpu_memset',
    ['bytes', 'memKind'],
    ({ memKind }) => `Memset (${memoryKind(memKind)})`,
  ),
  workTable(WHOLE_GRAPHS, 'kernel', ['graphId'], ({ graphId }) => `cuda_graph_${graphId ?? 0}`),
  callTable('CUPTI_ACTIVITY_KIND_RUNTIME'),
  callTable('CUPTI_ACTIVITY_KIND_DRIVER'),
  {
    name: 'NVTX_EVENTS',
    integers: ['eventType', 'textId'],
    eventOf({ process, thread, eventType, durationNs, textId = null }, text, { database }) {
      const ph = NVTX_PHASES[eventType ?? 59];
      // A range that is still open when its process exits is written with no length, and on another clock.
      if (ph !== 'i' && durationNs === 0) return undefined;
      return (
        ph && { ph, ...rangeOf(text ?? database.stringOf(textId) ?? 'NVTX range'), pid: process, tid: thread }
      );
    },
  },
];
