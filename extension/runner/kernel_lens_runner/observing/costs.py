"""The operations and bytes of one PyTorch operator. The engine turns them into times."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils.flop_counter import flop_registry

from ..tensors import distinct_bytes, shape_text, tensors_in, type_name
from ..wire import Json, present
from .operations import multiply_adds_of

# Operators that queue no work. Most views are not listed, since their schema identifies them.
_BOOKKEEPING = set(
    "_unsafe_view _reshape_alias lift_fresh set_ resize_ resize_as_ record_stream is_pinned is_same_size "
    "empty empty_like empty_strided empty_permuted new_empty new_empty_strided".split()
)
_CREATING = set(
    "arange linspace eye scalar_tensor zeros ones full rand randn randint randperm zeros_like ones_like "
    "full_like rand_like randn_like randint_like new_zeros new_ones new_full".split()
)
# Operators that write their first argument without reading it.
_OVERWRITING = set(
    "copy_ fill_ zero_ normal_ uniform_ random_ bernoulli_ exponential_ _foreach_copy_ _foreach_zero_".split()
)
# Operators that take the forward pass's input only for its shape.
_SHAPED_BY_SELF = re.compile(r"(?:pool\dd(?:_with_indices)?|nll_loss(?:2d)?)_backward$")
# Operators that read only as much of their first argument as they return.
_GATHERING = {"embedding", "index_select", "index", "gather", "take"}
# Operators that change only as many elements of their first argument as the named argument has.
_SCATTERING = {
    **dict.fromkeys(["index_copy_", "index_add_", "index_reduce_"], "source"),
    **dict.fromkeys(["scatter_", "scatter_add_", "scatter_reduce_"], "index"),
    **dict.fromkeys(["index_put_", "_index_put_impl_"], "indices"),
}
# Matrix products. PyTorch has no formula for some of them, depending on its version.
_PRODUCT = re.compile(r"mm(?:_v\d)?_?$|attention|convolution")
_PEAKS = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float64": "fp64_tensor",
    "int8": "int8",
    "float4_e2m1fn_x2": "fp4",
}


def name_of(operator: Any) -> str:
    return str(getattr(operator, "overloadpacket", operator)).removeprefix("aten.")


def queues_work(operator: Any) -> bool:
    is_view = getattr(operator, "is_view", False) or torch.Tag.inplace_view in getattr(operator, "tags", ())
    return not is_view and name_of(operator) not in _BOOKKEEPING


def has_formula(operator: Any) -> bool:
    return getattr(operator, "overloadpacket", operator) in flop_registry


def _total(tensors: Sequence[torch.Tensor]) -> int:
    """A tensor that is passed twice counts once."""
    return sum(
        {(each.data_ptr(), each.shape, each.stride()): distinct_bytes(each) for each in tensors}.values()
    )


def _uses_tf32(name: str) -> bool:
    backend: Any = torch.backends.cudnn if "conv" in name else torch.backends.cuda.matmul
    try:
        return bool(backend.allow_tf32)
    except RuntimeError:
        return bool(getattr(backend, "conv", backend).fp32_precision == "tf32")


def _peak_for(name: str, operands: Sequence[torch.Tensor]) -> str | None:
    """The peak for the narrowest operand's type, since a bias or a scale may be wider."""
    kind = type_name(min(operands, key=torch.Tensor.element_size))
    if kind == "float32":
        return "tf32" if _uses_tf32(name) else "fp32"
    return "fp8" if kind.startswith("float8") else _PEAKS.get(kind)


def _counter_flops(
    operator: Any, args: Sequence[Any], kwargs: Mapping[str, Any], result: object
) -> float | None:
    if not has_formula(operator):
        return None
    try:
        return float(
            flop_registry[getattr(operator, "overloadpacket", operator)](*args, **kwargs, out_val=result)
        )
    except (AssertionError, TypeError, ValueError):
        # The formula does not cover these arguments.
        return None


