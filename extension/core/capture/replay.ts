// Builds a plan from a capture and the compiled kernel, or says why the capture cannot be replayed.
import { variableName, type PtxVariable } from '../compile/ptx';
import { uniformScalar } from '../compile/types';
import type { Allocation, Expectation, Fill, Plan } from '../launch/plan';
import { changesTensorMaps, judgeTensorMaps, usesTensorMaps, type MapVerdict } from '../memcheck/tensorMaps';
import { Failure, type Problem } from '../result/failure';
import { listWords } from '../result/format';
import type { Warning } from '../result/result';
import { quoted, warnings } from '../result/warnings';
import { fileOf, isSaved, pointersIn, type SavedAllocation, type SavedLaunch } from './capture';
import type { LoweredCapture } from './lowering';
import { BYTE, mayHoldPointers } from './memory';
import { outdated } from './signature';

export interface Replay extends Pick<
  Plan,
  'parameters' | 'allocations' | 'addresses' | 'carveoutPercent' | 'tensorMaps'
> {
  readonly mapVerdict: MapVerdict;
  /** Empty if the launch failed in the program. */
  readonly expectations: Expectation[];
  /** Set if a check without findings would prove nothing about this replay, with the reason. */
  readonly doubt: Problem | undefined;
  /** Whether an allocation may be much larger than the buffers in it. */
  readonly hasLooseBounds: boolean;
  readonly warnings: Warning[];
}

const WRITE_LAUNCH = 'Write its launch in a `@bench` comment above it.';

const END_NAME = /(?:^|_)(?:end|last|stop)(?:$|_)|[a-z](?:End|Last)$/;

const UNSAVED_KINDS: Partial<Record<SavedAllocation['kind'], string>> = {
  pinned: 'pinned host memory',
  managed: 'managed memory',
};

const UNSAVED_STATE: readonly (readonly [RegExp, string])[] = [
  [/^\s*(?:@\S+\s+)?(?:tex|tld4|txq)\./m, 'a texture'],
  [/^\s*(?:@\S+\s+)?(?:suld|sust|sured|suq)\./m, 'a surface'],
  [/\.callprototype\b|\.calltargets\b/, 'a device function pointer or a virtual call'],
];

/** The launch attributes that can change the time of a kernel that runs alone, by CUlaunchAttributeID. */
const TIMED_ATTRIBUTES: Partial<Record<number, string>> = {
  1: 'L2 access policy window',
  5: 'cluster scheduling policy',
  10: 'memory synchronisation domain',
  11: 'preferred cluster size',
};

function refusal(name: string, { kind }: SavedAllocation): Failure {
  return new Failure(
    'needs-launch',
    `${name} is in ${UNSAVED_KINDS[kind] ?? kind}, which cannot be replayed.`,
    WRITE_LAUNCH,
  );
}

/**
 * Throws if an argument points to memory that was not saved. This needs no compile, so a useless capture is
 * rejected before it is stored.
 */
export function requireSavedArguments(launch: SavedLaunch, names: readonly (string | undefined)[]): void {
  for (const [i, hex] of launch.parameters.entries()) {
    const [pointer] = hex.length === 16 ? pointersIn(hex, launch.allocations) : [];
    const target = launch.allocations[pointer?.allocation ?? -1];
    if (target && !isSaved(target)) throw refusal(`\`${names[i] ?? `argument${i + 1}`}\``, target);
  }
}

