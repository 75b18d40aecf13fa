import { sum } from '../../../core/aggregation';
import { Failure } from '../../../core/result/failure';
import { formatCount } from '../../../core/result/format';
import { MAX_EVENTS, pastLimit } from '../../../core/trace/limits';
import type { Trace } from '../../../core/trace/model';
import { TraceReader } from '../../../core/trace/reading/reader';
import { cutText } from '../../../core/trace/viewing/labels';
import type { Cache } from '../../store/cache';
import { currentStamp } from '../fileStamp';
import type { TraceSource } from '../traceSource';
import { NsightDatabase } from './database';
import { batchAfter } from './eventText';
import { EVENT_TABLES, WHOLE_GRAPHS, type EventTable } from './tables';
import { NsightTracks } from './tracks';

/** Where a batch of rows starts in the text that the reader was given. */
interface Batch {
  readonly offset: number;
  readonly table: EventTable;
  readonly afterRowId: number;
}

const STRING_COLUMNS = ['nameId', 'textId', 'jsonTextId', 'demangledName', 'shortName', 'mangledName'];
const MAX_ARGUMENT_CHARACTERS = 20_000;
const CHANGED: [string, string][] = [['args', '(the file has changed since it was opened)']];

const NOT_AN_EXPORT = new Failure(
  'input',
  'This SQLite database is not an export of Nsight Systems.',
  "If it is ROCm's, export it as Chrome JSON first.",
);

const wholeGraphsWarning = (count: number): string =>
  `${formatCount(count)} of the kernels shown ${count === 1 ? 'is a whole CUDA graph' : 'are whole CUDA graphs'}, so any idle time inside them counts as busy. Record with \`--cuda-graph-trace=node\` to see their kernels.`;

const INCOMPLETE_WARNING =
  'Nsight Systems says that it may not have collected every CUDA event, so the GPU may look idler than it was.';

function mayLackEvents(database: NsightDatabase): boolean {
  const sql = `SELECT 1 FROM DIAGNOSTIC_EVENT WHERE text LIKE 'Not all CUDA events%' LIMIT 1`;
  return database.has('DIAGNOSTIC_EVENT', 'text') && database.all(sql).length > 0;
}

/** Nsight Systems' SQLite export. Its rows are read in batches, so the file is never in memory as a whole. */
export class NsightFile implements TraceSource {
  private batches: Batch[] = [];
  private tracks: NsightTracks | undefined;
  private stamp = '';

  constructor(
    private readonly path: string,
    private readonly cache: Cache,
  ) {}

  async read(onProgress?: (fraction: number) => void): Promise<Trace> {
    this.stamp = await currentStamp(this.path);
    return NsightDatabase.open(this.path, this.cache, (database) => this.readFrom(database, onProgress));
  }

  private readFrom(database: NsightDatabase, onProgress?: (fraction: number) => void): Trace {
    if (!database.has('StringIds', 'id', 'value')) throw NOT_AN_EXPORT;
    const tables = EVENT_TABLES.filter(({ name }) => database.has(name, 'start'));
    const counts = tables.map(
      ({ name }) => database.all<{ count: number }>(`SELECT count(*) AS count FROM ${name}`)[0]?.count ?? 0,
    );
    const rowCount = sum(counts);
    if (rowCount > MAX_EVENTS) throw pastLimit(`over ${MAX_EVENTS} events`);

    const [reader, tracks] = [new TraceReader(), new NsightTracks(database)];
    let [offset, doneCount] = [0, 0];
    const push = (text: string): void => {
      const bytes = Buffer.from(text);
      reader.push(bytes);
      offset += bytes.length;
    };
    this.batches = [];
    push(`${JSON.stringify(tracks.header()).slice(0, -1)},"traceEvents":[`);
    for (const table of tables) {
      for (let afterRowId: number | undefined = -Infinity; afterRowId !== undefined;) {
        const rows = batchAfter(table, afterRowId, { database, tracks });
        this.batches.push({ offset, table, afterRowId });
        push(rows.map(({ json }) => json).join(''));
        onProgress?.((doneCount += rows.length) / Math.max(rowCount, 1));
        afterRowId = rows.at(-1)?.rowId;
      }
    }
    push(`${JSON.stringify(tracks.namingEvents()).slice(1)}}`);

    const trace = reader.finish();
    const graphCount = counts[tables.findIndex(({ name }) => name === WHOLE_GRAPHS)] ?? 0;
    const warnings = [
      ...trace.warnings,
      ...(graphCount > 0 ? [wholeGraphsWarning(graphCount)] : []),
      ...(mayLackEvents(database) ? [INCOMPLETE_WARNING] : []),
    ];
    this.tracks = tracks;
    return { ...trace, events: rowCount, warnings };
  }

  /** Makes the batch's text again to find the event's row, and gives that row's columns. */
  async argumentsAt(offset: number): Promise<[string, string][]> {
    const { tracks } = this;
    const batch = this.batches.findLast((each) => each.offset <= offset);
    if (!batch || !tracks || (await currentStamp(this.path)) !== this.stamp) return CHANGED;
    return NsightDatabase.open(this.path, this.cache, (database) => {
      let reached = batch.offset;
      const found = batchAfter(batch.table, batch.afterRowId, { database, tracks }).find(
        ({ json }) => (reached += Buffer.byteLength(json)) > offset,
      );
      const sql = `SELECT * FROM ${batch.table.name} WHERE rowid = ?`;
      const [row = {}] = database.all<Record<string, unknown>>(sql, found?.rowId ?? 0);
      return Object.entries(row).flatMap(([column, value]): [string, string][] => {
        if (typeof value !== 'number' && typeof value !== 'string' && typeof value !== 'bigint') return [];
        const isId = STRING_COLUMNS.includes(column) && typeof value === 'number';
        const text = (isId ? database.stringOf(value) : undefined) ?? String(value);
        return [[column, cutText(text, MAX_ARGUMENT_CHARACTERS)]];
      });
    });
  }
}
