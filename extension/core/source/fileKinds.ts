const CUDA_EXTENSIONS = ['cu', 'cuh'];
const CPP_EXTENSIONS = 'h hh hpp hxx h++ inc inl ipp tcc tpp txx c cc cpp cxx c++'.split(' ');

export const CUDA_GLOB = `**/*.{${CUDA_EXTENSIONS.join(',')}}`;
export const PYTHON_GLOB = '**/*.py';
export const DATA_GLOB = '**/*.npy';
/** Every file that may define a kernel, or be included by one that does. */
export const SOURCE_GLOB = `**/*.{${[...CUDA_EXTENSIONS, ...CPP_EXTENSIONS].join(',')}}`;

/** A `cpp` file counts as CUDA only if `mayHoldKernels`. */
export function fileKindOf(path: string): 'cuda' | 'cpp' | 'python' | undefined {
  const extension = /\.([^./\\]+)$/.exec(path)?.[1]?.toLowerCase() ?? '';
  if (extension === 'py') return 'python';
  if (CUDA_EXTENSIONS.includes(extension)) return 'cuda';
  return CPP_EXTENSIONS.includes(extension) ? 'cpp' : undefined;
}

/** Spares ordinary C++ the scan. */
export function mayHoldKernels(text: string): boolean {
  return text.includes('__global__');
}
