"""Says which of a call's effects is compared with which of the other side's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import torch

from ..tensors import overlap
from .effects import Effects
from .inputs import Inputs
from .outputs import Outputs, Pair
from .pairing import pair_by_value, pair_up


@dataclass
class Matching:
    pairs: list[Pair]
    # The outputs that have no certain counterpart.
    unpaired: list[str]
    # The other side's results that the call lacks.
    missing: Outputs
    # Whether so much of the other side's output is unpaired that a match of the rest says little.
    is_partial: bool = False
    # The outputs that could be paired only by their values.
    by_value: list[str] = field(default_factory=list)


class _Memory:
    """A set of tensors. A tensor is `in` the set if it shares an element with any of them."""

    def __init__(self, tensors: Iterable[torch.Tensor] = ()) -> None:
        self._by_storage: dict[int, list[torch.Tensor]] = {}
        for tensor in tensors:
            self.add(tensor)

    def add(self, tensor: torch.Tensor) -> None:
        self._by_storage.setdefault(tensor.untyped_storage().data_ptr(), []).append(tensor)

    def __contains__(self, tensor: torch.Tensor) -> bool:
        others = self._by_storage.get(tensor.untyped_storage().data_ptr(), ())
        return any(overlap(tensor, other) for other in others)


class _Matcher:
    """Pairs the effects in steps. Each step removes what it pairs from the lists."""

    def __init__(self, ours: Effects, theirs: Effects, inputs: Inputs) -> None:
        self._ours, self._theirs, self._inputs = ours, theirs, inputs
        self._our_writes = {name: (tensor, copy) for name, tensor, copy in ours.written}
        self._their_writes = {name: (tensor, copy) for name, tensor, copy in theirs.written}
        self._our_copies, self._their_copies = (
            {id(tensor): copy for _, tensor, copy in each.written} for each in (ours, theirs)
        )
        self._we_return, self._they_return = (_Memory(each.returned.values()) for each in (ours, theirs))
        self._pairs: list[Pair] = []
        self._by_value: list[str] = []
        self._compared = _Memory()

    def _add(self, name: str, tensor: torch.Tensor, expected: torch.Tensor) -> None:
        copy = self._our_copies.get(id(tensor))
        self._pairs.append(Pair(name, tensor.detach().clone() if copy is None else copy, expected))
        self._compared.add(tensor)

    def _drop_compared(self) -> None:
        self._our_writes, self._their_writes = (
            {name: each for name, each in writes.items() if each[0] not in self._compared}
            for writes in (self._our_writes, self._their_writes)
        )

    def _pair_shared(self) -> None:
        """A tensor of the call or of the module must end up as the reference leaves it."""
        of_module, given = self._inputs.of_module(), _Memory(self._inputs.named.values())
        for name, (tensor, copy) in self._their_writes.items():
            if tensor in given or (name in of_module and tensor not in self._they_return):
                self._add(name, tensor, copy)
        self._drop_compared()

    def _pair_twins(self, needs_both: bool) -> None:
        """Pairs each tensor with the reference's own copy of it.

        A tensor that a side returns counts as its result.
        """
        inputs = self._inputs
        for name, other in inputs.twins.items():
            tensor, twin = inputs.named[name], inputs.of_reference[other]
            copy = self._their_copies.get(id(twin))
            changes = (id(tensor) in self._our_copies) + (copy is not None)
            is_result = tensor in self._we_return or twin in self._they_return
            is_compared = tensor in self._compared or twin in self._compared
            if changes > needs_both and not is_result and not is_compared:
                self._add(name, tensor, inputs.first_of(twin) if copy is None else copy)
                self._compared.add(twin)
        self._drop_compared()

    def _pair_results(self) -> tuple[list[Pair], list[str], Outputs]:
        """Pairs the results. Also returns the results that are left unpaired on each side."""
        ours, theirs = self._ours, self._theirs
        buffers = {
            name: copy for name, (each, copy) in self._our_writes.items() if each not in self._we_return
        }
        # A side that returns nothing gives its results in the buffers that it writes.
        actual = ours.results or buffers
        expected = theirs.results or {name: copy for name, (_, copy) in self._their_writes.items()}
        found, our_rest, their_rest = pair_up(actual, expected)
        left = {
            name: actual[name]
            for name in our_rest
            if ours.returned.get(name, actual[name]) not in self._compared
        }
        wanted = {
            name: expected[name]
            for name in their_rest
            if theirs.returned.get(name, expected[name]) not in self._compared
        }
        if ours.results:
            # Besides returning results, the call may write to a buffer what the reference returns.
            more, unused, their_rest = pair_up(buffers, wanted, needs_sign=True)
            found += more
            left |= {name: buffers[name] for name in unused}
            wanted = {name: wanted[name] for name in their_rest}
        for name, other in pair_by_value(left, wanted).items():
            found.append(Pair(name, left.pop(name), wanted.pop(other)))
            self._by_value.append(name)

        # A tensor that is returned may also be an input that was overwritten, which is judged later.
        copies = {id(each) for pair in found for each in (pair.actual, pair.expected)}
        for _, tensor, copy in (*ours.written, *theirs.written):
            if id(copy) in copies:
                self._compared.add(tensor)
        self._drop_compared()
        return found, [name for name in left if name in ours.results], wanted if theirs.results else {}

    def _pair_unchanged(self, wanted: Outputs) -> list[Pair]:
        """Pairs the buffers of a call that changes nothing.

        A call in the set-up may have left the answer in one.
        """
        used = _Memory(self._theirs.used)
        buffers = {
            name: each
            for name, each in self._inputs.named.items()
            if each not in used or each in self._they_return
        }
        return [
            Pair(name, buffers[name].detach().clone(), wanted.pop(other))
            for name, other in pair_by_value(buffers, wanted).items()
        ]

    def match(self) -> Matching:
        ours, theirs, inputs = self._ours, self._theirs, self._inputs
        self._pair_shared()
        self._pair_twins(needs_both=True)
        found, our_rest, wanted = self._pair_results()
        self._pair_twins(needs_both=False)
        if not ours.results and not ours.written:
            found += self._pair_unchanged(wanted)
        their_writes = {
            name: copy for name, (each, copy) in self._their_writes.items() if each not in self._they_return
        }
        # If the reference has results left and the call returns none, any written buffer may be one of those
        # results.
        may_be_results = not ours.results and bool(wanted or (their_writes and not theirs.results))
        used, given = _Memory(theirs.used), _Memory(inputs.of_reference.values())
        for name, (tensor, copy) in self._our_writes.items():
            is_returned = tensor in self._we_return
            # Scratch memory begins as zeros or poison, and the reference leaves it alone.
            is_data = tensor in given and inputs.has_values(tensor) and not is_returned
            if (tensor in used or is_data) and not may_be_results:
                self._pairs.append(Pair(name, copy, inputs.first_of(tensor)))
            elif not is_returned:
                our_rest.append(name)

        pairs = [pair for pair in found + self._pairs if pair.actual.numel() + pair.expected.numel()]
        # If both sides have something left, the pairing has failed, and nothing counts as missing.
        if our_rest:
            compared_count = sum(pair.expected.numel() for pair in pairs)
            is_partial = bool(wanted) or sum(each.numel() for each in their_writes.values()) > compared_count
            theirs_too = [name for name in (*wanted, *their_writes) if name not in our_rest]
            return Matching(pairs, our_rest + theirs_too, {}, is_partial, self._by_value)
        # If nothing was paired, the call may have written its result to memory that has no name.
        if not pairs and inputs.changed():
            return Matching([], [*wanted, *their_writes], {})
        return Matching(pairs, list(their_writes), wanted, by_value=self._by_value)


def match_effects(ours: Effects, theirs: Effects, inputs: Inputs) -> Matching:
    """Pairs a call's effects with the reference's. Call this right after the call's run."""
    return _Matcher(ours, theirs, inputs).match()


