"""Finds the inputs whose values change nothing, such as a bias of zeros, and gives them other values.

extension/core/reference/neutralInputs.ts says which values those are, and what follows from them.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from .inputs import Inputs
from .outputs import Outputs, without_repeats

# Fewer integers may be sizes or settings.
_LEAST_INTEGERS = 4
_MOST_INDICES = 1 << 20
# Sixteenths from a half on are exact even in e4m3, so that copies in other types get equal values. Their
# number is prime, so that the rows of a matrix differ.
_FRACTIONS = [(8 + i * i * i % 67 % 8) / 16 for i in range(67)]
_INTEGER_TYPES = (torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64)


@dataclass
class NeutralInput:
    # `floats`, `flags` or `indices`.
    holds: str
    first_value: float
    is_written: bool
    # The call's tensors, and the reference's own copies of them.
    tensors: list[torch.Tensor]


def _neutral_of(inputs: Inputs, tensor: torch.Tensor) -> NeutralInput | None:
    values = without_repeats(inputs.first_of(tensor))
    is_float, is_written = values.is_floating_point(), inputs.is_changed(tensor)
    # Integers that are written may be counters or locks, for which no other value is known to be valid.
    if not values.numel() or not (is_float or (values.dtype in _INTEGER_TYPES and not is_written)):
        return None
    # The first value rules out most data, which saves a pass over all of it.
    first = float(values[(0,) * values.dim()].float())
    is_few = not is_float and values.dtype != torch.bool and values.numel() < _LEAST_INTEGERS
    if first not in (0, 1) or is_few:
        return None
    size = values.element_size()
    if is_float or size == 1 or first == 1:
        is_constant = ((values.half() if is_float and size == 1 else values) == first).all()
        holds = "floats" if is_float else "flags"
        return NeutralInput(holds, first, is_written, [tensor]) if is_constant else None
    if size < 4 or values.numel() > _MOST_INDICES:
        return None
    counting = torch.arange(values.numel(), dtype=values.dtype, device=values.device)
    return NeutralInput("indices", 0, False, [tensor]) if torch.equal(values.flatten(), counting) else None


def neutral_inputs(inputs: Inputs, used_by_reference: set[int]) -> dict[str, NeutralInput]:
    """The call's neutral inputs that the reference has too, either themselves or as copies."""

    def address_of(tensor: torch.Tensor) -> int:
        return tensor.untyped_storage().data_ptr()

    def likeness_of(neutral: NeutralInput) -> object:
        return neutral.holds, neutral.first_value, neutral.tensors[0].numel()

    def found_in(side: Outputs) -> dict[str, NeutralInput]:
        return {name: found for name, each in side.items() if (found := _neutral_of(inputs, each))}

    shared = used_by_reference | set(map(address_of, inputs.of_reference.values()))
    found: dict[str, NeutralInput] = {}
    # Without a twin, equal inputs cannot be told apart, so all of them on both sides change together.
    alike: dict[object, str] = {}
    for name, neutral in found_in(inputs.named).items():
        if name in inputs.twins:
            neutral.tensors.append(inputs.of_reference[inputs.twins[name]])
        elif address_of(neutral.tensors[0]) not in shared:
            if neutral.is_written:
                continue
            if (leader := alike.setdefault(likeness_of(neutral), name)) != name:
                found[leader].tensors += neutral.tensors
                continue
        found[name] = neutral
    ours, twins = set(map(address_of, inputs.named.values())), set(inputs.twins.values())
    theirs = {
        name: each
        for name, each in inputs.of_reference.items()
        if alike and address_of(each) not in ours and name not in twins
    }
    alone = set(alike.values())
    for neutral in found_in(theirs).values():
        if not neutral.is_written and likeness_of(neutral) in alike:
            found[alike[likeness_of(neutral)]].tensors += neutral.tensors
            alone.discard(alike[likeness_of(neutral)])
    return {name: each for name, each in found.items() if name not in alone}


def _fill(tensor: torch.Tensor, neutral: NeutralInput, is_extreme: bool) -> None:
    values, first = without_repeats(tensor), neutral.first_value
    count = values.numel()
    if neutral.holds == "indices":
        flat = values.flatten()
        # The last index stays, since it may be the total of a list of offsets.
        other = flat.flip(0) if is_extreme else torch.cat([flat[:-1] // 2 * 2, flat[-1:]])
        values.copy_(other.view(values.shape))
    elif neutral.holds == "flags":
        # Code may rely on a mask's padding being at the end of each row.
        rows = torch.atleast_1d(values)
        rows[..., 0 if is_extreme else rows.shape[-1] * 3 // 4 :] = int(1 - first)
    elif is_extreme:
        values.copy_(torch.tensor(0 if first else -torch.inf).to(values.dtype))
    else:
        fractions = torch.tensor(_FRACTIONS).to(values.dtype).to(values.device)
        values.copy_(fractions.repeat(count // len(fractions) + 1)[:count].view(values.shape))


def fill_floats(inputs: Inputs, found: Iterable[NeutralInput]) -> None:
    """Gives fractions to the neutral floats, and to those of either side that are empty."""
    floats = [each for each in inputs.of_both.values() if each.is_floating_point()]
    empty = NeutralInput("floats", 0, True, [each for each in floats if inputs.blank_of(each) == "poison"])
    for neutral in (empty, *found):
        if neutral.holds == "floats":
            give_other_values(inputs, neutral, is_extreme=False)


def give_other_values(inputs: Inputs, neutral: NeutralInput, is_extreme: bool) -> None:
    """The values last until the inputs are next varied."""
    for tensor in neutral.tensors:
        inputs.replace(tensor, lambda contents: _fill(contents, neutral, is_extreme))
