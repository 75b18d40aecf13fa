"""Triton kernels against PyTorch. An empty `bug` is the right code.

The kernels say `core.program_id` because the interpreter patches only the modules that a kernel names,
and over the stand-in `tl.max` and `tl.zeros` need `core` to be patched.
"""

import torch
import torch.nn.functional as F  # noqa: F401
import triton
import triton.language as tl
from attention import textbook  # noqa: F401
from inputs import normal, whole  # noqa: F401
from triton.language import core


@triton.jit
def softmax_kernel(x, out, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = core.program_id(0) * n + columns
    padding = 0.0 if BUG == "padded with zeros" else -float("inf")
    loaded = n - 1 if BUG == "last column not loaded" else n
    row = tl.load(x + at, columns < loaded, padding).to(tl.float32)
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), columns < n)


# @bench small = False; bug = ""; x = normal(2 if small else 8192, 1000, dtype=torch.float16)
# @bench softmax(x, bug); reference = x.softmax(1)
def softmax(x, bug):
    out = torch.empty_like(x)
    softmax_kernel[(len(x),)](x, out, x.shape[1], 1024, bug)
    return out


@triton.jit
def layer_norm_kernel(x, w, out, n, BLOCK: tl.constexpr, BUG: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = core.program_id(0) * n + columns
    row = tl.load(x + at, columns < n, 0.0).to(tl.float32)
    centred = row - tl.sum(row, 0) / n
    if BUG != "padding in the variance":
        centred = tl.where(columns < n, centred, 0.0)
    count = BLOCK if BUG == "divided by the block" else n
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / count + 1e-5)
    tl.store(out + at, centred * scale * tl.load(w + columns, columns < n, 0.0), columns < n)


# @bench small = False; bug = ""; x = normal(2 if small else 8192, 1000, dtype=torch.float16, mean=1)
# @bench w = normal(1000, dtype=torch.float16, mean=1, std=0.1)
# @bench layer_norm(x, w, bug); reference = F.layer_norm(x, (1000,), w)
def layer_norm(x, w, bug):
    out = torch.empty_like(x)
    layer_norm_kernel[(len(x),)](x, w, out, x.shape[1], 1024, bug)
    return out


@triton.jit
def split_matmul_kernel(a, b, c, N: tl.constexpr, K: tl.constexpr, STEP: tl.constexpr, BUG: tl.constexpr):
    rows = core.program_id(0) * 32 + tl.arange(0, 32)[:, None]
    columns = core.program_id(1) * 32 + tl.arange(0, 32)[None, :]
    end = K // STEP * STEP if BUG == "partial tile dropped" else K
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, K, 2 * STEP):
        k = start + core.program_id(2) * STEP + tl.arange(0, STEP)
        left = tl.load(a + rows * K + k[None, :], k[None, :] < end, 0.0)
        right = tl.load(b + k[:, None] * N + columns, k[:, None] < end, 0.0)
        total = tl.dot(left, right, total)
    if BUG == "store for an atomic add":
        tl.store(c + rows * N + columns, total)
    else:
        tl.atomic_add(c + rows * N + columns, total)


