"""Finds the values of a result in a buffer that is larger than it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch

from .outputs import Pair
from .pairing import distance_between

# Values that are further than this share from the expected ones do not show where the result lies.
_NEAR = 0.05
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
# No byte of poison or of zeros has this value.
_MARK = 0x55

Window = Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Padding:
    # Takes the result's values from a tensor of the padded shape, and leaves any other tensor as it is.
    window: Window
    is_untouched: bool
    # Whether the values in the window are about those of the other side.
    is_near: bool


def _bits_of(tensor: torch.Tensor) -> torch.Tensor:
    """Unlike values, bits are equal where both tensors hold NaN."""
    return tensor.data.view(_BITS[tensor.element_size()])


def _windows_for(padded: torch.Tensor, plain: torch.Tensor, changed: torch.Tensor | None) -> list[Window]:
    """Where the result may lie: in the first corner, at the start, or wherever the buffer was changed."""
    count, shape = plain.numel(), plain.shape
    windows: list[Window] = []
    if padded.dim() == plain.dim() and all(a >= b for a, b in zip(padded.shape, shape)):
        windows.append(lambda each: each[tuple(map(slice, shape))])
    windows.append(lambda each: each.reshape(-1)[:count].reshape(shape))
    if changed is not None and int(changed.sum()) == count:
        windows.append(lambda each: _bits_of(each)[changed].view(each.dtype).reshape(shape))
    return windows


def padding_of(padded: torch.Tensor, plain: torch.Tensor, initial: torch.Tensor | None) -> Padding | None:
    """`initial` is what the padded tensor held before the run, if that side was given it."""
    if not 0 < plain.numel() < padded.numel() or padded.is_complex() or plain.is_complex():
        return None
    changed = None if initial is None else _bits_of(padded) != _bits_of(initial)

    def padding_with(window: Window) -> Padding:
        return Padding(
            lambda each: window(each) if each.shape == padded.shape else each,
            changed is not None and int(window(changed).sum()) == int(changed.sum()),
            distance_between(window(padded), plain) < _NEAR,
        )

    found = map(padding_with, _windows_for(padded, plain, changed))
    return max(found, key=lambda each: (each.is_near, each.is_untouched))


def skip_unwritten(buffers: list[tuple[Pair, torch.Tensor, torch.Tensor]], run: Callable[[], object]) -> None:
    """Makes each pair agree wherever the reference writes nothing.

    Each pair comes with the reference's buffer and its initial contents. `run` runs the reference.
    """
    for _, buffer, _ in buffers:
        _bits_of(buffer).fill_(_mark_for(buffer))
    run()
    for pair, buffer, initial in buffers:
        if (pair.actual.shape, pair.actual.dtype) == (buffer.shape, buffer.dtype):
            actual, expected = _bits_of(pair.actual), _bits_of(pair.expected)
            is_unwritten = (_bits_of(buffer) == _mark_for(buffer)) & (expected == _bits_of(initial))
            actual.copy_(torch.where(is_unwritten, expected, actual))


def _mark_for(tensor: torch.Tensor) -> int:
    return int.from_bytes(bytes([_MARK] * tensor.element_size()), "little")
