type Numbers = Float64Array | Uint32Array | Int32Array | Uint8Array;
type Types = Record<string, new (length: number) => Numbers>;
type ColumnsOf<Of extends Types> = { readonly [Name in keyof Of]: InstanceType<Of[Name]> };

/** Typed arrays of one length, which grow together. */
export class Table<Of extends Types> {
  length = 0;
  /** They are longer than the table, and are replaced when it grows. */
  columns: ColumnsOf<Of>;
  private lastView: { length: number; columns: ColumnsOf<Of> } | undefined;

  /** Rows that are never used cost no memory, because the system maps a page when it is first written. */
  constructor(
    private readonly types: Of,
    private capacity: number,
  ) {
    this.columns = this.map((name) => new types[name]!(capacity));
  }

  /** Gives the new row's index. Take `columns` only after this. */
  addRow(): number {
    if (this.length === this.capacity) this.grow();
    return this.length++;
  }

  /** The rows that were added. They share the table's memory. */
  view(): ColumnsOf<Of> {
    const { length } = this;
    if (this.lastView?.length !== length)
      this.lastView = { length, columns: this.map((name) => this.columns[name]!.subarray(0, length)) };
    return this.lastView.columns;
  }

  private grow(): void {
    this.capacity = Math.ceil(1.5 * this.capacity) + 8;
    this.columns = this.map((name) => {
      const grown = new this.types[name]!(this.capacity);
      grown.set(this.columns[name]!);
      return grown;
    });
  }

  private map(make: (name: string) => Numbers): ColumnsOf<Of> {
    const columns: Record<string, Numbers> = {};
    for (const name in this.types) columns[name] = make(name);
    return columns as ColumnsOf<Of>;
  }
}
