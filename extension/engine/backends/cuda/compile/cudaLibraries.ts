// Why a build cannot use a CUDA library such as cuBLAS.
import { realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { firstError } from '../../../../core/compile/log';
import type { CudaLibrary } from '../../../../core/reference/hostCall';
import { Failure } from '../../../../core/result/failure';
import type { FoundLibrary } from '../../../tools/toolchain';

const packageOf = ({ name }: CudaLibrary): string => `conda-forge's \`lib${name.replace('Lt', '')}-dev\``;

export function missingLibrary(library: CudaLibrary): Failure {
  const { title, name, header } = library;
  return new Failure(
    'machine',
    `${title} was not found: the call needs lib${name} and ${header}.`,
    `Install the whole CUDA Toolkit, or ${packageOf(library)}.`,
  );
}

/**
 * Throws if the first error is in a library's headers from another installation than nvcc's.
 * For example, the headers of cuBLAS 13 need types that CUDA 12 lacks.
 */
export function requireFitLibraries(log: string, nvcc: string, found: readonly FoundLibrary[]): void {
  const error = firstError(log);
  const library = found.find(({ headers }) => headers && error?.place?.file.startsWith(`${headers}/`));
  if (!error || !library?.headers) return;
  if (realpathSync(library.headers).startsWith(`${dirname(dirname(realpathSync(nvcc)))}/`)) return;
  throw new Failure(
    'machine',
    `${library.title} in ${library.headers} is of another installation than ${nvcc}, which cannot compile its headers: ${error.text.replace(/\.$/, '')}.`,
    `Set the toolkit path to an installation that has both, or add ${packageOf(library)} to that of nvcc.`,
  );
}
