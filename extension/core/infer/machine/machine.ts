// The state of one evaluation. The host and thread interpreters each decide how to treat unknown values.
import type { Entity, Module } from '../parsing/module';
import type { Syntax } from '../parsing/syntax';
import type { Place } from './objects';
import { Scope } from './scope';
import type { Term } from './terms';
import type { Callable, Cell, Cells, Pointer, Value } from './values';

/** The deepest nesting of calls, and of templates inside templates. */
export const MAX_DEPTH = 40;

export class OutOfSteps extends Error {}
/** Thrown when the interpreted program exits. */
export class Exit extends Error {}

/** How a statement ends, if not by reaching its end. */
export type Jump = 'break' | 'continue' | { readonly returned: Value } | undefined;

export interface Branch {
  readonly node: Syntax | undefined;
  readonly run: () => Jump;
}

export abstract class Machine {
  /** Such as `threadIdx`. */
  readonly builtIns = new Map<string, Cell>();
  steps = 0;
  depth = 0;
  /** The steps of the iterations that were skipped. */
  skippedSteps = 0;
  /** Whether a struct in a buffer is remembered field by field. */
  abstract readonly keepsStructs: boolean;
  /** A loop with no more iterations left than this is run through. */
  abstract readonly shortLoop: number;
  private journal: Map<Cell, Value> | undefined;
  private readonly globals = new Map<string, Scope>();

  constructor(
    readonly modules: readonly Module[],
    public maxSteps: number,
  ) {}

  step(): void {
    if (++this.steps > this.maxSteps) throw new OutOfSteps();
  }

  deeper<Outcome>(action: () => Outcome): Outcome {
    this.step();
    this.depth++;
    try {
      return action();
    } finally {
      this.depth--;
    }
  }

  globalsOf(module: Module, namespaces: readonly string[] = []): Scope {
    const key = [module.path, ...namespaces].join('::');
    const scope = this.globals.get(key) ?? new Scope(module, undefined, undefined, new Map(), namespaces);
    this.globals.set(key, scope);
    return scope;
  }

  /** Where the names in a declaration are looked up. */
  homeOf({ module, owner, declaration }: Entity): Scope {
    return this.globalsOf(module, (owner?.declaration ?? declaration).namespaces);
  }

  write(cell: Cell, value: Value): void {
    if (this.journal && !this.journal.has(cell)) this.journal.set(cell, cell.value);
    cell.value = value;
  }

  /** Runs the action. Returns its outcome, and the earlier value of each cell that it wrote. */
  watching<Outcome>(action: () => Outcome): [Outcome, Map<Cell, Value>] {
    const [outer, own] = [this.journal, new Map<Cell, Value>()];
    this.journal = own;
    try {
      return [action(), own];
    } finally {
      this.journal = outer;
      for (const [cell, value] of own) if (outer && !outer.has(cell)) outer.set(cell, value);
    }
  }

  /** Runs one side of an `if`, or both. */
  abstract branch(condition: Value, whenTrue: Branch, whenFalse: Branch, node: Syntax): Jump;
  /** The index of the label to start at. */
  abstract select(
    value: Value,
    labels: readonly { value: Value | undefined; nodes: readonly Syntax[] }[],
    node: Syntax,
  ): number | undefined;
  abstract load(pointer: Pointer): Value;
  abstract store(pointer: Pointer, value: Value): void;
  /** Calls a function that the program does not define. */
  abstract callLibrary(callee: Callable, args: readonly Value[], node: Syntax): Value;
  /** Gives a value its variable's name. */
  abstract named(cell: Cell, value: Value, node: Syntax, isConstant: boolean): Value;

  /** Whether the code may lead to a launch of the kernel. If so, each iteration of a loop matters. */
  abstract leadsToKernel(node: Syntax | undefined): boolean;
  abstract inCall(body: Syntax, args: readonly Value[], run: () => Value): Value;
  abstract inLoop(node: Syntax, run: () => Jump): Jump;
  /** A global's value before anything has run. `cell` holds the value of its initialiser. */
  abstract initial(entity: Entity, cell: Cell): Value;
  /** `isIrregular` for a loop whose count could not be worked out ahead. */
  abstract noteLoopCondition(condition: Value, isIrregular: boolean): void;

  launch?(kernel: Callable, configuration: readonly Value[], args: readonly Value[], node: Syntax): void;
  /** Returns a function that tells whether the iteration starting now found nothing new. */
  watchIteration?(): () => boolean;
  noteCall?(places: readonly (Place | undefined)[], node: Syntax): void;
  noteComparison?(term: Term): void;
  noteIndex?(array: Cells, index: Term): void;
  noteNull?(): void;
  /** A field of the struct that `whole` points at is named. */
  noteMember?(whole: Pointer): void;
  /** Called when the threads of a block share memory. */
  noteCooperation?(): void;
}
