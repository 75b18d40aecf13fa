"""Which of a Triton kernel's pointers it loads from and stores to, read from its TTIR."""

from __future__ import annotations

import re

_VALUE = r"%[\w.$-]+"
_ADDRESSING = re.compile(r"!tt\.(?:ptr|tensordesc)")
_ACCESS = re.compile(rf"tt\.(load|store|atomic_\w+|descriptor_\w+)\b[^%]*({_VALUE})")
_READING = ("load", "descriptor_load", "descriptor_gather")
_WRITING = ("store", "descriptor_store", "descriptor_scatter")


def accesses_in(ttir: str) -> list[tuple[bool, bool]] | None:
    """Whether each pointer or descriptor is read and written. None if an access has no known source."""
    lines = ttir.splitlines()
    head = next((line for line in lines if "tt.func public" in line), "")
    pointers = re.findall(rf"({_VALUE}): !tt\.(?:ptr|tensordesc)", head)
    sources = {name: {index} for index, name in enumerate(pointers)}
    read: set[int] = set()
    written: set[int] = set()
    for line in lines:
        if line is head or not _ADDRESSING.search(line):
            continue
        result = re.match(rf"\s*({_VALUE})(?::\d+)? = (.*)", line)
        if access := _ACCESS.search(line):
            kind, reached = access[1], sources.get(access[2])
            if not reached:
                return None
            read |= set() if kind in _WRITING else reached
            written |= set() if kind in _READING else reached
        elif result:
            for carried, initial in re.findall(rf"({_VALUE}) = ({_VALUE})", result[2]):
                sources[carried] = sources.get(initial, set())
            sources[result[1]] = {
                index for name in re.findall(_VALUE, result[2]) for index in sources.get(name, ())
            }
    return [(index in read, index in written) for index in range(len(pointers))]
