"""Wraps other libraries' functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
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


def answer_with(owner: object, answers: Mapping[str, object]) -> None:
    """Replaces each named function with one that returns a fixed answer, whatever the arguments."""
    for name, answer in answers.items():
        setattr(owner, name, lambda *_, answer=answer, **__: answer)


@contextmanager
def replacing(owner: object, **values: object) -> Iterator[None]:
    """Sets attributes of a module or an instance. Those that it did not have are removed afterwards."""
    own = vars(owner)
    earlier = {name: own[name] for name in values if name in own}
    own.update(values)
    try:
        yield
    finally:
        for name in values:
            del own[name]
        own.update(earlier)
