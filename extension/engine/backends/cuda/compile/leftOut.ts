// Why the preprocessor leaves a kernel out.
import { Failure } from '../../../../core/result/failure';
import type { Kernel } from '../../../../core/source/kernels';
import type { TranslationUnit } from './translationUnit';

/** The targets at which device code usually branches. */
const TARGETS = ['75', '80', '86', '89', '90', '90a', '100', '100a', '103a', '110a', '120', '120a'].map(
  (number) => `sm_${number}`,
);

/** Gives the first other target for which the kernel's definition survives preprocessing, if it does not for `arch`. */
export function targetThatHas(
  { nameSpan }: Kernel,
  file: string,
  translationUnit: TranslationUnit,
  arch: string,
): string | undefined {
  const hasKernel = (target: string): boolean =>
    translationUnit
      .expand(target)
      ?.tokens.some(
        ({ start, end, reading }) =>
          start <= nameSpan.start && nameSpan.start < end && reading.file.path === file,
      ) ?? false;
  return hasKernel(arch) ? undefined : TARGETS.find(hasKernel);
}

export function leftOut(
  kernel: Kernel,
  file: string,
  translationUnit: TranslationUnit,
  arch: string,
): Failure {
  const target = targetThatHas(kernel, file, translationUnit, arch);
  return target === undefined
    ? new Failure(
        'compile',
        `The preprocessor leaves \`${kernel.name}\` out.`,
        'Define the macro that its `#if` asks for, with `define.NAME = 1` or the defines setting.',
      )
    : new Failure(
        'input',
        `The preprocessor leaves \`${kernel.name}\` out for ${arch}, and keeps it for ${target}.`,
        `Run it on such a GPU, or inspect it with the architecture set to ${target}.`,
      );
}
