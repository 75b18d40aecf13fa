// What can be done with a compiled CUDA launch.
import { once } from 'node:events';
import { AnnotationError } from '../../../core/expression/errors';
import type { Gpu } from '../../../core/gpu/gpu';
import { annotationDiagnostic } from '../../../core/launch/checking';
import { volume, type CallPlan, type Plan } from '../../../core/launch/plan';
import { withFewBlocks, withoutRandomValues } from '../../../core/memcheck/plans';
import * as protocol from '../../../core/protocol/worker';
import { cancelled, type Problem } from '../../../core/result/failure';
import { DRIVER_LIMIT } from '../../gpu/limits';
import { workerCommand } from '../../system/child';
import type { Platform } from '../../system/platform';
import type { Checked } from '../../tools/sanitizer';
import type { Launchable } from '../../tools/underTool';
import type { Preparation, Prepared, Report } from '../prepared';
import { alternateBuilds } from './alternation';
import type { CudaBenchmark } from './benchmark';
import type { Build } from './build';
import type { CudaBuildContext } from './buildContext';
import { countableLaunch } from './countable';
import { measureRows } from './hostFunction/rows';
import { traceOf } from './recorder';
import type { ReferenceBuild } from './reference';
import { repeatWarnings } from './repeating';
import { openSession } from './session';

export interface CompiledLaunch {
  readonly benchmark: CudaBenchmark;
  readonly build: Build;
  readonly reference: ReferenceBuild | undefined;
  /** A GPU of the model that it was compiled for. */
  readonly gpu: Gpu;
  readonly context: CudaBuildContext;
}

function withReferenceProblem(
  report: Report,
  { benchmark, build }: CompiledLaunch,
  problem: Problem,
): Report {
  const { reference } = build.lowered;
  const { file, lines } = benchmark.source;
  if (!reference) return report;
  const message = `The reference did not run. ${problem.cause} ${problem.remedy}`;
  const diagnostic = annotationDiagnostic(new AnnotationError(message, reference.span), file, lines);
  const severity = problem.kind === 'machine' ? 'warning' : 'error';
  return {
    ...report,
    reference: { name: reference.name, call: report.reference?.call, problem },
    diagnostics: [...(report.diagnostics ?? []), { ...diagnostic, severity }],
  };
}

export function preparedLaunch(preparation: Preparation, launch: CompiledLaunch): Prepared {
  const { benchmark, build, gpu, context } = launch;
  const prepared: Prepared = {
    ...preparation,
    open: (request) => openSession(prepared, launch, request),
    withoutReference({ problem }) {
      const report = withReferenceProblem(preparation.report, launch, problem);
      return preparedLaunch({ ...preparation, report }, { ...launch, reference: undefined });
    },
    async followUp(measurement, request) {
      const { timing, warnings = [] } = measurement.report;
      if (!timing) return measurement;
      const { call = build.report.call } = measurement.report;
      const report = {
        ...measurement.report,
        ...(call && !call.kernels && { call: { ...call, ...(await measureRows(build, timing, request)) } }),
        warnings: [...(await repeatWarnings(build, timing, request)), ...warnings],
        ...(request.recordTrace && { trace: await traceOf(launch, timing, request) }),
      };
      return { ...measurement, report };
    },
    alternate: (baseline, request) => alternateBuilds(launch, baseline, request),
    countable: () => countableLaunch(launch),
    checkable: ({ platform, worker }) => ({
      gpu,
      checked: checkedBuild(platform, build),
      ownFile: (path) => context.unitOf(benchmark.source, benchmark.kernel).ownFile(path),
      discard: () => void worker.discard(),
    }),
    profilable: ({ platform }, { roofline }) => ({
      launchable: launchablePlan(platform, build.plan),
      startsProfiler: false,
      neededBytes: roofline?.work.bytes,
    }),
  };
  return prepared;
}

/** `exactCall` gives the host function's build in which findings have their present lines. */
function launchablePlan(
  platform: Platform,
  given: Plan,
  leaveEmptyUnwritten = false,
  exactCall?: () => Promise<CallPlan>,
): Launchable {
  let plan = given;
  return {
    async load(child, signal) {
      await child.call(protocol.start, {}, { signal, limit: DRIVER_LIMIT });
      if (!exactCall) return;
      // A cancelled check does not wait for nvcc, whose build is kept for the next one.
      const call = await Promise.race([
        exactCall(),
        ...(signal ? [once(signal, 'abort').then(() => Promise.reject(cancelled()))] : []),
      ]);
      plan = { ...given, call: { ...call, endsAt: given.call?.endsAt } };
    },
    server: workerCommand(platform, 'measure'),
    launch: async (child, options, { buffers }) => {
      const request = { plan, leaveEmptyUnwritten };
      const { addresses } = await child.call(protocol.prepare, request, { ...options, limit: DRIVER_LIMIT });
      buffers.push(
        ...plan.allocations.map((allocation, i) => ({ ...allocation, address: BigInt(addresses[i] ?? 0) })),
      );
      await child.call(protocol.check, { survey: 'none' }, options);
    },
  };
}

export function checkedBuild(
  platform: Platform,
  { plan: timed, binaryDigest, replay, ptx, report, hostFunction }: Build,
): Checked {
  const usesShared = (report.resources.staticSharedBytes ?? 0) + timed.sharedBytes > 0;
  const maps = hostFunction?.tensorMaps ?? replay?.mapVerdict;
  const [doubt, overruns] = [replay?.doubt ?? maps?.doubt, maps?.overruns];
  const checkedOf = (plan: Plan): Checked => ({
    identity: hostFunction?.exactCall ? undefined : { ...plan, binaryPath: binaryDigest, doubt, overruns },
    doubt,
    overruns,
    launchableBy: (tool) => launchablePlan(platform, plan, tool === 'initcheck', hostFunction?.exactCall),
    blocks: volume(plan.grid) < volume(timed.grid) ? volume(plan.grid) : undefined,
    forRaces: usesShared ? (mostBlocks) => checkedOf(withFewBlocks(plan, ptx, mostBlocks)) : undefined,
    onZeros: () => checkedOf(withoutRandomValues(plan)),
  });
  // The sanitizer sees no bounds inside a mapping, so each buffer gets its own allocation if possible.
  return checkedOf(timed.addresses === 'preferred' ? { ...timed, addresses: undefined } : timed);
}
