import torch
import triton
import triton.language as tl


# @bench rows = sweep(16384, 1024, 4096); x = torch.randn(rows, 4096, device="cuda")
# @bench softmax(x)
# @bench reference = torch.softmax(x, -1); meta.num_warps = sweep(8, 4, 16)
@triton.jit
def softmax_kernel(x_ptr, y_ptr, columns, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    row = tl.program_id(0) * columns + offsets
    x = tl.load(x_ptr + row, mask=offsets < columns, other=-float("inf"))
    weights = tl.exp(x - tl.max(x))
    tl.store(y_ptr + row, weights / tl.sum(weights), mask=offsets < columns)


def softmax(x: torch.Tensor) -> torch.Tensor:
    rows, columns = x.shape
    y = torch.empty_like(x)
    softmax_kernel[(rows,)](x, y, columns, BLOCK=triton.next_power_of_2(columns))
    return y


# @bench q, k, v = torch.randn(3, 8, 2048, 128, device="cuda", dtype=torch.bfloat16, requires_grad=True)
# @bench[forward] attention(q, k, v)
# @bench[backward] out = attention(q, k, v); grad = torch.randn_like(out)
# @bench[backward] out.backward(grad, retain_graph=True)
def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    with torch.profiler.record_function("scores"):
        scores = q @ k.mT * q.shape[-1] ** -0.5
    return torch.softmax(scores, -1) @ v
