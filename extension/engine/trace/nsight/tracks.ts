// Names the processes, threads, GPUs and streams of an export, in the words of a Chrome trace.
import { processIn, threadIn, type NsightDatabase } from './database';

interface Stream {
  readonly gpu: number;
  readonly stream: number;
  readonly process: number;
  readonly pid: string;
  readonly tid: string;
}

const metadata = (name: string, place: object, args: object): object => ({ ph: 'M', name, ...place, args });

export class NsightTracks {
  /** By process and device. Each process numbers the GPUs that it sees from 0. */
  private readonly gpuIds = new Map<string, number>();
  private readonly streams = new Map<string, Stream>();
  private readonly processNumbers = new Map<number, number>();

  constructor(private readonly database: NsightDatabase) {
    if (!database.has('TARGET_INFO_CUDA_DEVICE', 'pid', 'cudaId', 'gpuId')) return;
    const sql = `SELECT pid || ' ' || cudaId AS own, gpuId FROM TARGET_INFO_CUDA_DEVICE WHERE typeof(gpuId) = 'integer'`;
    for (const { own, gpuId } of database.all<{ own: string; gpuId: number }>(sql))
      this.gpuIds.set(own, gpuId);
  }

  /** Without the table of GPUs, two processes' device 0 may be two GPUs, so they are kept apart. */
  streamOf(process: number, device: number, stream: number): Pick<Stream, 'pid' | 'tid'> {
    const key = `${process} ${device} ${stream}`;
    let found = this.streams.get(key);
    if (!found) {
      const gpu = this.gpuIds.get(`${process} ${device}`);
      const pid = gpu === undefined ? `GPU ${device} of process ${process}` : `GPU ${gpu}`;
      found = { gpu: gpu ?? device, stream, process, pid, tid: `stream ${stream} of process ${process}` };
      this.streams.set(key, found);
    }
    return found;
  }

  /** Each process counts its calls from 1, so the id also says which process it is. */
  correlationOf(process: number, id: number | null): number | undefined {
    if (!this.processNumbers.has(process)) this.processNumbers.set(process, this.processNumbers.size);
    return id ? (this.processNumbers.get(process) ?? 0) * 2 ** 32 + id : undefined;
  }

  /** The events that name the tracks. Call it after all the work, since a name says only what tells it apart. */
  namingEvents(): object[] {
    return [...this.streamNames(), ...this.processNames(), ...this.threadNames()];
  }

  private streamNames(): object[] {
    const [devicesOf, processesOf] = [new Map<number, Set<string>>(), new Map<string, Set<number>>()];
    for (const { gpu, pid, process } of this.streams.values()) {
      devicesOf.set(gpu, (devicesOf.get(gpu) ?? new Set<string>()).add(pid));
      processesOf.set(pid, (processesOf.get(pid) ?? new Set<number>()).add(process));
    }
    return [...this.streams.values()].flatMap(({ gpu, stream, pid, tid }) => [
      metadata('process_labels', { pid }, { labels: devicesOf.get(gpu)?.size === 1 ? `GPU ${gpu}` : pid }),
      metadata(
        'thread_name',
        { pid, tid },
        { name: processesOf.get(pid)?.size === 1 ? `stream ${stream}` : tid },
      ),
    ]);
  }

  private processNames(): object[] {
    const { database } = this;
    if (!database.has('PROCESSES', 'pid', 'name')) return [];
    return database
      .all<{ pid: number; name: string | null }>(
        'SELECT CAST(pid AS INTEGER) AS pid, CAST(name AS TEXT) AS name FROM PROCESSES',
      )
      .map(({ pid, name }) => metadata('process_name', { pid }, { name }));
  }

  /** A thread may have several names. The one of the highest priority comes last, and so is kept. */
  private threadNames(): object[] {
    const { database } = this;
    if (!database.has('ThreadNames', 'nameId', 'priority', 'globalTid')) return [];
    const sql = `SELECT ${processIn('globalTid')} AS pid, ${threadIn('globalTid')} AS tid,
      CAST(nameId AS INTEGER) AS nameId FROM ThreadNames ORDER BY priority`;
    return database.all<{ pid: number; tid: number; nameId: number }>(sql).map(({ nameId, ...place }) => {
      const name = database.stringOf(nameId);
      return metadata('thread_name', place, { name: name && `thread ${place.tid} (${name})` });
    });
  }

  /** The values that PyTorch writes beside its events. */
  header(): object {
    const { database } = this;
    const table = 'TARGET_INFO_GPU';
    const numbers = Object.entries({
      id: 'id',
      computeMajor: 'computeMajor',
      computeMinor: 'computeMinor',
      numSms: 'smCount',
      totalGlobalMem: 'totalMemory',
    }).map(([key, column]) => `CAST(${database.integer(table, column)} AS REAL) AS ${key}`);
    const hostName = `SELECT CAST(value AS TEXT) AS name FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'Hostname'`;
    return {
      deviceProperties: database.has(table, 'id', 'name')
        ? database.all(`SELECT CAST(name AS TEXT) AS name, ${numbers.join()} FROM ${table}`)
        : [],
      host_name: database.has('TARGET_INFO_SYSTEM_ENV', 'name', 'value')
        ? database.all<{ name: string }>(hostName)[0]?.name
        : undefined,
    };
  }
}
