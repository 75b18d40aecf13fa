import type { Allocation, Plan } from '../launch/plan';
import { analysedOnce } from './routines';
import { followParameters } from './pointers';

/** What a kernel's code does with an allocation, if that can be told. */
export type Access = { readonly read: boolean; readonly written: boolean } | undefined;

export interface Traffic {
  readonly bytes: number | undefined;
  readonly writtenBytes: number;
}

const POINTER_BYTES = 8;

const usesOf = analysedOnce(([kernel]) => kernel && followParameters(kernel));

export function readAccesses(
  ptx: string,
  plan: Pick<Plan, 'symbol' | 'parameters' | 'allocations'>,
): Access[] {
  const uses = usesOf(ptx, plan.symbol);
  const pointers = plan.parameters.flatMap((packed, parameter) =>
    packed.pointers.map((pointer) => ({ ...pointer, parameter })),
  );
  const reachedThroughMemory = new Set(
    plan.allocations.flatMap(({ fill }) =>
      fill.kind === 'value' ? fill.value.pointers.map(({ allocation }) => allocation) : [],
    ),
  );
  return plan.allocations.map((_, index) => {
    const passed = pointers.filter(({ allocation }) => allocation === index);
    if (!uses || passed.length === 0 || reachedThroughMemory.has(index)) return undefined;
    const own = uses.filter(({ parameter, startByte, endByte }) =>
      passed.some((p) => p.parameter === parameter && p.at < endByte && startByte < p.at + POINTER_BYTES),
    );
    if (own.some(({ escapes }) => escapes)) return undefined;
    return { read: own.some(({ read }) => read), written: own.some(({ written }) => written) };
  });
}

function directionsOf(
  { fill }: Allocation,
  access: Access,
  changed: boolean | undefined,
): NonNullable<Access> {
  const poisoned = fill.kind === 'poison';
  if (access) {
    // A store may write the value that was there already. Only in a poisoned buffer does every store show.
    return {
      read: access.read,
      written: poisoned ? (changed ?? access.written) : access.written || !!changed,
    };
  }
  const blank = poisoned || fill.kind === 'zeros';
  const written = changed ?? blank;
  return { read: !poisoned && !(blank && written), written };
}

/** Each buffer counts once for each direction. `written` says which of them a run changed. */
export function estimateTraffic(
  allocations: readonly Allocation[],
  accesses: readonly Access[],
  written?: readonly boolean[],
): Traffic {
  let readBytes = 0;
  let writtenBytes = 0;
  allocations.forEach((allocation, i) => {
    const directions = directionsOf(allocation, accesses[i], written?.[i]);
    if (directions.read) readBytes += allocation.sizeBytes;
    if (directions.written) writtenBytes += allocation.sizeBytes;
  });
  const bytes = readBytes + writtenBytes;
  return { bytes: bytes > 0 ? bytes : undefined, writtenBytes };
}
