import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, dirname, join } from 'node:path';
import type { CudaLibrary } from '../../core/reference/hostCall';
import { Failure } from '../../core/result/failure';
import type { Settings } from '../../core/settings';
import { chosenPython, findOnPath, type Environment } from '../system/environment';
import { entriesOf, isFile, realPathOf } from '../system/files';

/** Where CUDA is looked for, beside what the environment says. */
export interface Search extends Pick<Settings, 'toolkitPath'>, Partial<Pick<Settings, 'pythonPath'>> {
  /** The project's folder, which may have a `.venv`. */
  readonly folder?: string | undefined;
  /** A compiler that is in use. Its installation comes first. */
  readonly beside?: string | undefined;
}

export interface Nvrtc {
  readonly library: string;
  /** The folders of the headers that go with the library. */
  readonly includePaths: readonly string[];
}

/** Every compiler, of any release, in the order of the search. */
export interface Installed {
  readonly nvrtcs: readonly (Nvrtc & { readonly release: string })[];
  readonly nvccs: readonly string[];
}

/** A toolkit for cross-compiling has the other machine's folders too. */
export function foldersOfThisMachine(): { libraries: string[]; headers: string[] } {
  const machine = process.arch === 'arm64' ? 'aarch64' : 'x86_64';
  const targets = [...(machine === 'aarch64' ? ['sbsa'] : []), machine].map(
    (name) => `targets/${name}-linux`,
  );
  return {
    libraries: ['lib64', 'lib', ...targets.map((target) => `${target}/lib`), `lib/${machine}-linux-gnu`],
    headers: [...targets.map((target) => `${target}/include`), 'include'],
  };
}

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
  // Most of the folders that are searched do not exist, and the error of reading one is slow.
  if (!existsSync(folder)) return [];
  return entriesOf(folder)
    .flatMap(({ name }) => (pattern.test(name) ? name : []))
    .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
    .map((name) => join(folder, name));
}

/**
 * An installation is a list of prefixes, since pip gives each part of CUDA 12 its own. CUDA 13 has one
 * folder beside those, and their headers must not mix.
 */
function installationsIn(folder: string): string[][] {
  return [
    ...matching(folder, /^cu\d+$/).map((prefix) => [prefix]),
    [folder, ...matching(folder, /^cu(?:da_\w+|blas|sparse|solver|fft|rand)$/)],
  ];
}

/** The folders of an environment's packages, found without starting its interpreter. */
function packageFolders(prefix: string): string[] {
  const libraries = ['lib', 'lib64'].flatMap((name) => matching(join(prefix, name), /^python3\.\d+t?$/));
  return pathsIn(libraries, ['site-packages', 'dist-packages']);
}

/** The setting may name an interpreter, its environment, or a command. A link may lead to another environment. */
function prefixesOfPython(pythonPath: string, environment: Environment): string[] {
  const [python] = pythonPath.includes('/') ? [pythonPath] : findOnPath(pythonPath, environment);
  if (python === undefined) return [];
  return isFile(python) ? [python, realPathOf(python)].map((path) => dirname(dirname(path))) : [python];
}

/** The folders of headers that Python and its packages bring, for the interpreter that would be chosen. */
export function packageIncludeFolders(
  pythonPath: string,
  folder: string,
  environment: Environment,
): string[] {
  const python = chosenPython(pythonPath, folder, environment);
  const prefixes = python === undefined ? [] : prefixesOfPython(python, environment);
  return [
    ...prefixes.flatMap(packageFolders).flatMap((packages) => matching(packages, /^\w+$/)),
    // conda puts its packages' headers into the environment's own folder.
    ...prefixes.filter((prefix) => existsSync(join(prefix, 'conda-meta'))),
  ]
    .flatMap((root) => pathsIn([root], ['include', 'include/torch/csrc/api/include']))
    .concat(prefixes.flatMap((prefix) => matching(join(prefix, 'include'), /^python3\.\d+t?$/)))
    .filter((path) => existsSync(path));
}

