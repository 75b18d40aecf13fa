// Builds a launch that a host function makes.
import type { Call } from '../../../../core/call/call';
import { computeOccupancy } from '../../../../core/gpu/occupancy';
import { readSymbol } from '../../../../core/hostFunction/declaration';
import type { QueuedLaunch, Step } from '../../../../core/hostFunction/outcome';
import type { Lowered } from '../../../../core/launch/lowering';
import { geometrySchema, volume, type CallPlan, type Plan } from '../../../../core/launch/plan';
import type { MapVerdict } from '../../../../core/memcheck/tensorMaps';
import { Failure } from '../../../../core/result/failure';
import type { Dependency } from '../../../../core/result/result';
import { launchWarnings } from '../../../../core/result/warnings';
import { readArithmetic } from '../../../../core/roofline/instructions';
import { codeDependency } from '../../../store/dependencies';
import type { Report } from '../../prepared';
import { resourcesOf, type Build, type BuiltAlone } from '../build';
import { HostBuildFailure } from './hostCode';
import { lowerHostCall, type CallRequest } from './lowering';
import { CallSettler } from './settling';
import { templateArgumentsIn } from './swapping';

/** What a build knows about the host function that launches its kernel. */
export interface HostFunction {
  /** The symbol that the kernel has in the function's library. */
  readonly symbol: string;
  readonly steps: readonly Step[];
  readonly tensorMaps: MapVerdict;
  /** The other sources that were built with it. */
  readonly dependencies: readonly Dependency[];
  /** Present if the library has kernels that run, and whose lines may have moved since it was built. */
  readonly exactCall: (() => Promise<CallPlan>) | undefined;
  /** Makes the next run build the host code anew. */
  readonly forget: () => Promise<void>;
}

const callOf = ({ callee, launch }: Lowered): Call => ({
  isLaunch: false,
  hostFunction: callee,
  kernel: launch.instance,
  operators: [],
  scopes: [],
});

/** Reports the errors of a failed host build as those of any compile. */
async function reportingErrors<Value>(
  { onCompiled }: CallRequest,
  build: () => Promise<Value>,
): Promise<Value> {
  try {
    return await build();
  } catch (error) {
    if (error instanceof HostBuildFailure) onCompiled?.(error);
    throw error;
  }
}

/** Without a GPU, nothing shows which instance the function launches, so this takes the first that it has. */
export function inspectHostFunction(request: CallRequest): Promise<BuiltAlone & { report: Report }> {
  return reportingErrors(request, async () => {
    const { kernel, statement, onCompiled } = request;
    const { lowered, buildExact } = await lowerHostCall(request);
    const { binary, compiled } = await buildExact();
    onCompiled?.({ diagnostics: [], compiler: compiled.compiler });
    const symbols = Array.from(binary.ptx.matchAll(/\.entry ([\w$]+)\(/g), ([, symbol = '']) => symbol);
    const symbol = symbols.find((each) => readSymbol(each).name === kernel.name);
    if (symbol === undefined)
      throw new Failure(
        'launch',
        `The code of \`${statement.name}\` has no instance of \`${kernel.name}\`.`,
        'Call a function that launches it.',
      );
    const report = {
      launch: { ...lowered.launch, grid: undefined, block: undefined },
      variables: lowered.variables,
      call: callOf(lowered),
    };
    return {
      resources: resourcesOf(binary, symbol),
      symbol,
      ptx: binary.ptx,
      binaryPath: binary.path,
      report,
    };
  });
}

export function buildHostFunction(request: CallRequest): Promise<Build> {
  return reportingErrors(request, async () => {
    const { source, kernel, context } = request;
    const lowering = await lowerHostCall(request);
    const settler = new CallSettler(request, lowering);
    const settled = await settler.settle();
    const { object, call, swaps, observation, step, sources } = settled;
    const launch = step.launch as QueuedLaunch;
    const { binary, symbol } = swaps[0] ?? { binary: object.binary, symbol: launch.symbol };
    const { macros } = lowering;
    const geometry = geometrySchema.parse(launch);
    const instance = launch.qualifiedName + templateArgumentsIn(step);
    const lowered = {
      ...lowering.lowered,
      symbol,
      geometry,
      launch: { ...lowering.lowered.launch, ...geometry, instance },
    };
    const { parameters, allocations } = lowered;
    const plan: Plan = {
      kind: 'cuda',
      binaryPath: binary.path,
      symbol,
      ...geometry,
      parameters,
      allocations,
      call,
    };
    const resources = resourcesOf(binary, symbol);
    const unit = context.unitOf(source, kernel);
    const { limits } = context.target;
    const hasOtherKernels = observation.kernels.some((each) => !settler.isOwn(each));
    return {
      ...{ plan, lowered, macros, binaryDigest: binary.digest, ptx: binary.ptx },
      replay: undefined,
      violation: undefined,
      arithmetic: readArithmetic(binary.ptx, symbol),
      // The function's parameters are not the kernel's, so only a run shows what becomes of each buffer.
      accesses: [],
      hostFunction: {
        symbol: launch.symbol,
        steps: observation.steps,
        tensorMaps: settled.tensorMaps,
        dependencies: sources.flatMap(({ translationUnit: { file } }) =>
          context
            .translationUnitsAround(source)
            .filesOf(file.path)
            .map(({ path, text }) => codeDependency(path, text)),
        ),
        exactCall: hasOtherKernels && !object.isExact ? () => settler.exactCall(settled) : undefined,
        forget: () => settler.forget(),
      },
      report: {
        launch: lowered.launch,
        variables: lowered.variables,
        call: callOf(lowered),
        resources: {
          ...resources,
          occupancy:
            limits && computeOccupancy(limits, resources, volume(geometry.block), geometry.sharedBytes),
        },
        warnings: [
          ...unit.warnings,
          ...launchWarnings({
            geometry,
            limits,
            unsetConstants: [],
            unusedMacros: [...macros.keys()].filter((macro) => !unit.mentions(macro)),
          }),
        ],
      },
    };
  });
}
