// Reads the tables of Nsight Systems' SQLite export, whose columns differ between versions.
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { Database, SQLite3Error, type Statement } from 'node-sqlite3-wasm';
import { Failure } from '../../../core/result/failure';
import type { Cache } from '../../store/cache';

export class NsightDatabase {
  private readonly columns = new Map<string, Set<string>>();
  private readonly strings = new Map<number, string>();
  private readonly statements = new Map<string, Statement>();

  private constructor(private readonly database: Database) {}

  /**
   * The library locks a database by making a folder beside it, so it gets a link in the cache. The file's own
   * folder may be read-only, and other readers must not be locked out.
   */
  static open<Value>(path: string, cache: Cache, use: (database: NsightDatabase) => Value): Promise<Value> {
    return cache.withScratch((scratch) => {
      // Windows lets only administrators make links.
      const link = process.platform === 'win32' ? path : join(scratch, 'export.sqlite');
      if (link !== path) symlinkSync(path, link);
      let opened: NsightDatabase | undefined;
      try {
        opened = new NsightDatabase(new Database(link, { readOnly: true }));
        // The lock is then taken once, and not for each query.
        opened.database.exec('PRAGMA trusted_schema = OFF; BEGIN');
        return use(opened);
      } catch (error) {
        if (!(error instanceof SQLite3Error)) throw error;
        throw new Failure(
          'input',
          `The SQLite file cannot be read (${error.message.replace(link, path)}).`,
          'Wait for the export to finish, or export the report again.',
        );
      } finally {
        opened?.close();
      }
    });
  }

  private close(): void {
    for (const statement of this.statements.values()) {
      try {
        statement.finalize();
      } catch {
        // It repeats the error of the statement's last run, which has been reported.
      }
    }
    this.database.close();
  }

  /** `sql` must give the columns of `Row`. */
  all<Row>(sql: string, ...values: (string | number)[]): Row[] {
    const statement = this.statements.get(sql) ?? this.database.prepare(sql);
    this.statements.set(sql, statement);
    return statement.all(values) as Row[];
  }

  /** A view does not count as a table, since it could run for ever. */
  has(table: string, ...columns: string[]): boolean {
    let known = this.columns.get(table);
    if (!known) {
      const sql = `SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name = ?`;
      known = new Set(this.all<{ name: string }>(sql, table).map(({ name }) => name));
      this.columns.set(table, known);
    }
    return columns.every((column) => known.has(column));
  }

  /** A column as a whole number in SQL, or else null. */
  integer(table: string, column: string): string {
    return this.has(table, column) ? `CAST("${column}" AS INTEGER)` : 'NULL';
  }

  text(table: string, column: string): string {
    return this.has(table, column) ? `CAST("${column}" AS TEXT)` : 'NULL';
  }

  /** Names are stored once, and other tables have their ids. */
  stringOf(id: number | null): string | undefined {
    if (id === null || !this.has('StringIds', 'id', 'value')) return undefined;
    let value = this.strings.get(id);
    if (value === undefined) {
      const sql = 'SELECT CAST(value AS TEXT) AS value FROM StringIds WHERE id = ?';
      value = this.all<{ value: string | null }>(sql, id)[0]?.value ?? '';
      this.strings.set(id, value);
    }
    return value || undefined;
  }
}

/** A global id has the process in its bits 24 to 47, and the thread below them. */
export const processIn = (globalId: string): string => `(${globalId} >> 24 & 0xFFFFFF)`;
export const threadIn = (globalId: string): string => `(${globalId} & 0xFFFFFF)`;
