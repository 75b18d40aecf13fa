// Inductor names a kernel after the operators that it fused, as in `triton_poi_fused_add_gelu_3`.
import { groupBy } from '../../aggregation';
import type { CallGroup } from './callGroups';
import { otherSide, pairOf } from './difference';
import { outwardFrom } from './origins';

const FUSED = /^triton_[a-z]{3}_fused_(\w{1,500})$/;
/** No operator's name has more words than this. */
const MAX_OPERATOR_WORDS = 8;

export const isFused = (kernel: string): boolean => FUSED.test(kernel);

/** Inductor and XLA number their kernels, so one new kernel renames all the later ones. */
export const withoutNumber = (name: string): string => name.replace(/[_.]\d{1,9}$/, '');

const wordsOf = (name: string): string[] => name.split('_').filter(Boolean);

/** An operator's name as it would stand in a kernel's: `aten::add_` is `add`. */
const spelling = (operator: string): string => wordsOf(operator.split('::').at(-1)!).join('_');

/** The longest known name wins, so `gelu_backward` is not read as `gelu`. Any other word stands for itself. */
function fusedOperators(kernel: string, known: ReadonlySet<string>): string[] {
  const words = wordsOf(withoutNumber(FUSED.exec(kernel)?.[1] ?? ''));
  const found: string[] = [];
  for (let at = 0; at < words.length;) {
    let count = Math.min(MAX_OPERATOR_WORDS, words.length - at);
    while (count > 1 && !known.has(words.slice(at, at + count).join('_'))) count--;
    found.push(words.slice(at, (at += count)).join('_'));
  }
  return found;
}

/**
 * Joins fused kernels with the other trace's calls of the operators in their names. A name does not say which
 * call of an operator was fused, so kernels that share an operator end up together.
 */
export function fusionsAmong(groups: readonly CallGroup[]): CallGroup[][] {
  if (!groups.some(({ kernel }) => isFused(kernel))) return [];
  const spellingsOf = ({ origin }: CallGroup): string[] =>
    outwardFrom(origin).map(({ name }) => spelling(name));
  const known = new Set(groups.flatMap(spellingsOf));
  const fused = new Map(
    groups
      .filter(({ kernel }) => isFused(kernel))
      .map((group) => [group, fusedOperators(group.kernel, known)]),
  );
  const named = pairOf(
    (side) => new Set([...fused].flatMap(([group, names]) => (group.side === side ? names : []))),
  );
  const hasTemplate = [...fused.keys()].some(({ kernel }) => kernel.startsWith('triton_tem_'));
  // Only a template does a matmul. Any other kernel with `addmm` in its name merely adds the bias.
  const canBeFused = (group: CallGroup): boolean => hasTemplate || !/^(?:matmul|attention)/.test(group.class);
  const linksOf = (group: CallGroup): string[] =>
    fused.get(group) ??
    (canBeFused(group) ? spellingsOf(group) : [])
      .filter((name) => named[otherSide(group.side)].has(name))
      .slice(0, 1);
  const links = new Map(groups.map((group) => [group, linksOf(group)]));
  const used = pairOf(
    (side) => new Set([...links].flatMap(([group, names]) => (group.side === side ? names : []))),
  );

  const leaders = new Map<string, string>();
  const leaderOf = (name: string): string => {
    let leader = name;
    while (leaders.has(leader)) leader = leaders.get(leader)!;
    if (leader !== name) leaders.set(name, leader);
    return leader;
  };
  const linked = new Map<CallGroup, string>();
  for (const [group, names] of links) {
    const [first, ...rest] = names.filter((name) => used[otherSide(group.side)].has(name));
    if (first === undefined) continue;
    linked.set(group, first);
    for (const name of rest)
      if (leaderOf(name) !== leaderOf(first)) leaders.set(leaderOf(name), leaderOf(first));
  }
  return [...groupBy(linked.keys(), (group) => leaderOf(linked.get(group)!)).values()];
}
