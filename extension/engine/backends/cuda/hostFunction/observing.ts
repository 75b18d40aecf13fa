// Runs a host function once before it is timed, to see what it launches and what else it needs.
import * as z from 'zod/mini';
import { explainNativeError } from '../../../../core/gpu/driverErrors';
import { rangeSchema, stepSchema, type RecordedCall } from '../../../../core/hostFunction/outcome';
import type { Plan } from '../../../../core/launch/plan';
import * as protocol from '../../../../core/protocol/worker';
import { Failure, problemOf } from '../../../../core/result/failure';
import { DRIVER_LIMIT, launchLimits } from '../../../gpu/limits';
import type { StageRequest } from '../../../gpu/services';
import { GpuWorker, holdingGpu } from '../../../gpu/worker';
import type { CallOptions } from '../../../system/child';
import type { PrepareRequest } from '../../prepared';

const MAX_QUOTED_CHARACTERS = 300;
/** A recording runs the function twice and replays it once. A library such as cuBLAS may load meanwhile. */
const RECORDING = { launches: 3, moreMs: 10_000 };

export const recordingOptions = (
  { settings, signal }: Pick<PrepareRequest, 'settings' | 'signal'>,
  refillMs: number,
): CallOptions =>
  launchLimits(settings, signal).forLaunches(RECORDING.launches, RECORDING.moreMs + 4 * refillMs);

export const observationSchema = z.object({
  /** The steps of the call that is timed, and the distinct kernels of all the calls that were made. */
  steps: z.array(stepSchema),
  kernels: z.array(stepSchema),
  /** What each tensor map covers, and the memory that it may lie in. */
  maps: z.array(rangeSchema),
  buffers: z.array(z.extend(rangeSchema, { name: z.string() })),
});
export type Observation = z.infer<typeof observationSchema>;

/** An error of the function itself is part of the value. */
export async function observe(
  plan: Plan,
  request: StageRequest & Partial<Pick<PrepareRequest, 'role'>>,
): Promise<Observation & Pick<RecordedCall, 'error'>> {
  const { services, settings, signal, role } = request;
  // During a sweep or a comparison, the warm worker holds another launch.
  const own = role === 'single' ? undefined : new GpuWorker(services.platform, services.contexts);
  const { child } = await (own ?? services.worker).openFor({ cooperative: false }, settings.gpu, signal);
  let isUsable = false;
  try {
    const { addresses, recorded } = await holdingGpu(child, request, 0, async () => {
      const startMs = performance.now();
      const prepared = await child.call(
        protocol.prepare,
        { plan, leaveEmptyUnwritten: false },
        { signal, limit: DRIVER_LIMIT },
      );
      const options = recordingOptions(request, performance.now() - startMs);
      return { ...prepared, recorded: await child.call(protocol.recordCall, {}, options) };
    });
    const { steps, firstSteps, tensorMaps, allocations, error } = recorded;
    const kernels = [
      ...new Map(
        [...firstSteps, ...steps].flatMap((step) => (step.launch ? [[step.name, step] as const] : [])),
      ).values(),
    ];
    // A cooperative launch leaves state in the context, and an error may have left anything.
    isUsable = !error && !kernels.some(({ launch }) => launch?.cooperative);
    const buffers = [
      ...plan.allocations.map(({ name, sizeBytes }, i) => ({
        name,
        sizeBytes,
        address: addresses[i] ?? '0',
      })),
      ...allocations.map((range) => ({ ...range, name: "the function's own allocation" })),
    ];
    return { steps, kernels, error, maps: tensorMaps, buffers };
  } catch (error) {
    throw problemOf(error).kind === 'crash' && !child.alive ? endedBy(child.lastOutput, error) : error;
  } finally {
    if (own || !isUsable) await (own ?? services.worker).discard();
  }
}

function endedBy(output: string, error: unknown): Failure {
  const lastLine = output.trim().split('\n').at(-1)?.slice(-MAX_QUOTED_CHARACTERS);
  const how = /\(.*\)/.exec(problemOf(error).cause)?.[0];
  return new Failure(
    'launch',
    `The host function ended its process${how ? ` ${how}` : ''}.${lastLine ? ` Its last line was "${lastLine}".` : ''}`,
    'Check its arguments. Buffers are on the GPU, so host code cannot read them. Give host data in braces, as in `{1, 2}`.',
    'see-log',
  );
}

export function failureOf({ code, message }: NonNullable<RecordedCall['error']>): Failure {
  return explainNativeError(code, message);
}
