export const CUDA_EXTENSIONS = ['cu', 'cuh'];
export const CPP_EXTENSIONS = 'h hh hpp hxx h++ inc inl ipp tcc tpp txx c cc cpp cxx c++'.split(' ');

export const DATA_GLOB = '**/*.npy';

/** A `cpp` file counts as CUDA only if `mayHoldKernels`. */
export function fileKindOf(path: string): 'cuda' | 'cpp' | 'python' | undefined {
  const extension = /\.([^./\\]+)$/.exec(path)?.[1]?.toLowerCase() ?? '';
  if (extension === 'py') return 'python';
  if (CUDA_EXTENSIONS.includes(extension)) return 'cuda';
  return CPP_EXTENSIONS.includes(extension) ? 'cpp' : undefined;
}

/** A quick test that saves scanning ordinary C++ files. */
export function mayHoldKernels(text: string): boolean {
  return text.includes('__global__');
}
