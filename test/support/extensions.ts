// One small PyTorch extension, as a string and as files, for the GPU tests and the benchmark.
import type { Bench } from './bench';

/** Its store is on line 5. It asks for more shared memory than a kernel gets by default. */
const KERNEL = `template <typename T>
__global__ void scale(const T* x, T* y, int n) {
  extern __shared__ char unused[];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 2 * x[i];
}

torch::Tensor scaled(torch::Tensor x) {
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "scale", [&] {
    cudaFuncSetAttribute(scale<scalar_t>, cudaFuncAttributeMaxDynamicSharedMemorySize, 50000);
    scale<<<(x.numel() + 511) / 512, 512, 50000>>>(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  return y;
}
`;

const CALL = `

# @bench x = torch.randn((1 << 22) + 3, device="cuda"); reference = 2 * x
# @bench twice(x)
def twice(x):
    return extension.scaled(x)
`;

export interface Extension {
  /** The Python file, and the name of what is benchmarked in it. */
  readonly file: string;
  readonly kernel: string;
  /** The file that has the kernel's store, and its line there. */
  readonly store: { file: string; line: number };
  /** The unsaved buffers after an edit. */
  edited(from: string, to: string): Record<string, string>;
}

export function inlineExtension(bench: Bench): Extension {
  const text = `import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
${KERNEL}"""
extension = load_inline("in_a_string", "torch::Tensor scaled(torch::Tensor x);", SOURCE, functions=["scaled"])
${CALL}`;
  const file = bench.write('string/use.py', text);
  return {
    file,
    kernel: 'scale',
    store: { file, line: 9 },
    edited: (from, to) => ({ [file]: text.replace(from, to) }),
  };
}

export function fileExtension(bench: Bench): Extension {
  const text = `#include <torch/types.h>\n${KERNEL}`;
  const source = bench.write('files/scale.cu', text);
  const binding = bench.write(
    'files/binding.cpp',
    `#include <torch/extension.h>
torch::Tensor scaled(torch::Tensor x);
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("scaled", &scaled); }
`,
  );
  const file = bench.write(
    'files/use.py',
    `import torch
from torch.utils.cpp_extension import load

extension = load("in_files", ${JSON.stringify([binding, source])})
${CALL}`,
  );
  return {
    file,
    kernel: 'twice',
    store: { file: source, line: 6 },
    edited: (from, to) => ({ [source]: text.replace(from, to) }),
  };
}
