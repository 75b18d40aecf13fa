"""Keeps the first contents of the Python objects that a side can reach, such as a counter of steps."""

from __future__ import annotations

import functools
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

from ..problems import is_own

# The search stops after this many objects, and leaves out larger containers, since it delays the time.
_MOST_OBJECTS = 20_000
_MOST_ITEMS = 2_000
# Other libraries' objects are left alone, because their state includes caches of compiled code.
_LIBRARY_HOLDERS = (
    torch.nn.Module,
    torch.optim.Optimizer,
    torch.optim.lr_scheduler.LRScheduler,
    SimpleNamespace,
)

_Contents = dict[Any, Any]


@dataclass
class _Holder:
    read: Callable[[], _Contents]
    write: Callable[[_Contents], object]


def _of_container(container: dict[Any, Any] | list[Any] | deque[Any]) -> _Holder:
    def write(contents: _Contents) -> None:
        container.clear()
        if isinstance(container, dict):
            container.update(contents)
        else:
            container.extend(contents.values())

    return _Holder(lambda: dict(container if isinstance(container, dict) else enumerate(container)), write)


def _of_globals(namespace: dict[str, Any], names: set[str]) -> _Holder:
    def write(contents: _Contents) -> None:
        for name in names - contents.keys():
            namespace.pop(name, None)
        namespace.update(contents)

    return _Holder(lambda: {name: namespace[name] for name in names if name in namespace}, write)


def _of_attributes(owner: object, names: Iterable[str], get: Callable[[Any, str], object]) -> _Holder:
    listed = list(names)

    def read() -> _Contents:
        contents = {}
        for name in listed:
            with suppress(AttributeError, KeyError, ValueError):
                contents[name] = get(owner, name)
        return contents

    def write(contents: _Contents) -> None:
        for name, value in contents.items():
            setattr(owner, name, value)

    return _Holder(read, write)


def _names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names_in(each) for each in code.co_consts if type(each) is CodeType))


def _are_same(one: _Contents, other: _Contents) -> bool:
    def is_same(a: object, b: object) -> bool:
        return a is b or (type(a) is type(b) and type(a) in (int, float, str) and a == b)

    return len(one) == len(other) and all(key in other and is_same(one[key], other[key]) for key in one)


class PythonState:
    def __init__(self, roots: Iterable[object], subject: str) -> None:
        """`subject` is the file that is benchmarked, which counts as the user's wherever it lies."""
        self._subject = subject
        self._first: list[tuple[_Holder, _Contents]] = []
        seen: dict[int, object] = {}
        waiting = deque(roots)
        while waiting and len(seen) < _MOST_OBJECTS:
            value = waiting.popleft()
            if id(value) in seen or issubclass(type(value), (int, float, str, bytes, torch.Tensor)):
                continue
            seen[id(value)] = value
            # An object that refuses to be read is left out, and a drift of the output still shows its state.
            with suppress(Exception):
                holder, others = self._look_into(value)
                waiting += others
                if holder:
                    self._first.append((holder, holder.read()))
                    waiting += self._first[-1][1].values()

    def _is_own(self, path: str | None) -> bool:
        return path is not None and (path == self._subject or is_own(path))

    def _is_own_class(self, kind: type) -> bool:
        return self._is_own(getattr(sys.modules.get(kind.__module__), "__dict__", {}).get("__file__"))

    def _look_into(self, value: Any) -> tuple[_Holder | None, Iterable[object]]:
        """What an object holds that can change, and what else it leads to."""
        kind = type(value)
        if issubclass(kind, (dict, list, deque)):
            return (_of_container(value) if len(value) <= _MOST_ITEMS else None), ()
        if issubclass(kind, tuple):
            return None, value[:_MOST_ITEMS]
        if kind is CellType:
            return _of_attributes(value, ["cell_contents"], getattr), ()
        if kind is MethodType:
            return None, (value.__self__, value.__func__)
        if kind in (staticmethod, classmethod):
            return None, (value.__func__,)
        if kind is functools.partial:
            return None, (value.func, value.args, value.keywords)
        if kind is FunctionType:
            if not self._is_own(value.__code__.co_filename):
                return None, (vars(value).get("__wrapped__"),)
            parts = (vars(value), value.__defaults__, value.__kwdefaults__, value.__closure__)
            return _of_globals(value.__globals__, _names_in(value.__code__)), parts
        if issubclass(kind, ModuleType):
            names = {name for name in vars(value) if not name.startswith("__")}
            return (
                _of_globals(vars(value), names) if self._is_own(vars(value).get("__file__")) else None
            ), ()
        if issubclass(kind, type):
            if not self._is_own_class(value):
                return None, ()
            names = {name for name in vars(value) if not name.startswith("__")}
            special = [each for name, each in vars(value).items() if name in ("__call__", "__next__")]
            return _of_attributes(value, names, lambda owner, name: vars(owner)[name]), (
                *special,
                value.__bases__,
            )
        if issubclass(kind, _LIBRARY_HOLDERS) or self._is_own_class(kind):
            slots = [name for each in kind.__mro__ for name in vars(each).get("__slots__", ())]
            fields = object.__getattribute__(value, "__dict__") if kind.__dictoffset__ else None
            public = [name for name in slots if not name.startswith("__")]
            return (_of_attributes(value, public, getattr) if public else None), (fields, kind)
        return None, ()

    def now(self) -> list[_Contents]:
        return [holder.read() for holder, _ in self._first]

    def has_changed(self, since: list[_Contents] | None = None) -> bool:
        """Whether anything differs from what `now` gave, or else from its first contents."""
        earlier = since or [contents for _, contents in self._first]
        return not all(map(_are_same, earlier, self.now()))

    def _put(self, wanted: Iterable[_Contents]) -> None:
        for (holder, _), contents in zip(self._first, wanted):
            if not _are_same(holder.read(), contents):
                holder.write(contents)

    @contextmanager
    def as_at_first(self) -> Iterator[None]:
        """The objects have their first contents inside this block, and their present ones again after it."""
        present = self.now()
        self._put(contents for _, contents in self._first)
        try:
            yield
        finally:
            self._put(present)
