// Builds native/ with make.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { isFile } from '../extension/engine/system/files';
import { findOnPath } from '../extension/engine/system/environment';
import { findToolchain } from './toolchain';
import { ROOT, run } from './project';
import { installedTool } from './tools';

export const NATIVE_FILES = [
  'kernel_lens.node',
  'libkernel_lens.so',
  'libkernel_lens_inject.so',
  'libkernel_lens_files.so',
  'kernel_lens_guard',
];

/** The folder of the CUPTI headers that go with a cuda.h: beside it, in a toolkit's extras, or pip's. */
export function findCuptiHeaders(cudaHeaders: string | undefined): string | undefined {
  if (cudaHeaders === undefined) return undefined;
  return ['.', '../extras/CUPTI/include', '../../../extras/CUPTI/include', '../../cuda_cupti/include']
    .map((folder) => join(cudaHeaders, folder))
    .find((folder) => isFile(join(folder, 'cupti_activity.h')));
}

/** The folder that holds cuda.h. A folder that also has CUPTI's headers is preferred. */
function findCudaHeaders(): string | undefined {
  const folders = ['', installedTool('cuda') ?? ''].map(
    (toolkitPath) => findToolchain({ toolkitPath, sanitizerPath: '' }, process.env).headers,
  );
  return folders.find(findCuptiHeaders) ?? folders.find(Boolean);
}

/** One of the programs of the compiler that builds for glibc 2.17, if that is installed. */
export function portableTool(name: 'g++' | 'readelf'): string | undefined {
  const folder = installedTool('compiler');
  return folder && join(folder, `bin/x86_64-conda-linux-gnu-${name}`);
}

/** What to install before the native worker can be built, if anything. */
export function missingForNative(): string | undefined {
  const has = (name: string): boolean => findOnPath(name, process.env).length > 0;
  if (process.platform !== 'linux') return 'use Linux';
  if (!has('make') || !(process.env.CXX ?? portableTool('g++') ?? has('g++'))) return 'install make and g++';
  return findCudaHeaders() === undefined
    ? 'install the CUDA Toolkit, or set CUDA_HOME to a folder with include/cuda.h'
    : undefined;
}

/** Runs the Makefile of a folder, and says whether it succeeded. */
function makeIn(folder: string, cudaHeaders: string | undefined, variables: string[] = []): boolean {
  const args = [
    ...['--silent', `--jobs=${availableParallelism()}`, '--directory', join(ROOT, folder)],
    `CUDA_INCLUDE=${cudaHeaders ?? ''}`,
    `CUPTI_INCLUDE=${findCuptiHeaders(cudaHeaders) ?? ''}`,
  ];
  return run('make', [...args, ...variables]) === 0;
}

/** `variables` are the Makefile's. */
export function make(...variables: string[]): void {
  if (!makeIn('native', findCudaHeaders(), variables)) throw new Error('The native worker failed to build.');
}

/** Builds the libraries that the tests use in place of a GPU's. */
export function buildStandIns(cudaHeaders: string | undefined): void {
  if (!makeIn('test/stand-in', cudaHeaders)) throw new Error('The stand-ins failed to build.');
}

/** Builds with the portable compiler if it is installed, so that what is tested is what is packaged. */
export function buildNative(): void {
  const compiler = portableTool('g++');
  if (compiler === undefined) return make();
  // The compiler's installed specs would write its own folder into every binary's library search path.
  mkdirSync(join(ROOT, 'build'), { recursive: true });
  writeFileSync(join(ROOT, 'build/portable.specs'), execFileSync(compiler, ['-dumpspecs']));
  make(
    `CXX="${compiler}"`,
    'LDFLAGS=-specs=../build/portable.specs -static-libgcc -Wl,--strip-debug,--gc-sections',
  );
}

/** The newest glibc that a binary needs, as its minor version, and the libraries and folders that it names. */
export function needsOf(binary: string): { glibcMinor: number; libraries: string[]; folders: string[] } {
  const text = execFileSync(
    portableTool('readelf') ?? 'readelf',
    ['--dynamic', '--version-info', '--wide', binary],
    { encoding: 'utf8', env: { ...process.env, LC_ALL: 'C' } },
  );
  const all = (pattern: RegExp): string[] => Array.from(text.matchAll(pattern), ([, found = '']) => found);
  return {
    glibcMinor: Math.max(...all(/GLIBC_2\.(\d+)/g).map(Number)),
    libraries: all(/\(NEEDED\).*\[(.*)\]/g),
    folders: all(/\((?:RPATH|RUNPATH)\).*\[(.*)\]/g),
  };
}
