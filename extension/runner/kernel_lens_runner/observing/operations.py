"""The operations of the products that PyTorch's counter lacks or overcounts.

core/trace/operators/formulas has the same formulas for the operators of a trace.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch

_MATRICES = re.compile(r"(?:_int_mm|mv|v?dot|_scaled_mm(?:_v2)?)")
_WITH_BIAS = re.compile(r"(?:(?:addmm|baddbmm|addbmm|addmv)_?|_addmm_activation)")
_GROUPED = re.compile(r"(?:_scaled)?_grouped_mm(?:_v2)?")
_ATTENTION = re.compile(
    r"_scaled_dot_product_(?:flash|efficient|cudnn)_attention(?:_for_cpu)?(?:_backward)?"
    r"|_(?:flash|efficient)_attention_(?:forward|backward)"
)
# The `custom_mask_type` whose diagonal ends in the last key.
_FROM_BOTTOM_RIGHT = 2


def _multiply_adds(a: torch.Tensor, b: torch.Tensor) -> int:
    # Each element of this type holds two numbers.
    packing = 2 if "float4" in str(a.dtype) else 1
    return packing * a.numel() * (b.shape[-1] if b.dim() > 1 else 1)


def _pairs(name: str, given: Mapping[str, Any], queries: int, keys: int) -> int:
    """The pairs of a query and a key that one head scores."""
    if not given.get("is_causal") and not given.get("custom_mask_type"):
        return queries * keys
    side = min(queries, keys)
    is_flash = "flash" in name and "cpu" not in name
    ends_in_last_key = is_flash or given.get("custom_mask_type") == _FROM_BOTTOM_RIGHT
    return side * (side + 1) // 2 + (queries * (keys - side) if ends_in_last_key else (queries - side) * keys)


def _attention(name: str, given: Mapping[str, Any]) -> int | None:
    query, key, value = given["query"], given["key"], given["value"]
    lengths = given.get("cum_seq_q", given.get("cu_seqlens_q"))
    if query.dim() != 4 or (lengths is not None and lengths.dim() > 0 and lengths.numel() > 0):
        return None
    head_axis, length_axis = (1, 2) if name.startswith("_scaled") else (2, 1)
    heads = query.shape[0] * query.shape[head_axis]
    pairs = heads * _pairs(name, given, query.shape[length_axis], key.shape[length_axis])
    # The backward pass computes the scores again, before the four products of the gradients.
    of_keys, of_values = (3, 2) if name.endswith("backward") else (1, 1)
    return int(pairs * (of_keys * query.shape[3] + of_values * value.shape[3]))


def _convolution_backward(given: Mapping[str, Any]) -> int:
    """Each gradient costs as much as the forward pass. PyTorch's counter forgets the groups in one."""
    batch, _, *positions = given["input" if given["transposed"] else "grad_output"].shape
    return int(sum(given["output_mask"][:2]) * batch * math.prod(positions) * given["weight"].numel())


def multiply_adds_of(name: str, args: Sequence[Any], given: Mapping[str, Any]) -> int | None:
    """None leaves the operator to PyTorch's counter. `given` has the arguments by name."""
    if _MATRICES.fullmatch(name):
        return _multiply_adds(*args[:2])
    if _WITH_BIAS.fullmatch(name):
        return _multiply_adds(*args[1:3])
    if _GROUPED.fullmatch(name):
        a, b = args[:2]
        # Groups of columns each meet only one of the matrices in `a`.
        return _multiply_adds(a[0] if (a.dim(), b.dim()) == (3, 2) else a, b)
    if name == "convolution_backward":
        return _convolution_backward(given)
    return _attention(name, given) if _ATTENTION.fullmatch(name) else None
