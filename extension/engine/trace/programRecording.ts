// Records a whole program as Chrome traces, one for each of its processes.
import { randomUUID } from 'node:crypto';
import { readdirSync, renameSync, statSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';
import { Failure } from '../../core/result/failure';
import type { StageRequest } from '../gpu/services';
import { digestOf } from '../store/cache';
import type { Conditions } from '../system/conditions';
import type { Environment } from '../system/environment';
import { runnerFolder } from '../system/platform';
import { runTool } from '../system/processes';
import { copyInto } from '../system/saving';
import { injectedLibrary, PROGRAM_LIMIT_MS, runInjected } from '../tools/injection';

/** Which part of a program to record. With a duration or a scope, the program is ended after it. */
export interface Stretch {
  /** The delay counts from the program's first use of CUDA. */
  readonly delaySeconds?: number | undefined;
  readonly durationSeconds?: number | undefined;
  /** The name of an NVTX range or a `record_function`, and how many of them to pass over. */
  readonly scope?: string | undefined;
  readonly skip?: number | undefined;
}

export interface RecordingRequest extends Conditions, Stretch {
  readonly words: readonly string[];
  /** Variables to add to the program's environment. */
  readonly environment?: Environment;
  /** Run it once more without a profiler, for the denominator of its utilization. */
  readonly isAlsoUnprofiled?: boolean | undefined;
  /** Do without PyTorch's profiler. */
  readonly isNative?: boolean | undefined;
  /** The folder to copy the traces to. By default they stay in the cache. */
  readonly outputFolder?: string | undefined;
}

export interface ProgramRecording {
  readonly paths: string[];
  /** How the program failed, if it did. */
  readonly failure: string | undefined;
  /** Whether the program was ended because the stretch was over. */
  readonly isCutOff: boolean;
}

async function unprofiledUs({
  services,
  words,
  folder,
  signal,
}: RecordingRequest & StageRequest): Promise<number> {
  const { environment, job, log } = services.platform;
  const [program = '', ...args] = words;
  const startMs = performance.now();
  const options = { environment, job, folder, signal, timeoutMs: PROGRAM_LIMIT_MS, onOutput: log };
  const { succeeded, ending } = await runTool(program, args, options);
  if (!succeeded)
    throw new Failure('input', `The program ${ending} without a profiler.`, 'Check the command.');
  return Math.round(1000 * (performance.now() - startMs));
}

export async function recordProgram(request: RecordingRequest & StageRequest): Promise<ProgramRecording> {
  const { platform, cache, worker } = request.services;
  const { words, settings, signal, delaySeconds, durationSeconds, scope, skip, outputFolder, onProgress } =
    request;
  const hasEnd = durationSeconds !== undefined || scope !== undefined;
  if (request.isAlsoUnprofiled && (hasEnd || delaySeconds))
    throw new Failure(
      'input',
      'An unprofiled run gives the time of the whole program.',
      'Record all of it, or leave that run out.',
    );
  const { gpu } = await worker.open(settings.gpu, signal);
  if (request.isAlsoUnprofiled) onProgress?.('Running it without a profiler', 'timing');
  const wallUs = request.isAlsoUnprofiled ? await unprofiledUs(request) : undefined;

  onProgress?.('Recording', 'recording');
  const key = digestOf(randomUUID());
  const { found, ...outcome } = await cache.withScratch(async (scratch) => {
    const named = (pattern: RegExp): string[] => readdirSync(scratch).filter((name) => pattern.test(name));
    const isOver = (): boolean => named(/^over$/).length > 0 && named(/^\d+\.part$/).length === 0;
    const { succeeded, ending } = await runInjected(request, {
      words,
      workingFolder: request.folder,
      folder: scratch,
      driverCudaVersion: gpu.driverCudaVersion,
      variables: {
        DELAY: delaySeconds,
        DURATION: durationSeconds,
        SCOPE: scope,
        SKIP: skip,
        UNPROFILED_US: wallUs,
        RECORD: 1,
      },
      environment: {
        ...request.environment,
        NVTX_INJECTION64_PATH: injectedLibrary(platform),
        PYTHONPATH: [
          !request.isNative && join(runnerFolder(platform), 'site'),
          platform.environment.PYTHONPATH,
        ]
          .filter(Boolean)
          .join(delimiter),
      },
      isDone: isOver,
      onOutput: platform.log,
    });
    // A process that died has left what it had written, which a reader takes as cut short.
    const names = named(/^\d+\.(?:json|part)$/).filter((name) => statSync(join(scratch, name)).size > 0);
    if (names.length === 0) {
      const missed =
        scope === undefined
          ? delaySeconds
            ? 'the delay was over'
            : 'it used CUDA'
          : `it entered \`${scope}\`${skip ? ` ${skip + 1} times` : ''}`;
      throw new Failure(
        'input',
        `Nothing was recorded: the program ${ending} before ${missed}.`,
        'Check the command and its output. One that imports PyTorch but uses CUDA without it needs --native.',
      );
    }
    const said = succeeded || isOver() ? undefined : `The program ${ending}.`;
    const stem = basename(words[0] ?? '').replaceAll(/[^\w.-]/g, '_');
    const traces = names.map((name) => {
      const trace = `${stem}.${parseInt(name)}.trace.json`;
      renameSync(join(scratch, name), join(scratch, trace));
      return trace;
    });
    const isCutOff = isOver();
    cache.publish(scratch, key, {});
    cache.prune();
    return { found: traces.map((name) => join(cache.entryFolder(key), name)), failure: said, isCutOff };
  });
  const paths =
    outputFolder === undefined ? found : found.map((path) => copyInto(outputFolder, path, basename(path)));
  return { paths, ...outcome };
}
