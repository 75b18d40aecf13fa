// Runs a user's program with native/inject inside each of its processes.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod/mini';
import { explainNativeError } from '../../core/gpu/driverErrors';
import type { StageRequest } from '../gpu/services';
import type { Environment } from '../system/environment';
import { hasAppeared, isFile } from '../system/files';
import { missingAddon, type Platform } from '../system/platform';
import { runTool, type ToolOutcome } from '../system/processes';
import { findCupti, missingCupti } from './toolchain';

export const PROGRAM_LIMIT_MS = 12 * 3_600_000;

const failureSchema = z.object({ code: z.string(), message: z.string() });

export interface Injection {
  readonly words: readonly string[];
  readonly workingFolder: string;
  /** The folder into which the injected library writes its answer. */
  readonly folder: string;

  readonly driverCudaVersion: number;
  /** native/inject reads each with KERNEL_LENS_ before its name. */
  readonly variables: Readonly<Record<string, string | number | undefined>>;
  readonly environment: Environment;

  readonly isDone?: () => boolean;
  readonly onOutput?: (text: string) => void;
}

export function injectedLibrary(platform: Platform): string {
  const library = join(platform.distFolder, 'libkernel_lens_inject.so');
  if (isFile(library)) return library;
  throw missingAddon(platform) ?? explainNativeError('KL_BUILT_WITHOUT_CUPTI', '');
}

/** `answer` is what a process wrote before it ended itself, if one did. */
export async function runInjected(
  { services: { platform }, settings, signal }: StageRequest,
  injection: Injection,
): Promise<ToolOutcome & { answer: unknown }> {
  const { words, folder, variables } = injection;
  const [program = '', ...args] = words;
  const library = injectedLibrary(platform);
  const search = { ...settings, folder: injection.workingFolder };
  const cupti = findCupti(search, platform.environment, injection.driverCudaVersion)?.library;
  if (cupti === undefined) throw missingCupti(settings);
  const all: Injection['variables'] = { ...variables, FOLDER: folder, CUPTI: cupti };
  const asked = Object.entries(all).map(
    ([name, value]) => [`KERNEL_LENS_${name}`, value?.toString()] as const,
  );
  const answerPath = join(folder, 'outcome.json');
  const outcome = await runTool(program, args, {
    environment: {
      ...platform.environment,
      ...injection.environment,
      ...Object.fromEntries(asked),
      CUDA_INJECTION64_PATH: library,
    },
    folder: injection.workingFolder,
    signal,
    timeoutMs: PROGRAM_LIMIT_MS,
    isDone: () => hasAppeared(answerPath) || injection.isDone?.() === true,
    strayMark: `KERNEL_LENS_FOLDER=${folder}`,
    job: platform.job,
    onOutput: injection.onOutput,
  });
  const answer: unknown = hasAppeared(answerPath) ? JSON.parse(readFileSync(answerPath, 'utf8')) : undefined;
  const failure = failureSchema.safeParse(answer).data;
  if (failure) throw explainNativeError(failure.code, failure.message);
  return { ...outcome, answer };
}
