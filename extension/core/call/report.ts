// The parts of a result that follow from what the runner saw of a call.
import { readResources } from '../compile/log';
import type { Target } from '../gpu/architectures';
import { computeOccupancy } from '../gpu/occupancy';
import type { Observation, Prepared, Region, TritonKernel } from '../protocol/runner';
import { Failure } from '../result/failure';
import type { Launch, Reference, Resources, Result, Timing } from '../result/result';
import { readArithmetic } from '../roofline/instructions';
import { totalFlops, type RooflineFacts } from '../roofline/limit';
import { PEAK_NAMES, type PeakName } from '../roofline/peaks';
import type { Call } from './call';
import type { ProfiledLaunch } from './profile';
import { amountOf, operatorsOf, scopesOf, type RegionTimes } from './regions';

export interface CallFacts {
  readonly prepared: Prepared;
  readonly observation: Observation;
  readonly target: Target;
  readonly origin: Launch['origin'];
  readonly timing?: Timing;
  readonly copyGbps?: number | undefined;
  /** What the profiler's process saw. Its regions include those of the graphs that the call replays. */
  readonly profiled?: { regions: readonly Region[]; times: RegionTimes; hasOtherKernels: boolean };
  /** It stands in for the observation's kernel, which only a Triton launch gives. */
  readonly profiledLaunch?: ProfiledLaunch | undefined;
  /** The compiler's report on that kernel, if it stands in a string. */
  readonly stringCode?: Pick<TritonKernel, 'symbol' | 'assemblerLog'> | undefined;
}

function resourcesOf(kernel: TritonKernel, { limits }: Target): Resources | undefined {
  const { registers, assemblerLog = '', symbol, localBytes } = kernel;
  // Triton's shared memory is all dynamic, and without local memory nothing is spilled.
  const plain = {
    barriers: 1,
    staticSharedBytes: 0,
    stackBytes: localBytes,
    spillStoreBytes: localBytes,
    spillLoadBytes: localBytes,
  };
  const resources =
    readResources(assemblerLog, symbol) ?? (registers === undefined ? undefined : { ...plain, registers });
  return (
    resources && {
      ...resources,
      occupancy: limits && computeOccupancy(limits, resources, kernel.threads, kernel.sharedBytes),
    }
  );
}

function profiledResources(launch: ProfiledLaunch, { limits }: Target): NonNullable<Result['resources']> {
  const { registers, block, sharedBytes } = launch;
  const assumed = { registers, barriers: 1, staticSharedBytes: 0 };
  const threads = block[0] * block[1] * block[2];
  return { registers, occupancy: limits && computeOccupancy(limits, assumed, threads, sharedBytes) };
}

function declaredPeak({ peak }: Prepared): PeakName | undefined {
  const known = PEAK_NAMES.find((name) => name === peak?.toLowerCase());
  if (peak !== undefined && !known)
    throw new Failure('input', `\`peak\` cannot be \`${peak}\`.`, `It is one of ${PEAK_NAMES.join(', ')}.`);
  return known;
}

/** The kinds of arithmetic that the call uses, the most used first. Undefined if that is unknown. */
export function arithmeticOf({ kernel, regions }: Observation): PeakName[] | undefined {
  const operators = regions.filter(({ kind, isFree }) => kind === 'operator' && !isFree);
  const counted = operators
    .toSorted((a, b) => (b.flops ?? 0) - (a.flops ?? 0))
    .flatMap(({ peak }) => peak ?? []);
  const compiled = kernel ? readArithmetic(kernel.ptx, kernel.symbol) : [];
  const names = [...new Set([...counted, ...compiled])];
  return names.length > 0 || (kernel && operators.length === 1) ? names : undefined;
}

/** The work of a reference whose operators were watched. */
export function estimateReference(regions: readonly Region[]): Reference['estimate'] {
  const [flops, bytes] = (['flops', 'bytes'] as const).map((side) => amountOf(regions, side, false)?.work);
  return (flops ?? bytes) && { flops: flops && totalFlops(flops), bytes: bytes?.bytes, from: 'operators' };
}

function rooflineFactsOf(facts: CallFacts): RooflineFacts {
  const { prepared, observation, target, timing, copyGbps, profiled } = facts;
  const { regions } = profiled ?? observation;
  const hasOtherKernels =
    profiled?.hasOtherKernels ?? (observation.replays > 0 || observation.libraries.length > 0);
  const [flops, bytes] = (['flops', 'bytes'] as const).map((side) =>
    amountOf(regions, side, hasOtherKernels),
  );
  const isEstimated = bytes?.from === 'estimated';
  return {
    work: { ...flops?.work, ...(isEstimated ? {} : bytes?.work) },
    hasEstimatedFlops: flops?.from === 'estimated',
    traffic: {
      bytes: isEstimated ? bytes.work.bytes : undefined,
      writtenBytes: regions
        .filter(({ kind }) => kind === 'operator')
        .reduce((sum, { writtenBytes = 0 }) => sum + writtenBytes, 0),
    },
    peak: declaredPeak(prepared),
    arithmetic: arithmeticOf(observation),
    hardware: target.hardware,
    timing,
    copyGbps,
  };
}

export function reportCall(
  facts: CallFacts,
): Pick<Result, 'launch' | 'resources' | 'variables'> & { call: Call; rooflineFacts: RooflineFacts } {
  const { prepared, observation, target, origin, timing, profiled } = facts;
  const { kernel } = observation;
  const other = kernel ? undefined : facts.profiledLaunch;
  const { assemblerLog = '', symbol = '' } = facts.stringCode ?? {};
  const compiled = other && readResources(assemblerLog, symbol);
  const { isLaunch } = prepared;
  const { regions } = profiled ?? observation;
  const wholeUs = timing?.belowUs === undefined ? timing?.medianUs : undefined;
  return {
    launch: {
      origin,
      instance: prepared.text,
      grid: (kernel ?? other)?.grid,
      block: kernel ? (kernel.block ?? [kernel.threads, 1, 1]) : other?.block,
      sharedBytes: Math.max(((kernel ?? other)?.sharedBytes ?? 0) - (compiled?.staticSharedBytes ?? 0), 0),
      cooperative: false,
      arguments: isLaunch && kernel ? kernel.arguments : observation.arguments,
    },
    variables: prepared.variables,
    resources: kernel
      ? resourcesOf(kernel, target)
      : other && { ...profiledResources(other, target), ...compiled },
    rooflineFacts: rooflineFactsOf(facts),
    call: {
      isLaunch,
      kernel: kernel?.symbol ?? other?.name,
      configuration: kernel?.configuration,
      tunedAmong: kernel?.tunedAmong,
      operators: isLaunch ? [] : operatorsOf(regions, target.hardware, profiled?.times),
      hasOtherKernels: profiled?.hasOtherKernels,
      scopes: scopesOf(regions, profiled?.times, wholeUs, isLaunch),
    },
  };
}
