"""A call's outputs, and their comparison with a reference's. The engine sets the tolerances."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass

import torch

from ..native import Comparison, Gpu, Region, Survey
from ..tensors import named_tensors, scalar_of, shape_text
from ..wire import Json, present

Outputs = dict[str, torch.Tensor]


def outputs_in(name: str, value: object) -> Outputs:
    """Each is named by its key, field or place, unless it is the only one."""
    is_data = isinstance(value, (torch.Tensor, Mapping, list, tuple)) or is_dataclass(value)
    found = named_tensors({name: value}) if is_data else {}
    return found if len(found) != 1 else dict.fromkeys([name], *found.values())


def _dense(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().resolve_conj().resolve_neg()
    dense = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).contiguous()
    # Types that the core does not know are compared as bytes.
    return dense if scalar_of(dense) else dense.reshape(-1).view(torch.uint8)


def _region(dense: torch.Tensor) -> Region:
    return Region(dense.data_ptr(), dense.numel() * dense.element_size())


def _scalar(dense: torch.Tensor) -> tuple[str, int]:
    scalar = scalar_of(dense)
    assert scalar
    return scalar


def survey(gpu: Gpu, tensor: torch.Tensor) -> Survey:
    dense = _dense(tensor)
    return gpu.survey(_region(dense), _scalar(dense)[1])


def copies_of(outputs: Mapping[str, torch.Tensor]) -> Outputs:
    return {name: each.detach().clone() for name, each in outputs.items()}


@dataclass
class Pair:
    name: str
    actual: torch.Tensor
    expected: torch.Tensor

    def describe(self) -> Json:
        is_alike = [size for size in self.actual.shape if size != 1] == [
            size for size in self.expected.shape if size != 1
        ]
        is_flat = (
            1 in (self.actual.dim(), self.expected.dim()) and self.actual.numel() == self.expected.numel()
        )
        shapes = None if is_alike or is_flat else [shape_text(self.actual), shape_text(self.expected)]
        scalars = [
            _scalar(_dense(each[(slice(0, 1),) * each.dim()]))[0] for each in (self.actual, self.expected)
        ]
        count = self.actual.numel() * (2 if self.actual.is_complex() else 1)
        return present(
            name=self.name, scalar=scalars[0], referenceScalar=scalars[1], count=count, otherShapes=shapes
        )

    def compare(self, gpu: Gpu, request: Json) -> Json:
        # An integer output must not pass by the reference being cut to its type.
        common = (
            self.actual.dtype
            if self.actual.is_floating_point()
            else torch.promote_types(self.actual.dtype, self.expected.dtype)
        )
        actual, expected = (_dense(each.to(common)).reshape(-1) for each in (self.actual, self.expected))
        name, number = _scalar(actual)
        limits = (request["atol"], request["rtol"], request["largeFrom"])
        comparison = Comparison(actual.element_size(), 0, 1, *limits, number, name.startswith("i"))
        found = gpu.compare(_region(actual), expected.data_ptr(), comparison)
        index = ~found.first_index_inverted % 2**64
        return present(
            mismatchCount=found.mismatch_count,
            nonFiniteCount=found.non_finite_count,
            worstError=min(found.worst_mismatch if found.mismatch_count else found.worst_error, 1e308),
            ordinaryCount=found.finite_counts[0],
            largeCount=found.finite_counts[1],
            ordinarySquares=found.squares[0],
            largeSquares=min(found.squares[1], 1e308),
            first={"index": index, "actual": _text(actual, index), "expected": _text(expected, index)}
            if found.mismatch_count
            else None,
        )


def _text(flat: torch.Tensor, index: int) -> str:
    element = flat[index : index + 1]
    if not flat.is_floating_point():
        return str(element.item())
    return "unwritten (NaN)" if bool((element.view(torch.uint8) == 0xFF).all()) else f"{element.item():.8g}"
