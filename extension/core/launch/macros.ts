import type { Case } from './annotation';
import { mapAll } from '../expression/errors';
import type { Evaluator } from './evaluator';
import { DEFINE } from './names';

/** The text of each `define.NAME`. */
export function macrosOf({ definitions }: Case, evaluator: Evaluator): Map<string, string> {
  const defined = [...definitions.values()].filter(({ name }) => name.startsWith(DEFINE));
  return new Map(
    mapAll(defined, ({ name, value: node }) => {
      const value = evaluator.variable(name) ?? evaluator.evaluate(node);
      // Booleans become 0 or 1 for the sake of `#if` in older code, and a negative value needs brackets.
      const text =
        value.kind === 'boolean'
          ? String(Number(value.value))
          : evaluator.toSource(value).replace(/^-.*/, '($&)');
      return [name.slice(DEFINE.length), text] as const;
    }),
  );
}
