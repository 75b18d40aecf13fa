// Constant data draws less power than real data, so that a GPU at its power limit runs faster on it.
import { isFloat } from '../compile/scalars';
import type { Allocation } from '../launch/plan';
import type { Warning } from './result';
import { quoted, warnings } from './warnings';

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

const MAX_NAMED = 4;

/**
 * Warns that a Python call matched on trivial inputs. A module's weights and biases often start that way, and
 * the annotation does not show it.
 */
export function neutralInputWarnings(names: readonly string[]): Warning[] {
  const more = names.length > MAX_NAMED ? `, and ${names.length - MAX_NAMED} more` : '';
  return warnings([
    names.length,
    'neutral-input',
    `Code that ignores ${quoted(names.slice(0, MAX_NAMED))}${more} may match too, since the values are all 0, all 1, or 0, 1, 2 and so on.`,
    'Use random values, also for weights and biases, and `randperm` for a table of indices.',
  ]);
}
