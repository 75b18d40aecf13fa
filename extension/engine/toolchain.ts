import { realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import type { CudaLibrary } from '../core/reference/hostCall';
import { Failure } from '../core/result/failure';
import type { Settings } from '../core/settings';
import { entriesOf, isFile } from './files';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Each part is the first one found. They may come from different installations. */
export interface Toolchain {
  readonly nvcc: string | undefined;
  /** The library, and the folders of the headers that go with it. */
  readonly nvrtc: { readonly library: string; readonly includePaths: readonly string[] } | undefined;
  readonly sanitizer: string | undefined;
  /** The folder that holds cuda.h. */
  readonly headers: string | undefined;
}

const TARGETS = ['targets/x86_64-linux', 'targets/sbsa-linux', 'targets/aarch64-linux'];
const LIBRARY_FOLDERS = ['lib64', 'lib', ...TARGETS.map((target) => `${target}/lib`), 'lib/x86_64-linux-gnu'];
const HEADER_FOLDERS = [...TARGETS.map((target) => `${target}/include`), 'include'];

export function missingCompiler({ toolkitPath }: Pick<Settings, 'toolkitPath'>): Failure {
  return toolkitPath
    ? new Failure(
        'machine',
        `${toolkitPath} holds neither NVRTC nor nvcc.`,
        'Point the toolkit path at the folder that has `bin` and `include`, or clear it.',
      )
    : new Failure(
        'machine',
        'No CUDA compiler was found.',
        'Install the CUDA Toolkit 12 or 13, or set the toolkit path or CUDA_HOME.',
      );
}

export function missingSanitizer({ sanitizerPath }: Pick<Settings, 'sanitizerPath'>): Failure {
  return sanitizerPath
    ? new Failure(
        'machine',
        `There is no compute-sanitizer at ${sanitizerPath}.`,
        'Correct the sanitizer path, or clear it.',
      )
    : new Failure(
        'machine',
        'compute-sanitizer was not found.',
        "Install the CUDA Toolkit or conda-forge's `cuda-sanitizer-api`, or set the sanitizer path.",
      );
}

export function missingCupti({ toolkitPath }: Pick<Settings, 'toolkitPath'>): Failure {
  return new Failure(
    'machine',
    `CUPTI, which records traces, was not found${toolkitPath ? ` in ${toolkitPath}` : ''}.`,
    "Install the CUDA Toolkit or conda-forge's `cuda-cupti`, or put the folder of libcupti on LD_LIBRARY_PATH.",
  );
}

/** Newest first, by the numbers in their names. */
function matching(folder: string, pattern: RegExp): string[] {
  return entriesOf(folder)
    .flatMap(({ name }) => (pattern.test(name) ? name : []))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(folder, name));
}

export function findOnPath(name: string, environment: Environment): string[] {
  return (environment.PATH ?? '')
    .split(delimiter)
    .filter((folder) => folder.startsWith('/'))
    .map((folder) => join(folder, name))
    .filter(isFile);
}

/** An installation is a list of prefixes, since pip gives each part of CUDA 12 its own. */
function installations(toolkitPath: string, environment: Environment): string[][] {
  const withParts = (folder: string): string[] => [
    folder,
    ...matching(folder, /^cu(?:\d+|da_\w+|blas|sparse|solver|fft|rand)$/),
  ];
  if (toolkitPath) return [withParts(toolkitPath)];

  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV, HOME = homedir() } = environment;
  const onPath = findOnPath('nvcc', environment).flatMap((nvcc) =>
    [nvcc, realpathSync(nvcc)].map((path) => dirname(dirname(path))),
  );
  const pythons = findOnPath('python3', environment).map((python) => dirname(dirname(python)));
  const pip = [VIRTUAL_ENV, CONDA_PREFIX, ...pythons, join(HOME, '.local')]
    .flatMap((prefix) => (prefix ? matching(join(prefix, 'lib'), /^python3\.\d+$/) : []))
    .flatMap((library) =>
      ['site-packages', 'dist-packages'].map((packages) => join(library, packages, 'nvidia')),
    );
  return [
    ...[CUDA_HOME, CUDA_PATH, ...onPath, CONDA_PREFIX].flatMap((prefix) => (prefix ? [[prefix]] : [])),
    ...pip.map(withParts),
    ...['/usr/local/cuda', ...matching('/usr/local', /^cuda-1[2-9]/), '/opt/cuda'].map((prefix) => [prefix]),
  ];
}

function pathsIn(prefixes: readonly string[], folders: readonly string[]): string[] {
  return prefixes.flatMap((prefix) => folders.map((folder) => join(prefix, folder)));
}

function includePathsOf(prefixes: readonly string[]): string[] {
  const folders = pathsIn(prefixes, HEADER_FOLDERS).flatMap((folder) => [folder, join(folder, 'cccl')]);
  const found = folders.filter((folder) =>
    ['cuda_fp16.h', 'crt/host_defines.h', 'cuda/std/version'].some((header) => isFile(join(folder, header))),
  );
  return [...new Set(found.map((folder) => realpathSync(folder)))];
}

/**
 * Looks in CUDA_HOME, CUDA_PATH, PATH, conda, pip's `nvidia` packages and /usr/local/cuda, in that
 * order. With a toolkit path, it looks there alone.
 */