def match_chosen(ours: Effects, theirs: Effects) -> Matching:
    """Pairs the results when `output` says what to compare."""
    pairs, our_rest, their_rest = pair_up(ours.results, theirs.results)
    return Matching(pairs, our_rest or [name for name in their_rest if name.endswith(".grad")], {})


def match_apart(ours: Effects, theirs: Effects, untouched: Outputs) -> Matching:
    """Pairs two sides with separate inputs.

    `untouched` has the initial contents of the inputs that both have.
    """
    our_buffers, their_buffers = ({name: copy for name, _, copy in each.written} for each in (ours, theirs))
    both = [name for name in our_buffers if name in their_buffers]
    pairs = [Pair(name, our_buffers.pop(name), their_buffers.pop(name)) for name in both]
    # A side that returns nothing gives its results in the buffers that it writes.
    found, our_rest, their_rest = pair_up(ours.results or our_buffers, theirs.results or their_buffers)
    for name, copy in our_buffers.items():
        if not any(pair.actual is copy for pair in found) and name in untouched:
            pairs.append(Pair(name, copy, untouched[name]))
    for name, copy in their_buffers.items():
        if not any(pair.expected is copy for pair in found) and name in untouched:
            pairs.append(Pair(name, untouched[name], copy))
    named = {pair.name for pair in pairs}
    our_rest, their_rest = ([name for name in each if name not in named] for each in (our_rest, their_rest))
    if our_rest or not found or not theirs.results:
        return Matching(found + pairs, our_rest or their_rest, {})
    return Matching(found + pairs, [], {name: theirs.results[name] for name in their_rest})
