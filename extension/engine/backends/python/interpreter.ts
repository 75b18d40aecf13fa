import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { Failure } from '../../../core/result/failure';
import type { Settings } from '../../../core/settings';
import type { ServerCommand } from '../../system/child';
import { chosenPython, type Environment } from '../../system/environment';
import { isFile } from '../../system/files';
import { runnerFolder, type Platform } from '../../system/platform';
import { runTool } from '../../system/processes';

export const CHOOSE_PYTHON =
  'Choose one with --python, the setting kernelLens.pythonPath, or the Python extension.';

/** It throws if there is no interpreter. */
export function findPython(
  { pythonPath }: Pick<Settings, 'pythonPath'>,
  folder: string,
  environment: Environment,
): string {
  const found = chosenPython(pythonPath, folder, environment);
  if (found !== undefined) return found;
  const cause = pythonPath
    ? `There is no Python interpreter at ${pythonPath}.`
    : 'No Python interpreter was found.';
  throw new Failure('machine', cause, CHOOSE_PYTHON);
}

/** As in extension/runner/kernel_lens_runner/versions.py. */
const OLDEST = { Python: '3.9', PyTorch: '2.4', Triton: '3.1' };

/** A version that could not be read passes. */
function requireVersion(python: string, name: keyof typeof OLDEST, version: string): void {
  if (!/^\d/.test(version) || version.localeCompare(OLDEST[name], 'en', { numeric: true }) >= 0) return;
  throw new Failure(
    'machine',
    `Kernel Lens needs ${name} ${OLDEST[name]} or later, and ${python} has ${name} ${version}.`,
    `Upgrade ${name}, or choose another interpreter.`,
  );
}

/** It reads the packages' versions without importing them, which would take seconds. Any Python can run it. */
const PRINT_VERSIONS = `
import platform, sys
def of(name):
    if sys.version_info < (3, 8): return "-"
    import importlib.metadata as m, importlib.util as u
    try: return m.version(name)
    except m.PackageNotFoundError: return "found" if u.find_spec(name) else "-"
print(" ".join(["versions", platform.python_version(), of("torch"), of("triton")]))`;

export async function examinePython(
  settings: Settings,
  folder: string,
  environment: Environment,
): Promise<string> {
  const python = findPython(settings, folder, environment);
  const { output } = await runTool(python, ['-c', PRINT_VERSIONS], {
    environment,
    folder: '/',
    timeoutMs: 30_000,
  });
  const [, version = '-', torch = '-', triton = '-'] = /^versions (\S+) (\S+) (\S+)/m.exec(output) ?? [];
  requireVersion(python, 'Python', version);
  if (torch === '-')
    throw new Failure(
      'machine',
      `${python} has no PyTorch. Triton and PyTorch benchmarks need it.`,
      CHOOSE_PYTHON,
    );
  requireVersion(python, 'PyTorch', torch);
  requireVersion(python, 'Triton', triton);
  return `${version} at ${python}, with PyTorch ${torch} and ${triton === '-' ? 'no Triton' : `Triton ${triton}`}`;
}

const FILE_GUARD = 'libkernel_lens_files.so';

const PYTHON_ENVIRONMENT: Environment = {
  PYTHONUNBUFFERED: '1',
  // A plot must not open a window and wait.
  MPLBACKEND: 'Agg',
  TRITON_INTERPRET: undefined,
  CUDA_LAUNCH_BLOCKING: undefined,
};

/** conda's Triton takes `ptxas` from PATH and its PyTorch reads CONDA_PREFIX, so they need an active environment. */
function activating(python: string, { PATH }: Environment): Environment {
  const folder = dirname(python);
  const isActive = PATH?.split(delimiter).includes(folder) ?? false;
  if (isActive || !existsSync(join(dirname(folder), 'conda-meta'))) return {};
  return { PATH: [folder, PATH].filter(Boolean).join(delimiter), CONDA_PREFIX: dirname(folder) };
}

/** The environment of every process that runs the user's Python. It preloads native/files. */
export function pythonEnvironment({ distFolder, environment }: Platform, python: string): Environment {
  const common = { ...PYTHON_ENVIRONMENT, ...activating(python, environment) };
  if (!isFile(join(distFolder, FILE_GUARD))) return common;
  const { LD_PRELOAD, LD_LIBRARY_PATH } = environment;
  return {
    ...common,
    // LD_PRELOAD ends a path at a space, so it gets the name alone.
    LD_PRELOAD: [LD_PRELOAD, FILE_GUARD].filter(Boolean).join(delimiter),
    LD_LIBRARY_PATH: [LD_LIBRARY_PATH, distFolder].filter(Boolean).join(delimiter),
  };
}

/** A runner takes seconds to start, so a cancelled call gets time to finish and leave it warm. */
const CANCEL_GRACE_MS = 1500;

export function runnerCommand(
  platform: Platform,
  python: string,
  environment: Environment = {},
): ServerCommand {
  return {
    name: 'Python runner',
    command: [python, runnerFolder(platform)],
    environment: { ...pythonEnvironment(platform, python), ...environment },
    cancelGraceMs: CANCEL_GRACE_MS,
    startsPrograms: true,
  };
}
