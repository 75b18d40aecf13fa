// The decorators that make a Python function a GPU kernel.

export interface KernelDecorator {
  readonly library: 'Triton' | 'Gluon' | 'Numba';
  /** The runner sees each launch of a `triton` kernel. It sees a `python` kernel only as part of a call. */
  readonly language: 'triton' | 'python';
  /** A word that every file with this decorator has. */
  readonly word: string;
  /** The decorator's full name. Projects wrap the import, as in `from .compat import triton`. */
  readonly name: RegExp;
  /** Matches the decorator's line if the function cannot be launched. */
  readonly neverKernel?: RegExp;
  /** Matches a line that a kernel is likely to have, in case the file does not launch it. */
  readonly kernelLine: RegExp;
}

/** The first entry that matches counts. Lines are matched with a space between their tokens. */
export const KERNEL_DECORATORS: readonly KernelDecorator[] = [
  {
    library: 'Gluon',
    language: 'triton',
    word: 'gluon',
    name: /(?:^|\.)gluon\.(?:\w+\.)*jit$/,
    kernelLine: /\b(?:program_id|store|atomic_\w+|async_copy_shared_to_global) \(/,
  },
  {
    library: 'Triton',
    language: 'triton',
    word: 'triton',
    name: /(?:^|\.)triton\.(?:\w+\.)*jit$/,
    kernelLine: /\b(?:program_id|store|atomic_\w+) \(/,
  },
  {
    library: 'Numba',
    language: 'python',
    word: 'numba',
    name: /(?:^|\.)numba\.cuda\.(?:\w+\.)*jit$/,
    neverKernel: /\bdevice = True\b/,
    kernelLine: /\b(?:grid \(|threadIdx|blockIdx)/,
  },
];
