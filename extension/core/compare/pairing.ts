// Says which result of one document is of the same kernel as one of another.
import { groupBy } from '../aggregation';
import type { Result } from '../result/result';

export type Pair = { older: Result; newer: Result | undefined } | { older: undefined; newer: Result };

const identityOf = ({ kernel, case: name, point, file }: Result): string =>
  JSON.stringify([kernel, name, point?.at, file.split('/').at(-1)]);

/** Two checkouts differ in the first folders of a path, and two namesakes in the last. */
function sharedFolders(a: string, b: string): number {
  const [ours, theirs] = [a.split('/').reverse(), b.split('/').reverse()];
  const differing = ours.findIndex((part, i) => part !== theirs[i]);
  return differing < 0 ? ours.length : differing;
}

/** In the order of the older results, and then those that are new. Overloads pair in their file's order. */
export function pairResults(olders: readonly Result[], newers: readonly Result[]): Pair[] {
  const byIdentity = groupBy(newers, identityOf);
  const candidates = olders
    .flatMap((older) =>
      (byIdentity.get(identityOf(older)) ?? []).map((newer) => ({
        older,
        newer,
        shared: sharedFolders(older.file, newer.file),
      })),
    )
    .sort((a, b) => b.shared - a.shared);
  const partners = new Map<Result, Result>();
  const taken = new Set<Result>();
  for (const { older, newer } of candidates) {
    if (partners.has(older) || taken.has(newer)) continue;
    partners.set(older, newer);
    taken.add(newer);
  }
  return [
    ...olders.map((older) => ({ older, newer: partners.get(older) })),
    ...newers.filter((newer) => !taken.has(newer)).map((newer) => ({ older: undefined, newer })),
  ];
}
