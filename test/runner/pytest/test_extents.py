"""How much memory a kernel that Inductor generated reaches through each pointer."""

import ast

import pytest

from kernel_lens_runner.inductor.extents import accesses_of
from kernel_lens_runner.problems import Problem


def accesses(*lines, **numbers):
    body = "".join(f"    {line}\n" for line in ["xindex = xoffset + tl.arange(0, XBLOCK)", *lines])
    return accesses_of(ast.parse(f"def kernel():\n{body}").body[0], ["a", "b"], numbers)


@pytest.mark.parametrize(
    ("offset", "length"),
    [
        ("xindex", 96),
        ("(xindex % 8)", 8),
        ("xindex // 8", 12),
        # A transposed 8 x 12 matrix whose rows have a pitch of 20.
        ("xindex // 8 + 20*(xindex % 8)", 7 * 20 + 12),
        ("95 + ((-1)*xindex)", 96),
        ("triton_helpers.minimum(xindex, tl.full([1], 40, tl.int64))", 41),
    ],
)
def test_a_tensor_ends_with_the_last_element_that_is_reached(offset, length):
    assert accesses(f"tmp0 = tl.load(a + ({offset}), xmask)", xnumel=96)["a"].length == length


def test_a_reduction_covers_its_whole_dimension():
    found = accesses(
        "for r0_offset in tl.range(0, r0_numel, R0_BLOCK):",
        "    r0_index = r0_offset + r0_base",
        "    tmp0 = tl.load(a + (r0_index + ks0*xindex), r0_mask)",
        "tl.store(b + (xindex), tmp0, xmask)",
        xnumel=5,
        r0_numel=300,
        ks0=300,
    )
    assert [(each.length, each.is_read) for each in found.values()] == [(1500, True), (5, False)]


def test_a_loaded_index_has_the_bound_that_the_kernel_asserts():
    found = accesses(
        "tmp0 = tl.load(a + (xindex), xmask)",
        "tmp1 = tl.where(tmp0 < 0, tmp0 + 50, tmp0)",
        "tl.device_assert((0 <= tl.broadcast_to(tmp1, [XBLOCK])) & (tl.broadcast_to(tmp1, [XBLOCK]) < 50))",
        "tmp2 = tl.load(b + (3*tmp1), xmask)",
        xnumel=4,
    )
    assert (found["a"].index_bound, found["b"].length) == (50, 148)


@pytest.mark.parametrize(
    "line",
    [
        "tl.store(b + (tl.load(a + (xindex))), 0)",
        "tl.store(b + (unknown), 0)",
        "triton_helpers.x_grid_barrier(b + 1)",
    ],
)
def test_an_address_without_a_bound_is_refused(line):
    with pytest.raises(Problem, match="how much memory `b` needs"):
        accesses(line, xnumel=4)
