"""Pairs a call's outputs with a reference's. In doubt, an output stays unpaired."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable

import torch

from .outputs import Outputs, Pair, dense_of

_SAMPLED_VALUES = 4096
_MOST_CANDIDATES = 256

_Key = Callable[[str, torch.Tensor], object]

# The keys to pair by, most reliable first. A key pairs two outputs only if it is unique on both sides.
_KEYS: tuple[_Key, ...] = (
    lambda name, _: name,
    # `output[0]` and `result[0]`, or `mine.weight` and `theirs.weight`.
    lambda name, _: re.sub(r"^\w+(?=\[|\.(?!grad$))", "", name),
    # `q.grad` and `q_ref.grad`, or `q2.grad`.
    lambda name, _: re.sub(r"^ref(erence)?_|_?(ref(erence)?|\d)?(?=\.grad$)", "", name),
    lambda _, tensor: (tensor.shape, tensor.dtype),
    lambda _, tensor: (tensor.numel(), tensor.is_floating_point()),
)


def _singled_out(outputs: Outputs, key: _Key) -> dict[object, str]:
    keys = [key(name, tensor) for name, tensor in outputs.items()]
    counts = Counter(keys)
    return {each: name for each, name in zip(keys, outputs) if counts[each] == 1}


def _partners(actual: Outputs, expected: Outputs, keys: Iterable[_Key]) -> dict[str, str]:
    ours, theirs, partners = dict(actual), dict(expected), {}
    for key in keys:
        wanted = _singled_out(theirs, key)
        for found, name in _singled_out(ours, key).items():
            if found in wanted:
                partners[name] = wanted[found]
                del ours[name], theirs[wanted[found]]
    return partners


def pair_up(
    actual: Outputs, expected: Outputs, needs_sign: bool = False
) -> tuple[list[Pair], list[str], list[str]]:
    """Returns the pairs, and the names left on each side.

    Without `needs_sign`, two lone outputs always pair.
    """
    if len(actual) == len(expected) == 1 and not needs_sign:
        return [Pair(*next(iter(actual.items())), *expected.values())], [], []
    partners = _partners(actual, expected, _KEYS)
    pairs = [Pair(name, actual[name], expected[partners[name]]) for name in actual if name in partners]
    taken = set(partners.values())
    return (
        pairs,
        [name for name in actual if name not in partners],
        [name for name in expected if name not in taken],
    )


def _sample_of(tensor: torch.Tensor) -> torch.Tensor:
    flat = dense_of(tensor).reshape(-1)
    return flat[:: len(flat) // _SAMPLED_VALUES + 1].double().nan_to_num(1e30, 1e30, -1e30)


def distance_between(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The mean difference of a sample of the values, as a share of the expected ones."""
    ours, theirs = _sample_of(actual), _sample_of(expected)
    if ours.shape != theirs.shape:
        return 1e300
    return float((ours - theirs).abs().sum() / (theirs.abs().sum() + 1e-300))


def _kind_of(tensor: torch.Tensor) -> object:
    return [size for size in tensor.shape if size != 1], tensor.is_floating_point(), tensor.is_complex()


def pair_by_value(actual: Outputs, expected: Outputs) -> dict[str, str]:
    """Maps each output's name to the expected output of its shape with the nearest values."""
    candidates = [
        (name, other)
        for name, ours in actual.items()
        for other, theirs in expected.items()
        if _kind_of(ours) == _kind_of(theirs)
    ]
    if len(candidates) > _MOST_CANDIDATES:
        return {}

    partners: dict[str, str] = {}
    for name, other in sorted(
        candidates, key=lambda each: distance_between(actual[each[0]], expected[each[1]])
    ):
        if name not in partners and other not in partners.values():
            partners[name] = other
    return partners


def find_twins(
    ours: Outputs,
    theirs: Outputs,
    digest_of: Callable[[torch.Tensor], int],
    has_values: Callable[[torch.Tensor], bool],
) -> dict[str, str]:
    """Maps a call's tensor to the reference's own copy of it, such as a `clone` or a second module's, by
    name.

    The two began with the same contents. Zeros and poison are equal by chance, so those also need similar
    names.
    """
    shapes = {each.shape for each in ours.values()} & {each.shape for each in theirs.values()}
    ours, theirs = (
        {name: each for name, each in side.items() if each.shape in shapes} for side in (ours, theirs)
    )
    contents = {
        id(each): (each.shape, each.dtype, digest_of(each)) for each in (*ours.values(), *theirs.values())
    }
    keys: tuple[_Key, ...] = (
        # `mine.running_mean` and `theirs.running_mean`.
        lambda name, tensor: (contents[id(tensor)], re.sub(r"^\w+(?=[.\[])", "", name)),
        # `cache` and `cache_ref`, or `cache2`.
        lambda name, tensor: (contents[id(tensor)], re.sub(r"^ref(erence)?_|_?(ref(erence)?|\d)$", "", name)),
        lambda _, tensor: contents[id(tensor)] if has_values(tensor) else id(tensor),
    )
    return _partners(ours, theirs, keys)
