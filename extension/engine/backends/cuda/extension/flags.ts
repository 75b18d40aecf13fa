// An extension's flags, as its kernels are compiled alone with them, and as PyTorch builds it with them.
import { join } from 'node:path';
import { sortFlags, type SortedFlags } from '../../../../core/compile/flags';
import type { Recipe } from '../../../../core/protocol/extensions';
import { isFile } from '../../../system/files';

const ARCH_FLAG = /^--?(?:arch|gpu-architecture|gencode|generate-code|code|gpu-code)(?==|$)/;
const THREADS_FLAG = /^(?:-t|--threads)(?==|$)/;

/** Leaves out each flag that matches, and its value if that is the next word. */
function without(flags: readonly string[], pattern: RegExp): string[] {
  const takesNext = (flag = ''): boolean => pattern.test(flag) && !flag.includes('=');
  return flags.filter((flag, i) => !pattern.test(flag) && !takesNext(flags[i - 1]));
}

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
  const sorted = sortFlags(without(kept, THREADS_FLAG));
  return { ...sorted, includePaths: sorted.includePaths.filter((folder) => !isFrameworkFolder(folder)) };
}

/** The build is for this GPU alone, and has line information for the sanitizer. */
export function buildFlagsOf(recipe: Recipe): string[] {
  const arch = archOf(recipe);
  const target = `-gencode=arch=${arch.replace('sm', 'compute')},code=${arch}`;
  return [...without(recipe.cudaFlags, ARCH_FLAG), target, '-lineinfo'];
}

/** Whether kernels may call functions of other sources, so that none can be compiled alone. */
export const isRelocatable = ({ cudaFlags }: Recipe): boolean =>
  cudaFlags.some((flag) => /^--?(?:rdc|relocatable-device-code|dc|device-c|dlto)\b(?!=false)/.test(flag));
