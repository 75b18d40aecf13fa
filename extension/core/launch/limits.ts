import type { Span } from '../source/tokens';
import { AnnotationError } from '../expression/errors';
import type { Content, Value } from './values';

export const MAX_STATEMENTS = 1000;
export const MAX_STATEMENT_TOKENS = 4000;
/** The longest chain of names that each refer to the next. */
export const MAX_DEFINITION_DEPTH = 100;
/** The longest chain of operations that each take the result of the next, through any number of names. */
export const MAX_OPERATION_DEPTH = 400;
/** The largest value, in items and characters. Each name that uses another twice doubles the size. */
export const MAX_VALUE_SIZE = 100_000;
export const MAX_AXES = 100;

export function tooManyStatements(span: Span): AnnotationError {
  return new AnnotationError(`An annotation may have ${MAX_STATEMENTS} statements at most.`, span);
}

export function tooDeep(span: Span): AnnotationError {
  return new AnnotationError(`A value may take ${MAX_OPERATION_DEPTH} operations in a row at most.`, span);
}

interface Extent {
  readonly size: number;
  readonly depth: number;
}

/** Caches the extents of lists. Lists share their items, so walking each anew could take exponential time. */
const extents = new WeakMap<readonly Value[], Extent>();

function extentOf(value: Content): Extent {
  if (value.kind === 'pointer') return { size: 1 + value.steps.length, depth: value.steps.length };
  if (value.kind !== 'list') return { size: 'text' in value ? 1 + value.text.length : 1, depth: 0 };
  const extent =
    extents.get(value.items) ??
    value.items
      .map(extentOf)
      .reduce((sum, { size, depth }) => ({ size: sum.size + size, depth: Math.max(sum.depth, depth + 1) }), {
        size: 1,
        depth: 1,
      });
  extents.set(value.items, extent);
  return extent;
}

export function requireBounded(value: Content, span: Span): void {
  const { size, depth } = extentOf(value);
  if (depth > MAX_OPERATION_DEPTH) throw tooDeep(span);
  if (size > MAX_VALUE_SIZE)
    throw new AnnotationError(`A value may have ${MAX_VALUE_SIZE} items or characters at most.`, span);
}
