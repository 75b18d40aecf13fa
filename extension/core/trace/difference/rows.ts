// Turns matched calls into the rows of a comparison.
import { groupBy, sum } from '../../aggregation';
import { listWords, plural } from '../../result/format';
import type { CallGroup } from './callGroups';
import { pairOf, type Change, type Cost, type Pair, type Part, type Row, type Side } from './difference';
import { isFused } from './fusion';
import type { Match } from './matching';

export interface RowSource {
  readonly row: Row;
  readonly groups: readonly CallGroup[];
}

export interface Measures {
  readonly periods: Pair<number>;
  readonly countedUs: (group: CallGroup) => number;
  readonly operatorCalls: (side: Side, slices: readonly number[], operator: string) => number;
  readonly shownName: (kernel: string) => string;
}

/** One operator and shape gets its own row if its time changed by this share, and the kernel's other calls hardly did. */
const SET_APART_SHARE = 0.1;
const LISTED_OPERATORS = 3;

/** Removes the noise of floating-point sums. A trace's own times are a thousand times coarser. */
export const tidy = (value: number): number => Math.round(value * 1e6) / 1e6 + 0;

export function changeOf(name: string, costs: Pair<Cost>): Change {
  const tidied = pairOf((side) => {
    const { calls, us, gpuUs } = costs[side];
    return { calls: tidy(calls), us: tidy(us), gpuUs: tidy(gpuUs) };
  });
  return { name, deltaUs: tidy(tidied.new.us - tidied.old.us), ...tidied };
}

/** Among rows that cost the step nothing, those whose hidden time changed come first. */
export function largestFirst(a: Change, b: Change): number {
  const ranUs = (change: Change): number => Math.abs(change.new.gpuUs - change.old.gpuUs);
  return Math.abs(b.deltaUs) - Math.abs(a.deltaUs) || b.deltaUs - a.deltaUs || ranUs(b) - ranUs(a);
}

/** With `operator`, its calls are counted, since one call may run one kernel in one trace and three in the other. */
function changeIn(name: string, groups: readonly CallGroup[], measures: Measures, operator?: string): Change {
  const { periods, countedUs, operatorCalls } = measures;
  const costOf = (side: Side): Cost => {
    const own = groups.filter((group) => group.side === side);
    const mean = (valueOf: (group: CallGroup) => number): number => sum(own.map(valueOf)) / periods[side];
    const work = own.flatMap(({ slices }) => slices);
    return {
      calls: (operator === undefined ? work.length : operatorCalls(side, work, operator)) / periods[side],
      us: mean(countedUs),
      gpuUs: mean(({ gpuUs }) => gpuUs),
    };
  };
  return changeOf(name, pairOf(costOf));
}

function onlyValue<Value>(
  groups: readonly CallGroup[],
  valueOf: (group: CallGroup) => Value,
): Value | undefined {
  const [first, ...rest] = new Set(groups.map(valueOf));
  return rest.length === 0 ? first : undefined;
}

/** Inductor's launch is an operator with the kernel's own name, which says nothing more. */
const operatorOf = ({ origin, kernel }: CallGroup): string | undefined =>
  origin?.name === kernel ? undefined : origin?.name;

function partsOf(groups: readonly CallGroup[], measures: Measures): { part: Part; groups: CallGroup[] }[] {
  return [...groupBy(groups, ({ kernel }) => kernel)]
    .flatMap(([kernel, ofKernel]) =>
      Array.from(groupBy(ofKernel, ({ origin }) => origin?.key).values(), (same) => ({
        part: {
          ...changeIn(measures.shownName(kernel), same, measures),
          operator: operatorOf(same[0]!),
          shapes: same[0]!.origin?.shapes,
        },
        groups: same,
      })),
    )
    .sort((a, b) => largestFirst(a.part, b.part));
}

function fusionName(groups: readonly CallGroup[], { shownName }: Measures): string {
  const words = pairOf((side) => {
    const own = groups.filter((group) => group.side === side).sort((a, b) => b.gpuUs - a.gpuUs);
    const kernels = [...new Set(own.map(({ kernel }) => kernel).filter(isFused))];
    const operators = [
      ...new Set(own.flatMap((group) => (isFused(group.kernel) ? [] : (operatorOf(group) ?? [])))),
    ];
    const more = operators.length - LISTED_OPERATORS;
    const fused = kernels.length > 1 ? [plural(kernels.length, 'fused kernel')] : kernels.map(shownName);
    const listed =
      more > 1 ? [...operators.slice(0, LISTED_OPERATORS), plural(more, 'more operator')] : operators;
    return listWords([...listed, ...fused]);
  });
  return `${words.old} → ${words.new}`;
}

function rowOf({ kind, name, shapes, groups }: Match, measures: Measures): RowSource {
  const fullName = onlyValue(groups, ({ kernel }) => kernel);
  const shown =
    kind === 'fusion'
      ? fusionName(groups, measures)
      : kind === 'class'
        ? `${name!} kernels that differ`
        : (name ?? measures.shownName(fullName!));
  const operator = kind === 'operator' ? name : onlyValue(groups, operatorOf);
  const row: Row = {
    ...changeIn(shown, groups, measures, kind === 'operator' ? name : undefined),
    kind,
    fullName,
    class: groups.reduce((most, group) => (group.gpuUs > most.gpuUs ? group : most)).class,
    operator,
    shapes: kind === 'operator' ? shapes : onlyValue(groups, ({ origin }) => origin?.shapes),
    parts: partsOf(groups, measures).map(({ part }) => part),
  };
  return { row, groups };
}

/** Divides a kernel's calls in two if one operator and shape holds the whole change. */
function divided(match: Match, measures: Measures): Match[] {
  const [first, ...others] =
    match.name === undefined && match.kind === 'kernel' ? partsOf(match.groups, measures) : [];
  if (!first || others.length === 0) return [match];
  const restGroups = others.flatMap(({ groups }) => groups);
  const [{ part }, rest] = [first, changeIn('', restGroups, measures)];
  const shareOf = (change: Change): number =>
    Math.abs(change.deltaUs) / Math.min(change.old.us, change.new.us);
  const isAlone =
    shareOf(part) >= SET_APART_SHARE &&
    shareOf(rest) < Math.min(shareOf(part) / 4, SET_APART_SHARE) &&
    Math.abs(rest.deltaUs) <= SET_APART_SHARE * Math.abs(part.deltaUs);
  return isAlone ? [first.groups, restGroups].map((groups) => ({ ...match, groups })) : [match];
}

export function workRows(matches: readonly Match[], measures: Measures): RowSource[] {
  return matches.flatMap((match) => divided(match, measures)).map((match) => rowOf(match, measures));
}
