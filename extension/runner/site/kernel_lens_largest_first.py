"""A pytest plugin that runs the largest cases first, since a capture takes the first launch that it sees.

A case that fails, is skipped or launches another kernel is followed by the next largest.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

# Whole numbers that choose how a problem is solved, and say nothing about its size.
_SETTINGS = re.compile(
    r"seed|block|tile|chunk|warps|stages|window|scale|normalizer|offset|index|eps|tol|cap$|theta|base$", re.I
)


def size_of(value: object, name: str = "") -> int:
    """The product of the sizes in a case's parameters."""
    if _SETTINGS.search(name) or isinstance(value, bool):
        return 1
    if isinstance(value, int):
        return max(value, 1)
    if isinstance(value, Mapping):
        return math.prod(size_of(each, str(key)) for key, each in value.items())
    if not isinstance(value, (list, tuple)):
        return 1
    are_numbers = len(value) > 0 and all(isinstance(each, int) for each in value)
    if are_numbers and value[0] == 0:
        # These are the offsets at which sequences start.
        return size_of(max(value))
    if are_numbers and re.search("lens|lengths", name):
        return size_of(sum(value))
    return math.prod(size_of(each) for each in value)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items.sort(key=lambda item: -size_of(item.callspec.params if hasattr(item, "callspec") else {}))
