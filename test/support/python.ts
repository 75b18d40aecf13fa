export const IMPORTS = 'import torch\nimport triton\nimport triton.language as tl\n';

/** Its `def` is 1 line below where it starts, and its store 4. */
export const addKernel = (sum = 'a + b', name = 'add_kernel') => `@triton.jit
def ${name}(x, y, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    a, b = tl.load(x + i, mask=i < n), tl.load(y + i, mask=i < n)
    tl.store(out + i, ${sum}, mask=i < n)
`;

export const ADD_WRAPPER = `def add(x, y):
    out = torch.empty_like(x)
    add_kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, y, out, x.numel(), BLOCK=128)
    return out
`;

export const annotation = (...lines: string[]) => lines.map((line) => `# @bench ${line}\n`).join('');

export const twoVectors = (n: string | number) =>
  `n = ${n}; x = torch.rand(n, device="cuda"); y = torch.rand(n, device="cuda")`;

/** A file whose kernel has these annotation lines. */
export const addFile = (lines: string[], sum?: string) =>
  IMPORTS + annotation(...lines) + addKernel(sum) + ADD_WRAPPER;

/** A kernel that follows a table of pointers, and a script that launches it. */
export const POINTER_TABLE = `${IMPORTS}
# @bench reference = x + 1
@triton.jit
def through(table, x, BLOCK: tl.constexpr):
    source = tl.load(table).to(tl.pointer_type(tl.float32))
    target = tl.load(table + 1).to(tl.pointer_type(tl.float32))
    tl.store(target + tl.arange(0, BLOCK), tl.load(source + tl.arange(0, BLOCK)) + 1)

def main():
    source, target = torch.rand(64, device="cuda"), torch.zeros(64, device="cuda")
    through[(1,)](torch.tensor([source.data_ptr(), target.data_ptr()], device="cuda"), source, BLOCK=64)

main()
`;
