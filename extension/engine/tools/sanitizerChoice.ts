// Which of the installed copies of compute-sanitizer is used.
import { fitting } from '../../core/compile/releases';
import type { Gpu } from '../../core/gpu/gpu';
import { lackedOptions, readHelp, releaseOf, type SanitizerHelp } from '../../core/memcheck/options';
import { Failure } from '../../core/result/failure';
import { listWords } from '../../core/result/format';
import type { Settings } from '../../core/settings';
import type { Environment } from '../system/environment';
import { askTool } from '../system/processes';
import { findSanitizers, missingSanitizer, type Search } from './toolchain';

export interface Sanitizer {
  readonly path: string;
  readonly help: SanitizerHelp;
}

async function openSanitizer(
  path: string,
  environment: Environment,
  signal?: AbortSignal,
): Promise<Sanitizer> {
  const output = await askTool(path, '--help', environment, signal);
  const help = readHelp(output);
  if (!help)
    throw new Failure(
      'machine',
      `${path} does not answer as compute-sanitizer does: ${output.trim().slice(0, 200) || 'it prints nothing'}.`,
      'Reinstall it, or set the sanitizer path.',
    );
  const lacked = lackedOptions(help);
  if (lacked.length > 0)
    throw new Failure(
      'machine',
      `compute-sanitizer ${help.version} at ${path} lacks ${listWords(lacked)}.`,
      'Install that of CUDA 12 or 13, or set the sanitizer path.',
    );
  return { path, help };
}

/** Takes the first that fits the GPU and its driver. If none fits, the first that runs reports why. */
export async function chooseSanitizer(
  search: Search & Pick<Settings, 'sanitizerPath'>,
  environment: Environment,
  gpu: Gpu | undefined,
  signal?: AbortSignal,
): Promise<Sanitizer> {
  const asked = await Promise.allSettled(
    findSanitizers(search, environment).map((path) => openSanitizer(path, environment, signal)),
  );
  const usable = asked.flatMap((answer) =>
    answer.status === 'fulfilled'
      ? { ...answer.value, name: 'compute-sanitizer', release: releaseOf(answer.value.help) }
      : [],
  );
  const need = gpu && { arch: `sm_${gpu.major}${gpu.minor}`, driverCudaVersion: gpu.driverCudaVersion };
  const chosen = (need && fitting(usable, need)[0]) ?? usable[0];
  if (chosen) return chosen;
  throw asked[0]?.status === 'rejected' ? asked[0].reason : missingSanitizer(search);
}
