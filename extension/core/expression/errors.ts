import type { Span } from '../source/tokens';

/** Something wrong with an annotation, at the text that causes it. */
export class AnnotationError extends Error {
  readonly span: Span;

  constructor(message: string, { start, end }: Span) {
    super(message);
    this.span = { start, end };
  }
}

/** Thrown when evaluating needs an answer that the compiler has not given yet. */
export class Pending extends Error {}

/** Like `map`, but goes on past a pending item, so that one compile can answer them all. */
export function mapAll<Item, Value>(
  items: readonly Item[],
  evaluate: (item: Item, index: number) => Value,
): Value[] {
  const values: Value[] = [];
  for (const [index, item] of items.entries()) {
    try {
      values.push(evaluate(item, index));
    } catch (error) {
      if (!(error instanceof Pending)) throw error;
    }
  }
  if (values.length < items.length) throw new Pending();
  return values;
}

/** `mapAll` for steps that give different types. */
export function all<Values extends unknown[]>(
  ...steps: { [Index in keyof Values]: () => Values[Index] }
): Values {
  return mapAll<() => unknown, unknown>(steps, (step) => step()) as Values;
}
