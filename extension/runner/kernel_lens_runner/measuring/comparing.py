"""Compares an output with the expected one, on the device. The engine sets the tolerances."""

from __future__ import annotations

import torch

from ..native import Comparison, Gpu
from ..tensors import shape_text
from ..wire import Json, present
from .outputs import Pair, dense_of, region_in, scalar_in


def _real(tensor: torch.Tensor) -> torch.Tensor:
    """Views a complex tensor as real, with a last dimension of two."""
    return torch.view_as_real(tensor.detach().resolve_conj()) if tensor.is_complex() else tensor.detach()


def describe(pair: Pair, is_written: bool = True) -> Json:
    actual, expected = _real(pair.actual), _real(pair.expected)
    is_alike = [size for size in actual.shape if size != 1] == [size for size in expected.shape if size != 1]
    is_flat = 1 in (actual.dim(), expected.dim()) and actual.numel() == expected.numel()
    scalars = [scalar_in(dense_of(each[(slice(0, 1),) * each.dim()]))[0] for each in (actual, expected)]
    return present(
        name=pair.name,
        scalar=scalars[1] if _are_bytes_of(actual, expected) else scalars[0],
        expectedScalar=scalars[1],
        count=actual.numel(),
        isWritten=is_written,
        otherShapes=None if is_alike or is_flat else [shape_text(pair.actual), shape_text(pair.expected)],
    )


def _are_bytes_of(actual: torch.Tensor, expected: torch.Tensor) -> bool:
    """Kernels often give fp8 as plain bytes."""
    return actual.dtype == torch.uint8 and expected.is_floating_point() and expected.element_size() == 1


def _common_type(actual: torch.Tensor, expected: torch.Tensor) -> torch.dtype:
    """The type to compare in.

    Casting the expected values to an integer output's type could hide a mismatch.
    """
    if actual.dtype == expected.dtype or actual.is_floating_point():
        return actual.dtype
    if _are_bytes_of(actual, expected):
        return expected.dtype
    return torch.float64 if expected.is_floating_point() else torch.int64


def _text(flat: torch.Tensor, index: int) -> str:
    element = flat[index : index + 1]
    if not flat.is_floating_point():
        return str(element.item())
    return "unwritten (NaN)" if bool((element.view(torch.uint8) == 0xFF).all()) else f"{element.item():.8g}"


def _address(flat: torch.Tensor | None) -> int:
    return 0 if flat is None else flat.data_ptr()


class ComparedPair:
    def __init__(self, gpu: Gpu, pair: Pair, initial: torch.Tensor | None) -> None:
        """`initial` is what the output's memory held before the call, if the call was given it."""
        actual, expected = _real(pair.actual), _real(pair.expected)
        self._gpu, self._count, self._type = gpu, actual.numel(), _common_type(actual, expected)
        self._reads_bytes = _are_bytes_of(actual, expected)
        self._actual, self._expected = self._flat(actual), self._flat(expected)
        self._initial = self._flat(initial) if initial is not None and self._fits(initial) else None
        self._movement: torch.Tensor | None = None

    def _fits(self, tensor: torch.Tensor) -> bool:
        return _real(tensor).numel() == self._count

    def _flat(self, tensor: torch.Tensor) -> torch.Tensor:
        is_bytes = self._reads_bytes and tensor.dtype == torch.uint8
        return dense_of(tensor.view(self._type) if is_bytes else _real(tensor).to(self._type)).reshape(-1)

    def _totals(
        self, actual: torch.Tensor, expected: torch.Tensor, rival: torch.Tensor | None, limits: Json
    ) -> Json:
        name, number = scalar_in(actual)
        addresses = map(_address, (expected, self._initial, self._movement, rival))
        comparison = Comparison(
            actual.element_size(), 0, 1, *addresses, **limits, scalar=number, is_signed=name.startswith("i")
        )
        return self._gpu.compare(region_in(actual), comparison)

    def compare(self, limits: Json) -> Json:
        totals = self._totals(self._actual, self._expected, None, limits)
        first = None
        if totals["mismatchCount"]:
            index = int(-totals["negatedFirstIndex"])
            first = {
                "index": index,
                "actual": _text(self._actual, index),
                "expected": _text(self._expected, index),
            }
        return present(totals=totals, hasInitial=self._initial is not None, first=first)

    def note_movement(self, again: torch.Tensor | None, is_of_actual: bool, limits: Json) -> Json:
        """Records how far each value moved in `again`, another run of one side.

        A tensor of another size is ignored.
        """
        first, rival = (self._actual, self._expected) if is_of_actual else (self._expected, self._actual)
        if self._movement is None:
            self._movement = torch.zeros(first.numel(), dtype=torch.float32, device=first.device)
        moved = self._flat(again) if again is not None and self._fits(again) else first
        return self._totals(moved, first, rival, limits)
