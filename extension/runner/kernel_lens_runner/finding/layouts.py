"""Recognises a launch whose sizes no model has, as when a guess has swapped the length and the heads."""

from __future__ import annotations

import re
from collections.abc import Mapping

_MAX_HEADS = 128
_MAX_HEAD_SIZE = 512
_MIN_LENGTH = 32


def absurdity_of(numbers: Mapping[str, int]) -> str | None:
    """Names the sizes that are absurd. `numbers` are a launch's integer arguments."""

    def named(pattern: str) -> list[str]:
        return [name for name in numbers if re.fullmatch(pattern, name, re.I)]

    lengths = named(r"T|sl|(max_)?seq_?len\w*|n_ctx")
    head_sizes = named(r"head_?(dim|size)\w*|d_head|hd")
    heads = named(r"(n|num)_?\w*heads?\w?|heads|n_[qk]h")
    # `H` is also a height or a hidden size, unless the kernel has a length and a head's size too.
    if lengths and (head_sizes or named("[DKV]")):
        heads += named("H[QKV]?")
    absurd = [
        *(name for name in lengths if 1 < numbers[name] < _MIN_LENGTH),
        *(name for name in heads if numbers[name] > _MAX_HEADS),
        *(name for name in head_sizes if numbers[name] > _MAX_HEAD_SIZE),
    ]
    return ", ".join(f"{name}={numbers[name]}" for name in absurd) or None
