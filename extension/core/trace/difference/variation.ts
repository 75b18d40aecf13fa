import { squaredDeviations } from '../../aggregation';
import type { Pair, Variation } from './difference';

/** The 97.5% quantiles of Student's t for 1 to 10 degrees of freedom. */
const T_QUANTILES = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228];

/** Past the table, this approximation is within 0.5%. */
function tQuantile(freedom: number): number {
  const whole = Math.max(Math.floor(freedom + 1e-9), 1);
  return T_QUANTILES[whole - 1] ?? 1.96 + 2.6 / whole;
}

const variance = (values: readonly number[]): number => squaredDeviations(values) / (values.length - 1);

/** Welch's interval. A trace with one period is taken to vary as much as the other. */
function marginOf(lengthsUs: Pair<readonly number[]>): number | undefined {
  const [first, second] = [lengthsUs.old, lengthsUs.new].filter(({ length }) => length > 1);
  if (!first) return undefined;
  if (!second) return tQuantile(first.length - 1) * Math.sqrt(variance(first) * (1 + 1 / first.length));
  const [a, b] = [variance(first) / first.length, variance(second) / second.length];
  if (a + b === 0) return 0;
  const freedom = (a + b) ** 2 / (a ** 2 / (first.length - 1) + b ** 2 / (second.length - 1));
  return tQuantile(freedom) * Math.sqrt(a + b);
}

/** Whether the change in the mean length of a period is more than their variation would explain. */
export function variationOf(lengthsUs: Pair<readonly number[]>, changeUs: number): Variation {
  const marginUs = marginOf(lengthsUs);
  if (marginUs === undefined) return { verdict: 'unknown', marginUs };
  return { verdict: Math.abs(changeUs) > marginUs ? 'larger' : 'within', marginUs };
}
