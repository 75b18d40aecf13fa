// Constant data draws less power than real data, so that a GPU at its power limit runs faster on it.
import { isFloat } from '../compile/scalars';
import type { Allocation } from '../launch/plan';
import type { Warning } from './result';
import { warnings } from './warnings';

/**
 * A smaller input is only a parameter, and too small to load the GPU. The Python runner has the same limit.
 */
const LEAST_BYTES = 1 << 18;

/** The name of the largest floating-point input, if it has one value throughout. */
export function constantInputOf(inputs: readonly Allocation[]): string | undefined {
  const [largest] = inputs
    .filter(({ scalar }) => scalar && isFloat(scalar))
    .sort((a, b) => b.sizeBytes - a.sizeBytes);
  if (!largest || largest.sizeBytes < LEAST_BYTES) return undefined;
  const { name, fill } = largest;
  const isConstant =
    fill.kind === 'zeros' ||
    (fill.kind === 'generated' && fill.runs.every(({ pattern }) => pattern === 'constant'));
  return isConstant ? name : undefined;
}

export function constantInputWarnings(name: string | undefined): Warning[] {
  return warnings([
    name !== undefined,
    'constant-input',
    `\`${name ?? ''}\` has one value throughout. Constant data draws less power, so real data may take longer.`,
    'Fill it with random values.',
  ]);
}