/** Lists the installations in the order of docs/setup.md. With a toolkit path, it lists only that. */
export function installations(
  { toolkitPath, pythonPath = '', folder, beside }: Search,
  environment: Environment,
): string[][] {
  const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX, VIRTUAL_ENV, HOME = homedir() } = environment;
  const toolkits = (...prefixes: (string | undefined)[]): string[][] =>
    prefixes.flatMap((prefix) => (prefix ? [[prefix]] : []));
  const wheels = (...prefixes: (string | undefined)[]): string[][] =>
    prefixes
      .flatMap((prefix) => (prefix ? packageFolders(prefix) : []))
      .flatMap((packages) => installationsIn(join(packages, 'nvidia')));
  const prefixOf = (program: string): string => dirname(dirname(program));
  const all = toolkitPath
    ? installationsIn(toolkitPath)
    : [
        ...toolkits(CUDA_HOME, CUDA_PATH),
        ...findOnPath('nvcc', environment).flatMap((nvcc) =>
          toolkits(prefixOf(nvcc), prefixOf(realPathOf(nvcc))),
        ),
        ...toolkits(CONDA_PREFIX),
        ...wheels(
          VIRTUAL_ENV,
          CONDA_PREFIX,
          ...findOnPath('python3', environment).map(prefixOf),
          join(HOME, '.local'),
        ),
        ...toolkits('/usr/local/cuda', ...matching('/usr/local', /^cuda-1\d/), '/opt/cuda'),
        // These follow the whole toolkits, since PyTorch's wheels bring only some of the headers.
        ...[...prefixesOfPython(pythonPath, environment), folder && join(folder, '.venv')].flatMap(
          (prefix) => [
            ...wheels(prefix),
            // The environment may be conda's, with CUDA from conda-forge.
            ...toolkits(prefix),
          ],
        ),
      ];
  if (beside === undefined) return all;
  // One prefix may lie inside another, as /usr/local/cuda does in /usr.
  const path = realPathOf(beside);
  const depthOf = (prefixes: readonly string[]): number =>
    Math.max(
      0,
      ...prefixes.map(realPathOf).map((prefix) => (path.startsWith(`${prefix}/`) ? prefix.length : 0)),
    );
  const depths = all.map(depthOf);
  const own = all[depths.indexOf(Math.max(1, ...depths))];
  return own ? [own, ...all] : all;
}

/** Those that are files, each once however many links lead to it. */
function distinctFiles(paths: readonly string[]): string[] {
  const files = paths.filter(isFile);
  const real = files.map(realPathOf);
  return files.filter((_, i) => real.indexOf(real[i] ?? '') === i);
}

function pathsIn(prefixes: readonly string[], folders: readonly string[]): string[] {
  return prefixes.flatMap((prefix) => folders.map((folder) => join(prefix, folder)));
}

function includePathsOf(prefixes: readonly string[]): string[] {
  const folders = pathsIn(prefixes, foldersOfThisMachine().headers).flatMap((folder) => [
    folder,
    join(folder, 'cccl'),
  ]);
  const found = folders.filter((folder) =>
    ['cuda_fp16.h', 'crt/host_defines.h', 'cuda/std/version'].some((header) => isFile(join(folder, header))),
  );
  return [...new Set(found.map((folder) => realpathSync(folder)))];
}

/** Reads the version from the library's name, or for pip from the name of the builtins beside it. */
function releaseOfNvrtc(library: string): string {
  const [, major = '', minor] = /\.so\.(\d+)(?:\.(\d+)\.\d+)?/.exec(basename(library)) ?? [];
  if (minor !== undefined) return `${major}.${minor}`;
  const [builtins] = matching(dirname(library), new RegExp(`^libnvrtc-builtins\\.so\\.${major}\\.\\d+$`));
  return builtins?.split('.so.').at(-1) ?? major;
}

export function findCompilers(search: Search, environment: Environment): Installed {
  const all = installations(search, environment);
  const nvrtcs = new Map<string, Installed['nvrtcs'][number]>();
  for (const prefixes of all) {
    const links = pathsIn(prefixes, foldersOfThisMachine().libraries).flatMap((folder) =>
      // CUDA 11 has a minor version in the name.
      matching(folder, /^libnvrtc\.so\.(?:1[2-9]|11\.\d)$/),
    );
    for (const link of links.filter(isFile)) {
      const library = realPathOf(link);
      if (nvrtcs.has(library)) continue;
      const release = releaseOfNvrtc(/\.so\.\d/.test(basename(library)) ? library : link);
      nvrtcs.set(library, { library, release, includePaths: includePathsOf(prefixes) });
    }
  }
  return { nvrtcs: [...nvrtcs.values()], nvccs: distinctFiles(pathsIn(all.flat(), ['bin/nvcc'])) };
}

export function findSanitizers(
  search: Search & Pick<Settings, 'sanitizerPath'>,
  environment: Environment,
): string[] {
  const { toolkitPath, sanitizerPath } = search;
  if (sanitizerPath) return distinctFiles([sanitizerPath, join(sanitizerPath, 'compute-sanitizer')]);
  return distinctFiles([
    ...installations(search, environment)
      .flat()
      .flatMap(
        (prefix) =>
          pathsIn([prefix], ['bin/compute-sanitizer', 'compute-sanitizer/compute-sanitizer']).find(isFile) ??
          [],
      ),
    ...(toolkitPath ? [] : findOnPath('compute-sanitizer', environment)),
  ]);
}

