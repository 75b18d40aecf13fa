"""Takes TF32 out of PyTorch's products, so that its error does not hide one in the code around them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ..dispatch_mode import CompileSafeMode
from ..observing import costs

_PRODUCTS = set(
    "mm bmm addmm addmm_ addbmm addbmm_ baddbmm baddbmm_ _addmm_activation "
    "convolution _convolution convolution_backward".split()
)


class ExactProducts(CompileSafeMode):
    """Computes products of floats in double.

    Switching TF32 off instead would make `torch.compile` compile again, and cuDNN may then choose an
    algorithm with large errors of its own.
    """

    def __torch_dispatch__(
        self,
        func: Any,
        types: Sequence[type],
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        kwargs = kwargs or {}
        if any(each is not torch.Tensor for each in types):
            return NotImplemented
        name = costs.name_of(func)
        if name not in _PRODUCTS:
            # In inference mode, `linear` and `conv2d` arrive undecomposed.
            if torch.is_inference_mode_enabled() and hasattr(func, "decompose"):
                with self:
                    result = func.decompose(*args, **kwargs)
                if result is not NotImplemented:
                    return result
            return func(*args, **kwargs)
        if args[0].dtype != torch.float32:
            return func(*args, **kwargs)
        wide_args, wide_kwargs = tree_map_only(torch.Tensor, torch.Tensor.double, (args, kwargs))
        result = func(*wide_args, **wide_kwargs)
        target = args[0] if name.endswith("_") else kwargs.get("out")
        if target is None:
            return tree_map_only(torch.Tensor, torch.Tensor.float, result)
        return (target if target.shape == result.shape else target.resize_(result.shape)).copy_(result)