/** Maps the index of a captured allocation to the compiled kernel's variable that it belongs to. */
function pairVariables(
  { capture: { launch } }: LoweredCapture,
  used: readonly PtxVariable[],
): Map<number, PtxVariable> {
  if (used.length > 0 && !launch.hasVariables)
    throw new Failure(
      'needs-launch',
      "The variables of the kernel's module could not be captured.",
      WRITE_LAUNCH,
    );
  const pairs = new Map<number, PtxVariable>();
  for (const variable of used) {
    const name = variableName(variable.symbol);
    const exact = launch.allocations.findIndex(({ symbol }) => symbol === variable.symbol);
    // A symbol with internal linkage has its file's name in it.
    const alike = launch.allocations.flatMap(({ symbol = '' }, i) =>
      variableName(symbol) === name ? [i] : [],
    );
    if (exact < 0 && alike.length > 1)
      throw new Failure(
        'needs-launch',
        `The program has several variables named \`${name}\`.`,
        'Rename one.',
      );
    const index = exact >= 0 ? exact : (alike[0] ?? -1);
    const saved = launch.allocations[index];
    // If the program never changed a variable, the source may give it another size.
    if (!saved || (saved.isInitial && saved.sizeBytes !== variable.sizeBytes)) continue;
    if (saved.sizeBytes !== variable.sizeBytes)
      throw outdated(`\`${name}\` has another size than it was captured with.`);
    pairs.set(index, variable);
  }
  return pairs;
}

/** The capture's allocations that this kernel can get to. */
function reachedIn(lowered: LoweredCapture, variables: ReadonlyMap<number, PtxVariable>): number[] {
  const saved = lowered.capture.launch.allocations;
  const passed = lowered.parameters.flatMap(({ pointers }) => pointers.map(({ allocation }) => allocation));
  const reached = new Set([...passed, ...variables.keys()]);
  for (const index of reached) {
    const [allocation, typed] = [saved[index], lowered.allocations[index]];
    if (allocation && !isSaved(allocation)) throw refusal(`\`${typed?.name ?? ''}\``, allocation);
    for (const { allocation: target } of allocation?.pointers ?? []) {
      const other = saved[target];
      if (other && (isSaved(other) || mayHoldPointers(typed?.element))) reached.add(target);
    }
  }
  return [...reached];
}

/**
 * Finds a pointer to where one allocation ends and the next begins, if it probably means the end of the
 * first.
 */
function possibleEnd({ capture, parameters, arguments: args }: LoweredCapture): string | undefined {
  const saved = capture.launch.allocations;
  const passed = parameters.flatMap(({ pointers }, parameter) =>
    pointers.map((pointer) => ({ ...pointer, parameter })),
  );
  const found = passed.find((pointer) => {
    const next = saved[pointer.allocation];
    const starts = passed.filter(({ allocation }) => {
      const { address = '0', sizeBytes = 0 } = saved[allocation] ?? {};
      return pointer.offsetBytes === 0 && String(BigInt(address) + BigInt(sizeBytes)) === next?.address;
    });
    const isPair =
      starts.some(({ parameter }) => parameter === pointer.parameter) ||
      (starts.length > 0 && END_NAME.test(args[pointer.parameter]?.name ?? ''));
    // If the next allocation was written and no other argument points to it, the pointer must mean its start.
    const isOnlyWay = !passed.some((other) => other !== pointer && other.allocation === pointer.allocation);
    return isPair && !(next?.isWritten && isOnlyWay);
  });
  return found && args[found.parameter]?.name;
}