/** Those where `findCompilers` looks, then those on PATH, then the copy that comes with the interpreter's Triton. */
export function findBinaryTools(
  name: 'nvdisasm' | 'ptxas',
  search: Search,
  environment: Environment,
  python?: string,
): string[] {
  const prefixes = python === undefined ? [] : [dirname(dirname(python))];
  const triton = pathsIn(prefixes.flatMap(packageFolders), ['triton/backends/nvidia']);
  return distinctFiles([
    ...pathsIn(installations(search, environment).flat(), [`bin/${name}`]),
    ...(search.toolkitPath ? [] : findOnPath(name, environment)),
    ...pathsIn([...triton, ...prefixes], [`bin/${name}`]),
  ]);
}

/** Where `findCompilers` looks, then on PATH, then where its own installers put it. */
export function findNcu(
  { toolkitPath, ncuPath }: Pick<Settings, 'toolkitPath' | 'ncuPath'>,
  environment: Environment,
): string | undefined {
  if (ncuPath) return [ncuPath, join(ncuPath, 'ncu')].find(isFile);
  const prefixes = installations({ toolkitPath }, environment).flat();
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

/** On PATH, then in a toolkit, then where its own installers put it. Nsight Compute comes with a copy. */
export function findNsys(environment: Environment): string | undefined {
  const prefixes = installations({ toolkitPath: '' }, environment).flat();
  const own = ['nsight-systems', 'nsight-systems-cli'].flatMap((name) =>
    matching(`/opt/nvidia/${name}`, /^\d/),
  );
  const ofCompute = [
    ...prefixes.flatMap((prefix) => matching(prefix, /^nsight-compute/)),
    ...matching('/opt/nvidia/nsight-compute', /^\d/),
  ];
  return [
    ...findOnPath('nsys', environment),
    ...pathsIn([...prefixes, ...own], ['bin/nsys']),
    ...pathsIn(ofCompute, ['host/target-linux-x64/nsys']),
  ].find(isFile);
}

function loaderFolders({ LD_LIBRARY_PATH = '' }: Environment): string[] {
  return LD_LIBRARY_PATH.split(delimiter).filter((folder) => folder.startsWith('/'));
}

export interface FoundLibrary extends CudaLibrary {
  readonly library: string;
  readonly headers: string | undefined;
}

/** A library such as cuBLAS: with its headers where `findCompilers` looks, or else alone on LD_LIBRARY_PATH. */
export function findLibrary(
  wanted: CudaLibrary,
  search: Search,
  environment: Environment,
): FoundLibrary | undefined {
  const { name, header } = wanted;
  const libraryIn = (folders: readonly string[]): string | undefined =>
    folders.flatMap((folder) => matching(folder, new RegExp(`^lib${name}\\.so\\.\\d+$`))).find(isFile);
  for (const prefix of installations(search, environment).flat()) {
    const headers = pathsIn([prefix], foldersOfThisMachine().headers).find((folder) =>
      isFile(join(folder, header)),
    );
    const library = headers && libraryIn(pathsIn([prefix], foldersOfThisMachine().libraries));
    if (library) return { ...wanted, library, headers };
  }
  const library = libraryIn(loaderFolders(environment));
  return library === undefined ? undefined : { ...wanted, library, headers: undefined };
}

/** The shared CUDA runtime of a major version: on LD_LIBRARY_PATH, or else where `findCompilers` looks. */
export function findRuntime(major: number, search: Search, environment: Environment): string | undefined {
  const installed = pathsIn(installations(search, environment).flat(), foldersOfThisMachine().libraries);
  return pathsIn([...loaderFolders(environment), ...installed], [`libcudart.so.${major}`]).find(isFile);
}

/**
 * Looks on LD_LIBRARY_PATH, as the loader would, and then where `findCompilers` does. It takes the
 * first of the driver's major version, or else an older one, or else any.
 */
export function findCupti(
  search: Search,
  environment: Environment,
  driverCudaVersion = Infinity,
): { library: string; major: number } | undefined {
  const folders = [
    ...loaderFolders(environment),
    ...pathsIn(installations(search, environment).flat(), [
      ...foldersOfThisMachine().libraries,
      'extras/CUPTI/lib64',
    ]),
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
