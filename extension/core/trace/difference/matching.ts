// Decides which calls of the old trace and of the new one are the same work.
import { groupBy } from '../../aggregation';
import { shortName, type WorkClass } from '../kernelNames';
import type { CallGroup } from './callGroups';
import { otherSide, pairOf, SIDES, type Pair, type RowKind } from './difference';
import { fusionsAmong, isFused, withoutNumber } from './fusion';
import { outwardFrom, type Origin } from './origins';

export interface Match {
  readonly kind: Exclude<RowKind, 'idle' | 'other work'>;
  /** The name that the calls have in common. Absent for a fusion, and for the calls of one kernel. */
  readonly name?: string | undefined;
  /** The shapes of the operator of that name, if they are the same too. */
  readonly shapes?: string | undefined;
  readonly groups: readonly CallGroup[];
}

/** What two calls may have in common. */
type Feature = Pick<Match, 'name' | 'shapes'> & { readonly key: string };

/** Kernels of the other classes have too little in common to be compared by their class alone. */
const MATCHED_CLASSES: readonly WorkClass[] = ['matmul/conv', 'attention', 'communication'];

const kernelsOf = (groups: readonly CallGroup[]): Pair<Set<string>> =>
  pairOf((side) => new Set(groups.filter((group) => group.side === side).map(({ kernel }) => kernel)));

const hasBothSides = (groups: readonly CallGroup[]): boolean =>
  SIDES.every((side) => groups.some((group) => group.side === side));

function hasSameKernels(groups: readonly CallGroup[]): boolean {
  const kernels = kernelsOf(groups);
  return kernels.old.size === kernels.new.size && [...kernels.old].every((name) => kernels.new.has(name));
}

/**
 * Puts each group with the first of its features that a group of the other trace chose too. A group that is
 * alone with its choice moves on to its next feature.
 */
function joinByFeature(
  groups: readonly CallGroup[],
  featuresOf: (group: CallGroup) => Feature[],
): { feature: Feature; groups: CallGroup[] }[] {
  const all = groups.map((group) => ({ group, features: featuresOf(group) }));
  const offered = pairOf(
    (side) =>
      new Set(
        all.flatMap(({ group, features }) => (group.side === side ? features.map(({ key }) => key) : [])),
      ),
  );
  const open = new Set([...offered.old].filter((key) => offered.new.has(key)));
  for (;;) {
    const choices = all.flatMap(({ group, features }) => {
      const feature = features.find(({ key }) => open.has(key));
      return feature ? [{ group, feature }] : [];
    });
    const joined = Array.from(groupBy(choices, ({ feature }) => feature.key).values(), (same) => ({
      feature: same[0]!.feature,
      groups: same.map(({ group }) => group),
    }));
    const alone = joined.filter((each) => !hasBothSides(each.groups));
    if (alone.length === 0) return joined;
    for (const { feature } of alone) open.delete(feature.key);
  }
}

const named = (name: string): Feature => ({ key: name, name });
const shaped = ({ name, shapes, key }: Origin): Feature => ({ key, name, shapes });

/** The rules go from the strongest evidence to the weakest, and each sees only what the earlier ones left. */
export function matchCalls(all: readonly CallGroup[]): Match[] {
  const matches: Match[] = [];
  const left = new Set(all);
  const kernels = kernelsOf(all);
  const isOneSided = ({ side, kernel }: CallGroup): boolean => !kernels[otherSide(side)].has(kernel);
  const matched = new Set<CallGroup>();

  const take = (match: Match): void => {
    for (const group of match.groups) left.delete(group);
    // Such calls are left to the last rule, which gives each kernel its own row.
    if (hasSameKernels(match.groups)) return;
    matches.push(match);
    for (const group of match.groups) matched.add(group);
  };
  const join = (kind: Match['kind'], featuresOf: (group: CallGroup) => Feature[]): void => {
    for (const { feature, groups } of joinByFeature([...left], featuresOf))
      take({ kind, name: feature.name, shapes: feature.shapes, groups });
  };
  const operatorsOf = ({ kernel, origin }: CallGroup): Origin[] =>
    isFused(kernel) ? [] : outwardFrom(origin);

  // The same kernel from the same operator and shapes. A graph's replay has no operators to tell calls apart.
  const replayed = kernelsOf(all.filter(({ origin }) => !origin));
  for (const group of all) if (replayed[otherSide(group.side)].has(group.kernel)) left.delete(group);
  for (const ofKernel of groupBy(all, ({ kernel }) => kernel).values())
    for (const same of groupBy(ofKernel, ({ origin }) => origin?.key).values())
      if (hasBothSides(same)) for (const group of same) left.delete(group);

  // Each vendor has its own operator inside `aten::convolution`, so the enclosing operators count too.
  join('operator', (group) =>
    operatorsOf(group)
      .filter(({ shapes }) => shapes !== undefined)
      .map(shaped),
  );
  join('kernel', ({ kernel }) => (isFused(kernel) ? [named(withoutNumber(kernel))] : []));
  for (const groups of fusionsAmong([...left].filter((group) => !isFused(group.kernel) || isOneSided(group))))
    take({ kind: 'fusion', groups });
  join('operator', (group) => operatorsOf(group).map(({ name }) => named(name)));
  join('kernel', (group) => (isOneSided(group) ? [named(withoutNumber(shortName(group.kernel)))] : []));
  join('class', (group) =>
    isOneSided(group) && MATCHED_CLASSES.includes(group.class) ? [named(group.class)] : [],
  );

  const byKernel = groupBy(
    all.filter((group) => !matched.has(group)),
    ({ kernel }) => kernel,
  );
  return [...matches, ...Array.from(byKernel.values(), (groups): Match => ({ kind: 'kernel', groups }))];
}
