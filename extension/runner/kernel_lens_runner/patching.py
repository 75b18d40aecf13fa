"""Wraps other libraries' functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> Any:
    """`wrapper` gets the original, and then the arguments. Returns the original."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)
    return original


@contextmanager
def wrapping(owner: object, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    original = wrap(owner, name, wrapper)
    try:
        yield
    finally:
        setattr(owner, name, original)
