import type * as vscode from 'vscode';
import * as z from 'zod/mini';
import type { Address } from '../core/protocol/panel';
import { isSecretVariable } from '../core/result/secrets';
import { itemsOf, partsOf } from '../core/sweep/pointValues';
import { keyOf } from './documents';

const KEY = 'typedAxes';
const MAX_REMEMBERED = 100;
const MAX_LENGTH = 4000;

/** Oldest first. */
const storedSchema = z.array(z.object({ kernels: z.string(), assignments: z.array(z.string()) }));

const kernelsKey = (addresses: readonly Address[]): string => addresses.map(keyOf).sort().join();

export function hasSecret(assignment: string): boolean {
  const [name, text] = partsOf(assignment);
  return (itemsOf(text) ?? [text]).some((item) => isSecretVariable(name, item));
}

/** The axes that were last typed for a kernel, or for a set of kernels. The workspace remembers them. */
export class TypedAxes {
  constructor(private readonly state: vscode.Memento) {}

  of(addresses: readonly Address[]): string[] {
    return this.stored().find(({ kernels }) => kernels === kernelsKey(addresses))?.assignments ?? [];
  }

  async remember(addresses: readonly Address[], typed: readonly string[]): Promise<void> {
    const added = { kernels: kernelsKey(addresses), assignments: typed.filter((each) => !hasSecret(each)) };
    if (JSON.stringify(added).length > MAX_LENGTH) return;
    const others = this.stored().filter(({ kernels }) => kernels !== added.kernels);
    await this.state.update(KEY, [...others, added].slice(-MAX_REMEMBERED));
  }

  private stored(): z.infer<typeof storedSchema> {
    return storedSchema.safeParse(this.state.get(KEY)).data ?? [];
  }
}
