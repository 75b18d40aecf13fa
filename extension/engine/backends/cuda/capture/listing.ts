// Records a program, and lists its launches of one kernel with the numbers that capture them.
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import * as z from 'zod/mini';
import {
  groupLaunches,
  qualifiedNameIn,
  type LaunchListing,
  type RecordedLaunch,
} from '../../../../core/capture/launches';
import { dim3Schema } from '../../../../core/launch/plan';
import { Failure } from '../../../../core/result/failure';
import { rememberWorkspaceCommand } from '../../../store/commands';
import { recordProgram } from '../../../trace/programRecording';
import type { ListingRequest } from '../../backend';
import type { PrepareRequest } from '../../prepared';
import type { KernelCase } from '../benchmark';
import { CudaBuildContext } from '../buildContext';
import { programOf } from './program';

const DEFAULT_SECONDS = 120;

const eventSchema = z.object({
  cat: z.string(),
  name: z.string(),
  ts: z.number(),
  dur: z.number(),
  args: z.object({ correlation: z.number(), grid: z.optional(dim3Schema), block: z.optional(dim3Schema) }),
});

/** native/inject writes one event on each line. A process that died may have left half of one. */
function eventIn(line: string): z.infer<typeof eventSchema> | undefined {
  try {
    return eventSchema.safeParse(JSON.parse(line.replace(/,$/, ''))).data;
  } catch {
    return undefined;
  }
}

/** One process's launches, in the order of its calls. Those of graphs are apart, since Capture counts none. */
export async function readLaunches(
  path: string,
  qualifiedName: string,
): Promise<{ launches: RecordedLaunch[]; inGraphsCount: number }> {
  const ownName = qualifiedName.split('::').at(-1) ?? '';
  const all: (RecordedLaunch & { correlation: number })[] = [];
  const graphs = new Set<number>();
  for await (const line of createInterface({ input: createReadStream(path) })) {
    const event = line.includes(ownName) || line.includes('GraphLaunch') ? eventIn(line) : undefined;
    if (!event) continue;
    const { cat, name: signature, ts: startUs, dur: durationUs } = event;
    const { correlation, grid, block } = event.args;
    if (cat !== 'kernel' && signature.includes('GraphLaunch')) graphs.add(correlation);
    else if (grid && block && qualifiedNameIn(signature) === qualifiedName)
      all.push({ signature, grid, block, startUs, durationUs, correlation });
  }
  const launches = all.filter(({ correlation }) => !graphs.has(correlation));
  return {
    launches: launches.sort((a, b) => a.correlation - b.correlation),
    inGraphsCount: all.length - launches.length,
  };
}

export async function listLaunches(
  benchmark: KernelCase,
  request: PrepareRequest & ListingRequest,
): Promise<LaunchListing> {
  const { source, kernel } = benchmark;
  const { command: given, durationSeconds = DEFAULT_SECONDS, services } = request;
  const { gpu } = await CudaBuildContext.of(request);
  if (gpu instanceof Failure) throw gpu;
  const { command, words, environment } = await programOf(benchmark, given, request);
  const { paths, failure, isCutOff } = await recordProgram({
    ...request,
    words,
    environment,
    folder: command.folder,
    durationSeconds,
    isNative: true,
    // A request's own `scope` holds its compiled code, and names no range of the program.
    scope: undefined,
  });
  const processes = await Promise.all(paths.map((path) => readLaunches(path, kernel.qualifiedName)));
  const launches = groupLaunches(processes.map((each) => each.launches));
  const notes = [
    ...(failure === undefined ? [] : [failure]),
    ...(isCutOff ? [`The program was ended ${durationSeconds} s after it first used CUDA.`] : []),
    ...(processes.some(({ inGraphsCount }) => inGraphsCount > 0)
      ? ['Its launches inside CUDA graphs are left out, since they cannot be captured.']
      : []),
  ];
  if (launches.length === 0)
    throw new Failure(
      'needs-launch',
      [`No launch of \`${kernel.qualifiedName}\` was recorded.`, ...notes].join(' '),
      'Give it other arguments, or another command. The log has its output.',
      'see-log',
    );
  if (given.words.length > 0)
    rememberWorkspaceCommand(
      { file: source.file, folder: request.folder },
      given,
      services.platform.environment,
    );
  return { launches, notes };
}
