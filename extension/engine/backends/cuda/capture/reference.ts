// Builds a reference that runs on the memory of a replay.
import { fileOf, type Capture } from '../../../../core/capture/capture';
import type { LoweredCapture } from '../../../../core/capture/lowering';
import { neutralFieldsOf, type CapturedValue } from '../../../../core/capture/reference';
import { variableName, variablesUsedBy } from '../../../../core/compile/ptx';
import type { Allocation, Packed, Plan, ReferencePlan } from '../../../../core/launch/plan';
import type { LoweredReference } from '../../../../core/reference/lowering';
import { pairNumbers } from '../../../../core/reference/neutralParameters';
import { launchText } from '../../../../core/result/details';
import type { Build } from '../build';
import type { CompiledLaunch } from '../prepared';
import { buildCall, type ReferenceBuild } from '../reference';
import { buildReferenceKernel } from './referenceKernel';

type Paired = ReferencePlan['allocations'][number];
type Place = Pick<Packed['pointers'][number], 'allocation' | 'offsetBytes'>;

/** The index in a replay's plan of one of the capture's allocations, or -1. */
function plannedIndex({ allocations }: Plan, capture: Capture, index: number): number {
  const address = capture.launch.allocations[index]?.address;
  return allocations.findIndex(({ saved }) => saved !== undefined && saved.address === address);
}

function packedOf({ parameter, target }: CapturedValue, plan: Plan, capture: Capture): Packed {
  const pointers = target
    ? [{ at: 0, offsetBytes: target.offsetBytes, allocation: plannedIndex(plan, capture, target.allocation) }]
    : [];
  return plan.parameters[parameter ?? -1] ?? { hex: '0'.repeat(16), pointers };
}

/** The reference shares all of the kernel's memory, at the same indices. Its own allocations follow. */
const sharedAllocations = ({ allocations }: Plan): Paired[] =>
  allocations.map((allocation, pairedWith) => ({ ...allocation, pairedWith, isShared: true }));

function relinked(packed: Packed, placeOf: (allocation: number) => Place): Packed {
  const pointers = packed.pointers.map((pointer) => {
    const { allocation, offsetBytes } = placeOf(pointer.allocation);
    return { ...pointer, allocation, offsetBytes: offsetBytes + pointer.offsetBytes };
  });
  return { ...packed, pointers };
}

/** A buffer without a type is left out, since two right results need not have the same bytes. */
function outputsOf(captured: LoweredCapture, plan: Plan, isNamed: boolean): ReferencePlan['outputs'] {
  return captured.parts.flatMap((parts, index) => {
    const allocation = plannedIndex(plan, captured.capture, index);
    const element = captured.allocations[index]?.element;
    const isOpaque = !element || (element.kind === 'struct' && parts.every(({ scalar }) => scalar === 'u8'));
    return allocation < 0 || parts.length === 0 || isOpaque ? [] : [{ allocation, isNamed, parts }];
  });
}

/** The captured contents of the module variables that a kernel with written arguments uses. */
function capturedVariables({ ptx, plan }: Build, capture: Capture): Allocation[] {
  return variablesUsedBy(ptx, plan.symbol).flatMap(({ symbol, sizeBytes }) => {
    const name = variableName(symbol);
    const index = capture.launch.allocations.findIndex(
      (each) => variableName(each.symbol ?? '') === name && each.sizeBytes === sizeBytes && !each.isInitial,
    );
    const fill = { kind: 'saved', path: fileOf(capture, index, 'input'), hasPointers: false } as const;
    return index < 0 ? [] : [{ name, symbol, sizeBytes, elementBytes: 1, fill }];
  });
}

