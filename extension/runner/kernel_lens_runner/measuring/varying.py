"""Gives a tensor other values that are as valid as its own, as far as that can be told from them."""

from __future__ import annotations

from collections.abc import Sequence

import torch

from ..native import Dither, Gpu
from ..tensors import addresses_in, region_of, scalar_of

# With this mantissa, a varied value shrinks by up to a quarter.
_VARIED_MANTISSA_BITS = 2
# Integers move by this many places, so that a field of a record of 2, 3, 4, 6 or 8 stays that field.
_SHIFT = 24
# A tensor of fewer bytes than this is not varied, since it may be a structure, such as a tensor map.
_LEAST_BYTES = 4096
# Fewer floats may be in order by chance.
_LEAST_SORTED = 8
_MOST_SORTED = 1 << 20
# Floats are widened to be scaled, this many at a time.
_SCALED_AT_ONCE = 1 << 24
_SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def dither(
    gpu: Gpu,
    storage: torch.UntypedStorage,
    floats: tuple[int, int],
    seed: int,
    bits: int,
    shrinks: bool = False,
) -> bool:
    """Dithers a storage, and returns whether it did. `floats` is the core's code for its type, and that
    type's size.

    Floats that are all whole numbers may be labels or a mask, which have no rounding, so they are left alone.
    """
    scalar, size = floats
    has_fractions = bool(gpu.survey(region_of(storage), scalar).fraction_count)
    if has_fractions:
        gpu.dither(region_of(storage), Dither(size, 0, 1, seed, scalar, bits, shrinks))
    return has_fractions


def shorten(gpu: Gpu, storage: torch.UntypedStorage, floats: tuple[int, int], bits: int) -> None:
    scalar, size = floats
    gpu.dither(region_of(storage), Dither(size, 0, 1, 0, scalar, bits, False, True))


def real_type_of(tensor: torch.Tensor) -> torch.Tensor:
    """An empty tensor of the same type, or of its real part's type if the tensor is complex."""
    empty = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
    return empty.real if empty.is_complex() else empty


def floats_of(tensor: torch.Tensor) -> tuple[int, int] | None:
    real = real_type_of(tensor) if tensor.is_complex() else tensor
    scalar = scalar_of(real)
    return (scalar[1], real.element_size()) if scalar and real.is_floating_point() else None


def can_vary(tensor: torch.Tensor) -> bool:
    if tensor.is_floating_point() or tensor.is_complex():
        return floats_of(tensor) is not None
    is_structure = tensor.dtype != torch.bool and tensor.element_size() == 1 and tensor.numel() < _LEAST_BYTES
    return (
        scalar_of(tensor) is not None
        and tensor.is_contiguous()
        and tensor.numel() >= 2 * _SHIFT
        and not is_structure
        and not addresses_in(tensor.flatten()[:1])
    )


def _is_sorted(rows: torch.Tensor) -> bool:
    return bool((rows[1:] >= rows[:-1]).all() | (rows[1:] <= rows[:-1]).all())


def _is_unique(values: torch.Tensor) -> bool:
    """Whether the values are unique. False for many values of a wide range, such as packed weights.

    Sorting those would be slow, and their uniqueness does not matter.
    """
    count, span = values.numel(), int(values.max()) - int(values.min()) + 1
    return count <= span and (count <= _MOST_SORTED or span <= 64 * count) and len(values.unique()) == count


def _bring_closer(low: torch.Tensor, high: torch.Tensor) -> None:
    """Moves each pair a step towards each other, which keeps their sum, their range and their alignment.

    Negative values stay, since they may be marks such as -100.
    """
    either = low | high
    step = either & -either
    step *= (high - low).sign() * ((low >= 0) & (high >= 0) & ((high - low).abs() > step))
    low += step
    high -= step


def _vary_integers(rows: torch.Tensor, seed: int) -> None:
    """Varies integers while keeping their range, their sum, and whether they are sorted or unique."""
    if _is_sorted(rows):
        # Two neighbouring gaps trade places, so that offsets keep the lengths of their segments.
        start = 1 + seed % 2
        middle = rows[start:-1:2]
        middle.copy_(rows[start - 1 : -2 : 2] + rows[start + 1 :: 2] - middle)
        return
    blocks = rows[: len(rows) - len(rows) % (2 * _SHIFT)].unflatten(0, (-1, 2, _SHIFT))
    chosen = blocks[seed % min(len(blocks), 8) :: 8]
    # Negative values may be padding, which must stay where it is.
    traded = torch.where((chosen >= 0).all(1, keepdim=True), chosen.flip(1), chosen)
    was_unique = _is_unique(rows)
    chosen.copy_(traded)
    # Trading places alone would not change what a sort or a histogram gives.
    _bring_closer(chosen[:, 0], chosen[:, 1])
    if was_unique and not _is_unique(rows):
        chosen.copy_(traded)


def _as_rows(tensor: torch.Tensor) -> torch.Tensor:
    """A view of the tensor as signed integers, with its longest dimension first, or flat if that is short."""
    signed = tensor.view(_SIGNED[tensor.element_size()])
    longest = max(tensor.shape)
    return signed.movedim(tensor.shape.index(longest), 0) if longest >= 2 * _SHIFT else signed.flatten()


def _has_order(tensor: torch.Tensor) -> bool:
    """Whether the tensor's first row is sorted, as a cumulative distribution is."""
    if tensor.is_complex() or tensor.dim() == 0 or tensor.shape[-1] < _LEAST_SORTED:
        return False
    return _is_sorted(tensor[(0,) * (tensor.dim() - 1)].float())


def _scale(tensor: torch.Tensor, seed: int) -> None:
    flat = real_type_of(tensor).set_(tensor.untyped_storage())
    wide = torch.float64 if flat.element_size() == 8 else torch.float32
    for part in flat.split(_SCALED_AT_ONCE):
        part.copy_((1 - (2 + seed % 8) / 32) * part.to(wide))


def vary(gpu: Gpu, tensors: Sequence[torch.Tensor], seed: int) -> None:
    """Varies tensors that each have their own storage. Equal values get equal new values, so two copies stay
    equal.

    With a negative seed, floats are only scaled, which keeps a matrix positive definite.
    """
    floats = [(each, kind) for each in tensors if (kind := floats_of(each))]
    integers = [each for each in tensors if not floats_of(each)]
    moved = [
        dither(gpu, each.untyped_storage(), kind, seed, _VARIED_MANTISSA_BITS, shrinks=True)
        for each, kind in floats
        if seed > 0 and not _has_order(each)
    ]
    # Whole numbers and sorted values change only where there are no other floats.
    for tensor, _ in [] if any(moved) else floats:
        _scale(tensor, abs(seed))
    # Masks and small tables, whose structure code may rely on, are varied only if there is nothing else.
    lists = [each for each in integers if each.dtype != torch.bool and max(each.shape) >= 2 * _SHIFT]
    # A table padded with -1 comes with lengths or counts that must keep matching it, so only such tables are
    # varied.
    padded = [each for each in integers if each.dtype in (torch.int32, torch.int64) and int(each.min()) == -1]
    lists = [each for each in lists if not padded or any(each is one for one in padded)]
    for tensor in (lists if seed > 0 else []) if floats else lists or integers:
        _vary_integers(_as_rows(tensor), abs(seed))
