// Turns a table's rows into Chrome's JSON, a batch at a time, so that one reader serves every format.
import { processIn, threadIn } from './database';
import type { Context, EventTable, Row, UntimedEvent } from './tables';

const BATCH_ROWS = 2000;

/** The JSON of one row's events, each followed by a comma. It is empty for a row that is no event. */
export interface RowText {
  readonly rowId: number;
  readonly json: string;
}

interface Fields {
  readonly rowId: number;
  /** A time since 1970 does not fit a double. */
  readonly startNs: number | bigint;
  readonly durationNs: number | null;
  readonly text: string | null;
}

function microseconds(ns: number | bigint): string {
  if (typeof ns === 'number') return (ns / 1000).toFixed(3);
  return String(ns).replace(/\d{3}$/, '.$&');
}

function jsonOf(event: UntimedEvent, { rowId, startNs, durationNs }: Fields): string {
  const timed = (own: object, ns: number | bigint, more = ''): string =>
    `{"ts":${microseconds(ns)},${more}${JSON.stringify(own).slice(1)},`;
  if (event.ph === 'i') return timed(event, startNs);
  if (event.ph === 'X') {
    return durationNs === null
      ? timed({ ...event, ph: 'B' }, startNs)
      : timed(event, startNs, `"dur":${microseconds(durationNs)},`);
  }
  const begin = timed({ ...event, id: rowId }, startNs);
  if (durationNs === null) return begin;
  return begin + timed({ ...event, id: rowId, ph: 'e' }, BigInt(startNs) + BigInt(durationNs));
}

function queryOf({ name, integers }: EventTable, { database }: Context): string {
  const globalId = `ifnull(${database.integer(name, database.has(name, 'globalTid') ? 'globalTid' : 'globalPid')}, 0)`;
  const [start, end] = [database.integer(name, 'start'), database.integer(name, 'end')];
  // Every number but the start is read as a double, which cannot become a bigint.
  const numbers = integers.map((column) => `${database.integer(name, column)} + 0.0 AS ${column}`);
  return `SELECT rowid AS rowId, ${start} AS startNs, round(${end} - ${start}) AS durationNs,
    ${processIn(globalId)} AS process, ${threadIn(globalId)} AS thread, ${database.text(name, 'text')} AS text,
    ${numbers.join()} FROM ${name} WHERE rowid > ? AND start IS NOT NULL ORDER BY rowid LIMIT ${BATCH_ROWS}`;
}

/** The rows that follow `afterRowId`. There are none at the table's end. */
export function batchAfter(table: EventTable, afterRowId: number, context: Context): RowText[] {
  return context.database.all<Fields>(queryOf(table, context), afterRowId).map((fields) => {
    const event = table.eventOf(fields as unknown as Row, fields.text, context);
    return { rowId: fields.rowId, json: event ? jsonOf(event, fields) : '' };
  });
}