/** Puts another kernel on the replay's memory. `named` has the parameter that each stand-in buffer means. */
function onReplay(
  built: Build,
  named: ReadonlyMap<string, number>,
  plan: Plan,
  capture: Capture,
): Omit<ReferencePlan, 'outputs'> {
  const { parameters, allocations: own, ...code } = built.plan;
  const variables = built.replay ? [] : capturedVariables(built, capture);
  const allocations = sharedAllocations(plan);
  const place = (allocation: Allocation, variable: string | undefined): Place => {
    const [meant] = plan.parameters[named.get(variable ?? '') ?? -1]?.pointers ?? [];
    if (meant) return meant;
    const pairedWith = plan.allocations.findIndex(({ saved, symbol, name }) =>
      allocation.symbol === undefined
        ? saved !== undefined && saved.address === allocation.saved?.address
        : symbol !== undefined && name === allocation.name,
    );
    if (pairedWith < 0)
      return { allocation: allocations.push({ ...allocation, isShared: false }) - 1, offsetBytes: 0 };
    // Each module has its own copy of a variable.
    if (allocation.symbol !== undefined)
      allocations[pairedWith] = { ...allocation, pairedWith, isShared: false };
    return { allocation: pairedWith, offsetBytes: 0 };
  };
  const places = own.map((allocation, i) => {
    const captured = variables.find(({ symbol }) => symbol === allocation.symbol);
    return place(captured ?? allocation, built.lowered.sources[i]?.buffer?.variableName);
  });
  for (const variable of variables)
    if (!own.some(({ symbol }) => symbol === variable.symbol)) place(variable, undefined);
  const placeOf = (index: number): Place => places[index] ?? { allocation: -1, offsetBytes: 0 };
  return { code, allocations, parameters: parameters.map((packed) => relinked(packed, placeOf)) };
}

export async function buildReplayReference(
  { name, code }: LoweredReference,
  captured: LoweredCapture,
  launched: CompiledLaunch,
): Promise<ReferenceBuild> {
  const { plan } = launched.build;
  const { capture, values } = captured;
  const outputs = outputsOf(captured, plan, launched.benchmark.case.definitions.has('output'));
  const ours = { neutralFields: neutralFieldsOf(values, plan.parameters) };
  if (code.kind === 'kernel') {
    const { built, named } = await buildReferenceKernel(name, code, captured, launched);
    const { launch } = built.report;
    const args = launch.arguments.map((argument, i) => {
      const [pointer] = built.plan.parameters[i]?.pointers ?? [];
      const variable = built.lowered.sources[pointer?.allocation ?? -1]?.buffer?.variableName ?? '';
      const offset = pointer?.offsetBytes ? ` + ${pointer.offsetBytes} bytes` : '';
      const meant = values[named.get(variable) ?? -1];
      return meant ? { ...argument, value: meant.name + offset } : argument;
    });
    return {
      plan: { ...onReplay(built, named, plan, capture), outputs },
      call: launchText({ launch: { ...launch, arguments: args } }),
      mayUseDefaultStream: false,
      peaks: built.arithmetic,
      numbers: pairNumbers(ours, built.lowered.captured ? ours : built.lowered, false),
    };
  }
  const { call, mayUseDefaultStream, peaks, ...own } = await buildCall(code, launched);
  // A variable of the annotation hides a parameter of its name, and already has its bytes.
  const bound = own.parameters.map(({ hex }, i) =>
    hex === '' ? values.find((each) => each.name === code.call.bindings[i]?.name) : undefined,
  );
  const parameters = own.parameters.map((packed, i) => {
    const value = bound[i];
    return value
      ? packedOf(value, plan, capture)
      : relinked(packed, (index) => ({ allocation: plan.allocations.length + index, offsetBytes: 0 }));
  });
  const allocations = [...sharedAllocations(plan), ...own.allocations];
  const theirs = {
    neutralFields: [...neutralFieldsOf(bound, parameters), ...(code.memory.neutralFields ?? [])],
  };
  const numbers = pairNumbers(ours, theirs, true);
  return {
    plan: { code: own.code, parameters, allocations, outputs },
    call,
    mayUseDefaultStream,
    peaks,
    numbers,
  };
}
