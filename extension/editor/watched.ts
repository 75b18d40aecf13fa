import * as vscode from 'vscode';
import * as z from 'zod/mini';
import { addressSchema, type Address } from '../core/protocol/panel';
import { keyOf } from './documents';

const KEY = 'benchmarkOnSave';

/** The kernels that are benchmarked on save. The workspace remembers them. */
export class Watched implements vscode.Disposable {
  private readonly addresses: Map<string, Address>;
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;

  constructor(private readonly state: vscode.Memento) {
    const stored = z.array(addressSchema).safeParse(state.get(KEY)).data ?? [];
    this.addresses = new Map(stored.map((address) => [keyOf(address), address]));
  }

  has(address: Address): boolean {
    return this.addresses.has(keyOf(address));
  }

  all(): Address[] {
    return [...this.addresses.values()];
  }

  async toggle(address: Address): Promise<void> {
    if (!this.addresses.delete(keyOf(address))) this.addresses.set(keyOf(address), address);
    this.changed.fire();
    await this.state.update(KEY, this.all());
  }

  dispose(): void {
    this.changed.dispose();
  }
}