# @bench small = False; bug = ""; n, k = (32, 208) if small else (512, 4112)
# @bench a = normal(n, k, dtype=torch.float16); b = normal(k, n, dtype=torch.float16)
# @bench split_matmul(a, b, bug); reference = a @ b
def split_matmul(a, b, bug):
    n, k = a.shape
    c = torch.zeros(n, n, device=a.device)
    split_matmul_kernel[(n // 32, n // 32, 2)](a, b, c, n, k, 128, bug)
    return c.half()


@triton.jit
def flash_kernel(q, k, v, out, N: tl.constexpr, BUG: tl.constexpr):
    rows = core.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    lanes = core.program_id(1) * N * 64 + tl.arange(0, 64)[None, :]
    queries = tl.load(q + rows * 64 + lanes)
    log2e = 1.4 if BUG == "log2(e) as 1.4" else 1.4426950409
    top = tl.full((64,), -float("inf"), tl.float32)
    total = tl.zeros((64,), tl.float32)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, N, 32):
        keys = start + tl.arange(0, 32)
        at = keys[:, None] * 64 + lanes
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * (log2e / 8)
        scores = tl.where(keys[None, :] <= rows, scores, -float("inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        p = tl.exp2(scores - new_top[:, None])
        fade = tl.exp2(top - new_top)
        total = total * fade + tl.sum(p, 1)
        if BUG != "accumulator not rescaled":
            sums = sums * fade[:, None]
        sums = tl.dot(p.to(tl.float16), tl.load(v + at), sums)
        top = new_top
    tl.store(out + rows * 64 + lanes, sums / total[:, None])


# @bench small = False; bug = ""; heads, n = (1, 64) if small else (16, 1024)
# @bench q, k, v = (normal(heads, n, 64, dtype=torch.float16) for _ in range(3))
# @bench flash_attention(q, k, v, bug); reference = textbook(q, k, v)
def flash_attention(q, k, v, bug):
    out = torch.empty_like(q)
    flash_kernel[(q.shape[1] // 64, len(q))](q, k, v, out, q.shape[1], bug)
    return out


@triton.jit
def rms_gradients_kernel(x, w, dy, dx, dw, N: tl.constexpr, BUG: tl.constexpr):
    columns = tl.arange(0, N)
    at = (core.program_id(0) * 8 + tl.arange(0, 8)[:, None]) * N + columns[None, :]
    rows, incoming = tl.load(x + at), tl.load(dy + at)
    epsilon = 1e-5 if BUG == "another epsilon than the forward pass" else 1e-6
    scale = tl.rsqrt(tl.sum(rows * rows, 1) / N + epsilon)[:, None]
    unit, weighted = rows * scale, incoming * tl.load(w + columns)[None, :]
    count = N - 1 if BUG == "mean over one too few" else N
    tl.store(dx + at, scale * (weighted - unit * (tl.sum(unit * weighted, 1) / count)[:, None]))
    tl.atomic_add(dw + columns, tl.sum(incoming * unit, 0))


def rms_norm_by_autograd(x, w, dy):
    x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
    return torch.autograd.grad(x * (x.square().mean(1, keepdim=True) + 1e-6).rsqrt() * w, (x, w), dy)


# @bench small = False; bug = ""; rows = 16 if small else 16384
# @bench x = normal(rows, 128, std=0.1); w = normal(128, mean=1, std=0.1); dy = normal(rows, 128)
# @bench rms_norm_gradients(x, w, dy, bug); reference = rms_norm_by_autograd(x, w, dy)
def rms_norm_gradients(x, w, dy, bug):
    dx, dw = torch.empty_like(x), torch.zeros_like(w)
    rms_gradients_kernel[(len(x) // 8,)](x, w, dy, dx, dw, x.shape[1], bug)
    return dx, dw


@triton.jit
def weighted_bins_kernel(bins, weights, out, n, BUG: tl.constexpr):
    at = core.program_id(0) * 1024 + tl.arange(0, 1024)
    is_inside = at < (n - 1 if BUG == "last element dropped" else n)
    tl.atomic_add(out + tl.load(bins + at, is_inside, 0), tl.load(weights + at, is_inside, 0.0), is_inside)


# @bench small = False; bug = ""; n, count = (2000, 16) if small else (1000000, 4096)
# @bench bins = whole(0, count, n); weights = normal(n, mean=1, std=0.2)
# @bench weighted_histogram(bins, weights, count, bug)
# @bench reference = weights.new_zeros(count).index_put_((bins,), weights, accumulate=True)
def weighted_histogram(bins, weights, count, bug):
    out = weights.new_zeros(count)
    weighted_bins_kernel[(triton.cdiv(len(bins), 1024),)](bins, weights, out, len(bins), bug)
    return out


@triton.jit
def scaled_sum_kernel(x, y, out, alpha, beta, BUG: tl.constexpr):
    at = core.program_id(0) * 1024 + tl.arange(0, 1024)
    first = tl.load(x + at) * (1.0 if BUG == "alpha ignored" else alpha)
    tl.store(out + at, first if BUG == "beta ignored" else first + beta * tl.load(y + at))


# @bench small = False; bug = ""; n = 1024 if small else 1 << 20; alpha = 1.0; beta = 0.0
# @bench x = normal(n); y = torch.zeros_like(x)
# @bench scaled_sum(x, y, alpha, beta, bug); reference = alpha * x + beta * y
def scaled_sum(x, y, alpha, beta, bug):
    out = torch.empty_like(x)
    scaled_sum_kernel[(len(x) // 1024,)](x, y, out, alpha, beta, bug)
    return out


@triton.jit
def tf32_layers_kernel(x, up, down, out, K: tl.constexpr, HAS_SECOND: tl.constexpr, BUG: tl.constexpr):
    rows, lanes = core.program_id(0) * 64 + tl.arange(0, 64)[:, None], tl.arange(0, 64)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, K, 64):
        k = start + lanes
        sums = tl.dot(
            tl.load(x + rows * K + k[None, :]), tl.load(up + k[:, None] * 64 + lanes[None, :]), sums
        )
    if BUG == "tanh approximation":
        hidden = sums / (1 + tl.exp(-1.5957691216 * (sums + 0.044715 * sums * sums * sums)))
    else:
        hidden = 0.5 * sums * (1 + tl.erf(0.70710678 * sums))
    if HAS_SECOND:
        hidden = tl.dot(hidden, tl.load(down + lanes[:, None] * 64 + lanes[None, :]))
    tl.store(out + rows * 64 + lanes[None, :], hidden)


# @bench small = False; bug = ""; n, k = (64, 128) if small else (4096, 1024)
# @bench x = normal(n, k); w = normal(k, 64, std=k**-0.5)
# @bench tf32_linear_gelu(x, w, bug); reference = F.gelu(x @ w)
def tf32_linear_gelu(x, w, bug):
    out = x.new_empty(len(x), 64)
    tf32_layers_kernel[(len(x) // 64,)](x, w, w, out, len(w), False, bug)
    return out


# @bench small = False; bug = ""; n, k = (64, 128) if small else (4096, 1024)
# @bench x = normal(n, k); up = normal(k, 64, std=k**-0.5); down = normal(64, 64, std=0.125)
# @bench tf32_two_layers(x, up, down, bug); reference = F.gelu(x @ up) @ down
def tf32_two_layers(x, up, down, bug):
    out = x.new_empty(len(x), 64)
    tf32_layers_kernel[(len(x) // 64,)](x, up, down, out, len(up), True, bug)
    return out


@triton.jit
def tf32_attention_kernel(q, k, v, out, BUG: tl.constexpr):
    at = (core.program_id(0) * 64 + tl.arange(0, 64)[:, None]) * 64 + tl.arange(0, 64)[None, :]
    scale = 0.125 * (1.002 if BUG == "scores times 1.002" else 1.0)
    scores = tl.dot(tl.load(q + at), tl.trans(tl.load(k + at))) * scale
    p = tl.exp(scores - tl.max(scores, 1)[:, None])
    tl.store(out + at, tl.dot(p, tl.load(v + at)) / tl.sum(p, 1)[:, None])


# @bench small = False; bug = ""; q, k, v = (normal(1 if small else 256, 64, 64) for _ in range(3))
# @bench tf32_attention(q, k, v, bug); reference = (q @ k.mT / 8).softmax(-1) @ v
def tf32_attention(q, k, v, bug):
    out = torch.empty_like(q)
    tf32_attention_kernel[(len(q),)](q, k, v, out, bug)
    return out
