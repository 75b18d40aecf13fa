// Turns a baseline's plan into a reference for a launch, so that the two run on the very same buffers.
import { scalarBytes } from '../compile/scalars';
import type { Case } from '../launch/annotation';
import type { Lowered } from '../launch/lowering';
import { planSchema, type Allocation, type Plan, type ReferencePlan } from '../launch/plan';
import { pairWithKernel } from '../reference/pairing';
import { readOutputNames } from '../reference/syntax';

export interface OwnLaunch {
  readonly plan: Plan;
  readonly lowered: Lowered;
  readonly target: Case;
}

/**
 * Pairs the allocations of two replays. The baseline's variables must hold no pointers, because only pointers
 * in the kernel's own memory are relocated.
 */
function pairCaptured(
  { allocations: ours }: Plan,
  { allocations: theirs }: Plan,
): ReferencePlan['allocations'] | undefined {
  const paired = theirs.map((allocation) => {
    const { symbol, fill } = allocation;
    if (symbol !== undefined)
      return fill.kind === 'saved' && fill.hasPointers ? undefined : { ...allocation, isShared: false };
    const pairedWith = ours.findIndex(
      (our) => our.symbol === undefined && JSON.stringify(our.fill) === JSON.stringify(fill),
    );
    return pairedWith < 0 ? undefined : { ...allocation, pairedWith, isShared: true };
  });
  return paired.every((each) => each !== undefined) ? paired : undefined;
}

/**
 * Gives the baseline's buffers the kernel's names if parameters were only renamed. Buffers are paired by
 * name, so swapped names would otherwise pair the wrong ones.
 */
function withoutRenames({ allocations }: Plan, theirs: readonly Allocation[]): Allocation[] {
  const [ours, others] = [allocations, theirs].map((all) => all.filter(({ symbol }) => symbol === undefined));
  const spelled = (all: Allocation[] = []): [names: string, shapes: string] => [
    String(all.map(({ name }) => name).sort()),
    JSON.stringify(all.map(({ sizeBytes, scalar, fill }) => [sizeBytes, scalar, { ...fill, seed: 0 }])),
  ];
  const [[names, shapes], [otherNames, otherShapes]] = [spelled(ours), spelled(others)];
  const isRenamed = names !== otherNames && shapes === otherShapes;
  return theirs.map((each) => ({
    ...each,
    name: (isRenamed && ours?.[others?.indexOf(each) ?? -1]?.name) || each.name,
  }));
}

/** The buffers to compare. A struct's fields are known only if a reference needed them. */
function outputsOf({ lowered, target }: OwnLaunch): ReferencePlan['outputs'] {
  const names = readOutputNames(target)?.map(({ text }) => text);
  return (
    lowered.reference?.outputs.slice() ??
    lowered.allocations.flatMap(({ name, scalar, elementBytes }, allocation) => {
      const aliases = [name, lowered.sources[allocation]?.buffer?.variableName];
      const isNamed = names?.some((each) => aliases.includes(each));
      if (!scalar || isNamed === false) return [];
      const parts = [{ name, scalar, offsetBytes: 0, lanes: elementBytes / scalarBytes(scalar) }];
      return [{ allocation, isNamed: isNamed ?? false, parts }];
    })
  );
}

/**
 * Returns undefined if the baseline's memory cannot be set up beside this launch's. A replay's output is
 * already checked, so it is not compared again.
 */
export function baselinePlan(own: OwnLaunch, other: Plan): ReferencePlan | undefined {
  const { parameters, allocations: theirs, ...code } = other;
  // Fills are compared as JSON text, so this plan is parsed, as the other one was, to order its keys.
  const ours = planSchema.parse(own.plan);
  const allocations = own.lowered.captured
    ? pairCaptured(ours, other)
    : pairWithKernel(
        { ...own.plan, sources: [] },
        { allocations: withoutRenames(ours, theirs), sources: [] },
      );
  const outputs = (own.lowered.captured ? [] : outputsOf(own)).filter(({ allocation }) =>
    allocations?.some(({ pairedWith }) => pairedWith === allocation),
  );
  return allocations && { code, parameters, allocations, outputs };
}
