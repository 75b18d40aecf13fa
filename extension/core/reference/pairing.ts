import { scalarBytes } from '../compile/scalars';
import type { Memory } from '../launch/memory';
import type { Allocation, ReferencePlan } from '../launch/plan';
import { Failure } from '../result/failure';
import { formatBytes, formatCount } from '../result/format';

type Side = Pick<Memory, 'allocations' | 'sources'>;

/** Whether an allocation's contents mean something before the launch. */
const isInput = ({ fill }: Allocation): boolean => fill.kind !== 'poison' && fill.kind !== 'zeros';

/** A vector and its scalars are the same data, and bytes or a struct may be anything. */
function isSameData(a: Allocation, b: Allocation): boolean {
  const isTyped = [a, b].every(({ scalar }) => scalar !== undefined && scalar !== 'u8');
  return a.sizeBytes === b.sizeBytes && (!isTyped || a.scalar === b.scalar);
}

function describe({ name, scalar, sizeBytes }: Allocation): string {
  const size = scalar
    ? `${formatCount(sizeBytes / scalarBytes(scalar))} × ${scalar}`
    : formatBytes(sizeBytes);
  return `\`${name}\` (${size})`;
}

function withPair(
  allocation: Allocation,
  pairedWith: number,
  kernel: Side,
): ReferencePlan['allocations'][number] {
  const other = kernel.allocations[pairedWith];
  if (!other) return { ...allocation, isShared: false };
  if (allocation.symbol !== undefined) {
    const fill =
      other.fill.kind === 'generated' && isSameData(allocation, other) ? other.fill : allocation.fill;
    const elementBytes = fill === other.fill ? other.elementBytes : allocation.elementBytes;
    return { ...allocation, fill, elementBytes, pairedWith, isShared: false };
  }
  // A reference that adds to its output needs its zeros, where the kernel is given poison.
  return {
    ...allocation,
    pairedWith,
    isShared: other.fill.kind !== 'poison' || allocation.fill.kind === 'poison',
  };
}

/** Pairs a host call's buffers with the kernel's. The call names the kernel's own buffers. */
export function pairWithCall(kernel: Side, call: Side): ReferencePlan['allocations'] {
  return call.allocations.map((allocation, i) =>
    withPair(
      allocation,
      kernel.sources.findIndex(({ buffer }) => buffer === call.sources[i]?.buffer),
      kernel,
    ),
  );
}

/**
 * Pairs another kernel's buffers with this one's: by the annotations' variables, then by the
 * parameters' names, then in order among the inputs and among the outputs.
 */
export function pairWithKernel(kernel: Side, reference: Side): ReferencePlan['allocations'] {
  const entriesOf = ({ allocations, sources }: Side): (Allocation & { index: number; variable?: string })[] =>
    allocations.map((allocation, index) => ({
      ...allocation,
      index,
      variable: sources[index]?.buffer?.variableName,
    }));
  type Entry = ReturnType<typeof entriesOf>[number];
  const [ours, theirs] = [new Set(entriesOf(kernel)), new Set(entriesOf(reference))];
  const pairs = new Map<number, number>();

  const canBeOneBuffer = (our: Entry, their: Entry): boolean =>
    (our.symbol === undefined) === (their.symbol === undefined) &&
    !(our.fill.kind === 'poison' && isInput(their));
  const rules: ((our: Entry, their: Entry) => boolean)[] = [
    (our, their) => our.variable !== undefined && our.variable === their.variable,
    (our, their) => our.name === their.name,
    (our, their) => our.symbol === undefined && isInput(our) === isInput(their),
  ];
  for (const rule of rules) {
    for (const their of theirs) {
      const our = [...ours].find(
        (each) => canBeOneBuffer(each, their) && isSameData(each, their) && rule(each, their),
      );
      if (!our) continue;
      pairs.set(their.index, our.index);
      ours.delete(our);
      theirs.delete(their);
    }
  }

  const [our, their] = [ours, theirs].map((left) => [...left].find((each) => isInput(each) && !each.symbol));
  if (our && their) {
    throw new Failure(
      'input',
      `Its input ${describe(their)} is not like the kernel's ${describe(our)}.`,
      'Size both launches by variables of the same names, and give their buffers one element type.',
    );
  }
  return reference.allocations.map((allocation, i) => withPair(allocation, pairs.get(i) ?? -1, kernel));
}
