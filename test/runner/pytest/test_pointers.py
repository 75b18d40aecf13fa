import ast

import pytest

from kernel_lens_runner.finding.layouts import absurdity_of
from kernel_lens_runner.finding.pointers import pointer_uses


@pytest.mark.parametrize(
    ("body", "use"),
    [
        ("v = tl.load(a + i) >> 4", "bytes"),
        ("p = a + i; p += 8; v = tl.load(p); w = v[:, None] & 0xF", "bytes"),
        ("v = (tl.load(a + i) >> (i % 8) * 4) & 0xF", "words"),
        ("tl.atomic_or(a + i, 1)", "words"),
        ("row = tl.load(a + i).to(tl.int64); tl.load(b + row * 64 + i)", "indices"),
        ("start, end = tl.load(a + i), tl.load(a + (i + 1)); tl.load(b + start)", "offsets"),
        ("for j in range(tl.cdiv(tl.load(a + i), 16)): pass", "counts"),
        ("tl.store(b + i, 0, mask=tl.load(a + i))", "flags"),
        ("tl.exp(-tl.load(tl.make_block_ptr(a, (8,), (1,), (0,), (8,), (0,))))", "wide"),
        ("tl.exp(tl.load(a + i).to(tl.float32))", None),
        ("tl.load(a + i).to(tl.int32, bitcast=True) >> 23", None),
        ("v = tl.load(a + i); tl.atomic_add(b + (v * 256).to(tl.int32), 1)", None),
        ("tl.store(b + i, 0, mask=(tl.load(a + i) > 0) & (i < 8))", None),
        ("tl.store(b + i, tl.load(a + i + 1) - tl.load(a + i))", None),
    ],
)
def test_a_pointer_is_typed_by_what_becomes_of_its_values(body, use):
    (kernel,) = ast.parse(f"def kernel(a, b):\n    {body}").body
    assert pointer_uses(kernel).get("a") == use


@pytest.mark.parametrize(
    ("numbers", "absurdity"),
    [
        ({"T": 8, "H": 1024, "K": 64}, "T=8, H=1024"),
        ({"seqlen": 256, "nheads": 256, "headdim": 1024}, "nheads=256, headdim=1024"),
        ({"T": 1024, "H": 8, "K": 64}, None),
        ({"seq_len": 1, "num_heads": 32}, None),
        ({"T": 4096, "H": 4096}, None),
        ({"H": 1024, "W": 1024, "K": 3}, None),
    ],
)
def test_swapped_heads_are_absurd_but_decoding_hidden_sizes_and_heights_are_not(numbers, absurdity):
    assert absurdity_of(numbers) == absurdity
