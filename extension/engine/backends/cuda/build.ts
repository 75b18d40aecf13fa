import { readFileSync } from 'node:fs';
import { planReplay, type Replay } from '../../../core/capture/replay';
import { readResources } from '../../../core/compile/log';
import {
  readEntry,
  variableName,
  variablesUsedBy,
  type PtxEntry,
  type PtxVariable,
} from '../../../core/compile/ptx';
import { findLimitViolation } from '../../../core/gpu/fit';
import { computeOccupancy } from '../../../core/gpu/occupancy';
import type { Lowered } from '../../../core/launch/lowering';
import { volume, type Allocation, type Plan } from '../../../core/launch/plan';
import { Failure } from '../../../core/result/failure';
import type { Diagnostic, Resources, Result, Timing } from '../../../core/result/result';
import { launchWarnings } from '../../../core/result/warnings';
import { readArithmetic } from '../../../core/roofline/instructions';
import type { RooflineFacts } from '../../../core/roofline/limit';
import type { Hardware, PeakName } from '../../../core/roofline/peaks';
import { estimateTraffic, readAccesses, type Access } from '../../../core/roofline/traffic';
import { remember } from '../../system/remembering';
import type { KernelCase } from './benchmark';
import type { CudaBuildContext } from './buildContext';
import { checkDefinitions } from './capture/layouts';
import type { Binary, OnCompiled } from './compile/kernelUnit';
import type { HostFunction } from './hostFunction/building';
import { lowerAndCompile, type LaunchRequest } from './launch/lowering';

/** A launch that is compiled and ready for a worker. */
export interface Build {
  readonly plan: Plan;
  readonly binaryDigest: string;
  readonly ptx: string;
  readonly lowered: Lowered;
  readonly replay: Replay | undefined;
  readonly macros: ReadonlyMap<string, string>;
  readonly arithmetic: readonly PeakName[];
  readonly accesses: readonly Access[];
  /** The compile-time report. */
  readonly report: Required<Pick<Result, 'launch' | 'resources' | 'variables' | 'warnings'>> &
    Pick<Result, 'call'>;
  /** Present if a host function launches the kernel. */
  readonly hostFunction?: HostFunction;
  /** Why the GPU would refuse the launch, if it would. */
  readonly violation: { readonly failure: Failure; readonly diagnostic: Diagnostic } | undefined;
}

/** A kernel that is compiled without a launch. */
export interface BuiltAlone {
  readonly resources: Resources;
  readonly symbol: string;
  readonly ptx: string;
  readonly binaryPath: string;
}

export function resourcesOf(binary: Binary, symbol: string): Resources {
  const resources = readResources(binary.log, symbol);
  if (!resources)
    throw new Failure(
      'compile',
      'The compiler made no machine code for the kernel.',
      'Remove flags such as -dlto and -rdc.',
    );
  return resources;
}

/** A binary is read once, because it serves many points of a sweep. It has only one wanted kernel. */
const factsByBinary = new WeakMap<
  Binary,
  { resources: Resources; entry: PtxEntry; variables: PtxVariable[] }
>();

/** Compiles a kernel that has no launch, for its resources and its code alone. */
export async function buildKernelAlone(
  { source, kernel, inference }: KernelCase,
  context: CudaBuildContext,
  onCompiled: OnCompiled,
): Promise<BuiltAlone> {
  const templateArguments = inference?.instance?.slice(kernel.qualifiedName.length) ?? '';
  const { binary, symbol } = await context.unitOf(source, kernel).compileAlone(templateArguments, onCompiled);
  return { resources: resourcesOf(binary, symbol), symbol, ptx: binary.ptx, binaryPath: binary.path };
}

