// What a comparison of two traces finds. Every time and count is a mean over the periods that were compared.
import type { WorkClass } from '../kernelNames';

export const SIDES = ['old', 'new'] as const;
export type Side = (typeof SIDES)[number];
export type Pair<Value> = Readonly<Record<Side, Value>>;

export const pairOf = <Value>(valueOf: (side: Side) => Value): Pair<Value> => ({
  old: valueOf('old'),
  new: valueOf('new'),
});

export const otherSide = (side: Side): Side => (side === 'old' ? 'new' : 'old');

export interface Cost {
  /** In an operator's row these are the operator's calls, and elsewhere those of kernels, copies and memsets. */
  readonly calls: number;
  /** The time that counts towards the step. Each moment of a step counts for one row only. */
  readonly us: number;
  /** How long the calls ran, including the time in which they were hidden by other work. */
  readonly gpuUs: number;
}

export interface Change extends Pair<Cost> {
  readonly name: string;
  /** `new.us` less `old.us`. */
  readonly deltaUs: number;
}

/** The calls of one kernel from one operator with one set of shapes. Its name is the kernel's. */
export interface Part extends Change {
  readonly operator: string | undefined;
  readonly shapes: string | undefined;
}

/**
 * | Kind         | The row holds                                                          |
 * | ------------ | ---------------------------------------------------------------------- |
 * | `kernel`     | Calls of one kernel, or of kernels whose names differ only in details  |
 * | `operator`   | The kernels that an operator ran in one trace and not in the other     |
 * | `fusion`     | Kernels of `torch.compile`, and the operators that they replace        |
 * | `class`      | The kernels of a class that nothing else matched                       |
 * | `idle`       | The idle time of one cause                                             |
 * | `other work` | The time in which only work from outside the compared periods ran      |
 */
export type RowKind = 'kernel' | 'operator' | 'fusion' | 'class' | 'idle' | 'other work';

export interface Row extends Change {
  readonly kind: RowKind;
  /** Present if all the calls are of one kernel. */
  readonly fullName?: string | undefined;
  readonly class?: WorkClass | undefined;
  /** Each is present if all the calls have the same. */
  readonly operator?: string | undefined;
  readonly shapes?: string | undefined;
  /** Largest change first. They add up to a row of GPU work. */
  readonly parts: readonly Part[];
}

/** A period is a profiler step, one pass of work that repeats, or all from the first work to the last. */
export type Basis = 'step' | 'repeat' | 'whole';

export interface Compared {
  readonly device: string;
  /** The mean length of the periods. */
  readonly us: number;
  readonly periods: readonly { readonly label: string; readonly us: number }[];
}

export interface Variation {
  /** `unknown` if each trace has only one period. */
  readonly verdict: 'larger' | 'within' | 'unknown';
  /** Half the width of the change's 95% interval. */
  readonly marginUs: number | undefined;
}

export interface Difference extends Pair<Compared> {
  readonly basis: Basis;
  /** `new.us` less `old.us`. */
  readonly totalUs: number;
  readonly variation: Variation;
  /** `totalUs` in three parts. */
  readonly totals: Readonly<Record<'computeUs' | 'communicationUs' | 'idleUs', number>>;
  /** Largest change first, whatever its sign. They add up to `totalUs`. */
  readonly rows: readonly Row[];
  /** The change in idle time once more, by what the launching thread was doing. */
  readonly idleSources: readonly Change[];
  readonly notes: readonly string[];
}