export function findToolchain(
  { toolkitPath, sanitizerPath }: Pick<Settings, 'toolkitPath' | 'sanitizerPath'>,
  environment: Environment,
): Toolchain {
  const all = installations(toolkitPath, environment);
  const first = (files: readonly string[]): string | undefined => pathsIn(all.flat(), files).find(isFile);

  let nvrtc: Toolchain['nvrtc'];
  for (const prefixes of all) {
    const [library] = pathsIn(prefixes, LIBRARY_FOLDERS)
      .flatMap((folder) => matching(folder, /^libnvrtc\.so\.1[2-9]$/))
      .filter(isFile);
    if (library === undefined) continue;
    nvrtc = { library: realpathSync(library), includePaths: includePathsOf(prefixes) };
    break;
  }
  const sanitizers = sanitizerPath
    ? [sanitizerPath, join(sanitizerPath, 'compute-sanitizer')]
    : [
        first(['bin/compute-sanitizer', 'compute-sanitizer/compute-sanitizer']),
        ...(toolkitPath ? [] : findOnPath('compute-sanitizer', environment)),
      ];
  const header = first(HEADER_FOLDERS.map((folder) => `${folder}/cuda.h`));
  return {
    nvcc: first(['bin/nvcc']),
    nvrtc,
    sanitizer: sanitizers.find((path) => path !== undefined && isFile(path)),
    headers: header && dirname(header),
  };
}

/** Where `findToolchain` looks, then on PATH, then the copy that comes with the interpreter's Triton. */
export function findDisassembler(
  { toolkitPath }: Pick<Settings, 'toolkitPath'>,
  environment: Environment,
  python?: string,
): string | undefined {
  const prefixes = python === undefined ? [] : [dirname(dirname(python))];
  const libraries = prefixes.flatMap((prefix) => matching(join(prefix, 'lib'), /^python3\.\d+$/));
  const triton = pathsIn(pathsIn(libraries, ['site-packages', 'dist-packages']), ['triton/backends/nvidia']);
  return [
    ...pathsIn(installations(toolkitPath, environment).flat(), ['bin/nvdisasm']),
    ...(toolkitPath ? [] : findOnPath('nvdisasm', environment)),
    ...pathsIn([...triton, ...prefixes], ['bin/nvdisasm']),
  ].find(isFile);
}

/** Where `findToolchain` looks, then on PATH, then where its own installers put it. */
export function findNcu(
  { toolkitPath, ncuPath }: Pick<Settings, 'toolkitPath' | 'ncuPath'>,
  environment: Environment,
): string | undefined {
  if (ncuPath) return [ncuPath, join(ncuPath, 'ncu')].find(isFile);
  const prefixes = installations(toolkitPath, environment).flat();
  const own = [
    ...matching('/opt/nvidia/nsight-compute', /^\d/),
    ...matching('/usr/local', /^NVIDIA-Nsight-Compute/),
  ];
  // npm-check-updates has the same name.
  const isNsight = (path: string): boolean => isFile(path) && !realpathSync(path).includes('/node_modules/');
  return [
    ...pathsIn(
      prefixes.flatMap((prefix) => matching(prefix, /^nsight-compute/)),
      ['ncu'],
    ),
    ...pathsIn(prefixes, ['bin/ncu']),
    ...(toolkitPath ? [] : [...findOnPath('ncu', environment), ...pathsIn(own, ['ncu'])]),
  ].find(isNsight);
}

function loaderFolders({ LD_LIBRARY_PATH = '' }: Environment): string[] {
  return LD_LIBRARY_PATH.split(delimiter).filter((folder) => folder.startsWith('/'));
}

export interface FoundLibrary extends CudaLibrary {
  readonly library: string;
  readonly headers: string | undefined;
}

/** A library such as cuBLAS: with its headers where `findToolchain` looks, or else alone on LD_LIBRARY_PATH. */
export function findLibrary(
  wanted: CudaLibrary,
  { toolkitPath }: Pick<Settings, 'toolkitPath'>,
  environment: Environment,
): FoundLibrary | undefined {
  const { name, header } = wanted;
  const libraryIn = (folders: readonly string[]): string | undefined =>
    folders.flatMap((folder) => matching(folder, new RegExp(`^lib${name}\\.so\\.\\d+$`))).find(isFile);
  for (const prefix of installations(toolkitPath, environment).flat()) {
    const headers = pathsIn([prefix], HEADER_FOLDERS).find((folder) => isFile(join(folder, header)));
    const library = headers && libraryIn(pathsIn([prefix], LIBRARY_FOLDERS));
    if (library) return { ...wanted, library, headers };
  }
  const library = libraryIn(loaderFolders(environment));
  return library === undefined ? undefined : { ...wanted, library, headers: undefined };
}

/**
 * Looks on LD_LIBRARY_PATH, as the loader would, and then where `findToolchain` does. It takes the
 * first of the driver's major version, or else an older one, or else any.
 */
export function findCupti(
  { toolkitPath }: Pick<Settings, 'toolkitPath'>,
  environment: Environment,
  driverCudaVersion = Infinity,
): { library: string; major: number } | undefined {
  const folders = [
    ...loaderFolders(environment),
    ...pathsIn(installations(toolkitPath, environment).flat(), [...LIBRARY_FOLDERS, 'extras/CUPTI/lib64']),
  ];
  const found = folders
    .flatMap((folder) => matching(folder, /^libcupti\.so\.1[2-9]$/))
    .filter(isFile)
    .map((library) => ({ library, major: Number(library.slice(-2)) }));
  const driverMajor = Math.floor(driverCudaVersion / 1000);
  return (
    found.find(({ major }) => major === driverMajor) ??
    found.find(({ major }) => major < driverMajor) ??
    found[0]
  );
}
