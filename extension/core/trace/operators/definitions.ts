// The operators that have a formula. Only these names can reach a generated benchmark.
import { ATTENTION } from './formulas/attention';
import { ELEMENTWISE } from './formulas/elementwise';
import { INDEXING } from './formulas/indexing';
import { LISTS } from './formulas/lists';
import { PRODUCTS } from './formulas/products';
import { REDUCTIONS } from './formulas/reductions';
import { WINDOWS } from './formulas/windows';
import type { Input } from './inputs';
import { parametersFor, type Definition } from './operatorCall';

export const NAMESPACE = 'aten::';

const DEFINITIONS = new Map<string, Definition>();
for (const family of [PRODUCTS, WINDOWS, ATTENTION, ELEMENTWISE, REDUCTIONS, INDEXING, LISTS])
  for (const [names, definition] of family)
    for (const name of names.split(' ')) DEFINITIONS.set(name, definition);

export function definitionOf(fullName: string): Definition | undefined {
  return fullName.startsWith(NAMESPACE) ? DEFINITIONS.get(fullName.slice(NAMESPACE.length)) : undefined;
}

/** Leaves out the `out` tensors, so that a compiled call of an operator looks like an eager one. */
export function withoutResults(fullName: string, inputs: readonly Input[]): readonly Input[] {
  const definition = definitionOf(fullName);
  return inputs.slice(0, definition && parametersFor(definition, inputs)?.length);
}
