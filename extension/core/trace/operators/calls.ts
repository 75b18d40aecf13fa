// Gathers a device's work into calls of operators, and the calls into groups that did the same.
import type { Device, Trace } from '../model';
import type { Attribution } from './attribution';
import { costOf, type Cost } from './cost';
import { childrenOf, TAKES_INDICES } from './indices';

/** Calls of one operator with the same tensors and settings, and so with the same cost. */
export interface Group {
  /** The slice of its first call. */
  readonly operator: number;
  readonly cost: Cost;
  /** For each distinct name among its kernels, copies and memsets, a slice. */
  readonly work: Map<number, number>;
}

export interface Calls {
  /** For each of the device's work, the number of its call, or -1. */
  readonly callOfWork: Int32Array;
  /** For each of the device's work, when it starts to run without earlier work of the same call. */
  readonly fromUs: Float64Array;
  /** The places in the device's work that belong to no call. */
  readonly outside: readonly number[];
  /** For each call, the time in which any of its work ran. */
  readonly wholeUs: Float64Array;
  readonly groupOfCall: Int32Array;
  readonly groups: readonly Group[];
}

/** A sequence of numbers, as a node of the tree in which equal sequences are one. */
interface Sequence {
  readonly shorter: Sequence | undefined;
  readonly longer: Map<number, Sequence>;
  /** If its last number is the name of GPU work, a slice of that name. Else -1. */
  readonly work: number;
  group: number;
}

function added(shorter: Sequence | undefined, last: number, work = -1): Sequence {
  const sequence = { shorter, longer: new Map<number, Sequence>(), work, group: -1 };
  shorter?.longer.set(last, sequence);
  return sequence;
}

const extended = (shorter: Sequence, last: number): Sequence =>
  shorter.longer.get(last) ?? added(shorter, last);

/** Floats are left out, since one such as a learning rate changes with each call and decides no work. */
function keyOf(name: number, { inputs, work, peak, noWork }: Cost): string {
  const parts = inputs.map((input) => {
    if (input.kind === 'tensor')
      return `${input.type.name} ${input.dims.join()} ${input.strides?.join() ?? ''}`;
    if (input.kind === 'scalars')
      return input.items.map(({ kind, value }) => kind !== 'float' && value).join();
    if ('items' in input) return input.items.map(({ dims }) => dims.join()).join(' ');
    return input.kind === 'integer' || input.kind === 'bool' ? input.value : '';
  });
  return [name, work?.bytes, work?.flops, peak, noWork, ...parts].join(';');
}

interface Found extends Omit<Calls, 'groupOfCall' | 'groups'> {
  readonly operators: readonly number[];
  /** For each call, its name, its arguments, and then the names of its work. */
  readonly sequences: readonly Sequence[];
}

function findCalls(trace: Trace, attribution: Attribution, work: Uint32Array): Found {
  const { names, name, argumentsId, startUs, durationUs } = trace;
  const byName: (Sequence | undefined)[] = [];
  const takesIndices = new Uint8Array(names.length);
  const callOfWork = new Int32Array(work.length).fill(-1);
  const fromUs = new Float64Array(work.length);
  const wholeUs = new Float64Array(work.length);
  const reachedUs = new Float64Array(work.length);
  const callAfterSlice = new Int32Array(name.length);
  const [operators, outside, sequences]: [number[], number[], Sequence[]] = [[], [], []];
  const operatorOfWork = attribution.operatorsOf(work);
  for (let i = 0; i < work.length; i++) {
    const slice = work[i]!;
    const operator = operatorOfWork[i]!;
    const ownUs = (fromUs[i] = startUs[slice]!);
    if (operator < 0) {
      outside.push(i);
      continue;
    }
    let call = callAfterSlice[operator]! - 1;
    let sequence = call < 0 ? undefined : sequences[call];
    if (!sequence) {
      const id = name[operator]!;
      if (!byName[id]) takesIndices[id] = Number(TAKES_INDICES.test(names[id]!));
      sequence = extended((byName[id] ??= added(undefined, id)), argumentsId[operator]!);
      if (takesIndices[id])
        for (const child of childrenOf(trace, operator))
          sequence = extended(sequence, -1 - argumentsId[child]!);
      call = (callAfterSlice[operator] = operators.push(operator)) - 1;
    }
    callOfWork[i] = call;
    sequences[call] = sequence.longer.get(name[slice]!) ?? added(sequence, name[slice]!, slice);
    const newUs = reachedUs[call]! > ownUs ? (fromUs[i] = reachedUs[call]!) : ownUs;
    const endUs = ownUs + durationUs[slice]!;
    if (endUs <= newUs) continue;
    wholeUs[call] = wholeUs[call]! + endUs - newUs;
    reachedUs[call] = endUs;
  }
  return {
    callOfWork,
    fromUs,
    outside,
    wholeUs: wholeUs.subarray(0, operators.length),
    operators,
    sequences,
  };
}

/** A cost is worked out once for each distinct operator, arguments and kernels, and not for each call. */
export function callsOf(trace: Trace, attribution: Attribution, { work }: Device): Calls {
  const { operators, sequences, ...found } = findCalls(trace, attribution, work);
  const groups: Group[] = [];
  const groupOfKey = new Map<string, number>();
  const groupOf = (sequence: Sequence, operator: number): number => {
    const slices: number[] = [];
    for (let part = sequence; part.shorter && part.work >= 0; part = part.shorter) slices.push(part.work);
    const own = new Map(slices.reverse().map((slice) => [trace.name[slice]!, slice]));
    const cost = costOf(trace, operator, [...own.values()]);
    const key = keyOf(trace.name[operator]!, cost);
    const group = groupOfKey.get(key) ?? groups.push({ operator, cost, work: own }) - 1;
    groupOfKey.set(key, group);
    for (const [id, slice] of own) groups[group]!.work.set(id, slice);
    return group;
  };
  const groupOfCall = new Int32Array(operators.length);
  for (let call = 0; call < operators.length; call++) {
    const sequence = sequences[call]!;
    if (sequence.group < 0) sequence.group = groupOf(sequence, operators[call]!);
    groupOfCall[call] = sequence.group;
  }
  return { ...found, groupOfCall, groups };
}