export async function buildKernelLaunch(request: LaunchRequest): Promise<Build> {
  const { source, kernel, case: target, capture, inference, statement, context } = request;
  const unit = context.unitOf(source, kernel);
  const { limits } = context.target;
  const { lowered, binary, macros } = await lowerAndCompile(request);
  const { symbol, geometry } = lowered;
  const layoutWarnings = capture ? checkDefinitions(unit, capture.saved, macros) : [];

  const { resources, entry, variables } = remember(factsByBinary, binary, () => ({
    resources: resourcesOf(binary, symbol),
    entry: readEntry(binary.ptx, symbol),
    variables: variablesUsedBy(binary.ptx, symbol),
  }));
  const arithmetic = readArithmetic(binary.ptx, symbol);
  // ptxas drops a variable that only dead code names.
  const isPresent = ({ symbol: own }: PtxVariable): boolean => readFileSync(binary.path).includes(`${own}\0`);
  const replay =
    lowered.captured &&
    planReplay(lowered.captured, {
      ptx: binary.ptx,
      variables: variables.filter(isPresent),
    });
  const memory = replay ?? lowered;
  const violation = findLimitViolation(geometry, entry, resources, limits);
  const blamed =
    violation &&
    (violation.part === 'cluster' || violation.part === 'cooperative'
      ? target.definitions.get(violation.part)?.value
      : statement[violation.part]);

  // The kernel may overwrite the module's variables too, so they are watched and restored like buffers.
  const unfilled = variables.filter(
    (variable) => !memory.allocations.some((given) => given.symbol === variable.symbol),
  );
  const watched = unfilled
    .filter((variable) => variable.space === 'global' && isPresent(variable))
    .map(({ symbol: own, sizeBytes, items }): Allocation => ({
      name: variableName(own),
      symbol: own,
      sizeBytes,
      elementBytes: 1,
      fill: { kind: items ? 'initial' : 'zeros' },
    }));

  const plan: Plan = {
    kind: 'cuda',
    binaryPath: binary.path,
    symbol,
    ...geometry,
    parameters: memory.parameters,
    allocations: [...memory.allocations, ...watched],
    ...(replay && {
      addresses: replay.addresses,
      carveoutPercent: replay.carveoutPercent,
      tensorMaps: replay.tensorMaps,
    }),
  };
  return {
    plan,
    binaryDigest: binary.digest,
    ptx: binary.ptx,
    lowered,
    macros,
    replay,
    arithmetic,
    accesses: readAccesses(binary.ptx, plan),
    report: {
      launch: inference ? { ...lowered.launch, origin: 'inferred' } : lowered.launch,
      variables: lowered.variables,
      resources: {
        ...resources,
        occupancy:
          limits && !violation
            ? computeOccupancy(limits, resources, volume(geometry.block), geometry.sharedBytes)
            : undefined,
      },
      warnings: [
        ...unit.warnings,
        ...(replay?.warnings ?? []),
        ...layoutWarnings,
        ...launchWarnings({
          geometry,
          limits,
          fullSize: inference?.fullSize,
          unsetConstants: unfilled
            .filter(({ space, items }) => space === 'const' && !items)
            .map((variable) => variableName(variable.symbol)),
          unusedMacros: [...macros.keys()].filter((name) => !unit.mentions(name)),
        }),
      ],
    },
    violation: violation && {
      failure: new Failure('launch', violation.cause, violation.remedy),
      diagnostic: {
        file: source.file,
        ...source.lines.rangeOf(blamed ?? statement),
        severity: 'error',
        source: 'annotation',
        message: `${violation.cause} ${violation.remedy}`,
      },
    },
  };
}

/** Without a timing, the roofline is an estimate for that hardware. */
export function rooflineFactsOf(
  { plan, lowered: { work, peak }, arithmetic, accesses, replay }: Build,
  hardware: Hardware | undefined,
  {
    written,
    ...measured
  }: { timing?: Timing; written?: readonly boolean[]; copyGbps?: number | undefined } = {},
): RooflineFacts {
  const traffic = replay?.hasLooseBounds
    ? { bytes: undefined, writtenBytes: 0 }
    : estimateTraffic(plan.allocations, accesses, written);
  return { work, peak, arithmetic, traffic, hardware, ...measured };
}