export function planReplay(
  lowered: LoweredCapture,
  code: { ptx: string; variables: readonly PtxVariable[] },
): Replay {
  const { capture } = lowered;
  const { launch } = capture;
  const [, state] = UNSAVED_STATE.find(([pattern]) => pattern.test(code.ptx)) ?? [];
  if (state !== undefined)
    throw new Failure(
      'needs-launch',
      `The kernel uses ${state}, which a capture cannot hold.`,
      'Time it with Trace a Program.',
    );

  const variables = pairVariables(lowered, code.variables);
  const indices = reachedIn(lowered, variables);
  const reached = indices.flatMap((index) => {
    const [saved, typed] = [launch.allocations[index], lowered.allocations[index]];
    return saved && typed ? [{ ...saved, ...typed, index, variable: variables.get(index) }] : [];
  });
  const allocations = reached.map((each): Allocation => {
    const { name, sizeBytes, address, element = BYTE, variable } = each;
    const hasPointers = mayHoldPointers(each.element);
    const fill: Fill =
      variable && each.isInitial
        ? { kind: variable.items ? 'initial' : 'zeros' }
        : {
            kind: 'saved',
            path: fileOf(capture, each.index, 'input'),
            hasPointers: hasPointers && each.pointers.length > 0,
          };
    // A variable cannot get its captured address back, even if the kernel reaches it only through a pointer.
    const saved = { address, mustMove: each.kind === 'variable' };
    return {
      name,
      sizeBytes,
      elementBytes: element.sizeBytes,
      scalar: uniformScalar(element),
      symbol: variable?.symbol,
      saved,
      fill,
    };
  });
  const expectations = reached.flatMap(({ index, isWritten, varies, element }, allocation): Expectation[] => {
    const parts = lowered.parts[index] ?? [];
    if (!launch.hasResult || parts.length === 0) return [];
    const path = fileOf(capture, index, isWritten ? 'result' : 'input');
    const rerunPath = varies ? fileOf(capture, index, 'rerun') : undefined;
    const isTyped =
      element !== undefined && (element.kind !== 'struct' || parts.some(({ scalar }) => scalar !== 'u8'));
    return [
      { allocation, path, rerunPath, isWritten, isTyped, hasPointers: mayHoldPointers(element), parts },
    ];
  });

  const disguised = reached.find(({ pointers, element }) => pointers.length > 0 && !mayHoldPointers(element));
  const end = possibleEnd(lowered);
  const { tensorMaps = [] } = launch;
  const pinning = [
    usesTensorMaps(code.ptx) &&
      (tensorMaps.length === 0 || changesTensorMaps(code.ptx)) &&
      'A tensor map that the capture did not see being made ties the buffers to their addresses',
    disguised &&
      `\`${disguised.name}\` has numbers that look like addresses, so the buffers cannot be moved apart`,
    end &&
      `\`${end}\` may point to one buffer's end or to the next one's start, so they cannot be moved apart`,
  ].find((text) => typeof text === 'string');
  const dropped = lowered.allocations.filter(
    (_, i) => launch.allocations[i]?.isWritten && lowered.parts[i]?.length && !indices.includes(i),
  );
  const loose = reached.find(
    ({ kind, hasInnerPointer }) => kind === 'virtual' || (kind === 'device' && hasInnerPointer),
  );
  const looseness = launch.isSuballocated
    ? "The program has a pool of memory, such as PyTorch's caching allocator"
    : loose &&
      `\`${loose.name}\` lies in ${loose.kind === 'virtual' ? 'a mapping of whole pages' : 'an allocation that holds other buffers too'}`;
  const reason = pinning ?? looseness;
  const left = launch.otherAttributes.flatMap((id) => TIMED_ATTRIBUTES[id] ?? []);
  return {
    parameters: lowered.parameters.map(({ hex, pointers }) => ({
      hex,
      pointers: pointers.map((pointer) => ({ ...pointer, allocation: indices.indexOf(pointer.allocation) })),
    })),
    allocations,
    addresses: pinning === undefined ? 'preferred' : 'required',
    carveoutPercent: launch.carveoutPercent,
    ...(tensorMaps.length > 0 && { tensorMaps: tensorMaps.map(({ hex, address }) => ({ hex, address })) }),
    mapVerdict: judgeTensorMaps(code.ptx, tensorMaps, reached),
    expectations,
    doubt:
      reason === undefined
        ? undefined
        : {
            kind: 'input',
            cause: `Nothing was found, but the buffers' bounds are unknown. ${reason}.`,
            remedy:
              'Give each buffer an allocation of its own, or launch the kernel or its host function in a `@bench` comment.',
          },
    hasLooseBounds: looseness !== undefined,
    warnings: warnings(
      [
        dropped.length,
        'output-unchecked',
        `The kernel no longer uses ${quoted(dropped.map(({ name }) => name))}, which the captured launch wrote.`,
        'If that is scratch memory, say what to compare with `output = ...`.',
      ],
      [
        left.length,
        'attribute-dropped',
        `The program's launch also set its ${listWords(left)}, which the replay leaves out.`,
        'Compare with its time in Trace a Program.',
      ],
    ),
  };
}
