import type { Limits } from '../../gpu/gpu';
import type { Entity, Module } from '../parsing/module';
import type { Syntax } from '../parsing/syntax';
import type { Term } from '../machine/terms';
import { describe } from '../machine/types';
import type { Buffer, Contents, Value } from '../machine/values';
import type { Decision } from './choices';

export interface Goal {
  readonly kernel: Entity;
  readonly modules: readonly Module[];
  /** The kernel's name, and those of the functions that may lead to it. */
  readonly leads: ReadonlySet<string>;
  readonly limits: Limits | undefined;
  /** The template arguments of the only instance that is wanted, angles included. */
  readonly instance?: string | undefined;
}

/** A launch of the kernel that a run of the host code reached. */
export interface Site {
  readonly node: Syntax | undefined;
  readonly templateArguments: readonly (Value | undefined)[];
  readonly grid: readonly Term[] | undefined;
  readonly block: readonly Term[] | undefined;
  readonly sharedBytes: Term | undefined;
  readonly cluster?: readonly Term[] | undefined;
  readonly isCooperative?: boolean | undefined;
  readonly args: readonly Value[];
  readonly contents: ReadonlyMap<Buffer, Contents>;
  /** What was copied to `__constant__` and `__device__` variables. */
  readonly symbols: ReadonlyMap<string, Value>;
  /** The conditions on the way to the launch. `forcedAt` is set if the run overrode the condition. */
  readonly decisions: readonly (Decision & { readonly forcedAt?: Syntax | undefined })[];
}

export function buffersIn(value: Value): Buffer[] {
  if (value.kind === 'struct') return [...value.fields.values()].flatMap((cell) => buffersIn(cell.value));
  return value.kind === 'pointer' ? [value.buffer] : [];
}

/** A text that identifies a site. Two sites with the same text are the same launch. */
export function describeSite({ grid = [], block = [], args, templateArguments, decisions }: Site): string {
  const values = [...grid, ...block, ...args, ...templateArguments].map((value) => value && describe(value));
  return [...values, decisions.some(({ forcedAt }) => forcedAt)].join();
}
