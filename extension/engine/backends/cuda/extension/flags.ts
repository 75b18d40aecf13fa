// An extension's flags, as its kernels are compiled alone with them, and as PyTorch builds it with them.
import { isAbsolute, join } from 'node:path';
import { sortFlags, type SortedFlags } from '../../../../core/compile/flags';
import type { Recipe } from '../../../../core/protocol/extensions';
import { isFile } from '../../../system/files';

const ARCH_FLAG = /^--?(?:arch|gpu-architecture|gencode|generate-code|code|gpu-code)(?==|$)/;
const LIST_FLAG = /^--?(?:Xcompiler|compiler-options|Xptxas|ptxas-options)(?==|$)/;
const THREADS_FLAG = /^(?:-t|--threads)(?==|$)/;

/** Leaves out each flag that matches, and its value if that is the next word. */
function without(flags: readonly string[], pattern: RegExp): string[] {
  const takesNext = (flag = ''): boolean => pattern.test(flag) && !flag.includes('=');
  return flags.filter((flag, i) => !pattern.test(flag) && !takesNext(flags[i - 1]));
}

/** A quoted list for another tool, as in `-Xcompiler "-O3 -march=native"`, is not a list of nvcc's flags. */
const withCommas = (flags: readonly string[]): string[] =>
  flags.map((flag, i) =>
    LIST_FLAG.test(flag) || (LIST_FLAG.test(flags[i - 1] ?? '') && !flags[i - 1]?.includes('='))
      ? flag.trim().replace(/\s+/g, ',')
      : flag,
  );

/** All flags that nvcc builds the extension's CUDA sources with. */
export const nvccFlagsOf = ({ cudaFlags, addedFlags: [before, after] = [[], []] }: Recipe): string[] => [
  ...before,
  ...cudaFlags,
  ...after,
];

/** The one among the build's architectures that is made for this GPU. */
export function archOf({ cudaFlags, capability }: Recipe): string {
  const plain = `sm_${capability}`;
  const own = sortFlags(cudaFlags).archs.filter((arch) => arch.replace(/[af]$/, '') === plain);
  return own.sort().at(-1) ?? plain;
}

/** These have thousands of headers. The interpreter's are read only for a kernel that turns out to need them. */
const isFrameworkFolder = (folder: string): boolean =>
  ['ATen/ATen.h', 'torch/all.h', 'Python.h', 'driver_types.h'].some((name) => isFile(join(folder, name)));

export function sourceFlagsOf(flags: readonly string[]): SortedFlags {
  const isUndone = (flag: string, i: number): boolean =>
    flag.startsWith('-D') && flags.includes(`-U${flag.slice(2).replace(/=.*/s, '')}`, i);
  const kept = flags.filter((flag, i) => flag !== '-c' && !isUndone(flag, i));
  const sorted = sortFlags(withCommas(without(kept, THREADS_FLAG)));
  return { ...sorted, includePaths: sorted.includePaths.filter((folder) => !isFrameworkFolder(folder)) };
}

/** The build is for this GPU alone, and has line information for the sanitizer. */
export function buildFlagsOf(recipe: Recipe): string[] {
  const arch = archOf(recipe);
  const target = `-gencode=arch=${arch.replace('sm', 'compute')},code=${arch}`;
  return [...without(recipe.cudaFlags, ARCH_FLAG), target, '-lineinfo'];
}

/** Makes a build read the sources' copies under `root`. The original folders come last, for what was not copied. */
export function mirroredFlags(flags: readonly string[], root: string): string[] {
  const { includePaths, forcedIncludes } = sourceFlagsOf(flags);
  const copyOf = (flag: string): string => {
    const path = flag.replace(/^--?(?:pre-)?include=/, '');
    const isCopied = isAbsolute(path) && forcedIncludes.includes(path) && isFile(join(root, path));
    return isCopied ? flag.slice(0, -path.length) + join(root, path) : flag;
  };
  return [
    ...includePaths.map((folder) => `-I${join(root, folder)}`),
    ...flags.filter((flag) => flag !== '-c').map(copyOf),
  ];
}

/** Whether kernels may call functions of other sources, so that none can be compiled alone. */
export const isRelocatable = (recipe: Recipe): boolean =>
  /(?:^| )--?(?:rdc|relocatable-device-code|dc|device-c|dlto)\b(?![= ]false)/.test(
    nvccFlagsOf(recipe).join(' '),
  );