def _scattered_count(target: torch.Tensor, given: Any) -> int | None:
    """How many elements a scatter writes. None for a mask, where that depends on the data."""
    if isinstance(given, torch.Tensor):
        return given.numel()
    if any(each is not None and each.dtype in (torch.bool, torch.uint8) for each in given):
        return None
    index = tuple(slice(None) if each is None else each.to("meta") for each in given)
    return target.to("meta")[index].numel()


def _unread(name: str, given: Mapping[str, Any]) -> list[str]:
    """The arguments whose values the operator does not need."""
    if name in _OVERWRITING or _SHAPED_BY_SELF.search(name):
        return ["self"]
    if name == "convolution_backward":
        return [each for each, is_wanted in zip(["weight", "input"], given["output_mask"]) if not is_wanted]
    return ["self"] if re.search(r"add(?:b?mm|mv)", name) and given.get("beta") == 0 else []


def cost_of(
    operator: Any,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    result: object,
    blank: Sequence[torch.Tensor],
) -> Json:
    """`blank` has the inputs that hold no values yet. If the operator writes one, it does not read it."""
    name = name_of(operator)
    parameters = getattr(getattr(operator, "_schema", None), "arguments", [])
    given = {**{parameter.name: arg for parameter, arg in zip(parameters, args)}, **kwargs}
    is_foreign = getattr(operator, "namespace", None) not in ("aten", "prims")
    changed = {each.name for each in parameters if each.alias_info and each.alias_info.is_write}
    if name.startswith("_fused_") and given.get("grad_scale") is None:
        # An optimizer writes the gradients only to take their scale out.
        changed.discard("grads")
    skipped = {each.name for each in parameters if each.is_out}.union(
        [] if is_foreign else _unread(name, given)
    )
    # An operator without a schema has only unnamed arguments.
    read = list(tensors_in((args[len(parameters) :], [given[key] for key in given if key not in skipped])))
    written = list(tensors_in((result, [given[key] for key in given if key in changed])))
    if is_foreign:
        unread = set(map(id, blank)) & set(map(id, written))
        read = [each for each in read if id(each) not in unread]
    head = {"name": name, "shapes": ", ".join(map(shape_text, (read or written)[:6]))}
    if name in _CREATING:
        return {**head, "flops": 0, "readBytes": 0, "writtenBytes": 0, "isFree": True}

    read_bytes, written_bytes = _total(read), _total(written)
    if name in _GATHERING and read:
        read_bytes = _total(read[1:]) + min(_total(read[:1]), written_bytes)
    if name in _SCATTERING:
        count = _scattered_count(args[0], given[_SCATTERING[name]])
        if count is None:
            return head
        written_bytes = count * args[0].element_size()
        adds = "add" in name or "reduce" in name or bool(given.get("accumulate"))
        read_bytes = _total(read[1:]) + adds * written_bytes
    if name in ("nll_loss_forward", "nll_loss2d_forward"):
        read_bytes = _total(read[1:]) + args[1].numel() * args[0].element_size()
    counter_flops = _counter_flops(operator, args, kwargs, result)
    multiply_adds = None if is_foreign else multiply_adds_of(name, args, given)
    flops = counter_flops if multiply_adds is None else 2 * multiply_adds
    operands = [each for each in read if each.dim() > 1 and each.dtype != torch.bool] or read
    peak = _peak_for(name, operands) if flops and operands else None
    if peak == "fp8" and any(type_name(each) == "float8_e8m0fnu" for each in read):
        peak = "mxfp8"
    # Another library's operator may be a matrix product, so its operations count as unknown.
    is_opaque = flops is None and (is_foreign or bool(_PRODUCT.search(name)))
    return present(
        **head,
        flops=flops,
        counterFlops=counter_flops,
        peak=peak,
        isOpaque=is_opaque,
        readBytes=read_bytes,
        writtenBytes=written_bytes,
    )
