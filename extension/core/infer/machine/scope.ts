import type { Entity, Module } from '../parsing/module';
import type { Cell } from './values';

/** Names in a block, a call or a class. Types and functions are held in cells like any value. */
export class Scope {
  constructor(
    readonly module: Module,
    readonly parent?: Scope,
    /** The class whose members are looked up here. */
    readonly owner?: Entity,
    readonly cells = new Map<string, Cell>(),
    /** The enclosing namespaces, for a scope without a parent. */
    readonly namespaces: readonly string[] = [],
  ) {}

  inner(): Scope {
    return new Scope(this.module, this);
  }
}
