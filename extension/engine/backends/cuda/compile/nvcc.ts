import {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { mishandlesInlinedLines } from '../../../../core/compile/releases';
import { Failure } from '../../../../core/result/failure';
import { findOnPath, type Environment } from '../../../system/environment';
import { askTool, runTool } from '../../../system/processes';
import { optionsFileStamps } from './buildSettings/commandLine';
import { COMPILE_TIMEOUT_MS, type CompilerDriver, type CompileTask, type Output } from './driver';

const RELEVANT_VARIABLES = [
  'NVCC_PREPEND_FLAGS',
  'NVCC_APPEND_FLAGS',
  'NVCC_CCBIN',
  'CPATH',
  'CPLUS_INCLUDE_PATH',
];

const PRODUCT = 'kernel.out';
export const DEVICE_BINARY = 'device.cubin';

function stampOf(path: string): unknown {
  const { size, mtimeMs } = statSync(path);
  return [realpathSync(path), size, mtimeMs];
}

/** Describes a shared object with a host call in it, or an executable, to build in place of a cubin. */
export interface LinkedProduct {
  readonly hasDeviceCode: boolean;
  /** They are searched after the toolkit's headers, of which they may hold another version. */
  readonly libraryHeaders: readonly string[];
  /** Present for an object file: the language of its source. The cubin of CUDA source is kept beside it. */
  readonly object?: 'cu' | 'c++' | 'c';
  /** Present for an executable: the libraries to link, and more flags. */
  readonly program?: { readonly libraries: readonly string[]; readonly flags: readonly string[] };
}

export async function nvccVersion(
  nvcc: string,
  environment: Environment,
  signal?: AbortSignal,
): Promise<string> {
  const output = await askTool(nvcc, '--version', environment, signal);
  const version = /, V(\d[\d.]*)/.exec(output)?.[1];
  if (version) return version;
  throw new Failure(
    'machine',
    `${nvcc} does not run: ${output.trim().slice(0, 200)}`,
    'Repair it, or set the toolkit path.',
  );
}

export function nvccDriver(nvcc: string, environment: Environment, product?: LinkedProduct): CompilerDriver {
  return {
    name: 'nvcc',
    identity: [
      [nvcc, ...findOnPath('gcc', environment).slice(0, 1)].map(stampOf),
      RELEVANT_VARIABLES.map((name) => environment[name]),
      optionsFileStamps(RELEVANT_VARIABLES.map((name) => environment[name] ?? '')),
      product,
    ],
    version: () => nvccVersion(nvcc, environment),
    // -arch is avoided: for a target such as sm_90a it adds a pass that refuses the target's instructions.
    flags: (arch, user) => [
      `-gencode=arch=${arch.replace('sm', 'compute')},code=${arch}`,
      '-lineinfo',
      // NVRTC lets a kernel call any constexpr function, and so do torch's builds.
      '--expt-relaxed-constexpr',
      ...user.nvcc,
    ],
    compile: (task) => compile(nvcc, environment, task, product),
  };
}

/** Host code is optimised little, since it is never timed. Each function gets a section that a linker can drop. */
function objectFlags(language: string): string[] {
  return [
    ...['-c', '-x', language, '-Xcompiler=-fPIC,-O1,-ffunction-sections,-fdata-sections'],
    ...(language === 'cu' ? ['--extended-lambda', '-Xptxas=-v', '--keep'] : []),
  ];
}

async function compile(
  nvcc: string,
  environment: Environment,
  task: CompileTask,
  product: LinkedProduct | undefined,
): Promise<Output> {
  const { scratch, binaryPath, signal } = task;
  const work = join(scratch, 'work');
  mkdirSync(work, { recursive: true });
  writeFileSync(join(work, 'kernel.cu'), task.source);
  // nvcc hands its arguments to a shell and splits them at commas. It is given only names of our
  // own making, which link to the user's folders.
  const links = [dirname(task.sourcePath), ...task.includePaths, ...(product?.libraryHeaders ?? [])].map(
    (folder, i) => {
      symlinkSync(folder, join(work, `include${i}`));
      return { name: `include${i}`, folder };
    },
  );
  const libraries = (product?.program?.libraries ?? []).map((library, i) => {
    symlinkSync(library, join(work, `library${i}`));
    return `-Xlinker=--no-as-needed,library${i}`;
  });
  const productFlags = product?.program
    ? ['-Xcompiler=-O2', ...libraries, ...product.program.flags]
    : product?.object
      ? objectFlags(product.object)
      : product
        ? // Visible static variables of inline functions would be shared with libraries that were loaded earlier.
          ['-shared', '-Xcompiler=-fPIC,-O2,-fvisibility=hidden', '-Xlinker=-z,lazy']
        : ['-cubin', '-Xptxas=-v', '--keep'];
  const args = [
    // A C compiler refuses a standard of C++.
    ...task.flags.filter((flag) => product?.object !== 'c' || !/^--?std=/.test(flag)),
    ...(mishandlesInlinedLines(await nvccVersion(nvcc, environment, signal))
      ? ['-Xcicc=-no-lineinfo-inlined-at']
      : []),
    // The source's own folder serves quoted includes alone, as it would if the source lay there.
    '-Xcompiler=-iquote,include0',
    ...links
      .slice(1)
      .map(({ name }, i) => (i < task.includePaths.length ? `-I${name}` : `-Xcompiler=-idirafter,${name}`)),
    ...productFlags,
    // Compiling as plain C++ takes a fraction of the time.
    ...(product?.hasDeviceCode === false ? ['-x', 'c++'] : []),
    ...['-MD', '-MF', 'kernel.d', '-o', PRODUCT, 'kernel.cu'],
  ];
  const { succeeded, output } = await runTool(nvcc, args, {
    environment: { ...environment, LC_ALL: 'C', TMPDIR: '.' },
    folder: work,
    signal,
    timeoutMs: COMPILE_TIMEOUT_MS,
  });
  const unlink = (text: string): string =>
    text.replace(/(?<=^|\s)include(\d+)\//gm, (all, i: string) => `${links[Number(i)]?.folder ?? all}/`);
  const log = unlink(output);
  const made = (name: string): string => join(work, name);
  if (!succeeded || !existsSync(made(product ? PRODUCT : 'kernel.ptx')))
    return { succeeded: false, log, ptx: '', dependencies: [] };

  copyFileSync(made(PRODUCT), binaryPath);
  const cubin =
    product?.object === 'cu' ? readdirSync(work).find((name) => name.endsWith('.cubin')) : undefined;
  if (cubin) copyFileSync(made(cubin), join(dirname(binaryPath), DEVICE_BINARY));
  const listed = readFileSync(made('kernel.d'), 'utf8').split('\n').slice(1).filter(Boolean);
  const dependencies = listed.map((line) =>
    resolve(work, unlink(line.trim().replace(/ ?\\$/, '').replaceAll('\\ ', ' '))),
  );
  return {
    succeeded,
    log,
    ptx: product && !cubin ? '' : readFileSync(made('kernel.ptx'), 'utf8'),
    dependencies: dependencies.filter((path) => !path.startsWith(scratch)),
  };
}
