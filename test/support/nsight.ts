import { Database } from 'node-sqlite3-wasm';

export type Tables = Record<string, readonly object[]>;

const STRING_COLUMNS = ['demangledName', 'nameId', 'textId'];

/** The top bits name the machine, and put the id past what a double holds. */
export const globalId = (process: number, thread = 0): bigint =>
  (1n << 56n) | (BigInt(process) << 24n) | BigInt(thread);

/** Writes an export of Nsight Systems. Names are given as text, and go into `StringIds`. */
export function writeExport(path: string, tables: Tables): string {
  const database = new Database(path);
  database.exec('BEGIN; CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT)');
  const idOf = (text: string) =>
    database.run('INSERT INTO StringIds (value) VALUES (?)', text).lastInsertRowid;
  for (const [table, rows] of Object.entries(tables)) {
    const columns = [...new Set(rows.flatMap(Object.keys))];
    database.exec(`CREATE TABLE ${table} (${columns.map((column) => `"${column}"`).join()})`);
    for (const row of rows as Record<string, never>[]) {
      const values = columns.map((column) =>
        STRING_COLUMNS.includes(column) && row[column] ? idOf(row[column]) : (row[column] ?? null),
      );
      database.run(`INSERT INTO ${table} VALUES (${columns.map(() => '?').join()})`, values);
    }
  }
  database.exec('COMMIT');
  database.close();
  return path;
}
