// Pairs the results of two documents that belong to the same kernel.
import { groupBy } from '../aggregation';
import type { Result } from '../result/result';

export type Pair = { older: Result; newer: Result | undefined } | { older: undefined; newer: Result };

/**
 * Returns pairs in the order of the older results, followed by new results. Overloads pair in source order.
 */
export function pairResults(olders: readonly Result[], newers: readonly Result[]): Pair[] {
  const partners = new Map<Result, Result>();
  const taken = new Set<Result>();
  const deepest = newers.reduce((most, { file }) => Math.max(most, file.split('/').length), 1);
  // Paths from two checkouts differ in their first folders, and different files of the same name in their
  // last. So the paths that share the longest ending are paired first.
  for (let depth = deepest; depth > 0; depth--) {
    const keyOf = ({ kernel, case: name, point, file }: Result): string =>
      JSON.stringify([kernel, name, point?.at, file.split('/').slice(-depth)]);
    const free = groupBy(newers.filter((newer) => !taken.has(newer)).reverse(), keyOf);
    for (const older of olders) {
      const newer = partners.has(older) ? undefined : free.get(keyOf(older))?.pop();
      if (!newer) continue;
      partners.set(older, newer);
      taken.add(newer);
    }
  }
  return [
    ...olders.map((older) => ({ older, newer: partners.get(older) })),
    ...newers.filter((newer) => !taken.has(newer)).map((newer) => ({ older: undefined, newer })),
  ];
}
